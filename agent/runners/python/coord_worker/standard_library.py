"""Notices an import that patches the standard library, which any later import might read."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

from .imports import Arguments, is_standard

# A submodule becomes an attribute as it is loaded, and coord itself replaces `sys.argv`.
NO_PATCH = (ModuleType, Arguments)


class StandardLibrary:
    def __init__(self) -> None:
        self._copies: list[tuple[dict[str, Any], dict[str, Any]]] = []
        for name in list(sys.modules):
            self.note(name)

    def note(self, name: str) -> None:
        """For a module that has just been loaded."""
        module = sys.modules.get(name)
        if type(module) is ModuleType and is_standard(module) and name != "__main__":
            self._copies.append((vars(module), dict(vars(module))))

    def is_patched(self) -> bool:
        """Private names hold its own caches."""
        return any(
            before.get(name) is not value and not name.startswith("_") and type(value) not in NO_PATCH
            for now, before in self._copies
            for name, value in list(now.items())
        )
