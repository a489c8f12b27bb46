"""No process outlives its job or its agent, and nothing else is killed."""

import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness.project import AGENT
from harness.waiting import is_running, wait_for, wait_until_gone

SLEEPER = """
import os, pathlib, subprocess, time
def test_sleeps():
    daemon = subprocess.Popen(["sleep", "1000"], start_new_session=True)
    note = f"{os.getpid()} {os.getppid()} {daemon.pid} {os.environ['TMPDIR']}"
    pathlib.Path(os.environ["SCRATCH"], "sleeping").write_text(note)
    time.sleep(1000)
"""


def test_leaked_processes_are_killed_before_the_next_job_and_their_file_is_named(project):
    leaker = """
        import os, pathlib, subprocess
        def test_{name}():
            note = pathlib.Path(os.environ["SCRATCH"], "pids")
            for pid in note.read_text().split() if note.exists() else []:
                assert not os.path.exists("/proc/" + pid)
            {leak}
        """
    daemon = "setsid sh -c 'echo $$ >> $SCRATCH/pids; echo; exec sleep 1000 > /dev/null' 2> /dev/null &"
    leaks = {
        "daemon": f"subprocess.run({daemon!r}, shell=True, stdout=subprocess.PIPE)",
        "pipe_holder": "print(subprocess.Popen(['sleep', '1000']).pid, file=note.open('a'), flush=True)",
        "tidy": "subprocess.run(['true'])",
    }
    for name, leak in leaks.items():
        project.write(f"test_{name}.py", leaker.format(name=name, leak=leak))
    bystander = project.spawn("sleep", "1000")

    run = project.run("-j", 1, "--", "-s")

    assert run.code == 0
    assert len(run.cases) == 3
    assert set(re.findall(r"(test_\w+)\.py.*leaked a process.*sleep", run.output)) == {
        "test_daemon",
        "test_pipe_holder",
    }
    pids = project.wait_for_note("pids").split()
    assert len(pids) == 2
    assert not any(map(is_running, pids))
    assert bystander.process.poll() is None


def test_many_empty_jobs_on_an_overloaded_machine_leak_nothing(project):
    jobs = "".join(f'[[job]]\nname = "empty-{number}"\ncommand = ["true"]\n' for number in range(1000))
    project.write("coord.toml", jobs)

    run = project.run("-j", 16)

    assert run.code == 0
    assert len(run.cases) == 1000
    assert "leaked" not in run.output


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["kill", "term"])
def test_no_worker_outlives_its_agent(project, number):
    project.write("test_sleeper.py", SLEEPER)
    run = project.coordinator(1)
    agent = project.agent(run.address, "--slots", 1)
    *pids, tmp = project.wait_for_note("sleeping").split()

    agent.signal(number)

    assert agent.code == (0 if number == signal.SIGTERM else -number)
    for pid in pids:
        wait_until_gone(pid)
    wait_for(lambda: not Path(tmp).parent.exists(), "the scratch folder to go")
    run.signal(signal.SIGKILL)


def test_no_worker_outlives_a_local_coordinator(project):
    project.write("test_sleeper.py", SLEEPER)
    run = project.start("run", "-j", 1)
    *pids, _ = project.wait_for_note("sleeping").split()

    run.signal(signal.SIGKILL)

    for pid in pids:
        wait_until_gone(pid)


def test_an_agent_stops_its_workers_when_the_coordinator_stays_away(project):
    project.write("test_sleeper.py", SLEEPER)
    run = project.coordinator(1, "--node-timeout", "10s")
    agent = project.agent(run.address, "--slots", 1, "--once")
    *pids, _ = project.wait_for_note("sleeping").split()

    run.signal(signal.SIGKILL)

    assert agent.code == 3
    assert not any(map(is_running, pids))


def test_as_process_1_the_agent_serves_and_ends_on_sigterm(project):
    unshare = ["unshare", "--user", "--map-current-user", "--pid", "--mount-proc", "--kill-child"]
    if subprocess.run([*unshare, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("this user cannot make a PID namespace")
    project.write("coord.toml", '[[job]]\nname = "leak"\ncommand = ["sh", "-c", "sleep 1000 &"]')
    run = project.coordinator(1)
    outer = project.spawn(*unshare, AGENT, "--connect", run.address)

    assert run.code == 0
    assert "leaked a process" in run.output
    pid = outer.process.pid
    init = Path(f"/proc/{pid}/task/{pid}/children").read_text().strip()
    subprocess.run(["sh", "-c", f"kill -TERM {int(init)}"], check=True)
    assert outer.code == 0
