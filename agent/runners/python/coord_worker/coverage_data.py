"""`--coverage`: one data file for each job, with paths from the suite's folder."""

from __future__ import annotations

import os

from .job import Request


class CoverageRecorder:
    def __init__(self, request: Request) -> None:
        """Starts to measure, by the project's own configuration. Raises ImportError without coverage.py."""
        import coverage

        self._request = request
        self._start_folder = os.getcwd()
        self._coverage = coverage.Coverage(data_file=None)
        option = self._coverage.get_option
        if not (option("run:source") or option("run:source_pkgs") or option("run:include")):
            self._coverage.set_option("run:include", [os.path.join(request.base, "*")])
        self._coverage.set_option("run:parallel", False)
        # One job alone need not touch every source.
        self._coverage.set_option("run:disable_warnings", ["no-data-collected", "module-not-imported"])
        self._coverage.start()

    def save(self) -> None:
        import coverage

        self._coverage.stop()
        self._coverage.save()
        measured = self._coverage.get_data()
        names = {path: self._portable(path) for path in measured.measured_files()}
        data = coverage.CoverageData(os.path.join(self._request.folder, "coverage"))
        if measured.has_arcs():
            data.add_arcs({name: measured.arcs(path) or [] for path, name in names.items()})
        else:
            data.add_lines({name: measured.lines(path) or [] for path, name in names.items()})
        data.write()

    def _portable(self, path: str) -> str:
        return os.path.join(self._start_folder, path).removeprefix(self._request.base + os.sep)
