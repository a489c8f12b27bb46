"""Notes what imports load, read and set, so that a job can be given the effects of just some of them."""

from __future__ import annotations

import builtins
import contextlib
import os
import sys
import warnings
from collections.abc import Iterator
from importlib.util import resolve_name
from itertools import takewhile
from time import perf_counter
from types import CodeType
from typing import Any, Callable, NamedTuple

from .imports import Loader, is_standard_file, unseen, wrap_imports
from .streams import StreamTracker

SHOW_ALL = ("always", None, Warning, None, 0)
FRAMEWORKS = {"pytest", "_pytest", "unittest"}


class Variable(NamedTuple):
    module: str
    name: str
    value: str | None


class Folder(NamedTuple):
    module: str
    path: str
    goes_first: bool


class ImportRecord:
    def __init__(self) -> None:
        self.new: list[str] = []  # In the order in which their imports began.
        self.imports: dict[str, set[str]] = {}  # What the import of each module brings with it.
        self.attached_later: set[str] = set()  # Submodules that the import of their parent does not load.
        self.variables_read: set[str] = set()
        self.variables_set: list[Variable] = []
        self.folders_added: list[Folder] = []  # To `sys.path`.
        # A module that looks for the script or a framework, and its importers.
        self.job_bound: list[str] = []
        self.warnings: list[tuple[str, Any]] = []  # Each is a filter that a module added, or a warning.
        self.streams = StreamTracker()
        self.loading = [""]
        self.before_load: Callable[[str], None] = lambda name: None
        self.after_load: Callable[[str, float], None] = lambda name, seconds: None
        self._askers: list[tuple[list[str], dict[str, Any]]] = []
        self._known: set[str] = set()
        self._path: list[str] = []
        self._filters: list[Any] = []
        self._issued: list[warnings.WarningMessage] = []

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        self._known, self._path = set(sys.modules), list(sys.path)
        with self._watching_imports(), self._watching_process(), self._watching_warnings():
            yield

    def forget_askers(self) -> None:
        self._askers, self.job_bound = [], []

    def process_bound(self) -> list[str]:
        """A module that has kept this process's id or `__main__`, with those that were importing it."""
        for loading, names in self._askers:
            for value in list(names.values()):
                is_id = type(value) in (int, str) and str(os.getpid()) in str(value)
                if is_id or value is sys.modules["__main__"]:
                    return loading
        return []

    @unseen
    def _load(self, load: Loader, name: str, *args: Any) -> Any:
        self._note_import(name)
        if name in sys.modules:
            return load(name, *args)
        self.before_load(name)
        self._note_changes()
        parent = name.rpartition(".")[0]
        if parent and parent not in self.loading:
            self.attached_later.add(name)
        self.imports.setdefault(name, set()).add(parent)
        self.loading.append(name)
        outer = self.streams.switch_to(name.partition(".")[0])
        start = perf_counter()
        try:
            return load(name, *args)
        finally:
            self.streams.switch_to(outer)
            self.after_load(name, perf_counter() - start)
            self._note_changes()
            self.loading.pop()

    @contextlib.contextmanager
    def _watching_imports(self) -> Iterator[None]:
        import_statement = builtins.__import__

        @unseen
        def statement(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            module = import_statement(name, globals, locals, fromlist, level)
            if len(self.loading) > 1:
                full = resolve_name("." * level + name, package_of(globals)) if level else name
                self._note_import(full, *[f"{full}.{each}" for each in fromlist or ()])
                if full == "__main__":
                    self._note_asker()
                elif full == "sys" and looks_for_job(sys._getframe(1).f_code):
                    self.job_bound = self.job_bound or self.loading[1:]
            return module

        unwrap, builtins.__import__ = wrap_imports(self._load), statement
        try:
            yield
        finally:
            unwrap()
            if builtins.__import__ is statement:  # A package may have put its own around it.
                builtins.__import__ = import_statement

    @contextlib.contextmanager
    def _watching_process(self) -> Iterator[None]:
        environ: Any = type(os.environ)
        process_id = os.getpid

        class Watched(environ):  # type: ignore[misc]
            def __getitem__(_, name: str) -> Any:
                self.variables_read.add(name)
                return super().__getitem__(name)

            def __setitem__(_, name: str, value: str) -> None:
                super().__setitem__(name, value)
                self.variables_set.append(Variable(self.loading[-1], name, value))

            def __delitem__(_, name: str) -> None:
                super().__delitem__(name)
                self.variables_set.append(Variable(self.loading[-1], name, None))

        def getpid() -> int:
            self._note_asker()
            return process_id()

        os.environ.__class__, os.getpid = Watched, getpid
        try:
            yield
        finally:
            os.environ.__class__, os.getpid = environ, process_id

    @contextlib.contextmanager
    def _watching_warnings(self) -> Iterator[None]:
        """Which are shown or raised depends on the filters at the job's own import."""
        earlier, shown = len(self.warnings), warnings.showwarning
        with warnings.catch_warnings(record=True) as self._issued:
            unchanged = warnings.showwarning
            warnings.resetwarnings()
            warnings.simplefilter("always")
            self._filters = list(warnings.filters)
            yield
            lasting = [each for each in warnings.filters if each != SHOW_ALL]
            if warnings.showwarning is not unchanged:
                shown = warnings.showwarning
        warnings.showwarning = shown
        self.warnings[earlier:] = [
            (module, each)
            for module, each in self.warnings[earlier:]
            if not isinstance(each, tuple) or each in lasting
        ]

    def _note_import(self, *names: str) -> None:
        self.imports.setdefault(self.loading[-1], set()).update(names)

    def _note_asker(self) -> None:
        caller = sys._getframe(2)
        if caller.f_code.co_name == "<module>" and not is_standard_file(caller.f_code.co_filename):
            self._askers.append((self.loading[1:], caller.f_globals))

    def _note_changes(self) -> None:
        """Since the last call, which makes them the doing of the module that is being loaded."""
        if self._issued or warnings.filters != self._filters:
            added = [each for each in reversed(warnings.filters) if each not in self._filters]
            self.warnings += [(self.loading[-1], each) for each in (*self._issued, *added)]
            self._filters = list(warnings.filters)
            self._issued.clear()
        if sys.path != self._path:
            self.folders_added += [
                Folder(self.loading[-1], folder, goes_first=at < len(self._path) / 2)
                for at, folder in enumerate(sys.path)
                if folder not in self._path
            ]
            self._path = list(sys.path)
        # Also those that a module puts into `sys.modules` by itself.
        if len(sys.modules) != len(self._known):
            latest = list(takewhile(lambda name: name not in self._known, reversed(sys.modules)))
            if len(self._known) + len(latest) != len(sys.modules):
                latest = [name for name in sys.modules if name not in self._known]
                self._known.intersection_update(sys.modules)
            self._known.update(latest)
            self.new += latest
            self._note_import(*latest)


def looks_for_job(code: CodeType) -> bool:
    """Whether a module's own statements look in `sys.modules` for `__main__` or a test framework."""
    if code.co_name != "<module>" or "modules" not in code.co_names or is_standard_file(code.co_filename):
        return False
    texts = {each for each in code.co_consts if isinstance(each, str)}
    return bool(texts & FRAMEWORKS) or ("__main__" in texts and "__name__" not in code.co_names)


def package_of(names: dict[str, Any]) -> str:
    name: str = names["__name__"]
    return names.get("__package__") or (name if "__path__" in names else name.rpartition(".")[0])
