"""What a server imports before its first job."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
from importlib.machinery import PathFinder
from typing import NoReturn

from .model import describe
from .sharing import end_children, fork_hazard

NOTE = "--note="  # An argument that carries a warning across a restart.
START_FOLDER = os.getcwd()
START_ENVIRONMENT = dict(os.environ)
START_PATH = list(sys.path)


def import_pytest() -> None:
    """Also what pytest would import in every session. Without pytest, the jobs that need it say so."""
    with contextlib.suppress(ImportError):
        from _pytest.config import default_plugins

        builtin = [f"_pytest.{name}" for name in default_plugins]
        for name in ["pytest", "pdb", "unittest", "coord_worker.pytest_job", *builtin]:
            importlib.import_module(name)


def import_modules(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Returns the modules and the warnings. If one spoils the process, this starts again without it."""
    modules = [word for word in arguments if not word.startswith(NOTE)]
    for name in modules:
        try:
            importlib.import_module(name)
            problem = fork_hazard()
            advice = "a process that has done so cannot be forked"
        except BaseException as error:  # Also SystemExit, and pytest's Skipped.
            problem, advice = f"fails ({describe(error)})", "correct `preload`"
        if problem:
            note = f"{NOTE}{name} is not preloaded, since importing it {problem}: {advice}"
            restart(len(arguments), [*(word for word in arguments if word != name), note[:2000]])
    if modules and (rewrite := sys.modules.get("_pytest.assertion.rewrite")):
        # A preload may import a plugin, and `filterwarnings = error` would end every session over that.
        rewrite.AssertionRewritingHook._warn_already_imported = lambda *_: None
    return modules, [word[len(NOTE) :] for word in arguments if word.startswith(NOTE)]


def wrong_copy(modules: list[str]) -> str | None:
    """An error if `sys.path` has come to prefer another copy of a preloaded package."""
    added = [folder for folder in sys.path if folder not in START_PATH]
    for name in (module.partition(".")[0] for module in modules):
        loaded = getattr(sys.modules.get(name), "__file__", None)
        spec = loaded and PathFinder.find_spec(name, added) and PathFinder.find_spec(name)
        if spec and spec.origin and loaded and os.path.realpath(spec.origin) != os.path.realpath(loaded):
            return (
                f"{name} was preloaded from {loaded}, but this file would import {spec.origin}; "
                "remove it from `preload`, or set PYTHONPATH in `env`"
            )
    return None


def restart(replaced: int, arguments: list[str]) -> NoReturn:
    """Runs the same command line with other last arguments, from the same environment and folder."""
    with open("/proc/self/cmdline", "rb") as file:
        command = list(map(os.fsdecode, file.read().split(b"\0")[:-1]))
    end_children()  # They would stay children, and the next import would get the blame.
    os.chdir(START_FOLDER)
    os.execve(sys.executable, [sys.executable, *command[1:-replaced], *arguments], START_ENVIRONMENT)
