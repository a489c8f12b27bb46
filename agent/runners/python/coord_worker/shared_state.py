"""Finds in a file's source the tests that pass something on to each other.

Such a test may pass or be skipped without the earlier ones and fail behind them, which nothing would see.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from .selection import Candidate

Test = TypeVar("Test", bound=Candidate)

CHANGING_METHODS = {
    *("add", "append", "appendleft", "clear", "discard", "extend", "insert", "pop", "popitem", "popleft"),
    *("put", "remove", "reverse", "setdefault", "sort", "update"),
}
# These run again in each process.
SET_UP = {"setUpClass", "setUpModule", "setup_class", "setup_module", "tearDownClass", "tearDownModule"}
Function = (ast.FunctionDef, ast.AsyncFunctionDef)


class Source:
    """Who uses and who changes a file's globals, class attributes (with a dot before them) and fixtures."""

    def __init__(self, module: ast.Module, fixtures: set[str]) -> None:
        self._uses: dict[str, set[str]] = {}
        self._changes: dict[str, set[str]] = {}
        self._fixtures = fixtures
        self._classes = {node.name for node in module.body if isinstance(node, ast.ClassDef)}
        self._globals = set(assigned_in(module.body))
        self._attributes: set[str] = set()
        functions = [node for node in module.body if isinstance(node, Function)]
        for owner in (node for node in ast.walk(module) if isinstance(node, ast.ClassDef)):
            self._attributes.update(assigned_in(owner.body))
            functions += [node for node in owner.body if isinstance(node, Function)]
        for node in ast.walk(module):
            if (
                isinstance(node, ast.Attribute)
                and isinstance(node.ctx, ast.Store)
                and self._is_class(node.value)
            ):
                self._attributes.add(node.attr)
        for function in functions:
            self._read(function)

    def test_names(self) -> set[str]:
        return {name for name in self._uses if name.startswith("test")}

    def reach(self, function: str) -> tuple[set[str], set[str]]:
        """What it uses and what it changes, also through other functions of the file."""
        uses, changes, queue = {function}, set(), [function]
        while queue:
            name = queue.pop().lstrip(".")
            if name not in self._fixtures and name not in SET_UP:
                changes |= self._changes.get(name, set())
            queue += self._uses.get(name, set()) - uses
            uses |= self._uses.get(name, set())
        return uses | changes, changes

    def _read(self, function: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        nodes = [node for part in (function.args, *function.body) for node in ast.walk(part)]
        declared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
        stored = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        parameters = {node.arg for node in nodes if isinstance(node, ast.arg)}
        shared = (self._globals - stored - parameters) | declared | (self._fixtures & parameters)
        uses, changes = (
            self._uses.setdefault(function.name, set()),
            self._changes.setdefault(function.name, set()),
        )
        uses |= parameters
        changes |= declared & stored
        for node in nodes:
            if isinstance(node, ast.Name) and node.id not in stored - declared:
                uses.add(node.id)
            elif isinstance(node, ast.Attribute) and (self._is_class(node.value) or is_self(node.value)):
                uses.add("." + node.attr)
                if self._is_class(node.value) and not isinstance(node.ctx, ast.Load):
                    changes.add("." + node.attr)
            if (target := changed_by(node)) and (name := self._holder_of(target, shared)):
                changes.add(name)

    def _holder_of(self, node: ast.expr, shared: set[str]) -> str | None:
        while isinstance(node, (ast.Attribute, ast.Subscript)):
            if isinstance(node, ast.Attribute) and (self._is_class(node.value) or is_self(node.value)):
                return "." + node.attr if node.attr in self._attributes else None
            node = node.value
        return node.id if isinstance(node, ast.Name) and node.id in shared else None

    def _is_class(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Call):
            return isinstance(node.func, ast.Name) and node.func.id == "type"
        if isinstance(node, ast.Attribute):
            return node.attr in ("__class__", "cls")
        return isinstance(node, ast.Name) and (node.id == "cls" or node.id in self._classes)


def is_self(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) and node.id == "self"


def assigned_in(body: list[ast.stmt]) -> Iterator[str]:
    for statement in body:
        if isinstance(statement, (ast.Assign, ast.AnnAssign)):
            for node in ast.walk(statement):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    yield node.id


def changed_by(node: ast.AST) -> ast.expr | None:
    """The object that this piece of code changes."""
    if isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load):
        return node.value
    if (
        isinstance(node, ast.Call)
        and isinstance(node.func, ast.Attribute)
        and node.func.attr in CHANGING_METHODS
    ):
        return node.func.value
    return None


def tied_by_state(
    path: str, tests: Sequence[Test], shared_fixtures: Iterable[str], with_uncollected: bool = False
) -> list[list[Test]]:
    """For each thing that a test changes, the tests that use it."""
    try:
        with open(path, "rb") as file:
            source = Source(ast.parse(file.read()), set(shared_fixtures))
    except (OSError, SyntaxError, ValueError):  # Such as a file of doctests.
        return []
    names = [test.function_name() for test in tests]
    reach = {
        name: source.reach(name) for name in {*names, *(source.test_names() if with_uncollected else ())}
    }
    changed = {thing for _, changes in reach.values() for thing in changes}
    return [
        [test for test, name in zip(tests, names) if thing in reach[name][0]] for thing in sorted(changed)
    ]
