"""A coordinator that dies, or cannot write."""

import signal

import pytest
from harness.gpus import amd_machine
from harness.project import COORD
from harness.suites import (
    BEFORE_PASSED,
    GATED_PASSES,
    NODE_TIMEOUT,
    notes,
    open_gate,
    write_gated,
    write_helpers,
)
from harness.waiting import wait_for, wait_until_gone


def interrupt(project, run, number):
    """Ends the coordinator inside the gated test, and waits for the worker to go."""
    project.wait_for_note("gated")
    run.wait_for_output(BEFORE_PASSED)
    run.signal(number)
    run.wait()
    wait_until_gone(notes(project, "gated")[0][1])
    open_gate(project)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_resume_finishes_the_run_with_its_options_and_repeats_no_finished_test(project, number):
    write_gated(project)
    project.write("test_left_out.py", "def test_left_out(): assert False")
    run = project.start("run", "-v", "--out", "reports", "--exclude", "test_left_out")
    interrupt(project, run, number)

    resumed = project.coord("resume")
    assert resumed.out == project.root / "reports"
    assert (resumed.code, resumed.outcomes) == (0, GATED_PASSES)
    assert len(notes(project, "before")) == 1
    assert project.coord("resume").code == 2


def test_standing_agents_stop_their_workers_and_serve_the_resumed_run(project):
    write_gated(project)
    run = project.coordinator(1, "-v", *NODE_TIMEOUT)
    project.agent(run.address)
    interrupt(project, run, signal.SIGKILL)
    assert project.coord("resume").outcomes == GATED_PASSES
    assert len(notes(project, "before")) == 1


def test_two_runs_share_a_state_folder(project):
    write_gated(project)
    held = project.start("run", "--out", "held")
    project.wait_for_note("gated")
    assert project.run("-k", "before").outcomes == {"test_before": "passed"}
    assert project.coord("resume").code == 2, "a live run cannot be resumed"
    open_gate(project)
    assert held.outcomes == GATED_PASSES


def test_a_journal_that_cannot_grow_is_a_clear_error_and_the_run_can_be_resumed(project):
    project.write(
        "test_a.py",
        """
        import pytest
        @pytest.mark.parametrize("n", range(40))
        def test_each(n, record_property):
            record_property("ballast", "x" * 20_000)
        """,
    )
    run = project.spawn("prlimit", "--fsize=400000", COORD, "run").wait()
    assert run.code == 3
    assert "cannot write the journal" in run.output
    assert list(project.coord("resume").outcomes.values()) == ["passed"] * 40


def test_resume_refuses_changed_code_but_not_what_the_run_wrote(project):
    write_gated(project)
    project.write("conftest.py", "open('output.txt', 'a').write('more')")
    project.write("output.txt", "of an earlier run")
    project.write("expected.txt", "1")
    interrupt(project, project.start("run", "-v", "-j", 1), signal.SIGTERM)

    for name in ("helpers.py", "expected.txt"):
        before = (project.root / name).read_text()
        project.write(name, before + "# edited")
        refused = project.coord("resume")
        assert refused.code == 2 and f"{name} differs" in refused.output
        project.write(name, before)
    new = project.write("test_new.py", "def test_new(): assert False")
    assert "test_new.py is new" in project.coord("resume").output
    new.unlink()
    assert project.coord("resume").outcomes == GATED_PASSES


def test_an_older_run_never_replaces_a_newer_one(project):
    write_gated(project)
    project.write("test_red.py", "def test_red(): assert False")
    interrupt(project, project.start("run", "-v", "--out", "out", "test_gated.py"), signal.SIGTERM)
    (older,) = (project.root / ".coord/runs").iterdir()
    assert project.run("--out", "out", "test_red.py").code == 1
    red = (project.root / "out/junit.xml").read_text()

    for command in (["resume"], ["resume", older.name], ["report", older.name]):
        assert project.coord(*command).code == 2
    assert project.coord("resume", older.name, "--out", "other").outcomes == GATED_PASSES
    assert project.coord("report", older.name).code == 0
    assert (project.root / "out/junit.xml").read_text() == red


def test_a_run_that_met_its_time_limit_is_resumed_whatever_coord_toml_has_become(project):
    project.write("coord.toml", '[run]\nstate = "kept"\n[suite]\nenv = { MODE = "eager" }\n')
    project.write("test_a.py", "import os\ndef test_a(): assert os.environ['MODE'] == 'eager'")
    run = project.coordinator(1, "--run-timeout", "5s")
    assert run.code == 3

    project.write("coord.toml", '[suite]\npreload = ["torch"\n[run]\nstate = "kept"\nretrys = 2\n[[rule]\n')
    project.agent(run.address, "--slots", 1)
    assert project.coord("resume", "--out", "out").outcomes == {"test_a": "passed"}
    assert project.coord("report").code == 0
    assert "test_a.py" in project.coord("history").output


