"""Makes pytest's output capture survive both a fork and a crash."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import pytest

from .job import Job
from .pytest_internals import captured_descriptors


def redirect_capture(config: pytest.Config, job: Job) -> None:
    """Has pytest capture into the job's files, and write all else to its log. Capture must be suspended.

    It swaps the descriptors under pytest's objects, since a conftest.py may have handed those to a logger.
    """
    for name, stream in captured_descriptors(config).items():
        fd = job.create(name)
        os.dup2(fd, stream.tmpfile.fileno(), inheritable=False)
        os.close(fd)
        os.dup2(stream.targetfd, stream.targetfd_save, inheritable=False)


def capture_manager(config: pytest.Config) -> Any:
    return config.pluginmanager.get_plugin("capturemanager")


def suspend_capture(config: pytest.Config) -> None:
    if manager := capture_manager(config):
        manager.suspend_global_capture()


@contextlib.contextmanager
def captured(config: pytest.Config, job: Job) -> Iterator[None]:
    """Resumes a suspended capture for a while. What was printed goes to the log."""
    manager = capture_manager(config)
    if not manager:
        yield
        return
    redirect_capture(config, job)
    manager.resume_global_capture()
    try:
        yield
    finally:
        manager.suspend_global_capture()
        if text := "".join(manager.read_global_capture()):
            job.log(text.rstrip("\n"))
        # A stage must not keep its first job's log open. `redirect_capture` comes before the next use.
        for stream in captured_descriptors(config).values():
            os.dup2(stream.tmpfile.fileno(), stream.targetfd_save, inheritable=False)
