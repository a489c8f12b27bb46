"""The driver resets a sound GPU, and its whole hive, when a test hangs it."""

import contextlib
import os
from pathlib import Path

import pytest
from harness.gpu_suites import assert_green, lines_of, write_tests
from harness.gpus import FakeGpus, FakeLibrary, amd_machine, pci_of
from harness.waiting import wait_for

RESET_ONCE = ['if not (SCRATCH / "reset").exists():', '    (SCRATCH / "reset").touch()']


def holders_of(path):
    holders = set()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if any(os.readlink(link) == str(path) for link in (process / "fd").iterdir()):
                holders.add(int(process.name))
    return holders


@pytest.mark.parametrize(
    "smi, ending", [("rocm_smi64", "assert False"), ("amd_smi", "import pytest; pytest.skip()")]
)
def test_the_only_gpu_is_proved_again_after_a_reset_and_goes_on(project, smi, ending):
    gpus = FakeLibrary(f"{smi} amdhip64", project.home, 1)
    write_tests(project, 3, *RESET_ONCE, '    tell_library("reset", 1)', f"    {ending}")
    run = project.run(*amd_machine(project.home, 1), env=gpus.env)
    assert_green(run, 3)
    assert gpus.copies(0) == 2
    assert "has reset it" in run.output and "out of service" not in run.output


def test_a_gpu_that_does_not_recover_is_taken_out_of_service(project):
    gpus = FakeGpus("amd", project.home, 1)
    write_tests(
        project,
        2,
        *RESET_ONCE,
        '    tell_library("corrupt", 1)',
        '    tell_library("reset", 1)',
        "    assert False",
    )
    run = project.run(*gpus.options, env=gpus.env)
    assert run.code == 3
    assert "out of service: it failed its proof" in run.output and pci_of(0) in run.output


def test_the_proof_waits_for_the_end_of_the_reset(project):
    gpus = FakeGpus("amd", project.home, 1)
    write_tests(
        project,
        2,
        *RESET_ONCE,
        '    tell_library("resetting", 1)',
        '    tell_library("reset", 1)',
        "    assert False",
    )
    run = project.start("run", *gpus.options, env=gpus.env)
    run.wait_for_output("Waiting for an agent or a GPU")
    gpus.remove(0, "resetting")
    assert_green(run, 2)
    assert gpus.copies(0) == 2


@pytest.mark.parametrize("driver_names_each", [True, False])
def test_a_test_that_resets_its_hive_is_one_failure_and_its_neighbours_are_not_flaky(
    project, driver_names_each
):
    gpus = FakeGpus("amd", project.home, 3, hives=[5, 5, 5])
    for gpu in range(3 if driver_names_each else 0):
        gpus.set(gpu, hive=5)
    write_tests(
        project,
        1,
        "meet(3)",
        'tell_library("reset", 1)',
        '(SCRATCH / "reset").touch()',
        "assert False",
        name="test_hangs",
    )
    write_tests(
        project,
        2,
        'if not (SCRATCH / "reset").exists():',
        "    meet(3)",
        '    wait_for(SCRATCH / "reset")',
        "    assert False",
    )
    run = project.run(*gpus.options, env=gpus.env)
    assert run.code == 1
    assert run.outcomes == {"test_hangs0": "error", "test_0": "passed", "test_1": "passed"}
    assert "flaky" not in run.output.lower() and "out of service" not in run.output
    assert all(gpus.copies(gpu) >= 2 for gpu in range(3))
    assert len([line for line in lines_of(run, "attempt") if line["file"] == "test_hangs0.py"]) <= 4


def test_the_agent_holds_kfd_only_during_a_run(project):
    gpus = FakeGpus("amd", project.home, 1)
    kfd = gpus.folder / "0" / "kfd"
    write_tests(project, 1, '(SCRATCH / "running").write_text("yes")', 'wait_for(SCRATCH / "go")')
    run = project.coordinator(1)
    agent = project.agent(run.address, *gpus.options, env=gpus.env)
    project.wait_for_note("running")
    (listener,) = holders_of(kfd)
    assert listener != agent.process.pid
    (project.scratch / "go").touch()
    assert_green(run, 1)
    wait_for(lambda: not holders_of(kfd), "/dev/kfd to be closed")
    assert agent.process.poll() is None
