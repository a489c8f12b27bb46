"""Reads what a module does first: the imports that it makes before any code that could affect an import."""

from __future__ import annotations

import ast
import builtins
import contextlib
import functools
import itertools
import re
import sys
import warnings
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from .conftests import source_of
from .imports import is_standard_name

# Calls that change nothing outside the module. A worker checks `sys.path` when the import comes.
HARMLESS_CALL = re.compile(
    r"(os\.path|typing|dataclasses|functools|enum|collections|itertools|contextlib|abc|re|math|platform)\..*"
    r"|os\.(getenv|getcwd|environ\.get)|pathlib\.(Pure)?Path|sys\.path\.(append|insert|extend)"
    r"|logging\.getLogger|unittest\.(skip\w*|expectedFailure)|pytest\.(mark\..*|fixture|hookimpl|param)"
    r"|str|int|bool|float|len|list|tuple|dict|set|frozenset|range|sorted|min|max|isinstance|object"
    r"|property|staticmethod|classmethod"
    r"|.*\.(resolve|absolute|lower|upper|strip|split|startswith|endswith|join|format)"
    r"|.*\.(addinivalue_line|getoption|getini|addoption|addini|getgroup)"
)
# pytest calls these before it imports a test file.
EARLY_HOOK = re.compile(
    r"pytest_(addoption|cmdline_main|configure|plugin_registered|sessionstart|collection|collectstart"
    r"|collect_\w+|ignore_collect|make_collect_report|pycollect_makemodule)"
)
PATH_MODULES = ("os", "os.path", "pathlib", "sys")
Function = (ast.FunctionDef, ast.AsyncFunctionDef)


class Import(NamedTuple):
    module: str  # With leading dots if it is relative.
    names: tuple[str, ...] = ()  # Those after `from`, which may be submodules.
    optional: bool = False  # The module goes on without it.


class Opening(NamedTuple):
    imports: list[Import]
    is_all: bool = False  # The rest of the module is harmless too.
    has_harmless_hooks: bool = False
    later: Sequence[Import] = ()  # What it imports after other code.
    folders_first: Sequence[str] = ()  # What it adds to `sys.path`.
    folders_last: Sequence[str] = ()


@functools.cache
def opening_of(path: str) -> Opening:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            body = ast.parse(source_of(path)).body
    except (SyntaxError, ValueError, RecursionError):
        return Opening([])
    reader = Reader()
    imports = list(itertools.takewhile(lambda some: some is not None, map(reader.imports_of, body)))
    length = len(imports)
    # The hooks may use names that are imported later. Definitions bind none, and are slow to read.
    for statement in body[length + 1 :]:
        if not isinstance(statement, (*Function, ast.ClassDef)):
            reader.imports_of(statement)
    hooks = [node for node in body if isinstance(node, Function) and EARLY_HOOK.fullmatch(node.name)]
    # A hook that the module imports cannot be read here.
    is_plain = "*" not in reader.bound and not any(map(EARLY_HOOK.fullmatch, reader.bound))
    first, last = added_folders(body[:length], path) if b"sys.path." in source_of(path) else ([], [])
    return Opening(
        [each for some in imports for each in some or ()],
        is_all=length == len(body),
        has_harmless_hooks=is_plain
        and all(reader.is_harmless(hook.body, {"config", "session"}) for hook in hooks),
        later=[each for statement in body[length:] for each in first_imports(statement)],
        folders_first=first,
        folders_last=last,
    )


def added_folders(harmless: list[ast.stmt], path: str) -> tuple[list[str], list[str]]:
    """Runs the statements that work the folders out. Gives those that go first, and those that go last."""
    names: dict[str, object] = {"__file__": path}
    original, sys.path = sys.path, [""]
    for node in harmless:
        if isinstance(node, ast.Import):
            node = ast.copy_location(
                ast.Import([each for each in node.names if each.name in PATH_MODULES]), node
            )
        is_import = isinstance(node, ast.Import) or getattr(node, "module", None) in PATH_MODULES
        if is_import or isinstance(node, (ast.Assign, ast.Expr)):
            with contextlib.suppress(Exception):
                exec(compile(ast.Module([node], []), path, "exec"), names)
    folders, sys.path = list(map(str, sys.path)), original
    return folders[: folders.index("")], folders[folders.index("") + 1 :]


