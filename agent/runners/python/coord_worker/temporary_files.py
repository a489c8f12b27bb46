"""Gives each job the files that a shared import has made under TMPDIR, as that import left them."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from typing import NamedTuple

LARGEST_BYTES = 1 << 20


class SavedFile(NamedTuple):
    path: str
    mode: int
    data: bytes | None  # None for a folder.

    @classmethod
    def of(cls, path: str) -> SavedFile:
        mode = os.lstat(path).st_mode
        if stat.S_ISDIR(mode):
            return cls(path, mode, None)
        with open(path, "rb") as file:
            return cls(path, mode, file.read())

    def restore(self) -> None:
        if self.data is None:
            os.makedirs(self.path, stat.S_IMODE(self.mode), exist_ok=True)
        elif not os.path.exists(self.path):
            with open(os.open(self.path, os.O_WRONLY | os.O_CREAT, stat.S_IMODE(self.mode)), "wb") as file:
                file.write(self.data)


def can_be_saved(path: str) -> bool:
    status = os.lstat(path)
    return stat.S_ISDIR(status.st_mode) or (stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_BYTES)


def temporary_paths() -> Iterator[str]:
    """Each folder comes before what it holds."""
    for folder, folders, files in os.walk(os.environ.get("TMPDIR", "")):
        yield from (os.path.join(folder, name) for name in folders + files)
