"""A coordinator that dies, or cannot write."""

import signal

import pytest
from harness.project import COORD
from harness.suites import BEFORE_PASSED, GATED_PASSES, NODE_TIMEOUT, notes, open_gate, write_gated
from harness.waiting import wait_until_gone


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
