"""Lists the files that pytest would collect."""

from __future__ import annotations

import os
from typing import Any

import pytest

from . import pytest_internals as internals
from .model import shorten
from .pytest_results import collection_result
from .pytest_setup import Setup, Wrapper, around, drop_unused_hypothesis, first
from .worker import Worker


class Lister(Setup):
    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._files: set[str] = set()
        self._broken: list[Any] = []
        self._paths = [os.path.join(self.job.request.root, path) for path in self.job.request.paths]

    def before_conftests(self, config: pytest.Config) -> None:
        internals.ignore_broken_conftests(config, self._broken)
        if self._paths:
            config.known_args_namespace.file_or_dir = self._paths

    def before_session(self, config: pytest.Config) -> None:
        config.args = self._paths or config.args
        for each in (each for each in config.args if "::" in each):
            self.job.refuse(f"the id {each} is among pytest's arguments; give it to coord, before `--`")

    @first
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        if not isinstance(collector, pytest.File) or isinstance(collector, pytest.Package):
            return None
        self._files.add(shorten(os.path.relpath(collector.path, self.job.request.root)))
        return pytest.CollectReport(collector.nodeid, "passed", None, [])

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.job.report(collection_result(report))

    @around
    def pytest_collection_modifyitems(self) -> Wrapper:
        """What other hooks make of a session without tests means nothing."""
        for error in self._broken:  # The jobs below one report it, if there are any.
            files = (os.path.normpath(os.path.join(self.job.request.root, file)) for file in self._files)
            if not any(file.startswith(os.path.dirname(error.path) + os.sep) for file in files):
                self._explain((type(error), error))
        if not self.job.any_red:
            self.job.collected = True
            self.job.withdraw("Listed", files=sorted(self._files))
        yield

    @first
    def pytest_runtestloop(self) -> bool:
        return True

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        drop_unused_hypothesis(session.config)
