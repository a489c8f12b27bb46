"""Watches imports. Times those that a job makes itself, so that later jobs can share the slow ones."""

from __future__ import annotations

import functools
import os
import sys
from importlib.machinery import PathFinder
from time import perf_counter
from types import ModuleType
from typing import Any, Callable

SLOW = 0.03
STANDARD_LIBRARY = os.path.dirname(os.__file__)
MACHINERY: Any = sys.modules["importlib._bootstrap"]
Loader = Callable[..., Any]


def unseen(function: Callable[..., Any]) -> Callable[..., Any]:
    """Tracebacks and a warning's `stacklevel` pass over frames that have the import system's file name."""
    function.__code__ = function.__code__.replace(co_filename="<frozen importlib._bootstrap>")
    return function


def wrap_imports(wrapper: Callable[..., Any]) -> Callable[[], None]:
    """Imports go through the `unseen` `wrapper(load, name, *args)`, until the returned function is called."""
    load = MACHINERY._find_and_load
    MACHINERY._find_and_load = functools.partial(wrapper, load)
    return functools.partial(setattr, MACHINERY, "_find_and_load", load)


def is_standard(module: object) -> bool:
    return is_standard_file(file_of(module))


def is_standard_file(path: str) -> bool:
    return (
        not path or path.startswith("<") or (path.startswith(STANDARD_LIBRARY) and "-packages/" not in path)
    )


@functools.cache
def is_standard_name(package: str) -> bool:
    folders = [STANDARD_LIBRARY, os.path.join(STANDARD_LIBRARY, "lib-dynload")]
    return package in sys.builtin_module_names or bool(package and PathFinder.find_spec(package, folders))


def is_suites(path: str, base: str) -> bool:
    """Whether the file is in the suite's folder, and not in an environment that lies there."""
    return path.startswith(base + os.sep) and "-packages/" not in path[len(base) :]


def names_of(module: object) -> dict[str, Any]:
    """Its `__dict__`, without waking a lazy module."""
    try:
        if issubclass(type(module), ModuleType):  # Its class may make `__dict__` a property, as apipkg does.
            names: dict[str, Any] = vars(ModuleType)["__dict__"].__get__(module)
        else:
            names = object.__getattribute__(module, "__dict__")
    except AttributeError:
        return {}
    return names


def file_of(module: object) -> str:
    path = names_of(module).get("__file__")
    return path if isinstance(path, str) else ""


class Arguments(list):  # type: ignore[type-arg]
    """A `sys.argv` that counts how often it is used."""

    uses = 0

    def __reduce_ex__(self, protocol: object) -> Any:
        return list, (list(self),)


def _counted(name: str) -> Callable[..., Any]:
    def method(self: Arguments, *args: Any) -> Any:
        Arguments.uses += 1
        return getattr(list, name)(self, *args)

    return method


for _name in "getitem", "iter", "len", "contains", "add", "eq", "repr", "reversed", "setitem", "delitem":
    setattr(Arguments, f"__{_name}__", _counted(f"__{_name}__"))
for _name in "append", "copy", "count", "extend", "index", "insert", "pop", "remove":
    setattr(Arguments, _name, _counted(_name))


class ImportTimer:
    def __init__(self) -> None:
        self.slow: list[str] = []
        self.own: list[str] = []  # Their import uses `sys.argv`.
        self._ended: dict[str, float] = {}
        wrap_imports(self._time)

    @unseen
    def _time(self, load: Loader, name: str, *args: Any) -> Any:
        if name in sys.modules:
            return load(name, *args)
        uses, start = Arguments.uses, perf_counter()
        module = load(name, *args)
        end = self._ended[name] = perf_counter()
        start = max(start, self._ended.get(name.rpartition(".")[0], 0))  # Its parent's time is not its own.
        if Arguments.uses != uses:
            self.own.append(name)
        elif end - start >= SLOW and not is_standard(module):
            self.slow.append(name)
        return module
