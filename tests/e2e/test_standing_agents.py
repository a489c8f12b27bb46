"""Many runs on one head that share its standing agents, and how those are operated."""

import os
import re
import signal
import socket

import pytest
from harness.gpus import amd_machine
from harness.project import AGENT
from harness.suites import GATED_PASSES, notes, open_gate, write_gated
from harness.waiting import wait_for

# Each job notes its node, and holds it until its own gate or its run's is opened.
HOLD = """
    echo "$COORD_NODE $$" >> "$SCRATCH/$RUN"
    until [ -e "$SCRATCH/open-$RUN" ] || [ -e "$SCRATCH/open-$RUN-$1" ]; do sleep 0.05; done
    [ "$RUN-$1" != "$FAILING" ]
"""
JOBS = [f"job{number}" for number in range(6)]


class Head:
    """A free range of ports on the loopback, with a suite of commands."""

    def __init__(self, project):
        self.project = project
        project.write("hold.sh", HOLD)
        self.write_jobs(dict.fromkeys(JOBS, ""))
        self.address = project.coordinator(1, "--wait", 0).wait().address

    def write_jobs(self, keys_by_name):
        text = "[suite]\nfiles = []\n"
        for name, keys in keys_by_name.items():
            text += f'[[job]]\nname = "{name}"\ncommand = ["sh", "hold.sh", "{name}"]\n{keys}\n'
        self.project.write("coord.toml", text)

    def agent(self, name, *options):
        return self.project.agent(self.address, "--name", name, "-j", 1, *options)

    def start(self, name, nodes, *options, jobs=None):
        """With a job for each node, unless `jobs` names them."""
        arguments = ["--nodes", nodes, "--listen", self.address, "--env", f"RUN={name}"]
        arguments += ["--out", self.project.home / name, *(JOBS[:nodes] if jobs is None else jobs)]
        return self.project.start("run", *arguments, *options)

    def nodes_of(self, name):
        return [node for node, _ in notes(self.project, name)]

    def wait_for_jobs(self, name, count):
        wait_for(lambda: len(self.nodes_of(name)) >= count, f"{count} jobs of {name}")

    def open(self, name):
        open_gate(self.project, f"open-{name}")

    def list_nodes(self, count):
        return self.project.coord(
            "nodes", "--listen", self.address, "--nodes", count, "--wait", "100s"
        ).output


@pytest.fixture
def head(project):
    return Head(project)


def id_of(run):
    return run.wait_for_output(r"START .* run (\S+)")[1]


def test_twenty_runs_are_served_by_priority_and_age_though_coordinators_are_killed(head):
    first = head.start("first", 6)
    first.wait_for_output("--connect")
    for number in range(6):
        head.agent(f"node{number}")
    head.wait_for_jobs("first", 6)

    runs, sizes = {}, {}
    for age in range(4):
        for priority in range(-1, 4):
            name = f"run{priority}-{age}"
            sizes[name] = 1 + (3 * age + 2 * priority) % 5
            options = [f"--priority={priority}", "--env", "FAILING=run1-1-job0", "--wait", "60s"]
            runs[name] = head.start(name, sizes[name], *options)
        for run in runs.values():
            run.wait_for_output("--connect")
    for run in runs.values():
        run.wait_for_output(f"The agents are busy with {id_of(first)}")
    runs["run-1-3"].wait_for_output(r"Waiting ahead of this run: \S+ \(\S+, priority 3\)")

    first.signal(signal.SIGKILL)  # It has the port at which the agents look for runs.
    order = [f"run{priority}-{age}" for priority in range(3, -2, -1) for age in range(4)]
    killed = order[7]
    for place, name in enumerate(order):
        free = 6
        for waiting in order[place:]:
            share = min(free, sizes[waiting])
            free -= share
            head.wait_for_jobs(waiting, share)
            assert len(head.nodes_of(waiting)) == share, f"{waiting} while {name} is the first"
        if name == killed:
            runs[name].signal(signal.SIGKILL)
        else:
            head.open(name)
            runs[name].wait()

    for name in set(order) - {killed}:
        expected = dict.fromkeys(JOBS[: sizes[name]], "passed")
        if name == "run1-1":
            expected["job0"] = "failed"
        assert (runs[name].code, runs[name].outcomes) == (int(name == "run1-1"), expected)
    head.open(killed)
    assert head.project.coord("resume", runs[killed].out).code == 0
    assert runs[killed].outcomes == dict.fromkeys(JOBS[: sizes[killed]], "passed")


