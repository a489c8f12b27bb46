"""The agent times import, each test and exit from outside, and bounds what a test prints."""

import re
from pathlib import Path

from harness.waiting import is_running


def test_every_kind_of_hang_is_ended_and_named(project):
    # One run for all, so that the waits overlap.
    project.write(
        "coord.toml",
        """
        [suite]
        files = ["test_*.py", "*.sh"]
        timeout = "12s"
        split = false
        [[rule]]
        files = ["test_import.py"]
        start_timeout = "2s"
        [[rule]]
        files = ["test_exit.py"]
        exit_timeout = "8s"
        [[rule]]
        files = ["*.sh"]
        runner = "command"
        command = ["sh", "{file}"]
        """,
    )
    project.write(
        "test_sleep.py",
        """
        import os, pathlib, subprocess, threading, time, pytest
        @pytest.fixture
        def server():
            process = subprocess.Popen(["sleep", "1000"], start_new_session=True)
            pathlib.Path(os.environ["SCRATCH"], "server").write_text(str(process.pid))
        def in_the_background(): time.sleep(1000)
        def test_before(): pass
        def test_sleeps(server):
            print("about to hang", flush=True)
            threading.Thread(target=in_the_background, daemon=True).start()
            time.sleep(1000)
        def test_server_is_gone():
            assert not os.path.exists("/proc/" + pathlib.Path(os.environ["SCRATCH"], "server").read_text())
        """,
    )
    project.write(
        "test_deaf.py",
        """
        import signal, time
        def test_blocks_signals():
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            time.sleep(1000)
        def test_after_deaf(): pass
        """,
    )
    project.write("test_import.py", "import time\ntime.sleep(1000)")
    project.write(
        "test_exit.py",
        """
        import threading, time
        def test_leaves_thread(): threading.Thread(target=time.sleep, args=[1000]).start()
        """,
    )
    project.write("hang.sh", "trap '' INT TERM; echo $$ > $SCRATCH/shell; echo waiting; sleep 1000")

    run = project.run("-j", 5)

    assert run.code == 1
    red = {line["id"]: line for line in run.results if line["kind"] == "test" and line["outcome"] != "passed"}
    assert red.keys() == {
        "test_sleep.py::test_sleeps",
        "test_deaf.py::test_blocks_signals",
        "test_import.py",
        "hang.sh",
    }
    assert {line["type"] for line in red.values()} == {"timeout"}
    assert len(run.cases) == 8
    for part in ("about to hang", "in test_sleeps", "in in_the_background"):
        assert part in run.case("test_sleeps").text
    assert "start_timeout" in red["test_import.py"]["message"]
    assert "waiting" in red["hang.sh"]["stdout"]
    assert not is_running(project.wait_for_note("shell").strip())
    assert re.search(r"test_exit\.py.*hung at exit", run.output)


def test_a_hang_at_exit_leaves_the_run_green(project):
    project.write("coord.toml", '[suite]\nfiles = ["test_*.py"]\nexit_timeout = "1s"')
    project.write("test_exit.py", "import atexit, time\ndef test_passes(): atexit.register(time.sleep, 1000)")

    run = project.run("-j", 1)

    assert run.code == 0
    assert "hung at exit" in run.output


def test_a_flood_keeps_its_head_and_tail_in_bounded_memory(project):
    project.write(
        "coord.toml",
        """
        [[job]]
        name = "flood"
        command = ["sh", "-c", "echo first words; yes | head -c 1000000000; echo last words; exit 1"]
        """,
    )
    run = project.coordinator(1)
    agent = project.agent(run.address)

    assert run.code == 1
    (log,) = [path.read_text() for path in (run.wait().out / "logs").rglob("*.log")]
    (case,) = run.cases.values()
    assert len(log) < 17 << 20
    for text in (log, case.text):
        assert "first words" in text
        assert "of output cut" in text
        assert "last words" in text
    process = Path(f"/proc/{agent.process.pid}")
    if b"__asan_init" not in (process / "exe").read_bytes():  # ASan holds on to freed memory.
        assert int(re.search(r"VmHWM:\s*(\d+) kB", (process / "status").read_text())[1]) < 200 << 10
