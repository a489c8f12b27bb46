"""Cases and results, as common/model/test.hpp has them."""

from __future__ import annotations

import hashlib
import os
import re
import traceback
from enum import IntEnum
from typing import Any, TypedDict

# A little under limits.hpp, so that the agent has nothing left to cut.
TEXT_BYTES = 127 << 10
ID_BYTES = 63 << 10


class Outcome(IntEnum):
    PASSED = 0
    SKIPPED = 1
    XFAILED = 2
    XPASSED = 3
    FAILED = 4
    ERROR = 5


class Rerun(IntEnum):
    ALONE = 0
    BEHIND_EARLIER = 1
    NEVER = 2


class OptionalCaseFields(TypedDict, total=False):
    values: str
    quarantines: list[int]


class Case(OptionalCaseFields):
    id: str
    classname: str
    name: str
    line: int


# The kind of a pass with a skipped subtest, which clears no earlier failure.
SUBTEST_SKIP = "subtest.skip"


class Result:
    def __init__(self, outcome: Outcome, kind: str = "", message: str = "", text: str = "") -> None:
        self.outcome, self.kind, self.message, self.text = outcome, kind, message, text
        self.duration = 0.0
        self.out = self.err = ""
        self.rerun = Rerun.ALONE
        self.properties: list[tuple[str, str]] = []

    @classmethod
    def of_exception(cls, kind: str, error: BaseException) -> Result:
        text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
        return cls(Outcome.ERROR, kind, describe(error), text)

    @property
    def red(self) -> bool:
        return self.outcome >= Outcome.FAILED

    def add(self, later: Result) -> None:
        """Takes in a further part of the same try. The first failure decides, and all keep their texts."""
        if self.red and later.red:
            self.message += f"\n{later.message}"
            self.text += f"\n\n{later.text}"
        elif later.red or self.outcome in (Outcome.PASSED, Outcome.XPASSED):
            self.outcome, self.kind, self.message, self.text = (
                later.outcome,
                later.kind,
                later.message,
                later.text,
            )

    def fields(self, with_output: bool) -> dict[str, Any]:
        fields: dict[str, Any] = {"outcome": int(self.outcome), "duration": max(self.duration, 0.0)}
        if self.outcome != Outcome.PASSED or self.kind:
            fields.update(
                type=self.kind, message=cut(self.message), text=cut(self.text), rerun=int(self.rerun)
            )
        if with_output or self.red:
            fields.update(out=cut(self.out), err=cut(self.err))
        if self.properties:
            fields["properties"] = [
                {"name": cut(name), "value": cut(value)} for name, value in self.properties
            ]
        return fields


def make_case(test_id: str, address: str, line: int = 0) -> Case:
    """Names a case after its pytest node id, as pytest's own JUnit report does."""
    path, bracket, parameters = address.partition("[")
    module, *inner = path.split("::")
    *classes, name = [re.sub(r"\.py$", "", module.replace("/", ".")), *inner]
    return Case(
        id=shorten(test_id),
        classname=shorten(".".join(classes)),
        name=shorten(name + bracket + parameters),
        line=line,
    )


def file_case(file: str) -> Case:
    name = file[:-3].replace("/", ".") if file.endswith(".py") else file
    return Case(id=shorten(file), classname="", name=shorten(name), line=0)


def describe(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(type(error), error)).strip()


def utf8(text: str) -> bytes:
    """In an ASCII locale, Python holds the bytes of a file's name as surrogates."""
    try:
        return text.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace").encode()
    except UnicodeEncodeError:
        return text.encode("utf-8", "backslashreplace")


def native(text: str) -> str:
    """A path or an argument from the agent, as Python would have got it from the system."""
    return os.fsdecode(text.encode())


def shorten(name: str) -> str:
    """Makes a name come back from the agent as it went there, and keeps different names apart."""
    data = utf8(name)
    if len(data) <= ID_BYTES:
        return data.decode()
    return f"{data[: ID_BYTES - 100].decode(errors='ignore')}...{hashlib.sha256(data).hexdigest()}"


def cut(text: str) -> str:
    """Keeps the head and the tail of a long text."""
    data = utf8(text)
    if len(data) <= TEXT_BYTES:
        return data.decode()
    head, tail = (
        part.decode(errors="ignore") for part in (data[: TEXT_BYTES // 2], data[-TEXT_BYTES // 2 :])
    )
    return f"{head}\n[... {len(data) - TEXT_BYTES} bytes cut ...]\n{tail}"
