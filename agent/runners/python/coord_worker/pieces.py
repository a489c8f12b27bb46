"""Which tests of a cut file belong to this shard: `Piece` of common/model/piece.hpp.

Shards have no contact, and may collect different lists. So nothing here looks at a test's place in the list.
"""

from __future__ import annotations

import ast
import hashlib
import re
from collections.abc import Iterable
from typing import Any

from .model import utf8
from .selection import Candidate, covering
from .shared_state import assigned_in

SCALE = 1_000_000
# In a parameter, these may well differ between processes: addresses, digests, times and long numbers.
UNSTEADY = re.compile(r"0x[0-9a-fA-F]+|[0-9a-f]{8}[0-9a-f-]*|\d*\.\d{4,}|\d{5,}")
DRAWS = re.compile(
    r"rand(om.*|n|int|range|perm)?|default_rng|uuid.?|secrets|getpid|gethostname|tempfile|mk[ds]temp"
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
        """Its id, less what other shards would not have alike. Tests with the same key stay together."""
        function, bracket, parameters = test.case["id"].partition("[")
        if self._by_class:
            return function.rpartition("::")[0]
        if self._drawn and not self._drawn.isdisjoint(["pytestmark", *function.split("::")]):
            return function
        return function + bracket + parameters.replace(self._base, "")

    def digest(self, tests: Iterable[Candidate]) -> str:
        keys = sorted({steady(self.key_of(test)) for test in tests})
        return hashlib.sha256(utf8("\0".join(keys))).hexdigest()[:16]


def steady(key: str) -> str:
    function, bracket, parameters = key.partition("[")
    return function + bracket + UNSTEADY.sub("", parameters)


def names_with_drawn_parameters(path: str) -> set[str]:
    """The file's functions and classes whose parameters come from chance, the clock or the process."""
    try:
        with open(path, "rb") as file:
            module = ast.parse(file.read())
    except (OSError, SyntaxError, ValueError):
        return set()
    definitions: dict[str, list[ast.stmt]] = {}
    for statement in module.body:
        if isinstance(statement, ast.FunctionDef):
            definitions.setdefault(statement.name, []).append(statement)
        for name in assigned_in([statement]):
            definitions.setdefault(name, []).append(statement)

    def draws(nodes: Iterable[ast.AST], seen: set[str]) -> bool:
        for node in (each for root in nodes for each in ast.walk(root)):
            if isinstance(node, ast.Call) and any(map(DRAWS.fullmatch, ast.unparse(node.func).split("."))):
                return True
            if isinstance(node, ast.Name) and node.id not in seen:
                seen.add(node.id)
                if draws(definitions.get(node.id, ()), seen):
                    return True
        return False

    drawn = {"pytestmark"} if draws(definitions.get("pytestmark", ()), set()) else set()
    decorated = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    functions = [node for node in ast.walk(module) if isinstance(node, decorated)]
    drawn.update(node.name for node in functions if draws(node.decorator_list, set()))
    fixtures = set(drawn)  # A fixture's parameters are those of the tests that ask for it.
    for node in functions:
        if not isinstance(node, ast.ClassDef) and not fixtures.isdisjoint(arg.arg for arg in node.args.args):
            drawn.add(node.name)
    return drawn
