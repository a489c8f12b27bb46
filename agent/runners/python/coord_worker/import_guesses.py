"""Stands in for the history at a server's first job, so that a first run need not import everything twice."""

from __future__ import annotations

import itertools
import re

from .conftests import source_of
from .leading_imports import Wanted

READS_ARGUMENTS = re.compile(rb"^\w.*(sys\.argv|\.parse(_known)?_args\(\))", re.MULTILINE)


class Guesses:
    """Each guess is tried as any other shared import is."""

    def __init__(self) -> None:
        self.own: set[str] = set()
        self.tried: set[str] = set()

    def find_own(self, wanted: list[Wanted]) -> bool:
        """Whether it found another module that seems to read the job's arguments."""
        sources = (each for each in wanted if each.origin.endswith(".py") and each.name not in self.own)
        found = {each.name for each in sources if READS_ARGUMENTS.search(source_of(each.origin))}
        self.own |= found
        return bool(found)

    def slow(self, wanted: list[Wanted]) -> set[str]:
        """Only installed modules: a quick one is imported once more, which the suite's own might notice."""
        installed = itertools.takewhile(lambda each: not each.is_suites, wanted)
        return {each.name for each in installed} - self.tried
