"""Tries slow imports in a process that is to stay as a stage, and ends it if later jobs could tell."""

from __future__ import annotations

import atexit
import contextlib
import signal
import sys
from time import perf_counter
from typing import Any, NoReturn

from .fork_safety import ImportEffects
from .hidden_modules import HiddenModules
from .imports import SLOW, file_of, is_standard, is_standard_name, is_suites
from .job import Job, Task
from .link import Link, leave
from .model import describe
from .preload import try_import
from .standard_library import StandardLibrary
from .temporary_files import temporary_paths

EXIT_SECONDS = 5


class ImportTrial:
    def __init__(self, job: Job, link: Link, hidden: HiddenModules, own: list[str]) -> None:
        """`own` are the modules that are known to spoil a process."""
        self._job, self._link, self._hidden, self._own = job, link, hidden, set(own)
        self._record = hidden.record
        self._first = len(self._record.new)
        self._suspects: list[str] = []
        self._patchers: list[str] = []
        self._logging = root_logger_state()
        self.effects = ImportEffects(set(temporary_paths()))
        self._record.before_load, self._record.after_load = self._before_load, self._after_load

    def run(self, names: list[str], path: list[str], is_guess: bool) -> dict[str, Any]:
        """Imports with the job's `sys.path`. Returns what `ImportGraph.add` takes.

        A guess is kept only if the last module is slow: a quick one would bar the jobs that lack it.
        """
        start, own_path = perf_counter(), list(sys.path)
        sys.path[:] = path
        try:
            if difference := self._hidden.difference(set(self._hidden.modules)):
                self._give_up(names, f"would show other shared modules to jobs that {difference}")
            with self._hidden.adding(), self.effects.watching(self._job.request.root):
                for name in names:
                    self._import(name)
                facts = self._graph()
        except Exception as error:  # It must not reach pytest, whose frames may be above this one.
            self._give_up(names, f"upsets coord ({describe(error)})")
        if is_guess and names[-1] not in self._hidden.slow:
            self._leave("Quick")
        sys.path[:] = own_path
        self._hidden.expected += names
        return {**facts, "seconds": perf_counter() - start}

    def _import(self, name: str) -> None:
        self._record.forget_askers()
        self._library = StandardLibrary()
        start, is_pytest = perf_counter(), self._job.request.task == Task.PYTEST
        if problem := try_import(name, self._record) or self.effects.hazard():
            self._give_up(self._suspects or [name], problem)
        if loading := self._record.process_bound():
            self._give_up(loading, "keeps the id or the `__main__` of its process")
        if not is_pytest and (loading := self._record.job_bound):
            self._give_up(loading, "looks for the script or its test framework")
        if is_pytest and self._suite_uses_pytest():
            self._give_up([name], "uses pytest, which is not configured yet")
        # While pytest collects, its own handlers make `basicConfig` do nothing.
        if is_pytest and root_logger_state() != self._logging:
            self._give_up([name], "configures the root logger")
        self._note_patch(name)
        if perf_counter() - start >= SLOW:
            self._hidden.slow.append(name)

    def _before_load(self, name: str) -> None:
        if name in self._own:
            self._give_up(self._record.loading[1:], f"imports {name}")
        if is_package(name):
            self._note_patch(self._record.loading[-1])

    def _after_load(self, name: str, seconds: float) -> None:
        self._library.note(name)
        if is_package(name):
            self._note_patch(name)
        if seconds >= SLOW:
            self._hidden.slow += [name] if is_package(name) else []
            self._find_suspects()

    def _note_patch(self, module: str) -> None:
        if self._library.was_patched():
            self._patchers.append(module)

    def _find_suspects(self) -> None:
        """The inner module that is to blame. A try for each level would repeat the slow imports."""
        if not self.effects.hazard():
            self._suspects = []
        elif not self._suspects:
            self._suspects = self._record.loading[1:]

    def _suite_uses_pytest(self) -> bool:
        record, base = self._record, self._job.request.base
        importers = (name for name in record.new[self._first :] if "pytest" in record.imports.get(name, ()))
        return any(is_suites(file_of(sys.modules.get(name)), base) for name in importers)

    def _graph(self) -> dict[str, Any]:
        record = self._record
        names = record.new[self._first :]
        imports = {name: list(sys.modules.keys() & record.imports.get(name, ())) for name in names}
        packages: dict[str, set[str]] = {}
        for name, others in imports.items():
            packages.setdefault(name.partition(".")[0], set()).update(
                each.partition(".")[0] for each in others
            )
        known = set(packages).union(*packages.values())
        standard = {name for name in known if is_standard(sys.modules.get(name))}
        return {
            "imports": imports,
            "packages": {name: list(others - standard) for name, others in packages.items()},
            "setters": [change.module.partition(".")[0] for change in record.variables_set],
            "patchers": list({name.partition(".")[0] for name in self._patchers} - standard),
        }

    def _give_up(self, spoilers: list[str], reason: str) -> NoReturn:
        with contextlib.suppress(BaseException):
            self._job.log(f"---- coord does not share {', '.join(spoilers)}: importing it {reason}")
        self._leave("Spoiled", modules=spoilers)

    def _leave(self, kind: str, **facts: Any) -> NoReturn:
        """The job will make the imports itself, and must not meet what this try has left."""
        for number in (signal.SIGINT, signal.SIGALRM):
            signal.signal(number, signal.SIG_DFL)
        signal.alarm(EXIT_SECONDS)
        with contextlib.suppress(BaseException):
            self._link.send(kind, **facts)
            self.effects.end_processes()
            self._hidden.reveal_all()
            atexit._run_exitfuncs()
            self.effects.remove_files()
        leave()


def is_package(name: str) -> bool:
    """Whether it is a top-level name, and not of the standard library."""
    return "." not in name and not is_standard_name(name)


def root_logger_state() -> tuple[list[object], int] | None:
    root = getattr(sys.modules.get("logging"), "root", None)
    return root and (list(root.handlers), root.level)