def test_a_run_that_lost_all_agents_is_resumed(project):
    write_gated(project)
    run = project.coordinator(1, "-v", "--wait", "3s")
    agent = project.agent(run.address, "--slots", 1)
    project.wait_for_note("gated")
    run.wait_for_output(BEFORE_PASSED)
    agent.signal(signal.SIGTERM)
    assert run.code == 3
    open_gate(project)
    project.agent(run.address, "--slots", 1)
    assert project.coord("resume").outcomes == GATED_PASSES
    assert len(notes(project, "before")) == 1


def test_a_run_whose_reports_cannot_be_written_has_not_passed_and_resume_writes_them(project):
    project.write("test_a.py", "import os\ndef test_a(): os.makedirs('out/junit.xml')")
    run = project.run("--out", "out")
    assert run.code == 3
    assert "INCOMPLETE" in run.output and "PASSED" not in run.output and "JUnit" not in run.output
    (project.root / "out/junit.xml").rmdir()
    resumed = project.coord("resume")
    assert (resumed.code, resumed.outcomes) == (0, {"test_a": "passed"})
    assert project.coord("resume").code == 2


def test_a_job_that_no_agent_could_take_is_resumed_on_one_that_can(project):
    project.write("coord.toml", '[[rule]]\nfiles = ["test_big.py"]\ngpus = 2')
    write_helpers(project)
    project.write("test_big.py", "def test_big(): pass")
    project.write("test_small.py", "from helpers import note\ndef test_small(): note('small')")
    run = project.coordinator(1)
    project.agent(run.address, "--once", *amd_machine(project.scratch / "one", 1))
    assert run.code == 3

    project.agent(run.address, "--once", *amd_machine(project.scratch / "two", 2))
    resumed = project.coord("resume")
    assert (resumed.code, resumed.outcomes) == (0, {"test_big": "passed", "test_small": "passed"})
    assert len(notes(project, "small")) == 1


def test_a_run_whose_code_was_edited_under_it_neither_passes_nor_resumes(project):
    write_gated(project)
    run = project.start("run", "-j", 1)
    project.wait_for_note("gated")
    before = (project.root / "helpers.py").read_text()
    project.write("helpers.py", before + "# edited")
    open_gate(project)
    assert run.code == 3 and "helpers.py changed during the run" in run.output
    assert run.outcomes == GATED_PASSES | {"run": "error"}
    project.write("helpers.py", before)
    assert "helpers.py changed while it ran" in project.coord("resume").output


def test_resume_adopts_what_an_agent_finished_while_the_coordinator_was_away(project):
    write_helpers(project)
    for name in "ab":
        project.write(
            f"test_{name}.py",
            f"""
            import os
            from helpers import gate, note
            def test_{name}1(): note("{name}1"); gate("open")
            def test_{name}2(): note("{name}2"); print("away,", os.environ["DSN"]); assert "{name}" == "a"
            def test_{name}3(): note("{name}3"); gate("{name}")
            """,
        )
    run = project.coordinator(1, "--node-timeout", "1h")
    project.agent(run.address, "--slots", 2, env={"DSN": "db://me:hunter2@host"})
    for name in ("a1", "b1"):
        project.wait_for_note(name)
    run.signal(signal.SIGKILL)
    run.wait()
    open_gate(project)
    open_gate(project, "a")
    wait_until_gone(int(project.wait_for_note("a3").split()[1]))
    project.wait_for_note("b3")

    resumed = project.start("resume")
    wait_for(lambda: len(notes(project, "b3")) == 2, "the running test to start again")
    open_gate(project, "b")
    assert resumed.code == 1
    assert [name for name, outcome in resumed.outcomes.items() if outcome != "passed"] == ["test_b2"]
    assert "away, {env:DSN}" in resumed.output
    assert not any(b"hunter2" in path.read_bytes() for path in resumed.out.rglob("*") if path.is_file())
    assert [len(notes(project, name)) for name in ("a1", "a2", "a3", "b1", "b2")] == [1] * 5


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_file_whose_exit_was_never_seen_is_not_green(project, number):
    write_helpers(project)
    project.write(
        "test_a.py",
        """
        import atexit, os
        from helpers import gate, note

        def die():
            if note("exiting") == 1:
                gate("never")
            os._exit(3)

        def test_leaks(): atexit.register(die)
        def test_last(): pass
        """,
    )
    run = project.start("run", "-v")
    project.wait_for_note("exiting")
    run.wait_for_output("PASS .*test_last")
    run.signal(number)
    run.wait()
    if number == signal.SIGTERM:
        assert run.case("test_a").type == "not-run"
    resumed = project.coord("resume")
    assert (resumed.code, resumed.case("test_a").type) == (1, "exit")
