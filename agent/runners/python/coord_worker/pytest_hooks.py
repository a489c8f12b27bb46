"""Reads the code of hooks, to find those that need to see the tests of all files."""

from __future__ import annotations

import contextlib
import dis
import inspect
import linecache
import os
import re
import types
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, cast

import pytest

from . import pytest_internals as internals
from .opening import EARLY_HOOK, opening_of

OWN_FOLDERS = (os.path.dirname(__file__), internals.source_folder())
CLOSING_HOOKS = ("runtestloop", "sessionfinish", "terminal_summary", "unconfigure")
COLLECTION_HOOKS = ("collection_modifyitems", "collection_finish")
OTHER_HOOKS = (
    *("cmdline_main", "warning_recorded"),
    *("runtest_protocol", "runtest_teardown", "runtest_makereport", "runtest_logreport", "runtest_logfinish"),
)
COUNT = r"len\((\w+\.)?items\)"
COMPARES_COUNT = re.compile(rf"{COUNT} *[<>=!]|[<>=] *{COUNT}")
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
        for function in filter(is_third_party, implementations(config, hook)):
            if (can_fail := can_fail_session(hook, function)) is not None:
                file = file_of(function)
                name = os.path.relpath(file, config.rootpath) if is_own_file(file) else function.__module__
                found.append(SessionHook(f"pytest_{hook}", name, can_fail))
    return max(found, key=lambda each: each.can_fail) if found else None


def can_fail_session(hook: str, function: Any) -> bool | None:
    """False if it only replaces a file, and None if it does neither."""
    is_own = is_own_file(file_of(function))
    codes = reach(function)
    # Taking code apart is slow, and most hooks give no cause for it.
    words = {word for code in codes for word in (*code.co_names, *code.co_consts) if isinstance(word, str)}
    may_raise = is_own and (
        hook in (*CLOSING_HOOKS, "cmdline_main") or (hook in COLLECTION_HOOKS and compares_count(codes))
    )
    if not may_raise and words.isdisjoint(VERDICT_ATTRIBUTES):
        return None
    steps = steps_of(function)
    # A wrapper of `cmdline_main` gets the exit status, and returns it.
    fails = inspect.isgeneratorfunction(function) if hook == "cmdline_main" else raises(steps)
    if sets_verdict(steps) or (may_raise and fails):
        return True
    return False if is_own and hook in CLOSING_HOOKS and replaces_file(steps) else None


def session_fixture(config: pytest.Config, items: Sequence[pytest.Item]) -> SessionHook | None:
    """A fixture of the suite's own whose teardown looks at how the whole session went."""
    definitions = {each for item in items for each in internals.fixtures_of(item) if each.scope == "session"}
    for function in (each.func for each in definitions):
        if inspect.isgeneratorfunction(function) and is_own_file(file_of(function)):
            steps = steps_of(function)
            reads_session = "terminalreporter" in (step.argval for step in steps) or names_in(steps) & TOTALS
            if sets_verdict(steps) or (reads_session and raises(steps)):
                return SessionHook(
                    function.__name__, os.path.relpath(file_of(function), config.rootpath), True
                )
    return None


def configured_packages(config: pytest.Config) -> list[str] | None:
    """The other packages that plugins use as they set a session up. None if one of the suite's does more."""
    packages = set()
    for hook in filter(EARLY_HOOK.fullmatch, vars(config.pluginmanager.hook)):
        for function in filter(is_third_party, implementations(config, hook.removeprefix("pytest_"))):
            if is_own_file(file_of(function)):
                if function.__qualname__ != hook or not opening_of(file_of(function)).has_harmless_hooks:
                    return None
            elif hook != "pytest_addoption":
                packages |= packages_in(function) - {function.__module__.partition(".")[0]}
    return list(packages - {"pytest", "_pytest", "pluggy"})


