"""Many runs that share standing agents."""

from __future__ import annotations

import contextlib
import random
import time
from collections.abc import Iterator

from measure import Bench, Process, Row, expect_cases

AGENTS = 6
FILES_PER_NODE = 2
TESTS_PER_FILE = 4
# Each test notes how long it has slept, so the figure owes nothing to coord's own records.
TESTS = f"""\
import os, time
import pytest

@pytest.mark.parametrize("number", range({TESTS_PER_FILE}))
def test_sleep(number):
    began = time.monotonic()
    time.sleep({{seconds}})
    with open(os.environ["SLEPT"], "a") as file:
        print(time.monotonic() - began, file=file)
"""


def standing(bench: Bench) -> Iterator[Row]:
    """20 runs of 1 to 6 nodes and mixed priorities, started at once on 6 standing agents; the tests sleep"""
    folder = bench.folder("standing")
    chance = random.Random(1)
    sizes = [1 + number % AGENTS for number in range(bench.scaled(20))]
    chance.shuffle(sizes)
    for number, size in enumerate(sizes):
        suite = bench.folder(f"standing/run{number}")
        for file in range(size * FILES_PER_NODE):
            (suite / f"test_{file}.py").write_text(TESTS.format(seconds=round(chance.uniform(1.5, 3.5), 2)))
    key = ["--key", folder / "key"]
    env = {"SLEPT": str(folder / "slept"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    Process("keygen", [bench.coord, "keygen", "key"], folder).finish()
    with Process("port", bench.coord_run("--nodes=1", "--listen=127.0.0.1:0", *key), folder) as probe:
        address = probe.address()

    with contextlib.ExitStack() as stack:
        for number in range(AGENTS):
            command = [bench.agent, "--connect", address, *key, "--slots", 1, "--name", f"node{number}"]
            stack.enter_context(Process(f"agent{number}", command, folder, env))
        roll_call = [bench.coord, "nodes", "--listen", address, *key, "--nodes", AGENTS, "--wait", "1m"]
        Process("nodes", roll_call, folder).finish()
        began = time.perf_counter()
        runs = []
        for number, size in enumerate(sizes):
            options = ["--nodes", size, "--listen", address, *key, "--priority", chance.randrange(3)]
            runs.append(
                stack.enter_context(Process("coord", bench.coord_run(*options), folder / f"run{number}"))
            )
        for run in runs:
            run.finish()
        seconds = time.perf_counter() - began

    for number, size in enumerate(sizes):
        expect_cases(folder / f"run{number}/out/junit.xml", size * FILES_PER_NODE * TESTS_PER_FILE)
    slept = sum(float(line) for line in (folder / "slept").read_text().splitlines())
    busy = slept / (AGENTS * seconds)
    yield Row(f"{len(sizes)} runs with {slept:.0f} s of tests, first start to last exit", f"{seconds:.1f} s")
    yield Row("Share of the agents' time inside tests", f"{busy:.1%}", "at least 90%", busy >= 0.9)
