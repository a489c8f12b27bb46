"""The warm server: gets a worker forked for each job. agent/runners/python_worker.hpp has the conversation.

    server                 chooses and makes the stages, and runs nothing of the suite
      first stage          has imported pytest and `preload`
        conftest stage     has also loaded pytest's plugins and the outermost conftest.py of some files
          import stages    each has imported one more of the slow modules that some files begin with
            worker         runs one job

Any stage may fork a worker. A conftest stage begins as an ordinary worker, and just goes on with its job if
staying would not be safe.
"""

from __future__ import annotations

import contextlib
import os
import signal
import sys
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .conftests import conftests_above, conftests_beside
from .import_graph import Imported, ImportGraph
from .import_guesses import Guesses
from .job import UNSHARED_STATUS, Identity, Job, Request, Task
from .leading_imports import LeadingImports, Surroundings, Wanted
from .link import Link, leave
from .stage import die_like, reap

MOST_STAGES = 16
MOST_RESTARTS = 2  # Beyond that, the cause is likely to be in what all jobs load.
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGKILL)


class ConftestKey(NamedTuple):
    root: str
    conftest: str | None
    args: tuple[str, ...]
    live_output: bool
    identity: Identity


@dataclass(eq=False)
class StageHandle:
    pid: int
    link: Link
    parent: StageHandle | None
    surroundings: Surroundings  # Import stages have those of the stage that they build on.
    key: ConftestKey | None = None
    imported: Imported = field(default_factory=Imported)


class JobEnded(Exception):  # noqa: N818
    """Has the fields of `Exited`."""


class StageGone(Exception):  # noqa: N818
    pass


