"""Turns pytest's reports into results."""

from __future__ import annotations

from typing import Any

from .model import SUBTEST_SKIP, Outcome, Result

# The attribute in which a failed report keeps its exception's class name and description.
EXCEPTION = "coord_exception"


def tries_of(reports: list[Any]) -> list[Result]:
    """One result for each try of a test. Only a rerun plugin makes more than one."""
    tries: list[list[Any]] = [[]]
    rerun = False
    for report in reports:
        if rerun and report.when != "teardown":
            tries.append([])
            rerun = False
        tries[-1].append(report)
        rerun |= report.outcome == "rerun"
    return [result_of(each) for each in tries]


def result_of(reports: list[Any]) -> Result:
    if not reports:
        return Result(Outcome.ERROR, "not-run", "a plugin kept pytest from reporting on this test")
    result = Result(Outcome.PASSED)
    for report in reports:
        subtest = hasattr(report, "context")
        if not subtest:
            result.duration += report.duration
        if report.outcome in ("failed", "rerun"):
            result.add(failure(report, subtest))
        elif not subtest and (report.outcome == "skipped" or hasattr(report, "wasxfail")):
            result.add(skip_result(report))
        elif subtest and report.outcome == "skipped":
            result.add(Result(Outcome.PASSED, SUBTEST_SKIP))
        if subtest and report.failed:
            add_output(result, report)
    # Each phase's report repeats the output and the properties of those before it.
    add_output(result, reports[-1])
    result.properties = [(str(name), str(value)) for name, value in reports[-1].user_properties]
    return result


def failure(report: Any, subtest: bool) -> Result:
    text = str(report.longrepr)
    crash = getattr(report.longrepr, "reprcrash", None)
    kind, description = getattr(report, EXCEPTION, ("", ""))
    message = crash.message if crash else description or text
    if subtest:
        return Result(Outcome.FAILED, kind, f"{report.head_line}: {message}", f"{report.head_line}\n{text}")
    if report.when in ("setup", "teardown"):
        return Result(Outcome.ERROR, kind, f'failed on {report.when} with "{message}"', text)
    return Result(Outcome.FAILED, kind, message, text)


def skip_result(report: Any) -> Result:
    """A skip, or a test that was expected to fail."""
    if hasattr(report, "wasxfail"):
        outcome = Outcome.XFAILED if report.skipped else Outcome.XPASSED
        return Result(outcome, "pytest.xfail", str(report.wasxfail).removeprefix("reason: "))
    if not isinstance(report.longrepr, tuple):
        return Result(Outcome.SKIPPED, "pytest.skip", str(report.longrepr or ""))
    file, line, reason = report.longrepr
    reason = reason.removeprefix("Skipped: ")
    return Result(Outcome.SKIPPED, "pytest.skip", reason, f"{file}:{line}: {reason}")


def collection_result(report: Any) -> Result:
    if report.skipped:
        result = skip_result(report)
    else:
        text = str(report.longrepr)
        causes = [line[1:].strip() for line in text.splitlines() if line.startswith("E ")]
        cause = causes[-1] if causes else getattr(report, EXCEPTION, ("", ""))[1] or text.partition("\n")[0]
        result = Result(Outcome.ERROR, "collection", cause, text)
    add_output(result, report)
    return result


def add_output(result: Result, report: Any) -> None:
    for title, text in report.sections:
        if title.startswith("Captured stdout"):
            result.out += text
        elif title.startswith("Captured stderr"):
            result.err += text
        else:
            result.err += f"-- {title} --\n{text}\n"
