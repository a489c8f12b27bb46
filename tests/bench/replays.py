"""Replays PyTorch's real timings through the real scheduler, on the simulated clock of `coord plan`.

A replay is deterministic, so it is run once. The bound is worked out here, not taken from coord.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

from measure import Bench, Broken, Process, Row, ratio_row

ACTUAL = "pytorch-test-times-2026-08-22.json"
HISTORIES = {
    "week-old": "pytorch-test-times-2026-08-15.json",
    "month-old": "pytorch-test-times-2026-07-22.json",
    "no": None,
}
MAIN = "linux-noble-rocm-py3.12-mi300"
STARTUP = 10
LARGE = 50_000  # Seconds in all.


def default_tables(path: Path) -> dict[str, dict[str, float]]:
    return {
        name: configs["default"]
        for name, configs in json.loads(path.read_text()).items()
        if "default" in configs
    }


def replays(bench: Bench) -> Iterator[Row]:
    """PyTorch's timings on 32 and 128 simulated GPUs, against (total + 10 s per file) / GPUs"""
    if not bench.timings:
        raise Broken(f"name the folder with {ACTUAL} by --timings")
    timings, folder = bench.timings, bench.folder("replays")
    actual = default_tables(timings / ACTUAL)
    known = {age: default_tables(timings / file) if file else actual for age, file in HISTORIES.items()}

    def ratio(table: str, gpus: int, age: str) -> float:
        command: list[object] = [bench.coord, "plan", "--nodes", gpus // 8, "--gpus-per-node", 8, "--json"]
        command += ["--actual", timings / ACTUAL, "--history-table", f"{table}/default", "--startup", STARTUP]
        if file := HISTORIES[age]:
            command += ["--history", timings / file]
        with Process("plan", command, folder) as plan:
            plan.finish()
        answer, _ = json.JSONDecoder().raw_decode(plan.output, plan.output.index("{"))
        bound = (sum(actual[table].values()) + STARTUP * len(actual[table])) / gpus
        if answer["makespan_s"] < bound * 0.999:
            raise Broken(f"the replay of {table} beats its bound, so it left work out")
        return float(answer["makespan_s"] / bound)

    for gpus, most in ((32, 1.05), (128, 1.12)):
        for age in HISTORIES:
            yield ratio_row(f"`{MAIN}`, {gpus} GPUs, {age} history", ratio(MAIN, gpus, age), most)

    others = [name for name, files in sorted(actual.items()) if name != MAIN and sum(files.values()) >= LARGE]
    for table in others[: bench.scaled(len(others))]:
        ratios = {age: ratio(table, 32, age) for age in HISTORIES if table in known[age]}
        measured = ", ".join(f"{value:.3f} x with {age} history" for age, value in ratios.items())
        yield Row(f"`{table}`, 32 GPUs", measured, "at most 1.05 x", max(ratios.values()) <= 1.05)
