"""Runs some tests of one file, in a given order: select_tests.py IDS.json pytest|script FILE [ARGUMENT...]

Ids are matched after collection, so any id works, whatever pytest would make of it on a command line.
"""

from __future__ import annotations

import contextlib
import json
import os
import runpy
import sys
import unittest
from collections.abc import Iterator
from typing import Any, Callable


def within_file(test_id: str) -> str:
    return test_id.partition("::")[2]


def pick(ids: list[str], found: dict[str, Any], error: Callable[[str], BaseException]) -> list[Any]:
    """An id that is no test's covers what continues it: a class its tests, a test its parameters."""
    picked: list[Any] = []
    for test_id in ids:
        name = within_file(test_id)
        names = [name] if name in found else [n for n in found if n.startswith((name + "::", name + "["))]
        if not names:
            raise error(f"{test_id} is not among the {len(found)} tests that its file has here")
        picked += (found[each] for each in names)
    return picked


def pytest_plugin(ids: list[str]) -> object:
    import pytest

    def without_xdist(config: Any) -> Iterator[None]:
        if hasattr(config.option, "numprocesses"):
            config.option.numprocesses, config.option.dist = 0, "no"
        yield

    def select(session: Any) -> None:
        if not session.testsfailed:
            found = {within_file(item.nodeid): item for item in session.items}
            session.items[:] = pick(ids, found, pytest.UsageError)

    class Selection:
        pytest_cmdline_main = staticmethod(pytest.hookimpl(hookwrapper=True)(without_xdist))
        pytest_collection_finish = staticmethod(pytest.hookimpl(tryfirst=True)(select))

    return Selection()


def unittest_cases(suite: Any) -> Iterator[tuple[str, unittest.TestCase]]:
    if isinstance(suite, unittest.TestCase):
        owner = type(suite)
        name = suite.id().removeprefix(f"{owner.__module__}.{owner.__qualname__}.")
        yield f"{owner.__name__}::{name}", suite
    else:
        for inner in suite:
            yield from unittest_cases(inner)


def narrow_first_session(ids: list[str]) -> None:
    """Whether pytest or unittest starts it. Sessions that the tests start are left alone."""
    undo = contextlib.ExitStack()

    def intercept(owner: Any, name: str, adapter: Callable[..., Any]) -> None:
        plain = getattr(owner, name)

        def once(*arguments: Any, **options: Any) -> Any:
            undo.close()
            return adapter(plain, *arguments, **options)

        setattr(owner, name, once)
        undo.callback(setattr, owner, name, plain)

    def narrowed(suite: Any) -> unittest.TestSuite:
        return unittest.TestSuite(pick(ids, dict(unittest_cases(suite)), SystemExit))

    def run_program(plain: Any, program: Any) -> Any:
        program.test = narrowed(program.test)
        return plain(program)

    def prepare(plain: Any, args: Any = None, plugins: Any = None, **options: Any) -> Any:
        return plain(args, [*(plugins or ()), pytest_plugin(ids)], **options)

    intercept(unittest.TestProgram, "runTests", run_program)
    intercept(unittest.TextTestRunner, "run", lambda plain, runner, suite: plain(runner, narrowed(suite)))
    with contextlib.suppress(ImportError):
        import _pytest.config

        intercept(_pytest.config, "_prepareconfig", prepare)


def main() -> None:
    _, ids_file, runner, file, *arguments = sys.argv
    sys.path[0] = os.getcwd() if runner == "pytest" else os.path.dirname(os.path.realpath(file))
    with open(ids_file, encoding="utf-8") as stream:
        narrow_first_session(json.load(stream))
    if runner == "pytest":
        sys.argv[1:] = [file, *arguments]
        runpy.run_module("pytest", run_name="__main__", alter_sys=True)
    else:
        sys.argv[:] = [file, *arguments]
        runpy.run_path(file, run_name="__main__")


if __name__ == "__main__":
    main()
