"""Tells a job who it is in the ways of pytest-xdist, by which suites name their databases and ports."""

from __future__ import annotations

import hashlib
import inspect
import os
import re
from types import SimpleNamespace
from typing import Any

import pytest

from .conftests import source_of
from .job import Identity
from .pytest_hooks import file_of, implementations, is_own_file
from .pytest_ties import SessionTie

IN_WORKER = rb"(XDIST_WORKER|worker_id|workerinput|is_xdist_worker)"
SKIPS_IN_WORKER = re.compile(
    rb"skip(if|If|Unless)\(\s*.*" + IN_WORKER + rb"|if .*" + IN_WORKER + rb".*:\s*(raise )?[\w.]*[sS]kip"
)


class XdistWorker:
    """Only while tests are collected and run. Before and after, plugins must do a controller's work."""

    def __init__(self, identity: Identity, options: Any) -> None:
        self.was_asked_for = bool(getattr(options, "numprocesses", None))
        self.dist = str(getattr(options, "dist", "no"))
        self.ties: list[SessionTie] = []
        self._input: dict[str, Any] = {}
        self._node: SimpleNamespace | None = None
        if getattr(options, "numprocesses", 0) == 0:  # Without the plugin, or with `-n0`.
            return
        name, run = f"gw{identity.number}", hashlib.sha256(identity.run.encode()).hexdigest()[:32]
        self._input = {"workerid": name, "workercount": identity.workers, "testrunuid": run}
        os.environ["PYTEST_XDIST_WORKER"] = name
        os.environ["PYTEST_XDIST_WORKER_COUNT"] = str(identity.workers)
        os.environ["PYTEST_XDIST_TESTRUNUID"] = run

    def avoid_skips(self, paths: list[str]) -> None:
        """Plain pytest runs the tests that are skipped in a worker. Only one process can be no worker."""
        if (
            self._input
            and not self.was_asked_for
            and any(SKIPS_IN_WORKER.search(source_of(path)) for path in paths)
        ):
            self._input = {}
            for name in ("WORKER", "WORKER_COUNT", "TESTRUNUID"):
                os.environ.pop(f"PYTEST_XDIST_{name}", None)
            self.ties = [
                SessionTie(
                    name="no worker", reason="their tests are skipped in an xdist worker", only_once=False
                )
            ]

    def enter(self, config: pytest.Config) -> None:
        if not self._input:
            return
        gateway = SimpleNamespace(id=self._input["workerid"])
        self._node = SimpleNamespace(config=config, workerinput=self._input, workeroutput={}, gateway=gateway)
        call_own_hooks(config, "configure_node", node=self._node)
        vars(config).update(workerinput=self._input, workeroutput=self._node.workeroutput)

    def report_node_down(self, config: pytest.Config) -> None:
        if self._node:
            call_own_hooks(config, "testnodedown", node=self._node, error=None)

    def leave(self, config: pytest.Config, is_judged: bool) -> None:
        """A hook that judges the session often leaves that to the process without a worker's variable."""
        if self._input:
            vars(config).pop("workerinput", None)
            if is_judged:
                os.environ.pop("PYTEST_XDIST_WORKER", None)


def call_own_hooks(config: pytest.Config, hook: str, **arguments: object) -> None:
    """Installed plugins expect a real node."""
    for function in implementations(config, hook):
        if is_own_file(file_of(function)):
            wanted = inspect.signature(function).parameters
            function(**{name: value for name, value in arguments.items() if name in wanted})
