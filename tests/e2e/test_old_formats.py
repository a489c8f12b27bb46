"""What a released coord has stored opens whole in this one."""

import json
import os
import shutil
import struct
import zlib
from pathlib import Path

import pytest
from harness.junit import read_cases

# Written by the programs of the first release, and never written again.
RELEASE = Path(__file__).parent / "fixtures" / "release-format-1"
FINISHED, HALF_DONE = sorted(path.name for path in (RELEASE / "state" / "runs").iterdir())
OLD_ROOT = (
    b"/tmp/placeholder-for-the-folder-of-the-suite-"
    b"which-the-test-replaces-with-its-own-folder-padded-with-slashes"
)


def move_run(journal, root):
    """Makes it a run that was started in `root`. Slashes keep each text at its length."""
    new_root = bytes(root).ljust(len(OLD_ROOT), b"/")
    assert len(new_root) == len(OLD_ROOT), "TMPDIR is too long for this test"
    heading, _, rest = journal.read_bytes().partition(b"\n")
    frames = [heading + b"\n"]
    while rest:
        (size,) = struct.unpack_from("<I", rest)
        event, rest = rest[8 : 8 + size].replace(OLD_ROOT, new_root), rest[8 + size :]
        frames.append(struct.pack("<II", size, zlib.crc32(event)) + event)
    journal.write_bytes(b"".join(frames))


@pytest.fixture
def state(project):
    return shutil.copytree(RELEASE / "state", project.root / ".coord")


def shown(project):
    return json.loads(project.coord("history", "show", "--json").output)


def test_a_history_shows_what_it_did(project, state):
    old, now = json.loads((RELEASE / "shown.json").read_text()), shown(project)
    for finding in (*now["slowest"], *now["flakiest"], *now["newly_slow"]):
        past = finding.pop("past")
        assert (past["runs"], past["failed"]) == (finding["runs"], finding["failures"])
    assert {key: now[key] for key in old} == old


def test_a_history_keeps_all_it_had_when_a_run_adds_dated_outcomes(project, state):
    def all_it_has():
        return json.loads(project.coord("history", "export").output)["jobs"], shown(project)["flakiest"]

    jobs, flakiest = all_it_has()
    project.write("test_new.py", "def test_new(): assert False")

    assert project.run().code == 1

    jobs_after, flakiest_after = all_it_has()
    assert [job for job in jobs_after if job["file"] != "test_new.py"] == jobs
    assert flakiest_after == flakiest != []
    assert [bool(test["past"]["failing_since"]["time"]) for test in shown(project)["failing"]] == [
        True,
        False,
    ]


def test_an_export_is_imported_with_all_its_times(project):
    assert project.coord("history", "import", RELEASE / "export.json").code == 0
    assert project.coord("history", "export", "again.json").code == 0

    again, old = (
        json.loads(path.read_text()) for path in (project.root / "again.json", RELEASE / "export.json")
    )
    assert again["jobs"][0]["tests"] == old["jobs"][0]["tests"]


def test_a_finished_run_gives_the_same_cases(project, state):
    def summary(cases):
        return {
            key: (case.outcome, case.verdict is not None and case.message, case.earlier)
            for key, case in cases.items()
        }

    report = project.coord("report", FINISHED, "--out", "report")

    assert summary(report.cases) == summary(read_cases(RELEASE / "junit.xml"))
    assert len(report.cases) == 4


def test_a_half_done_run_is_resumed_without_its_finished_test(project, state):
    move_run(state / "runs" / HALF_DONE / "journal", project.root)
    suite = shutil.copy(RELEASE / "half_done_suite.txt", project.root / "test_half.py")
    os.utime(suite, (0, 0))  # That release kept no digests, so a file newer than the run counts as changed.
    project.write("resumed", "")  # Now test_before would fail, and test_during no longer waits.

    resumed = project.coord("resume", HALF_DONE)

    assert resumed.code == 0
    assert resumed.outcomes == {"test_before": "passed", "test_during": "passed", "test_after": "passed"}


def test_a_pair_of_keys_still_joins_an_agent_to_a_run(project):
    for name in ("cluster", "cluster.agent"):
        Path(shutil.copy(RELEASE / name, project.home)).chmod(0o600)
    project.write("test_a.py", "def test_a(): pass")

    run = project.coordinator(1, "--key", project.home / "cluster")
    project.agent(run.address, "--key", project.home / "cluster.agent")

    assert run.outcomes == {"test_a": "passed"}
