"""Notices an import that patches the standard library, which any later import might read."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

from .imports import is_standard

REPLACED_BY_COORD = {"argv", "filters", "getpid", "showwarning", "stderr", "stdout"}


class StandardLibrary:
    def __init__(self) -> None:
        self._modules: list[WatchedModule] = []
        for name in list(sys.modules):
            self.note(name)

    def note(self, name: str) -> None:
        """For a module that has just been loaded."""
        module = sys.modules.get(name)
        if type(module) is ModuleType and is_standard(module) and name != "__main__":
            self._modules.append(WatchedModule(vars(module)))

    def was_patched(self) -> bool:
        """Since the last call."""
        return sum(module.was_patched() for module in self._modules) > 0


class WatchedModule:
    def __init__(self, names: dict[str, Any]) -> None:
        self._names = names
        self._take_copy()

    def was_patched(self) -> bool:
        if self._ids == list(map(id, self._names.values())):
            return False
        before = self._public
        self._take_copy()
        # A submodule becomes an attribute as it is loaded.
        changed = (value for name, value in self._public.items() if before.get(name) is not value)
        return any(type(value) is not ModuleType for value in changed)

    def _take_copy(self) -> None:
        """Private names hold the library's own caches."""
        self._ids = list(map(id, self._names.values()))
        self._public = {
            name: value
            for name, value in list(self._names.items())
            if name[:1] != "_" and name not in REPLACED_BY_COORD
        }
