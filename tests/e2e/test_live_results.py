"""live.jsonl, as a program that follows it sees it."""

import json
import signal

from harness.suites import notes, open_gate, write_gated
from harness.waiting import wait_for, wait_until_gone


def whole_lines(path):
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def outcomes_in(lines):
    tests = {}
    for line in lines:
        if line["kind"] == "test":
            assert line["id"] not in tests
            tests[line["id"]] = {key: value for key, value in line.items() if key != "standing"}
        elif line["kind"] == "withdrawn":
            del tests[line["id"]]
    return tests


def test_a_report_of_an_unfinished_run_sorts_its_failures_by_the_history(project):
    project.write("test_red.py", "def test_red(): assert False")
    project.run()
    write_gated(project)
    run = project.start("run", "--bring-to-front", "test_red.py", "--out", "out")
    wait_for(
        lambda: "test_red.py::test_red" in outcomes_in(whole_lines(run.out / "live.jsonl")), "the failure"
    )
    lines = project.coord("report", "--out", "so-far").results
    assert lines[0]["reason"] == "the run is still going"
    assert [line["standing"] for line in lines if "standing" in line] == ["already failing"]
    open_gate(project)
    assert run.code == 1


def test_results_come_as_the_run_goes_and_add_up_to_the_report_even_after_a_resume(project):
    write_gated(project)
    project.write("test_red.py", "def test_red(): raise KeyError('grün')")
    live = project.root / "out/live.jsonl"
    run = project.start("run", "--out", "out", "--retries", "1")
    project.wait_for_note("gated")
    wait_for(lambda: any("before" in name for name in outcomes_in(whole_lines(live))), "the first result")
    assert whole_lines(live)[0]["kind"] == "start" and whole_lines(live)[-1]["kind"] != "end"

    run.signal(signal.SIGKILL)
    run.wait()
    wait_until_gone(notes(project, "gated")[0][1])
    open_gate(project)
    resumed = project.coord("resume")
    lines = whole_lines(live)
    assert outcomes_in(lines) == outcomes_in(resumed.results)
    assert len(outcomes_in(lines)["test_red.py::test_red"]["earlier"]) == 1
    assert lines[0]["id"] == resumed.results[0]["id"]
    assert (lines[-1]["kind"], lines[-1]["exit_code"]) == ("end", resumed.code)

    assert project.run("--out", "out", "--retries", "many").code == 2
    assert not live.exists()
