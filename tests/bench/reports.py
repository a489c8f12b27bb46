"""How the reports bear large runs. Each function takes the folder of the programs and a folder to work in."""

import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))

from harness.browser import CHROMIUM, Browser  # noqa: E402

CHECKS = ["compare_cpu", "noncontiguous_samples", "out_warning", "variant_consistency_eager", "python_ref"]
DTYPES = ["bfloat16", "bool", "complex64", "float16", "float32", "float64", "int32", "int64"]
WORDS = ["add", "batch", "conv", "fft", "linalg", "masked", "matmul", "norm", "pool", "scatter", "special"]


def cases(file: int, count: int) -> Iterator[str]:
    """Named like an operator suite's. A tenth is skipped, and one in 100 fails with 2 kB of its own text."""
    rng = random.Random(file)
    for number in range(count):
        operator = f"{rng.choice(WORDS)}_{rng.choice(WORDS)}_{number}"
        name = f"test_{CHECKS[number * len(CHECKS) // count]}_{operator}_cuda_{rng.choice(DTYPES)}"
        verdict = ""
        if number % 100 == 99:
            frames = "".join(f"  at frame_{rng.getrandbits(128):x} in torch/_ops.py\n" for _ in range(35))
            verdict = f'<failure message="{name} is off by {rng.random()}">{frames}</failure>'
        elif number % 10 == 0:
            verdict = '<skipped message="not supported for this dtype"/>'
        attributes = (
            f'classname="test_ops_{file}.TestCommonCUDA" name="{name}" time="{rng.expovariate(5):.3f}"'
        )
        yield f"<testcase {attributes}>{verdict}</testcase>\n"


def write_junit_files(folder: Path, tests: int, files: int) -> None:
    folder.mkdir(parents=True)
    for file in range(files):
        body = "".join(cases(file, tests // files))
        (folder / f"ops_{file}.xml").write_text(f'<testsuite name="ops_{file}">\n{body}</testsuite>\n')


def large_page(programs: Path, work: Path, tests: int = 300_000) -> dict[str, float]:
    """The size of a real run's report.html, and the time until it is painted. Its jobs copy JUnit files."""
    if not CHROMIUM:
        raise RuntimeError("this benchmark needs chromium")
    suite = work / "large-page"
    write_junit_files(suite, tests, 100)
    (suite / "coord.toml").write_text(
        '[suite]\nfiles = ["*.xml"]\ngpus = 0\nrunner = "command"\ncommand = ["cp", "{file}", "{junit}"]\n'
    )
    coord = programs.resolve() / "coord"
    subprocess.run([coord, "run", "-q", "--out", "out"], cwd=suite, stdout=subprocess.DEVNULL, check=False)
    began = time.monotonic()
    subprocess.run([coord, "report"], cwd=suite, stdout=subprocess.DEVNULL, check=True)
    rewrite_seconds = time.monotonic() - began

    page = suite / "out" / "report.html"
    with Browser(work / "browser") as browser:
        began = time.monotonic()
        browser.open(page)
        ready_seconds = time.monotonic() - began
        assert browser.texts("#matches") == [f"{tests:,} of {tests:,}"] and not browser.console
        browser.focus("#search")
        began = time.monotonic()
        browser.type("matmul float16")
        assert browser.texts("#matches") != [f"{tests:,} of {tests:,}"]
        search_seconds = time.monotonic() - began
    return {
        "tests": tests,
        "page_mb": page.stat().st_size / 1e6,
        "ready_seconds": ready_seconds,
        "search_seconds": search_seconds,
        "rewrite_seconds": rewrite_seconds,
    }


def suspects(programs: Path, seeds: int) -> list[tuple[int, str, float, float]]:
    """For each kind of sickness in the unit tests: its rate, its machine, and who was named how often."""
    command = [str(programs.parent / "tests" / "test_analysis"), "--gtest_filter=Suspects.*"]
    environment = os.environ | {"COORD_TEST_SEEDS": str(seeds)}
    output = subprocess.run(command, env=environment, capture_output=True, text=True, check=False).stdout
    found = re.findall(
        r"(\d+)% more tests fail on one (\w+): it is named in (\S+)%, another in (\S+)%", output
    )
    if not found:
        raise RuntimeError(f"{command[0]} printed no figures")
    return [(int(rate), machine, float(rightly), float(wrongly)) for rate, machine, rightly, wrongly in found]


def large_merge(programs: Path, work: Path, tests: int = 1_000_000) -> dict[str, float]:
    """The peak memory and the time of `coord merge` on 100 files."""
    inputs, out = work / "large-merge", work / "merged.xml"
    write_junit_files(inputs, tests, 100)
    began = time.monotonic()
    merge = subprocess.Popen([programs / "coord", "merge", inputs, "-o", out], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(merge.pid, 0)
    seconds = time.monotonic() - began
    merge.returncode = os.waitstatus_to_exitcode(status)
    with out.open() as lines:
        assert merge.returncode == 0 and sum("<testcase " in line for line in lines) == tests
    return {
        "tests": tests,
        "input_mb": sum(path.stat().st_size for path in inputs.iterdir()) / 1e6,
        "peak_mb": usage.ru_maxrss * 1024 / 1e6,
        "seconds": seconds,
    }
