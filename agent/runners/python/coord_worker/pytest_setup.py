"""Lives with the user's pytest set-up: keeps what concerns a test, and takes over what concerns the run."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

import pytest
from _pytest.config import ConftestImportFailure

from .job import Job
from .model import Outcome, Result, describe

if TYPE_CHECKING:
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


REFUSED = {
    "usepdb": "--pdb needs a terminal, which a worker does not have; remove it, and use `coord repro`",
    "trace": "--trace needs a terminal, which a worker does not have; remove it, and use `coord repro`",
    "looponfail": "--looponfail never ends; remove it from the arguments and from `addopts`",
    "collectonly": "--collect-only runs no test; remove it, or use `coord list`",
    "setuponly": "--setup-only runs no test; remove it from the arguments and from `addopts`",
    "setupplan": "--setup-plan runs no test; remove it from the arguments and from `addopts`",
}

OVERRIDDEN: dict[str, object] = {
    "maxfail": 0,
    "no_header": True,  # It reads the metadata of every plugin.
    "xmlpath": None,
    "basetemp": None,  # The default lies in TMPDIR, which is the job's own.
    "stepwise": False,
    "stepwise_skip": False,
    "lf": False,
    "numprocesses": 0,
    "dist": "no",
    "distload": False,
    "tx": [],
}


class Setup:
    """The plugin of every session, whether it lists files or runs tests."""

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.max_failures = 0
        self._keywords: list[str] = []
        self._warnings: set[str] = set()

    @property
    def job(self) -> Job:
        return self.worker.job

    @closely_around
    def pytest_cmdline_parse(self) -> Wrapper:
        self._explain((yield).excinfo)

    @around
    def pytest_load_initial_conftests(self, early_config: pytest.Config, args: list[str]) -> Wrapper:
        self._keywords = keyword_expressions(args)
        options = early_config.known_args_namespace
        if getattr(options, "cov_source", None):
            options.cov_source = []
            if not self.job.request.coverage:
                self.job.warn(
                    "pytest-cov is off, since each job would report on one file; use coord's --coverage"
                )
        self.before_conftests(early_config)
        yield

    def before_conftests(self, config: pytest.Config) -> None:
        """For subclasses."""

    @around
    def pytest_cmdline_main(self, config: pytest.Config) -> Wrapper:
        for name, reason in REFUSED.items():
            if getattr(config.option, name, False):
                self.job.report(Result(Outcome.ERROR, "collection", reason))
                raise pytest.UsageError(reason)
        self.max_failures = config.option.maxfail or 0
        vars(config.option).update(
            {name: value for name, value in OVERRIDDEN.items() if name in config.option}
        )
        if len(self._keywords) > 1:
            config.option.keyword = " and ".join(f"({each})" for each in self._keywords)
        config._inicache["cache_dir"] = os.path.join(tempfile.gettempdir(), "pytest-cache")
        self.before_session(config)
        self._explain((yield).excinfo)

    def before_session(self, config: pytest.Config) -> None:
        """For subclasses."""

    @first
    def pytest_collection(self, session: pytest.Session) -> None:
        self.job.watch_stacks()  # pytest has pointed faulthandler at standard error.
        manager = session.config.pluginmanager
        # They stay registered, since plugins look the reporter up and write through it.
        for plugin in map(manager.get_plugin, ("terminalreporter", "lfplugin", "nfplugin", "stepwise")):
            for hook in (plugin and manager.get_hookcallers(plugin)) or []:
                hook._remove_plugin(plugin)

    def pytest_warning_recorded(self, warning_message: Any) -> None:
        place = f"{warning_message.filename}:{warning_message.lineno}"
        if place not in self._warnings:
            self._warnings.add(place)
            self.job.log(f"{place}: {warning_message.category.__name__}: {warning_message.message}")

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._report(Result.of_exception("", excinfo.value))

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._report(Result.of_exception("", excinfo.value))

    def _explain(self, excinfo: Any) -> None:
        """Reports the errors that pytest itself would only print."""
        error = excinfo and excinfo[1]
        if isinstance(error, ConftestImportFailure):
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


def keyword_expressions(args: Sequence[str]) -> list[str]:
    """Every `-k`, of which pytest would keep the last."""
    found = [value for option, value in zip(args, args[1:]) if option == "-k"]
    found += [word[2:].removeprefix("=") for word in args if word.startswith("-k")]
    return list(filter(str.strip, found))
