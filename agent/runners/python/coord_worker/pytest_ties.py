"""What ties the tests of a file to each other, and a file to the session of others."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from typing import Any, TypedDict

import pytest

from . import pytest_internals as internals
from .conftests import source_of
from .imports import file_of
from .pytest_hooks import OWN_FOLDERS, SessionHook, implementations, is_own_file
from .pytest_snapshots import uses_snapshots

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


class SessionTie(TypedDict):
    name: str
    reason: str
    only_once: bool


def tied_by_marks(config: pytest.Config, items: Sequence[pytest.Item], dist: str) -> list[list[int]]:
    """Groups of places in `items`. `dist` is the mode that xdist was given."""
    if keeps_file_whole(config, items, dist):
        return [list(range(len(items)))]
    groups: dict[str, list[int]] = {}
    for place, item in enumerate(items):
        if dist == "loadscope":
            groups.setdefault(item.nodeid.partition("[")[0].rpartition("::")[0], []).append(place)
        for mark in item.iter_markers():
            if mark.name == "xdist_group":
                groups.setdefault(f"group {group_name(mark)}", []).append(place)
            elif mark.name == "dependency":
                groups.setdefault("dependency", []).append(place)
    return list(groups.values())


def keeps_file_whole(config: pytest.Config, items: Sequence[pytest.Item], dist: str, path: str = "") -> bool:
    """With a `path`, the marks in that source count even if no test that has them was collected."""
    if dist == "loadfile" or sources_calling_depends():
        return True
    written = re.findall(rb"\bmark\.(\w+)", source_of(path)) if path and items else []
    marks = {name.decode(): items[0] for name in written}
    marks.update((mark.name, item) for item in items for mark in item.iter_markers())
    known = {*HARMLESS_MARKS, "xdist_group", *(() if marks_all_as_dependencies(config) else ["dependency"])}
    # Any other mark may well refer to tests that do not have it.
    return any(
        name in ORDER_MARKS or is_acted_on(config, name, item)
        for name, item in marks.items()
        if name not in known
    )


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
    if callers := sources_calling_depends():
        text = b"".join([*callers, *map(source_of, {str(item.path) for item in items})]).decode(
            errors="replace"
        )
        if re.search(r"""["'](session|package)["']""", text):  # Then any string may name a test.
            for name in re.findall(r"""["']([^"'\n:]+)(?=["']|::)""", text):
                reasons[f"dependency {name}"] = "tests depend on those of other files"
    for item in items:
        file = item.nodeid.partition("::")[0]
        if getattr(config.option, "update_snapshots", False) and uses_snapshots(item):
            reasons["snapshots"] = "two processes that update one file of snapshots would lose some"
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


def unmet_dependency(config: pytest.Config, items: Sequence[pytest.Item], isolates: bool) -> str | None:
    """pytest-dependency would skip a test for good, since what it depends on runs in another process."""
    if getattr(config.option, "ignore_unknown_dependency", True):
        return None
    files = {item.nodeid.partition("::")[0] for item in items}
    for item in items:
        for mark in item.iter_markers("dependency"):
            for other in mark.kwargs.get("depends") or ():
                file = other.partition("::")[0]
                if isolates or (file not in files and (config.rootpath / file).is_file()):
                    return (
                        f"{item.nodeid} depends on {other}, which does not run in its process; select both, "
                        f'with the same `env` and `args` and without `isolate = "test"`'
                    )
    return None


def hook_tie(hook: SessionHook) -> SessionTie:
    deed = "can fail the session" if hook.can_fail else "writes a file"
    reason = (
        f"{hook.name} in {hook.file} {deed} over all their tests. "
        'If it need not see them all, set `session = "file"`'
    )
    return SessionTie(name=f"judge {hook.file}", reason=reason, only_once=False)


def sources_calling_depends() -> list[bytes]:
    """pytest-dependency's `depends()` ties tests as they run, with no mark to show it."""
    if "pytest_dependency" not in sys.modules:
        return []
    files = map(file_of, list(sys.modules.values()))
    sources = (source_of(file) for file in files if is_own_file(file) and file.endswith(".py"))
    return [
        each for each in sources if b"pytest_dependency" in each and re.search(rb"\bdepends(\(| as )", each)
    ]


def group_name(mark: Any) -> str:
    return str(mark.args[0] if mark.args else mark.kwargs.get("name", "default"))


def marks_all_as_dependencies(config: pytest.Config) -> bool:
    try:
        return str(config.getini("automark_dependency")).lower() in ("1", "yes", "true", "on", "y", "t")
    except ValueError:  # Without the plugin.
        return False
