"""Watches imports. Times those that a job makes itself, so that coord can suggest a `preload`."""

from __future__ import annotations

import os
import sys
from time import perf_counter
from typing import Any, Callable

SLOW = 0.02
STANDARD_LIBRARY = os.path.dirname(os.__file__)
MACHINERY: Any = sys.modules["importlib._bootstrap"]


def unseen(function: Callable[..., Any]) -> Callable[..., Any]:
    """Tracebacks and a warning's `stacklevel` pass over frames that have the import system's file name."""
    function.__code__ = function.__code__.replace(co_filename="<frozen importlib._bootstrap>")
    return function


def is_standard(module: object) -> bool:
    path = file_of(module)
    return not path or (path.startswith(STANDARD_LIBRARY) and "-packages/" not in path)


def file_of(module: object) -> str:
    """Without waking a lazy module."""
    try:
        path = object.__getattribute__(module, "__dict__").get("__file__")
    except AttributeError:
        return ""
    return path if isinstance(path, str) else ""


def settings() -> dict[str, str]:
    """The environment, less what pytest keeps there about itself."""
    return {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}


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
    def __init__(self, base: str, root: str, start_settings: dict[str, str]) -> None:
        self._base, self._root, self._settings = base + os.sep, root, start_settings
        self.slow: dict[str, float] = {}  # No second counts twice.
        self._late = False
        self._depth = 0
        load = MACHINERY._find_and_load

        @unseen
        def find_and_load(name: str, *args: Any) -> Any:
            if name in sys.modules:
                return load(name, *args)
            if not self._depth:
                self._late = settings() != self._settings
            known, uses, start = len(self.slow), Arguments.uses, perf_counter()
            self._depth += 1
            try:
                module = load(name, *args)
            finally:
                self._depth -= 1
            elapsed = perf_counter() - start
            shareable = Arguments.uses == uses and not self._late
            if elapsed >= SLOW and shareable and not name.startswith(("pytest", "_")):
                self._note(name, module, elapsed, inner=list(self.slow)[known:])
            return module

        MACHINERY._find_and_load = find_and_load

    def _note(self, name: str, module: object, elapsed: float, inner: list[str]) -> None:
        path = file_of(module)
        if path == os.path.join(self._root, name, "__init__.py"):
            # The package under test. It may be unfit to preload, so what it imports stays listed.
            self.slow[name] = max(elapsed - sum(self.slow[each] for each in inner), 0)
        elif "-packages/" in path.removeprefix(self._base) or not (
            is_standard(module) or path.startswith(self._base)
        ):
            self.slow = {each: time for each, time in self.slow.items() if each not in inner} | {
                name: elapsed
            }
