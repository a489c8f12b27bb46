"""When coord agrees with plain pytest on a generated suite.

The cases, their outcomes and the exit status must be the same, with these exceptions and no others:

(a) A failure and a teardown error of one test are one case.
(b) A session that a hook ends red has one more case, an `exit` error.
(c) Each file has its own process, so the teardown error of a session or package fixture lands on the last
    test of each. So does that of a module or class fixture in each part of a divided file. The error must
    still be reported, and every call must have had the same outcome.
(d) With retries, a test that fails only because an earlier one spoilt its process passes alone, and is flaky.
    It may stay failed where a mark ties it to that test, and does where a hook can fail the session.
(e) A failed subtest fails its test.
(f) A file that cannot be imported does not stop the others.
"""

import xml.etree.ElementTree as ET
from dataclasses import dataclass

from harness.generated import GUARD_TEXT, WIDE_TEARDOWN_TEXT
from harness.junit import VERDICTS
from harness.project import Run

PLAIN_OPTIONS = ["--continue-on-collection-errors"]  # (f)
RED = ("failed", "error")


@dataclass
class Observed:
    run: Run
    phases: set  # (id, phase, outcome), as the suite's own processes saw them.

    def lines(self, kind):
        return [line for line in self.run.results if line["kind"] == kind]

    @property
    def divided_files(self):
        return {
            line["file"] for line in self.lines("attempt") if line["purpose"] == "steal" and line["tests"]
        }

    def phases_before_teardown(self, test_id):
        return {phase[1:] for phase in self.phases if phase[0] == test_id and phase[1] != "teardown"}


def outcome_of(verdict):
    return "xfailed" if verdict.get("type") == "pytest.xfail" else VERDICTS[verdict.tag]


def worst(outcomes):
    """(a) and (e): pytest may write several verdicts for one test."""
    return min(outcomes, key=[*RED, "xfailed", "skipped", "passed"].index, default="passed")


def plain_verdicts(plain):
    verdicts = {}
    for case in ET.parse(plain.run.out / "junit.xml").iter("testcase"):
        own = verdicts.setdefault((case.get("classname"), case.get("name")), [])
        own += [child for child in case if child.tag in VERDICTS]
    return verdicts


def coord_outcome(case):
    if case.verdict is not None:
        return outcome_of(case.verdict)
    return "flaky" if case.earlier else "passed"


def is_wide_teardown_error(verdict):
    return verdict.tag == "error" and WIDE_TEARDOWN_TEXT in verdict.get("message")


def with_moved_teardown_errors(suite, verdicts, plain, coord):
    """(c): yields the key and the expected outcome of each case that the error has left or landed on."""
    for line in coord.lines("test"):
        key, test_id = (line["classname"], line["name"]), line["id"]
        may_move = suite.wide_teardown_scope in ("session", "package") or line["file"] in coord.divided_files
        if not may_move or key not in verdicts:
            continue
        others = [outcome_of(verdict) for verdict in verdicts[key] if not is_wide_teardown_error(verdict)]
        landed = (
            WIDE_TEARDOWN_TEXT in coord.run.cases[key].text
            and (test_id, "teardown", "failed") in coord.phases
            # The error hides the call's outcome in the report.
            and plain.phases_before_teardown(test_id) <= coord.phases_before_teardown(test_id)
        )
        yield key, worst(others + ["error"] * landed)


def differences(suite, plain, coord, retries):
    """Yields a sentence for each."""
    verdicts, cases = plain_verdicts(plain), dict(coord.run.cases)
    expected = {key: worst(map(outcome_of, own)) for key, own in verdicts.items()}
    code, guard_fired = plain.run.code, GUARD_TEXT in plain.run.output

    if any(is_wide_teardown_error(verdict) for own in verdicts.values() for verdict in own):
        expected |= dict(with_moved_teardown_errors(suite, verdicts, plain, coord))
        if not any(case.outcome in RED and WIDE_TEARDOWN_TEXT in case.text for case in cases.values()):
            yield f"the teardown error of a {suite.wide_teardown_scope} fixture is lost"

    if retries and "guard" not in suite.features:  # (d)
        flaky = [key for key in expected if key[1] in suite.spoilt and expected[key] == "failed"]
        if "incremental" in suite.features:
            flaky = [key for key in flaky if key in cases and cases[key].outcome == "passed"]
        expected |= dict.fromkeys(flaky, "flaky")
        if flaky and not set(expected.values()) & set(RED):
            code = 0

    if guard_fired:  # (b)
        exits = [key for key, case in cases.items() if case.outcome == "error" and case.type == "exit"]
        if exits:
            del cases[exits[0]]
        elif not set(expected.values()) & set(RED):
            yield "a hook ended the session red, but there is no exit error"

    found = {key: coord_outcome(case) for key, case in cases.items()}
    for key in sorted(expected.keys() | found.keys()):
        if found.get(key) != expected.get(key):
            yield f"{'::'.join(key)} is {found.get(key, 'absent')}, not {expected.get(key, 'absent')}"
    if coord.run.code != code:
        yield f"the exit status is {coord.run.code}, not {code}"
