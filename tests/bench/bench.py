#!/usr/bin/env python3
"""Measures coord against its targets, with its peers in the same run, and prints Markdown tables.

Use an optimised build and a quiet machine. --python needs pytest and a current pytest-xdist, and for the real
suites networkx, TensorLy and PyTorch:

    micromamba create -p ./env -c conda-forge python=3.12 pytorch-cpu tensorly networkx pytest-xdist scipy
    python3 tests/bench/bench.py --python env/bin/python

Exits with 1 if a target is missed or a benchmark could not be run.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path

import reports
from chaos import chaos
from cmake_projects import ctest, ctest_seeds
from differential import differential
from footprint import flood, idle, swarm
from history import bisect, history
from measure import Bench, Broken, Row
from overheads import commands, empty_tests, one_test, stealing
from pytorch_files import pytorch
from replays import replays, shards
from sharing import sharing, sharing_busy, sharing_grown
from standing import standing
from suites import networkx, tensorly

Benchmark = Callable[[Bench], Iterator[Row]]
BUILD = Path(__file__).resolve().parents[2] / "build"
VERDICTS = {True: "met", False: "**missed**", None: ""}


def page(bench: Bench) -> Iterator[Row]:
    """report.html for 300,000 tests, in headless Chromium"""
    found = reports.large_page(bench.bin, bench.folder("page"), 100 * bench.scaled(3000))
    yield Row("Size", f"{found['page_mb']:.1f} MB", "under 15 MB", found["page_mb"] < 15)
    yield Row(
        "Ready to use after", f"{found['ready_seconds']:.2f} s", "at most 3 s", found["ready_seconds"] <= 3
    )
    yield Row("Typing a search", f"{found['search_seconds']:.2f} s")
    yield Row("`coord report`", f"{found['rewrite_seconds']:.2f} s")


def suspects(bench: Bench) -> Iterator[Row]:
    """How often a machine is blamed in seeded runs, 2,000 of each kind"""
    for rate, machine, rightly, wrongly in reports.suspects(bench.bin, bench.scaled(2000)):
        if rate == 0:
            yield Row("Failures at random: a machine is named", f"{wrongly}%", "under 1%", wrongly < 1)
        else:
            what = f"One {machine} fails {rate}% of its tests: it is named"
            yield Row(what, f"{rightly}%, and another in {wrongly}%", "over 95%", rightly > 95)


def merge(bench: Bench) -> Iterator[Row]:
    """`coord merge` of 1,000,000 cases from 100 files"""
    found = reports.large_merge(bench.bin, bench.folder("merge"), 100 * bench.scaled(10_000))
    yield Row("Peak memory", f"{found['peak_mb']:.0f} MB", "under 1,000 MB", found["peak_mb"] < 1000)
    yield Row(f"Time for {found['input_mb']:.0f} MB", f"{found['seconds']:.1f} s")


QUICK: list[Benchmark] = [
    replays,
    shards,
    one_test,
    commands,
    empty_tests,
    stealing,
    swarm,
    idle,
    flood,
    merge,
    page,
    suspects,
]
SHARING: list[Benchmark] = [sharing, sharing_grown, sharing_busy]
BENCHMARKS = {
    run.__name__.replace("_", "-"): run
    for run in (
        *QUICK,
        standing,
        pytorch,
        tensorly,
        networkx,
        chaos,
        differential,
        history,
        bisect,
        ctest,
        ctest_seeds,
        *SHARING,
    )
}


def parse_arguments() -> tuple[list[str], Bench]:
    listing = "".join(f"\n  {name:<14}{run.__doc__}" for name, run in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="benchmarks:" + listing,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", help="default: all")
    add("--bin", type=Path, default=BUILD / "bin", metavar="DIR", help="holds coord and coord-agent")
    add(
        "--ctest-build",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="for `ctest`: a built project",
    )
    add("--python", default="python3", metavar="EXE", help="runs the tests, on every side")
    add(
        "--timings",
        type=Path,
        metavar="DIR",
        help="holds the copies of PyTorch's test-times.json; see replays.py",
    )
    add("--pytorch", type=Path, metavar="DIR", help="a checkout of PyTorch 2.6, which --python has installed")
    add("--xsd", type=Path, metavar="FILE", help="junit-10.xsd, to validate reports with xmllint")
    add(
        "--work", type=Path, default=BUILD / "bench", metavar="DIR", help="gets the suites, logs and results/"
    )
    add("--rounds", type=int, default=3, metavar="N")
    add("--slow-rounds", type=int, metavar="N", help="for serial pytest, a process per file and --cold")
    add(
        "--xdist-modes",
        default="load,worksteal",
        metavar="LIST",
        help="the best counts (default: %(default)s)",
    )
    add("--size", type=float, default=1, metavar="FRACTION", help="of the work, to try a benchmark out")
    add("--first-seed", type=int, default=1, metavar="N", help="of differential (default: %(default)s)")
    add("--seeds", type=int, default=500, metavar="N", help="suites for differential (default: %(default)s)")
    given = parser.parse_args()

    slow_rounds = given.rounds if given.slow_rounds is None else given.slow_rounds
    python = shutil.which(given.python)
    for wrong, message in (
        (set(given.names) - set(BENCHMARKS), f"the benchmarks are {', '.join(BENCHMARKS)}"),
        (given.rounds < 1 or slow_rounds < 0, "--rounds counts from 1, and --slow-rounds from 0"),
        (min(given.first_seed, given.seeds) < 1, "--first-seed and --seeds count from 1"),
        (not 0 < given.size <= 1, "--size takes a fraction above 0, up to 1"),
        (not python, f"there is no {given.python}"),
        (not (given.bin / "coord").exists(), f"there is no coord in {given.bin}; build it, or name --bin"),
        (
            given.xsd and not (given.xsd.is_file() and shutil.which("xmllint")),
            "--xsd needs that file and xmllint",
        ),
    ):
        if wrong:
            parser.error(message)
    return given.names or list(BENCHMARKS), Bench(
        bin=given.bin.resolve(),
        python=os.path.abspath(str(python)),  # Not resolved: a virtual environment's is a link.
        timings=given.timings and given.timings.resolve(),
        pytorch=given.pytorch and given.pytorch.resolve(),
        xsd=given.xsd and given.xsd.resolve(),
        work=given.work.resolve(),
        rounds=given.rounds,
        slow_rounds=slow_rounds,
        size=given.size,
        xdist_modes=given.xdist_modes.split(","),
        first_seed=given.first_seed,
        seeds=given.seeds,
        ctest_build=given.ctest_build,
    )


def describe_machine(bench: Bench) -> str:
    versions = (
        "import importlib.metadata as m, platform\n"
        "found = {d.metadata['Name']: d.version for d in m.distributions()}\n"
        "names = ('pytest', 'pytest-xdist', 'networkx', 'tensorly', 'torch')\n"
        "print('Python', platform.python_version(), end='')\n"
        "print(*(f', {name} {found[name]}' for name in names if name in found), sep='')"
    )
    coord, python = (
        subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
        for command in ([str(bench.coord), "--version"], [bench.python, "-c", versions])
    )
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine}"
    return f"{coord} on {cores}, at load {os.getloadavg()[0]:.1f}; {python}."


def rows_of(benchmark: Benchmark, bench: Bench) -> Iterator[Row]:
    """One that breaks must not cost the others their hour."""
    try:
        yield from benchmark(bench)
    except Exception as error:
        if not isinstance(error, Broken):
            traceback.print_exc()
        yield Row("Not measured", str(error) or type(error).__name__, met=False)


def table(title: str, rows: list[Row]) -> str:
    lines = [f"### {title}", "", "| | Measured | Target | Verdict |", "|---|---|---|---|"]
    for row in rows:
        cells = (cell.replace("|", "\\|") for cell in (row.work, row.measured, row.target, VERDICTS[row.met]))
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def main() -> int:
    names, bench = parse_arguments()
    results = bench.work / "results"
    results.mkdir(parents=True, exist_ok=True)
    machine = describe_machine(bench)
    print(machine, end="\n\n", flush=True)

    missed = False
    for name in names:
        title = f"{BENCHMARKS[name].__doc__}" + (
            f" (a trial with {bench.size:g} of the work)" if bench.size < 1 else ""
        )
        print(f"{name}:", file=sys.stderr)
        rows: list[Row] = []
        for row in rows_of(BENCHMARKS[name], bench):
            rows.append(row)
            saved = {"title": title, "machine": machine, "rows": [asdict(each) for each in rows]}
            (results / f"{name}.json").write_text(json.dumps(saved, indent=1) + "\n")
            (results / f"{name}.md").write_text(table(title, rows))
        print(table(title, rows), flush=True)
        missed = missed or any(row.met is False for row in rows)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
