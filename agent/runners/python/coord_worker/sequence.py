"""Fixes a job's list of tests and works through it, for pytest and unittest alike."""

from __future__ import annotations

import hashlib
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Callable, Generic, NamedTuple, TypeVar

from .job import Job, Member, Scope
from .model import Case, Outcome, Result, make_case, utf8
from .pieces import Piece, id_by_values
from .selection import BadExpression, Candidate, Selection, covering
from .shared_state import tied_by_state

Test = TypeVar("Test", bound=Candidate)
EXACT = "!"  # After the values of a test that has failed: a pass with others would prove nothing.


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
        self._members: list[tuple[Member, Selection]] = []
        self._selections: dict[str, list[Selection]] = {}
        try:
            for member in job.request.members:
                self._members.append((member, Selection(member.selection)))
                self._selections.setdefault(member.file, []).append(self._members[-1][1])
        except BadExpression as error:
            job.refuse(str(error))
        self._ids_found: set[str] = set()
        self._unique = True
        self._piece_views: list[dict[str, object]] = []
        self._uncut: dict[Test, str | None] = {}  # With the tests of other shards, where those are to run.
        self._collected: dict[str, Test | Settled] = {}
        self._ids_by_values: dict[str, list[str]] = {}  # Those that no list has named yet.
        self._own_ids: dict[str, str] = {}  # By the id that a list has for the same values.
        self._entries: list[Test | Settled] = []
        self._others_before: dict[int, list[Test]] = {}  # By position: the tests of other shards.
        self._taken = 0  # So many entries can no longer be released.
        self._position = 0
        self._may_ask = job.request.may_continue
        self._stopped = False

    @property
    def tests(self) -> list[Test]:
        """Those that may run in this process, or afterwards, those that have."""
        entries: list[Test | Settled] = []
        for position, entry in enumerate(self._entries):
            entries += [*self._others_before.get(position, ()), entry]
        if self._may_ask and entries:
            ids, last = list(self._collected), entries[-1].case["id"]
            later = ids[ids.index(last) + 1 :] if last in self._collected else ids
            entries += (self._collected[test_id] for test_id in later)
        return list(dict.fromkeys(entry for entry in entries if not isinstance(entry, Settled)))

    @property
    def narrows(self) -> bool:
        return any(selection.narrows for _, selection in self._members)

    @property
    def is_cut(self) -> bool:
        return any(selection.piece for _, selection in self._members)

    def note_ids(self, ids: Iterable[str]) -> None:
        """Of all that were collected. An id on the command line that is only deselected is no mistake."""
        if asked := set(self._job.request.asked_ids):
            self._ids_found.update(each for test_id in ids for each in covering(test_id) if each in asked)

    def select(self, collected: Sequence[Test]) -> dict[Test, str | None]:
        """The tests that belong to the job, each with the reason for skipping it."""
        self._unique &= rename_duplicates(collected)
        chosen = {}
        for test in collected:
            for selection in self._selections_of(test):
                reason = selection.skip_reason(test)
                if selection.holds(test):
                    chosen[test] = reason
                    selection.note_quarantines(test)
        return chosen

    def cut(
        self,
        chosen: dict[Test, str | None],
        shared_fixtures: Collection[str] = (),
        tied_in: Callable[[str, list[Test]], list[Test] | None] = lambda path, tests: [],
    ) -> dict[Test, str | None]:
        """Leaves out the tests of other shards. `tied_in` names the tied tests of a file, or None for all."""
        request, others = self._job.request, set()
        for member, selection in self._members:
            if not selection.piece:
                continue
            piece = Piece(selection.piece, member.path, request.base)
            tests = [
                test for test in chosen if selection in self._selections_of(test) and selection.holds(test)
            ]
            marked = tied_in(member.path, tests)
            tied = set(tests if marked is None else marked)
            tied.update(*tied_by_state(member.path, tests, shared_fixtures, with_uncollected=True))
            others |= {test for test in tests if not (piece.is_first if test in tied else piece.holds(test))}
            self._piece_views.append(
                {
                    "own": [piece.name_of(test) for test in tests if test not in others],
                    "others": [piece.name_of(test) for test in tests if test in others],
                    "whole": marked is None,
                }
            )
            if marked is None and piece.is_first:
                self._job.warn(
                    f"{member.file} cannot be cut, since its tests are tied, so this shard runs all of it. "
                    "With `split = false` for it, the shards would be more even"
                )
        if request.with_other_pieces:
            self._uncut = chosen
        return {test: reason for test, reason in chosen.items() if test not in others} if others else chosen

    def _selections_of(self, test: Test) -> list[Selection]:
        return self._selections[test.file if test.file in self._selections else self._job.request.file]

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
        entries = self._collected
        for test, reason in chosen.items():
            entries[test.case["id"]] = test
            # Each rank may have values of its own.
            if request.rank is None and (by_values := id_by_values(test, request.base)) != test.case["id"]:
                test.case["values"] = digest_of([by_values])[:16]
                self._ids_by_values.setdefault(test.case["values"], []).append(test.case["id"])
            if reason is not None and not test.skip(reason):
                entries[test.case["id"]] = Settled(test.case, Result(Outcome.SKIPPED, "coord.skip", reason))
        if request.scope == Scope.ASK:
            ties = [*ties, *tied_by_state(request.path, list(chosen), shared_fixtures)]
        selections = [selection for _, selection in self._members]
        job.before_tests()
        job.collected = True
        job.send(
            "Collected",
            cases=[test.case for test in chosen] if request.scope == Scope.ALL else [],
            digest=digest_of(name + each.case.get("values", "") for name, each in entries.items())
            if self._unique
            else "",
            skips_matched=sorted({number for each in selections for number in each.skips_matched}),
            max_failures=max(limit.failures, 0),
            limit_is_own=limit.is_own,
            ties=[[test.case["id"] for test in tie] for tie in ties] if request.scope != Scope.LISTED else [],
            ids_found=sorted(self._ids_found),
            set_apart=sorted(selections[0].set_apart),
            piece_views=self._piece_views if request.scope == Scope.ALL else [],
        )
        if request.scope == Scope.ASK:
            self._append(job.receive()["tests"])
        else:
            self._append(list(entries) if request.scope == Scope.ALL else request.tests)
        self._place_others(chosen)

    def _append(self, ids: list[str]) -> None:
        """To a list that has no token left. The first of them needs none."""
        count = len(self._entries) + len(ids)
        added = ids[:1] if self._job.request.only_first else ids
        self._entries += self._find(added)
        self._may_ask &= bool(added)
        self._taken += bool(added)
        self._job.add_tokens(len(self._entries) - self._taken)
        self._job.send("ListFixed", count=count)

    def _find(self, listed: list[str]) -> Iterator[Test | Settled]:
        """By their `TestCase::values` if this process has those, since an id may mean another test here."""
        wanted = [(each, "") if each in self._collected else split_values(each) for each in listed]
        for test_id, values in wanted:
            if test_id not in self._own_ids and (ids := self._ids_by_values.get(values.rstrip(EXACT))):
                self._own_ids[test_id] = ids.pop(ids.index(test_id) if test_id in ids else 0)
        listed_as = {own: test_id for test_id, own in self._own_ids.items()}
        for test_id, values in wanted:
            own = self._own_ids.get(test_id)
            if own is None and not values.endswith(EXACT):
                # Each process may draw its own values. Any test will do that no other entry stands for.
                own = test_id
                while own in listed_as:
                    own = listed_as[own]
            yield self._collected.get(own or "") or not_found(test_id)

    def _place_others(self, own: Collection[Test]) -> None:
        positions = {entry: at for at, entry in enumerate(self._entries) if not isinstance(entry, Settled)}
        waiting: list[Test] = []
        for test, skip_reason in self._uncut.items():
            if test in positions:
                self._others_before[positions[test]], waiting = waiting, []
            elif test not in own and skip_reason is None:
                waiting.append(test)

    def run(
        self,
        run_test: Callable[[Test, Test | None], list[Result]],
        open_scopes: Callable[[], dict[object, bool]],
    ) -> None:
        """`run_test` gets a test and the one after it, and returns a result for each try.

        `open_scopes` gives all that is set up between two tests, each with whether it has a teardown.
        """
        position = waiting = 0
        set_up_at: dict[object, int] = {}
        self._job.testing = True
        while position < self._taken and not self._stopped:
            self._position = position
            entry = self._entries[position]
            if position in self._others_before and not isinstance(entry, Settled):
                self._run_others(self._others_before[position], entry, run_test)
            following = self._claim_after(position)
            self._job.send("TestBegan", position=position, await_teardown=waiting)
            tries = [entry.result] if isinstance(entry, Settled) else run_test(entry, following)
            *earlier, result = (self._job.publish(entry.case, each) for each in tries)
            scopes = open_scopes()
            set_up_at = {scope: set_up_at.get(scope, position) for scope in scopes}
            waiting = max((position + 1 - at for scope, at in set_up_at.items() if scopes[scope]), default=0)
            # A teardown has already run, so nothing of the user's stands between this and the next event.
            self._job.queue(
                "TestEnded", position=position, result=result, earlier=earlier, await_teardown=waiting
            )
            self._job.any_passed |= tries[-1].outcome == Outcome.PASSED
            if tries[-1].red:
                self._after_failure(entry.case, tries[-1])
            position += 1
        del self._entries[position:]
        self._may_ask = False
        self._job.flush()

    def _run_others(
        self, others: list[Test], own: Test, run_test: Callable[[Test, Test | None], list[Result]]
    ) -> None:
        """Their own shards report them. A failure here only explains the session's exit status."""
        for test, following in zip(others, [*others[1:], own]):
            self._job.send("OtherTestBegan")
            if run_test(test, following)[-1].red:
                self._job.count_failure(test.case)

    def begin_shared_teardown(self) -> None:
        """From here on, a crash of the running test may come of a fixture that an earlier one set up."""
        self._job.send("SharedTeardown", position=self._position)

    def stop(self) -> None:
        """No further test starts in this process."""
        self._stopped = True

    def _claim_after(self, position: int) -> Test | None:
        """Takes the entries up to the next one that really runs, since fixtures are kept for that one."""
        for later in itertools.count(position + 1):
            if later == self._taken and not self._claim_next():
                break
            entry = self._entries[later]
            if not isinstance(entry, Settled):
                return next(iter(self._others_before.get(later, ())), entry)
            if isinstance(self._entries[position], Settled):
                break
        return None

    def _claim_next(self) -> bool:
        job, taken = self._job, self._taken
        while taken == len(self._entries) or not job.take_token():
            if not self._may_ask or (job.request.scope == Scope.ALL and taken == len(self._collected)):
                return False
            job.send("WantsMore", count=taken)
            answer = job.receive()
            if not answer["tokens_are_back"]:
                del self._entries[taken:]
                self._append(answer["tests"])
                return self._taken > taken
        self._taken += 1
        return True

    def _after_failure(self, case: Case, result: Result) -> None:
        self._job.count_failure(case)
        texts = (result.message, result.text, result.err)
        if any(sign in text for sign in self._job.request.poison for text in texts):
            self._job.poisoned = self._stopped = True
            # Said at once, since the fixtures that are still set up may crash or hang on a broken GPU.
            self._job.queue("SessionEnded", poisoned=True)


def split_values(listed: str) -> tuple[str, str]:
    test_id, _, values = listed.rpartition("\0")
    return (test_id, values) if test_id else (listed, "")


def digest_of(lines: Iterable[str]) -> str:
    return hashlib.sha256(utf8("\0".join(sorted(lines)))).hexdigest()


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
