"""One job's request and descriptors. agent/runners/worker_protocol.hpp describes the conversation."""

from __future__ import annotations

import contextlib
import faulthandler
import fcntl
import json
import os
import sys
from enum import IntEnum
from io import FileIO
from select import select
from typing import Any, Callable, NamedTuple

from .model import Case, Outcome, Result, cut, file_case, native, utf8

DUMP_SIGNAL = 50
UNSHARED_STATUS = 77  # Tells the server that a worker has sent `Unshared`.
HIGH_FD = 100  # Out of the way of tests that juggle low descriptors.

# Bound now, and FileIO rather than os.write: tests patch the json and os modules.
encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
decode = json.JSONDecoder().decode


class Task(IntEnum):
    PYTEST = 0
    SCRIPT = 1
    GTEST = 2
    LIST = 3


class Scope(IntEnum):
    ALL = 0
    LISTED = 1
    ASK = 2


class Identity(NamedTuple):
    number: int
    workers: int
    run: str


class Member(NamedTuple):
    """A file of the job's session."""

    file: str
    path: str
    selection: dict[str, Any]


class Request:
    """A `WorkerRequest`."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.fields = fields
        self.task = Task(fields["task"])
        self.scope = Scope(fields["scope"])
        self.base = os.path.realpath(native(fields["base"]))
        self.root = os.path.realpath(native(fields["root"]))
        self.members = [self._member(each) for each in (fields, *(fields["companions"] or ()))]
        self.file, self.path, _ = self.members[0]
        self.is_joined = fields["companions"] is not None
        self.may_tie = not self.is_joined and self.task == Task.PYTEST and self.scope != Scope.LISTED
        self.paths = list(map(native, fields["paths"]))
        self.args = list(map(native, fields["args"]))
        self.folder = native(fields["folder"])
        self.tests: list[str] = fields["tests"]
        self.only_first: bool = fields["only_first"]
        self.poison: list[str] = fields["poison"]
        self.coverage: bool = fields["coverage"]
        self.keep_all_output: bool = fields["keep_all_output"]
        self.live_output: bool = fields["live_output"]
        self.partial: bool = fields["partial"]
        self.may_continue: bool = fields["may_continue"]
        self.with_other_pieces: bool = fields["with_other_pieces"]
        self.conftests = [os.path.join(self.root, native(each)) for each in fields["run_scope"]["conftests"]]
        self.asked_ids: list[str] = fields["run_scope"]["ids"]
        self.asked_paths = list(map(native, fields["run_scope"]["paths"]))
        self.rank: int | None = fields["rank"]
        self.may_share_imports = fields["imports"] is not None and not self.coverage
        imports = fields["imports"] if self.may_share_imports else {"slow": (), "own": ()}
        self.slow_imports: set[str] = set(imports["slow"])
        self.own_imports: set[str] = set(imports["own"])
        identity = fields["identity"]
        self.identity = Identity(identity["number"], identity["count"], identity["run"])

    def _member(self, fields: dict[str, Any]) -> Member:
        file = native(fields["file"])
        return Member(file, os.path.normpath(os.path.join(self.root, file)), fields["selection"])


class Job:
    def __init__(self, channel: int, tokens: int, log: int) -> None:
        """Takes over the descriptors."""
        self._channel, self._tokens, self._log = own(channel, "r+"), own(tokens, "r+"), own(log, "w")
        self._stacks: FileIO | None = None
        self._unsent: list[str] = []
        self.collected = False
        self.before_tests: Callable[[], None] = lambda: None
        self.any_red = self.any_passed = self._hid_failure = False
        self.poisoned = False
        self.testing = False
        self.withdrawn = False  # It runs nothing, and how its session ends means nothing.

    def descriptors(self) -> list[int]:
        return [self._channel.fileno(), self._tokens.fileno(), self._log.fileno()]

    def read_request(self) -> None:
        self.request = Request(self.receive())

    def close(self) -> None:
        release(self._channel, self._tokens, self._log)

    def adopt(self) -> None:
        """Makes this process the job's worker."""
        for fd in (1, 2):
            os.dup2(self._log.fileno(), fd)
        self._stacks = own(self.create("stacks", os.O_APPEND), "w")
        self.watch_stacks()

    def abandon(self) -> None:
        """Undoes `adopt`, in a process that will outlive the job."""
        with open(os.devnull, "wb") as nowhere:
            for fd in (1, 2):
                os.dup2(nowhere.fileno(), fd)
        faulthandler.disable()
        faulthandler.unregister(DUMP_SIGNAL)
        if self._stacks:
            release(self._stacks)

    def watch_stacks(self) -> None:
        if self._stacks:
            faulthandler.enable(self._stacks)
            faulthandler.register(DUMP_SIGNAL, self._stacks)

    def create(self, name: str, flags: int = 0) -> int:
        """Opens a file that the agent reads if this process dies."""
        return os.open(os.path.join(self.request.folder, name), os.O_RDWR | os.O_CREAT | flags, 0o600)

    def receive(self) -> dict[str, Any]:
        """The agent never sends a second line before the first is answered."""
        chunks = [b""]
        while not chunks[-1].endswith(b"\n"):
            chunks.append(self._channel.read(1 << 20))
            if not chunks[-1]:
                raise EOFError("the agent has closed the channel")
        fields: dict[str, Any] = decode(b"".join(chunks).decode())
        return fields

    def queue(self, kind: str, **fields: object) -> None:
        """The event goes out with the next one that is sent."""
        self._unsent.append(f'["{kind}",{encode(fields)}]\n')
        if kind in ("ListFixed", "TestEnded") and self.request.rank is not None:
            self.flush()
            self.receive()  # Once all ranks have got this far.

    def send(self, kind: str, **fields: object) -> None:
        self.queue(kind, **fields)
        self.flush()

    def flush(self) -> None:
        self.exit_if_forked_by_test()
        write_all(self._channel, "".join(self._unsent).encode("utf-8", "replace"))
        self._unsent.clear()

    @property
    def is_forked_by_test(self) -> bool:
        """Whether this is a process that a test has forked, and that has come back into the runner."""
        return self._channel.closed

    def exit_if_forked_by_test(self) -> None:
        if self.is_forked_by_test:
            os._exit(0)

    def add_tokens(self, count: int) -> None:
        self._tokens.write(count.to_bytes(8, sys.byteorder))

    def take_token(self) -> bool:
        self.exit_if_forked_by_test()
        return self._tokens.read(8) is not None

    def warn(self, text: str, of_run: bool = False) -> None:
        self.send("Warning", text=cut(text), of_run=of_run)

    def hides_failure_of(self, case: Case) -> bool:
        """A session is not told of a quarantined failure, so that its exit status shows any other cause."""
        return bool(case.get("quarantines"))

    def count_failure(self, case: Case) -> None:
        if self.hides_failure_of(case):
            self._hid_failure = True
        else:
            self.any_red = True

    def report_status(self, ending: str) -> None:
        """For an exit status that no failure explains."""
        failed = "only quarantined tests" if self._hid_failure else "no test"
        self.report(Result(Outcome.ERROR, "exit", f"{failed} failed, but {ending}"))

    def note_failure(self, result: Result) -> None:
        """Before the teardown, in which a rank may wait for the others for ever."""
        if self.request.rank is not None and self.testing and not self.is_forked_by_test:
            self.send("Failing", result=result.fields(with_output=False))

    def withdraw(self, kind: str, **fields: object) -> None:
        if not self.withdrawn:
            self.withdrawn = True
            self.send(kind, **fields)

    def refuse(self, reason: str) -> None:
        """Stops the whole run."""
        self.withdraw("Refused", reason=cut(reason))

    def report(self, result: Result, case: Case | None = None) -> None:
        """A result that is on no list: by default, that of the whole file."""
        if self.withdrawn:
            return
        self.any_red |= result.red
        case = case or file_case(self.request.file)
        if self.request.task == Task.LIST:
            self.send("Refused", reason=cut(result.message.partition("\n")[0]), output=cut(result.text))
        elif self.poisoned:  # It follows from the failure that has been reported.
            self.publish(case, result)
        else:
            self.send("Reported", test=case, result=self.publish(case, result))

    def publish(self, case: Case, result: Result) -> dict[str, Any]:
        """Puts whatever a result has to say into the log, and returns its fields for an event."""
        self.exit_if_forked_by_test()
        if result.red or result.out or result.err:
            failure = (result.text or result.message) if result.red else ""
            parts = [f"---- {result.outcome.name.lower()}: {case['id']}", result.out, result.err, failure]
            self.log("\n".join(part.rstrip("\n") for part in parts if part))
        return result.fields(with_output=self.request.keep_all_output)

    def log(self, line: str) -> None:
        if not self._log.closed:
            write_all(self._log, utf8(line + "\n"))

    def disown_in_forks(self) -> None:
        os.register_at_fork(after_in_child=lambda: release(self._channel, self._tokens))


def own(fd: int, mode: str) -> FileIO:
    """Only `release` closes it. Python 3.9 crashes if it has to warn of an open file late in its shutdown."""
    moved = fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, HIGH_FD)
    os.close(fd)
    return FileIO(moved, mode, closefd=False)


def release(*files: FileIO) -> None:
    for file in files:
        if not file.closed:
            fd = file.fileno()
            file.close()
            with contextlib.suppress(OSError):  # A test may have closed every descriptor.
                os.close(fd)


def write_all(file: FileIO, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        written = file.write(rest)
        if written is None:  # A test has made the log non-blocking.
            select([], [file], [])
        rest = rest[written or 0 :]
