"""Runs a job's share of a unittest suite, with the outcomes that pytest gives such tests."""

from __future__ import annotations

import contextlib
import inspect
import os
import sys
import unittest
from collections.abc import Iterator
from time import perf_counter
from typing import Any, Callable

from .job import Job, own, release
from .model import SUBTEST_SKIP, Outcome, Rerun, Result, describe, make_case
from .selection import Candidate
from .sequence import TestSequence, script_limit
from .stage import flush_streams
from .teardowns import class_has_teardown, has_module_cleanups


class Method(Candidate):
    def __init__(self, file: str, test: unittest.TestCase) -> None:
        owner = type(test)
        name = test.id().removeprefix(f"{owner.__module__}.{owner.__qualname__}.")
        if name.startswith(f"{test._testMethodName} "):  # absltest adds the parameters, as they print.
            name = test._testMethodName
        function = inspect.unwrap(getattr(test, test._testMethodName, owner))
        line = getattr(getattr(function, "__code__", None), "co_firstlineno", 0)
        test_id = f"{file}::{owner.__name__}::{name}"
        super().__init__(make_case(test_id, test_id, line), file)
        self.test = test
        self._function_name: str = getattr(function, "__name__", name)
        holders = (sys.modules.get(owner.__module__), *owner.__mro__, function)
        self._marks = {name for holder in holders for name in mark_names(holder)}
        self._words = [word.lower() for word in (os.path.basename(file), owner.__name__, name, *self._marks)]

    def keywords(self) -> Callable[..., bool]:
        return lambda part, **_: any(part.lower() in word for word in self._words)

    def marks(self) -> Callable[..., bool]:
        return lambda name, **_: name in self._marks

    def function_name(self) -> str:
        return self._function_name


def mark_names(holder: object) -> list[str]:
    marks: Any = getattr(holder, "pytestmark", [])
    return [mark.name for mark in (marks if isinstance(marks, (list, tuple)) else [marks])]


class Recorder(unittest.TestResult):
    """Hears what the script's own result object is told, and keeps the result of the running test."""

    def __init__(self, result: unittest.TestResult, job: Job) -> None:
        super().__init__()
        self._job = job
        self.current = Result(Outcome.PASSED)
        for name in (name for name in vars(Recorder) if name.startswith("add") and hasattr(result, name)):
            setattr(result, name, calling_both(getattr(self, name), getattr(result, name)))

    def addError(self, test: Any, err: Any) -> None:
        super().addError(test, err)
        self._fail(test, err, self.errors[-1][1])

    def addFailure(self, test: Any, err: Any) -> None:
        super().addFailure(test, err)
        self._fail(test, err, self.failures[-1][1])

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        super().addSubTest(test, subtest, err)
        if err is not None:
            text = self._exc_info_to_string(err, test)  # type: ignore[attr-defined]
            self._fail(test, err, f"{subtest}\n{text}")

    def addSkip(self, test: Any, reason: str) -> None:
        super().addSkip(test, reason)
        if hasattr(test, "test_case"):  # A skipped subtest does not skip its test.
            self.current.add(Result(Outcome.PASSED, SUBTEST_SKIP))
        else:
            self.current.add(Result(Outcome.SKIPPED, "unittest.skip", str(reason)))

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        super().addExpectedFailure(test, err)
        self.current.add(Result(Outcome.XFAILED, "pytest.xfail", describe(err[1])))

    def addUnexpectedSuccess(self, test: Any) -> None:
        super().addUnexpectedSuccess(test)
        self.current.add(Result(Outcome.FAILED, "", "Unexpected success"))

    def _fail(self, test: Any, err: Any, text: str) -> None:
        if isinstance(test, unittest.TestCase):
            self.current.add(Result(Outcome.FAILED, err[0].__name__, describe(err[1]), text))
        else:  # A class's or a module's fixture.
            self.current.add(Result(Outcome.ERROR, err[0].__name__, f"{test}: {describe(err[1])}", text))
        self._job.note_failure(self.current)


def calling_both(one: Callable[..., None], other: Callable[..., None]) -> Callable[..., None]:
    def both(*arguments: object) -> None:
        one(*arguments)
        other(*arguments)

    return both


