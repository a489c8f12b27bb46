"""--launcher slurm, against a real Slurm."""

import json
import re
import signal
import tempfile
from pathlib import Path

import pytest
from harness.gpus import nvidia_machine
from harness.hosts import Host, wait_until_nothing_is_left
from harness.project import COORD
from harness.slurm import Slurm
from harness.waiting import wait_for

RUN = [COORD, "run", "--launcher=slurm"]

HANGING_TEST = """
    import os, pathlib, time

    def test_hangs():
        pathlib.Path(os.environ["SCRATCH"], "began").write_text("yes")
        time.sleep(600)
"""

# It says on which node it runs, and waits to be let go there.
WAITING_TEST = """
    import os, pathlib, time

    def test_{}():
        scratch, node = pathlib.Path(os.environ["SCRATCH"]), os.environ["COORD_NODE"]
        (scratch / node).write_text(os.environ["SLURM_JOB_ID"])
        while not (scratch / f"end-{{node}}").exists():
            time.sleep(0.01)
"""


@pytest.fixture(scope="module")
def cluster():
    with tempfile.TemporaryDirectory(prefix="slurm-") as folder, Host() as host:
        yield Slurm(host, Path(folder))


@pytest.fixture
def slurm(cluster, project):
    """Checks that the test leaves neither a job nor a process."""
    project.env |= cluster.env
    yield cluster
    cluster.wait_until_idle()
    wait_until_nothing_is_left(project)


def nodes_of(run):
    return sorted(line["name"] for line in run.results if line["kind"] == "node")


def test_from_a_login_node_workers_get_only_the_granted_gpus(project, slurm):
    for number in range(4):
        project.write(
            f"test_{number}.py",
            f"""
            import os

            def test_{number}():
                assert os.environ["COORD_NODE"] == os.environ["SLURMD_NODENAME"]
                assert os.environ["COORD_GPUS"].count(",") == 1
                assert os.environ["CUDA_VISIBLE_DEVICES"] == os.environ["SLURM_STEP_GPUS"]
            """,
        )
    project.write("coord.toml", '[suite]\ngpus = "all"\n')
    machine = nvidia_machine(project.home, 4)
    run = project.spawn(*slurm.host.enter, *RUN, "--nodes=2", "--srun-arg=--gres=gpu:2", *machine)
    assert run.code == 0
    assert run.outcomes == {f"test_{number}": "passed" for number in range(4)}
    assert nodes_of(run) == ["n1", "n2"]


def test_an_allocation_gives_the_number_of_nodes(project, slurm):
    project.write("test_a.py", "def test_a(): pass")
    run = project.spawn(*slurm.host.enter, "salloc", "--nodes=2", *RUN)
    assert run.code == 0
    assert run.outcomes == {"test_a": "passed"}
    assert nodes_of(run) == ["n1", "n2"]


@pytest.mark.parametrize(
    ("tasks", "options", "gpus"), [(4, [], [4, 4]), (3, [], [2, 4]), (4, ["--nodes=1"], [4])]
)
def test_an_agent_gets_all_its_nodes_tasks_and_a_test_is_no_rank(project, slurm, tasks, options, gpus):
    project.write(
        "test_a.py",
        """
        import os

        def test_a():
            assert int(os.environ["SLURM_CPUS_ON_NODE"]) * 2 == len(os.environ["COORD_GPUS"].split(","))
            assert not {"SLURM_PROCID", "SLURM_NTASKS", "SLURM_STEP_NODELIST"} & set(os.environ)
        """,
    )
    project.write("coord.toml", '[suite]\ngpus = "all"\n')
    allocation = ["salloc", "--nodes=2", f"--ntasks={tasks}", "--gpus-per-task=2"]
    machine = nvidia_machine(project.home, 4)
    run = project.spawn(
        *slurm.host.enter, *allocation, *RUN, *options, *machine, env={"SRUN_CPUS_PER_TASK": "1"}
    )
    assert run.code == 0
    assert sorted(len(line["devices"]) for line in run.results if line["kind"] == "node") == gpus
    assert run.outcomes == {"test_a": "passed"}


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda ending: ending.name)
def test_no_job_outlives_the_coordinator_whether_it_runs_or_queues(project, slurm, ending):
    project.write("test_a.py", HANGING_TEST)
    command = [*slurm.host.enter, *RUN, "--nodes=2", "--srun-arg=--exclusive", "--listen=127.0.0.1:0"]
    running = project.spawn(*command)
    project.wait_for_note("began")
    # --wait would run out at once if time in the queue counted.
    queueing = project.spawn(*command, "--state=second", "--wait=1ms")
    queueing.wait_for_output("queued and waiting")
    assert sorted(slurm.jobs()) == ["PENDING", "RUNNING"]

    queueing.signal(ending)
    wait_for(lambda: slurm.jobs() == ["RUNNING"], "the queued job to be cancelled")
    running.signal(ending)
    assert running.code == queueing.code == (130 if ending == signal.SIGINT else -ending)


