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
# GPUs, seconds to start a process, the target, and the histories that it is for.
CLUSTERS = [(32, 10, 1.05, list(HISTORIES)), (128, 20, 1.04, ["week-old"]), (512, 20, 1.15, ["week-old"])]
SHARDS = 32
LARGE = 50_000  # Seconds in all.


def default_tables(path: Path) -> dict[str, dict[str, float]]:
    return {
        name: configs["default"]
        for name, configs in json.loads(path.read_text()).items()
        if "default" in configs
    }


def timings_folder(bench: Bench) -> Path:
    if not bench.timings:
        raise Broken(f"name the folder with {ACTUAL} by --timings")
    return bench.timings


def plan(bench: Bench, folder: Path, *arguments: object) -> dict[str, float]:
    with Process("plan", [bench.coord, "plan", "--json", *arguments], folder) as process:
        process.finish()
    answer: dict[str, float] = json.JSONDecoder().raw_decode(process.output, process.output.index("{"))[0]
    return answer


def replays(bench: Bench) -> Iterator[Row]:
    """PyTorch's timings on 32 to 512 simulated GPUs, against (total + one start per file) / GPUs"""
    timings, folder = timings_folder(bench), bench.folder("replays")
    actual = default_tables(timings / ACTUAL)
    known = {age: default_tables(timings / file) if file else actual for age, file in HISTORIES.items()}

    def ratio(table: str, gpus: int, startup: int, age: str) -> float:
        arguments: list[object] = ["--nodes", gpus // 8, "--gpus-per-node", 8, "--startup", startup]
        arguments += ["--actual", timings / ACTUAL, "--history-table", f"{table}/default"]
        if file := HISTORIES[age]:
            arguments += ["--history", timings / file]
        length = plan(bench, folder, *arguments)["makespan_s"]
        bound = (sum(actual[table].values()) + startup * len(actual[table])) / gpus
        if length < bound * 0.999:
            raise Broken(f"the replay of {table} beats its bound, so it left work out")
        return length / bound

    others = [name for name, files in sorted(actual.items()) if name != MAIN and sum(files.values()) >= LARGE]
    for table in [MAIN, *others[: bench.scaled(len(others))]]:
        for gpus, startup, most, ages_with_target in CLUSTERS:
            ages = [
                age for age in HISTORIES if table in known[age] and (table == MAIN or age in ages_with_target)
            ]
            for age in ages:
                work = f"`{table}`, {gpus} GPUs, {startup} s to start, {age} history"
                measured = ratio(table, gpus, startup, age)
                yield (
                    ratio_row(work, measured, most)
                    if age in ages_with_target
                    else Row(work, f"{measured:.3f} x")
                )


def shards(bench: Bench) -> Iterator[Row]:
    """The longest of 32 static shards of PyTorch's timings, against their mean"""
    timings, folder = timings_folder(bench), bench.folder("shards")
    times = default_tables(timings / ACTUAL)[MAIN]
    (folder / "coord.toml").write_text('[suite]\nfiles = ["**/*.py"]\n')
    for name in times:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.py").touch()
    arguments: list[object] = ["--history", timings / ACTUAL, "--history-table", f"{MAIN}/default"]
    arguments += ["--gpus-per-node", 1, "--python", bench.python]
    plans = [
        plan(bench, folder, *arguments, "--shard", f"{n}/{SHARDS}", "--startup", 0)
        for n in range(1, SHARDS + 1)
    ]
    lengths = [each["makespan_s"] for each in plans]
    if abs(sum(lengths) / sum(times.values()) - 1) > 0.001:
        raise Broken("the shards together do not hold the table's work")
    yield ratio_row(f"`{MAIN}`, {SHARDS} shards", max(lengths) * SHARDS / sum(lengths), 1.1)
