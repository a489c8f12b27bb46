"""Keeps preloaded modules out of `sys.modules` until a job imports them.

At that moment it is known whether the job's own import would have given the same. If not, the job starts
again without `preload`.
"""

from __future__ import annotations

import builtins
import contextlib
import os
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from itertools import takewhile
from typing import Any, Callable

from .imports import MACHINERY, is_standard, unseen
from .streams import StreamTracker


class HiddenModules:
    def __init__(self) -> None:
        self.modules: dict[str, Any] = {}
        self.streams = StreamTracker()
        self.on_difference: Callable[[str], None] = lambda difference: None
        self._known = set(sys.modules)
        self._new: list[str] = []
        self._loading = [""]
        self._imports: dict[str, set[str]] = {}  # What the import of each module brings with it.
        self._attached_later: set[str] = set()  # Submodules that the import of their parent does not load.
        self._origins: dict[str, str | None] = {}
        self._variables_read: set[str] = set()
        self._variables_set: dict[str, dict[str, str | None]] = {}
        self._environment = dict(os.environ)
        self._folder, self._path = os.getcwd(), list(sys.path)

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        """Notes what the imports inside it load, read and set."""
        load, import_statement = MACHINERY._find_and_load, builtins.__import__
        environ: Any = type(os.environ)

        @unseen
        def find_and_load(name: str, *args: Any) -> Any:
            self._note_import(name)
            if name in sys.modules:
                return load(name, *args)
            self._note_new_modules()
            if name.rpartition(".")[0] not in self._loading:
                self._attached_later.add(name)
            self._loading.append(name)
            outer = self.streams.switch_to(name.partition(".")[0])
            try:
                return load(name, *args)
            finally:
                self.streams.switch_to(outer)
                self._note_new_modules()
                self._loading.pop()

        @unseen
        def statement(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            module = import_statement(name, globals, locals, fromlist, level)
            full = resolve_name("." * level + name, package_of(globals)) if level else name
            self._note_import(full, *(f"{full}.{each}" for each in fromlist or ()))
            return module

        class Watched(environ):  # type: ignore[misc]
            def __getitem__(_, name: str) -> Any:
                self._variables_read.add(name)
                return super().__getitem__(name)

            def __setitem__(_, name: str, value: str) -> None:
                super().__setitem__(name, value)
                self._variables_set.setdefault(self._loading[-1], {})[name] = value

            def __delitem__(_, name: str) -> None:
                super().__delitem__(name)
                self._variables_set.setdefault(self._loading[-1], {})[name] = None

        MACHINERY._find_and_load, builtins.__import__, os.environ.__class__ = (
            find_and_load,
            statement,
            Watched,
        )
        try:
            yield
        finally:
            MACHINERY._find_and_load, os.environ.__class__ = load, environ
            if builtins.__import__ is statement:  # A package may have put its own around it.
                builtins.__import__ = import_statement

    def hide(self) -> None:
        self.modules = {name: sys.modules.pop(name) for name in self._new if name in sys.modules}
        if not self.modules:
            return
        self._origins = {name: origin_of(name) for name in self.modules if "." not in name}
        for name in list(self._attached_later):
            parent, child = self._place_of(name)
            if name in self.modules and parent.get(child) is self.modules[name]:
                del parent[child]
            else:
                self._attached_later.remove(name)
        for changes in self._variables_set.values():
            set_variables({name: self._environment.get(name) for name in changes}, os.environ)
        load = MACHINERY._find_and_load

        @unseen
        def find_and_load(name: str, *args: Any) -> Any:
            if name in self.modules and name not in sys.modules:
                self._reveal(name)
            return load(name, *args)

        MACHINERY._find_and_load = find_and_load

    def reveal_all(self) -> None:
        """For their exit handlers."""
        self._restore(list(self.modules))

    def _reveal(self, wanted: str) -> None:
        names, queue = set(), [wanted]
        while queue:
            name = queue.pop()
            if name in self.modules and name not in names:
                names.add(name)
                queue += [name.rpartition(".")[0], *self._imports.get(name, ())]
        if difference := self._difference(names):
            self.on_difference(f"{wanted.partition('.')[0]} is not shared with jobs that {difference}")
        ordered = [name for name in self.modules if name in names]
        self._restore(ordered)
        for name in ordered:
            self.streams.rebind(name.partition(".")[0])
            for environment in (os.environ, self._environment) if name in self._variables_set else ():
                set_variables(self._variables_set[name], environment)

    def _restore(self, names: list[str]) -> None:
        for name in names:
            if name in self._attached_later:
                parent, child = self._place_of(name)
                parent.setdefault(child, self.modules[name])
        for name in names:
            sys.modules.setdefault(name, self.modules.pop(name))

    def _difference(self, names: set[str]) -> str | None:
        if sys.path != self._path:
            for name in names.intersection(self._origins):
                if origin_of(name) != self._origins[name]:
                    return f"find another {name} in their `sys.path`"
        if any(name in sys.modules for name in names):
            return "put a module of their own in the place of one that it imports"
        if all(is_standard(self.modules[name]) for name in names):
            return None
        # What native code reads cannot be seen, so every variable counts that is not pytest's own.
        changed = {name for name, _ in self._environment.items() ^ os.environ.items()}
        if changed := {
            name for name in changed if not name.startswith("PYTEST_") or name in self._variables_read
        }:
            return f"change {', '.join(sorted(changed))} before they import it; set that in `env` instead"
        return "change their folder before they import it" if os.getcwd() != self._folder else None

    def _place_of(self, name: str) -> tuple[dict[str, Any], str]:
        """Where a submodule is an attribute of its parent."""
        parent, _, child = name.rpartition(".")
        return getattr(self.modules.get(parent) or sys.modules.get(parent), "__dict__", {}), child

    def _note_import(self, *names: str) -> None:
        self._imports.setdefault(self._loading[-1], set()).update(names)

    def _note_new_modules(self) -> None:
        """Also those that a module puts into `sys.modules` by itself."""
        if len(sys.modules) != len(self._known):
            latest = list(takewhile(lambda name: name not in self._known, reversed(sys.modules)))
            if len(self._known) + len(latest) != len(sys.modules):
                latest = [name for name in sys.modules if name not in self._known]
                self._known.intersection_update(sys.modules)
            self._known.update(latest)
            self._new += latest
            self._note_import(*latest)


def package_of(names: dict[str, Any]) -> str:
    name: str = names["__name__"]
    return names.get("__package__") or (name if "__path__" in names else name.rpartition(".")[0])


def origin_of(name: str) -> str | None:
    spec = PathFinder.find_spec(name)
    return os.path.realpath(spec.origin) if spec and spec.origin else None


def set_variables(changes: dict[str, str | None], environment: Any) -> None:
    for name, value in changes.items():
        if value is None:
            environment.pop(name, None)
        else:
            environment[name] = value
