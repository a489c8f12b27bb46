"""The long version of tests/e2e/test_differential.py."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from measure import Bench, Row

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))

from harness.differential import MODES, compare  # noqa: E402


def differential(bench: Bench) -> Iterator[Row]:
    """Generated suites under plain pytest, and under coord: warm, divided, with retries, on two agents"""
    seeds = range(bench.first_seed, bench.first_seed + bench.scaled(bench.seeds))
    one = partial(compare, coord=bench.coord, python=bench.python, parent=bench.folder("differential"))
    done = []
    # One more than there are cores, since a suite spends some of its time waiting.
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)) + 1) as pool:
        for comparison in pool.map(one, seeds):
            done.append(comparison)
            if comparison.report:
                print(comparison.report, file=sys.stderr)
            if len(done) % 50 == 0:
                print(f"  {len(done)} of {len(seeds)} suites", file=sys.stderr)

    wrong = [str(each.seed) for each in done if each.differences]
    examples = f"; not {', '.join(wrong[:10])}{', ...' * (len(wrong) > 10)}" if wrong else ""
    work = f"Suites that agree, of seeds {seeds[0]} to {seeds[-1]}"
    yield Row(work, f"{len(done) - len(wrong)} of {len(done)}{examples}", "all", not wrong)
    for mode in MODES:
        yield Row(f"Suites that differ in mode `{mode}`", str(sum(mode in each.differences for each in done)))
    yield Row("Suites in which a file was divided", str(sum(each.divided for each in done)))
    yield Row("Suites that are green under plain pytest", str(sum(each.green for each in done)))
    yield Row("Cases compared", f"{sum(each.cases for each in done):,}")
