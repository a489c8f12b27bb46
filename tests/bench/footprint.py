"""What the two programs take themselves: with very many agents, endless output, or nothing to do."""

from __future__ import annotations

import os
import resource
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from measure import (
    Bench,
    Broken,
    Process,
    Row,
    descendants,
    expect_cases,
    megabytes,
    spread,
    stat_fields,
    timed,
)

JOBS_PER_AGENT = 10
TESTS_PER_JOB = 100


def cluster_folder(bench: Bench, name: str) -> Path:
    folder = bench.folder(name)
    timed("keygen", [bench.coord, "keygen", "key"], folder)
    return folder


def coordinator(bench: Bench, folder: Path, nodes: int) -> Process:
    return Process(
        "coord", bench.coord_run("--nodes", nodes, "--listen", "127.0.0.1:0", "--key", "key"), folder
    )


def agent_of(bench: Bench, folder: Path, run: Process) -> Process:
    return Process("agent", [bench.agent, "--connect", run.address(), "--key", "key", "--slots", 1], folder)


def watch(*processes: Process) -> list[tuple[float, float]]:
    """Until the first of them ends: the peak megabytes of each, and its age when it was last seen."""
    seen = [(0.0, 0.0)] * len(processes)
    while processes[0].running:
        for number, process in enumerate(processes):
            if process.running and (peak := megabytes(process.popen.pid, "VmHWM")):
                seen[number] = (peak, time.perf_counter() - process.started)
        time.sleep(0.01)
    return seen


@dataclass
class Load:
    receiving: float  # Seconds from the agents' start, handshakes included, until they are let go.
    seconds: float  # Until the reports are written too.
    peak: float


def serve_swarm(bench: Bench, agents: int) -> Load:
    folder = cluster_folder(bench, "swarm")
    (folder / "coord.toml").write_text('[suite]\nfiles = ["test_*.py"]\n')
    for number in range(agents * JOBS_PER_AGENT):
        (folder / f"test_{number}.py").touch()
    with coordinator(bench, folder, agents) as run:
        command = [bench.bin.parent / "tests/bench/swarm", run.address(), "key", agents, TESTS_PER_JOB]
        with Process("swarm", command, folder) as swarm:
            (peak, seconds), (_, receiving) = watch(run, swarm)
        run.finish()
    expect_cases(folder / "out/junit.xml", agents * JOBS_PER_AGENT * TESTS_PER_JOB)
    return Load(receiving, seconds, peak)


def swarm(bench: Bench) -> Iterator[Row]:
    """1,000 synthetic agents send 1,000,000 results over CURVE sockets; they share the machine with coord"""
    if not (bench.bin.parent / "tests/bench/swarm").exists():
        raise Broken(f"build the target swarm in {bench.bin.parent}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    tenth = bench.scaled(100)
    small, large = zip(
        *((serve_swarm(bench, tenth), serve_swarm(bench, 10 * tenth)) for _ in range(bench.rounds))
    )
    for agents, loads in ((tenth, small), (10 * tenth, large)):
        measured = f"{spread([load.seconds for load in loads])}, {median(load.peak for load in loads):.0f} MB"
        yield Row(f"{agents:,} agents, reports included", measured)

    rate = 10 * tenth * JOBS_PER_AGENT * TESTS_PER_JOB / median(load.receiving for load in large)
    peak = max(load.peak for load in large)
    yield Row("Results into the journal", f"{rate:,.0f} a second", "at least 50,000", rate >= 50_000)
    yield Row("The coordinator's peak memory", f"{peak:.0f} MB", "under 1,000 MB", peak < 1000)
    for what, figure in (("Time", "seconds"), ("Memory", "peak")):
        less, more = (median(getattr(load, figure) for load in loads) for loads in (small, large))
        yield Row(
            f"{what} for ten times the load",
            f"{more / less:.1f} x",
            "linear: at most 12 x",
            more <= 12 * less,
        )


def cpu_seconds(pids: list[int]) -> float:
    return sum(int(ticks) for pid in pids for ticks in stat_fields(pid)[11:13]) / os.sysconf("SC_CLK_TCK")


def idle(bench: Bench) -> Iterator[Row]:
    """An agent that has served a run and waits for the next, with all its processes"""
    folder = cluster_folder(bench, "idle")
    (folder / "test_one.py").write_text("def test_one():\n    pass\n")
    with coordinator(bench, folder, 1) as run, agent_of(bench, folder, run) as agent:
        run.finish()
        expect_cases(folder / "out/junit.xml", 1)
        time.sleep(1)
        pids, window = [agent.popen.pid, *descendants(agent.popen.pid)], max(1, 20 * bench.size)
        before = cpu_seconds(pids)
        time.sleep(window)
        share, memory = (cpu_seconds(pids) - before) / window, sum(megabytes(pid, "VmRSS") for pid in pids)
        if not agent.running:
            raise Broken(f"the agent did not stay; see {agent.log}")
    yield Row("Resident memory", f"{memory:.1f} MB", "under 20 MB", memory < 20)
    yield Row(f"CPU over {window:g} s", f"{share:.2%} of a core", "at most 0.1%", round(share, 6) <= 0.001)


def flood(bench: Bench) -> Iterator[Row]:
    """A test that prints 1 GB"""
    printing = f"for _ in range({bench.scaled(1000)}): print(('x' * 99 + '\\n') * 10_000, end='')"
    suites = {
        "pytest": ("", f"def test_flood():\n    {printing}\n    assert False\n"),
        "a command": (
            'runner = "command"\ncommand = ["{python}", "{file}"]\n',
            f"{printing}\nraise SystemExit(1)\n",
        ),
    }
    for runner, (config, test) in suites.items():
        folder = cluster_folder(bench, "flood")
        (folder / "coord.toml").write_text(f'[suite]\nfiles = ["test_flood.py"]\n{config}')
        (folder / "test_flood.py").write_text(test)
        with coordinator(bench, folder, 1) as run, agent_of(bench, folder, run) as agent:
            (ours, seconds), (agents, _) = watch(run, agent)
            run.finish(codes=(1,))
        if "x" * 99 not in (folder / "out/junit.xml").read_text():
            raise Broken(f"the report has none of the output; see {run.log}")
        kept = sum(path.stat().st_size for path in (folder / "out").rglob("*") if path.is_file()) / 1e6
        measured = (
            f"coord {ours:.0f} MB, coord-agent {agents:.0f} MB; {seconds:.1f} s, {kept:.1f} MB of reports"
        )
        yield Row(f"Peak memory, with {runner}", measured, "under 200 MB each", max(ours, agents) < 200)
