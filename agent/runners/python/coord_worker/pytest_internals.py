"""All that coord uses of pytest's private API, or that depends on pytest's version.

Importing this does not import pytest, since a script job must not find it loaded.
"""

from __future__ import annotations

import functools
import importlib
import os
import sys
import types
from typing import TYPE_CHECKING, Any, Callable

if TYPE_CHECKING:
    import pytest

OLDEST_VERSION = 7
# pytest.main() and pytest.console_main() both pass through this function, however they were imported.
START_MODULE, START_FUNCTION = "_pytest.config", "_prepareconfig"
SKIP_EXCEPTION = ("_pytest.outcomes", "Skipped")


def is_too_old() -> bool:
    return bool(getattr(sys.modules["pytest"], "version_tuple", (0,))[0] < OLDEST_VERSION)


def source_folder() -> str:
    return os.path.dirname(str(sys.modules["_pytest"].__file__))


def import_builtin_plugins() -> None:
    for name in importlib.import_module("_pytest.config").default_plugins:
        importlib.import_module(f"_pytest.{name}")


def conftest_failure() -> Any:
    """The class of what a broken conftest.py raises."""
    return sys.modules["_pytest.config"].ConftestImportFailure


def compile_expression(text: str) -> Any:
    """For `-k` and `-m`. None if pytest is not loaded."""
    module = sys.modules.get("_pytest.mark.expression")
    return module and module.Expression.compile(text)


def keyword_matcher(item: pytest.Item) -> Any:
    return sys.modules["_pytest.mark"].KeywordMatcher.from_item(item)


def mark_matcher(item: pytest.Item) -> Any:
    matcher = sys.modules["_pytest.mark"].MarkMatcher
    if hasattr(matcher, "from_markers"):  # pytest 8.3 and later.
        return matcher.from_markers(item.iter_markers())
    return matcher.from_item(item)


def fixtures_of(item: pytest.Item) -> list[Any]:
    definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    return [each for overrides in definitions.values() for each in overrides]


class WatchedFinalizer:
    def __init__(self, finalize: Callable[[], object], on_error: Callable[[], None]) -> None:
        self.finalize, self._on_error = finalize, on_error

    def __call__(self) -> None:
        __tracebackhide__ = True
        try:
            self.finalize()
        except BaseException:
            self._on_error()
            raise


def on_shared_teardown_error(item: pytest.Item, on_error: Callable[[], None]) -> None:
    """For all that is set up above the item. A report cannot tell: pytest 7 keeps only the first error."""
    for node, (finalizers, _) in item.session._setupstate.stack.items():
        if node is not item:
            finalizers[:] = [
                each if isinstance(each, WatchedFinalizer) else WatchedFinalizer(each, on_error)
                for each in finalizers
            ]


def nodes_set_up(session: pytest.Session) -> list[tuple[Any, list[Any]]]:
    """Each with its finalizers."""
    return [(node, finalizers) for node, (finalizers, _) in session._setupstate.stack.items()]


def object_of(node: Any) -> object:
    """Its class or module, if it has one. `obj` would import a file."""
    return getattr(node, "_obj", None)


def finalizers_of(fixture: Any) -> list[Any]:
    finalizers: list[Any] = fixture._finalizers
    return finalizers


def is_of_pytest(function: object) -> bool:
    return str(getattr(function, "__module__", "")).startswith("_pytest.")


def is_own_finalizer(finalizer: Any) -> bool:
    """Whether it runs no code of the suite or a plugin, other than by finishing another fixture."""
    if isinstance(finalizer, WatchedFinalizer):
        finalizer = finalizer.finalize
    function = finalizer.func if isinstance(finalizer, functools.partial) else finalizer
    callers = ("_teardown_yield_fixture", "_call_with_optional_argument")
    return is_of_pytest(function) and getattr(function, "__name__", "") not in callers


def set_ini(config: pytest.Config, name: str, value: str) -> None:
    config._inicache[name] = value


def instead_of_first_conftests(config: pytest.Config, action: Callable[[], None]) -> None:
    """No hook runs between the other plugins' preparations and the first conftest.py."""
    manager: Any = config.pluginmanager

    def replacement(*_: object, **__: object) -> None:
        del manager._set_initial_conftests
        action()

    manager._set_initial_conftests = replacement


def open_log_file_with(opener: Callable[[str, str], Any]) -> None:
    """It gets the path and the mode. Sessions that tests start themselves are left alone."""
    handler = sys.modules["_pytest.logging"]._FileHandler

    def open_once(self: Any) -> Any:
        del handler._open
        return opener(self.baseFilename, self.mode)

    handler._open = open_once


def ignore_broken_conftests(config: pytest.Config, errors: list[Any]) -> None:
    manager: Any = config.pluginmanager
    import_conftest = manager._importconftest

    def import_or_pass(*args: object, **kwargs: object) -> object:
        try:
            return import_conftest(*args, **kwargs)
        except (conftest_failure(), sys.modules["pytest"].skip.Exception) as error:
            if isinstance(error, conftest_failure()):
                errors.append(error)
            return types.ModuleType("conftest")

    manager._importconftest = import_or_pass


def captured_descriptors(config: pytest.Config) -> dict[str, Any]:
    """By the stream's name. Each has `tmpfile`, `targetfd` and `targetfd_save`."""
    capture = getattr(config.pluginmanager.get_plugin("capturemanager"), "_global_capturing", None)
    streams = {"stdout": getattr(capture, "out", None), "stderr": getattr(capture, "err", None)}
    return {name: stream for name, stream in streams.items() if hasattr(stream, "targetfd_save")}


def on_unittest_failure(item: Any, hear: Callable[[BaseException], None]) -> None:
    """The item of a `TestCase` is also the result object that unittest reports to."""

    def add_listener(name: str) -> None:
        add = getattr(item, name)

        def add_and_tell(test: object, error: Any, **options: Any) -> None:
            add(test, error, **options)
            hear(error[1])

        setattr(item, name, add_and_tell)

    for name in ("addFailure", "addError"):
        if hasattr(item, name):
            add_listener(name)
