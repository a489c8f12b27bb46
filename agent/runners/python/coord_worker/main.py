"""The two ways to start: as a cold worker, or as a server that forks warm ones."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import random
import sys

from . import pytest_internals as internals
from .fork_safety import ImportEffects
from .job import DUMP_SIGNAL, Job, Task
from .link import Link
from .model import Outcome, Result
from .preload import import_modules, import_pytest
from .rank import join_group
from .seeds import was_seeded
from .server import Server
from .stage import Stage, fork_group
from .temporary_files import temporary_paths
from .worker import Worker

CONTROL_FD = CHANNEL_FD = 3
TOKENS_FD = 4


def work() -> None:
    """A cold worker."""
    job = Job(CHANNEL_FD, TOKENS_FD, os.dup(1))
    job.read_request()
    run_cold(job)


def work_as_rank(address: str) -> None:
    """One of the cold workers that a wrapper starts."""
    run_cold(join_group(address))


def run_cold(job: Job) -> None:
    job.adopt()
    if job.request.task != Task.SCRIPT:
        import_pytest()
    run(Worker(job))


def serve(preload: list[str], for_pytest: bool) -> None:
    # For an import that hangs or crashes. Each worker points these at its own file.
    faulthandler.enable(2)
    faulthandler.register(DUMP_SIGNAL, 2)
    effects = ImportEffects(set(temporary_paths()))
    if for_pytest:
        import_pytest()
    unseeded = random.getstate()
    hidden, warnings = import_modules(preload)
    ours, theirs = Link.pair()
    control = Link(CONTROL_FD)
    seeded, state = was_seeded(unseeded), random.getstate()
    if pid := fork_group():
        theirs.close()
        Server(control, pid, ours, {*sys.modules, *hidden.modules}, warnings).serve()
    ours.close()
    control.close()
    random.setstate(state)  # A fork draws a new one.
    job, stage = Stage(theirs, hidden, effects.saved_files(), seeded).serve()

    worker = Worker(job, stage, hidden)
    run(worker)
    worker.exit_quickly()


def run(worker: Worker) -> None:
    request = worker.job.request
    if request.live_output:
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[attr-defined]
    with contextlib.ExitStack() as cleanup:
        try:
            if request.coverage and request.task != Task.LIST:
                start_coverage(worker.job, cleanup)
            run_task(worker)
        except BaseException as error:
            job = worker.job  # After a fork, it is another.
            if job.is_forked_by_test:
                raise
            job.report(Result.of_exception("exit" if job.collected else "collection", error))
    worker.end_session()


def start_coverage(job: Job, cleanup: contextlib.ExitStack) -> None:
    from .coverage_data import CoverageRecorder

    try:
        cleanup.callback(CoverageRecorder(job.request).save)
    except ImportError:
        job.warn(f"--coverage needs the package `coverage`, which {sys.executable} does not have")


def run_task(worker: Worker) -> None:
    """Imports only what the task needs, since a job can see what is loaded."""
    if worker.job.request.task == Task.SCRIPT:
        from .script_job import run_script

        run_script(worker)
    elif problem := problem_with_pytest():
        worker.job.report(Result(Outcome.ERROR, "collection", problem))
    else:
        from .pytest_job import run_pytest

        run_pytest(worker)


def problem_with_pytest() -> str | None:
    try:
        import pytest
    except ImportError as error:
        return f"{sys.executable} cannot import pytest ({error}); install it, or name another `python`"
    if internals.is_too_old():
        needed = f"pytest {internals.OLDEST_VERSION} or later"
        return f"coord needs {needed}, and {sys.executable} has {pytest.__version__}"
    return None
