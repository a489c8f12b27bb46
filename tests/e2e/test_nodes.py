"""Jobs with `nodes`, on agents that each have a network of their own.

With E2E_TORCH_PYTHON, an interpreter that has PyTorch, they also run under the real torchrun with gloo.
"""

import contextlib
import json
import os
import signal
from pathlib import Path

import pytest
from harness.hosts import Host
from harness.project import AGENT, COORD
from harness.ranks import GLOO, MISHAPS, SOCKETS, check_mishaps

TORCH = os.environ.get("E2E_TORCH_PYTHON")


class Cluster:
    """The coordinator's host routes between those of the agents, none of whose names resolves."""

    def __init__(self, project, stack):
        self.project, self.stack = project, stack
        self.head = stack.enter_context(Host())
        self.head.shell("echo 1 > /proc/sys/net/ipv4/ip_forward")
        self.agents = {}

    def run(self, nodes, *arguments):
        run = self.project.spawn(
            *self.head.enter, COORD, "run", "--nodes", nodes, "--listen", "*:7464", *arguments
        )
        run.wait_for_output("--connect")
        for number in range(nodes):
            host, network = self.stack.enter_context(Host()), f"10.9.{number}"
            self.head.connect(host, network)
            host.shell(f"ip route add default via {network}.1")
            options = ["--connect", f"{network}.1:7464", "--name", f"n{number}", "--slots", 1, "--once"]
            self.agents[f"n{number}"] = self.project.spawn(*host.enter, AGENT, *options)
        return run


@pytest.fixture
def cluster(project):
    with contextlib.ExitStack() as stack:
        yield Cluster(project, stack)


@pytest.fixture(
    params=["sockets", pytest.param("gloo", marks=pytest.mark.skipif(not TORCH, reason="needs PyTorch"))]
)
def configure(project, request):
    settings = '[suite]\nfiles = ["test_*.py"]\nnodes = 2\n'
    if request.param == "gloo":
        project.env["PYTHONDONTWRITEBYTECODE"] = "1"
        settings += f'python = "{TORCH}"\nwrapper = ["{Path(TORCH).with_name("torchrun")}"]\n'
    project.write("together.py", GLOO if request.param == "gloo" else SOCKETS)
    return lambda more="": project.write("coord.toml", settings + more)


def test_each_mishap_costs_one_case(project, cluster, configure):
    configure('timeout = "5s"')
    project.write("test_a.py", MISHAPS)
    run = cluster.run(2)
    run.process.wait(600)
    check_mishaps(run, 2)
    assert list(run.out.glob("logs/*.node-1.rank-1.log"))


@pytest.mark.parametrize("victim", [0, 1])
def test_a_lost_machine_ends_the_group_and_fails_no_test(project, cluster, configure, victim):
    configure()
    project.write(
        "test_a.py",
        f"""
        import os, pathlib, threading
        from together import RANK, total
        def test_before(): assert total(1) == 2
        def test_during():
            note = pathlib.Path(os.environ["SCRATCH"], "victim")
            if RANK == {victim} and not note.exists():
                note.write_text(os.environ["COORD_NODE"])
                threading.Event().wait()
            assert total(1) == 2
        """,
    )
    run = cluster.run(3, "--node-timeout", "8s")
    cluster.agents[project.wait_for_note("victim")].signal(signal.SIGKILL)
    run.process.wait(600)
    assert (run.code, run.outcomes) == (0, {"test_before": "passed", "test_during": "passed"})
    assert not run.case("test_during").earlier


def local(project, config, *arguments):
    project.write("coord.toml", config)
    return project.run("--launcher", "local", "--nodes", 2, *arguments)


def test_a_command_has_the_worst_outcome_of_its_nodes(project):
    run = local(
        project,
        """
        [suite]
        files = []
        nodes = 2
        [[job]]
        name = "fine"
        command = ["sh", "-c", "test $PET_NODE_RANK/$PET_NNODES = $COORD_NODE_RANK/2"]
        [[job]]
        name = "second"
        command = ["sh", "-c", "test $COORD_NODE_RANK = 0 && exec sleep 1000; echo why; exit 3"]
        [[job]]
        name = "setup"
        setup = [["test", "{env:COORD_NODE_RANK}", "=", "0"]]
        command = ["sleep", "1000"]
        """,
    )
    assert run.outcomes == {"fine": "passed", "second": "failed", "setup": "error"}
    assert run.case("second").message.startswith("node 1 (") and "why" in run.case("second").text
    assert "the setup command" in run.case("setup").message


def test_too_few_agents_are_an_error_that_says_so_and_other_jobs_still_run(project):
    project.write("test_a.py", "def test_group(): pass")
    project.write("test_b.py", "def test_other(): pass")
    run = local(project, '[[rule]]\nfiles = ["test_a.py"]\nnodes = 3')
    assert run.code != 0 and run.outcomes == {"test_a": "error", "test_other": "passed"}
    assert "it needs 3 agents at once, and the run has 2 that can take it. Raise --nodes" in run.output

    project.write("coord.toml", "[suite]\nnodes = 0")
    assert project.run().code == 2


def test_plan_and_repro_know_all_nodes(project):
    project.write("coord.toml", '[suite]\nfiles = ["test_*.py"]\nnodes = 2')
    project.write("together.py", SOCKETS)
    project.write("test_a.py", MISHAPS)

    assert "(2 nodes)" in project.coord("list").output
    plan = json.loads(project.coord("plan", "--nodes", 3, "--json").output)
    assert sorted(len(node["plan"]) for node in plan["nodes"]) == [0, 1, 1]
    assert "it needs 2 agents at once" in project.coord("plan").output

    assert project.coord("repro", "test_a.py::test_pass").code == 0
    assert project.coord("repro", "test_a.py::test_fail").code == 1
    part = project.coord("repro", "test_a.py", "--print", "--node-rank", 1, "--master", "gpu-1:7").output
    assert part.count("\n") == 1 and "MASTER_ADDR=gpu-1 MASTER_PORT=7" in part and "PET_NODE_RANK=1" in part
