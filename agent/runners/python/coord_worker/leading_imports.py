"""Finds the modules that a job is sure to import before any code that could tell who has imported them."""

from __future__ import annotations

import functools
import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from typing import NamedTuple

from .imports import is_standard_file, is_suites
from .job import Request, Task
from .opening import Import, opening_of

Path = tuple[str, ...]


class Surroundings(NamedTuple):
    """What a stage has before any shared import."""

    loaded: set[str]  # The names of modules, and the path of its conftest.py.
    path: Path
    # Packages that pytest's plugins use before a test file is imported. None if they might do anything.
    configured: Sequence[str] | None = ()


class Wanted(NamedTuple):
    name: str
    origin: str
    is_suites: bool = False  # Otherwise it is installed.
    is_late: bool = False  # It comes after the code of an installed module that is not shared.

    @property
    def package(self) -> str:
        return self.name.partition(".")[0]


class LeadingImports:
    """Follows imports through the suite's own modules and those that cannot be shared, without running any.

    Each step returns whether the job gets past it with nothing but imports that can be shared.
    """

    def __init__(self, request: Request, surroundings: Surroundings, own: set[str]) -> None:
        self._request, self._loaded, self._own = request, surroundings.loaded, own
        self.path = surroundings.path  # The job's `sys.path`, as far as it has got.
        self._wanted: list[Wanted] = []
        self._seen: set[str] = set()
        self._is_inside_shared = False

    def of_job(self, conftests: list[str]) -> list[Wanted]:
        """In the order of import. pytest loads the conftests first."""
        path = self._request.path
        if self._request.task == Task.SCRIPT:
            self.path = (os.path.dirname(os.path.realpath(path)), *self.path[1:])
            self._file(path, "")
        elif self._conftests(conftests):
            self._pytest_file(path)
        return self._wanted

    def _conftests(self, paths: list[str]) -> bool:
        are_past = all(path in self._loaded or self._pytest_file(path) for path in paths)
        return are_past and all(opening_of(path).has_harmless_hooks for path in paths)

    def _pytest_file(self, path: str) -> bool:
        folder, package = os.path.dirname(path), ""
        while os.path.isfile(os.path.join(folder, "__init__.py")):
            folder, name = os.path.split(folder)
            package = f"{name}.{package}".rstrip(".")
        self.path = (folder, *self.path)
        return path.endswith(".py") and all(map(self._module, lineage(package))) and self._file(path, package)

    def _file(self, path: str, package: str) -> bool:
        opening = opening_of(path)
        self.path = (*opening.folders_first, *self.path, *opening.folders_last)
        return all(self._import(each, package) for each in opening.imports) and opening.is_all

    def _import(self, statement: Import, package: str) -> bool:
        try:
            name = importlib.util.resolve_name(statement.module, package)
        except ImportError:
            return False
        top = name.partition(".")[0]
        spec = find(top, self.path)
        if not spec and top not in self._loaded:
            return statement.optional
        if spec and is_standard(spec):
            return True
        return all(map(self._module, [*lineage(name), *(f"{name}.{each}" for each in statement.names)]))

    def _module(self, name: str) -> bool:
        spec = self._first_import_of(name)
        if not spec:
            return True
        wanted = Wanted(name, spec.origin or "", is_suites(spec.origin or "", self._request.base))
        if not self._own.isdisjoint(lineage(name)):
            return self._unshared(wanted, spec)
        if wanted.is_suites:
            return self._suites_module(wanted, spec)
        self._wanted.append(wanted)
        return True

    def _suites_module(self, wanted: Wanted, spec: ModuleSpec) -> bool:
        """These differ most from file to file, so only those that do something or are slow are shared."""
        # One that another imports comes with that one: by itself, it might enter a cycle at the wrong end.
        if self._is_inside_shared:
            return self._source(wanted.name, spec)
        self._is_inside_shared = True
        if not self._source(wanted.name, spec) or wanted.name in self._request.slow_imports:
            self._wanted.append(wanted)
        self._is_inside_shared = False
        return True

    def _unshared(self, module: Wanted, spec: ModuleSpec) -> bool:
        if self._source(module.name, spec):
            return True
        if not module.is_suites and module.origin.endswith(".py"):
            opening = opening_of(module.origin)
            packages = (each.module for each in (*opening.imports, *opening.later) if "." not in each.module)
            for name in (each for each in packages if each in self._request.slow_imports - self._own):
                late = self._first_import_of(name)
                if late and not is_suites(late.origin or "", self._request.base):
                    self._wanted.append(Wanted(name, late.origin or "", is_late=True))
        return False

    def _source(self, name: str, spec: ModuleSpec) -> bool:
        package = name if spec.submodule_search_locations is not None else name.rpartition(".")[0]
        return not spec.origin or (spec.origin.endswith(".py") and self._file(spec.origin, package))

    def _first_import_of(self, name: str) -> ModuleSpec | None:
        """None also for an attribute, and for a submodule that its parent makes."""
        if name in self._seen or name in self._loaded:
            return None
        self._seen.add(name)
        return find(name, self.path)


def lineage(name: str) -> Iterator[str]:
    parts = name.split(".") if name else []
    return (".".join(parts[: depth + 1]) for depth in range(len(parts)))


def is_standard(spec: ModuleSpec) -> bool:
    return spec.origin is not None and (not spec.has_location or is_standard_file(spec.origin))


@functools.cache
def find(name: str, path: Path) -> ModuleSpec | None:
    """Without importing its parents."""
    parent, _, child = name.rpartition(".")
    if parent:
        folders = getattr(find(parent, path), "submodule_search_locations", None)
        return settled(PathFinder.find_spec(child, folders)) if folders else None
    original, sys.path = sys.path, list(path)
    try:
        # Editable installs bring finders of their own.
        finders = (each for each in sys.meta_path if hasattr(each, "find_spec"))
        return settled(next(filter(None, (finder.find_spec(name, None) for finder in finders)), None))
    finally:
        sys.path = original


def settled(spec: ModuleSpec | None) -> ModuleSpec | None:
    """The folders of a namespace package would follow `sys.path`."""
    if spec and spec.submodule_search_locations is not None:
        spec.submodule_search_locations = list(spec.submodule_search_locations)
    return spec
