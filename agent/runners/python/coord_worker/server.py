"""The warm server: forks a worker for each job. agent/runners/python_worker.hpp describes the conversation.

    server            has imported pytest and `preload`
      stage           has also loaded pytest's plugins and the outermost conftest.py of some files
        worker        runs one job

A stage begins as an ordinary worker. Having loaded the conftest.py, it forks the real worker and stays for
further jobs. If that would not be safe, it just goes on with its job.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import random
import socket
import sys
from typing import Any, NamedTuple, NoReturn

from .job import Identity, Job, Request, Task, decode, encode
from .seeds import renew_unchosen_seeds

MAX_STAGES = 4
LIBC = ctypes.PyDLL(None)


class StageKey(NamedTuple):
    root: str
    conftest: str | None
    args: tuple[str, ...]
    live_output: bool
    identity: Identity


class Link:
    """The socket between a process that forks workers and the one above it."""

    def __init__(self, fd: int) -> None:
        self._socket = socket.socket(fileno=fd)
        self._socket.set_inheritable(False)
        self._socket.setblocking(True)
        self._lines = self._socket.makefile("rb", buffering=0)

    def close(self) -> None:
        self._lines.close()
        self._socket.close()

    def send(self, kind: str, **fields: Any) -> None:
        self._socket.sendall(encode([kind, fields]).encode() + b"\n")

    def receive(self) -> tuple[str, dict[str, Any]]:
        """The kind is empty once the other end is gone."""
        try:
            line = self._lines.readline()
        except ConnectionError:
            line = b""
        kind, fields = decode(line.decode()) if line.endswith(b"\n") else ("", {})
        return kind, fields

    def send_job(self, job: Job) -> None:
        socket.send_fds(self._socket, [b"j"], job.descriptors())
        self._socket.sendall(encode(job.request.fields).encode() + b"\n")

    def receive_job(self) -> Job:
        """Ends this process if there will be no more."""
        try:
            _, fds, _, _ = socket.recv_fds(self._socket, 1, 3)
        except ConnectionError:
            fds = []
        if not fds:
            leave()
        return Job(*fds)

    def receive_request(self) -> Request:
        with self._socket.makefile("rb") as lines:
            return Request(decode(lines.readline().decode()))


class Forker:
    """Forks workers that find what a fresh process would, after the same imports."""

    def __init__(self, folders: list[str], seeded: bool, hidden: dict[str, Any]) -> None:
        self._folders, self._hidden = folders, hidden
        self._random_state = random.getstate() if seeded else None
        # Otherwise each child's first collection would touch, and so copy, every page.
        gc.freeze()

    def extended(self, folders: list[str], seeded: bool) -> Forker:
        """For a child of this one that has imported more."""
        return Forker([*self._folders, *folders], seeded or self._random_state is not None, self._hidden)

    def fork(self) -> int:
        flush_streams()
        pid = os.fork()
        with contextlib.suppress(OSError):
            os.setpgid(pid, 0)  # On both sides, so that it holds whichever goes on first.
        if pid == 0:
            for folder in self._folders:
                os.makedirs(folder, 0o700, exist_ok=True)
            if self._random_state:
                random.setstate(self._random_state)
            renew_unchosen_seeds(self._hidden)
        return pid


class Stage:
    """A worker's chance to become a stage."""

    def __init__(self, link: Link, conftest: str | None, forker: Forker) -> None:
        self._link, self._forker = link, forker
        self.conftest = conftest

    def decline(self) -> None:
        self._link.send("Declined")
        self._link.close()

    def serve(self, job: Job, folders: list[str], seeded: bool) -> Job:
        """Returns in each worker that it forks, with that worker's job."""
        forker = self._forker.extended(folders, seeded)
        job.abandon()
        while True:
            pid = forker.fork()
            if pid == 0:
                self._link.close()
                job.adopt()
                return job
            job.close()
            self._link.send("Forked", pid=pid)
            self._link.send("Exited", **reap(pid))
            job = self._link.receive_job()
            job.request = self._link.receive_request()


class Helper(NamedTuple):
    pid: int
    link: Link


class Server:
    def __init__(self, control: Link, forker: Forker, warnings: list[str]) -> None:
        self._control, self._forker, self._warnings = control, forker, warnings
        self._stages: dict[StageKey, Helper] = {}  # The one used last comes last.
        self._declined: set[StageKey] = set()

    def serve(self) -> tuple[Job, Stage | None]:
        """Returns in each worker that it forks."""
        while True:
            job = self._control.receive_job()
            try:
                job.read_request()
            except (EOFError, ConnectionError):
                leave()
            while self._warnings:
                job.warn(self._warnings.pop(0))

            key = stage_key(job.request)
            if key in self._declined:
                key = None
            helper = self._hand_over(key, job) if key else None
            if helper is None:
                ours, theirs = (Link(end.detach()) for end in socket.socketpair())
                pid = self._forker.fork()
                if pid == 0:
                    self._close_links(ours, *([] if key else [theirs]))
                    job.adopt()
                    return job, Stage(theirs, key.conftest, self._forker) if key else None
                theirs.close()
                helper = Helper(pid, ours)
                self._tell("Forked", pid=pid)
            job.close()
            self._follow(key, helper)

    def _hand_over(self, key: StageKey, job: Job) -> Helper | None:
        helper = self._stages.pop(key, None)
        if helper:
            try:
                helper.link.send_job(job)
            except ConnectionError:
                retire(helper)
                return None
        return helper

    def _follow(self, key: StageKey | None, helper: Helper) -> None:
        """Passes on what a stage says about one job, or waits for a plain worker."""
        kind, fields = helper.link.receive()
        if key and kind == "Forked":
            self._stages[key] = helper
            self._tell(kind, **fields)
            kind, fields = helper.link.receive()
            if kind == "Exited":
                if len(self._stages) > MAX_STAGES:
                    retire(self._stages.pop(next(iter(self._stages))))
                self._tell(kind, **fields)
                return
            del self._stages[key]
        elif key and kind == "Declined":
            self._declined.add(key)
        self._tell("Exited", **retire(helper))

    def _tell(self, kind: str, **fields: Any) -> None:
        try:
            self._control.send(
                kind, spare=[os.getpid(), *(each.pid for each in self._stages.values())], **fields
            )
        except ConnectionError:
            leave()

    def _close_links(self, *others: Link) -> None:
        for link in (self._control, *others, *(each.link for each in self._stages.values())):
            link.close()


def stage_key(request: Request) -> StageKey | None:
    # A listing loads every conftest.py, and coverage has to see each import happen.
    # A joined session needs the options that a stage has turned off.
    if request.task != Task.PYTEST or request.coverage or request.is_joined or request.file.startswith(".."):
        return None
    folders = request.file.split("/")[:-1]
    paths = (os.path.join(request.root, *folders[:depth], "conftest.py") for depth in range(len(folders) + 1))
    conftest = next(filter(os.path.isfile, paths), None)
    return StageKey(request.root, conftest, tuple(request.args), request.live_output, request.identity)


def retire(helper: Helper) -> dict[str, Any]:
    helper.link.close()
    return reap(helper.pid)


def reap(pid: int) -> dict[str, Any]:
    _, status, usage = os.wait4(pid, 0)
    return {
        "status": status,
        "cpu": usage.ru_utime + usage.ru_stime,
        "peak_memory_bytes": usage.ru_maxrss << 10,
    }


def flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    LIBC.fflush(None)


def leave() -> NoReturn:
    """The exit handlers of what was imported belong to the workers."""
    os._exit(0)
