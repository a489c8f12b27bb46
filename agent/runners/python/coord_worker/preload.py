"""Imports modules for jobs that are still to be forked: `preload` at a server's start, and others later."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import sys
from collections.abc import Iterator
from time import perf_counter
from typing import Any, Callable, NoReturn

from . import pytest_internals as internals
from .fork_safety import ImportEffects, end_children, fork_hazard
from .hidden_modules import HiddenModules
from .import_record import ImportRecord
from .imports import SLOW, Arguments, file_of, is_standard, is_suites
from .job import Request, Task
from .model import describe

NOTE = "--note="  # An argument that carries a warning across a restart.
START_FOLDER = os.getcwd()
START_ENVIRONMENT = dict(os.environ)


def import_modules(arguments: list[str]) -> tuple[HiddenModules, list[str]]:
    """Returns the modules and the warnings. If one spoils the process, this starts again without it."""
    hidden = HiddenModules()
    with hidden.adding():
        for name in (word for word in arguments if not word.startswith(NOTE)):
            if problem := try_import(name, hidden.record):
                note = f"{NOTE}{name} is not preloaded, since importing it {problem}"
                restart(len(arguments), [*(word for word in arguments if word != name), note[:2000]])
    return hidden, [word[len(NOTE) :] for word in arguments if word.startswith(NOTE)]


def import_for_job(
    request: Request,
    hidden: HiddenModules,
    names: list[str],
    own: set[str],
    effects: ImportEffects,
    give_up: Callable[[list[str], str], NoReturn],
) -> dict[str, Any]:
    """Returns what `ImportGraph.add` takes. `own` are modules that are known to spoil the process."""
    record = hidden.record
    start, first = perf_counter(), len(record.new)

    def before_load(name: str) -> None:
        if name in own:
            give_up(record.loading[1:], f"imports {name}")

    def after_slow_load() -> None:
        """Finds the inner module that is to blame. A try for each level would repeat the slow imports."""
        suspects[:] = (suspects or record.loading[1:]) if fork_hazard() else []

    suspects: list[str] = []
    record.before_load, record.after_slow_load = before_load, after_slow_load
    if difference := hidden.difference(set(hidden.modules)):
        give_up(names, f"would show `preload` to jobs that {difference}")
    with hidden.adding(), effects.watching_exit_handlers(request.root):
        for name in names:
            began = perf_counter()
            if problem := try_import(name, record) or effects.hazard():
                give_up(suspects or [name], problem)
            if bound := record.process_bound():
                give_up(bound, "keeps the id or the `__main__` of its process")
            if request.task == Task.PYTEST and uses_pytest(record, record.new[first:], request.base):
                give_up([name], "uses pytest, which is not configured yet")
            if perf_counter() - began >= SLOW:
                hidden.slow.append(name)
        facts = graph_of(record, record.new[first:])
    hidden.expected += names
    return {**facts, "seconds": perf_counter() - start}


def try_import(name: str, record: ImportRecord) -> str | None:
    if not isinstance(sys.argv, Arguments):
        sys.argv = Arguments(sys.argv)
    uses, references = Arguments.uses, sys.getrefcount(sys.argv)
    try:
        with record.recording(), rare_collections():
            importlib.import_module(name)
            if name == "pytest":
                import_pytest()
    except KeyboardInterrupt:  # From the agent.
        raise
    except BaseException as error:  # Also SystemExit, and pytest's Skipped.
        if Arguments.uses == uses:
            return f"fails ({describe(error)})"
    if (Arguments.uses, sys.getrefcount(sys.argv)) != (uses, references):
        return "uses sys.argv, which differs from job to job"
    if hazard := fork_hazard():
        return f"{hazard}: a process that has done so cannot be forked"
    return record.streams.find_holders()


def import_pytest() -> None:
    """Also what pytest would import in every session. Without pytest, the jobs that need it say so."""
    with contextlib.suppress(ImportError):
        for name in ("pytest", "pdb", "coord_worker.pytest_job"):
            importlib.import_module(name)
        internals.import_builtin_plugins()


@contextlib.contextmanager
def rare_collections() -> Iterator[None]:
    """An import makes many objects and little garbage."""
    usual = gc.get_threshold()
    gc.set_threshold(200_000)
    rare = gc.get_threshold()
    yield
    if gc.get_threshold() == rare:
        gc.set_threshold(*usual)


def uses_pytest(record: ImportRecord, names: list[str], base: str) -> bool:
    importers = (name for name in names if "pytest" in record.imports.get(name, ()))
    return any(is_suites(file_of(sys.modules.get(name)), base) for name in importers)


def graph_of(record: ImportRecord, names: list[str]) -> dict[str, Any]:
    imports = {name: list(sys.modules.keys() & record.imports.get(name, ())) for name in names}
    packages: dict[str, set[str]] = {}
    for name, others in imports.items():
        packages.setdefault(name.partition(".")[0], set()).update(each.partition(".")[0] for each in others)
    standard = {
        name for name in set(packages).union(*packages.values()) if is_standard(sys.modules.get(name))
    }
    return {
        "imports": imports,
        "packages": {name: list(others - standard) for name, others in packages.items()},
        "setters": [name.partition(".")[0] for name in record.variables_set],
    }


def restart(replaced: int, arguments: list[str]) -> NoReturn:
    """Runs the same command line with other last arguments, from the same environment and folder."""
    with open("/proc/self/cmdline", "rb") as file:
        command = list(map(os.fsdecode, file.read().split(b"\0")[:-1]))
    end_children()  # They would stay children, and the next import would get the blame.
    os.chdir(START_FOLDER)
    os.execve(sys.executable, [sys.executable, *command[1:-replaced], *arguments], START_ENVIRONMENT)
