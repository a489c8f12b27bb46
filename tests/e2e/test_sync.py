"""Agents that do not share the coordinator's files."""

import contextlib
import re
import shutil

from harness.hosts import Host
from harness.project import AGENT, COORD

CHECKS = """
    import os, subprocess
    from pathlib import Path

    def test_the_checkout_is_out_of_sight():
        assert not os.listdir(Path(os.environ["SCRATCH"]).parent / "suite")

    def test_modes_and_links_are_kept():
        assert os.readlink("greet") == "tools/greet.sh"
        assert subprocess.check_output(["./greet"]) == b"hello\\n"

    def test_ignored_files_and_the_key_stay_behind():
        assert not os.path.exists("core.dump") and not os.path.exists(".coord")
        assert not os.path.exists("cluster.key")
"""


def files_sent(run):
    return [int(count) for count in re.findall(r"sync: sending (\d+) file", run.output)]


def test_agents_on_other_hosts_get_the_suite_and_then_only_its_changes(project):
    project.write("test_checks.py", CHECKS)
    project.write("test_value.py", "def test_value(): assert 1 == 1")
    project.write("test_old.py", "def test_old(): pass")
    project.write("tools/greet.sh", "#!/bin/sh\necho hello\n").chmod(0o755)
    (project.root / "greet").symlink_to("tools/greet.sh")
    project.write(".gitignore", "*.dump\n")
    project.write("core.dump", "large")
    assert project.coord("keygen", "cluster.key").code == 0
    agent_key = (project.root / "cluster.key.agent").rename(project.home / "agent.key")

    with contextlib.ExitStack() as hosts:
        head = hosts.enter_context(Host())
        for number in range(2):
            host = hosts.enter_context(Host())
            head.connect(host, f"10.0.{number}")
            hide = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs none "$0"; exec "$@"', project.root]
            options = [f"--connect=10.0.{number}.1", f"--workdir=node{number}", "--slots=1"]
            project.spawn(*host.enter, *hide, AGENT, "--key", agent_key, *options, cwd=project.home)

        def run():
            return project.spawn(*head.enter, COORD, "run", "--nodes=2", "--sync", "--key=cluster.key").wait()

        first = run()
        assert (first.code, len(first.outcomes), files_sent(first)) == (0, 5, [5, 5])

        second = run()
        assert (second.code, len(second.outcomes), files_sent(second)) == (0, 5, [0, 0])

        project.write("test_value.py", "def test_value(): assert 1 == 2")
        (project.root / "test_old.py").unlink()
        third = run()
        assert (third.code, files_sent(third)) == (1, [1, 1])
        assert third.outcomes["test_value"] == "failed"
        assert "test_old" not in third.outcomes


def test_without_sync_an_agent_with_other_test_files_is_refused(project):
    project.write("test_same.py", "def test_same(): pass")
    project.write("test_edited.py", "def test_edited(): pass")
    stale = shutil.copytree(project.root, project.home / "stale")
    project.write("test_edited.py", "def test_edited(): assert False")

    run = project.coordinator(1)
    project.agent(run.address, "--workdir", stale, "--once")
    run.wait_for_output("test_edited.py differs")
    fresh = shutil.copytree(project.root, project.home / "fresh")
    (fresh / "notes.py").write_text("# No test file, so it does not count.")
    project.agent(run.address, "--workdir", fresh, "--once")
    assert run.code == 1
    assert run.outcomes == {"test_same": "passed", "test_edited": "failed"}
