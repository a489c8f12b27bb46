"""syrupy's check for unused snapshots, which needs more than a job's own tests."""

from __future__ import annotations

import os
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
    """The snapshots whose test file is gone. Only a session of the whole suite would find them."""
    if not hasattr(config, "_syrupy") or config.option.warn_unused_snapshots:
        return
    for folder in {item.path.parent for item in items if uses_snapshots(item)}:
        stored = folder / getattr(config.option, "snapshot_dirname", "__snapshots__")
        for path in sorted(stored.rglob("*")):
            owner = os.path.splitext(path.relative_to(stored).parts[0])[0]
            if path.suffix == ".ambr" and not (folder / f"{owner}.py").exists():
                yield path
