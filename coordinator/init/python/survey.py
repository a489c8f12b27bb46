"""Collects a project's tests and says what it saw, one fact a line, on standard output:

    file PATH               pytest takes this for a test file
    broken PATH             and could not import it

Fields are separated by tabs. Each line is written at once, so a survey that is killed is still of use.
"""

from __future__ import annotations

import os
import sys
import tempfile
import time
from typing import Any

IMPORTING_SECONDS = 15  # After that, files are only counted.
REPORT = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8", errors="replace")


def say(*fields: object) -> None:
    print(*fields, sep="\t", file=REPORT)


def main() -> int:
    sys.path[0] = os.getcwd()
    import pytest

    deadline = time.monotonic() + IMPORTING_SECONDS

    class Survey:
        def pytest_make_collect_report(self, collector: Any) -> Any:
            if not isinstance(collector, pytest.Module) or isinstance(collector, pytest.Package):
                return None
            say("file", collector.nodeid)
            if time.monotonic() > deadline:
                return pytest.CollectReport(collector.nodeid, "passed", None, [])
            return None

        def pytest_collectreport(self, report: Any) -> None:
            if report.failed:
                say("broken", report.nodeid)

    os.dup2(2, 1)
    with tempfile.TemporaryDirectory() as cache:
        arguments = ["--collect-only", "-qq", "--continue-on-collection-errors", "-o", f"cache_dir={cache}"]
        status = pytest.main(arguments, plugins=[Survey()])
    return 0 if status in (0, 1, 5) else 1


if __name__ == "__main__":
    sys.exit(main())
