"""Lists the files that pytest would collect."""

from __future__ import annotations

import os
from typing import Any

import pytest

from . import pytest_internals as internals
from .model import shorten
from .pytest_results import collection_result
from .pytest_setup import Setup, first
from .worker import Worker


class Lister(Setup):
    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._files: set[str] = set()
        # These stay off the command line, where they would decide which ini file applies.
        self._paths = [os.path.join(self.job.request.root, path) for path in self.job.request.paths]

    def before_conftests(self, config: pytest.Config) -> None:
        internals.ignore_broken_conftests(config)  # The jobs below one report it.
        if self._paths:
            config.known_args_namespace.file_or_dir = self._paths

    def before_session(self, config: pytest.Config) -> None:
        config.args = self._paths or config.args

    @first
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        if not isinstance(collector, pytest.File) or isinstance(collector, pytest.Package):
            return None
        self._files.add(shorten(os.path.relpath(collector.path, self.job.request.root)))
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
