"""Collects a project's tests and says what it saw, one fact a line, on standard output:

    file PATH               pytest takes this for a test file
    broken PATH             and could not import it
    import MODULE SECONDS   the time of a package from outside the project, with all that it imports
    late MODULE SECONDS     the same, but the project had changed the environment first

Fields are separated by tabs. Each line is written at once, so a survey that is killed is still of use.
"""

from __future__ import annotations

import contextlib
import importlib.util
import os
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from typing import Any

IMPORTING_SECONDS = 15  # After that, files are only counted.
REPORT = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8", errors="replace")


def say(*fields: object) -> None:
    print(*fields, sep="\t", file=REPORT)


def is_foreign(package: str) -> bool:
    try:
        spec = importlib.util.find_spec(package)
    except (ImportError, ValueError):
        return False
    if spec is None or not spec.has_location or package in ("pytest", "_pytest"):
        return False
    path = os.path.realpath(str(spec.origin))
    if "/site-packages/" in path or "/dist-packages/" in path:
        return True
    return not path.startswith((os.getcwd() + "/", os.path.realpath(sysconfig.get_path("stdlib")) + "/"))


def settings() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}


@contextlib.contextmanager
def watching_arguments() -> Iterator[list[str]]:
    """Yields a list that is not empty afterwards if `sys.argv` was looked at."""
    names, uses = vars(sys), []
    arguments = names.pop("argv")

    def missing(name: str) -> Any:
        if name != "argv":
            raise AttributeError(f"module 'sys' has no attribute {name!r}")
        uses.append(name)
        return names.setdefault(name, arguments)

    names["__getattr__"] = missing
    try:
        yield uses
    finally:
        del names["__getattr__"]
        names.setdefault("argv", arguments)


class ImportClock:
    """Stands in for the one function that both `import` and `importlib.import_module` go through."""

    def __init__(self) -> None:
        self.machinery: Any = sys.modules["_frozen_importlib"]
        self.load = self.machinery._find_and_load
        self.timing = False
        self.expected = settings()
        self.machinery._find_and_load = self

    def stop(self) -> None:
        self.machinery._find_and_load = self.load

    def __call__(self, name: str, *rest: Any) -> Any:
        if self.timing or name in sys.modules:
            return self.load(name, *rest)
        self.timing = True
        try:
            if is_foreign(name.partition(".")[0]):
                return self.timed(name, *rest)
        finally:
            self.timing = False
        return self.load(name, *rest)

    def timed(self, name: str, *rest: Any) -> Any:
        late = settings() != self.expected
        start = time.perf_counter()
        with watching_arguments() as uses:
            module = self.load(name, *rest)
        if not uses:  # `sys.argv` differs from job to job, so such a module cannot be shared.
            say("late" if late else "import", name, f"{time.perf_counter() - start:.3f}")
        if not late:
            self.expected = settings()
        return module


def main() -> int:
    sys.path[0] = os.getcwd()
    import pytest

    deadline = time.monotonic() + IMPORTING_SECONDS

    class Survey:
        # Plugins are loaded by now, and a warm worker has those anyway.
        def pytest_load_initial_conftests(self) -> None:
            self.clock = ImportClock()

        def pytest_collection_modifyitems(self) -> None:
            self.clock.stop()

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