def test_runs_that_each_need_all_agents_at_once_take_turns(head):
    runs = {}
    for name in "abc":
        runs[name] = head.start(name, 3, "--min-nodes", 3)
        runs[name].wait_for_output("--connect")
    for number in range(3):
        head.agent(f"node{number}")
    for name, run in runs.items():
        head.wait_for_jobs(name, 3)
        head.open(name)
        assert run.code == 0
        assert len(set(head.nodes_of(name))) == 3


def test_a_run_that_is_still_gathering_gives_way_to_a_more_urgent_one(head):
    patient = head.start("patient", 2)
    head.agent("only")
    patient.wait_for_output("NODE +only")
    head.open("urgent")
    assert head.start("urgent", 1, "--priority", 1).code == 0
    head.open("patient")
    head.agent("second")
    assert patient.code == 0


def test_runs_whose_jobs_each_need_two_nodes_do_not_hold_one_each(head):
    head.write_jobs({"job0": "", "pair": "nodes = 2"})
    head.agent("one")
    head.agent("two")
    head.start("holder", 1)
    head.wait_for_jobs("holder", 1)
    runs = {}
    for priority, name in enumerate(["early", "urgent"]):
        runs[name] = head.start(name, 2, "--priority", priority, jobs=["pair"])
        runs[name].wait_for_output("START")
    head.open("holder")
    for name in ("urgent", "early"):
        head.wait_for_jobs(name, 2)
        head.open(name)
        assert runs[name].outcomes == {"pair": "passed"}


def test_a_run_that_asks_for_more_agents_than_there_are_holds_up_no_other(head):
    greedy = head.start("greedy", 6, "--priority", 9)
    head.agent("only")
    greedy.wait_for_output("NODE +only")
    head.open("modest")
    assert head.start("modest", 1).code == 0
    assert greedy.process.poll() is None


def test_an_agent_that_the_tail_of_a_run_leaves_idle_goes_to_the_next(head):
    long = head.start("long", 2)
    head.agent("one")
    head.agent("two")
    head.wait_for_jobs("long", 2)
    head.open("next")
    following = head.start("next", 2)
    following.wait_for_output("This run is next")
    head.open("long-job0")
    assert following.outcomes == {"job0": "passed", "job1": "passed"}
    head.open("long")
    assert long.outcomes == {"job0": "passed", "job1": "passed"}


def test_a_busy_agent_with_other_gpus_is_waited_for_since_it_changes_the_plan(head, project):
    head.write_jobs({"job0": "", "everywhere": 'each = "arch"'})
    for arch in ("gfx90a", "gfx942"):
        head.agent(arch, *amd_machine(project.home / arch, 1, arch))
    head.start("holder", 1, "--arch", "gfx942")
    head.wait_for_jobs("holder", 1)
    head.open("both")
    both = head.start("both", 2, jobs=["everywhere"])
    both.wait_for_output("The agents are busy")
    head.open("holder")
    assert both.code == 0
    assert sorted(head.nodes_of("both")) == ["gfx90a", "gfx942"]


def test_require_chooses_agents_by_label(head):
    head.open("fast")
    run = head.start("fast", 1, "--require", "net=ib*", "--require", "rack=a,rack=b", jobs=JOBS)
    head.agent("plain")
    head.agent("far", "--label", "net=ib400,rack=c")
    run.wait_for_output("plain: it has no label")
    run.wait_for_output("far: it has rack=c, and the run requires rack=a or b")
    head.agent("near", "--label", "net=ib400", "--label", "rack=b")
    assert run.code == 0
    assert set(head.nodes_of("fast")) == {"near"}


def wait_for_a_busy_label(head):
    """The agent with the label, and a run that has nothing left but a job for it."""
    head.write_jobs({"job0": "", "licensed": 'when = { label = { licence = "yes" } }'})
    head.agent("plain")
    special = head.agent("special", "--label", "licence=yes")
    head.start("holder", 1, "--require", "licence=yes")
    head.wait_for_jobs("holder", 1)
    head.open("mixed")
    mixed = head.start("mixed", 1, jobs=["job0", "licensed"])
    head.wait_for_jobs("mixed", 1)
    mixed.wait_for_output("The agents are busy")
    return special, mixed


