"""Lists the files that pytest would collect."""

from __future__ import annotations

import contextlib
import os
import types
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest
from _pytest.config import ConftestImportFailure

from .model import shorten
from .pytest_results import collection_result
from .pytest_setup import Setup, first

if TYPE_CHECKING:
    from .worker import Worker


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
