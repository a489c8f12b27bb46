"""Which collected tests belong to a job: `Selection` of common/model/launch.hpp."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Any, Callable

from . import pytest_internals as internals
from .model import Case

# What may follow a listed name: a data type with or without a device, then pytest's parameters.
COPY = re.compile(
    r"((_(cpu|cuda|hpu|lazy|meta|mps|xla|xpu))?_(bool|(b?float|complex|q?u?int)\d+(_e\dm\d[a-z]*)?))?(\[.*\])?"
)


class BadExpression(Exception):
    pass


class Candidate:
    """A collected test, of either framework."""

    def __init__(self, case: Case, file: str) -> None:
        self.case, self.file = case, file

    def keywords(self) -> Callable[..., bool]:
        """What pytest's expressions ask about each word of `-k`."""
        raise NotImplementedError

    def marks(self) -> Callable[..., bool]:
        """The same for `-m`."""
        raise NotImplementedError

    def function_name(self) -> str:
        """What it is called in its source."""
        raise NotImplementedError

    def parameters(self) -> dict[str, object]:
        return {}

    def skip(self, reason: str) -> bool:
        """Asks its framework to skip it. False if that cannot be done."""
        return False


class Wildcards:
    """Finds the patterns that fit a text without trying each.

    A pattern is filed under the rarest of its pieces between stars, in a tree of letters, and is tried only
    on texts that hold that piece.
    """

    FILED = ""  # No letter, so a node keeps its patterns under it.

    def __init__(self, patterns: Iterable[tuple[str, int]]) -> None:
        """Each pattern comes with the number of its owner."""
        entries = [(pattern.split("*"), owner) for pattern, owner in patterns]
        # A process's first Counter asks every subclass of Mapping, which takes milliseconds.
        uses = Counter(piece for pieces, _ in entries for piece in pieces) if entries else Counter()
        self._root: dict[str, Any] = {}
        for pieces, owner in entries:
            node = self._root
            for letter in min(pieces, key=lambda piece: (not piece, uses[piece], -len(piece))):
                node = node.setdefault(letter, {})
            node.setdefault(self.FILED, []).append((pieces, owner))

    def owners(self, test_id: str) -> set[int]:
        """Of the patterns that fit the id, or one that covers it."""
        if not self._root:
            return set()
        possible = list(self._root.get(self.FILED, ()))
        for start, first in enumerate(test_id):
            node, at = self._root.get(first), start + 1
            while node:
                possible += node.get(self.FILED, ())
                node = node.get(test_id[at]) if at < len(test_id) else None
                at += 1
        return {owner for pieces, owner in possible if any(fits(pieces, each) for each in covering(test_id))}


class Filter:
    def __init__(self, fields: dict[str, Any]) -> None:
        self._ids = set(fields["ids"])
        self._names: dict[str, list[str]] = {}  # The classes that each name is listed with.
        for owner, name in map(parse_name, fields["names"]):
            self._names.setdefault(name, []).append(owner)
        self.patterns: list[str] = fields["patterns"]
        self._k = compile_expression("-k", fields["k"])
        self._m = compile_expression("-m", fields["m"])

    @property
    def keys(self) -> Collection[str]:
        """A test that matches has one of these among its `keys_of`. With none, any test may match."""
        return self._ids or self._names

    def matches_apart_from_patterns(self, test: Candidate) -> bool:
        return (
            (not self._ids or not self._ids.isdisjoint(covering(test.case["id"])))
            and (not self._names or is_named(test.case, self._names))
            and (self._k is None or self._k.evaluate(test.keywords()))
            and (self._m is None or self._m.evaluate(test.marks()))
        )


class FilterSet:
    """Finds the filters that match without trying each: a skip list makes thousands of them."""

    def __init__(self, filters: Iterable[dict[str, Any]]) -> None:
        self._filters = [Filter(each) for each in filters]
        self._wildcards = Wildcards(
            (pattern, index) for index, each in enumerate(self._filters) for pattern in each.patterns
        )
        self._general: list[int] = []
        self._by_key: dict[str, list[int]] = {}
        for index, each in enumerate(self._filters):
            if each.patterns:
                continue
            if not each.keys:
                self._general.append(index)
            for key in each.keys:
                self._by_key.setdefault(key, []).append(index)

    def __len__(self) -> int:
        return len(self._filters)

    def matching(self, test: Candidate) -> list[int]:
        """Their places, in order."""
        possible = self._wildcards.owners(test.case["id"]).union(self._general)
        if self._by_key:
            for key in keys_of(test.case):
                possible.update(self._by_key.get(key, ()))
        return [index for index in sorted(possible) if self._filters[index].matches_apart_from_patterns(test)]


