"""Made-up suites in which all that is left to measure is the runner itself."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from measure import SLOTS, Bench, Broken, Row, alternate, expect_cases, ratio_row, spread, timed


def write_tests(path: Path, count: int) -> None:
    path.write_text("".join(f"def test_{number}():\n    pass\n" for number in range(count)))


def coord_side(bench: Bench, folder: Path, cases: int, *options: object) -> Callable[[], float]:
    def run() -> float:
        seconds = timed("coord", bench.coord_run(*options), folder)
        expect_cases(folder / "out/junit.xml", cases)
        return seconds

    return run


def pytest_side(bench: Bench, folder: Path, cases: int, *options: object) -> Callable[[], float]:
    def run() -> float:
        seconds = timed("pytest", bench.pytest("peer.xml", *options), folder)
        expect_cases(folder / "peer.xml", cases)
        return seconds

    return run


def compile_tests(bench: Bench, folder: Path) -> None:
    timed("collect", bench.pytest("peer.xml", "--collect-only"), folder)


def stealing(bench: Bench) -> Iterator[Row]:
    """120 s of sleeping tests on 8 slots, two thirds of it in one file, without history"""
    folder, pause = bench.folder("stealing"), 0.25 * bench.size
    (folder / "coord.toml").write_text(f'[suite]\nsplit_over = "{2 * bench.size}s"\n')
    # The files are of one size, so that nothing gives the long one away, and it is not the first by name.
    for number, count in enumerate([20] * 4 + [320] + [20] * 4):
        (folder / f"test_{number}.py").write_text(
            f"import time, pytest\n@pytest.mark.parametrize('n', range({count:3}))\n"
            f"def test_sleep(n):\n    time.sleep({pause})\n"
        )
    compile_tests(bench, folder)
    run = coord_side(bench, folder, 480, "-j", 8)

    def without_history() -> float:
        shutil.rmtree(folder / ".coord", ignore_errors=True)
        return run()

    times = alternate({"coord": without_history}, bench.rounds)["coord"]
    perfect = 480 * pause / 8
    yield Row("coord, start-up included", spread(times))
    yield ratio_row(f"coord / {perfect:g} s", median(times) / perfect, 1.25)


def commands(bench: Bench) -> Iterator[Row]:
    """1,500 empty commands on 2 slots"""
    folder, count, true = bench.folder("commands"), bench.scaled(1500), shutil.which("true")
    jobs = (f'[[job]]\nname = "t{number}"\ncommand = ["{true}"]\n' for number in range(count))
    (folder / "coord.toml").write_text("[suite]\nfiles = []\n" + "".join(jobs))
    (folder / "CTestTestfile.cmake").write_text(
        "".join(f"add_test(t{number} {true})\n" for number in range(count))
    )

    def ctest() -> float:
        seconds = timed("ctest", ["ctest", f"-j{SLOTS}"], folder)
        if f" 0 tests failed out of {count}\n" not in (folder / "ctest.log").read_text():
            raise Broken(f"ctest did not run {count} tests; see {folder}/ctest.log")
        return seconds

    times = alternate({"coord": coord_side(bench, folder, count, "-j", SLOTS), "ctest": ctest}, bench.rounds)
    yield from (Row(side, spread(seconds)) for side, seconds in times.items())
    yield ratio_row("coord / ctest", median(times["coord"]) / median(times["ctest"]), 1)


def empty_tests(bench: Bench) -> Iterator[Row]:
    """20,000 empty pytest tests in 20 files, on 2 slots"""
    folder, each = bench.folder("empty-tests"), bench.scaled(1000)
    for number in range(20):
        write_tests(folder / f"test_{number}.py", each)
    compile_tests(bench, folder)
    xdist = {
        f"xdist {mode}": pytest_side(bench, folder, 20 * each, "-n", SLOTS, "--dist", mode)
        for mode in bench.xdist_modes
    }
    times = alternate({"coord": coord_side(bench, folder, 20 * each, "-j", SLOTS), **xdist}, bench.rounds)
    yield from (Row(side, spread(seconds)) for side, seconds in times.items())
    yield ratio_row(
        "coord / the best xdist mode",
        median(times["coord"]) / min(median(times[side]) for side in xdist),
        0.6,
    )


def one_test(bench: Bench) -> Iterator[Row]:
    """One empty test"""
    folder = bench.folder("one-test")
    write_tests(folder / "test_one.py", 1)
    sides = {"coord": coord_side(bench, folder, 1), "plain pytest": pytest_side(bench, folder, 1)}
    alternate(sides, 1)
    times = alternate(sides, 3 * bench.rounds)  # Short runs are cheap and noisy.
    yield from (Row(side, spread(seconds)) for side, seconds in times.items())
    extra = 1000 * (median(times["coord"]) - median(times["plain pytest"]))
    yield Row("coord - plain pytest", f"{extra:+.0f} ms", "at most +100 ms", extra <= 100)
