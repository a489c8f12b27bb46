"""Tells whether tearing down a class, a module or a fixture can do anything."""

from __future__ import annotations

import sys
from typing import Any

from . import pytest_internals as internals


def class_has_teardown(owner: object) -> bool:
    """As unittest sees it."""
    teardown = getattr(owner, "tearDownClass", None)
    is_overridden = teardown is not None and getattr(teardown, "__module__", "") != "unittest.case"
    return is_overridden or bool(getattr(owner, "_class_cleanups", None))


def has_module_cleanups() -> bool:
    return bool(getattr(sys.modules.get("unittest.case"), "_module_cleanups", None))


class Finalizers:
    """Those of a node or a fixture. pytest may add one for every test, so each is looked at only once."""

    def __init__(self, entries: list[Any], does_something: bool = False) -> None:
        self._entries, self._seen, self._does_something = entries, 0, does_something

    def do_something(self) -> bool:
        if not self._does_something and self._seen < len(self._entries):
            self._does_something = not all(map(internals.is_own_finalizer, self._entries[self._seen :]))
            self._seen = len(self._entries)
        return self._does_something


class PytestScopes:
    def __init__(self) -> None:
        self._nodes: dict[Any, Finalizers] = {}
        self._fixtures: dict[Any, Finalizers] = {}

    def note_set_up(self, fixture: Any) -> None:
        if fixture.scope != "function" and not internals.is_of_pytest(fixture.func):
            self._fixtures[fixture] = Finalizers(internals.finalizers_of(fixture))

    def note_torn_down(self, fixture: Any) -> None:
        self._fixtures.pop(fixture, None)

    def open(self, session: Any) -> dict[object, bool]:
        self._nodes = {
            node: self._nodes.get(node) or Finalizers(entries, has_xunit_teardown(node))
            for node, entries in internals.nodes_set_up(session)
        }
        scopes: dict[object, bool] = {each: each.do_something() for each in self._fixtures.values()}
        for node, finalizers in self._nodes.items():
            # Any test may add a cleanup to its class.
            scopes[finalizers] = finalizers.do_something() or class_has_teardown(internals.object_of(node))
        return scopes


def has_xunit_teardown(node: Any) -> bool:
    """pytest calls these from fixtures of its own."""
    owner = internals.object_of(node)
    names = (
        ("teardown_class",) if isinstance(owner, type) else ("tearDownModule", "teardown_module", "teardown")
    )
    return any(hasattr(owner, name) for name in names)
