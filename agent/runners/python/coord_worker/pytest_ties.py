"""What ties the tests of a file to each other, and a file to the session of others."""

from __future__ import annotations

import dis
import functools
import os
import re
import types
from collections.abc import Iterator, Sequence
from typing import Any, TypedDict

import pytest

from . import pytest_internals as internals

# They concern their own test alone.
HARMLESS_MARKS = {
    *("filterwarnings", "parametrize", "skip", "skipif", "usefixtures", "xfail"),
    *("anyio", "asyncio", "benchmark", "django_db", "flaky", "forked", "hypothesis", "no_cover", "repeat"),
    *("timeout", "trio"),
}
ORDER_MARKS = {"order", "run", "first", "second", "last", "depends", "incremental"}
# A plugin needs one of these to move or skip a test.
DECIDING_HOOKS = (
    "collection_modifyitems",
    "runtest_protocol",
    "runtest_setup",
    "runtest_call",
    "pyfunc_call",
)
CLOSING_HOOKS = ("sessionfinish", "terminal_summary", "unconfigure")
OWN_FOLDERS = (os.path.dirname(__file__), internals.source_folder())


class SessionTie(TypedDict):
    name: str
    reason: str
    only_once: bool


def tied_by_marks(config: pytest.Config, items: Sequence[pytest.Item]) -> list[list[int]]:
    """Groups of places in `items`."""
    groups: dict[str, list[int]] = {}
    unknown: dict[str, pytest.Item] = {}
    for place, item in enumerate(items):
        for mark in item.iter_markers():
            if mark.name == "xdist_group":
                groups.setdefault(f"group {group_name(mark)}", []).append(place)
            elif mark.name == "dependency" and not marks_all_as_dependencies(config):
                groups.setdefault("dependency", []).append(place)
            elif mark.name not in HARMLESS_MARKS:
                unknown[mark.name] = item
    # Such a mark may well refer to tests that do not have it.
    if any(name in ORDER_MARKS or is_acted_on(config, name, item) for name, item in unknown.items()):
        return [list(range(len(items)))]
    return list(groups.values())


def is_acted_on(config: pytest.Config, mark: str, item: pytest.Item) -> bool:
    functions = [function for hook in DECIDING_HOOKS for function in implementations(config, hook)]
    functions += [each.func for each in internals.fixtures_of(item)]
    files = {function.__code__.co_filename for function in functions if hasattr(function, "__code__")}
    # In a test's own file, the mark's name proves nothing where it only marks.
    pattern = re.compile(rf"(?<!mark\.)\b{re.escape(mark)}\b".encode())
    return any(pattern.search(source_of(file)) for file in files if not file.startswith(OWN_FOLDERS))


def ties_to_other_files(config: pytest.Config, items: Sequence[pytest.Item]) -> list[SessionTie]:
    reasons: dict[str, str] = {}
    has_dependency = hasattr(config.option, "ignore_unknown_dependency")
    orders_session = getattr(config.option, "order_scope", "") in (None, "session")
    for item in items:
        file = item.nodeid.partition("::")[0]
        if has_dependency and marks_all_as_dependencies(config):
            reasons[f"dependency {file}"] = "tests depend on those of other files"
        for mark in item.iter_markers():
            if mark.name == "xdist_group":
                reasons[f"xdist_group {group_name(mark)}"] = f"they share the xdist_group {group_name(mark)}"
            elif mark.name == "dependency" and has_dependency:
                is_wide = mark.kwargs.get("scope") in ("session", "package")
                for name in [
                    mark.kwargs.get("name") or file,
                    *((is_wide and mark.kwargs.get("depends")) or ()),
                ]:
                    reasons[f"dependency {name.partition('::')[0]}"] = "tests depend on those of other files"
            elif mark.name == "order" and orders_session:
                reasons["order"] = "pytest-order sorts their tests together (--order-scope=module would not)"
    return [SessionTie(name=name, reason=reason, only_once=False) for name, reason in reasons.items()]


def unmet_order(config: pytest.Config, items: Sequence[pytest.Item]) -> str | None:
    """A test that is to run before or after one that has no mark, and so is in no session with it."""
    files = {item.path.name for item in items}
    for item in items if hasattr(config.option, "order_scope") else ():
        for mark in item.iter_markers("order"):
            for other in re.findall(
                r"([^/'\s]+\.py)::", repr([mark.kwargs.get("after"), mark.kwargs.get("before")])
            ):
                if other not in files:
                    return (
                        f"{item.nodeid} is ordered against a test of {other}, which runs in another process; "
                        f"select that file too, and give a test of it an `order` mark"
                    )
    return None


def failing_hook_tie(config: pytest.Config) -> SessionTie | None:
    """A hook of the suite's own that can end a session red. It may go by all that the session has seen."""
    for hook in CLOSING_HOOKS:
        for function in own_implementations(config, hook):
            if can_end_red(function.__code__, function.__globals__, set()):
                file = os.path.relpath(function.__code__.co_filename, config.rootpath)
                reason = (
                    f"pytest_{hook} in {file} can fail the session over all their tests. "
                    'If it need not see them all, set `session = "file"`'
                )
                return SessionTie(name=f"judge {file}", reason=reason, only_once=False)
    return None


def can_end_red(code: types.CodeType, names: dict[str, Any], seen: set[types.CodeType]) -> bool:
    seen.add(code)
    values: list[Any] = []  # What the last few instructions have loaded.
    for step in dis.get_instructions(code):
        if step.opname == "STORE_ATTR" and step.argval in ("exitstatus", "testsfailed"):
            if values[-2:-1] not in ([0], ["OK"]):
                return True
        elif (
            step.opname == "RAISE_VARARGS"
            and step.arg
            or step.argval in ("exit", "_exit", "fail")
            and "CONST" not in step.opname
        ):
            return True
        elif step.opname.startswith("LOAD"):
            values.append(step.argval)
    helpers = [getattr(names.get(name), "__code__", None) for name in code.co_names]
    inner = [each for each in (*code.co_consts, *helpers) if isinstance(each, types.CodeType)]
    return any(
        each.co_filename == code.co_filename and each not in seen and can_end_red(each, names, seen)
        for each in inner
    )


def implementations(config: pytest.Config, hook: str) -> list[Any]:
    caller = getattr(config.hook, f"pytest_{hook}", None)
    return [each.function for each in caller.get_hookimpls()] if caller else []


def own_implementations(config: pytest.Config, hook: str) -> Iterator[Any]:
    """Those of a conftest.py, or of a plugin that lies in the project."""
    for function in implementations(config, hook):
        file = getattr(getattr(function, "__code__", None), "co_filename", "")
        inside = file.startswith(f"{config.rootpath}{os.sep}") and "-packages/" not in file
        if (inside or os.path.basename(file) == "conftest.py") and not file.startswith(OWN_FOLDERS):
            yield function


def group_name(mark: Any) -> str:
    return str(mark.args[0] if mark.args else mark.kwargs.get("name", "default"))


def marks_all_as_dependencies(config: pytest.Config) -> bool:
    try:
        return str(config.getini("automark_dependency")).lower() in ("1", "yes", "true", "on", "y", "t")
    except ValueError:  # Without the plugin.
        return False


@functools.cache
def source_of(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""
