"""The three ways to start a run, what stops one before it begins, and the commands that only look."""

import json
import signal
import socket

import pytest
from harness.project import AGENT
from harness.suites import BEFORE_PASSED, GATED_PASSES, notes, open_gate, write_gated, write_helpers
from harness.waiting import is_running

PASSING = "def test_a(): pass"


def test_a_plain_run_needs_no_key_and_leaves_no_temporary_file(project):
    project.write("test_a.py", PASSING)
    run = project.run()
    assert (run.code, run.outcomes) == (0, {"test_a": "passed"})
    assert not (project.home / ".config").exists()
    assert not list((project.root.parent / "tmp").iterdir())


def test_the_local_launcher_spreads_files_over_its_nodes(project):
    write_helpers(project)
    for name in "abcd":
        project.write(f"test_{name}.py", f"from helpers import note\ndef test_{name}(): note('ran')")
    assert project.run("--nodes", 4, "--launcher", "local", "-j", 1).code == 0
    assert len({node for node, _ in notes(project, "ran")}) == 4


def test_a_test_is_not_told_the_rank_that_its_agent_has(project):
    project.write(
        "test_a.py",
        """
        import os
        def test_a():
            seen = {name for name in os.environ if name.startswith(("SLURM_", "PMI", "OMPI_"))}
            assert seen == {"SLURM_JOB_ID"}
        """,
    )
    ranks = ["SLURM_PROCID", "SLURM_NTASKS", "PMI_FD", "PMIX_RANK", "OMPI_COMM_WORLD_SIZE"]
    assert project.run(env=dict.fromkeys([*ranks, "SLURM_JOB_ID"], "2")).outcomes == {"test_a": "passed"}


def test_an_agent_with_another_key_gets_no_work_and_both_sides_say_so(project):
    project.write("test_a.py", PASSING)
    run = project.coordinator(1)
    assert project.coord("keygen", "other.key").code == 0
    stranger = project.agent(run.address, "--key", "other.key.agent", "--name", "stranger")
    stranger.wait_for_output("does not accept this agent's key")
    run.wait_for_output("does not hold this cluster's key")
    member = project.agent(run.address, "--once", "--name", "member")
    assert (run.code, member.code) == (0, 0)
    assert [line["name"] for line in run.results if line["kind"] == "node"] == ["member"]


def test_the_printed_command_starts_an_agent_with_the_lesser_key(project):
    project.write("test_a.py", PASSING)
    project.coord("keygen", "our.key")
    run = project.coordinator(1, "--key", "our.key")
    _, *arguments = run.wait_for_output(r"  (coord-agent .*)\n")[1].split()
    assert arguments[-1] == str(project.root / "our.key.agent")
    project.spawn(AGENT, *arguments)
    assert run.outcomes == {"test_a": "passed"}


def test_standing_agents_start_first_answer_a_roll_call_and_serve_run_after_run(project):
    write_gated(project)
    project.coord("keygen")
    address = project.coordinator(1, "--wait", 0).wait().address
    for name in ("one", "two"):
        project.agent(address, "--name", name)
    roll_call = ["nodes", "--listen", address, "--nodes", 2, "--wait", "100s"]
    assert [line.split()[0] for line in project.coord(*roll_call).output.splitlines()] == [
        "NODE",
        "one",
        "two",
    ]

    first = project.start("run", "--nodes", 1, "--listen", address)
    project.wait_for_note("gated")
    open_gate(project)
    assert first.outcomes == GATED_PASSES
    assert len([line for line in first.results if line["kind"] == "node"]) == 1
    assert project.run("--nodes", 2, "--listen", address).outcomes == GATED_PASSES


def test_too_few_agents_exit_3(project):
    project.write("test_a.py", PASSING)
    run = project.coordinator(2, "--wait", "0.1s")
    assert run.code == 3
    assert "only 0 of 2 agents" in run.output


def test_work_starts_with_min_nodes(project):
    project.write("test_a.py", PASSING)
    run = project.coordinator(3, "--min-nodes", 1)
    project.agent(run.address, "--once")
    assert run.code == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["missing.py"], "missing.py"),
        (["--python", "no-such-python"], "no-such-python"),
        (["--python", "no-such-python", "test_a.py"], "no-such-python"),
        (["--nodes", "1", "--key", "missing.key"], "cannot read the key missing.key"),
        (["--nodes", "1", "--key", "test_a.py"], "test_a.py holds no cluster key"),
        (["--out", "test_a.py/out"], "test_a.py"),
        (["--nodes", "two"], "--nodes takes a whole number"),
        (["--wait", "soon"], "--wait takes a time"),
        (["--min-nodes", "2"], "--min-nodes takes at most"),
        (["--retrys", "2"], "Did you mean --retries?"),
        (["--devices", "x"], "--devices"),
    ],
)
def test_bad_input_gets_one_line_and_exit_2(project, arguments, words):
    project.write("test_a.py", "open('imported', 'w')")
    run = project.run("-q", *arguments)  # Or a slow start would add a progress line.
    assert run.code == 2
    (line,) = run.output.splitlines()
    assert words in line
    assert not (project.root / "imported").exists()


