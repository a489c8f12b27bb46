"""networkx on three agents, while a worker, an agent and the coordinator are killed at random moments."""

from __future__ import annotations

import contextlib
import ctypes
import os
import random
import re
import signal
import socket
import time
from collections.abc import Iterator
from pathlib import Path

from measure import Bench, Broken, Outcomes, Process, Row, descendants, differing, outcomes_in, timed
from suites import NETWORKX, RAN, Suite

PR_SET_CHILD_SUBREAPER = 36
RESULT_LINE = re.compile(r"^ *(PASS|SKIP|XFAIL|XPASS|FLAKY|FAIL|ERROR)  ", re.MULTILINE)


def free_address() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def is_worker(pid: int) -> bool:
    """Of an agent's Python processes, only one that runs tests holds the eventfd that counts them."""
    with contextlib.suppress(OSError):
        links = [os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir()]
        return "python" in Path(f"/proc/{pid}/exe").resolve().name and "anon_inode:[eventfd]" in links
    return False


class Cluster(contextlib.ExitStack):
    def __init__(self, suite: Suite, seed: int) -> None:
        super().__init__()
        self.suite, self.random, self.address = suite, random.Random(seed), free_address()
        self.agents = [self.start_agent(f"agent-{number}") for number in range(3)]
        options = (
            "--nodes",
            3,
            "--listen",
            self.address,
            "--key",
            "key",
            "--retries",
            3,
            "--node-timeout",
            "5s",
            "-v",
        )
        self.coordinators = [self.start("coord", suite.bench.coord_run(*suite.paths, *options))]

    def start(self, name: str, command: list[object]) -> Process:
        return self.enter_context(Process(name, command, self.suite.folder))

    def start_agent(self, name: str) -> Process:
        return self.start(
            name, [self.suite.bench.agent, "--connect", self.address, "--key", "key", "-j", 1, "--name", name]
        )

    def pause(self) -> None:
        if not self.coordinators[-1].running:
            raise Broken(f"the run ended before all were killed; see {self.coordinators[-1].log}")
        time.sleep(0.05)

    def wait_for_results(self, count: float) -> None:
        while sum(len(RESULT_LINE.findall(run.output)) for run in self.coordinators) < count:
            self.pause()

    def kill_a_worker(self) -> None:
        while True:
            workers = list(filter(is_worker, descendants(self.random.choice(self.agents).popen.pid)))
            with contextlib.suppress(IndexError, ProcessLookupError):
                return os.kill(workers[-1], signal.SIGKILL)
            self.pause()

    def kill_an_agent(self) -> None:
        victim = self.agents.pop(self.random.randrange(3))
        victim.popen.kill()
        self.agents.append(self.start_agent(victim.name + "-again"))

    def kill_the_coordinator(self) -> None:
        self.coordinators[-1].popen.kill()
        self.coordinators[-1].finish(codes=(-signal.SIGKILL,))
        self.coordinators.append(self.start("resume", [self.suite.bench.coord, "resume"]))


def end_leftovers() -> int:
    """This process is a subreaper, so whatever outlives its parent is still below it."""
    deadline = time.monotonic() + 5
    while (left := list(descendants(os.getpid()))) and time.monotonic() < deadline:
        time.sleep(0.1)
    for pid in left:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return len(left)


def trial(suite: Suite, reference: Outcomes, seed: int) -> Row:
    report = suite.folder / "out/junit.xml"
    report.unlink(missing_ok=True)
    with Cluster(suite, seed) as cluster:
        kills = cluster.random.sample(
            [cluster.kill_a_worker, cluster.kill_an_agent, cluster.kill_the_coordinator], 3
        )
        shares = sorted(cluster.random.uniform(0.02, 0.7) for _ in kills)
        for kill, share in zip(kills, shares):
            cluster.wait_for_results(share * len(reference))
            kill()
        cluster.coordinators[-1].finish(RAN)
    left, found = end_leftovers(), differing(outcomes_in(report), reference)
    story = ", ".join(
        f"{kill.__name__.rpartition('_')[2]} at {share:.0%}" for kill, share in zip(kills, shares)
    )
    cases = f"{len(found)} differ, such as {found[0]}" if found else f"all {len(reference):,} equal"
    return Row(
        f"Seed {seed}: {story}",
        f"{cases}; {left} processes left",
        "plain pytest's; none",
        not found and not left,
    )


def chaos(bench: Bench) -> Iterator[Row]:
    """networkx on three agents, with kill -9 of a worker, an agent and the coordinator in each run"""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    suite = Suite(bench, NETWORKX, "chaos")
    if not suite.reference_file.exists():
        suite.serial()
    reference = outcomes_in(suite.reference_file)
    timed("keygen", [bench.coord, "keygen", "key"], suite.folder)
    for seed in range(1, bench.scaled(5) + 1):
        yield trial(suite, reference, seed)
