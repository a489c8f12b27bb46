"""Runs a generated suite under plain pytest and under coord in several modes, and compares them."""

import contextlib
import json
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from harness.agreement import PLAIN_OPTIONS, Observed, differences
from harness.generated import generate
from harness.project import Project

MODES = {
    "warm": ["-j", 1],
    "divided": ["-j", 2, "--config", "divided.toml", "--history", "times.json"],
    "retries": ["-j", 1, "--retries", 1],
    "two-agents": ["-j", 1, "--nodes", 2, "--launcher", "local", "--listen", "127.0.0.1:0"],
}


@dataclass
class Comparison:
    seed: int
    green: bool = False  # Under plain pytest.
    cases: int = 0
    divided: bool = False
    differences: dict = field(default_factory=dict)  # By mode, for those that have any.
    report: str = ""  # Empty if all agree.


def write_suite(project, suite):
    for path, text in suite.files.items():
        project.write(path, text)
    project.write("pytest.ini", suite.files["pytest.ini"] + "addopts = -p observer --tb=short\n")
    shutil.copy(Path(__file__).with_name("observer.py"), project.root)
    project.write("coord.toml", "[suite]\ngpus = 0\n")
    project.write("divided.toml", '[suite]\ngpus = 0\nsplit_over = "0.1s"\n')
    # A file that history shows to be long gets its taker at once.
    times = {path.removesuffix(".py"): 0.1 for path in suite.files if Path(path).name.startswith("test_")}
    project.write("times.json", json.dumps(times | {suite.long_file.removesuffix(".py"): 20}))


def observe(project, mode, *command, env=None):
    run = project.spawn(*command, env={"MODE": mode} | (env or {})).wait()
    run.out = project.home / mode
    notes = project.scratch / f"{mode}.phases"
    lines = notes.read_text().splitlines() if notes.exists() else []
    return Observed(run, {tuple(json.loads(line)) for line in lines})


def run_modes(project, suite, coord, python, comparison):
    options = ["-p", "no:cacheprovider", f"--junitxml={project.home}/plain/junit.xml", *PLAIN_OPTIONS]
    plain = observe(project, "plain", python, "-m", "pytest", *options, *suite.selection)
    assert plain.run.code in (0, 1, 5), f"plain pytest exited with {plain.run.code}"
    comparison.green = plain.run.code == 0
    for mode, options in MODES.items():
        # No mode may learn from the history of another.
        folders = ["--out", project.home / mode, "--state", project.home / f"{mode}-state"]
        command = [coord, "run", "--python", python, *folders, *options, *suite.selection]
        seen = observe(project, mode, *command, env={"DIVIDE": suite.long_file} if mode == "divided" else {})
        if (seen.run.out / "junit.xml").exists():
            found = list(differences(suite, plain, seen, retries="--retries" in options))
            comparison.cases += len(seen.run.cases)
            comparison.divided |= bool(seen.divided_files)
        else:
            found = [f"coord exited with {seen.run.code} and wrote no report"]
        if found:
            comparison.differences[mode] = found


def compare(seed, coord, python, parent=None):
    """The suite's folder, made in `parent`, is kept if there is a difference. Not for threads."""
    suite, folder = generate(seed), Path(tempfile.mkdtemp(prefix=f"seed-{seed}-", dir=parent))
    project, comparison = Project(folder), Comparison(seed)
    write_suite(project, suite)
    with open(folder / "commands.log", "w") as log, contextlib.redirect_stdout(log):
        try:
            with contextlib.closing(project):
                run_modes(project, suite, coord, python, comparison)
        except (AssertionError, subprocess.TimeoutExpired) as error:
            comparison.differences["broken"] = [repr(error)]
    if not comparison.differences:
        shutil.rmtree(folder)
        return comparison

    replay = ["./dev", "bench", "differential", "--first-seed", seed, "--seeds", 1, "--python", python]
    comparison.report = "\n".join(
        [
            f"Seed {seed} ({', '.join(sorted(suite.features))}):",
            *(f"  {mode}: {text}" for mode, found in comparison.differences.items() for text in found),
            f"  The suite, the reports and commands.log are in {folder}",
            f"  Replay: {shlex.join(map(str, [*replay, '--bin', coord.parent]))}",
        ]
    )
    return comparison
