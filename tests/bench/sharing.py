"""`--slots-per-gpu auto` against one worker for each GPU, on stand-ins. No figure here is from a real GPU."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from measure import Bench, Outcomes, Row, alternate, differing, outcomes_in, ratio_row, spread, timed

E2E = Path(__file__).parents[1] / "e2e"
sys.path.insert(0, str(E2E))

from harness.gpus import GIB, FakeGpus  # noqa: E402

ONE = "one worker each"
FILE = """\
# Edition {edition}
import time, pytest, stand_in, workload

@pytest.fixture(scope="module", autouse=True)
def memory():
    gib = {gib}
    if {asks} and stand_in.free_gib() < gib:
        pytest.skip("too little free memory")
    stand_in.allocate(gib)

@pytest.mark.parametrize("n", range(4))
def test_work(n):
    (stand_in.compute if workload.BUSY else time.sleep)({seconds})
"""


class Suite:
    """32 files that take what workload.py says, and one of 14 GiB. Each takes 2 s by itself."""

    def __init__(self, bench: Bench, name: str) -> None:
        self.bench, self.folder = bench, bench.folder(name)
        self.machine = bench.folder(f"{name}-machine")
        self.gpus = FakeGpus("nvidia", self.machine, 2)
        for gpu in range(2):
            self.gpus.set(gpu, total=16 * GIB)
        fakes = bench.bin.parent / "tests" / "fakes"
        self.env = self.gpus.env | {"LD_LIBRARY_PATH": f"{fakes / 'nvidia-ml'}:{fakes / 'cuda'}"}
        shutil.copy(E2E / "programs" / "stand_in.py", self.folder)
        self.count = bench.scaled(32)
        self.outcomes: list[Outcomes] = []

    def write(self, edition: int = 1, gib: int = 1, busy: bool = False) -> None:
        """Only a new `edition` changes the test files themselves, which is what coord can see."""
        shutil.rmtree(self.folder / "__pycache__", ignore_errors=True)
        (self.folder / "workload.py").write_text(f"GIB = {gib}\nBUSY = {busy}\n")
        for number in range(self.count + 1):
            size = "workload.GIB" if number < self.count else 14
            text = FILE.format(edition=edition, gib=size, asks=number % 4 == 0, seconds=0.5)
            (self.folder / f"test_{number}.py").write_text(text)

    def run(self, state: Path, slots: str) -> float:
        command = self.bench.coord_run(*self.gpus.options, "--state", state, "--slots-per-gpu", slots)
        seconds = timed("coord", command, self.folder, self.env)
        self.outcomes.append(outcomes_in(self.folder / "out/junit.xml"))
        return seconds

    def learn(self, name: str) -> Path:
        """The state folder that an ordinary run leaves."""
        self.run(self.machine / name, "1")
        return self.machine / name

    def side(self, learned: Path, slots: str) -> Callable[[], float]:
        """Every round starts from the same history, so that none gains by what an earlier one learned."""

        def run() -> float:
            state = self.machine / "state"
            shutil.rmtree(state, ignore_errors=True)
            shutil.copytree(learned, state, symlinks=True)
            return self.run(state, slots)

        return run

    def verdicts(self) -> Row:
        passes = {
            (f"test_{n}", f"test_work[{i}]"): ["passed"] for n in range(self.count + 1) for i in range(4)
        }
        changed = [line for outcomes in self.outcomes for line in differing(outcomes, passes)]
        return Row("Changed verdicts", "; ".join(changed[:3]) or "none", "none", not changed)

    def against_one_worker(self, sides: dict[str, Callable[[], float]]) -> Iterator[Row]:
        times = alternate(sides, self.bench.rounds)
        yield from (Row(side, spread(seconds)) for side, seconds in times.items())
        for side in list(sides)[1:]:
            yield ratio_row(f"{side} / {ONE}", median(times[side]) / median(times[ONE]), 1.05)
        yield self.verdicts()


def sharing(bench: Bench) -> Iterator[Row]:
    """Two stand-in GPUs of 16 GiB; 32 waiting files of 1 GiB, and one of 14"""
    suite = Suite(bench, "sharing")
    suite.write()
    learned = suite.learn("learned")
    times = alternate({ONE: suite.side(learned, "1"), "auto": suite.side(learned, "auto")}, bench.rounds)
    yield from (Row(side, spread(seconds)) for side, seconds in times.items())
    speed = median(times[ONE]) / median(times["auto"])
    yield Row(f"Speed of auto over {ONE}", f"{speed:.2f} x", "at least 3 x", speed >= 3)
    yield suite.verdicts()


def sharing_grown(bench: Bench) -> Iterator[Row]:
    """The stand-ins of `sharing`, with files that have grown from 1 to 9 GiB since they were measured"""
    suite = Suite(bench, "sharing-grown")
    suite.write(edition=0)
    before_edit = suite.learn("before-edit")
    suite.write()
    unedited = suite.learn("unedited")
    suite.write(gib=9)
    yield from suite.against_one_worker(
        {
            ONE: suite.side(unedited, "1"),
            "auto, grown by an edit": suite.side(before_edit, "auto"),
            "auto, grown through an import": suite.side(unedited, "auto"),
        }
    )


def sharing_busy(bench: Bench) -> Iterator[Row]:
    """The stand-ins of `sharing`, with files that keep the GPU busy"""
    suite = Suite(bench, "sharing-busy")
    suite.write(busy=True)
    measured = suite.learn("measured")
    suite.write()
    waiting = suite.learn("waiting")
    suite.write(busy=True)
    yield from suite.against_one_worker(
        {
            ONE: suite.side(measured, "1"),
            "auto, measured as busy": suite.side(measured, "auto"),
            "auto, measured as waiting": suite.side(waiting, "auto"),
        }
    )
