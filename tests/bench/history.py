"""The history after a year of nightly runs, and the rounds that `coord bisect` needs."""

from __future__ import annotations

import json
import re
import subprocess
import time
from collections.abc import Iterator

from measure import Bench, Broken, Row, fair_environment


def history(bench: Bench) -> Iterator[Row]:
    """A year of nightly runs of 300,000 tests, generated"""
    nightly = bench.bin.parent / "tests/bench/nightly"
    if not nightly.exists():
        raise Broken(f"build the target nightly in {bench.bin.parent}")
    nights, folder = 365, bench.folder("history")
    began = time.monotonic()
    subprocess.run([nightly, ".coord", str(nights), "100", str(bench.scaled(3000))], cwd=folder, check=True)
    yield Row("Generating and recording a run", f"{(time.monotonic() - began) / nights:.2f} s")
    megabytes = (folder / ".coord" / "history.db").stat().st_size / 1e6
    yield Row("`history.db`", f"{megabytes:.1f} MB", "under 1,000 MB", megabytes < 1000)

    def show(*arguments: str) -> tuple[float, str]:
        began = time.monotonic()
        shown = subprocess.check_output([bench.coord, "history", *arguments], cwd=folder, text=True)
        return time.monotonic() - began, shown

    flakiest = json.loads(show("--json")[1])["flakiest"]
    if not flakiest or flakiest[0]["past"]["runs"] < 32:
        raise Broken("the history lacks the flaky tests")
    for name, arguments in (
        ("`coord history`", []),
        ("`coord history show TEST`", ["show", flakiest[0]["id"]]),
    ):
        seconds = max(show(*arguments)[0] for _ in range(bench.rounds))
        yield Row(f"{name}, at its slowest", f"{seconds:.2f} s", "under 2 s", seconds < 2)


def bisect(bench: Bench) -> Iterator[Row]:
    """`coord bisect` on a file of 3,000 tests, with two slots"""
    count = max(bench.scaled(3000), 10)
    for name, spoilers in (("One test", [count // 3]), ("A pair", [count // 7, count - 3])):
        folder = bench.folder("bisect")
        tests = "".join(f"def test_{number}(): seen.add({number})\n" for number in range(count))
        victim = f"def test_victim(): assert not seen >= set({spoilers})\n"
        (folder / "test_many.py").write_text(f"seen = set()\n{tests}{victim}")
        command = [str(bench.coord), "bisect", "test_many.py::test_victim", "-j2", "--python", bench.python]
        began = time.monotonic()
        ended = subprocess.run(command, cwd=folder, env=fair_environment(), capture_output=True, text=True)
        output = ended.stdout + ended.stderr
        if re.findall(r"--after test_many.py::test_(\d+)", output) != [str(number) for number in spoilers]:
            raise Broken(f"it did not name {spoilers}: {output[-300:]}")
        rounds = len(re.findall(r"^Round \d+", output, re.MULTILINE))
        measured = f"{rounds} rounds, {time.monotonic() - began:.1f} s"
        yield (
            Row(name, measured, "at most 15 rounds", rounds <= 15)
            if len(spoilers) == 1
            else Row(name, measured)
        )
