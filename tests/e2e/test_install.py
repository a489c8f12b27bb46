"""What `cmake --install` gives. packaging/check tries the packages and the images."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness.project import BUILD

DEMO = Path(__file__).parents[2] / "examples/demo"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved since."""
    folder = tmp_path_factory.mktemp("install")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder / "first"], check=True)
    yield (folder / "first").rename(folder / "moved here")
    shutil.rmtree(folder)


def test_the_installed_programs_run_the_demo(project, prefix):
    shutil.copytree(DEMO, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".coord"))
    run = project.spawn(prefix / "bin/coord", "run", "--nodes=4", "--launcher=local", "--slots=1")
    assert run.code == 0
    assert len(run.outcomes) == 16
    assert len([line for line in run.results if line["kind"] == "node"]) == 4


@pytest.mark.parametrize("call", ["coord run", "coord history export", "coord-agent"])
def test_man_pages_hold_every_option(project, prefix, call):
    program, *commands = call.split()
    help_text = project.spawn(prefix / "bin" / program, *commands, "--help").wait().output
    options = set(re.findall(r"^  (?:-\w,)?(--[\w-]+)", help_text, re.MULTILINE)) - {"--help", "--version"}
    page = (prefix / f"share/man/man1/{call.replace(' ', '-')}.1").read_text().replace("\\-", "-")
    assert options
    assert options == set(re.findall(r"^\\fB(?:-\w, )?(--[\w-]+)\\fR", page, re.MULTILINE))


@pytest.mark.parametrize(
    ("words", "offers"),
    [
        (["coord", "key"], ["keygen"]),
        (["coord", "history", "ex"], ["export"]),
        (["coord", "run", "-v", "--launch"], ["--launcher"]),
        (["coord", "run", "--launcher", "s"], ["ssh", "slurm"]),
        (["coord", "run", "--launcher", "="], ["local", "ssh", "slurm", "kubernetes"]),
        (["coord", "run", "tes"], []),
    ],
)
def test_bash_completes_commands_options_and_choices(prefix, words, offers):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _coord; echo "${COMPREPLY[@]}"'
    completion = prefix / "share/bash-completion/completions/coord"
    assert subprocess.check_output(["bash", "-c", script, completion, *words], text=True).split() == offers
