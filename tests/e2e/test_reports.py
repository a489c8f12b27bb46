"""junit.xml, results.jsonl, trace.json, the output folder and `coord report`."""

import json
import signal
import xml.etree.ElementTree as ET

from harness.gpus import amd_machine
from harness.junit import read_cases
from harness.schema import check_schema
from harness.waiting import wait_for, wait_until_gone

REPORTS = ["junit.xml", "results.jsonl", "report.html", "trace.json"]
PASSING = "def test_ok(): pass"


def lines_of(run, kind):
    return [line for line in run.results if line["kind"] == kind]


def test_all_reports_tell_the_same_story(project):
    project.write(
        "coord.toml",
        """
        [suite]
        root = "tests"
        retries = 1
        [[rule]]
        files = ["test_story.py"]
        variants = [{ name = "v" }]
        """,
    )
    project.write(
        "tests/test_story.py",
        """
        import os, pathlib, pytest

        def test_passes(record_property):
            record_property("loss", 0.25)

        def test_fails():
            print("printed")
            raise KeyError("always")

        def test_flaky():
            mark = pathlib.Path(os.environ["SCRATCH"], "tried")
            if not mark.exists():
                mark.touch()
                raise OSError("only once")

        @pytest.mark.xfail(reason="known")
        def test_xfails(): assert False

        @pytest.mark.xfail
        def test_xpasses(): pass
        """,
    )
    run = project.run(*amd_machine(project.scratch, 1))
    assert run.code == 1

    check_schema(run.out / "junit.xml")
    assert run.outcomes == {
        "test_passes@v": "passed",
        "test_fails@v": "failed",
        "test_flaky@v": "passed",
        "test_xfails@v": "skipped",
        "test_xpasses@v": "passed",
    }
    assert run.case("test_fails@v").earlier == ["rerunFailure"]
    assert "GPU 0" in run.case("test_fails@v").text
    assert run.case("test_flaky@v").earlier == ["flakyFailure"]
    assert "only once" in run.case("test_flaky@v").text
    assert run.case("test_xfails@v").type == "pytest.xfail"

    head = run.results[0]
    assert (head["kind"], head["format"], head["exit_code"]) == ("run", 1, 1)
    counts = {name: count for name, count in head["counts"].items() if count}
    assert counts == {"tests": 5, "passed": 2, "failed": 1, "xfailed": 1, "xpassed": 1, "flaky": 1}
    (node,) = lines_of(run, "node")
    assert node["devices"][0]["arch"] == "gfx942" and node["python"].startswith("3.")
    tests = {line["id"].removeprefix("test_story.py::"): line for line in lines_of(run, "test")}
    assert tests["test_passes"]["properties"] == [{"name": "loss", "value": "0.25"}]
    assert "printed" in tests["test_fails"]["stdout"]
    flaky = tests["test_flaky"]
    assert (flaky["flaky"], flaky["variant"], flaky["node"], flaky["gpus"]) == (True, "v", node["name"], [0])
    assert [each["outcome"] for each in flaky["earlier"]] == ["failed"]
    attempts = {line["attempt"]: line for line in lines_of(run, "attempt")}
    assert attempts[flaky["attempt"]]["purpose"] == "retry"

    events = json.loads((run.out / "trace.json").read_text())["traceEvents"]
    assert [event["args"]["name"] for event in events if event["ph"] == "M"] == [node["name"], "GPU 0"]
    jobs, tries = ([event for event in events if event.get("cat") == kind] for kind in ("job", "test"))
    assert (len(jobs), len(tries)) == (len(attempts), 7)
    for each in tries:
        assert any(
            job["ts"] <= each["ts"] and each["ts"] + each["dur"] <= job["ts"] + job["dur"] for job in jobs
        )

    written = {name: (run.out / name).read_bytes() for name in REPORTS}
    for name in REPORTS:
        (run.out / name).unlink()
    assert project.coord("report").code == 0
    assert {name: (run.out / name).read_bytes() for name in REPORTS} == written

    located = project.coord("report", "--junit-locations", "--out", "located").case("test_passes@v").element
    assert (located.get("file"), located.get("line")) == ("tests/test_story.py", "3")


