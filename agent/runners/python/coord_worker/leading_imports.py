"""Finds the modules that a job is sure to import before any code that could tell who has imported them."""

from __future__ import annotations

import functools
import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from typing import NamedTuple

from .imports import is_standard_name, is_suites
from .job import Request, Task
from .opening import Import, opening_of

Path = tuple[str, ...]


class Surroundings(NamedTuple):
    """What a stage has before any shared import."""

    loaded: set[str]  # The names of modules, and the path of its conftest.py.
    path: Path
    configured: Sequence[str] = ()  # Packages that pytest's plugins use before a test file is imported.


class Wanted(NamedTuple):
    name: str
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
        self._request, self._surroundings, self._own = request, surroundings, own
        self._path = surroundings.path
        self._wanted: list[Wanted] = []
        self._seen: dict[str, bool] = {}  # Whether a stage could import it.
        self._within_suites = False

    def of_job(self, conftests: list[str]) -> list[Wanted]:
        """In the order of import. pytest loads the conftests first."""
        path = self._request.path
        if self._request.task == Task.SCRIPT:
            self._path = (os.path.dirname(os.path.realpath(path)), *self._path[1:])
            self._file(path, "")
        elif all(map(self._conftest, conftests)) and all(
            opening_of(each).has_harmless_hooks for each in conftests
        ):
            self._pytest_file(path)
        return self._wanted

    def _conftest(self, path: str) -> bool:
        return path in self._surroundings.loaded or self._pytest_file(path)

    def _pytest_file(self, path: str) -> bool:
        folder, package = os.path.dirname(path), ""
        while os.path.isfile(os.path.join(folder, "__init__.py")):
            folder, name = os.path.split(folder)
            package = f"{name}.{package}".rstrip(".")
        self._path = (folder, *self._path)
        return path.endswith(".py") and all(map(self._module, lineage(package))) and self._file(path, package)

    def _file(self, path: str, package: str) -> bool:
        opening = opening_of(path)
        return all(self._import(each, package) for each in opening.imports) and opening.is_all

    def _late_packages(self, path: str) -> None:
        opening = opening_of(path)
        for name in (each.module for each in (*opening.imports, *opening.later)):
            is_new = name.isidentifier() and name not in self._seen and name not in self._surroundings.loaded
            spec = (
                find(name, self._surroundings.path) if is_new and name in self._request.slow_imports else None
            )
            if spec and name not in self._own and not is_suites(spec.origin or "", self._request.base):
                self._seen[name] = True
                self._wanted.append(Wanted(name, is_late=True))

    def _import(self, statement: Import, package: str) -> bool:
        try:
            name = importlib.util.resolve_name(statement.module, package)
        except ImportError:
            return False
        top = name.partition(".")[0]
        if is_standard_name(top) or top == "__main__":
            return True
        if top not in self._surroundings.loaded and not find(top, self._path):
            return statement.optional
        return all(map(self._module, [*lineage(name), *(f"{name}.{each}" for each in statement.names)]))

    def _module(self, name: str) -> bool:
        spec = None if name in self._seen or name in self._surroundings.loaded else find(name, self._path)
        if not spec:  # Also an attribute, or a submodule that its parent makes.
            return True
        origin, parent = spec.origin or "", name.rpartition(".")[0]
        shared = find(name, self._surroundings.path)
        can_share = self._seen[name] = (
            name not in self._own
            and self._seen.get(parent, True)
            and shared is not None
            and os.path.realpath(shared.origin or "") == os.path.realpath(origin)
        )
        wanted = Wanted(name, is_suites(origin, self._request.base))
        if can_share and not wanted.is_suites:
            self._wanted.append(wanted)
            return True
        # The suite's modules differ most from file to file, so only those that do something are shared.
        outer, self._within_suites = self._within_suites, self._within_suites or can_share
        harmless = not origin or (origin.endswith(".py") and self._file(origin, spec_package(name, spec)))
        self._within_suites = outer
        if not harmless and not wanted.is_suites and origin.endswith(".py"):
            self._late_packages(origin)
        # One that another imports comes with that one: by itself, it might enter a cycle at the wrong end.
        if can_share and not outer and (not harmless or name in self._request.slow_imports):
            self._wanted.append(wanted)
            return True
        return harmless


def lineage(name: str) -> Iterator[str]:
    parts = name.split(".") if name else []
    return (".".join(parts[: depth + 1]) for depth in range(len(parts)))


def spec_package(name: str, spec: ModuleSpec) -> str:
    return name if spec.submodule_search_locations is not None else name.rpartition(".")[0]


@functools.cache
def find(name: str, path: Path) -> ModuleSpec | None:
    """Without importing its parents."""
    parent, _, child = name.rpartition(".")
    if parent:
        folders = getattr(find(parent, path), "submodule_search_locations", None)
        spec = PathFinder.find_spec(child, folders) if folders else None
    else:
        original, sys.path = sys.path, list(path)
        try:
            spec = next(filter(None, (finder.find_spec(name, None) for finder in finders())), None)
        finally:
            sys.path = original
    if spec and spec.submodule_search_locations is not None:
        spec.submodule_search_locations = list(spec.submodule_search_locations)
    return spec


def finders() -> list[PathFinder]:
    """Editable installs bring their own."""
    return [each for each in sys.meta_path if hasattr(each, "find_spec")]  # type: ignore[misc]
