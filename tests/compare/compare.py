"""Checks that a real project's files give the same cases under coord as each gives alone.

The files are those of the suite's list beside this program. coord runs them with the project's file from
examples/, on two local agents of one slot each. Exits 1 on any difference, and 2 if it cannot compare.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parents[1]


class CannotCompare(Exception):
    pass


class Case(NamedTuple):
    classname: str
    name: str
    outcome: str


class Entry(NamedTuple):
    """A line of a list: `FILE [divided] [-k EXPRESSION]`."""

    file: str
    divided: bool  # Both agents must run some of its tests.
    k: str


@dataclass(frozen=True)
class Suite:
    project: str  # Names the example and the list.
    root: str
    alone: str  # Python's arguments for one file.
    profile: str = ""
    # What the project's CI sets. coord does not get it from here: that is the example's job.
    env: dict[str, str] = field(default_factory=dict)
    absltest: bool = False


JAX_CI = {"JAX_SKIP_SLOW_TESTS": "true", "JAX_ENABLE_X64": "0", "TF_CPP_MIN_LOG_LEVEL": "0"}
SUITES = {
    "pytorch": Suite("pytorch", "test", "-bb {file} -p no:xdist --use-pytest --junitxml={report}", "cpu"),
    "jax": Suite("jax", ".", "-m pytest --tb=short {file} --junitxml={report}", env=JAX_CI),
    "jax-scripts": Suite("jax", ".", "{file} --xml_output_file={report}", "scripts", JAX_CI, absltest=True),
}


def read_list(path: Path) -> list[Entry]:
    entries = []
    for line in path.read_text().splitlines():
        start, _, k = line.partition("#")[0].partition(" -k ")
        if words := start.split():
            if words[1:] not in ([], ["divided"]):
                raise CannotCompare(f"{path}: {line!r} is not FILE [divided] [-k EXPRESSION]")
            entries.append(Entry(words[0], len(words) > 1, k.strip()))
    return entries


def outcome_of(case: ElementTree.Element) -> str:
    for tag in ("failure", "error"):
        if case.find(tag) is not None:
            return tag
    if case.find("skipped[@type='pytest.xfail']") is not None:
        return "xfailed"
    return "skipped" if case.find("skipped") is not None or case.get("status") == "notrun" else "passed"


def cases_in(report: ElementTree.Element) -> list[Case]:
    return [
        Case(case.get("classname", ""), case.get("name", ""), outcome_of(case))
        for case in report.iter("testcase")
    ]


def in_pytest_terms(cases: list[Case], file: str) -> list[Case]:
    """absltest calls the module `__main__`, has errors in tests, and names parameters and subtests."""
    module = file.removesuffix(".py").replace("/", ".")
    outcomes: dict[tuple[str, str], str] = {}
    for case in cases:
        key = (case.classname.replace("__main__", module, 1), without_parameters(case.name))
        if case.outcome in ("failure", "error"):
            outcomes[key] = "failure"
        elif key not in outcomes or case.name == key[1] and outcomes[key] != "failure":
            outcomes[key] = case.outcome
    return [Case(*key, outcome) for key, outcome in outcomes.items()]


def without_parameters(name: str) -> str:
    return re.split(r" [(\[]", name)[0]


class Comparison:
    def __init__(self, name: str, checkout: Path, python: Path, programs: Path, folder: Path) -> None:
        self.suite = SUITES[name]
        self.root = checkout.resolve() / self.suite.root
        self.coord = programs.resolve() / "coord"
        self.folder = folder.resolve() / name
        self.python = python.absolute()  # A virtual environment's link must stay unresolved.
        # The examples say `python3`, with options that --python would drop.
        beside = self.python.with_name("python3")
        if not (self.python.is_file() and beside.is_file() and beside.samefile(self.python)):
            raise CannotCompare(
                f"{python} is not the python3 of its folder. Name an environment's bin/python3"
            )
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("COORD_")}
        self.env.pop("CI", None)  # With it, PyTorch writes reports into the checkout.
        self.env["PATH"] = f"{self.python.parent}:{os.environ.get('PATH', os.defpath)}"
        self.env |= dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        (self.folder / "alone").mkdir(parents=True, exist_ok=True)

    def start(self, command: list[str], env: dict[str, str], log: Path) -> int:
        with log.open("w") as output:
            return subprocess.call(
                command, cwd=self.root, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

    def alone(self, entry: Entry) -> list[Case]:
        """Runs the project's own command, unless its report of this very file has been kept."""
        inputs = repr((self.python, self.root, self.suite, entry.k, (self.root / entry.file).read_bytes()))
        stem = f"{entry.file.replace('/', '.')}.{hashlib.sha256(inputs.encode()).hexdigest()[:8]}"
        kept, fresh, log = (self.folder / "alone" / f"{stem}.{end}" for end in ("xml", "new", "log"))
        if not kept.exists():
            fresh.unlink(missing_ok=True)
            words = [word.format(file=entry.file, report=fresh) for word in self.suite.alone.split()]
            words += ["-k", entry.k] if entry.k else []
            status = self.start([str(self.python), *words], self.env | self.suite.env, log)
            written = fresh.exists() and fresh.stat().st_size > 0
            cases = cases_in(ElementTree.parse(fresh).getroot()) if written else []
            red = any(case.outcome in ("failure", "error") for case in cases)
            if not any(case.classname for case in cases) or status != int(red):
                raise CannotCompare(f"alone, it exits {status} with {len(cases)} cases; see {log}")
            fresh.rename(kept)
        cases = cases_in(ElementTree.parse(kept).getroot())
        return in_pytest_terms(cases, entry.file) if self.suite.absltest else cases

    def under_coord(self, entries: list[Entry], number: int) -> tuple[int, Path]:
        """Runs entries that have the same `k`. Returns the exit status and the folder of the reports."""
        out, log = self.folder / f"coord-{number}", self.folder / f"coord-{number}.log"
        example = REPOSITORY / "examples" / self.suite.project / "coord.toml"
        with tempfile.TemporaryDirectory() as state:  # Without history, every comparison starts alike.
            command = [str(self.coord), "run", *(entry.file for entry in entries), f"--config={example}"]
            command += [f"--root={self.root}", f"--out={out}", f"--state={state}", "--retries=0"]
            command += ["--nodes=2", "--launcher=local", "--slots=1"]
            command += ["--profile", self.suite.profile] if self.suite.profile else []
            command += ["-k", entries[0].k] if entries[0].k else []
            status = self.start(command, self.env, log)
        if status not in (0, 1):
            raise CannotCompare(f"coord exits {status}:\n{log.read_text(errors='replace')[-2000:]}")
        return status, out

    def from_coord(self, report: ElementTree.Element, file: str) -> list[Case]:
        cases = [case for suite in report if suite.get("file") == file for case in cases_in(suite)]
        if self.suite.absltest:
            return [case._replace(name=without_parameters(case.name)) for case in cases]
        return cases


