"""Tells a job who it is in the ways of pytest-xdist, by which suites name their databases and ports."""

from __future__ import annotations

import hashlib
import os
from types import SimpleNamespace
from typing import Any

import pytest

from .job import Identity
from .pytest_ties import own_implementations


class XdistWorker:
    """Only while tests are collected and run. Before and after, plugins must do a controller's work."""

    def __init__(self, identity: Identity, options: Any) -> None:
        self.was_asked_for = bool(getattr(options, "numprocesses", None))
        self._input: dict[str, Any] = {}
        if getattr(options, "numprocesses", 0) == 0:  # Without the plugin, or with `-n0`.
            return
        name, run = f"gw{identity.number}", hashlib.sha256(identity.run.encode()).hexdigest()[:32]
        self._input = {"workerid": name, "workercount": identity.workers, "testrunuid": run}
        os.environ["PYTEST_XDIST_WORKER"] = name
        os.environ["PYTEST_XDIST_WORKER_COUNT"] = str(identity.workers)
        os.environ["PYTEST_XDIST_TESTRUNUID"] = run

    def enter(self, config: pytest.Config) -> None:
        if not self._input:
            return
        node = SimpleNamespace(
            config=config, workerinput=self._input, gateway=SimpleNamespace(id=self._input["workerid"])
        )
        for function in own_implementations(config, "configure_node"):
            function(node)
        vars(config).update(workerinput=self._input, workeroutput={})

    def leave(self, config: pytest.Config) -> None:
        if self._input:
            vars(config).pop("workerinput", None)
