"""syrupy's check for unused snapshots, which needs more than a job's own tests."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest


def uses_snapshots(item: pytest.Item) -> bool:
    return "snapshot" in getattr(item, "fixturenames", ())


def check_as_without_xdist() -> None:
    """syrupy does not check where it finds an xdist worker's variable."""
    for name in ("syrupy", "syrupy.session"):
        if hasattr(sys.modules.get(name), "is_xdist_worker"):
            vars(sys.modules[name])["is_xdist_worker"] = lambda: False


def fails_over_unused(config: Any) -> bool:
    """It folds that into an exit status that is red already."""
    report = getattr(getattr(config, "_syrupy", None), "report", None)
    return bool(
        report and report.num_unused and not (report.update_snapshots or report.warn_unused_snapshots)
    )


def orphans(config: pytest.Config, items: Sequence[pytest.Item]) -> Iterator[Path]:
    """The snapshots whose tests are all gone. Only a session of the whole suite would find them."""
    if not hasattr(config, "_syrupy") or config.option.warn_unused_snapshots:
        return
    name = getattr(config.option, "snapshot_dirname", "__snapshots__")
    using = {item.path for item in items if uses_snapshots(item)}
    for folder in {file.parent for file in using}:
        for path in sorted((folder / name).glob("*")):
            is_a_files = path.suffix == ".ambr" or (path.name.startswith("test_") and any(path.glob("*")))
            if is_a_files and not (folder / f"{path.stem}.py").exists():
                yield path
    # syrupy looks into a folder only for a test that still takes snapshots there.
    for file in sorted({item.path for item in items} - using):
        others = {file.with_name(f"{path.stem}.py") for path in (file.parent / name).glob("*.ambr")}
        if file in others and not names_snapshots(file) and any(map(names_snapshots, others)):
            yield file.parent / name / f"{file.stem}.ambr"


def names_snapshots(file: Path) -> bool:
    return file.exists() and b"snapshot" in file.read_bytes()
