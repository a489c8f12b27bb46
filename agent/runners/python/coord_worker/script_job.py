"""Runs a file as `__main__`, and takes over the first pytest or unittest session that it starts."""

from __future__ import annotations

import os
import runpy
import sys
from time import perf_counter
from typing import Any

from . import pytest_internals as internals
from .imports import Arguments, Loader, unseen, wrap_imports
from .job import Job
from .model import Outcome, Result
from .selection import Candidate
from .sequence import Limit, TestSequence
from .worker import Worker

NO_TESTS = 5  # pytest's exit status, and unittest's from Python 3.12 on.


class FrameworkHooks:
    """Steps in once the script has imported a framework. It imports none itself: tests look for them."""

    def __init__(self, worker: Worker) -> None:
        self.were_called = False
        self._worker = worker
        self._originals: list[tuple[object, str, object]] = []
        self._waiting = {"unittest": self._enter_unittest, internals.START_MODULE: self._enter_pytest}
        wrap_imports(self._load_and_enter)
        self._enter_imported()

    @unseen
    def _load_and_enter(self, load: Loader, name: str, *args: Any) -> Any:
        module = load(name, *args)
        self._enter_imported()
        return module

    def _enter_imported(self) -> None:
        """A preloaded package brings what it imports along, so any import may be the one."""
        for name in [name for name in self._waiting if name in sys.modules]:
            if not getattr(getattr(sys.modules[name], "__spec__", None), "_initializing", True):
                self._waiting.pop(name)(sys.modules[name])

    def _enter_unittest(self, unittest: Any) -> None:
        run_program, run_suite = unittest.TestProgram.runTests, unittest.TextTestRunner.run

        def run_tests(program: Any) -> None:
            program.test = self._job_suite(program.test)
            run_program(program)

        self._replace(unittest.TestProgram, "runTests", run_tests)
        self._replace(
            unittest.TextTestRunner, "run", lambda runner, test: run_suite(runner, self._job_suite(test))
        )

    def _enter_pytest(self, module: Any) -> None:
        self._original_start = getattr(module, internals.START_FUNCTION)
        self._replace(module, internals.START_FUNCTION, self._prepare_pytest)

    def _replace(self, owner: object, name: str, value: object) -> None:
        self._originals.append((owner, name, getattr(owner, name)))
        setattr(owner, name, value)

    def _begin(self) -> None:
        """Sessions that tests start themselves are left alone."""
        self.were_called = True
        self._waiting.clear()
        for owner, name, value in self._originals:
            setattr(owner, name, value)

    def _job_suite(self, suite: object) -> object:
        from .unittest_job import JobSuite

        if self.were_called or isinstance(suite, JobSuite):
            return suite
        return JobSuite(self._worker.job, suite, self._begin)

    def _prepare_pytest(self, args: Any = None, plugins: Any = None, **options: Any) -> object:
        from .pytest_runner import Runner

        self._begin()
        if self._worker.job.request.live_output and not isinstance(args, os.PathLike):
            args = [*(sys.argv[1:] if args is None else args), "--capture=no"]
        return self._original_start(args, [*(plugins or []), Runner(self._worker)], **options)


def skip_exceptions() -> tuple[type[BaseException], ...]:
    places = (("unittest", "SkipTest"), internals.SKIP_EXCEPTION)
    return tuple(getattr(sys.modules[module], name) for module, name in places if module in sys.modules)


def report_plain_script(job: Job, result: Result) -> None:
    """A script that starts no framework is one test. No id or expression can ask for it."""
    filters = job.request.members[0].selection["all_of"]
    ids = [test_id for each in filters for test_id in each["ids"]]
    if result.red or not filters:
        job.report(result)
    elif ids:
        message = (
            f"the script ran no test, so {ids[0]} did not run; does it call unittest.main or pytest.main?"
        )
        job.report(Result(Outcome.ERROR, "collection", message))
    else:
        TestSequence[Candidate](job).fix_list({}, Limit())


def run_script(worker: Worker) -> None:
    job, request = worker.job, worker.job.request
    hooks = FrameworkHooks(worker)
    worker.begin_job()
    sys.argv = Arguments([request.path, *request.args])
    if sys.path[:1] == [os.getcwd()]:
        sys.path[0] = os.path.dirname(os.path.realpath(request.path))
    # Otherwise a crash would take what the running test has printed with it.
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[attr-defined]

    start = perf_counter()
    status: object = 0
    try:
        runpy.run_path(request.path, run_name="__main__")
    except SystemExit as ending:
        if job.is_forked_by_test:
            raise
        status = ending.code or 0
    except skip_exceptions() as skip:
        job.report(Result(Outcome.SKIPPED, "pytest.skip", str(skip)))
        return

    message = f"exited with status {int(status)}" if isinstance(status, int) else f"exited: {status}"
    if not hooks.were_called:
        result = (
            Result(Outcome.PASSED) if status == 0 else Result(Outcome.FAILED, "exit", f"the script {message}")
        )
        result.duration = perf_counter() - start
        report_plain_script(job, result)
    elif job.any_red:
        return
    elif not job.collected:
        job.report(
            Result(Outcome.ERROR, "collection", f"the script {message} before its tests were collected")
        )
    elif status != 0 and (status != NO_TESTS or job.any_passed):
        job.report_status(f"the script {message}")
