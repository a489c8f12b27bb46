"""What a server imports before its first job, and how any module is imported for jobs to come."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import sys
from collections.abc import Iterator
from typing import NoReturn

from . import pytest_internals as internals
from .fork_safety import end_children, fork_hazard
from .hidden_modules import HiddenModules
from .import_record import ImportRecord
from .imports import Arguments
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


def try_import(name: str, record: ImportRecord) -> str | None:
    if not isinstance(sys.argv, Arguments):
        sys.argv = Arguments(sys.argv)
    uses, references = Arguments.uses, sys.getrefcount(sys.argv)
    try:
        with record.recording(), rare_collections():
            __import__(name)  # A warning that is meant for the importer then names this file.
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
    gc.set_threshold(2_000_000)
    rare = gc.get_threshold()
    yield
    if gc.get_threshold() == rare:
        gc.set_threshold(*usual)


def restart(replaced: int, arguments: list[str]) -> NoReturn:
    """Runs the same command line with other last arguments, from the same environment and folder."""
    with open("/proc/self/cmdline", "rb") as file:
        command = list(map(os.fsdecode, file.read().split(b"\0")[:-1]))
    end_children()  # They would stay children, and the next import would get the blame.
    os.chdir(START_FOLDER)
    os.execve(sys.executable, [sys.executable, *command[1:-replaced], *arguments], START_ENVIRONMENT)
