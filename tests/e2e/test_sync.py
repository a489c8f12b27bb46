"""Agents that do not share the coordinator's files."""

import contextlib
import os
import re
import shutil
import subprocess

import pytest
from harness.hosts import Host
from harness.project import AGENT, COORD
from harness.suites import GATED_PASSES, open_gate, write_gated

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


def track(folder, *paths):
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    subprocess.run(["git", "add", "-f", *paths], cwd=folder, check=True)


@pytest.mark.parametrize("repository", [False, True])
def test_an_agent_with_another_version_neither_lists_nor_runs(project, repository):
    names = ["test_a.py", "conftest.py", "lib/helper.py", "data/expected.txt"]
    for name in names:
        project.write(name, "def test_a(): assert False")
    project.write(".gitignore", "test_generated.py\n*.tmp")
    project.write("test_generated.py", "def test_generated(): pass")
    if repository:
        track(project.root, *names)
    run = project.coordinator(1)

    def serve_from(name, change):
        copy = shutil.copytree(project.root, project.home / name)
        change(copy)
        project.agent(run.address, "--workdir", copy, "--once", "--slots", 1)

    for number, name in enumerate(names):
        serve_from(f"edited{number}", lambda copy, name=name: (copy / name).write_text("def test_a(): pass"))
        run.wait_for_output(f"{name} differs")
    for name in ("test_a.py", "test_generated.py"):
        serve_from(f"without-{name}", lambda copy, name=name: (copy / name).unlink())
        run.wait_for_output(f"{name} is missing")
    serve_from("extra", lambda copy: (copy / "lib/conftest.py").touch())
    run.wait_for_output("lib/conftest.py, which the coordinator lacks")

    serve_from(
        "same", lambda copy: [(copy / name).write_text("x") for name in ("a.log", "b.tmp", "notes.txt")]
    )
    assert (run.code, run.outcomes) == (1, {"test_a": "failed", "test_generated": "passed"})
    assert len([line for line in run.results if line["kind"] == "node"]) == 1


def test_a_tracked_link_to_a_folder_must_lead_to_the_same_one(project):
    project.write("test_a.py", "def test_a(): assert open('expected/value').read() == 'old'")
    for version in ("old", "new"):
        project.write(f"{version}/value", version)
    (project.root / "expected").symlink_to("new")
    track(project.root, ".")
    stale, same = (shutil.copytree(project.root, project.home / name, symlinks=True) for name in "ab")
    (stale / "expected").unlink()
    (stale / "expected").symlink_to("old")
    run = project.coordinator(1)
    project.agent(run.address, "--workdir", stale, "--once", "--slots", 1)
    run.wait_for_output("expected differs")
    project.agent(run.address, "--workdir", same, "--once", "--slots", 1)
    assert run.outcomes == {"test_a": "failed"}


@pytest.mark.parametrize("config", ["", '[suite]\nfiles = ["**/check_*.py"]'])
def test_ignored_tests_are_sent_and_untracked_secrets_are_not(project, config):
    project.write("coord.toml", config)
    project.write("pytest.ini", "[pytest]\npython_files = check_*.py")
    project.write(".gitignore", "made/\n")
    project.write("made/check_made.py", "def test_made(): assert False")
    for name in (".env", ".env_prod", "secrets.yaml", "tracked.key", "asked.key"):
        project.write(name, "secret")
    project.write("deploy", "-----BEGIN OPENSSH PRIVATE KEY-----")
    project.write(
        "check_files.py",
        """
        import os
        def test_files():
            found = {".env", "deploy", "tracked.key", "asked.key"} & set(os.listdir())
            assert found == {"tracked.key", "asked.key"}
        """,
    )
    track(project.root, "tracked.key")

    def synced():
        run = project.coordinator(1, "--sync", "--sync-also", "asked.*")
        assert project.agent(run.address, "--once", "--slots", 1).code == 0
        return run

    first = synced()
    assert first.outcomes == {"test_files": "passed", "test_made": "failed"}
    assert "not sending .env, .env_prod, deploy, secrets.yaml" in first.output
    (project.root / "made/check_made.py").unlink()
    assert synced().outcomes == {"test_files": "passed"}


def test_tests_behind_links_are_sent(project):
    outside = project.home / "outside"
    (outside / "folder").mkdir(parents=True)
    (outside / "file.py").write_text("def test_file(): assert False")
    (outside / "folder/helper.py").write_text("VALUE = 1")
    (outside / "folder/test_folder.py").write_text(
        "import helper\ndef test_folder(): assert helper.VALUE == 2"
    )
    project.write(".gitignore", ".made/")
    project.write(".made/inside.py", "import os\ndef test_inside(): assert os.path.islink('test_inside.py')")
    (project.root / "test_inside.py").symlink_to(".made/inside.py")
    (project.root / "test_file.py").symlink_to(outside / "file.py")
    (project.root / "linked").symlink_to(os.path.relpath(outside / "folder", project.root))

    run = project.coordinator(1, "--sync")
    address = run.address
    shutil.rmtree(outside)  # The agent's machine has no such folder.
    project.agent(address, "--once", "--slots", 1)
    assert run.outcomes == {"test_inside": "passed", "test_file": "failed", "test_folder": "failed"}


def test_a_late_agent_gets_the_folder_as_it_was_at_the_start(project):
    write_gated(project)
    project.write("notes.txt", "first draft")
    run = project.coordinator(1, "--sync")
    address = run.address
    (project.root / "notes.txt").unlink()
    project.write("test_gated.py", "def test_edited(): assert False")
    open_gate(project)
    project.agent(address, "--once", "--slots", 1)
    assert (run.code, run.outcomes) == (0, GATED_PASSES)


def test_an_agent_whose_checkout_changes_under_the_run_takes_no_more_work(project):
    write_gated(project)
    project.write("test_later.py", "def test_later(): assert False")
    copy = shutil.copytree(project.root, project.home / "copy")
    run = project.coordinator(1, "--bring-to-front", "test_gated.py")
    project.agent(run.address, "--workdir", copy, "--once", "--slots", 1)
    project.wait_for_note("gated")
    (copy / "test_later.py").write_text("def test_later(): pass")
    open_gate(project)
    run.wait_for_output("test_later.py changed during the run")
    project.agent(run.address, "--once", "--slots", 1)
    assert run.outcomes == GATED_PASSES | {"test_later": "failed"}