def other_job(project, slurm, name):
    """Takes all of n2 until it is let go."""
    script = f'echo yes >"$SCRATCH/{name}"; until [ -e "$SCRATCH/end-{name}" ]; do sleep 0.05; done'
    return project.spawn(*slurm.host.enter, "srun", "--exclusive", "--nodelist=n2", "sh", "-c", script)


def let_go(project, name):
    (project.scratch / f"end-{name}").touch()


@pytest.mark.parametrize("n2", ["busy", "free"])
def test_a_run_takes_nodes_as_they_come_and_gives_an_idle_one_to_a_queued_job(project, slurm, n2):
    for name in "ab":
        project.write(f"test_{name}.py", WAITING_TEST.format(name))
    if n2 == "busy":
        other_job(project, slurm, "earlier")
        project.wait_for_note("earlier")
    # n1 has room for a second agent, and must not get one.
    options = ["--nodes=2", "--min-nodes=1", "--srun-arg=--gres=gpu:1", *nvidia_machine(project.home, 4)]
    run = project.spawn(*slurm.host.enter, *RUN, *options)
    first_job = project.wait_for_note("n1")
    if n2 == "busy":
        run.wait_for_output("queued and waiting")
        let_go(project, "earlier")
    assert (project.wait_for_note("n2") == first_job) == (n2 == "free")

    other_job(project, slurm, "later").wait_for_output("queued and waiting")
    let_go(project, "n2")
    project.wait_for_note("later")
    let_go(project, "later")
    let_go(project, "n1")
    assert run.code == 0
    assert run.outcomes == {"test_a": "passed", "test_b": "passed"}
    assert "Gave back n2" in run.output and "FAULT" not in run.output
    held, used = re.search(r"GPU-hours: (\S+) held, (\S+) used", run.output).groups()
    assert float(held) >= float(used) and float(held) > 0


def test_a_node_that_was_given_back_is_asked_for_again_when_the_other_is_lost(project, slurm):
    for name in "ab":
        project.write(f"test_{name}.py", WAITING_TEST.format(name))
    run = project.spawn(*slurm.host.enter, *RUN, "--nodes=2", "--slots=1")
    first_job = project.wait_for_note("n1")
    project.wait_for_note("n2")
    let_go(project, "n2")
    run.wait_for_output("Gave back n2")
    slurm.ask(f"scancel {first_job}")
    run.wait_for_output("n1 left|n1: ")
    let_go(project, "n1")
    assert run.code == 0
    assert run.outcomes == {"test_a": "passed", "test_b": "passed"}
    assert len(nodes_of(run)) == 3


def test_a_job_that_is_longer_than_the_allocation_is_named(project, slurm):
    project.write("test_a.py", "def test_a(): pass")
    project.write(".test_durations", json.dumps({"test_a.py::test_a": 3600}))
    run = project.spawn(*slurm.host.enter, *RUN, "--srun-arg=--time=30", "--history=.test_durations")
    assert run.code == 0
    assert re.search(r"it took 1h00m before, and the longest allocation ends in (2\d|30)m", run.output)


def test_what_cannot_start_is_explained(project, slurm):
    project.write("test_a.py", "def test_a(): pass")

    refused = project.spawn(*slurm.host.enter, *RUN, "--srun-arg=--partition=none-such")
    assert refused.code == 3
    assert "Invalid partition" in refused.output

    mistyped = project.spawn(*slurm.host.enter, *RUN, "--srun-arg=--none-such")
    assert mistyped.code == 2
    assert "unrecognized option '--none-such'" in mistyped.output

    no_capture = project.spawn(*slurm.host.enter, *RUN, "--topology=none-such.xml")
    assert no_capture.code == 2
    assert "none-such.xml" in no_capture.output
