"""coord beside CTest: on real build folders, and on many more generated ones than tests/e2e has time for."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

from measure import SLOTS, Bench, Row, alternate, ratio_row, spread, timed

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))

from harness.ctest import differences, run_both  # noqa: E402


def ctest(bench: Bench) -> Iterator[Row]:
    """The folders of --ctest-build under `ctest -j2`, and under coord on two agents and on two slots"""
    if not bench.ctest_build:
        yield Row("Not measured", "name a built CMake project with --ctest-build")
    for build in (path.resolve() for path in bench.ctest_build):
        wrong = run_both(build, bench.coord)
        yield Row(f"{build.name}: names and outcomes", "; ".join(wrong[:3]) or "equal", "equal", not wrong)
        folder = bench.folder("ctest")
        sides = {
            "coord": partial(
                timed, "coord", bench.coord_run("--root", build, "-j", SLOTS), folder, codes=(0, 1)
            ),
            "ctest": partial(
                timed, "ctest", ["ctest", "--test-dir", build, f"-j{SLOTS}"], folder, codes=(0, 8)
            ),
        }
        times = alternate(dict(sides), bench.rounds)
        yield from (Row(f"{build.name}: {side}", spread(seconds)) for side, seconds in times.items())
        yield ratio_row(f"{build.name}: coord / ctest", median(times["coord"]) / median(times["ctest"]), 1)


def ctest_seeds(bench: Bench) -> Iterator[Row]:
    """Generated CTest properties under `ctest`, and under coord on two agents"""
    seeds = range(bench.first_seed, bench.first_seed + bench.scaled(bench.seeds))
    with ProcessPoolExecutor(SLOTS) as pool:
        wrong = [lines for lines in pool.map(partial(differences, coord=bench.coord), seeds) if lines]
    for lines in wrong:
        print(*lines, sep="\n", file=sys.stderr)
    work = f"Build folders that agree, of seeds {seeds[0]} to {seeds[-1]}"
    yield Row(work, f"{len(seeds) - len(wrong)} of {len(seeds)}", "all", not wrong)
