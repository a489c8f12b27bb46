"""Fixes a job's list of tests and works through it, for pytest and unittest alike."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import Callable, Generic, NamedTuple, TypeVar

from .job import Job, Scope
from .model import Case, Outcome, Result, make_case
from .selection import BadExpression, Candidate, Selection, covering
from .shared_state import tied_by_state

Test = TypeVar("Test", bound=Candidate)


class Settled(NamedTuple):
    """An entry of the list that has its result without being run."""

    case: Case
    result: Result


class Limit(NamedTuple):
    """The `-x` or `--maxfail` of a session."""

    failures: int = 0
    is_own: bool = False  # A script has it in its source.


class TestSequence(Generic[Test]):
    def __init__(self, job: Job) -> None:
        self._job = job
        self._selections: dict[str, list[Selection]] = {}
        try:
            for member in job.request.members:
                self._selections.setdefault(member.file, []).append(Selection(member.selection))
        except BadExpression as error:
            job.refuse(str(error))
        self._ids_found: set[str] = set()
        self._unique = True
        self._entries: list[Test | Settled] = []
        self._taken = 0  # So many entries can no longer be released.
        self._position = 0
        self._stopped = False

    @property
    def tests(self) -> list[Test]:
        return [entry for entry in self._entries if not isinstance(entry, Settled)]

    @property
    def narrows(self) -> bool:
        return any(each.narrows for selections in self._selections.values() for each in selections)

    def note_ids(self, ids: Iterable[str]) -> None:
        """Of all that were collected. An id on the command line that is only deselected is no mistake."""
        if asked := set(self._job.request.asked_ids):
            self._ids_found.update(each for test_id in ids for each in covering(test_id) if each in asked)

    def select(self, collected: Sequence[Test]) -> dict[Test, str | None]:
        """The tests that belong to the job, each with the reason for skipping it."""
        self._unique &= rename_duplicates(collected)
        chosen = {}
        own = self._selections.get(self._job.request.file, [])
        for test in collected:
            for selection in self._selections.get(test.file, own):
                reason = selection.skip_reason(test)
                if selection.holds(test):
                    chosen[test] = reason
                    selection.note_quarantines(test)
        return chosen

    def fix_list(
        self,
        chosen: dict[Test, str | None],
        limit: Limit,
        ties: Sequence[Sequence[Test]] = (),
        shared_fixtures: Iterable[str] = (),
    ) -> None:
        job, request = self._job, self._job.request
        if job.withdrawn:
            return
        entries: dict[str, Test | Settled] = {}
        for test, reason in chosen.items():
            entries[test.case["id"]] = test
            if reason is not None and not test.skip(reason):
                entries[test.case["id"]] = Settled(test.case, Result(Outcome.SKIPPED, "coord.skip", reason))
        if request.scope == Scope.ASK:
            ties = [*ties, *tied_by_state(request.path, list(chosen), shared_fixtures)]
        selections = [each for selections in self._selections.values() for each in selections]
        job.before_tests()
        job.collected = True
        job.send(
            "Collected",
            cases=[test.case for test in chosen] if request.scope == Scope.ALL else [],
            digest=hashlib.sha256("\0".join(sorted(entries)).encode()).hexdigest() if self._unique else "",
            skips_matched=sorted({number for each in selections for number in each.skips_matched}),
            max_failures=max(limit.failures, 0),
            limit_is_own=limit.is_own,
            ties=[[test.case["id"] for test in tie] for tie in ties] if request.scope != Scope.LISTED else [],
            ids_found=sorted(self._ids_found),
        )
        if request.scope == Scope.ALL:
            self._entries = list(entries.values())
        else:
            wanted = job.receive()["tests"] if request.scope == Scope.ASK else request.tests
            self._entries = [entries.get(test_id) or not_found(test_id) for test_id in wanted]

        count = len(self._entries)
        if request.only_first:
            del self._entries[1:]
        self._taken = min(len(self._entries), 1)
        job.add_tokens(len(self._entries) - self._taken)
        job.send("ListFixed", count=count)

    def run(self, run_test: Callable[[Test, Test | None], list[Result]]) -> None:
        """`run_test` gets a test and the one after it, and returns a result for each try."""
        position = 0
        self._job.testing = True
        while position < self._taken and not self._stopped:
            self._position = position
            entry = self._entries[position]
            following = self._claim_after(position)
            self._job.send("TestBegan", position=position)
            tries = [entry.result] if isinstance(entry, Settled) else run_test(entry, following)
            *earlier, result = (self._job.publish(entry.case, each) for each in tries)
            # A teardown has already run, so nothing of the user's stands between this and the next event.
            self._job.queue("TestEnded", position=position, result=result, earlier=earlier)
            self._job.any_passed |= tries[-1].outcome == Outcome.PASSED
            if tries[-1].red:
                self._after_failure(tries[-1])
            position += 1
        del self._entries[position:]
        self._job.flush()

    def begin_shared_teardown(self) -> None:
        """From here on, a crash of the running test may come of a fixture that an earlier one set up."""
        self._job.send("SharedTeardown", position=self._position)

    def stop(self) -> None:
        """No further test starts in this process."""
        self._stopped = True

    def _claim_after(self, position: int) -> Test | None:
        """Takes the entries up to the next one that really runs, since fixtures are kept for that one."""
        for later in range(position + 1, len(self._entries)):
            if later == self._taken:
                if not self._job.take_token():
                    return None
                self._taken += 1
            entry = self._entries[later]
            if not isinstance(entry, Settled):
                return entry
            if isinstance(self._entries[position], Settled):
                break
        return None

    def _after_failure(self, result: Result) -> None:
        self._job.any_red = True
        texts = (result.message, result.text, result.err)
        if any(sign in text for sign in self._job.request.poison for text in texts):
            self._job.poisoned = self._stopped = True
            # Said at once, since the fixtures that are still set up may crash or hang on a broken GPU.
            self._job.queue("SessionEnded", poisoned=True)


def script_limit(failures: int, args: list[str]) -> Limit:
    given = any(re.fullmatch(r"-[a-z]*[xf][a-z]*|--(exitfirst|failfast|maxfail.*)", word) for word in args)
    return Limit(failures, is_own=not given)


def rename_duplicates(tests: Sequence[Candidate]) -> bool:
    """Adds "[2]" and so on to ids that occur again. Returns whether all were unique."""
    used = {test.case["id"] for test in tests}
    if len(used) == len(tests):
        return True
    counts: dict[str, int] = {}
    for case in (test.case for test in tests):
        count = counts.get(case["id"], 0) + 1
        while count > 1 and f"{case['id']}[{count}]" in used:
            count += 1
        counts[case["id"]] = count
        if count > 1:
            case["id"] += f"[{count}]"
            case["name"] += f"[{count}]"
    return False


def not_found(test_id: str) -> Settled:
    message = (
        "a new process did not collect this test again; does its id change from one process to the next?"
    )
    return Settled(make_case(test_id, test_id), Result(Outcome.ERROR, "not-run", message))