def test_control_characters_and_broken_utf8_leave_every_report_readable(project):
    project.write(
        "test_bytes.py",
        r"""
        import os, pytest

        def test_skip():
            pytest.skip("\x1b[31mred")

        def test_output():
            os.write(1, b"nul \x00 broken \xff\xfe end")
            raise ValueError("before ]]> \ud800 \uffff after")
        """,
    )
    run = project.run()
    assert run.code == 1
    check_schema(run.out / "junit.xml")
    assert run.case("test_skip").message == "#x1B[31mred"
    assert "nul #x00 broken" in run.case("test_output").text
    assert "before ]]>" in run.case("test_output").message and "after" in run.case("test_output").message
    assert len(lines_of(run, "test")) == 2


def test_an_idle_slot_is_fine_but_an_empty_run_is_not(project):
    project.write("test_one.py", PASSING)
    assert project.run("-j", "4").code == 0
    empty = project.run("-k", "no_such_name")
    assert (empty.code, empty.cases) == (5, {})
    check_schema(empty.out / "junit.xml")


def test_a_reused_output_folder_holds_only_this_run_and_the_users_files(project):
    project.write("coord.toml", '[suite]\nartifacts = ["*.png"]')
    project.write("test_a.py", "def test_plot(): open('loss.png', 'w').write('picture')")
    mine = project.write("out/logs/mine.log", "mine")
    first = project.run("--out", "out")
    assert [path.read_text() for path in first.out.glob("artifacts/*/loss.png")] == ["picture"]

    (project.root / "loss.png").unlink(missing_ok=True)
    project.write("test_a.py", PASSING)
    second = project.run("--out", "out")
    assert second.outcomes == {"test_ok": "passed"}
    assert not (second.out / "artifacts").exists()
    assert mine.read_text() == "mine"

    refused = project.run("--out", "test_a.py/out")
    assert refused.code == 2 and "test_a.py/out" in refused.output


def test_an_unfinished_run_can_be_reported_and_is_never_green(project):
    project.write(
        "test_slow.py",
        """
        import os, pathlib, time

        def test_done(): pass

        def test_waits():
            pathlib.Path(os.environ["SCRATCH"], "waiting").write_text(str(os.getpid()))
            time.sleep(600)
        """,
    )
    project.write("out/junit.xml", "<testsuites/>")
    run = project.start("run", "--out", "out")
    worker = int(project.wait_for_note("waiting"))
    assert not (project.root / "out/junit.xml").exists(), "an earlier report would pass for this run's"

    def report_so_far():
        report = project.coord("report", "--out", "so-far")
        return report.code == 0 and report.outcomes.get("test_done") == "passed" and report

    so_far = wait_for(report_so_far, "the first result to reach the journal")
    assert "still going" in so_far.case("test_waits").message

    run.signal(signal.SIGKILL)
    run.wait()
    wait_until_gone(worker)
    report = project.coord("report")
    assert report.code == 0 and "unfinished" in report.output
    cases = read_cases(project.root / "out/junit.xml")
    assert cases["test_slow", "test_done"].outcome == "passed"
    assert cases["test_slow", "test_waits"].type == "not-run"


def test_a_run_that_no_agent_joined_has_a_red_report(project):
    project.write("test_one.py", PASSING)
    run = project.coordinator(1, "--wait", "10ms").wait()
    assert run.code == 3
    assert {case.type for case in run.cases.values()} == {"not-run"}
    assert ET.parse(run.out / "junit.xml").getroot().get("errors") == "1"


def test_report_without_a_run_says_so(project):
    report = project.coord("report")
    assert report.code == 2 and "no run" in report.output
