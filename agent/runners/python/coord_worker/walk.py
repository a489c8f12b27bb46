"""Fixes a job's list of tests and works through it, for pytest and unittest alike."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Callable, Generic, NamedTuple, TypeVar

from .job import Job, Scope
from .model import Case, Outcome, Result, make_case
from .selection import BadExpression, Candidate, Selection

Test = TypeVar("Test", bound=Candidate)


class Settled(NamedTuple):
    """An entry of the list that has its result without being run."""

    case: Case
    result: Result


class Walk(Generic[Test]):
    def __init__(self, job: Job) -> None:
        self._job = job
        self._entries: list[Test | Settled] = []
        self._taken = 0  # So many entries can no longer be released.
        self._stopped = False

    @property
    def tests(self) -> list[Test]:
        return [entry for entry in self._entries if not isinstance(entry, Settled)]

    def fix_list(self, collected: Sequence[Test], max_failures: int) -> None:
        job, request = self._job, self._job.request
        try:
            selection = Selection(request.selection)
        except BadExpression as error:
            job.report(Result(Outcome.ERROR, "collection", str(error)))
            return
        unique = rename_duplicates(collected)
        chosen = choose(collected, selection)
        job.collected = True
        job.send(
            "Collected",
            cases=[entry.case for entry in chosen.values()] if request.scope == Scope.ALL else [],
            digest=hashlib.sha256("\0".join(sorted(chosen)).encode()).hexdigest() if unique else "",
            skips_matched=sorted(selection.skips_matched),
            max_failures=max(max_failures, 0),
        )
        if request.scope == Scope.ALL:
            self._entries = list(chosen.values())
        else:
            wanted = job.receive()["tests"] if request.scope == Scope.ASK else request.tests
            self._entries = [chosen.get(test_id) or not_found(test_id) for test_id in wanted]

        count = len(self._entries)
        if request.only_first:
            del self._entries[1:]
        self._taken = min(len(self._entries), 1)
        job.add_tokens(len(self._entries) - self._taken)
        job.send("ListFixed", count=count)

    def run(self, run_test: Callable[[Test, Test | None], list[Result]]) -> None:
        """`run_test` gets a test and the one after it, and returns a result for each try."""
        position = 0
        while position < self._taken and not self._stopped:
            entry = self._entries[position]
            following = self._claim_after(position)
            self._job.send("TestBegan", position=position)
            tries = [entry.result] if isinstance(entry, Settled) else run_test(entry, following)
            *earlier, result = (self._job.publish(entry.case, each) for each in tries)
            # A teardown has already run, so nothing of the user's stands between this and the next event.
            self._job.queue("TestEnded", position=position, result=result, earlier=earlier)
            if tries[-1].red:
                self._after_failure(tries[-1])
            position += 1
        self._job.flush()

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


def choose(collected: Sequence[Test], selection: Selection) -> dict[str, Test | Settled]:
    chosen: dict[str, Test | Settled] = {}
    for test in collected:
        reason = selection.skip_reason(test)
        if selection.holds(test):
            skipped = reason is not None and Settled(test.case, Result(Outcome.SKIPPED, "coord.skip", reason))
            chosen[test.case["id"]] = skipped or test
    return chosen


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
