"""The plugin that runs a job's share of whatever a pytest session collects."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pytest

from . import pytest_internals as internals
from . import pytest_snapshots as snapshots
from .job import Scope, Task
from .model import Case, Outcome, Rerun, Result, describe, file_case, make_case
from .pytest_capture import redirect_capture
from .pytest_hooks import session_fixture, session_hook
from .pytest_results import EXCEPTION, add_output, collection_result, failure, result_of, tries_of
from .pytest_setup import Setup, Wrapper, around, drop_unused_hypothesis, first
from .pytest_ties import (
    hook_tie,
    keeps_file_whole,
    tied_by_marks,
    ties_to_other_files,
    unmet_dependency,
    unmet_order,
)
from .selection import Candidate
from .sequence import Limit, TestSequence, script_limit
from .teardowns import PytestScopes
from .worker import Worker


class Item(Candidate):
    def __init__(self, case: Case, file: str, node: pytest.Item) -> None:
        super().__init__(case, file)
        self.node = node
        self.skipped_by_coord = False

    def keywords(self) -> Any:
        return internals.keyword_matcher(self.node)

    def marks(self) -> Any:
        return internals.mark_matcher(self.node)

    def function_name(self) -> str:
        return getattr(getattr(self.node, "obj", None), "__name__", self.node.name)

    def parameters(self) -> dict[str, object]:
        return getattr(getattr(self.node, "callspec", None), "params", {})

    def skip(self, reason: str) -> bool:
        """By a mark, so that plugins count and report it."""
        self.node.add_marker(pytest.mark.skipif(True, reason=reason), append=False)
        self.skipped_by_coord = True
        return True


class FailedTests(int):
    """The exit status that failed tests give, as long as no plugin has set its own."""

    def __or__(self, other: int) -> int:
        return self if other in (0, 1) else int(self) | other


class Runner(Setup):
    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._reports: list[Any] = []
        self._files: dict[Path, str] = {}
        self._items: dict[pytest.Item, Item] = {}
        self._session: pytest.Session | None = None
        self._selected = self._fixed = self._looping = self._is_judged = self._shared_teardown = False
        self._shared_error: bool | None = None  # Known only for a quarantined test.
        self._tests_failed: int | None = None
        self._stopped_for = ""
        self._ways: set[Path] | None = None
        self._scopes = PytestScopes()

    def before_session(self, config: pytest.Config) -> None:
        redirect_capture(config, self.job)
        self._sequence: TestSequence[Item] = TestSequence(self.job)
        self.xdist.avoid_skips([member.path for member in self.job.request.members])
        if not self.xdist.was_asked_for:
            snapshots.check_as_without_xdist()

    def collect_only(self, files: list[str]) -> None:
        self._ways = {way for path in map(Path, files) for way in (path, *path.parents)}

    @first
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """pytest 8 and later look at every neighbour of each folder on the way to a file."""
        return None if self._ways is None or collection_path in self._ways else True

    @first
    def pytest_collection(self, session: pytest.Session) -> None:
        files = [os.path.abspath(session.config.invocation_params.dir / each) for each in session.config.args]
        if self._ways is None and files and all(map(os.path.isfile, files)):
            self.collect_only(files)
        self._session = session
        self.job.watch_stacks()  # pytest has pointed faulthandler at standard error.
        self.xdist.enter(session.config)
        # Such a hook must not judge the list of this file alone.
        hook, request = session_hook(session.config), self.job.request
        if hook and hook.name.startswith("pytest_collection") and request.may_tie and not request.only_first:
            self.job.withdraw("Tied", ties=[hook_tie(hook)])

    def pytest_collectreport(self, report: Any) -> None:
        path, separator, inner = report.nodeid.partition("::")
        members = [each for each in self.job.request.members if each.path.endswith(os.sep + path)]
        file = members[0].file if members else self.job.request.file
        if report.passed:
            output = Result(Outcome.PASSED)
            add_output(output, report)
            self.job.publish(file_case(file), output)
            return
        case = make_case(file + separator + inner, report.nodeid) if members else None
        self.job.report(collection_result(report), case)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if self.job.request.asked_ids:
            self._sequence.note_ids([self._item(item).case["id"]])

    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        """Comes where `-k` does: after ordinary plugins, and before those that ask to be last."""
        self._selected = True
        if self._sequence.narrows:
            keep_only(config, items, {item.node for item in self._sequence.select(self._wrap(items))})

    @around
    def pytest_collection_finish(self, session: pytest.Session) -> Wrapper:
        """Plugins learn here what is to run. A process that runs everything lets them change that first."""
        request = self.job.request
        if self._selected and (request.scope != Scope.ALL or request.only_first or self._sequence.is_cut):
            self._fix_list(session)
        yield

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._fix_list(session)
        self._looping = True
        try:
            self._sequence.run(
                lambda item, following: self._run_test(session, item, following),
                lambda: self._scopes.open(session),
            )
        finally:
            self.xdist.leave(session.config, self._is_judged)
        if self._stopped_for:
            self.job.report(Result(Outcome.ERROR, "exit", f"the session was stopped: {self._stopped_for}"))
        # A tail that went to another slot.
        keep_only(session.config, session.items, {item.node for item in self._sequence.tests})
        self._tests_failed = session.testsfailed
        return True

    def _fix_list(self, session: pytest.Session) -> None:
        if self._fixed:
            return
        self._fixed = True
        config, job = session.config, self.job
        chosen = self._sequence.select(self._wrap(session.items))
        items = list(chosen)
        nodes = [item.node for item in items]
        judge = session_hook(config) or session_fixture(config, nodes)
        if judge and not job.request.only_first:
            self._is_judged = judge.can_fail or len(job.request.members) > 1
        may_tie = job.request.may_tie and not job.request.only_first
        if may_tie and (
            ties := [
                *([hook_tie(judge)] if judge else []),
                *self.xdist.ties,
                *ties_to_other_files(config, nodes),
            ]
        ):
            job.withdraw("Tied", ties=ties)
        if job.request.task == Task.PYTEST and (reason := self._unmet_tie(config, nodes)):
            job.refuse(reason)
        if not session.testsfailed or config.option.continue_on_collection_errors:
            self._report_orphans(config, nodes)
            shared = {
                each.argname
                for node in (nodes if job.request.scope == Scope.ASK or self._sequence.is_cut else ())
                for each in internals.fixtures_of(node)
                if each.scope != "function"
            }
            chosen = self._sequence.cut(chosen, shared, lambda *file: self._tied_in_shards(config, *file))
            items = list(chosen)
            nodes = [item.node for item in items]
            whole = judge or self.needs_whole_session or any(map(snapshots.uses_snapshots, nodes))
            groups = [list(range(len(items)))] if whole else tied_by_marks(config, nodes, self.xdist.dist)
            self._sequence.fix_list(
                chosen, self._limit(), [[items[at] for at in group] for group in groups], shared
            )
        wanted = [item.node for item in self._sequence.tests]
        keep_only(config, session.items, set(wanted))
        session.items[:] = wanted

    def _tied_in_shards(self, config: pytest.Config, path: str, items: list[Item]) -> list[Item] | None:
        nodes, dist = [item.node for item in items], self.xdist.dist
        if keeps_file_whole(config, nodes, dist, path) or any(map(snapshots.uses_snapshots, nodes)):
            return None
        return [items[at] for group in tied_by_marks(config, nodes, dist) for at in group]

    def _unmet_tie(self, config: pytest.Config, nodes: list[pytest.Item]) -> str | None:
        request = self.job.request
        # Where the user has left a dependency out, plain pytest skips too.
        is_all = request.scope == Scope.ALL and not (request.asked_paths or self._sequence.narrows)
        is_all &= not (
            config.option.keyword or config.option.markexpr or config.option.deselect or config.option.ignore
        )
        if (is_all or request.only_first) and (reason := unmet_dependency(config, nodes, request.only_first)):
            return reason
        return unmet_order(config, nodes)

    def _limit(self) -> Limit:
        if self.job.request.task == Task.SCRIPT:
            return script_limit(self.max_failures, self.job.request.args)
        return Limit(self.max_failures)

    def _report_orphans(self, config: pytest.Config, nodes: list[pytest.Item]) -> None:
        request = self.job.request
        is_whole_suite = not (request.asked_paths or self._sequence.narrows or self.xdist.was_asked_for)
        if is_whole_suite and request.task == Task.PYTEST and request.scope == Scope.ALL:
            for path in snapshots.orphans(config, nodes):
                name = os.path.relpath(path, request.root)
                message = f"{name} holds unused snapshots, since its tests are gone; delete it"
                case = make_case(f"{request.file}::{path.name}", f"{request.file}::{path.name}")
                self.job.report(Result(Outcome.ERROR, "collection", message), case)

    def _run_test(self, session: pytest.Session, item: Item, following: Item | None) -> list[Result]:
        self._reports, self._shared_teardown, self._shared_error = [], False, None
        failed_before = session.testsfailed
        try:
            session.config.hook.pytest_runtest_protocol(item=item.node, nextitem=following and following.node)
            tries = tries_of(self._reports)
        except BaseException as error:  # pytest.exit(), KeyboardInterrupt, or a broken plugin.
            self._sequence.stop()
            tries = [result_of(self._reports) if self._reports else Result(Outcome.PASSED)]
            tries[0].add(Result.of_exception(type(error).__name__, error))
        result = tries[-1]
        if result.red and self.job.hides_failure_of(item.case):
            session.testsfailed = failed_before
        if cause := session.shouldstop or session.shouldfail:
            self._sequence.stop()
            if not result.red:
                self._stopped_for = str(cause)
        if item.skipped_by_coord and result.outcome == Outcome.SKIPPED:
            result.kind, result.text = "coord.skip", ""
        if self._is_judged:
            result.rerun = Rerun.NEVER
        elif self._may_be_of_shared_fixture():
            result.rerun = Rerun.BEHIND_EARLIER
        return tries

    def _may_be_of_shared_fixture(self) -> bool:
        if self._shared_error is not None:
            return self._shared_error
        return self._shared_teardown and any(each.failed and each.when != "call" for each in self._reports)

    @first
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        """unittest's `tearDown` is part of the call, so pytest tells of a failure only after that."""
        if self.job.request.rank is not None and not item.get_closest_marker("xfail"):
            internals.on_unittest_failure(item, self._note_exception)

    def _note_exception(self, error: BaseException) -> None:
        if isinstance(error, Exception):  # pytest's skips and xfails are not.
            result = Result.of_exception(type(error).__name__, error)
            result.outcome = Outcome.FAILED
            self.job.note_failure(result)

    @first
    def pytest_runtest_teardown(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        if self._looping and (nextitem is None or nextitem.parent is not item.parent):
            self._sequence.begin_shared_teardown()
            if item in self._items and self.job.hides_failure_of(self._items[item].case):
                # A quarantine covers the errors of the test's own fixtures, and no others.
                self._shared_error = self._may_be_of_shared_fixture()
                internals.on_shared_teardown_error(item, self._note_shared_error)
            self._shared_teardown |= not any(each.failed and each.when == "setup" for each in self._reports)

    def _note_shared_error(self) -> None:
        self._shared_error = True

    @first
    def pytest_fixture_setup(self, fixturedef: Any) -> None:
        self._scopes.note_set_up(fixturedef)

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        """A fixture's next parameter also tears it down, in the set-up of a test."""
        self._shared_teardown |= fixturedef.scope != "function"
        self._scopes.note_torn_down(fixturedef)

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._reports.append(report)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        """Where a plugin runs the tests in a loop of its own, they can only be watched."""
        if not self._looping and self._session:
            node = next(node for node in self._session.items if node.nodeid == nodeid)
            self.job.collected = True
            self.job.report(tries_of(self._reports)[-1], self._item(node).case)
            self._reports = []

    def pytest_exception_interact(self, call: Any, report: Any) -> None:
        setattr(report, EXCEPTION, (call.excinfo.typename, describe(call.excinfo.value)))
        if self._looping and self.job.request.rank is not None:
            self.job.note_failure(failure(report, subtest=False))

    @around
    def pytest_sessionfinish(self, session: pytest.Session) -> Wrapper:
        self.xdist.leave(session.config, self._is_judged)
        drop_unused_hypothesis(session.config)
        if session.exitstatus == pytest.ExitCode.TESTS_FAILED and session.testsfailed == self._tests_failed:
            session.exitstatus = FailedTests(session.exitstatus)
        yield
        self.xdist.report_node_down(session.config)

    def pytest_unconfigure(self, config: pytest.Config) -> None:
        """A retry may clear the failed tests, and must not clear what a plugin has against the session."""
        session = self._session
        if session and self._tests_failed and not self._is_judged:
            is_own = not isinstance(session.exitstatus, FailedTests) and session.exitstatus
            if is_own or snapshots.fails_over_unused(config):
                self.job.report(
                    Result(Outcome.ERROR, "exit", "a plugin failed the session; see the job's log")
                )

    def _wrap(self, nodes: list[pytest.Item]) -> list[Item]:
        """A plugin may list a test twice."""
        unused = set(nodes)
        items = []
        for node in nodes:
            items.append(self._item(node) if node in unused else self._new_item(node))
            unused.discard(node)
        return items

    def _item(self, node: pytest.Item) -> Item:
        if node not in self._items:
            self._items[node] = self._new_item(node)
        return self._items[node]

    def _new_item(self, node: pytest.Item) -> Item:
        if node.path not in self._files:
            self._files[node.path] = os.path.relpath(node.path, self.job.request.root)
        file = self._files[node.path]
        _, separator, inner = node.nodeid.partition("::")
        line = node.location[1]
        case = make_case(file + separator + inner, node.nodeid, 0 if line is None else max(line + 1, 0))
        return Item(case, file, node)


def keep_only(config: pytest.Config, items: list[pytest.Item], kept: Collection[pytest.Item]) -> None:
    """To plugins, the others are deselected. None may conclude that they are gone."""
    if deselected := [item for item in items if item not in kept]:
        config.hook.pytest_deselected(items=deselected)
        items[:] = [item for item in items if item in kept]
