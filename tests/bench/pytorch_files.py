"""PyTorch's own files with the example's coord.toml, beside pytest-xdist and a process for each file."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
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

REPOSITORY = Path(__file__).resolve().parents[2]
RAN = (0, 1)
# Files from many parts of the project, from a fraction of a second to several seconds long.
MIXED = [
    *("distributions/test_constraints", "dynamo/test_nops", "nn/test_dropout", "nn/test_lazy_modules"),
    *(
        "test_autocast",
        "test_complex",
        "test_futures",
        "test_fx_passes",
        "test_indexing",
        "test_jit_disabled",
    ),
    *("test_logging", "test_module_tracker", "test_native_functions", "test_out_dtype_op", "test_pytree"),
    *("test_set_default_mobile_cpu_allocator", "test_show_pickle", "test_type_info", "torch_np/test_basic"),
]


def lists() -> dict[str, tuple[list[str], float]]:
    """With their targets. The other two take every third of the remaining whole files of `./dev compare`."""
    mixed = [f"{name}.py" for name in MIXED]
    lines = (REPOSITORY / "tests/compare/pytorch.txt").read_text().splitlines()
    words = (line.partition("#")[0].split() for line in lines)
    others = sorted({each[0] for each in words if len(each) == 1} - set(mixed))
    # The multi-process tests would take longer than all the rest, and the same on every side.
    others = [file for file in others if not file.startswith("distributed/")]
    return {"mixed": (mixed, 0.85), "short A": (others[0::3][:20], 1.0), "short B": (others[1::3][:20], 1.0)}


class Checkout:
    def __init__(self, bench: Bench) -> None:
        if not bench.pytorch or not (bench.pytorch / "test/run_test.py").exists():
            raise Broken("--pytorch must name a checkout of PyTorch 2.6")
        self.bench, self.folder = bench, bench.folder("pytorch")
        for name in ("test", "tools"):
            shutil.copytree(bench.pytorch / name, self.folder / name, symlinks=True)
        shutil.copy(bench.pytorch / "pytest.ini", self.folder)
        shutil.copy(REPOSITORY / "examples/pytorch/coord.toml", self.folder)
        self.env = {"PATH": f"{os.path.dirname(bench.python)}:{os.environ['PATH']}", "CI": ""}
        self.outcomes: dict[str, list[Outcomes]] = {}

    def keep(self, side: str, *reports: Path) -> None:
        """The sides name a class's module differently."""
        merged: Outcomes = {}
        for (classname, name), outcomes in outcomes_in(*reports).items():
            key = (classname.rpartition(".")[2], name)
            merged[key] = sorted(merged.get(key, []) + outcomes)
        self.outcomes.setdefault(side, []).append(merged)
        for report in reports:
            report.unlink()

    def per_file(self, files: list[str]) -> float:
        reports = [self.folder / f"alone-{number}.xml" for number in range(len(files))]

        def run(file: str, report: Path) -> None:
            command: list[object] = [self.bench.python, "-bb", file, "--use-pytest", f"--junitxml={report}"]
            timed(report.stem, command, self.folder / "test", self.env, RAN)

        start = time.perf_counter()
        with ThreadPoolExecutor(SLOTS) as pool:
            list(pool.map(run, files, reports))
        seconds = time.perf_counter() - start
        self.keep("alone", *reports)
        return seconds

    def xdist(self, files: list[str]) -> float:
        command = self.bench.pytest(self.folder / "xdist.xml", "-n", SLOTS, "--dist", "worksteal", *files)
        seconds = timed("xdist", command, self.folder / "test", self.env, RAN)
        self.keep("xdist", self.folder / "xdist.xml")
        return seconds

    def coord(self, files: list[str], with_history: bool) -> float:
        if not with_history:
            shutil.rmtree(self.folder / "state", ignore_errors=True)
        options = ["--profile", "cpu", "-j", SLOTS, "--retries", 0, "--state", "state", "--out", "out"]
        command = [self.bench.coord, "run", *(f"test/{file}" for file in files), *options]
        seconds = timed("coord", command, self.folder, self.env, RAN)
        self.keep("coord", self.folder / "out/junit.xml")
        return seconds


def pytorch(bench: Bench) -> Iterator[Row]:
    """Three lists of PyTorch's files, on 2 slots"""
    checkout = Checkout(bench)
    for name, (all_files, target) in lists().items():
        files = all_files[: bench.scaled(len(all_files))]
        checkout.outcomes.clear()
        checkout.coord(files, with_history=False)  # It compiles the files for all sides.
        yield Row(f"{name}, {len(files)} files: a process per file", spread([checkout.per_file(files)]))
        sides = {
            "coord, first run": partial(checkout.coord, files, with_history=False),
            "coord": partial(checkout.coord, files, with_history=True),
            "xdist": partial(checkout.xdist, files),
        }
        times = alternate(dict(sides), bench.rounds)
        yield from (Row(f"{name}: {side}", spread(seconds)) for side, seconds in times.items())
        for side, most in (("coord", target), ("coord, first run", 1.3)):
            yield ratio_row(f"{name}: {side} / xdist", median(times[side]) / median(times["xdist"]), most)

        (reference,) = checkout.outcomes["alone"]
        found = [each for run in checkout.outcomes["coord"] for each in differing(run, reference)]
        count = sum(map(len, reference.values()))
        measured = f"{len(found)} differ, such as {found[0]}" if found else f"all {count:,} equal"
        yield Row(f"{name}: cases of coord", measured, "those of each file alone", not found)
        changed = max(len(differing(run, reference)) for run in checkout.outcomes["xdist"])
        yield Row(f"{name}: cases that xdist changes", str(changed))
