"""What all benchmarks share: settings, timed runs in alternating rounds, and rows of results."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
import xml.etree.ElementTree as ET
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

SLOTS = 2
Outcomes = dict[tuple[str, str], list[str]]


class Broken(Exception):
    """A side did not do its work, so its time means nothing."""


@dataclass
class Row:
    work: str
    measured: str
    target: str = ""
    met: bool | None = None  # None for a figure without a target.


@dataclass
class Bench:
    bin: Path
    python: str
    timings: Path | None
    pytorch: Path | None
    xsd: Path | None
    work: Path
    rounds: int
    slow_rounds: int
    size: float
    xdist_modes: list[str]
    first_seed: int
    seeds: int
    ctest_build: list[Path]

    @property
    def coord(self) -> Path:
        return self.bin / "coord"

    @property
    def agent(self) -> Path:
        return self.bin / "coord-agent"

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.size))

    def folder(self, name: str) -> Path:
        """An empty one. Its ini file keeps pytest from finding another further up."""
        path = self.work / name
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir(parents=True)
        (path / "pytest.ini").write_text("[pytest]\n")
        return path

    def coord_run(self, *arguments: object) -> list[object]:
        return [self.coord, "run", "--python", self.python, "--out", "out", *arguments]

    def pytest(self, junit: object, *arguments: object) -> list[object]:
        return [self.python, "-m", "pytest", "-q", f"--junitxml={junit}", *arguments]


def fair_environment(extra: dict[str, str] | None = None) -> dict[str, str]:
    """The same for every side: one thread for each process, and bytecode that is kept."""
    unwanted = ("PYTHONDONTWRITEBYTECODE", "PYTEST_", "COORD_", "GITHUB_", "GITLAB_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    return env | {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS")} | (extra or {})


class Process:
    """A started program whose output goes to `folder/<name>.log`. Leaving its `with` block ends it."""

    def __init__(
        self, name: str, command: list[object], folder: Path, env: dict[str, str] | None = None
    ) -> None:
        self.name, self.log = name, folder / f"{name}.log"
        self.started = time.perf_counter()
        with self.log.open("wb") as log:
            self.popen = subprocess.Popen(
                [str(word) for word in command],
                cwd=folder,
                env=fair_environment(env),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def __enter__(self) -> Process:
        return self

    def __exit__(self, *_: object) -> None:
        self.popen.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.popen.wait(30)
        self.popen.kill()
        self.popen.wait()

    @property
    def running(self) -> bool:
        return self.popen.poll() is None

    @property
    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def finish(self, codes: tuple[int, ...] = (0,)) -> float:
        """Waits for its end, and returns the seconds since its start."""
        code = self.popen.wait()
        if code not in codes:
            raise Broken(f"{self.name} exited with {code}; see {self.log}")
        return time.perf_counter() - self.started

    def address(self) -> str:
        """Where a coordinator that waits for agents listens."""
        while not (match := re.search(r"--connect (\S+)\s", self.output)):
            if not self.running:
                raise Broken(f"{self.name} ended before it listened; see {self.log}")
            time.sleep(0.005)
        return match[1]


def timed(
    name: str,
    command: list[object],
    folder: Path,
    env: dict[str, str] | None = None,
    codes: tuple[int, ...] = (0,),
) -> float:
    with Process(name, command, folder, env) as process:
        return process.finish(codes)


def alternate(sides: dict[str, Callable[[], float]], rounds: dict[str, int] | int) -> dict[str, list[float]]:
    """Runs each side once a round. Every other round goes backwards, so that drift favours nobody."""
    counts = dict.fromkeys(sides, rounds) if isinstance(rounds, int) else rounds
    times: dict[str, list[float]] = {name: [] for name in sides}
    for number in range(max(counts.values())):
        for name in list(sides)[:: -1 if number % 2 else 1]:
            if number < counts[name]:
                times[name].append(sides[name]())
                print(f"  round {number + 1}, {name}: {times[name][-1]:.3f} s", file=sys.stderr)
    return times


def spread(times: list[float]) -> str:
    """The median, then the range and the number of rounds."""
    digits = 1 if min(times) >= 10 else 2 if min(times) >= 1 else 3
    rounds = (
        f"{min(times):.{digits}f} to {max(times):.{digits}f}, {len(times)} rounds" if times[1:] else "1 round"
    )
    return f"{statistics.median(times):.{digits}f} s ({rounds})"


def ratio_row(work: str, ratio: float, most: float) -> Row:
    return Row(work, f"{ratio:.3f} x", f"at most {most:.2f} x", ratio <= most)


def outcomes_in(*reports: Path) -> Outcomes:
    """Every outcome of each (classname, name), so that a case that is there twice shows."""
    outcomes: Outcomes = {}
    for report in reports:
        for case in ET.parse(report).iter("testcase"):
            verdict = next((child for child in case if child.tag in ("failure", "error", "skipped")), None)
            outcome = "passed" if verdict is None else verdict.tag
            if verdict is not None and verdict.get("type") == "pytest.xfail":
                outcome = "xfailed"
            outcomes.setdefault((case.get("classname", ""), case.get("name", "")), []).append(outcome)
    return outcomes


def differing(outcomes: Outcomes, reference: Outcomes) -> list[str]:
    return [
        f"{'::'.join(key)} is {outcomes.get(key, 'missing')}, not {reference.get(key, 'missing')}"
        for key in sorted(outcomes.keys() | reference.keys())
        if outcomes.get(key) != reference.get(key)
    ]


def expect_cases(report: Path, count: int) -> None:
    """A run that fails at once is very fast. Removes the report, so that the next run cannot borrow it."""
    with report.open("rb") as lines:
        found = sum(line.count(b"<testcase ") for line in lines)
    if found != count:
        raise Broken(f"{report} has {found} cases instead of {count}")
    report.unlink()


def stat_fields(pid: int) -> list[str]:
    """Those of /proc/PID/stat from the state on. Empty if the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def descendants(root: int) -> Iterator[int]:
    """The living ones, parents before their children."""
    children: dict[int, list[int]] = {}
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        if (fields := stat_fields(pid)) and fields[0] != "Z":
            children.setdefault(int(fields[1]), []).append(pid)
    level = [root]
    while level := [child for parent in level for child in children.get(parent, [])]:
        yield from level


def megabytes(pid: int, field: str) -> float:
    """VmRSS, or its peak VmHWM. Zero if the process is gone."""
    with contextlib.suppress(OSError):
        if match := re.search(rf"{field}:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text()):
            return int(match[1]) * 1024 / 1e6
    return 0