class Capture:
    """Sends standard output and error to the job's files while a test runs."""

    def __init__(self, job: Job) -> None:
        streams = {} if job.request.live_output else {1: "stdout", 2: "stderr"}
        self._files = {fd: own(job.create(name, os.O_APPEND), "r+") for fd, name in streams.items()}
        self._saved = {fd: own(os.dup(fd), "w") for fd in streams}

    def close(self) -> None:
        release(*self._files.values(), *self._saved.values())

    @contextlib.contextmanager
    def into(self, result: Result) -> Iterator[None]:
        flush_streams()
        for fd, file in self._files.items():
            os.dup2(file.fileno(), fd)
        try:
            yield
        finally:
            flush_streams()
            for fd, file in self._saved.items():
                os.dup2(file.fileno(), fd)
            if self._files:
                result.out, result.err = self._drain(1), self._drain(2)

    def _drain(self, fd: int) -> str:
        file = self._files[fd]
        file.seek(0)
        data = file.readall()
        file.truncate(0)
        return data.decode(errors="replace")


class Session:
    """unittest's own handling of class and module fixtures, one test at a time."""

    def __init__(self, job: Job, capture: Capture, sequence: TestSequence[Method], result: Any) -> None:
        self._job = job
        self._sequence = sequence
        self._result = result
        self.recorder = Recorder(result, job)
        self._capture = capture
        self._fixtures: Any = unittest.TestSuite()
        self._set_up = Result(Outcome.PASSED)  # How the fixtures of the current class came out.
        self._class: type | None = None  # This and the next are set up.
        self._module: str | None = None

    def run_test(self, method: Method, following: Method | None) -> list[Result]:
        result = Result(Outcome.PASSED)
        lists = [getattr(self._result, name, []) for name in ("failures", "errors", "unexpectedSuccesses")]
        lengths = list(map(len, lists))
        start = perf_counter()
        with self._capture.into(result):
            ready = self._enter(method.test)
            self.recorder.current = result
            if ready:
                method.test(self._result)
            else:
                result.add(self._set_up)
            if following is None or type(following.test) is not type(method.test):
                self._sequence.begin_shared_teardown()
                errors = len(self.recorder.errors)
                self.leave(following and following.test)
                if len(self.recorder.errors) > errors:
                    result.rerun = Rerun.BEHIND_EARLIER
        result.duration = perf_counter() - start
        if self._job.hides_failure_of(method.case):
            for entries, length in zip(lists, lengths):
                del entries[length:]
        return [result]

    def open_scopes(self) -> dict[object, bool]:
        scopes: dict[object, bool] = {}
        if self._class:
            scopes[self._class] = class_has_teardown(self._class)
        if self._module:
            module = sys.modules.get(self._module)
            scopes[self._module] = hasattr(module, "tearDownModule") or has_module_cleanups()
        return scopes

    def leave(self, following: object) -> None:
        self._class = None
        self._fixtures._tearDownPreviousClass(following, self._result)
        if following is None:
            self._fixtures._handleModuleTearDown(self._result)
            self._result._previousTestClass = self._module = None

    def _enter(self, test: unittest.TestCase) -> bool:
        recorder = self.recorder
        recorder.current = Result(Outcome.PASSED)
        self._fixtures._handleModuleFixture(test, self._result)
        self._fixtures._handleClassSetUp(test, self._result)
        self._result._previousTestClass = self._class = type(test)
        self._module = type(test).__module__
        if recorder.current.outcome == Outcome.PASSED:
            return not (getattr(test, "_classSetupFailed", False) or self._result._moduleSetUpFailed)
        self._set_up = recorder.current
        return False


class JobSuite(unittest.TestSuite):
    """Takes the place of the script's suite, so that its runner, result class and warning filters count."""

    def __init__(self, job: Job, suite: Any, on_start: Callable[[], None]) -> None:
        super().__init__([suite])
        self._job, self._on_start = job, on_start

    def run(self, result: Any, debug: bool = False) -> Any:
        self._on_start()
        job = self._job
        result.dots = result.showAll = False  # They would count as the output of each test.
        sequence: TestSequence[Method] = TestSequence(job)
        methods = [Method(job.request.file, test) for test in flatten(self)]
        sequence.note_ids(method.case["id"] for method in methods)
        sequence.fix_list(
            sequence.cut(sequence.select(methods)),
            script_limit(int(bool(getattr(result, "failfast", False))), job.request.args),
        )
        with contextlib.closing(Capture(job)) as capture:
            session = Session(job, capture, sequence, result)
            sequence.run(session.run_test, session.open_scopes)
        session.leave(None)
        return result


def flatten(suite: Any) -> Iterator[unittest.TestCase]:
    if isinstance(suite, unittest.TestCase):
        yield suite
    else:
        for each in suite:
            yield from flatten(each)
