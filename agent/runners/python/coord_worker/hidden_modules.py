"""Keeps the modules that a stage has imported out of `sys.modules` until a job imports them.

At that moment it is known whether the job's own import would have given the same. If not, the job starts
again and imports all for itself.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import warnings
from collections.abc import Iterator
from importlib.machinery import PathFinder
from itertools import takewhile
from typing import Any, Callable

from .import_record import ImportRecord
from .imports import Loader, file_of, is_standard, names_of, unseen, wrap_imports

# Like that of the standard library, their import does not depend on variables or the folder.
PLAIN_PACKAGES = ("_pytest.", "coord_worker.")


class HiddenModules:
    def __init__(self) -> None:
        self.modules: dict[str, Any] = {}
        self.record = ImportRecord()
        self.expected: list[str] = []  # The job is to import these before it has collected its tests.
        self.slow: list[str] = []
        self.on_difference: Callable[[str], None] = lambda difference: None
        self._detached: set[str] = set()
        self._brings: dict[str, set[str]] = {}  # The hidden modules that each of them imports.
        self._sought: dict[str, set[str]] = {}  # Who has imported each package, or has tried to.
        self._missing: set[str] = set()  # Those of them that were not found.
        self._is_hooked = False
        self._note_surroundings()

    @contextlib.contextmanager
    def adding(self) -> Iterator[None]:
        """Hides what `record` notes inside it. What was hidden before is in place meanwhile."""
        earlier, start = list(self.modules), len(self.record.new)
        self._note_surroundings()
        self._restore(earlier)
        self._repeat_settings(set(earlier), os.environ, sys.path)
        self.record.streams.begin()
        yield
        self._hide([*earlier, *self.record.new[start:]])

    def reveal_all(self) -> None:
        """For their exit handlers."""
        self._restore(list(self.modules))

    def check_expected(self) -> None:
        """What an import does to other modules cannot be hidden."""
        for name in self.expected:
            if name in self.modules:
                self.on_difference(f"{name} is not shared with jobs that do not import it")

    def difference(self, names: set[str]) -> str | None:
        """What keeps an import of these here and now from being the same, as the end of a sentence."""
        for name in self._sought.keys() & names_in_changed_folders(tuple(self._path), tuple(sys.path)):
            is_needed = name in names or (
                name not in sys.modules and not names.isdisjoint(self._sought[name])
            )
            if is_needed and origin_of(name, sys.path) != origin_of(name, self._path):
                return f"find another {name} in their `sys.path`"
        if not sys.modules.keys().isdisjoint(names):
            return "put a module of their own in the place of one that it imports"
        for name in self._missing:
            if sys.modules.get(name) is not None and not names.isdisjoint(self._sought[name]):
                return f"provide {name}, which it did not find"
        if all(name.startswith(PLAIN_PACKAGES) or is_standard(self.modules[name]) for name in names):
            return None
        if any(hook not in self._import_hooks for hook in import_hooks()):
            return "install an import hook before they import it"
        # What native code reads cannot be seen, so every variable counts that is not pytest's own.
        changed = {name for name, _ in self._environment.items() ^ os.environ.items()}
        read = self.record.variables_read
        if changed := {name for name in changed if not name.startswith("PYTEST_") or name in read}:
            return f"change {', '.join(sorted(changed))} before they import it; set that in `env` instead"
        return "change their folder before they import it" if os.getcwd() != self._folder else None

    def _note_surroundings(self) -> None:
        self._environment, self._folder, self._path = dict(os.environ), os.getcwd(), list(sys.path)
        self._import_hooks = import_hooks()

    def _hide(self, names: list[str]) -> None:
        self.modules.update({name: sys.modules.pop(name) for name in names if name in sys.modules})
        if not self.modules:
            return
        for name in self.modules.keys() - self._brings.keys():
            imports = {name, name.rpartition(".")[0], *self.record.imports.get(name, ())}
            self._brings[name] = self.modules.keys() & imports
            for package in (each for each in imports if "." not in each):
                self._sought.setdefault(package, set()).add(name)
                if package not in self.modules and package not in sys.modules:
                    self._missing.add(package)
        for name in self.record.attached_later.intersection(self.modules):
            parent, child = self._place_of(name)
            if parent.get(child) is self.modules[name]:
                del parent[child]
                self._detached.add(name)
        for module, name, _ in self.record.variables_set:
            if module in self.modules:
                set_variable(os.environ, name, self._environment.get(name))
        added = {folder for name, folder, _ in self.record.folders_added if name in self.modules}
        sys.path[:] = [folder for folder in sys.path if folder in self._path or folder not in added]
        self._import_hooks = import_hooks()
        if not self._is_hooked:
            self._is_hooked = True
            wrap_imports(self._reveal_and_load)

    @unseen
    def _reveal_and_load(self, load: Loader, name: str, *args: Any) -> Any:
        if name in self.modules and name not in sys.modules:
            self._reveal(name)
        return load(name, *args)

    @unseen
    def _reveal(self, wanted: str) -> None:
        names: set[str] = set()
        fresh = {wanted}
        while fresh:
            names |= fresh
            fresh = self.modules.keys() & set().union(*map(self._brings.__getitem__, fresh)) - names
        package = wanted.partition(".")[0]
        if difference := self.difference(names):
            self.on_difference(f"{package} is not shared with jobs that {difference}")
        ordered = [name for name in self.modules if name in names]
        self._restore(ordered)
        for name in {name.partition(".")[0] for name in ordered}:
            self.record.streams.rebind(name)
        self._repeat_settings(names, os.environ, sys.path)
        self._repeat_settings(names, self._environment, self._path)
        try:
            for name, each in self.record.warnings:
                if name in names:
                    repeat(each)
        except Warning as error:
            self.on_difference(
                f"{package} is not shared with jobs for which its {type(error).__name__} is an error"
            )
            raise

    def _repeat_settings(self, names: set[str], environment: Any, path: list[str]) -> None:
        for module, name, value in self.record.variables_set:
            if module in names:
                set_variable(environment, name, value)
        for module, folder, goes_first in self.record.folders_added:
            if module in names:
                path.insert(0 if goes_first else len(path), folder)

    def _restore(self, names: list[str]) -> None:
        for name in self._detached.intersection(names):
            parent, child = self._place_of(name)
            parent.setdefault(child, self.modules[name])
        for name in names:
            sys.modules.setdefault(name, self.modules.pop(name))

    def _place_of(self, name: str) -> tuple[dict[str, Any], str]:
        """Where a submodule is an attribute of its parent."""
        parent, _, child = name.rpartition(".")
        return names_of(self.modules.get(parent) or sys.modules.get(parent)), child


def repeat(effect: Any) -> None:
    """Adds a filter or issues a warning, as an import has done."""
    if isinstance(effect, tuple):
        action, message, category, module, line = effect
        message, module = (getattr(each, "pattern", each) or "" for each in (message, module))
        warnings.filterwarnings(action, message, category, module, line)
        return
    for name, module in list(sys.modules.items()):
        if file_of(module) == effect.filename and not name.startswith(__package__):
            warnings.warn_explicit(effect.message, effect.category, effect.filename, effect.lineno, name)
            return
    warnings.warn(effect.message, stacklevel=2)  # It is addressed to the importer.


def import_hooks() -> list[object]:
    """Those that can change how a module is loaded. pytest's changes only the messages of assertions."""
    first = takewhile(lambda finder: finder is not PathFinder, sys.meta_path)
    return [each for each in (*first, *sys.path_hooks) if not type(each).__module__.startswith("_pytest.")]


@functools.cache
def names_in_changed_folders(one: tuple[str, ...], other: tuple[str, ...]) -> set[str]:
    """The only modules that two values of `sys.path` can resolve differently."""
    shared = [folder for folder in one if folder in other]
    in_order = shared == [folder for folder in other if folder in one]
    names: set[str] = set()
    for folder in {*one, *other}.difference(shared if in_order else ()):
        with contextlib.suppress(OSError):
            names.update(entry.partition(".")[0] for entry in os.listdir(folder or "."))
    return names


def origin_of(name: str, path: list[str]) -> str | None:
    spec = PathFinder.find_spec(name, path)
    return os.path.realpath(spec.origin) if spec and spec.origin else None


def set_variable(environment: Any, name: str, value: str | None) -> None:
    if value is None:
        environment.pop(name, None)
    else:
        environment[name] = value
