"""Runs a job's tests under pytest, or lists the files that pytest would collect."""

from __future__ import annotations

import contextlib
import os
import sys
import types
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable

import pytest
from _pytest.config import ConftestImportFailure
from _pytest.mark import KeywordMatcher, MarkMatcher

from .job import Task
from .model import Case, Outcome, Result, file_case, make_case
from .preload import wrong_copy
from .pytest_capture import captured, redirect_capture, suspend_capture
from .pytest_results import EXCEPTION, add_output, collection_result, result_of, tries_of
from .pytest_setup import Setup, first
from .selection import Candidate
from .walk import Walk

if TYPE_CHECKING:
    from .worker import Worker


class Item(Candidate):
    def __init__(self, case: Case, node: pytest.Item) -> None:
        super().__init__(case)
        self.node = node

    def keywords(self) -> Callable[..., bool]:
        return KeywordMatcher.from_item(self.node)

    def marks(self) -> Callable[..., bool]:
        matcher: Any = MarkMatcher
        if hasattr(matcher, "from_markers"):  # pytest 8.3 and later.
            return matcher.from_markers(self.node.iter_markers())  # type: ignore[no-any-return]
        return matcher.from_item(self.node)  # type: ignore[no-any-return]


class Runner(Setup):
    """Runs the job's share of whatever the session collects."""

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._reports: list[Any] = []
        self._paths: dict[Path, str] = {}

    def before_session(self, config: pytest.Config) -> None:
        redirect_capture(config, self.job)

    def pytest_collectreport(self, report: Any) -> None:
        if report.passed:
            output = Result(Outcome.PASSED)
            add_output(output, report)
            self.job.publish(file_case(self.job.request.file), output)
            return
        file = self.job.request.file
        path, separator, inner = report.nodeid.partition("::")
        named = os.path.basename(path) == os.path.basename(file)
        case = make_case(file + separator + inner, report.nodeid) if named else None
        self.job.report(collection_result(report), case)

    @first
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed and not session.config.option.continue_on_collection_errors:
            return True
        if problem := wrong_copy(self.worker.preloaded):
            self.job.report(Result(Outcome.ERROR, "collection", problem))
            return True
        walk: Walk[Item] = Walk(self.job)
        walk.fix_list([Item(self._case(node), node) for node in session.items], self.max_failures)
        session.items[:] = [item.node for item in walk.tests]

        def run_test(item: Item, following: Item | None) -> list[Result]:
            self._reports = []
            try:
                session.config.hook.pytest_runtest_protocol(
                    item=item.node, nextitem=following and following.node
                )
            except BaseException as error:  # pytest.exit(), KeyboardInterrupt, or a broken plugin.
                walk.stop()
                result = result_of(self._reports) if self._reports else Result(Outcome.PASSED)
                result.add(Result.of_exception(type(error).__name__, error))
                return [result]
            if session.shouldstop or session.shouldfail:
                walk.stop()
            return tries_of(self._reports)

        walk.run(run_test)
        return True

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._reports.append(report)

    def pytest_exception_interact(self, call: Any, report: Any) -> None:
        setattr(report, EXCEPTION, call.excinfo.typename)

    def _case(self, node: pytest.Item) -> Case:
        if node.path not in self._paths:
            self._paths[node.path] = os.path.relpath(node.path, self.job.request.root)
        _, separator, inner = node.nodeid.partition("::")
        line = node.location[1]
        test_id = self._paths[node.path] + separator + inner
        return make_case(test_id, node.nodeid, 0 if line is None else max(line + 1, 0))


class FileRunner(Runner):
    """A session on one file, with the root folder's view of the configuration."""

    def before_conftests(self, config: pytest.Config) -> None:
        manager: Any = config.pluginmanager

        def load(path: str) -> None:
            config.known_args_namespace.file_or_dir = [path]
            with captured(config, self.job):
                config.pytest_load_initial_conftests(config)

        def load_in_two_steps(*_: object, **__: object) -> None:
            del manager._set_initial_conftests
            suspend_capture(config)
            self.worker.load_shared(load)
            self.worker.settle()
            sys.argv.append(self.job.request.path)
            load(self.job.request.path)

        # No hook runs between the other plugins' preparations and the first conftest.py.
        manager._set_initial_conftests = load_in_two_steps

    def before_session(self, config: pytest.Config) -> None:
        super().before_session(config)
        config.args = config.option.file_or_dir = [self.job.request.path]
        config.option.pyargs = False

    @first
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """pytest 8 and later look at every neighbour of each folder on the way to the file."""
        leads_there = f"{self.job.request.path}/".startswith(f"{collection_path}/")
        return None if leads_there else True


class Lister(Setup):
    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._files: set[str] = set()
        # These stay off the command line, where they would decide which ini file applies.
        self._paths = [os.path.join(self.job.request.root, path) for path in self.job.request.paths]

    def before_conftests(self, config: pytest.Config) -> None:
        manager: Any = config.pluginmanager
        import_conftest = manager._importconftest

        def import_or_pass(path: Path, *args: object, **kwargs: object) -> object:
            """The jobs below a broken conftest.py report it."""
            with contextlib.suppress(ConftestImportFailure, pytest.skip.Exception):
                return import_conftest(path, *args, **kwargs)
            return types.ModuleType("conftest")

        manager._importconftest = import_or_pass
        if self._paths:
            config.known_args_namespace.file_or_dir = self._paths

    def before_session(self, config: pytest.Config) -> None:
        config.args = self._paths or config.args

    @first
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        if not isinstance(collector, pytest.File) or isinstance(collector, pytest.Package):
            return None
        self._files.add(os.path.relpath(collector.path, self.job.request.root))
        return pytest.CollectReport(collector.nodeid, "passed", None, [])

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.job.report(collection_result(report))

    @first
    def pytest_runtestloop(self) -> bool:
        if not self.job.any_red:
            self.job.collected = True
            self.job.send("Listed", files=sorted(self._files))
        return True


def run_pytest(worker: Worker) -> None:
    request = worker.job.request
    sys.argv = [os.path.join(os.path.dirname(pytest.__file__), "__main__.py"), *request.args]
    if request.task == Task.LIST:
        worker.settle()
        os.chdir(request.root)
        pytest.main(list(request.args), plugins=[Lister(worker)])
        status: int = pytest.ExitCode.OK
    else:
        live = ["--capture=no"] if request.live_output else []
        try:
            status = pytest.main([request.root, *request.args, *live], plugins=[FileRunner(worker)])
        except pytest.skip.Exception as skip:  # By a conftest.py.
            worker.job.report(Result(Outcome.SKIPPED, "pytest.skip", str(skip.msg)))
            return

    job = worker.job
    if job.any_red:
        return
    if not job.collected:
        job.report(
            Result(Outcome.ERROR, "collection", "pytest ended before it had collected; see its arguments")
        )
    elif status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        job.report(
            Result(Outcome.ERROR, "exit", f"no test failed, but pytest ended with status {int(status)}")
        )
