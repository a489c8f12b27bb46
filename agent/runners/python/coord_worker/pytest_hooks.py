"""Reads the code of hooks, to find those that need to see the tests of all files."""

from __future__ import annotations

import dis
import inspect
import os
import re
import tokenize
import types
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pytest

from . import pytest_internals as internals

OWN_FOLDERS = (os.path.dirname(__file__), internals.source_folder())
CLOSING_HOOKS = ("runtestloop", "sessionfinish", "terminal_summary", "unconfigure")
COLLECTION_HOOKS = ("collection_modifyitems", "collection_finish")
OTHER_HOOKS = (
    *("cmdline_main", "warning_recorded"),
    *("runtest_protocol", "runtest_teardown", "runtest_makereport", "runtest_logreport", "runtest_logfinish"),
)
COUNT = r"len\((\w+\.)?items\)"
TOTALS = {"testsfailed", "testscollected"}
VERDICT_ATTRIBUTES = ("exitstatus", "testsfailed", "shouldfail", "shouldstop")
# What they have against a session holds for a single file, or comes with an option that joins the files.
KNOWN_PLUGINS = {
    "pytest_benchmark",
    "pytest_cov",
    "pytest_rerunfailures",
    "pytest_timeout",
    "syrupy",
    "xdist",
}


class SessionHook(NamedTuple):
    name: str
    file: str
    can_fail: bool  # Otherwise it writes a file, which each further session would replace.


def session_hook(config: pytest.Config) -> SessionHook | None:
    found = []
    for hook in (*CLOSING_HOOKS, *COLLECTION_HOOKS, *OTHER_HOOKS):
        for function in implementations(config, hook):
            file = file_of(function)
            if (
                not file
                or file.startswith(OWN_FOLDERS)
                or function.__module__.partition(".")[0] in KNOWN_PLUGINS
            ):
                continue
            steps = [step for code in reach(function) for step in dis.get_instructions(code)]
            is_own = is_own_file(file)
            can_fail = sets_verdict(steps) or (is_own and raises_over_session(hook, function, steps))
            if can_fail or (is_own and hook in CLOSING_HOOKS and replaces_file(steps)):
                name = os.path.relpath(file, config.rootpath) if is_own else function.__module__
                found.append(SessionHook(f"pytest_{hook}", name, can_fail))
    return max(found, key=lambda each: each.can_fail) if found else None


def session_fixture(config: pytest.Config, items: Sequence[pytest.Item]) -> SessionHook | None:
    """A fixture of the suite's own whose teardown looks at how the whole session went."""
    definitions = {each for item in items for each in internals.fixtures_of(item) if each.scope == "session"}
    for function in (each.func for each in definitions):
        if inspect.isgeneratorfunction(function) and is_own_file(file_of(function)):
            steps = [step for code in reach(function) for step in dis.get_instructions(code)]
            reads_session = "terminalreporter" in (step.argval for step in steps) or names_in(steps) & TOTALS
            if sets_verdict(steps) or (reads_session and raises(steps)):
                return SessionHook(
                    function.__name__, os.path.relpath(file_of(function), config.rootpath), True
                )
    return None


def sets_verdict(steps: list[dis.Instruction]) -> bool:
    """Other than to a plain 0, by which suites excuse an empty session."""
    for at, step in enumerate(steps):
        if step.argval not in VERDICT_ATTRIBUTES:
            continue
        *_, value, owner = [step, step, *(each for each in steps[:at] if each.opname.startswith("LOAD"))]
        # Where a jump arrives in between, the value is only one arm of a conditional expression.
        is_zero = value.argval in (0, "OK") and not owner.is_jump_target
        if (step.opname == "STORE_ATTR" and not is_zero) or value.argval == "setattr":
            return True
    return False


def raises_over_session(hook: str, function: Any, steps: list[dis.Instruction]) -> bool:
    if hook == "cmdline_main":  # A wrapper gets the exit status, and returns it.
        return inspect.isgeneratorfunction(function)
    return raises(steps) and (
        hook in CLOSING_HOOKS or (hook in COLLECTION_HOOKS and compares_count(function))
    )


def raises(steps: list[dis.Instruction]) -> bool:
    has_raise = any(step.opname == "RAISE_VARARGS" and step.arg for step in steps)
    return has_raise or bool(names_in(steps) & {"exit", "_exit", "fail"})


def compares_count(function: Any) -> bool:
    """By its source, since pytest takes the expression of an `assert` apart."""
    try:
        source = "".join(map(inspect.getsource, reach(function)))
    except (OSError, SyntaxError, tokenize.TokenError):
        return False
    return bool(re.search(rf"{COUNT} *[<>=!]|[<>=] *{COUNT}", source))


def replaces_file(steps: list[dis.Instruction]) -> bool:
    names = names_in(steps)
    is_mode = (step.argval in ("w", "wb", "wt", "w+") for step in steps if "CONST" in step.opname)
    return bool(names & {"write_text", "write_bytes", "to_csv"}) or ("open" in names and any(is_mode))


def names_in(steps: list[dis.Instruction]) -> set[str]:
    return {step.argval for step in steps if step.opcode in dis.hasname}


def reach(function: Any) -> Iterator[types.CodeType]:
    """Its code, and that of the functions and methods that it names, short of other installed files."""
    home, seen = file_of(function), set()
    queue = [(function.__code__, function.__globals__)]
    while queue:
        code, names = queue.pop()
        if code in seen or not (code.co_filename == home or is_own_file(code.co_filename)):
            continue
        seen.add(code)
        yield code
        queue += [(each, names) for each in code.co_consts if isinstance(each, types.CodeType)]
        named = [getattr(function, "__self__", None), *(names.get(name) for name in code.co_names)]
        members = [inspect.getattr_static(each, name, None) for each in named for name in code.co_names]
        for each in (*named, *members):
            helper = each.__func__ if type(each) in (staticmethod, classmethod, types.MethodType) else each
            if type(helper) is types.FunctionType:
                queue.append((helper.__code__, helper.__globals__))


def file_of(function: Any) -> str:
    return str(getattr(getattr(function, "__code__", None), "co_filename", ""))


def is_own_file(file: str) -> bool:
    """A conftest.py, or a file that is not installed."""
    is_installed = "-packages/" in file or file.startswith(("<", os.path.dirname(dis.__file__), *OWN_FOLDERS))
    return bool(file) and (not is_installed or os.path.basename(file) == "conftest.py")


def implementations(config: pytest.Config, hook: str) -> list[Any]:
    caller = getattr(config.hook, f"pytest_{hook}", None)
    return [each.function for each in caller.get_hookimpls()] if caller else []
