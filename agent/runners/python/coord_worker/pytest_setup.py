"""Lives with the user's pytest set-up: keeps what concerns a test, and takes over what concerns the run."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import sys
import tempfile
from collections.abc import Generator, Sequence
from typing import Any, TypeVar, cast

import pytest

from . import pytest_internals as internals
from .job import Job, Task
from .model import Outcome, Result, describe
from .pytest_log_file import open_for_run
from .pytest_options import (
    SessionOption,
    has_coverage_floor,
    omit_worker_from_coverage,
    override,
    refusal,
    session_options,
)
from .pytest_ties import SessionTie
from .pytest_xdist import XdistWorker
from .worker import Worker

Wrapper = Generator[None, Any, None]
Hook = TypeVar("Hook")


def first(hook: Hook) -> Hook:
    """The hook runs before those of other plugins."""
    return cast(Hook, pytest.hookimpl(tryfirst=True)(hook))


def around(hook: Hook) -> Hook:
    """The hook wraps those of other plugins, in the way that every version of pluggy knows."""
    return cast(Hook, pytest.hookimpl(hookwrapper=True, tryfirst=True)(hook))


def closely_around(hook: Hook) -> Hook:
    """As `around`, but inside other wrappers: an old pluggy forgets the outer ones when one raises."""
    return cast(Hook, pytest.hookimpl(hookwrapper=True, trylast=True)(hook))


class Setup:
    """The plugin of every session, whether it lists files or runs tests."""

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.max_failures = 0
        self.needs_whole_session = False
        self._keywords: list[str] = []

    @property
    def job(self) -> Job:
        return self.worker.job

    @closely_around
    def pytest_cmdline_parse(self) -> Wrapper:
        self._explain((yield).excinfo)

    @around
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Wrapper:
        self._keywords = keyword_expressions(early_config.invocation_params.args)
        options, request = early_config.known_args_namespace, self.job.request
        self.xdist = XdistWorker(request.identity, options)
        override(options)
        # pytest-cov starts here, before any conftest.py.
        if "cov_source" in session_options(options):
            if request.may_tie or request.partial or request.coverage or request.task == Task.LIST:
                options.cov_source = []
            else:
                self.worker.share_nothing("--cov has to see the lines that run on import")
                omit_worker_from_coverage()
        self.before_conftests(early_config)
        yield

    def before_conftests(self, config: pytest.Config) -> None:
        """For subclasses."""

    @around
    def pytest_cmdline_main(self, config: pytest.Config) -> Wrapper:
        if reason := refusal(config):
            self.job.refuse(reason)
        if getattr(config.option, "max_warnings", "") is None:  # pytest 9.1 and later.
            config.option.max_warnings = config.getini("max_warnings") or None
        self._meet_session_options(config.option)
        if self.job.withdrawn:
            raise pytest.UsageError("coord does not start this session")
        if getattr(config.option, "xmlpath", None):
            self.job.warn("--junitxml is not written: the run's junit.xml takes its place", of_run=True)
        self.max_failures = config.option.maxfail or int(getattr(config.option, "stepwise", False))
        override(config.option)
        if len(self._keywords) > 1:
            config.option.keyword = " and ".join(f"({each})" for each in self._keywords)
        rank = self.job.request.rank or ""
        # TMPDIR is the job's own. The short name leaves as much room for a socket's path as pytest does.
        config.option.basetemp = os.path.join(tempfile.gettempdir(), f"p{rank}")
        use_copy_of_cache(config, os.path.join(tempfile.gettempdir(), f"pytest-cache{rank}"))
        internals.open_log_file_with(functools.partial(open_for_run, self.job.request.identity.run))
        self.before_session(config)
        self._explain((yield).excinfo)

    def _meet_session_options(self, options: Any) -> None:
        request, given = self.job.request, session_options(options)
        turned_off = given.pop("cov_source", None) if request.coverage else None
        if turned_off and has_coverage_floor(options):
            self.job.refuse(
                "--coverage turns pytest-cov off, and with it --cov-fail-under; use one of the two"
            )
        self.needs_whole_session = bool(given)
        if given and request.only_first:
            flags = ", ".join(option.flag for option in given.values())
            self.job.refuse(f'{flags} needs all tests in one process, and the job has `isolate = "test"`')
        if given and request.may_tie:
            self.job.withdraw(
                "Tied", ties=[tie_of(option, getattr(options, name)) for name, option in given.items()]
            )
        if request.partial or request.task == Task.LIST:
            vars(options).update({name: None for name, option in given.items() if option.writes})

    def before_session(self, config: pytest.Config) -> None:
        """For subclasses."""

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._report(Result.of_exception("", excinfo.value))

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._report(Result.of_exception("", excinfo.value))

    def _explain(self, excinfo: Any) -> None:
        """Reports the errors that pytest itself would only print."""
        error = excinfo and excinfo[1]
        if isinstance(error, internals.conftest_failure()):
            cause = error.__cause__ or error
            result = Result.of_exception("", cause)
            result.message = f"{os.path.relpath(error.path, self.job.request.root)}: {describe(cause)}"
            self._report(result)
        elif isinstance(error, pytest.UsageError) and not self.job.any_red:
            text = "\n".join(map(str, error.args))
            # argparse puts its usage line first.
            message = text.rpartition(": error: ")[2].strip().partition("\n")[0]
            self._report(Result(Outcome.ERROR, "", f"pytest: {message}", text))

    def _report(self, result: Result) -> None:
        result.kind = "exit" if self.job.collected else "collection"
        self.job.report(result)


def use_copy_of_cache(config: pytest.Config, folder: str) -> None:
    """Tests and plugins find the values that they have stored. pytest's own lists of tests are left out."""
    with contextlib.suppress(OSError, ValueError):  # There is no cache yet, or its plugin is off.
        values = config.rootpath / config.getini("cache_dir") / "v"
        shutil.copytree(values, os.path.join(folder, "v"), ignore=shutil.ignore_patterns("cache"))
    internals.set_ini(config, "cache_dir", folder)


def drop_unused_hypothesis(config: pytest.Config) -> None:
    """Its summary would import the whole package, 0.15 s in each job, and then have nothing to say."""
    plugin = sys.modules.get("_hypothesis_pytestplugin")
    if plugin and "hypothesis" not in sys.modules and config.pluginmanager.is_registered(plugin):
        config.pluginmanager.unregister(plugin)


def tie_of(option: SessionOption, value: object) -> SessionTie:
    reason = f"{option.flag} is about the whole session. Leave it out to run them side by side"
    if option.flag == "--cov":
        reason = "--cov is about the whole session. `coord run --coverage` measures them side by side"
    # Each rule may write a report of its own.
    name = f"{option.flag} {value}" if isinstance(value, str) else option.flag
    return SessionTie(name=name, reason=reason, only_once=option.writes)


def keyword_expressions(args: Sequence[str]) -> list[str]:
    """Every `-k` of the rules and the command line, of which pytest would keep the last."""
    found = [value for option, value in zip(args, args[1:]) if option == "-k"]
    found += [word[2:].removeprefix("=") for word in args if word.startswith("-k")]
    return list(filter(str.strip, found))
