"""The process that runs a job, and what it shares with the server that forked it."""

from __future__ import annotations

import atexit
import os
import random
import threading
from typing import Callable

from .fork_safety import ImportEffects, open_files, opened_since, temporary_paths
from .gpu_masks import hold_masks
from .hidden_modules import HiddenModules
from .imports import ImportTimer, settings
from .job import Job, Task
from .model import cut
from .server import LIBC, Stage, flush_streams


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
        if not self.job.is_forked_by_test and not self._ended:
            self.job.send("Unshared", reason=cut(reason))
            os._exit(0)

    def load_shared(self, load: Callable[[str], None]) -> None:
        """Loads what many jobs have in common. If that may be shared, this returns in a fork for each job."""
        if self._stage is None:
            return
        request, conftest = self.job.request, self._stage.conftest
        effects, unseeded = ImportEffects(self._temporary), random.getstate()
        with effects.watching_exit_handlers(request.root):
            load(conftest or request.path)

        name = os.path.relpath(conftest, request.root) if conftest else "pytest's configuration"
        if hazard := effects.hazard():
            self.job.warn(f"{name} is loaded anew for each job, since loading it {hazard}")
            self._stage.decline()
            return
        self.job = self._stage.serve(self.job, effects.new_folders(), seeded=random.getstate() != unseeded)
        self._files = open_files()

    def begin_job(self) -> None:
        """Called once it is clear that this very process runs the job."""
        self.job.disown_in_forks()
        self._imports = ImportTimer(self.job.request.base, self.job.request.root, self._settings)

    def end_session(self) -> None:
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
