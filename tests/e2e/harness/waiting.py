"""Waiting for something to happen. The limit is there to end a broken test, never to time a working one."""

import time
from pathlib import Path

LIMIT = 120


def wait_for(condition, what="the condition"):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + LIMIT
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def wait_until_gone(pid):
    wait_for(lambda: not is_running(pid), f"process {pid} to end")