def test_a_job_waits_for_the_one_busy_agent_with_its_label(head):
    _, mixed = wait_for_a_busy_label(head)
    head.open("holder")
    assert mixed.outcomes == {"job0": "passed", "licensed": "passed"}
    assert head.nodes_of("mixed") == ["plain", "special"]


def test_runs_wait_for_an_agent_that_drains_as_for_a_busy_one(head):
    special, mixed = wait_for_a_busy_label(head)
    special.signal(signal.SIGHUP)
    special.wait_for_output("draining")
    head.open("later")
    later = head.start("later", 1, "--require", "licence=yes", "--wait", "4s")
    later.wait_for_output("The agents are busy")
    head.open("holder")
    assert mixed.outcomes == {"job0": "passed", "licensed": "passed"}
    assert later.outcomes == {"job0": "passed"}


def test_a_job_is_not_skipped_because_the_agent_with_its_label_was_lost(head):
    special, mixed = wait_for_a_busy_label(head)
    special.signal(signal.SIGKILL)
    assert mixed.code != 0
    assert mixed.outcomes == {"job0": "passed", "licensed": "error"}
    assert "special could not serve this run" in mixed.output


def test_a_run_does_not_pass_on_cpus_because_the_agent_with_gpus_was_lost(head, project):
    with_gpus = head.agent("gpus", *amd_machine(project.home / "gpus", 1))
    head.start("holder", 1)
    head.wait_for_jobs("holder", 1)
    head.agent("plain")
    head.open("run")
    run = head.start("run", 1, "--wait", "4s")
    head.wait_for_jobs("run", 1)
    run.wait_for_output("The agents are busy")
    with_gpus.signal(signal.SIGKILL)
    assert run.code == 3 and "gpus has GPUs and could not serve" in run.output


def test_an_agent_that_is_ended_is_not_waited_for_as_one_that_restarts(head):
    agent = head.agent("only")
    run = head.start("run", 1, "--wait", "4s")
    head.wait_for_jobs("run", 1)
    agent.signal(signal.SIGTERM)
    assert run.code == 3 and "no agent was left" in run.output
    assert "The agents are busy" not in run.output


def stalling(project, program):
    """The variables of a launcher whose program never starts an agent."""
    path = project.home / "stalling" / program
    path.parent.mkdir()
    path.write_text('#!/bin/sh\necho yes > "$SCRATCH/asked"\nwhile kill -0 $PPID; do sleep 0.1; done\n')
    path.chmod(0o755)
    return {"PATH": f"{path.parent}:{project.env['PATH']}"}


def test_a_run_with_a_launcher_leaves_an_agent_that_was_started_with_once(head, project):
    project.start("run", "--hosts", "node", "--listen", head.address, env=stalling(project, "ssh"))
    project.wait_for_note("asked")
    agent = head.agent("mine", "--once")
    head.open("run")
    assert head.start("run", 1).outcomes == {"job0": "passed"}
    assert agent.code == 0


def test_a_run_on_kubernetes_finds_a_free_port_beside_other_runs(head, project):
    head.start("run", 1).wait_for_output("--connect")
    options = ["--nodes", 1, "--launcher", "kubernetes", "--image", "any", "--listen", head.address]
    run = project.start("run", *options, env=stalling(project, "kubectl"))
    project.wait_for_note("asked")
    run.signal(signal.SIGKILL)
    assert "cannot listen" not in run.output


def test_a_malformed_label_is_refused(head):
    for run, words in (
        (head.start("any", 1, "--require", "fast"), "--require takes KEY=VALUE"),
        (head.agent("any", "--label", "a=1,=2"), "--label takes KEY=VALUE"),
        (head.agent("any", "--label", "a=1", "--label", "a=2"), "gives a the values 1 and 2"),
    ):
        assert run.code == 2
        assert words in run.output


def test_runs_of_two_checkouts_share_neither_files_nor_variables(head, project):
    head.agent("shared")
    look = 'echo "$(cat own) ${SECRET:-none} $(ls left "$TMPDIR/left" 2>/dev/null | wc -l)" >> $SCRATCH/seen'
    for name, options in (("one", ["--env", "SECRET=told"]), ("two", [])):
        project.write(f"{name}/suite/own", name)
        project.write(f"{name}/suite/.gitignore", "left\n")
        project.write(f"{name}/suite/look.sh", f'{look}; touch left "$TMPDIR/left"')
        config = '[suite]\nfiles = []\n[[job]]\nname = "look"\ncommand = ["sh", "look.sh"]'
        folder = project.write(f"{name}/suite/coord.toml", config).parent
        assert project.run("--nodes", 1, "--listen", head.address, "--sync", *options, cwd=folder).code == 0
    assert (project.scratch / "seen").read_text().splitlines() == ["one told 0", "two none 0"]


