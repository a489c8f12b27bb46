"""Agents that die, freeze, leave or are cut off while a test runs."""

import signal
import subprocess

import pytest
from harness.project import AGENT, COORD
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


def start_gated(project, *arguments):
    """A run whose one agent is inside the gated test, and whose earlier result is recorded."""
    write_gated(project)
    run = project.coordinator(2, "--min-nodes", 1, "-v", *arguments)
    agent = project.agent(run.address, "--name", "first")
    project.wait_for_note("gated")
    run.wait_for_output(BEFORE_PASSED)
    return run, agent


def wait_for_second_try(project):
    wait_for(lambda: len(notes(project, "gated")) == 2, "the test to start again")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_the_work_of_an_ended_agent_goes_to_one_that_joins_later(project, number):
    # SIGTERM must hand the work back without any timeout.
    run, first = start_gated(
        project, *(NODE_TIMEOUT if number == signal.SIGKILL else ["--node-timeout", "1h"])
    )
    first.signal(number)
    wait_until_gone(notes(project, "gated")[0][1])
    project.agent(run.address, "--name", "second")
    open_gate(project)
    assert (run.code, run.outcomes) == (0, GATED_PASSES)
    assert [node for node, _ in notes(project, "gated")] == ["first", "second"]
    assert len(notes(project, "before")) == 1


def test_a_frozen_agent_rejoins_and_its_late_results_do_not_count(project):
    run, agent = start_gated(project, *NODE_TIMEOUT)
    agent.signal(signal.SIGSTOP)
    run.wait_for_output("silent for")
    open_gate(project)
    project.wait_for_note("after")
    agent.signal(signal.SIGCONT)
    assert (run.code, run.outcomes) == (0, GATED_PASSES)
    assert len(notes(project, "after")) == 2
    assert run.case("test_after").earlier == []


def test_with_no_agent_left_the_run_exits_3_with_a_full_report(project):
    write_gated(project)
    run = project.start("run", "-v")
    worker = int(project.wait_for_note("gated").split()[1])
    run.wait_for_output(BEFORE_PASSED)
    (agent,) = subprocess.check_output(["pgrep", "-P", str(run.process.pid)], text=True).split()
    subprocess.run(["kill", "-9", agent], check=True)
    assert run.code == 3
    assert run.outcomes == {"test_before": "passed", "test_gated": "error", "test_after": "error"}
    wait_until_gone(worker)


def test_a_test_that_takes_down_two_agents_is_not_sent_to_a_third(project):
    write_helpers(project)
    project.write(
        "test_a.py",
        "from helpers import *\ndef test_killer(): note('killer'); gate('never')\ndef test_next(): pass",
    )
    run = project.coordinator(3, *NODE_TIMEOUT)
    agents = {name: project.agent(run.address, "--name", name) for name in ("a", "b", "c")}
    for count in (1, 2):
        node, _ = wait_for(lambda count=count: notes(project, "killer")[count - 1 :])[0]

        def knows_the_test():
            seen = len(run.output)
            run.signal(signal.SIGUSR1)
            return "test_killer" in wait_for(lambda: run.output[seen:])

        wait_for(knows_the_test)
        agents[node].signal(signal.SIGKILL)
    assert run.outcomes == {"test_killer": "error", "test_next": "passed"}
    assert "two agents in a row" in run.case("test_killer").message
    assert len(notes(project, "killer")) == 2


class TwoHosts:
    """Two network namespaces, joined by a cable that can be pulled."""

    def __init__(self, project):
        trial = "unshare --net nsenter --net=/proc/self/ns/net ip link add near type veth peer name far"
        if subprocess.run(trial, shell=True, env=project.env).returncode != 0:
            pytest.skip("network namespaces need root, iproute2 and veth")
        self.env = project.env
        holders = [
            project.spawn("unshare", "--net", "sh", "-c", "echo ready; exec sleep infinity") for _ in range(2)
        ]
        for holder in holders:
            holder.wait_for_output("ready")
        self.head, self.node = (["nsenter", f"--target={holder.process.pid}", "--net"] for holder in holders)
        self.ip(self.head, f"link add cable type veth peer name cable netns {holders[1].process.pid}")
        for number, host in enumerate((self.head, self.node), 1):
            self.ip(host, f"address add 192.0.2.{number}/24 dev cable")
            self.ip(host, "link set cable up")

    def ip(self, host, command):
        subprocess.run([*host, "ip", *command.split()], env=self.env, check=True)

    def start(self, project, *arguments):
        write_gated(project)
        run = project.spawn(*self.head, COORD, "run", "--nodes", 1, "--listen", "192.0.2.1", "-v", *arguments)
        project.spawn(*self.node, AGENT, "--connect", run.address)
        project.wait_for_note("gated")
        run.wait_for_output(BEFORE_PASSED)
        return run


def test_a_short_break_in_the_link_costs_nothing(project):
    hosts = TwoHosts(project)
    run = hosts.start(project, "--node-timeout", "1h")
    hosts.ip(hosts.node, "link set cable down")
    open_gate(project)
    project.wait_for_note("after")
    hosts.ip(hosts.node, "link set cable up")
    assert (run.code, run.outcomes) == (0, GATED_PASSES)
    assert len(notes(project, "gated")) == len(notes(project, "after")) == 1


def test_across_a_partition_both_sides_give_up_and_then_meet_again(project):
    hosts = TwoHosts(project)
    run = hosts.start(project, *NODE_TIMEOUT)
    hosts.ip(hosts.node, "link set cable down")
    run.wait_for_output("silent for")
    wait_until_gone(notes(project, "gated")[0][1])
    hosts.ip(hosts.node, "link set cable up")
    wait_for_second_try(project)
    open_gate(project)
    assert (run.code, run.outcomes) == (0, GATED_PASSES)
    assert len(notes(project, "before")) == 1