def nodes_of(file: str, results: Path) -> Counter[str]:
    """How many of the file's tests each agent ran."""
    with results.open() as lines:
        tests = (each for each in map(json.loads, lines) if each["kind"] == "test")
        return Counter(test["node"] for test in tests if test["file"] == file and "node" in test)


def differences(alone: list[Case], ours: list[Case]) -> list[str]:
    sides = {"alone": Counter(alone) - Counter(ours), "under coord": Counter(ours) - Counter(alone)}
    return [f"only {side}: {' '.join(case)}" for side, cases in sides.items() for case in cases.elements()]


def counts(cases: list[Case]) -> str:
    outcomes = Counter(case.outcome for case in cases).most_common()
    return ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes)


def run_alone(comparison: Comparison, entries: list[Entry]) -> dict[Entry, list[Case]]:
    wanted = {}
    for entry in entries:
        try:
            wanted[entry] = comparison.alone(entry)
            print(f"alone    {entry.file}: {counts(wanted[entry])}", flush=True)
        except (CannotCompare, OSError, ElementTree.ParseError) as error:
            print(f"UNUSABLE {entry.file}: {error}", flush=True)
    if len(wanted) < len(entries):
        raise CannotCompare("the files marked UNUSABLE give no verdict of their own in this checkout")
    return wanted


def compare(comparison: Comparison, wanted: dict[Entry, list[Case]]) -> bool:
    equal, same_colour = [], True
    for number, k in enumerate(dict.fromkeys(entry.k for entry in wanted), 1):
        entries = [entry for entry in wanted if entry.k == k]
        status, out = comparison.under_coord(entries, number)
        report = ElementTree.parse(out / "junit.xml").getroot()
        for entry in entries:
            ours = comparison.from_coord(report, entry.file)
            faults, note = differences(wanted[entry], ours), ""
            if entry.divided:
                nodes = nodes_of(entry.file, out / "results.jsonl")
                note = "; " + ", ".join(f"{count:,} on {node}" for node, count in sorted(nodes.items()))
                faults += ["it was not divided between the agents"] if len(nodes) < 2 else []
            verdict = "DIFFERS" if faults else "equal"
            print(f"{verdict:8} {entry.file}: {counts(ours)}{note}", *faults, sep="\n    ", flush=True)
            equal += [] if faults else [entry]
        red = any(case.outcome in ("failure", "error") for entry in entries for case in wanted[entry])
        if status != int(red):
            print(f"DIFFERS  coord exits {status}, where the files alone give {int(red)}; see {out}")
            same_colour = False
    cases = [case for entry in equal for case in wanted[entry]]
    print(f"{len(equal)} of {len(wanted)} files are equal, with {len(cases):,} cases: {counts(cases)}")
    return same_colour and len(equal) == len(wanted)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev compare", description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("checkout", type=Path, help="the top folder of the project's source")
    parser.add_argument("python", type=Path, help="an interpreter that has the project installed")
    parser.add_argument("--bin", type=Path, default=REPOSITORY / "build/bin", metavar="DIR", help="coord's")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="keep the reports, and reuse those made alone"
    )
    parser.add_argument("--list", type=Path, metavar="FILE", help="another list of files")
    parser.add_argument("--only", action="append", metavar="FILE", help="only this file of the list")
    parser.add_argument("--alone", action="store_true", help="only run the files alone, for --keep")
    options = parser.parse_args()
    try:
        listed = options.list or HERE / f"{SUITES[options.suite].project}.txt"
        entries = [entry for entry in read_list(listed) if not options.only or entry.file in options.only]
        missing = sorted(set(options.only or ()) - {entry.file for entry in entries})
        if missing or not entries:
            raise CannotCompare(f"{listed} does not name {', '.join(missing) or 'any file'}")
        with tempfile.TemporaryDirectory() as temporary:
            folder = options.keep or Path(temporary)
            comparison = Comparison(options.suite, options.checkout, options.python, options.bin, folder)
            if not options.alone and not comparison.coord.is_file():
                raise CannotCompare(f"there is no {comparison.coord}. Run ./dev build, or give --bin")
            wanted = run_alone(comparison, entries)
            return 0 if options.alone or compare(comparison, wanted) else 1
    except (CannotCompare, OSError) as error:
        print(
            f"compare: {error}",
            "" if options.keep else "--keep DIR keeps the logs.",
            sep="\n",
            file=sys.stderr,
        )
        return 2


if __name__ == "__main__":
    sys.exit(main())
