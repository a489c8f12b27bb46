"""Which collected tests belong to a job: `Selection` of common/model/launch.hpp."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, Callable

from .model import Case

# What may follow a listed name: a data type with or without a device, then pytest's parameters.
COPY = re.compile(
    r"((_(cpu|cuda|hpu|lazy|meta|mps|xla|xpu))?_(bool|(b?float|complex|q?u?int)\d+(_e\dm\d[a-z]*)?))?(\[.*\])?"
)


class BadExpression(Exception):
    pass


class Candidate:
    """A collected test, of either framework."""

    def __init__(self, case: Case) -> None:
        self.case = case

    def keywords(self) -> Callable[..., bool]:
        """What pytest's expressions ask about each word of `-k`."""
        raise NotImplementedError

    def marks(self) -> Callable[..., bool]:
        """The same for `-m`."""
        raise NotImplementedError


class Filter:
    def __init__(self, fields: dict[str, Any]) -> None:
        self._ids = set(fields["ids"])
        self._names = [parse_name(key) for key in fields["names"]]
        self._patterns = [pattern.split("*") for pattern in fields["patterns"]]
        self._k = compile_expression("-k", fields["k"])
        self._m = compile_expression("-m", fields["m"])

    def matches(self, test: Candidate) -> bool:
        test_id = test.case["id"]
        return (
            (not self._ids or not self._ids.isdisjoint(covering(test_id)))
            and (
                not self._patterns or any(fits(p, each) for each in covering(test_id) for p in self._patterns)
            )
            and (not self._names or is_named(test.case, self._names))
            and (self._k is None or self._k.evaluate(test.keywords()))
            and (self._m is None or self._m.evaluate(test.marks()))
        )


class Selection:
    def __init__(self, fields: dict[str, Any]) -> None:
        self._all_of = [Filter(each) for each in fields["all_of"]]
        self._any_of = None if fields["any_of"] is None else [Filter(each) for each in fields["any_of"]]
        self._none_of = [Filter(each) for each in fields["none_of"]]
        self._skips = [(skip["number"], Filter(skip["filter"]), skip["reason"]) for skip in fields["skips"]]
        self.skips_matched: set[int] = set()

    def holds(self, test: Candidate) -> bool:
        return (
            all(each.matches(test) for each in self._all_of)
            and (self._any_of is None or any(each.matches(test) for each in self._any_of))
            and not any(each.matches(test) for each in self._none_of)
        )

    def skip_reason(self, test: Candidate) -> str | None:
        matched = {number: reason for number, each, reason in self._skips if each.matches(test)}
        self.skips_matched.update(matched)
        return next(iter(matched.values()), None)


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


def is_named(case: Case, keys: list[tuple[str, str]]) -> bool:
    """As in PyTorch's lists, a key also names the copies of its test for each device and data type."""
    owner = case["classname"].rpartition(".")[2]
    return any(
        case["name"].startswith(name) and owner.startswith(start) and COPY.fullmatch(case["name"], len(name))
        for start, name in keys
    )


def compile_expression(option: str, text: str) -> Any:
    if not text:
        return None
    try:
        from _pytest.mark.expression import Expression

        return Expression.compile(text)
    except ImportError:
        raise BadExpression(f"{option} needs pytest, which this Python does not have") from None
    except Exception as error:  # Its class depends on pytest's version.
        raise BadExpression(f"{option} {text!r} is no valid expression: {error}") from None