def test_runs_find_their_agents_while_a_run_with_another_key_has_the_port(head, project):
    other_key = ["--key", project.home / "other.key"]
    project.coord("keygen", other_key[1])
    theirs = head.start("theirs", 1, *other_key)
    theirs.wait_for_output("--connect")
    head.agent("our-node")
    first = head.start("first", 1)
    head.wait_for_jobs("first", 1)
    assert "A run with another cluster key has port" in first.output
    second = head.start("second", 1)
    second.wait_for_output("This run is next")
    head.open("first")
    head.wait_for_jobs("second", 1)

    head.agent("their-node", *other_key)
    head.open("theirs")
    assert theirs.code == 0
    head.open("second")
    head.open("third")
    assert [first.code, second.code, head.start("third", 1).code] == [0, 0, 0]
    assert head.nodes_of("theirs") == ["their-node"]
    assert head.nodes_of("third") == ["our-node"]


def test_a_run_is_told_that_another_program_has_the_port(head):
    host, port = head.address.rsplit(":", 1)
    with socket.create_server((host, int(port))):
        run = head.start("run", 1)
        assert run.code == 2
    assert "the port is in use" in run.output


def test_nodes_shows_who_serves_which_run_and_who_waits(head):
    head.agent("busy", "--label", "rack=a")
    head.agent("idle")
    holder = head.start("holder", 1, "--require", "rack=a")
    head.wait_for_jobs("holder", 1)
    head.start("waiter", 1, "--require", "rack=a", "--priority", 4).wait_for_output("This run is next")
    listing = head.list_nodes(2)
    assert re.search(rf"^busy .* {id_of(holder)} .* rack=a +healthy$", listing, re.M)
    assert re.search(r"^idle .* free +- +healthy$", listing, re.M)
    assert re.search(r"Waiting for agents, in order: \S+ \(\S+, priority 4\)$", listing, re.M)


def test_status_shows_a_run_from_elsewhere(project):
    write_gated(project)
    project.write("test_bad.py", "def test_bad(): assert 1 == 2")
    assert project.coord("status").code == 2
    run = project.start("run", "-j", 2)
    run.wait_for_output("FAIL")

    def shown():
        text = project.coord("status").output
        return text if re.search(r"running .*test_gated.py::test_gated", text) else None

    text = wait_for(shown, "the status to name the running test")
    assert f"{id_of(run)} is going on" in text
    assert "1 passed, 1 failed" in text
    assert re.search(r"FAIL .*test_bad.py::test_bad.*\n.*assert 1 == 2", text)

    run.signal(signal.SIGKILL)
    run.wait()
    assert "was cut short" in project.coord("status", id_of(run)).output
    open_gate(project)
    assert project.coord("resume").outcomes == GATED_PASSES | {"test_bad": "failed"}
    ended = project.coord("status")
    assert ended.code == 0
    assert "has ended" in ended.output
    assert "3 passed, 1 failed" in ended.output


def test_sighup_drains_an_agent_and_restarts_it_as_the_installed_version(head, project):
    installed = project.home / "coord-agent"
    installed.symlink_to(AGENT)
    agent = project.spawn(installed, "--connect", head.address, "--name", "node", "-j", 1)
    run = head.start("run", 1, jobs=JOBS[:2])
    head.wait_for_jobs("run", 1)
    upgrade = project.home / "upgrade"
    upgrade.write_text(f'#!/bin/sh\necho "upgraded $$" >> $SCRATCH/run\nexec {AGENT} "$@"\n')
    upgrade.chmod(0o755)
    os.replace(upgrade, installed)
    agent.signal(signal.SIGHUP)
    agent.wait_for_output("draining")
    assert "draining" in head.list_nodes(1)

    head.open("run")
    assert run.outcomes == {"job0": "passed", "job1": "passed"}
    assert head.nodes_of("run") == ["node", "upgraded", "node"]
    assert notes(project, "run")[1][1] == agent.process.pid
    assert "FAULT" not in run.output

    agent.signal(signal.SIGHUP)
    wait_for(lambda: agent.output.count("offers") == 3, "the idle agent to restart")
    assert "healthy" in head.list_nodes(1)