class Server:
    def __init__(self, control: Link, pid: int, link: Link, loaded: set[str], warnings: list[str]) -> None:
        """`pid` and `link` are the first stage's, which has `loaded`."""
        self._control, self._warnings = control, warnings
        self._first = StageHandle(pid, link, None, Surroundings(loaded, tuple(sys.path)))
        self._stages = [self._first]  # The one used last comes last.
        self._declined: dict[ConftestKey, list[str] | None] = {}
        self._graph = ImportGraph()
        self._spoilers: set[str] = set()
        self._guesses: Guesses | None = Guesses()
        self._restarts: Counter[ConftestKey | None] = Counter()  # Less the jobs that did share.

    def serve(self) -> None:
        while True:
            job = Job(*self._control.receive_descriptors())
            try:
                job.read_request()
            except (EOFError, ConnectionError):
                leave()
            while self._warnings:
                job.warn(self._warnings.pop(0))
            ending = self._run(job)
            job.close()
            if job.request.task != Task.LIST:
                self._guesses = None
            while len(self._stages) > MOST_STAGES:
                parents = {stage.parent for stage in self._stages}
                self._retire(next(stage for stage in self._stages if stage not in parents))
            self._tell("Exited", **ending)

    def _run(self, job: Job) -> dict[str, Any]:
        while True:
            try:
                key = conftest_key(job.request)
                stage = self._with_imports(job, key, self._with_conftest(job, key))
                ending = self._reap(stage, self._fork(stage, job))
            except JobEnded as ended:
                return dict(ended.args[0])
            except StageGone:
                continue
            self._stages.remove(stage)
            self._stages.append(stage)
            if stage.imported.modules:
                self._restarts[key] += 1 if ending["status"] == UNSHARED_STATUS << 8 else -1
            return ending

    def _with_conftest(self, job: Job, key: ConftestKey | None) -> StageHandle:
        if key is None or key in self._declined:
            return self._first
        for stage in self._stages:
            if stage.key == key and not stage.imported.modules:
                return stage
        pid, link, kind, facts = self._extend(self._first, job, conftest=key.conftest)
        if kind != "Staged":
            if kind == "Declined":
                self._declined[key] = facts["configured"]
            raise JobEnded(self._reap(self._first, pid))
        loaded = self._first.surroundings.loaded.union(facts["loaded"])
        surroundings = Surroundings(loaded, tuple(facts["path"]), facts["configured"])
        self._stages.append(StageHandle(pid, link, self._first, surroundings, key))
        return self._stages[-1]

    def _with_imports(self, job: Job, key: ConftestKey | None, start: StageHandle) -> StageHandle:
        """The stage that has most of the job's slow imports, and none that the job would not make."""
        request, surroundings = job.request, start.surroundings
        if key in self._declined:
            surroundings = surroundings._replace(configured=self._declined[key])
        may_share = (key or request.task == Task.SCRIPT) and surroundings.configured is not None
        guesses = self._guesses if request.may_share_imports and not request.slow_imports else None
        if not may_share or not (request.slow_imports or guesses) or self._restarts[key] >= MOST_RESTARTS:
            return start
        conftests = [*conftests_above(request), *conftests_beside(request)] if key else []
        while True:
            own = self._spoilers | request.own_imports | (guesses.own if guesses else set())
            leading = LeadingImports(request, surroundings, own)
            wanted = self._graph.unaffected(leading.of_job(conftests), surroundings)
            if guesses and guesses.find_own(wanted):
                continue
            family = [stage for stage in self._stages if stage.key == start.key]
            fitting = self._graph.fitting([stage.imported for stage in family], wanted, leading.path)
            best = max(
                (each for each in family if each.imported in fitting), key=lambda each: each.imported.cost
            )
            slow = guesses.slow(wanted) if guesses else request.slow_imports
            more = self._graph.next_imports(best.imported, wanted, slow)
            if not more or any(each.imported.modules == best.imported.modules + more for each in family):
                return best
            is_guess = guesses is not None and more[-1].name in slow
            if guesses:
                guesses.tried.add(more[-1].name)
            self._import(best, job, more, own=list(own), path=leading.path, is_guess=is_guess)

    def _import(self, parent: StageHandle, job: Job, modules: list[Wanted], **order: Any) -> None:
        names = [each.name for each in modules]
        pid, link, kind, facts = self._extend(parent, job, imports=names, **order)
        if kind == "Staged":
            imported = self._graph.add(parent.imported, modules, **facts)
            job.log(f"---- coord shares {', '.join(names)} from here on ({facts['seconds']:.2f} s)")
            self._stages.append(StageHandle(pid, link, parent, parent.surroundings, parent.key, imported))
            return
        ending = self._reap(parent, pid)
        if kind != "Quick":
            blamed = set(facts.get("modules", ()))
            self._spoilers |= blamed if blamed.intersection(names) else blamed.union(names)
        # The agent has stopped the job. After any other death, the job tries the import itself.
        if os.WIFSIGNALED(ending["status"]) and os.WTERMSIG(ending["status"]) in STOP_SIGNALS:
            raise JobEnded(ending)

    def _extend(self, parent: StageHandle, job: Job, **order: Any) -> tuple[int, Link, str, dict[str, Any]]:
        """Has a child forked that is to stay, and waits for its word. The link is closed unless it stays."""
        ours, theirs = Link.pair()
        with contextlib.closing(theirs):
            pid = self._fork(parent, job, theirs, **order)
        kind, facts = ours.receive()
        if kind != "Staged":
            ours.close()
        return pid, ours, kind, facts

    def _fork(self, stage: StageHandle, job: Job, link: Link | None = None, **order: Any) -> int:
        kind, fields = ask(
            stage,
            [*job.descriptors(), *([link.fileno()] if link else [])],
            "Fork",
            request=job.request.fields,
            **order,
        )
        if not kind:
            self._retire(stage)
            raise StageGone
        self._tell("Forked", **fields)
        return int(fields["pid"])

    def _reap(self, parent: StageHandle, pid: int) -> dict[str, Any]:
        """The death of a stage counts as that of its worker."""
        kind, ending = ask(parent, [], "Reap", pid=pid)
        if kind:
            return ending
        raise JobEnded(self._retire(parent))

    def _retire(self, stage: StageHandle) -> dict[str, Any]:
        stage.link.close()
        self._stages.remove(stage)
        if stage.parent is None:
            die_like(
                reap(stage.pid)["status"]
            )  # Without it there is no server, and the agent has to hear why.
        return ask(stage.parent, [], "Reap", pid=stage.pid)[1] or {"status": signal.SIGKILL}

    def _tell(self, kind: str, **fields: Any) -> None:
        try:
            self._control.send(kind, spare=[os.getpid(), *(each.pid for each in self._stages)], **fields)
        except ConnectionError:
            leave()


def ask(stage: StageHandle, fds: list[int], kind: str, **fields: Any) -> tuple[str, dict[str, Any]]:
    """The answer's kind is empty if the stage is gone."""
    try:
        stage.link.send_descriptors(fds)
        stage.link.send(kind, **fields)
    except OSError:
        return "", {}
    return stage.link.receive()


def conftest_key(request: Request) -> ConftestKey | None:
    # A listing loads every conftest.py, and coverage has to see each import happen.
    # A joined session needs the options that a stage has turned off.
    if request.task != Task.PYTEST or request.coverage or request.is_joined or request.file.startswith(".."):
        return None
    conftest = next(iter(conftests_above(request)), None)
    return ConftestKey(request.root, conftest, tuple(request.args), request.live_output, request.identity)
