"""What `./dev test --gpu` runs on real GPUs. Otherwise the same runs on fakes, to keep it working."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from harness.gpu_suites import assert_green, lines_of, notes, write_tests
from harness.gpus import GIB, FakeGpus
from harness.project import AGENT

IS_REAL = os.environ.get("E2E_REAL_GPUS") == "1"
START = "import gpu_driver; gpu = gpu_driver.start()"
TAKEN = GIB // 4


class Machine:
    def __init__(self, project, options):
        self.project, self.options = project, options
        output = project.spawn(AGENT, "devices", "--json", *options).wait().output
        self.devices = json.JSONDecoder().raw_decode(output, output.index('{\n  "devices"'))[0]["devices"]
        assert self.devices, f"there is no GPU here:\n{output}"
        self.vendor = project.env["GPU_VENDOR"] = self.devices[0]["vendor"]
        if self.vendor == "aws":
            pytest.skip("coord cannot try Neuron's runtime")

    def examine(self, *options):
        run = self.project.coord("doctor", "--json", *self.options, *options)
        assert run.code == 0
        return json.JSONDecoder().raw_decode(run.output, run.output.index("{\n"))[0]["nodes"][0]["checks"]

    def run_on_first_gpu(self, *options):
        return self.project.run(*self.options, "--devices=0", *options)

    def require_memory_readings(self):
        if not any("rose with" in row["text"] for row in self.examine("--devices=0")):
            pytest.skip("this GPU's memory is not watched")


@pytest.fixture(params=["real"] if IS_REAL else ["amd", "nvidia", "intel"])
def machine(project, request):
    shutil.copy(Path(__file__).parent / "programs" / "gpu_driver.py", project.root)
    if IS_REAL:
        project.env = dict(os.environ) | project.env
        return Machine(project, [])
    gpus = FakeGpus(request.param, project.home, 2)
    project.env |= gpus.env
    return Machine(project, gpus.options)


def test_every_gpu_is_detected_and_passes_its_proof(machine):
    assert all(device["arch"] and device["pci"] for device in machine.devices)
    rows = machine.examine()
    proofs = [row for row in rows if row["subject"].startswith(("GPU", "Set"))]
    assert len(proofs) >= len(machine.devices)
    assert [row for row in proofs if row["result"] != "ok"] == []
    assert [row for row in rows if row["subject"] == "Memory" and row["result"] == "warning"] == []


def test_two_workers_use_one_gpu_at_once(project, machine):
    write_tests(project, 2, START, f"gpu.allocate({TAKEN})", "meet(2)", "note(NAME)")
    assert_green(machine.run_on_first_gpu("--slots-per-gpu=2"), 2)
    assert [note["COORD_GPUS"] for note in notes(project)] == ["0", "0"]


def test_a_process_that_keeps_device_memory_is_killed_and_the_memory_comes_back(project, machine):
    project.write(
        "stray.py", f"{START}\ngpu.allocate({TAKEN})\nprint(flush=True)\nimport signal; signal.pause()"
    )
    start_stray = (
        'subprocess.Popen([sys.executable, "stray.py"], stdout=subprocess.PIPE, start_new_session=True)'
    )
    write_tests(project, 1, "import subprocess, sys", f"assert {start_stray}.stdout.readline()")
    run = machine.run_on_first_gpu()
    assert_green(run, 1)
    (warning,) = lines_of(run, "warning")
    assert "leaked a process" in warning["text"]


def test_memory_that_outlives_its_job_names_the_file(project, machine):
    machine.require_memory_readings()
    # As a service would, it takes the memory for the test, and is out of the agent's reach.
    project.write(
        "service.py",
        f"""
        from probe import *
        wait_for(SCRATCH / "asked.json")
        while not (asked := (SCRATCH / "asked.json").read_text()):
            pass
        os.environ.clear()
        os.environ.update(json.loads(asked))
        {START}
        gpu.allocate({TAKEN})
        (SCRATCH / "taken").touch()
        wait_for(SCRATCH / "never")
        """,
    )
    write_tests(project, 1, 'note("asked")', 'wait_for(SCRATCH / "taken")')
    project.spawn(sys.executable, "service.py")
    run = machine.run_on_first_gpu("--clean-timeout=500ms")
    assert_green(run, 1)
    (warning,) = lines_of(run, "warning")
    assert "in use on GPU 0" in warning["text"] and "test_0.py" in json.dumps(warning)


def test_running_out_of_memory_fails_one_test_and_not_the_gpu(project, machine):
    write_tests(project, 1, START, f"gpu.allocate({4096 * GIB})", name="test_greedy")
    write_tests(project, 1, START, f"gpu.allocate({TAKEN})", name="test_modest")
    run = machine.run_on_first_gpu("--bring-to-front=test_greedy0.py")
    assert run.outcomes == {"test_greedy0": "failed", "test_modest0": "passed"}
    assert "out of memory" in run.case("test_greedy0").message.lower()
    assert lines_of(run, "fault") == []


def test_a_broken_context_costs_only_the_test_that_broke_it(project, machine):
    if machine.vendor == "intel":
        pytest.skip("a kernel for Level Zero needs a compiler")
    project.write(
        "test_context.py",
        f"""
        import gpu_driver
        def test_wild(): gpu_driver.start().write_wildly()
        def test_next(): gpu_driver.start().allocate({TAKEN})
        """,
    )
    run = machine.run_on_first_gpu()
    assert run.code == 1 and run.outcomes["test_next"] == "passed"
    # ROCm ends the process instead.
    assert any(sign in run.case("test_wild").message for sign in ("illegal memory access", "SIGABRT"))


def test_warm_workers_can_start_the_runtime_unless_the_import_has(project, machine):
    project.write("lazy.py", "import gpu_driver, os\nIMPORTER = os.getpid()")
    project.write("eager.py", f"import os\n{START}\nIMPORTER = os.getpid()")
    write_tests(
        project,
        2,
        "import eager, lazy",
        "assert lazy.IMPORTER != os.getpid() == eager.IMPORTER",
        f"eager.gpu.allocate({TAKEN})",
    )
    run = machine.run_on_first_gpu("--preload=lazy", "--preload=eager")
    assert_green(run, 2)
    assert "eager is not preloaded" in run.output