class Selection:
    def __init__(self, fields: dict[str, Any]) -> None:
        self._all_of = FilterSet(fields["all_of"])
        self._any_of = None if fields["any_of"] is None else FilterSet(fields["any_of"])
        self._none_of = FilterSet(fields["none_of"])
        self._skips = fields["skips"]
        self._skip_filters = FilterSet(skip["filter"] for skip in self._skips)
        self.piece: dict[str, Any] | None = fields["piece"]
        self.skips_matched: set[int] = set()
        self.set_apart: set[int] = set()  # As in `msg::Collected`.
        self._quarantines = fields["quarantines"]
        self._quarantine_filters = FilterSet(entry["filter"] for entry in self._quarantines)

    @property
    def narrows(self) -> bool:
        return bool(self._all_of or self._any_of is not None or self._none_of)

    def holds(self, test: Candidate) -> bool:
        """Apart from its `piece`, which needs the file's ties."""
        if len(self._all_of.matching(test)) < len(self._all_of):
            return False
        if self._any_of is not None and not self._any_of.matching(test):
            return False
        rules = self._none_of.matching(test)
        self.set_apart.update(rules[-1:])
        return not rules

    def skip_reason(self, test: Candidate) -> str | None:
        matched = [self._skips[index] for index in self._skip_filters.matching(test)]
        self.skips_matched.update(skip["number"] for skip in matched)
        return matched[0]["reason"] if matched else None

    def note_quarantines(self, test: Candidate) -> None:
        if self._quarantines:
            matched = self._quarantine_filters.matching(test)
            test.case["quarantines"] = [self._quarantines[index]["number"] for index in matched]


def keys_of(case: Case) -> list[str]:
    return [*covering(case["id"]), *stems(case["name"])]


def stems(name: str) -> list[str]:
    """The name, and each name of which it may be a copy."""
    return [name, *(name[: match.start()] for match in re.finditer(r"[_\[]", name))]


def covering(test_id: str) -> Iterator[str]:
    """The id, and those of its function, classes and file."""
    yield test_id
    for match in re.finditer(r"::|\[", test_id):
        yield test_id[: match.start()]


def fits(pieces: list[str], text: str) -> bool:
    """Whether `text` is these pieces with anything in between."""
    if len(pieces) == 1:
        return text == pieces[0]
    first, *middle, last = pieces
    at, end = len(first), len(text) - len(last)
    if at > end or not (text.startswith(first) and text.endswith(last)):
        return False
    for piece in middle:
        at = text.find(piece, at, end)
        if at < 0:
            return False
        at += len(piece)
    return True


def parse_name(key: str) -> tuple[str, str]:
    """Reads "test_name (__main__.Class)", where Python 3.11 and later repeat the name after the class."""
    name, _, place = key.rpartition(" (")
    return place.rstrip(")").removesuffix(f".{name}").rpartition(".")[2], name


def is_named(case: Case, names: dict[str, list[str]]) -> bool:
    """As in PyTorch's lists, a key also names the copies of its test for each device and data type."""
    owner = case["classname"].rpartition(".")[2]
    return any(
        owner.startswith(start) and COPY.fullmatch(case["name"], len(name))
        for name in stems(case["name"])
        for start in names.get(name, ())
    )


class PlainExpression:
    """pytest's expressions, for a script that must not find pytest imported."""

    def __init__(self, text: str) -> None:
        tokens = re.findall(r"[()]|[^\s()]+", text)
        source = (
            token if token in ("and", "or", "not", "(", ")") else f"holds({token!r})" for token in tokens
        )
        self._code = compile(" ".join(source), "<expression>", "eval")

    def evaluate(self, holds: Callable[..., bool]) -> bool:
        return bool(eval(self._code, {"holds": holds}))


def compile_expression(option: str, text: str) -> Any:
    if not text:
        return None
    try:
        return internals.compile_expression(text) or PlainExpression(text)
    except Exception as error:  # Its class depends on pytest's version.
        raise BadExpression(f"{option} {text!r} is no valid expression: {error}") from None
