"""A process that dies costs the test that was running, and nothing else."""

import pytest

WAYS_TO_DIE = {
    "abort": ("os.abort()", "SIGABRT"),
    "segfault": ("ctypes.string_at(0)", "SIGSEGV"),
    "kill": ("os.kill(os.getpid(), 9)", "SIGKILL"),
    "hard_exit_0": ("os._exit(0)", "status 0"),
    "hard_exit_1": ("os._exit(1)", "status 1"),
    "native_exit_0": ("in_thread(ctypes.CDLL(None).exit, 0)", "status 0"),
    "native_exit_1": ("in_thread(ctypes.CDLL(None).exit, 1)", "status 1"),
}


def file_errors(run):
    """By file, the errors that belong to no test."""
    return {
        line["file"]: line for line in run.results if line["kind"] == "test" and line["id"] == line["file"]
    }


@pytest.mark.parametrize("start", [[], ["--cold"]], ids=["warm", "cold"])
def test_a_crash_is_an_error_of_its_test_and_the_file_goes_on(project, start):
    source = """
import ctypes, os, resource, threading
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
def in_thread(function, *arguments):
    thread = threading.Thread(target=function, args=arguments)
    thread.start()
    thread.join()
def test_first(): pass
"""
    for name, (statement, _) in WAYS_TO_DIE.items():
        source += f"def test_{name}():\n    print('last words of {name}', flush=True)\n    {statement}\n"
        source += f"def test_after_{name}(): pass\n"
    project.write("test_dying.py", source)

    run = project.run("-j", 1, *start)

    assert run.code == 1
    assert len(run.cases) == 1 + 2 * len(WAYS_TO_DIE)
    assert run.outcomes["test_first"] == "passed"
    for name, (_, cause) in WAYS_TO_DIE.items():
        case = run.case(f"test_{name}")
        assert (case.outcome, case.type) == ("error", "crash")
        assert cause in case.message
        assert f"last words of {name}" in case.text
        assert run.outcomes[f"test_after_{name}"] == "passed"
    assert "in test_abort" in run.case("test_abort").text
    assert "in test_segfault" in run.case("test_segfault").text


def test_a_crash_outside_any_test_is_an_error_on_its_file(project):
    project.write("test_import.py", "import os\nos.kill(os.getpid(), 9)\ndef test_unseen(): pass")
    project.write("test_quiet_import.py", "import os\nos._exit(0)")
    project.write(
        "test_exit.py",
        """
        import atexit, os
        def test_registers(): atexit.register(os.kill, os.getpid(), 9)
        def test_innocent(): pass
        """,
    )

    run = project.run("-j", 1)

    assert run.code == 1
    types = {file: line["type"] for file, line in file_errors(run).items()}
    assert types == {"test_import.py": "crash", "test_quiet_import.py": "crash", "test_exit.py": "exit"}
    assert run.outcomes["test_registers"] == run.outcomes["test_innocent"] == "passed"


def test_one_slot_gets_through_files_that_crash_first_last_and_always(project):
    project.write("test_a.py", "import os\ndef test_a_dies(): os._exit(1)\ndef test_a_lives(): pass")
    project.write("test_b.py", "import os\ndef test_b_lives(): pass\ndef test_b_dies(): os._exit(1)")
    project.write("test_c.py", "import os\ndef test_c_dies(): os._exit(1)\ndef test_d_dies(): os._exit(1)")

    run = project.run("-j", 1)

    assert len(run.outcomes) == 6
    for name, outcome in run.outcomes.items():
        assert outcome == ("error" if name.endswith("dies") else "passed")


def test_the_slot_recovers_when_its_server_or_its_supervisor_is_killed(project):
    project.write(
        "test_patricide.py",
        """
        import os, time
        from pathlib import Path

        def ancestors():
            pid = os.getppid()
            while True:
                yield pid
                if Path(f"/proc/{pid}/comm").read_text() == "coord-supervise\\n":
                    return
                pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])

        def kill_and_wait(pid):
            os.kill(pid, 9)
            time.sleep(1000)

        def test_kills_parent(): kill_and_wait(os.getppid())
        def test_second(): pass
        def test_kills_server(): kill_and_wait(list(ancestors())[-2])
        def test_fourth(): pass
        def test_kills_supervisor(): kill_and_wait(list(ancestors())[-1])
        def test_sixth(): pass
        """,
    )

    run = project.run("-j", 1)

    assert len(run.outcomes) == 6
    for name, outcome in run.outcomes.items():
        assert outcome == ("error" if "kills" in name else "passed")


@pytest.mark.parametrize("teardown", ["pass", "raise OSError", "os._exit(1)"])
def test_a_failure_that_breaks_the_gpu_context_is_one_failure(project, teardown):
    project.write(
        "test_poison.py",
        f"""
        import os, pytest
        broken = False
        @pytest.fixture(scope="session", autouse=True)
        def device():
            yield
            if broken:
                {teardown}
        def test_breaks():
            global broken
            broken = True
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        def test_second(): assert not broken
        def test_third(): assert not broken
        """,
    )

    run = project.run("-j", 1)

    assert run.outcomes == {"test_breaks": "failed", "test_second": "passed", "test_third": "passed"}


def test_a_worker_that_garbles_its_channel_costs_one_test(project):
    project.write(
        "test_garble.py",
        """
        import contextlib, os, stat, time
        def test_garbles():
            for fd in map(int, os.listdir("/proc/self/fd")):
                with contextlib.suppress(OSError):
                    if stat.S_ISSOCK(os.fstat(fd).st_mode):
                        os.write(fd, b"nonsense\\n")
            time.sleep(1000)
        def test_next(): pass
        """,
    )

    run = project.run("-j", 1)

    assert run.outcomes == {"test_garbles": "error", "test_next": "passed"}


def test_a_server_that_dies_in_a_preload_shows_its_output(project):
    project.write("fatal.py", "import os\nprint('no driver here', flush=True)\nos._exit(7)")
    project.write("coord.toml", '[suite]\nfiles = ["test_*.py"]\npreload = ["fatal"]')
    project.write("test_a.py", "def test_a(): pass")

    run = project.run("-j", 1)

    assert run.code == 1
    (case,) = run.cases.values()
    assert "status 7" in case.message
    assert "no driver here" in case.text
