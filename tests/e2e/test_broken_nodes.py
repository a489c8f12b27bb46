"""Machines that fail sound tests."""

import subprocess

import pytest
from harness.project import AGENT, COORD

FILLER = """
    import os

    def test_writes(tmp_path):
        (tmp_path / "data").write_bytes(bytes(int(os.environ["MEGABYTES"]) << 20))
"""


def agent_with_small_disk(project, run, megabytes):
    if subprocess.run(["unshare", "-rm", "true"], env=project.env).returncode != 0:
        pytest.skip("a small file system needs user namespaces")
    disk = project.home / "disk"
    disk.mkdir()
    script = f'mount -t tmpfs -o size={megabytes}m small "$TMPDIR" && exec "$@"'
    agent = [AGENT, "--connect", run.address, "--name", "small"]
    return project.spawn("unshare", "-rm", "sh", "-c", script, "sh", *agent, env={"TMPDIR": str(disk)})


def test_a_full_tmpdir_is_the_nodes_fault_and_its_tests_run_elsewhere(project):
    project.write("test_a.py", FILLER)
    run = project.coordinator(1, "--env", "MEGABYTES=4")
    agent_with_small_disk(project, run, 2)
    run.wait_for_output(r"FAULT +small: its TMPDIR \S+ is full")
    project.agent(run.address, "--name", "roomy")
    assert (run.code, run.outcomes) == (0, {"test_writes": "passed"})
    assert run.case("test_writes").earlier == []


def test_a_test_that_fills_a_roomy_tmpdir_by_itself_fails(project):
    project.write("test_a.py", FILLER)
    run = project.coordinator(1, "--env", "MEGABYTES=90")
    agent_with_small_disk(project, run, 80)
    assert run.code == 1
    assert "FAULT" not in run.output


@pytest.mark.parametrize("limit", [64, 200])
def test_a_low_limit_of_open_files_is_named_and_no_test_is_blamed(project, limit):
    project.write("test_a.py", "def test_opens(): [open(__file__) for _ in range(300)]")
    run = project.spawn("prlimit", f"--nofile={limit}", COORD, "run").wait()
    assert run.code == 3
    assert f"its limit of {limit} open files is too low" in run.output
