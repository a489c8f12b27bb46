"""`coord history`, and what runs leave in the state folder."""

import json
import shutil
from pathlib import Path

# Written by the first release. Every later one must read it, so it is never written again.
FORMAT_1 = Path(__file__).parent / "fixtures" / "state-format-1"

PASSING = "def test_one(): pass\ndef test_two(): pass\n"


def shown(project, *options):
    run = project.coord("history", "show", "--json", *options)
    assert run.code == 0
    return json.loads(run.output)


def ids(findings):
    return [finding["id"] for finding in findings]


def test_runs_teach_times_and_flakes_which_travel_by_export_junit_and_journal(project):
    project.write("test_a.py", PASSING)
    project.write(
        "deep/test_b.py",
        """
        import os, pathlib, time

        class TestB:
            def test_sleeps(self):
                time.sleep(0.2)

            def test_flaky(self):
                note = pathlib.Path(os.environ["SCRATCH"], "tried")
                tried = note.exists()
                note.touch()
                assert tried
        """,
    )
    assert "no history yet" in project.coord("history").output
    assert project.run("--retries", "1").code == 0

    history = shown(project)
    times = {test["id"]: test["seconds"] for test in history["slowest"]}
    assert len(times) == 4
    assert times["deep/test_b.py::TestB::test_sleeps"] >= 0.2
    assert ids(history["flakiest"]) == ["deep/test_b.py::TestB::test_flaky"]
    assert all(file["startup"] > 0 for file in history["slowest_files"])
    assert "deep/test_b.py::TestB::test_flaky" in project.coord("history").output.split("Flakiest")[1]

    assert project.coord("history", "export", "times.json").code == 0
    for number, source in enumerate(["times.json", ".coord/latest/junit.xml", ".coord/latest"]):
        state = project.scratch / f"state-{number}"
        assert project.coord("history", "import", source, "--state", state).code == 0
        copied = {test["id"]: test["seconds"] for test in shown(project, "--state", state)["slowest"]}
        assert copied.keys() == times.keys()
        assert all(abs(copied[test] - times[test]) < 0.002 for test in times)


def test_it_says_since_which_commit_a_test_or_an_import_fails(project):
    git = ["git", "-c", "user.name=coord", "-c", "user.email=coord@localhost"]
    assert project.spawn(*git, "init", "-q").code == 0
    commits = []
    for passes in (True, False, False):
        project.write("test_a.py", f"def test_a(): assert {passes}")
        project.write("test_b.py", f"assert {passes}\ndef test_b(): pass")
        assert project.spawn(*git, "commit", "--allow-empty", "-qm", "Change").code == 0
        commits.append(project.spawn(*git, "rev-parse", "HEAD").wait().output.strip())
        project.run()

    failing = shown(project)["failing"]
    assert ids(failing) == ["test_a.py::test_a", "test_b.py"]
    for past in (test["past"] for test in failing):
        assert (past["last_passed"]["commit"], past["failing_since"]["commit"]) == (commits[0], commits[1])
        assert list(past["nodes"].values()) == [2]
    assert f"(commit {commits[1][:10]}), 2 runs in a row" in project.coord("history").output

    assert project.coord("report", "--out", "again").code == 0
    lines = map(json.loads, (project.root / "again" / "results.jsonl").read_text().splitlines())
    assert [line["standing"] for line in lines if line["kind"] == "test"] == ["already failing"] * 2

    (test,) = shown(project, "test_a.py::test_a")["tests"]
    assert [(streak["outcome"], streak["runs"]) for streak in test["streaks"]] == [
        ("passed", 1),
        ("failed", 2),
    ]
    assert project.coord("history", "show", "test_a.py::test").code == 2


def test_imported_times_decide_what_starts_first(project):
    for name in "abc":
        project.write(f"test_{name}.py", PASSING)
    tables = {
        "default": {"default": {"test_a": 1, "test_b": 9, "test_c": 3}},
        "rocm": {"default": {"test_a": 1}},
    }
    project.write("times.json", json.dumps(tables))
    imported = project.coord("history", "import", "times.json", "--history-table", "cuda/default")
    assert "there is no table 'cuda/default', so 'default/default' is used" in imported.output
    assert "3 files" in imported.output

    attempts = [line for line in project.run("-j", "1").results if line["kind"] == "attempt"]
    order = [line["file"] for line in sorted(attempts, key=lambda line: line["start"])]
    assert order == ["test_b.py", "test_c.py", "test_a.py"]


def test_a_bad_file_is_named_and_imports_nothing(project):
    project.write("good.json", '{"test_a": 1}')
    project.write("bad.json", '{"test_b": -1}')
    run = project.coord("history", "import", "good.json", "bad.json")
    assert run.code == 2
    assert run.output == "coord: bad.json: the time of 'test_b' is negative: -1. Remove that entry\n"
    assert shown(project)["slowest_files"] == []


def test_two_runs_share_a_state_folder(project):
    for own, other in ("ab", "ba"):
        project.write(
            f"test_{own}.py",
            f"""
            import os, pathlib, time

            def test_meets_the_other_run():
                scratch = pathlib.Path(os.environ["SCRATCH"])
                (scratch / "{own}").touch()
                while not (scratch / "{other}").exists():
                    time.sleep(0.02)
            """,
        )
    runs = [project.start("run", f"test_{name}.py") for name in "ab"]
    assert [run.code for run in runs] == [0, 0]
    assert len(list(project.root.glob(".coord/runs/*/junit.xml"))) == 2
    assert sorted(file["file"] for file in shown(project)["slowest_files"]) == ["test_a.py", "test_b.py"]


def test_a_damaged_database_is_named_and_can_be_rebuilt_from_the_runs(project):
    project.write("test_a.py", PASSING)
    assert project.run().code == 0
    database = project.root / ".coord" / "history.db"
    database.write_bytes(b"not a database" * 100)

    for command in ("history", "run"):
        run = project.coord(command)
        assert run.code == 2
        assert "history.db is damaged" in run.output
        assert "coord history import" in run.output

    database.unlink()
    assert project.coord("history", "import", *project.root.glob(".coord/runs/*")).code == 0
    assert sorted(ids(shown(project)["slowest"])) == ["test_a.py::test_one", "test_a.py::test_two"]


def test_a_run_prunes_old_runs_but_no_named_folder(project):
    project.write("test_a.py", PASSING)
    (finished,) = FORMAT_1.glob("runs/*")
    runs = project.root / ".coord" / "runs"
    old = [shutil.copytree(finished, runs / f"20200101-000000-{number:03}-abcd") for number in range(25)]
    assert project.run("--out", old[0] / "mine").code == 0
    assert [folder for folder in old if folder.exists()] == [old[0], *old[6:]]
    assert (old[0] / "mine" / "junit.xml").exists()


def test_a_state_folder_of_format_1_is_still_read(project):
    shutil.copytree(FORMAT_1, project.root / ".coord")
    history = shown(project)
    assert [(test["id"], test["seconds"]) for test in history["slowest"]] == [
        ("test_old.py::test_passes", 4),
        ("test_old.py::test_fails", 2),
        ("test_old.py::test_flaky", 1),
    ]
    assert ids(history["flakiest"]) == ["test_old.py::test_flaky"]
    assert [(file["arch"], file["startup"]) for file in history["slowest_files"]] == [("gfx942", 3)]

    report = project.coord("report", "--out", "report")
    assert report.outcomes == {"test_passes": "passed", "test_fails": "failed", "test_flaky": "passed"}
