"""Which tests of a cut file belong to this shard: `Piece` of common/model/piece.hpp.

Shards have no contact, and may collect different lists. So nothing here looks at a test's place in the list.
"""

from __future__ import annotations

import ast
import contextlib
import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

from .model import utf8
from .selection import Candidate, covering
from .shared_state import changed_by

SCALE = 1_000_000
WHOLE_FILE = ""  # In place of the name of a function.
# In a parameter, these may well differ between processes: addresses, digests, times and long numbers.
UNSTEADY = re.compile(r"0x[0-9a-fA-F]+|[0-9a-f]{8}[0-9a-f-]*|\d*\.\d{4,}|\d{5,}")
DRAWS = re.compile(
    r"u?rand(om.*|n|int|range|perm)?|default_rng|uuid.?|secrets|getpid|gethostname|tempfile|mk[ds]temp"
    r"|time(_ns)?|now|today|id|hash|[fF]aker"
)


class Piece:
    def __init__(self, fields: dict[str, Any], path: str, base: str) -> None:
        self.is_first: bool = fields["number"] == 1
        self._placed = {**dict.fromkeys(fields["others"], False), **dict.fromkeys(fields["own"], True)}
        self._hashes = range(fields["from"], fields["to"])
        self._by_class: bool = fields["by_class"]
        self._base = base
        self._drawn = names_with_drawn_parameters(path)

    def holds(self, test: Candidate) -> bool:
        """For a test that is tied to no other."""
        key = self.key_of(test)
        for name in covering(key):
            if name in self._placed:
                return self._placed[name]
        return int.from_bytes(hashlib.sha256(utf8(steady(key))).digest()[:8], "big") % SCALE in self._hashes

    def key_of(self, test: Candidate) -> str:
        """Tests with the same key stay together."""
        key = self._shared_id(test)
        return key.partition("[")[0].rpartition("::")[0] if self._by_class else key

    def name_of(self, test: Candidate) -> str:
        """As in a `PieceView`. A value that its id does not show may be a secret."""
        function = test.case["name"].partition("[")[0]
        _, bracket, parameters = steady(self._shared_id(test)).partition("[")
        if id_by_values(test, self._base) != test.case["id"]:
            parameters = f"value {hashlib.sha256(utf8(parameters)).hexdigest()[:12]}]"
        return f"{test.case['classname']}::{function}{bracket}{parameters}"

    def _shared_id(self, test: Candidate) -> str:
        """Its id, less what other shards would not have alike."""
        function, bracket, parameters = id_by_values(test, self._base).partition("[")
        if bracket and self._drawn and not self._drawn.isdisjoint([WHOLE_FILE, *function.split("::")]):
            return function + "[*]"
        return function + bracket + parameters.replace(self._base, "")


def steady(key: str) -> str:
    function, bracket, parameters = key.partition("[")
    return function + bracket + UNSTEADY.sub("*", parameters)


def id_by_values(test: Candidate, base: str) -> str:
    """pytest names a path or a tuple by its place, as in `path0`.

    Out of a folder's listing or a set, that is another value on another machine, or even in another process.
    """
    function, bracket, parameters = test.case["id"].partition("[")
    for name, value in test.parameters().items():
        place = name in parameters and re.search(rf"(?<![^-]){re.escape(name)}\d+(?=[-\]])", parameters)
        if place and (text := plain_text(value, base)) and re.search(r"['\"]", text):  # Numbers hash alike.
            parameters = parameters[: place.start()] + text + parameters[place.end() :]
    return function + bracket + parameters


def plain_text(value: object, base: str) -> str | None:
    """None if it may differ between machines."""
    if path := path_in(value):
        value = path
    if type(value) is str:
        path = value.replace(base + os.sep, "")
        return None if os.path.isabs(path) else repr(path)
    if isinstance(value, tuple):
        texts = [text for each in value if (text := plain_text(each, base))]
        return f"({', '.join(texts)})" if len(texts) == len(value) else None
    with contextlib.suppress(ValueError):  # Python refuses to spell out a huge number.
        return repr(value) if value is None or type(value) in (bool, int) else None
    return None


def path_in(value: object) -> str | None:
    """Without calling just any `__fspath__`, which may raise, or download the file."""
    if isinstance(value, os.DirEntry):
        return os.fsdecode(value.path)
    return str(value) if isinstance(value, PurePath) or type(value).__name__ == "LocalPath" else None


def is_drawing(dotted_name: str) -> bool:
    return any(map(DRAWS.fullmatch, dotted_name.split(".")))


def names_set_by(statement: ast.stmt) -> set[str]:
    """Also inside a loop or an `if`, and by `append` and the like."""
    if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        return {statement.name} if isinstance(statement, ast.FunctionDef) else set()
    names = set()
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(target := changed_by(node), ast.Name):
            names.add(target.id)
    return names


def names_with_drawn_parameters(path: str) -> set[str]:
    """The file's functions and classes whose parameters come from chance, the clock or the process."""
    try:
        with open(path, "rb") as file:
            module = ast.parse(file.read())
    except (OSError, SyntaxError, ValueError):
        return set()
    definitions: dict[str, list[ast.stmt]] = {}
    classes = [node for node in ast.walk(module) if isinstance(node, ast.ClassDef)]
    for statement in (*module.body, *(each for owner in classes for each in owner.body)):
        for name in names_set_by(statement):
            definitions.setdefault(name, []).append(statement)
    imported = {
        alias.asname or alias.name
        for node in ast.walk(module)
        if isinstance(node, (ast.Import, ast.ImportFrom))
        for alias in node.names
        if is_drawing(f"{getattr(node, 'module', '')}.{alias.name}")
    }

    def draws(nodes: Iterable[ast.AST], seen: set[str]) -> bool:
        for node in (each for root in nodes for each in ast.walk(root)):
            called = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
            if is_drawing(called) or called.partition(".")[0] in imported:
                return True
            if isinstance(node, ast.Name) and node.id not in seen:
                seen.add(node.id)
                if draws(definitions.get(node.id, ()), seen):
                    return True
        return False

    for_all = [*definitions.get("pytestmark", ()), *definitions.get("pytest_generate_tests", ())]
    drawn = {WHOLE_FILE} if draws(for_all, set()) else set()
    decorated = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    functions = [node for node in ast.walk(module) if isinstance(node, decorated)]
    drawn.update(node.name for node in functions if draws(node.decorator_list, set()))
    fixtures = set(drawn)  # A fixture's parameters are those of the tests that ask for it.
    for node in functions:
        if not isinstance(node, ast.ClassDef) and not fixtures.isdisjoint(arg.arg for arg in node.args.args):
            drawn.add(node.name)
    return drawn
