"""What a server imports before its first job."""

from __future__ import annotations

import importlib
import os
import sys
from typing import NoReturn

from .fork_safety import end_children, fork_hazard
from .hidden_modules import HiddenModules
from .imports import Arguments
from .model import describe

NOTE = "--note="  # An argument that carries a warning across a restart.
START_FOLDER = os.getcwd()
START_ENVIRONMENT = dict(os.environ)


def import_modules(arguments: list[str]) -> tuple[HiddenModules, list[str]]:
    """Returns the modules and the warnings. If one spoils the process, this starts again without it."""
    hidden = HiddenModules()
    for name in (word for word in arguments if not word.startswith(NOTE)):
        if problem := try_import(name, hidden):
            note = f"{NOTE}{name} is not preloaded, since importing it {problem}"
            restart(len(arguments), [*(word for word in arguments if word != name), note[:2000]])
    hidden.hide()
    return hidden, [word[len(NOTE) :] for word in arguments if word.startswith(NOTE)]


def try_import(name: str, hidden: HiddenModules) -> str | None:
    sys.argv = Arguments(sys.argv)
    uses, references = Arguments.uses, sys.getrefcount(sys.argv)
    try:
        with hidden.recording():
            importlib.import_module(name)
    except BaseException as error:  # Also SystemExit, and pytest's Skipped.
        if Arguments.uses == uses:
            return f"fails ({describe(error)}): correct `preload`"
    if (Arguments.uses, sys.getrefcount(sys.argv)) != (uses, references):
        return "uses sys.argv, which differs from job to job"
    if hazard := fork_hazard():
        return f"{hazard}: a process that has done so cannot be forked"
    return hidden.streams.find_holders()


def restart(replaced: int, arguments: list[str]) -> NoReturn:
    """Runs the same command line with other last arguments, from the same environment and folder."""
    with open("/proc/self/cmdline", "rb") as file:
        command = list(map(os.fsdecode, file.read().split(b"\0")[:-1]))
    end_children()  # They would stay children, and the next import would get the blame.
    os.chdir(START_FOLDER)
    os.execve(sys.executable, [sys.executable, *command[1:-replaced], *arguments], START_ENVIRONMENT)
