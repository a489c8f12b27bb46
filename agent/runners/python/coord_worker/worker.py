"""A worker's life, from its request to its exit."""

from __future__ import annotations

import atexit
import contextlib
import faulthandler
import os
import random
import sys
import threading
from typing import Callable

from . import preload as preloading
from .hidden import HiddenModules
from .imports import ImportTimer, settings
from .job import DUMP_SIGNAL, Job, Task
from .model import Outcome, Result, cut
from .server import LIBC, Forker, Link, Server, Stage, flush_streams
from .sharing import Footprint, open_files, opened_since, temporary_paths
from .visibility import hold_masks

CONTROL_FD = CHANNEL_FD = 3
TOKENS_FD = 4


class Worker:
    def __init__(self, job: Job, stage: Stage | None = None, hidden: HiddenModules | None = None) -> None:
        self.job = job  # A stage replaces it in each process that it forks.
        self._stage = stage
        self._hidden = hidden
        self._preloaded = bool(hidden and hidden.modules)
        self._settings = settings()
        self._ended = False
        self._imports: ImportTimer | None = None
        self._files = open_files()
        self._temporary = set(temporary_paths() if stage else ())  # Before pytest's plugins add to them.
        hold_masks(lambda: self.job)
        if hidden and hidden.modules:
            atexit.register(hidden.reveal_all)
            if job.request.task != Task.LIST:
                hidden.on_difference = self._restart_without_preload

    def share_nothing(self, reason: str) -> None:
        """For a job that has to see all of its imports happen."""
        if self._preloaded:
            self._restart_without_preload(f"`preload` is not used, since {reason}")
        if self._stage:
            self._stage.decline()
            self._stage = None

    def _restart_without_preload(self, reason: str) -> None:
        if not self.job.stray and not self._ended:
            self.job.send("Unshared", reason=cut(reason))
            os._exit(0)

    def load_shared(self, load: Callable[[str], None]) -> None:
        """Loads what many jobs have in common. If that may be shared, this returns in a fork for each job."""
        if self._stage is None:
            return
        request, conftest = self.job.request, self._stage.conftest
        footprint, unseeded = Footprint(self._temporary), random.getstate()
        with footprint.watching_exit_handlers(request.root):
            load(conftest or request.path)

        name = os.path.relpath(conftest, request.root) if conftest else "pytest's configuration"
        if hazard := footprint.hazard():
            self.job.warn(f"{name} is loaded anew for each job, since loading it {hazard}")
            self._stage.decline()
            return
        self.job = self._stage.serve(self.job, footprint.new_folders(), seeded=random.getstate() != unseeded)
        self._files = open_files()

    def settle(self) -> None:
        """Called once it is clear that this very process runs the job."""
        self.job.disown_in_forks()
        self._imports = ImportTimer(self.job.request.base, self.job.request.root, self._settings)

    def run(self) -> None:
        request = self.job.request
        if request.live_output:
            sys.stdout.reconfigure(line_buffering=True)  # type: ignore[attr-defined]
        with contextlib.ExitStack() as cleanup:
            try:
                if request.coverage and request.task != Task.LIST:
                    self._measure(cleanup)
                self._run_task()
            except BaseException as error:
                if self.job.stray:
                    raise
                self.job.report(Result.of_exception("exit" if self.job.collected else "collection", error))
        self._ended = True
        self.job.watch_stacks()
        if self._imports and self._imports.slow:
            self.job.queue("Imported", modules=self._imports.slow)
        self.job.send("SessionEnded", poisoned=self.job.poisoned)

    def exit_quickly(self) -> None:
        """Saves taking apart, page by page, all that the server has imported.

        It returns, for an ordinary shutdown, if a file or a GPU is still open: those have a last word.
        """
        if opened_since(self._files):
            return
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        flush_streams()
        LIBC.exit(0)

    def _measure(self, cleanup: contextlib.ExitStack) -> None:
        from .measuring import Measurement

        try:
            cleanup.callback(Measurement(self.job.request).save)
        except ImportError:
            self.job.warn(f"--coverage needs the package `coverage`, which {sys.executable} does not have")

    def _run_task(self) -> None:
        if self.job.request.task == Task.SCRIPT:
            from .script_job import run_script

            run_script(self)
            return
        try:
            import pytest
        except ImportError as error:
            message = f"{sys.executable} cannot import pytest ({error}); install it, or name another `python`"
            self.job.report(Result(Outcome.ERROR, "collection", message))
            return
        if getattr(pytest, "version_tuple", (0,))[0] < 7:
            message = f"coord needs pytest 7 or later, and {sys.executable} has {pytest.__version__}"
            self.job.report(Result(Outcome.ERROR, "collection", message))
            return
        from .pytest_job import run_pytest

        run_pytest(self)


def work() -> None:
    """A cold worker."""
    job = Job(CHANNEL_FD, TOKENS_FD, os.dup(1))
    job.read_request()
    job.adopt()
    if job.request.task != Task.SCRIPT:
        preloading.import_pytest()
    Worker(job).run()


def serve(preload: list[str], for_pytest: bool) -> None:
    # For an import that hangs or crashes. Each worker points these at its own file.
    faulthandler.enable(2)
    faulthandler.register(DUMP_SIGNAL, 2)
    footprint = Footprint(set(temporary_paths()))
    if for_pytest:
        preloading.import_pytest()
    unseeded = random.getstate()
    hidden, warnings = preloading.import_modules(preload)
    forker = Forker(footprint.new_folders(), seeded=random.getstate() != unseeded, hidden=hidden.modules)
    job, stage = Server(Link(CONTROL_FD), forker, warnings).serve()

    worker = Worker(job, stage, hidden)
    worker.run()
    worker.exit_quickly()
