"""Real suites under coord and its peers. Each is a copy of an installed package that ships its tests."""

from __future__ import annotations

import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median

from measure import (
    SLOTS,
    Bench,
    Broken,
    Outcomes,
    Row,
    alternate,
    differing,
    outcomes_in,
    ratio_row,
    spread,
    timed,
)

RAN = (0, 1, 5)  # A failing test is for the comparison of outcomes to judge.


@dataclass
class Workload:
    package: str
    env: dict[str, str] = field(default_factory=dict)


NETWORKX = Workload("networkx")
TENSORLY = Workload("tensorly", {"TENSORLY_BACKEND": "pytorch"})


class Suite:
    """A fresh copy with its bytecode compiled, and the ways to run it. Each way returns its seconds."""

    def __init__(self, bench: Bench, workload: Workload, name: str) -> None:
        self.bench, self.workload, self.folder = bench, workload, bench.folder(name)
        self.outcomes: dict[str, list[Outcomes]] = {}
        self.invalid: list[str] = []
        package = workload.package
        locate = f"import importlib.util as u; print(u.find_spec('{package}').submodule_search_locations[0])"
        found = subprocess.run([bench.python, "-c", locate], cwd=self.folder, capture_output=True, text=True)
        if found.returncode:
            raise Broken(f"{bench.python} has no {package}")
        shutil.copytree(
            found.stdout.strip(), self.folder / package, ignore=shutil.ignore_patterns("__pycache__")
        )

        files = sorted(
            str(path.relative_to(self.folder)) for path in (self.folder / package).rglob("test_*.py")
        )
        self.files = files[:: max(1, round(1 / bench.size))]
        self.paths = [package] if self.files == files else self.files
        timed("compile", [bench.python, "-m", "compileall", "-q", "-j0", package], self.folder)
        self.run("collect", bench.pytest("collected.xml", "--collect-only", *self.paths))

    @property
    def reference_file(self) -> Path:
        """Plain pytest's report. It outlives this copy, since other benchmarks compare with it too."""
        return self.bench.work / f"{self.workload.package}-{len(self.files)}-files.xml"

    def run(self, name: str, command: list[object]) -> float:
        return timed(name, command, self.folder, self.workload.env, RAN)

    def keep(self, side: str, *reports: Path) -> None:
        self.outcomes.setdefault(side, []).append(outcomes_in(*reports))
        for report in reports:
            report.unlink()

    def serial(self) -> float:
        seconds = self.run("serial", self.bench.pytest(self.reference_file, *self.paths))
        if not any("passed" in outcomes for outcomes in outcomes_in(self.reference_file).values()):
            self.reference_file.unlink()
            raise Broken(f"no test passes under plain pytest; see {self.folder}/serial.log")
        return seconds

    def xdist(self, mode: str) -> float:
        seconds = self.run(
            f"xdist-{mode}", self.bench.pytest("xdist.xml", "-n", SLOTS, "--dist", mode, *self.paths)
        )
        self.keep(f"xdist {mode}", self.folder / "xdist.xml")
        return seconds

    def per_file(self) -> float:
        """Largest first, which favours this peer."""
        files = sorted(self.files, key=lambda file: -(self.folder / file).stat().st_size)
        (self.folder / "each").mkdir(exist_ok=True)
        start = time.perf_counter()
        with ThreadPoolExecutor(SLOTS) as pool:
            names = [f"each/{number}" for number in range(len(files))]
            list(pool.map(self.run, names, [self.bench.pytest(f"{n}.xml", f) for n, f in zip(names, files)]))
        seconds = time.perf_counter() - start
        self.keep("per file", *(self.folder / f"{name}.xml" for name in names))
        return seconds

    def coord(self, side: str, *options: object) -> float:
        seconds = self.run(side.replace(" ", "-"), self.bench.coord_run(*self.paths, *options))
        report = self.folder / "out/junit.xml"
        if self.bench.xsd:
            check = subprocess.run(
                ["xmllint", "--noout", "--schema", self.bench.xsd, report], capture_output=True, text=True
            )
            self.invalid += [f"{side}: {check.stderr.splitlines()[0]}"] if check.returncode else []
        self.keep(side, report)
        return seconds


def parity_rows(suite: Suite) -> Iterator[Row]:
    reference = outcomes_in(suite.reference_file)
    for side, runs in suite.outcomes.items():
        if not side.startswith("coord"):
            if wrong := [len(run) for run in runs if len(run) != len(reference)]:
                yield Row(
                    f"Cases of {side}", f"{wrong[0]:,}, so its time is void", f"{len(reference):,}", False
                )
            continue
        found = [difference for run in runs for difference in differing(run, reference)]
        measured = f"{len(found)} differ, such as {found[0]}" if found else f"all {len(reference):,} equal"
        yield Row(f"Names and outcomes of {side}", measured, "those of plain pytest", not found)
    if suite.bench.xsd:
        measured = suite.invalid[0] if suite.invalid else "valid"
        yield Row(
            "Each junit.xml of coord", measured, f"valid under {suite.bench.xsd.name}", not suite.invalid
        )


def race(bench: Bench, workload: Workload) -> Iterator[Row]:
    suite = Suite(bench, workload, workload.package)
    two_nodes = ("--nodes", SLOTS, "--launcher", "local", "-j", 1)
    first = suite.coord("coord on 2 nodes", *two_nodes)
    yield Row("coord on 2 nodes, without history", spread([first]))

    xdist: dict[str, Callable[[], float]] = {
        f"xdist {mode}": partial(suite.xdist, mode) for mode in bench.xdist_modes
    }
    fast: dict[str, Callable[[], float]] = {
        "coord": partial(suite.coord, "coord", "-j", SLOTS),
        **xdist,
        "serial pytest": suite.serial,
    }
    slow: dict[str, Callable[[], float]] = {
        "a process per file": suite.per_file,
        # In a state folder of its own, or its start-up times would enter the warm runs' history.
        "coord cold on 2 nodes": partial(
            suite.coord, "coord cold on 2 nodes", *two_nodes, "--cold", "--state", "cold"
        ),
    }
    slow = slow if bench.slow_rounds else {}
    rounds = dict.fromkeys(fast, bench.rounds) | dict.fromkeys(slow, bench.slow_rounds)
    rounds["serial pytest"] = max(bench.slow_rounds, 1)  # Its outcomes are the reference.
    times = alternate(fast | slow, rounds)
    for side, seconds in times.items():
        yield Row(side, spread(seconds))

    ours = median(times["coord"])
    best = min(median(times[side]) for side in xdist)
    yield ratio_row("coord / the best xdist mode", ours / best, 0.9)
    yield ratio_row("coord / half of serial pytest", ours / (median(times["serial pytest"]) / SLOTS), 1.10)
    if slow:
        yield ratio_row("coord / a process per file", ours / median(times["a process per file"]), 0.45)
    yield from parity_rows(suite)


def networkx(bench: Bench) -> Iterator[Row]:
    """networkx on 2 slots"""
    return race(bench, NETWORKX)


def tensorly(bench: Bench) -> Iterator[Row]:
    """TensorLy on PyTorch, on 2 slots"""
    return race(bench, TENSORLY)
