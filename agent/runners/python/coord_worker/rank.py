"""Finds the agent from under a wrapper, which may have closed the descriptors that a worker is given."""

from __future__ import annotations

import contextlib
import os
import socket

from .job import Job
from .stage import LIBC

EFD_SEMAPHORE = 1


def join_group(address: str) -> Job:
    os.environ.pop(
        "PET_NO_PYTHON", None
    )  # It was for the wrapper, and not for a torchrun that a test starts.
    channel = socket.socket(socket.AF_UNIX)
    channel.connect(address)
    job = Job(channel.detach(), LIBC.eventfd(0, EFD_SEMAPHORE | os.O_NONBLOCK), os.dup(1))
    job.read_request()
    with contextlib.suppress(FileNotFoundError):
        log = os.open(os.path.join(job.request.folder, "log"), os.O_WRONLY)
        os.dup2(log, job.descriptors()[2], inheritable=False)
        os.close(log)
    return job