def first_imports(node: ast.stmt) -> list[Import]:
    if isinstance(node, ast.Try):
        return first_imports(node.body[0])
    return [Import(alias.name) for alias in node.names] if isinstance(node, ast.Import) else []


class Reader:
    """Takes a module's statements in their order."""

    def __init__(self) -> None:
        self.bound: dict[str, str] = {}  # The dotted name that each imported name stands for.

    def imports_of(self, node: ast.stmt) -> list[Import] | None:
        """None unless these are sure to be made, and all else that the statement does is harmless."""
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                self.bound[alias.asname or top] = alias.name if alias.asname else top
            return [Import(alias.name) for alias in node.names]
        if isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            self.bound.update({alias.asname or alias.name: f"{module}.{alias.name}" for alias in node.names})
            return [Import(module, tuple(alias.name for alias in node.names))]
        if isinstance(node, ast.Try):
            return self._imports_of_try(node)
        if isinstance(node, ast.If) and self._dotted(node.test) == "typing.TYPE_CHECKING":
            return [] if self.is_harmless(node.orelse) else None
        if isinstance(node, (ast.Assign, ast.Expr)) and (name := self._import_or_skip(node.value)):
            targets = getattr(node, "targets", [])
            self.bound.update({each.id: name for each in targets if isinstance(each, ast.Name)})
            return [Import(name)]
        return [] if self.is_harmless([node]) else None

    def _imports_of_try(self, node: ast.Try) -> list[Import] | None:
        parts = [self.imports_of(each) for each in node.body]
        imports = [each._replace(optional=True) for some in parts for each in some or ()]
        others = [*node.handlers, *node.orelse, *node.finalbody]
        return imports if None not in parts and len(imports) <= 1 and self.is_harmless(others) else None

    def _import_or_skip(self, node: ast.expr) -> str | None:
        if not isinstance(node, ast.Call) or self._dotted(node.func) != "pytest.importorskip":
            return None
        name = node.args[0].value if node.args and isinstance(node.args[0], ast.Constant) else None
        return name if isinstance(name, str) else None

    def is_harmless(self, nodes: Iterable[ast.AST], own: Container[str] = ()) -> bool:
        """It imports nothing, changes only its own names and `own`, and does not look at a library."""
        for node in executed(nodes):
            if isinstance(node, (ast.Import, ast.ImportFrom, ast.Raise, ast.With, ast.AugAssign)):
                return False
            is_change = isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(
                node.ctx, ast.Load
            )
            if is_change and self._dotted(node.value) not in own:  # type: ignore[attr-defined]
                return False
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and self._is_librarys(node.id):
                return False
            decorators = (
                each for each in getattr(node, "decorator_list", ()) if not isinstance(each, ast.Call)
            )
            called = [node.func] if isinstance(node, ast.Call) else decorators
            if not all(HARMLESS_CALL.fullmatch(self._dotted(each)) for each in called):
                return False
        return True

    def _is_librarys(self, name: str) -> bool:
        source = self.bound.get(name) or (None if hasattr(builtins, name) else self.bound.get("*"))
        package = (source or "sys").partition(".")[0]
        return package != "pytest" and not is_standard_name(package)

    def _dotted(self, node: ast.expr) -> str:
        if isinstance(node, ast.Attribute):
            return f"{self._dotted(node.value)}.{node.attr}"
        return self.bound.get(node.id, node.id) if isinstance(node, ast.Name) else "?"


def executed(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """These nodes and all below them, apart from the bodies of functions."""
    queue = list(nodes)
    while queue:
        node = queue.pop()
        yield node
        body = node.body if isinstance(node, Function) else ()
        queue += [child for child in ast.iter_child_nodes(node) if child not in body]
