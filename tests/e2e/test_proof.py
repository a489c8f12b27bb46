"""Agents try each GPU with its vendor's runtime before it gets work."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness.gpu_suites import assert_green, lines_of, masks_of, notes, write_tests
from harness.gpus import GIB, FakeGpus, pci_of
from harness.project import AGENT, COORD
from harness.waiting import wait_for, wait_until_gone

VENDORS = ["amd", "nvidia", "intel"]


def assert_nothing_ran(project, run, code):
    assert run.code == code
    assert notes(project) == []


@pytest.mark.parametrize("vendor", VENDORS)
def test_each_gpu_is_proved_once_and_a_sound_machine_says_nothing(project, vendor):
    gpus = FakeGpus(vendor, project.home, 3)
    write_tests(project, 4, 'assert gpu_file("copies").exists()')
    run = project.run(*gpus.options, env=gpus.env)
    assert_green(run, 4)
    assert [gpus.copies(gpu) for gpu in range(3)] == [1, 1, 1]
    assert not any(lines_of(run, kind) for kind in ("warning", "caveat", "fault"))


def test_by_default_rocm_starts_in_a_worker_which_it_would_not_with_other_files_hidden(project):
    gpus = FakeGpus("amd", project.home, 2)
    write_tests(project, 2, "note(NAME, pci=use_gpu())", "meet(2)")
    assert_green(project.run(*gpus.options, env=gpus.env), 2)
    assert sorted(note["pci"] for note in notes(project)) == [[pci_of(0)], [pci_of(1)]]

    refused = project.run(*gpus.options, "--confine=namespace", env=gpus.env)
    assert refused.code == 2 and "ROCm does not start" in refused.output

    (project.home / "dev/dri/renderD129").unlink()
    hidden = project.run(*gpus.options, env=gpus.env)
    assert set(hidden.outcomes.values()) == {"skipped"}
    assert "GPUs were not checked: hipInit gave hipErrorNoDevice" in hidden.output


@pytest.mark.parametrize(
    "vendor, defect, reason",
    [
        ("amd", {"corrupt": 1}, "came back changed"),
        ("nvidia", {"copy_status": 719}, "cuMemcpyHtoD_v2 gave error 719"),
        ("intel", {"copy_status": 0x70000001}, "gave error 0x70000001"),
        ("nvidia", {"denied": 1}, "cuInit gave CUDA_ERROR_NO_DEVICE"),
        ("amd", {"hang_in_copy": 1}, "gave no answer"),
    ],
)
def test_a_gpu_that_fails_while_its_neighbour_passes_is_left_out_as_a_fault(project, vendor, defect, reason):
    gpus = FakeGpus(vendor, project.home, 2)
    gpus.set(1, **defect)
    write_tests(project, 3, 'assert gpus() == ["0"]')
    limit = ["--library-timeout=1s"] if "hang_in_copy" in defect else []
    run = project.run(*gpus.options, *limit, env=gpus.env)
    assert_green(run, 3)
    (fault,) = lines_of(run, "fault")
    assert fault["device"]["pci"] == pci_of(1) and reason in run.output


def test_mig_instances_are_told_apart_by_uuid(project):
    gpus = FakeGpus("nvidia", project.home, 1)
    gpus.set(0, mig=2)
    write_tests(project, 2, "meet(2)")
    assert_green(project.run(*gpus.options, env=gpus.env), 2)
    assert gpus.copies(0) == 2


@pytest.mark.parametrize("vendor", VENDORS)
def test_a_runtime_that_works_only_without_the_masks_stops_the_run(project, vendor):
    gpus = FakeGpus(vendor, project.home, 2)
    gpus.set(0, masks_fail=1)
    write_tests(project, 2, "note(NAME)")
    run = project.run(*gpus.options, env=gpus.env)
    assert_nothing_ran(project, run, 2)
    assert "it works without masks, but with" in run.output


def test_masks_that_lead_to_another_gpu_stop_a_run_that_has_other_nodes(project):
    sound, swapped = (FakeGpus("amd", project.home / name, 2) for name in ("a", "b"))
    swapped.set(0, bus=0x11)
    swapped.set(1, bus=0x10)
    write_tests(project, 4, 'wait_for(SCRATCH / "never")')
    run = project.coordinator(2)
    for name, gpus in (("sound", sound), ("swapped", swapped)):
        project.agent(run.address, "--once", "--name", name, *gpus.options, env=gpus.env)
    assert run.code == 2
    assert f"swapped: a worker could not use GPU 0 ({pci_of(0)})" in run.output
    assert f"shows {pci_of(1)} in place of {pci_of(0)}" in run.output


@pytest.mark.parametrize(
    "vendor, defect, options, reason",
    [
        ("amd", None, [], "libamdhip64.so cannot be loaded"),
        ("amd", {"start_crash": 1}, [], "the process that tried it was killed by SIGABRT"),
        ("nvidia", {"start_status": 34}, [], "cuInit gave error 34"),
        ("nvidia", {"corrupt": 1}, ["--no-proof"], "--no-proof was given"),
    ],
)
def test_without_a_usable_runtime_the_summary_says_not_checked(project, vendor, defect, options, reason):
    gpus = FakeGpus(vendor, project.home, 2)
    gpus.set(0, **defect or {})
    write_tests(project, 2, "pass")
    run = project.run(*gpus.options, *options, "--quiet", env=gpus.env if defect else {})
    assert_green(run, 2)
    assert run.output.count("GPUs were not checked: ") == 1
    assert reason in run.output or not defect  # This machine may have a real HIP, which fails in its own way.
    assert lines_of(run, "fault") == []
    assert '"coord.caveat" value="GPUs were not checked: ' in (run.out / "junit.xml").read_text()


@pytest.mark.parametrize(
    "vendor, variable, mask",
    [
        ("nvidia", "CUDA_VISIBLE_DEVICES", "GPU-0ff0ff"),
        ("amd", "ROCR_VISIBLE_DEVICES", "2"),
        ("intel", "ZE_AFFINITY_MASK", "2,3"),
    ],
)
def test_a_mask_for_a_gpu_that_is_not_there_does_not_send_the_suite_to_the_cpus(
    project, vendor, variable, mask
):
    gpus = FakeGpus(vendor, project.home, 2)
    write_tests(project, 1, "note(NAME)")
    run = project.run(*gpus.options, env=gpus.env | {variable: mask})
    assert_nothing_ran(project, run, 2)
    assert f"{variable}={mask}" in run.output
    assert_green(project.run(*gpus.options, env=gpus.env | {variable: "-1"}), 1)


@pytest.mark.parametrize(
    "vendor, defect",
    [("amd", {"corrupt": 1}), ("intel", {"copy_status": 1}), ("nvidia", {"start_status": 802})],
)
def test_a_machine_whose_gpus_are_all_broken_does_not_use_its_cpus(project, vendor, defect):
    gpus = FakeGpus(vendor, project.home, 2)
    for gpu in range(2):
        gpus.set(gpu, **defect)
    write_tests(project, 2, "note(NAME)")
    run = project.run(*gpus.options, env=gpus.env)
    assert_nothing_ran(project, run, 3)
    assert len(lines_of(run, "fault")) == 2


@pytest.mark.parametrize("occupant", [{"used": 60 * GIB}, {"allocate_status": 46}])
def test_an_occupied_gpu_is_waited_for_and_proved_once_it_is_free(project, occupant):
    gpus = FakeGpus("nvidia", project.home, 1)
    gpus.set(0, **occupant)
    write_tests(project, 1, "note(NAME)", 'assert gpu_file("copies").exists()')
    assert_nothing_ran(project, project.run(*gpus.options, "--wait=100ms", env=gpus.env), 3)
    run = project.start("run", *gpus.options, env=gpus.env)
    run.wait_for_output("gets no work for now: another process")
    gpus.remove(0, *occupant)
    assert_green(run, 1)
    assert lines_of(run, "fault") == []


def test_a_step_gets_a_sound_gpu_and_never_fails_for_a_broken_one(project):
    gpus = FakeGpus("amd", project.home, 2)
    gpus.set(0, corrupt=1)
    check = 'name = "gpu"\ngpus = 1\nrequired = false\nrun = ["sh", "-c", "echo $COORD_GPUS > $SCRATCH/step"]'
    project.write("coord.toml", f"[[check]]\n{check}")
    write_tests(project, 1, "pass")
    assert_green(project.run(*gpus.options, env=gpus.env), 1)
    assert project.wait_for_note("step") == "1\n"
    gpus.set(1, corrupt=1)
    run = project.run(*gpus.options, env=gpus.env)
    assert run.code == 3 and "a step needs GPUs" in run.output


def test_a_standing_agent_tries_a_failed_gpu_again_for_the_next_run(project):
    gpus = FakeGpus("nvidia", project.home, 1)
    gpus.set(0, start_status=802)
    write_tests(project, 1, "pass")
    first = project.coordinator(1)
    project.agent(first.address, *gpus.options, env=gpus.env)
    assert first.code == 3
    gpus.remove(0, "start_status")
    assert_green(project.run("--nodes=1", "--listen", first.address), 1)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_hanging_probe_ends_with_its_agent(project, number):
    gpus = FakeGpus("amd", project.home, 1)
    gpus.set(0, hang_in_copy=1)
    write_tests(project, 1, "pass")
    run = project.coordinator(1)
    agent = project.agent(run.address, *gpus.options, "--library-timeout=1h", env=gpus.env)
    (held,) = wait_for(lambda: list(gpus.folder.glob("0/held-*")))
    agent.signal(number)
    agent.wait()
    wait_until_gone(int(held.name.partition("-")[2]))


class TestNamespace:
    @pytest.fixture
    def run_confined(self, project):
        """As an ordinary user."""
        nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []
        if (
            subprocess.run([*nobody, "unshare", "-Urm", "mount", "-t", "tmpfs", "none", "/dev"]).returncode
            != 0
        ):
            pytest.skip("user namespaces do not work here")
        programs = project.home / "bin"
        programs.mkdir()
        for program in (COORD, AGENT):
            shutil.copy(program, programs)

        def run(gpus, *options):
            for folder in gpus.env["LD_LIBRARY_PATH"].split(":"):
                shutil.copytree(Path(folder), programs, dirs_exist_ok=True)
            if nobody:
                subprocess.run(["chown", "-R", "65534:65534", project.root.parent], check=True)
            command = [*nobody, programs / "coord", "run", *gpus.options, "--confine=namespace", *options]
            return project.spawn(*command, env=gpus.env | {"LD_LIBRARY_PATH": str(programs)})

        return run

    def test_a_worker_sees_only_its_own_device_files(self, project, run_confined):
        write_tests(
            project,
            2,
            f'files = sorted(os.listdir("{project.home}/dev"))',
            "note(NAME, files=files, pci=use_gpu())",
            "meet(2)",
        )
        assert_green(run_confined(FakeGpus("nvidia", project.home, 3), "--devices=0,1"), 2)
        assert sorted((note["files"], note["pci"]) for note in notes(project)) == [
            (["nvidia-uvm", f"nvidia{gpu}", "nvidiactl"], [pci_of(gpu)]) for gpu in range(2)
        ]
        assert [masks_of(note)["CUDA"] for note in notes(project)] == ["0", "0"]

    @pytest.mark.parametrize(
        "defect, reason", [("start_status", "could not be checked"), ("file", "works without masks")]
    )
    def test_it_is_not_used_unless_the_proof_passes_inside(self, project, run_confined, defect, reason):
        gpus = FakeGpus("nvidia", project.home, 2)
        gpus.set(0, **{defect: {"start_status": 34, "file": project.home / "dev/nvidia1"}[defect]})
        write_tests(project, 2, "note(NAME)")
        run = run_confined(gpus)
        assert_nothing_ran(project, run, 2)
        assert reason in run.output and "Use --confine env" in run.output
