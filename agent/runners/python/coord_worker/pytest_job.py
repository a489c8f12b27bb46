"""Starts pytest on a job's files, so that each finds what it would in a session of the whole run."""

from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path

import pytest

from . import pytest_internals as internals
from .conftests import conftests_beside
from .imports import Arguments
from .job import Task
from .model import Outcome, Result
from .pytest_capture import captured, suspend_capture
from .pytest_hooks import configured_packages
from .pytest_listing import Lister
from .pytest_runner import Runner
from .worker import Worker


class FileRunner(Runner):
    """A session on the job's files, with the root folder's view of the configuration."""

    def before_conftests(self, config: pytest.Config) -> None:
        def load(*paths: str) -> None:
            config.known_args_namespace.file_or_dir = list(paths)
            with captured(config, self.job):
                config.pytest_load_initial_conftests(config)

        def load_in_steps() -> None:
            suspend_capture(config)
            self.worker.load_shared(load, lambda: configured_packages(config))
            self.worker.begin_job()
            paths = [member.path for member in self.job.request.members]
            load(*paths)
            own, own_path = sys.modules.get("conftest"), list(sys.path)
            for conftest in conftests_beside(self.job.request):
                # The jobs below a broken one report it.
                with contextlib.suppress(internals.conftest_failure(), pytest.skip.Exception):
                    load(conftest)
            # The job's own folders come first again.
            sys.path.sort(key=lambda folder: folder not in own_path)
            if own:
                sys.modules["conftest"] = own

        internals.instead_of_first_conftests(config, load_in_steps)

    def before_session(self, config: pytest.Config) -> None:
        super().before_session(config)
        paths = list(dict.fromkeys(member.path for member in self.job.request.members))
        self.collect_only(paths)
        config.args = list(dict.fromkeys(argument_for(path, config.rootpath) for path in paths))
        config.option.file_or_dir = paths
        config.option.pyargs = False
        config.option.continue_on_collection_errors |= len(paths) > 1


def argument_for(path: str, rootdir: Path) -> str:
    """The file itself, or a folder above it if pytest would misread or misname the file."""
    argument = Path(path)
    # Outside the rootdir, as with --pyargs, tests are named from the argument on.
    while rootdir not in Path(path).parents and (argument.parent / "__init__.py").exists():
        argument = argument.parent
    while "[" in str(argument) and argument != rootdir:  # It would start a test's parameters.
        argument = argument.parent
    return os.path.relpath(argument) if "[" in str(argument) else str(argument)


def settings_arguments(root: str, paths: list[str]) -> list[str]:
    """The folder below the root that holds all the paths, if any. pytest finds its ini file from there."""
    folder = os.path.commonpath([os.path.normpath(os.path.join(root, path)) for path in paths or ["."]])
    while not os.path.isdir(folder) or "[" in folder.removeprefix(root):
        folder = os.path.dirname(folder)
    return [folder] if folder.startswith(root + os.sep) else []


def run_pytest(worker: Worker) -> None:
    request = worker.job.request
    sys.argv = Arguments([os.path.join(os.path.dirname(pytest.__file__), "__main__.py"), *request.args])
    if request.task == Task.LIST:
        worker.begin_job()
        os.chdir(request.root)
        pytest.main(
            [*settings_arguments(request.root, request.paths), *request.args], plugins=[Lister(worker)]
        )
        status: int = pytest.ExitCode.OK
    else:
        live = ["--capture=no"] if request.live_output else []
        try:
            start = settings_arguments(request.root, request.asked_paths) or [request.root]
            status = pytest.main([*start, *request.args, *live], plugins=[FileRunner(worker)])
        except pytest.skip.Exception as skip:  # By a conftest.py.
            worker.job.report(Result(Outcome.SKIPPED, "pytest.skip", str(skip.msg)))
            return

    job = worker.job
    if job.any_red:
        return
    if not job.collected:
        job.report(
            Result(Outcome.ERROR, "collection", "pytest ended before it had collected; see its arguments")
        )
    elif status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        job.report_status(f"pytest ended with status {int(status)}")
