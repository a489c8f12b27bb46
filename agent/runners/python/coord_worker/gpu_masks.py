"""Keeps a job on its own GPUs when its set-up code chooses GPUs by number, as suites written for xdist do."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any, Callable

from .job import Job

MASKS = (
    "CUDA_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "ZE_AFFINITY_MASK",
    "NEURON_RT_VISIBLE_CORES",
)


def hold_masks(current_job: Callable[[], Job]) -> None:
    """A test itself may still set them as it likes, to see what its library makes of that."""
    leased = {name: os.environ[name] for name in MASKS if name in os.environ}
    if not leased:
        return
    environ: Any = type(os.environ)
    set_item, delete_item = environ.__setitem__, environ.__delitem__

    def set_up_code() -> str | None:
        files = list(calling_files())
        conftest = next((file for file in files if os.path.basename(file) == "conftest.py"), None)
        if conftest or current_job().testing:
            return conftest
        return next((file for file in files if file.startswith(current_job().request.root)), "a plugin")

    def set_mask(self: Any, name: Any, value: Any) -> None:
        if name in leased and isinstance(value, str) and (file := set_up_code()):
            wanted, value = value, within(leased[name], value)
            if value != wanted:
                job = current_job()
                file = file.removeprefix(job.request.root + os.sep)
                job.warn(f"{file} sets {name}, which now chooses among the job's own GPUs")
        set_item(self, name, value)

    def delete_mask(self: Any, name: Any) -> None:
        delete_item(self, name)
        if name in leased and set_up_code():
            os.putenv(name, leased[name])  # `clear` needs it gone from `os.environ`. Runtimes still see it.

    environ.__setitem__, environ.__delitem__ = set_mask, delete_mask


def within(leased: str, wanted: str) -> str:
    """Numbers count among the leased GPUs. Any other choice gives all of those."""
    own, chosen = leased.split(","), [each.strip() for each in wanted.split(",")]
    if wanted in ("", "-1") or set(chosen) <= set(own):
        return wanted
    if all(each.isdecimal() and int(each) < len(own) for each in chosen):
        return ",".join(own[int(each)] for each in chosen)
    return leased


def calling_files() -> Iterator[str]:
    frame: FrameType | None = sys._getframe()
    while frame:
        yield frame.f_code.co_filename
        frame = frame.f_back
