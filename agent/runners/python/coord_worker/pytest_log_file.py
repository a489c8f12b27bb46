"""Gives pytest's `log_file` the lines of all jobs of a run."""

from __future__ import annotations

import contextlib
import fcntl
import os
from typing import TextIO

RUN_ATTRIBUTE = "user.coord.run"


def open_for_run(run: str, path: str, mode: str) -> TextIO:
    """Only the run's first job empties it. Without extended attributes none can tell, so none does."""
    file = open(path, "a", encoding="utf-8")  # noqa: SIM115
    if mode == "w" and os.path.isfile(path):
        with contextlib.suppress(OSError), open(path, "ab") as locked:
            fcntl.flock(locked, fcntl.LOCK_EX)
            if RUN_ATTRIBUTE not in os.listxattr(path) or os.getxattr(path, RUN_ATTRIBUTE) != run.encode():
                os.setxattr(path, RUN_ATTRIBUTE, run.encode())
                locked.truncate(0)
    return file
