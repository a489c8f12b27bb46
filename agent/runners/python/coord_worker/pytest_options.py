"""The options of pytest and its plugins that concern more than a single test."""

from __future__ import annotations

import json
import os
from typing import Any, NamedTuple

import pytest

REFUSED = {
    "usepdb": "--pdb needs a terminal, which a worker does not have; remove it, and use `coord repro`",
    "trace": "--trace needs a terminal, which a worker does not have; remove it, and use `coord repro`",
    "looponfail": "--looponfail never ends; remove it from the arguments and from `addopts`",
    "collectonly": "--collect-only runs no test; remove it, or use `coord list`",
    "setuponly": "--setup-only runs no test; remove it from the arguments and from `addopts`",
    "setupplan": "--setup-plan runs no test; remove it from the arguments and from `addopts`",
}

# Each with the entry of pytest's cache by which it would leave tests out. A job's cache lacks those.
FROM_CACHE = {"lf": ("--last-failed", "lastfailed"), "stepwise": ("--stepwise", "stepwise")}

# coord does these itself.
OVERRIDDEN: dict[str, object] = {
    "maxfail": 0,
    "xmlpath": None,
    "stepwise": False,
    "stepwise_skip": False,
    "numprocesses": 0,
    "dist": "no",
    "distload": False,
    "tx": [],
}


class SessionOption(NamedTuple):
    """It needs all tests in one process."""

    flag: str
    writes: bool = True  # So it is off in a process that has only some of the tests, such as a retry.


SESSION_OPTIONS = {
    "cov_source": SessionOption("--cov"),
    "htmlpath": SessionOption("--html"),
    "json_report": SessionOption("--json-report"),
    "report_log": SessionOption("--report-log"),
    "md_report": SessionOption("--md-report"),
    "csv_path": SessionOption("--csv"),
    "excelpath": SessionOption("--excelreport"),
    "nunit_xmlpath": SessionOption("--nunit-xml"),
    "cucumber_json_path": SessionOption("--cucumberjson"),
    "clean_alluredir": SessionOption("--clean-alluredir"),
    "store_durations": SessionOption("--store-durations"),
    "benchmark_json": SessionOption("--benchmark-json"),
    "benchmark_save": SessionOption("--benchmark-save"),
    "benchmark_autosave": SessionOption("--benchmark-autosave"),
    "testmon": SessionOption("--testmon"),
    "splits": SessionOption("--splits", writes=False),
    "test-group-count": SessionOption("--test-group-count", writes=False),
    "session_timeout": SessionOption("--session-timeout", writes=False),
    "max_warnings": SessionOption("--max-warnings", writes=False),
}


def session_options(options: Any) -> dict[str, SessionOption]:
    given = {name: option for name, option in SESSION_OPTIONS.items() if getattr(options, name, None)}
    if getattr(options, "no_cov", False):
        given.pop("cov_source", None)
    return given


def override(options: Any) -> None:
    vars(options).update({name: value for name, value in OVERRIDDEN.items() if name in options})


def refusal(config: pytest.Config) -> str | None:
    for name, reason in REFUSED.items():
        if getattr(config.option, name, False):
            return reason
    for name, (flag, entry) in FROM_CACHE.items():
        if getattr(config.option, name, False) and is_cached(config, entry):
            return f"pytest's {flag} would select by its cache, which workers lack; use coord's --last-failed"
    return None


def is_cached(config: pytest.Config, entry: str) -> bool:
    try:
        value = json.loads((config.rootpath / config.getini("cache_dir") / "v/cache" / entry).read_bytes())
    except (OSError, ValueError):
        return False
    return bool(value.get("last_failed", value) if isinstance(value, dict) else value)


def has_coverage_floor(options: Any) -> bool:
    import coverage

    if options.cov_fail_under is not None:
        return bool(options.cov_fail_under)
    return bool(
        coverage.Coverage(data_file=None, config_file=options.cov_config).get_option("report:fail_under")
    )


def omit_worker_from_coverage() -> None:
    """`--cov` without a source measures all code that is not installed, and so would count this."""
    import coverage

    start = coverage.Coverage.start

    def start_once(self: Any) -> None:
        coverage.Coverage.start = start
        self.set_option("run:omit", [*(self.get_option("run:omit") or ()), f"{os.path.dirname(__file__)}/*"])
        start(self)

    coverage.Coverage.start = start_once
