"""A stage is a process that has loaded what several jobs need, and forks on the server's orders.

    server                   stage
    Fork           ->                       with the job's descriptors, and a link if the child is to stay
                   <-        Forked
    Reap           ->
                   <-        Exited

A child with a link loads more and says `Staged` on it, or else `Declined`, `Spoiled` or `Quick`.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import random
import signal
import sys
from typing import Any, NoReturn

from .hidden_modules import HiddenModules
from .import_trial import ImportTrial
from .job import Job, Request
from .link import Link, leave
from .seeds import renew_unchosen_seeds, was_seeded
from .temporary_files import SavedFile

LIBC = ctypes.PyDLL(None)


class Stage:
    def __init__(self, link: Link, hidden: HiddenModules, files: list[SavedFile], seeded: bool) -> None:
        """`files` are those that its imports have made under TMPDIR."""
        self._link, self._hidden, self._files = link, hidden, files
        self._random_state = random.getstate() if seeded else None
        # Otherwise each child's first collection would touch, and so copy, every page.
        gc.freeze()

    def below(self, link: Link, files: list[SavedFile], seeded: bool) -> Stage:
        """For a child of this one that has loaded more."""
        return Stage(link, self._hidden, [*self._files, *files], seeded or self._random_state is not None)

    def serve(self) -> tuple[Job, ConftestStage | None]:
        """Returns in each worker that it or a stage below it forks."""
        while True:
            fds = self._link.receive_descriptors()
            kind, order = self._link.receive()
            if not kind:
                leave()
            if kind == "Reap":
                self._reply("Exited", **reap(order["pid"]))
                continue
            job, link = Job(*fds[:3]), Link(fds[3]) if fds[3:] else None
            if pid := self._fork():
                job.close()
                if link:
                    link.close()
                self._reply("Forked", pid=pid)
                continue
            self._link.close()
            job.request = Request(order["request"])
            job.adopt()
            if link and "imports" in order:
                return self._import(job, link, order).serve()
            return job, ConftestStage(link, order["conftest"], self) if link else None

    def _import(self, job: Job, link: Link, order: dict[str, Any]) -> Stage:
        trial, unseeded = ImportTrial(job, link, self._hidden, order["own"]), random.getstate()
        try:
            facts = trial.run(order["imports"], order["path"], order["is_guess"])
        except KeyboardInterrupt:
            die_like(signal.SIGINT)
        stage = self.below(link, trial.effects.saved_files(), was_seeded(unseeded))
        stage.announce(job, **facts)
        return stage

    def announce(self, job: Job, **facts: Any) -> None:
        """Lets go of the job for which it was made. The server sends that again."""
        flush_streams()
        job.abandon()
        job.close()
        self._reply("Staged", **facts)

    def _reply(self, kind: str, **fields: Any) -> None:
        try:
            self._link.send(kind, **fields)
        except ConnectionError:
            leave()

    def _fork(self) -> int:
        pid = fork_group()
        if pid == 0:
            for file in self._files:
                file.restore()
            if self._random_state:
                random.setstate(self._random_state)
            renew_unchosen_seeds(self._hidden.modules)
        return pid


class ConftestStage:
    """A worker's chance to stay as a stage, once it has loaded pytest's plugins and a conftest.py."""

    def __init__(self, link: Link, conftest: str | None, parent: Stage) -> None:
        self._link, self._parent = link, parent
        self.conftest = conftest

    def decline(self, configured: list[str] | None = None) -> None:
        self._link.send("Declined", configured=configured)
        self._link.close()

    def serve(self, job: Job, files: list[SavedFile], seeded: bool, configured: list[str] | None) -> Job:
        """Returns in each worker that it forks, with that worker's job."""
        stage = self._parent.below(self._link, files, seeded)
        loaded = [*sys.modules, *filter(None, [self.conftest])]
        stage.announce(job, loaded=loaded, path=list(map(str, sys.path)), configured=configured)
        return stage.serve()[0]


def fork_group() -> int:
    """The child leads a process group."""
    flush_streams()
    pid = os.fork()
    with contextlib.suppress(OSError):
        os.setpgid(pid, 0)  # On both sides, so that it holds whichever goes on first.
    return pid


def reap(pid: int) -> dict[str, Any]:
    _, status, usage = os.wait4(pid, 0)
    return {
        "status": status,
        "cpu": usage.ru_utime + usage.ru_stime,
        "peak_memory_bytes": usage.ru_maxrss << 10,
    }


def die_like(status: int) -> NoReturn:
    """Ends this process so that `wait` gives that status."""
    if os.WIFSIGNALED(status):
        with contextlib.suppress(OSError):
            signal.signal(os.WTERMSIG(status), signal.SIG_DFL)
        os.kill(os.getpid(), os.WTERMSIG(status))
    os._exit(os.WEXITSTATUS(status))


def flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    LIBC.fflush(None)
