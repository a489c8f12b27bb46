"""Reads a JUnit report the way a strict consumer would."""

import xml.etree.ElementTree as ET
from dataclasses import dataclass

VERDICTS = {"failure": "failed", "error": "error", "skipped": "skipped"}


@dataclass
class Case:
    element: ET.Element

    @property
    def verdict(self):
        return next((child for child in self.element if child.tag in VERDICTS), None)

    @property
    def outcome(self):
        return "passed" if self.verdict is None else VERDICTS[self.verdict.tag]

    @property
    def type(self):
        return self.verdict.get("type")

    @property
    def message(self):
        return self.verdict.get("message")

    @property
    def text(self):
        """All the text of the case: traceback, output and earlier attempts."""
        return "".join(self.element.itertext())

    @property
    def earlier(self):
        return [child.tag for child in self.element if child.tag.startswith(("flaky", "rerun"))]


def read_cases(path):
    """By (classname, name). Checks that no case is there twice and that the counts are true."""
    cases = {}
    for suite in ET.parse(path).iter("testsuite"):
        own = [Case(element) for element in suite.findall("testcase")]
        for case in own:
            key = (case.element.get("classname", ""), case.element.get("name"))
            assert key not in cases, f"{key} is reported twice"
            cases[key] = case
        outcomes = [case.outcome for case in own]
        assert int(suite.get("tests")) == len(own)
        assert int(suite.get("failures")) == outcomes.count("failed")
        assert int(suite.get("errors")) == outcomes.count("error")
    return cases