@pytest.mark.parametrize("paths", [[], ["test_a.py"]])
def test_a_python_without_pytest_is_named(project, paths):
    project.write("test_a.py", PASSING)
    project.write("coord.toml", '[suite]\npython = ["python3", "-S"]')
    run = project.run(*paths)
    assert run.code == 2
    assert "pytest" in run.output.splitlines()[-1]


def test_a_busy_port_exits_2(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = project.run("--nodes", 1, "--listen", f"127.0.0.1:{taken.getsockname()[1]}")
    assert run.code == 2
    assert "the port is in use" in run.output


def test_a_folder_without_a_test_file_exits_2(project):
    project.write("test_a.py", PASSING)
    project.write("docs/conf.py", "")
    run = project.run("test_a.py", "docs")
    assert run.code == 2
    assert "no test file in docs" in run.output


def test_min_nodes_does_without_a_launched_agent_that_is_set_up_wrongly(project):
    project.write("test_a.py", PASSING)
    python = project.write(
        "python",
        """
        #!/bin/sh
        case $COORD_NODE in *1) exit 1 ;; esac
        until [ -e "$SCRATCH/go" ]; do sleep 0.01; done
        exec python3 "$@"
        """,
    )
    python.chmod(0o755)
    options = ["--nodes=2", "--min-nodes=1", "--launcher=local", f"--python={python}"]
    run = project.start("run", *options, "test_a.py")
    run.wait_for_output("--python")
    (project.scratch / "go").touch()
    assert run.code == 0 and len(run.cases) == 1


def test_an_empty_selection_exits_5(project):
    project.write("test_a.py", PASSING)
    assert project.run("-k", "nothing_at_all").code == 5


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_stops_the_workers_and_still_writes_the_reports(project, number, code):
    write_gated(project)
    run = project.start("run", "-v")
    project.wait_for_note("gated")
    run.wait_for_output(BEFORE_PASSED)
    run.signal(number)
    assert run.code == code
    assert run.outcomes == {"test_before": "passed", "test_gated": "error", "test_after": "error"}
    assert run.case("test_after").type == "not-run"
    assert not is_running(notes(project, "gated")[0][1])


def test_the_runs_time_limit_exits_3(project):
    write_gated(project)
    run = project.run("--run-timeout", "1s")
    assert run.code == 3
    assert "time limit" in run.output


def test_dry_run_list_and_plan_run_nothing(project):
    project.write("test_a.py", "open('imported', 'w')")
    project.write("test_b.py", "open('imported', 'w')")
    times = project.write("times.json", '{"test_a": 3, "test_b": 400}')
    assert project.coord("list").output.split() == ["test_a.py", "test_b.py"]

    dry = project.run("--dry-run", "--nodes", 2, "--launcher", "local", "-j", 1, "--history", times)
    assert dry.code == 0
    assert dry.output.index("test_b.py") < dry.output.index("test_a.py") < dry.output.index("Forecast")

    for source in (["--history", times], ["--actual", times]):
        plan = project.coord("plan", "--nodes", 2, "--gpus-per-node", 2, "--startup", "1s", "--json", *source)
        forecast = json.loads(plan.output)
        assert forecast["lower_bound_s"] == 405 / 4
        assert forecast["lower_bound_s"] <= forecast["makespan_s"] < 115
    assert not (project.root / "imported").exists()
    assert not (project.root / ".coord").exists()


def test_an_endless_configuration_is_refused(project):
    run = project.coord("list", "--config", "/dev/zero")
    assert run.code == 2 and "/dev/zero: it is larger than 16" in run.output


def test_a_reported_id_past_the_limit_is_an_error_on_the_file(project):
    project.write("report.xml", f'<testsuite><testcase name="{"x" * 70_000}"/></testsuite>')
    project.write(
        "coord.toml", '[suite]\nfiles = []\n[[job]]\nname = "a"\ncommand = ["cp", "report.xml", "{junit}"]'
    )
    (case,) = project.run().cases.values()
    assert case.type == "collection" and "is longer than 64" in case.message