def packages_in(function: Any) -> set[str]:
    steps = steps_of(function)
    named = [function.__globals__.get(name) for name in names_in(steps)]
    modules = [each.__name__ for each in named if isinstance(each, types.ModuleType)]
    modules += [each.__module__ for each in named if isinstance(each, (types.FunctionType, type))]
    modules += [step.argval for step in steps if step.opname == "IMPORT_NAME"]
    return {name.partition(".")[0] for name in modules if name}


def is_third_party(function: Any) -> bool:
    """Neither coord's nor pytest's, nor of a plugin that is known to be no trouble."""
    file = file_of(function)
    return bool(file) and not (
        file.startswith(OWN_FOLDERS) or function.__module__.partition(".")[0] in KNOWN_PLUGINS
    )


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


def raises(steps: list[dis.Instruction]) -> bool:
    has_raise = any(step.opname == "RAISE_VARARGS" and step.arg for step in steps)
    return has_raise or bool(names_in(steps) & {"exit", "_exit", "fail"})


def compares_count(codes: list[types.CodeType]) -> bool:
    """By their source, since pytest takes the expression of an `assert` apart."""
    for code in codes:
        last = max((line or 0 for _, line in dis.findlinestarts(code)), default=0)
        source = "".join(linecache.getlines(code.co_filename)[code.co_firstlineno - 1 : last])
        if COMPARES_COUNT.search(source):
            return True
    return False


def replaces_file(steps: list[dis.Instruction]) -> bool:
    names = names_in(steps)
    is_mode = (step.argval in ("w", "wb", "wt", "w+") for step in steps if "CONST" in step.opname)
    return bool(names & {"write_text", "write_bytes", "to_csv"}) or ("open" in names and any(is_mode))


def names_in(steps: list[dis.Instruction]) -> set[str]:
    return {step.argval for step in steps if step.opcode in dis.hasname}


def steps_of(function: Any) -> list[dis.Instruction]:
    return [step for code in reach(function) for step in dis.get_instructions(code)]


def reach(function: Any) -> list[types.CodeType]:
    """Its code, and that of the functions and methods that it names, short of other installed files."""
    home, owner = file_of(function), getattr(function, "__self__", None)
    found: dict[types.CodeType, None] = {}
    queue = [(function.__code__, function.__globals__)]
    while queue:
        code, names = queue.pop()
        if code in found or not (code.co_filename == home or is_own_file(code.co_filename)):
            continue
        found[code] = None
        queue += [(each, names) for each in code.co_consts if isinstance(each, types.CodeType)]
        named = [each for each in (owner, *map(names.get, code.co_names)) if each is not None]
        members = [space.get(name) for each in named for space in namespaces(each) for name in code.co_names]
        for each in (*named, *members):
            helper = each.__func__ if type(each) in (staticmethod, classmethod, types.MethodType) else each
            if type(helper) is types.FunctionType:
                queue.append((helper.__code__, helper.__globals__))
    return list(found)


def namespaces(owner: object) -> Iterator[Mapping[str, Any]]:
    """Where its attributes are, without running any of its code."""
    with contextlib.suppress(AttributeError):
        yield object.__getattribute__(owner, "__dict__")
    kind = cast(type, owner) if issubclass(type(owner), type) else type(owner)
    yield from map(vars, kind.__mro__[:-1])


def file_of(function: Any) -> str:
    return str(getattr(getattr(function, "__code__", None), "co_filename", ""))


def is_own_file(file: str) -> bool:
    """A conftest.py, or a file that is not installed."""
    is_installed = "-packages/" in file or file.startswith(("<", os.path.dirname(dis.__file__), *OWN_FOLDERS))
    return bool(file) and (not is_installed or os.path.basename(file) == "conftest.py")


def implementations(config: pytest.Config, hook: str) -> list[Any]:
    caller = getattr(config.pluginmanager.hook, f"pytest_{hook}", None)
    return [each.function for each in caller.get_hookimpls()] if caller else []
