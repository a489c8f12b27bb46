"""The process that runs a job, and what it shares with the server that forked it."""

from __future__ import annotations

import atexit
import os
import random
import threading
from typing import Callable

from .fork_safety import ImportEffects, open_files, opened_since
from .gpu_masks import hold_masks
from .hidden_modules import HiddenModules
from .imports import ImportTimer
from .job import UNSHARED_STATUS, Job, Task
from .model import cut
from .seeds import was_seeded
from .stage import LIBC, ConftestStage, flush_streams
from .temporary_files import temporary_paths


class Worker:
    def __init__(
        self, job: Job, stage: ConftestStage | None = None, hidden: HiddenModules | None = None
    ) -> None:
        self.job = job  # A stage replaces it in each process that it forks.
        self._stage = stage
        self._hidden = hidden or HiddenModules()
        self._has_shared_imports = bool(self._hidden.modules)
        self._ended = False
        self._imports: ImportTimer | None = None
        self._files = open_files()
        self._temporary = set(temporary_paths() if stage else ())  # Before pytest's plugins add to them.
        hold_masks(lambda: self.job)
        self._take_over_hidden()

    def _take_over_hidden(self) -> None:
        if self._hidden.modules:
            atexit.register(self._hidden.reveal_all)  # The last to be registered is the first to run.
            if self.job.request.task != Task.LIST:
                self._hidden.on_difference = self._restart_unshared

    def share_nothing(self, reason: str) -> None:
        """For a job that has to see all of its imports happen."""
        if self._has_shared_imports:
            self._restart_unshared(f"`preload` is not used, since {reason}")
        if self._stage:
            self._stage.decline()
            self._stage = None

    def _restart_unshared(self, reason: str) -> None:
        if not self.job.is_forked_by_test and not self._ended:
            self.job.send("Unshared", reason=cut(reason))
            os._exit(UNSHARED_STATUS)

    def load_shared(self, load: Callable[[str], None], configured: Callable[[], list[str] | None]) -> None:
        """Loads what many jobs have in common. If that may be shared, this returns in a fork for each job.

        `configured` gives the packages that the plugins will use before they import a test file.
        """
        if self._stage is None:
            return
        request, conftest = self.job.request, self._stage.conftest
        effects, unseeded = ImportEffects(self._temporary), random.getstate()
        with effects.watching(request.root):
            load(conftest or request.path)

        name = os.path.relpath(conftest, request.root) if conftest else "pytest's configuration"
        if hazard := effects.hazard():
            self.job.warn(f"{name} is loaded anew for each job, since loading it {hazard}")
            self._stage.decline(configured())
            return
        self.job = self._stage.serve(self.job, effects.saved_files(), was_seeded(unseeded), configured())
        self._files = open_files()
        self._take_over_hidden()

    def begin_job(self) -> None:
        """Called once it is clear that this very process runs the job."""
        self.job.disown_in_forks()
        self.job.before_tests = self._hidden.check_expected
        self._imports = ImportTimer()

    def end_session(self) -> None:
        self._ended = True
        self.job.watch_stacks()
        if self._imports and (self._imports.slow or self._imports.own or self._hidden.slow):
            self.job.queue("Imported", slow=[*self._hidden.slow, *self._imports.slow], own=self._imports.own)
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
