"""Runs on fake GPUs: what workers see, how devices are handed over, and what happens when one is sick."""

import json
import os

import pytest
from harness.gpu_suites import assert_green, lines_of, masks_of, notes, write_tests
from harness.gpus import (
    GIB,
    H100,
    MAX_1550,
    FakeGpus,
    FakeLibrary,
    amd_machine,
    hwloc_machine,
    nvidia_machine,
    pci_device,
    pci_of,
)


def test_four_unlike_agents_run_each_test_once_on_a_gpu_of_its_own(project):
    machines = {
        "mi300": amd_machine(project.home / "a", 2),
        "mi210": amd_machine(project.home / "b", 1, arch="gfx90a"),
        "h100": nvidia_machine(project.home / "c", 2),
        "t4": nvidia_machine(project.home / "d", 1, kind="0302 [10de:1eb8]"),
    }
    write_tests(
        project,
        10,
        'mask = os.environ.get("ROCR_VISIBLE_DEVICES") or os.environ["CUDA_VISIBLE_DEVICES"]',
        'with hold(os.environ["COORD_NODE"] + "-" + mask):',
        "    note(NAME, mask=mask)",
        "    meet(6)",
    )
    run = project.coordinator(4)
    for name, options in machines.items():
        project.agent(run.address, "--name", name, "--once", *options)
    assert_green(run, 10)
    assert {(note["COORD_NODE"], note["mask"]) for note in notes(project)} == {
        *((name, "0") for name in machines),
        ("mi300", "1"),
        ("h100", "1"),
    }


@pytest.mark.parametrize(
    "machine, inherited, expected",
    [
        (nvidia_machine, {"CUDA_VISIBLE_DEVICES": "2,3"}, [{"CUDA": "2"}, {"CUDA": "3"}]),
        (amd_machine, {"HIP_VISIBLE_DEVICES": "0", "GPU_DEVICE_ORDINAL": "2"}, [{"ROCR": "0", "HIP": "0"}]),
        (amd_machine, {"ROCR_VISIBLE_DEVICES": "1"}, [{"ROCR": "1", "HIP": "0"}]),
    ],
)
def test_workers_get_one_consistent_mask_within_the_inherited_ones(project, machine, inherited, expected):
    write_tests(project, 3, "note(NAME)", f"meet({len(expected)})")
    run = project.run(*machine(project.home, 4), env=inherited)
    assert_green(run, 3)
    assert {str(masks_of(note)) for note in notes(project)} == {str(masks) for masks in expected}
    assert ("GPU_DEVICE_ORDINAL=2 is dropped" in run.output) == ("GPU_DEVICE_ORDINAL" in inherited)


def test_mig_instances_go_by_uuid_and_a_cpu_job_sees_no_gpu(project):
    library = FakeLibrary("nvidia-ml", project.home, 1)
    library.set(0, mig=2)
    project.write("coord.toml", '[[rule]]\nfiles = ["test_2.py"]\ngpus = 0')
    write_tests(project, 3, "note(NAME)", "meet(3)")
    assert_green(project.run(*nvidia_machine(project.home, 1), env=library.env), 3)
    *on_gpus, on_cpu = map(masks_of, notes(project))
    assert {masks["CUDA"] for masks in on_gpus} == {"MIG-fa4e0000-1", "MIG-fa4e0000-2"}
    assert on_cpu == {"ROCR": "", "HIP": "", "CUDA": ""}


@pytest.mark.parametrize("options", [[], ["--preload", "runtime"]])
def test_no_worker_is_forked_from_a_process_that_has_opened_a_gpu(project, options):
    machine = amd_machine(project.home, 1, files=True)
    project.write("runtime.py", f'import os\nGPU = open("{project.home}/dev/kfd")\nOPENER = os.getpid()')
    project.write("conftest.py", "import runtime")
    write_tests(project, 3, "import runtime", "assert runtime.OPENER == os.getpid()")
    assert_green(project.run(*machine, *options), 3)


def test_the_next_job_waits_for_memory_that_is_freed_late(project):
    library = FakeLibrary("rocm_smi64", project.home, 1)
    library.set(0, used=0)
    write_tests(
        project,
        2,
        'assert gpu_file("used").read_text().strip() == "0"',
        f'tell_library("used", "{8 * GIB} " * 20 + "0")',
    )
    run = project.run(*amd_machine(project.home, 1), env=library.env)
    assert_green(run, 2)
    assert "in use on GPU" not in run.output


def test_a_leak_names_its_file_and_peak_memory_is_recorded(project):
    library = FakeLibrary("amd_smi", project.home, 1)
    write_tests(project, 1, f'tell_library("used", {2 * GIB})', name="test_leaks")
    write_tests(project, 1, "pass", name="test_clean")
    run = project.run(*amd_machine(project.home, 1), "--clean-timeout", "300ms", env=library.env)
    assert_green(run, 2)
    (warning,) = [json.dumps(line) for line in lines_of(run, "warning")]
    assert "test_leaks0.py" in warning and f"left 2.0 GiB in use on GPU 0 ({pci_of(0)})" in warning
    peaks = {line["file"]: line.get("peak_device_bytes") or 0 for line in lines_of(run, "attempt")}
    assert peaks == {"test_leaks0.py": 2 * GIB, "test_clean0.py": 0}


def test_a_gpu_that_someone_else_has_filled_is_used_only_once_it_is_free(project):
    library = FakeLibrary("nvidia-ml", project.home, 2)
    library.set(0, used=60 * GIB)
    write_tests(project, 2, '(SCRATCH / "first").write_text(gpus()[0])', "meet(2)")
    run = project.start("run", *nvidia_machine(project.home, 2), env=library.env)
    assert project.wait_for_note("first") == "1"
    run.wait_for_output("another process holds 60.0 GiB")
    library.set(0, used=0)
    assert_green(run, 2)


def test_two_agents_on_one_host_take_turns_on_a_gpu(project):
    machine = amd_machine(project.home, 1, files=True)
    write_tests(
        project,
        2,
        'with hold("gpu"):',
        '    while not (SCRATCH / "go").exists():',
        "        time.sleep(0.01)",
    )
    run = project.coordinator(2)
    for name in ("one", "other"):
        project.agent(run.address, "--name", name, "--once", *machine)
    run.wait_for_output("another coord agent")
    (project.scratch / "go").touch()
    assert_green(run, 2)


@pytest.mark.parametrize(
    "name, machine, signal, reason",
    [
        ("nvidia-ml", nvidia_machine, ("status", 15), "has lost it"),
        ("rocm_smi64", amd_machine, ("ecc", 2), "2 uncorrectable ECC"),
        ("amd_smi", amd_machine, ("ecc", 1), "uncorrectable ECC"),
    ],
)
def test_the_victim_of_a_faulty_gpu_runs_again_elsewhere(project, name, machine, signal, reason):
    library = FakeLibrary(name, project.home, 2)
    victim = ["    note(NAME)", f"    tell_library{signal}", "    assert False"]
    write_tests(project, 3, "meet(2)", 'if gpus() == ["1"]:', *victim)
    run = project.run(*machine(project.home, 2), env=library.env)
    assert_green(run, 3)
    assert reason in run.output and pci_of(1) in run.output
    assert len(notes(project)) == 1


def test_a_gpu_that_hangs_every_job_is_taken_out_of_service(project):
    # The first job keeps the healthy GPU busy until three tests have hung on the other.
    rule = '[[rule]]\nfiles = ["test_long0.py"]\ntimeout = "1h"'
    project.write("coord.toml", f'[suite]\nretries = 1\ntimeout = "5s"\n{rule}')
    write_tests(project, 1, 'note("healthy")', "meet(4)", name="test_long")
    write_tests(
        project,
        5,
        'healthy = SCRATCH / "healthy.json"',
        'while not healthy.exists() or f\'"COORD_GPUS": "{gpus()[0]}"\' not in healthy.read_text():',
        "    meet(1)",
        "    time.sleep(0.1)",
    )
    run = project.run(*amd_machine(project.home, 2), "--bring-to-front", "test_long0.py")
    assert_green(run, 6)
    (fault,) = lines_of(run, "fault")
    assert fault["device"]["index"] == 1 - int(notes(project)[0]["COORD_GPUS"])


def test_a_gpu_that_fails_everything_quickly_gets_few_tests(project):
    project.write("coord.toml", "[suite]\nretries = 1")
    write_tests(
        project,
        60,
        'if gpus() == ["2"]:',
        "    meet(1)",
        "    assert False",
        # However slowly that GPU's worker starts, the others leave it enough tests to be found out.
        'while len(list(SCRATCH.glob("here-*"))) < 3:',
        "    time.sleep(0.01)",
    )
    run = project.run(*amd_machine(project.home, 4))
    assert_green(run, 60)
    assert 0 < sum(line["gpus"] == [2] for line in lines_of(run, "attempt")) <= 12
    (fault,) = lines_of(run, "fault")
    assert pci_of(2) in json.dumps(fault) and pci_of(2) in run.output


def test_a_suite_that_fails_everywhere_blames_no_gpu(project):
    write_tests(project, 8, "assert False")
    run = project.run(*amd_machine(project.home, 2), "--retries", 1)
    assert run.code == 1
    assert lines_of(run, "fault") == []


def test_without_the_gpus_that_were_asked_for_nothing_runs(project):
    write_tests(project, 1, "note(NAME)")
    no_gpu = amd_machine(project.home, 0)
    narrowed = project.run(*no_gpu, "--arch", "gfx942")
    assert narrowed.code in (2, 3)
    assert "--arch gfx942 leaves no GPU" in narrowed.output
    project.write("coord.toml", "[suite]\ngpus = 1")
    run = project.run(*no_gpu)
    assert run.code == 3
    assert [case.type for case in run.cases.values()] == ["not-run"]
    assert notes(project) == []


def test_a_two_gpu_job_takes_both_at_once_and_an_impossible_one_is_a_result(project):
    rules = '[[rule]]\nfiles = ["test_two0.py"]\ngpus = 2\n[[rule]]\nfiles = ["test_three0.py"]\ngpus = 3'
    project.write("coord.toml", rules)
    for name, count in (("test_one", 6), ("test_two", 1), ("test_three", 1)):
        write_tests(project, count, "with hold(*gpus()):", "    note(NAME)", name=name)
    run = project.run(*amd_machine(project.home, 2))
    assert run.code == 3
    (impossible,) = [case for case in run.cases.values() if case.outcome != "passed"]
    assert impossible.type == "not-run"
    assert "3 GPUs" in impossible.message and "2" in impossible.message
    assert len(run.cases) == 8
    assert masks_of(notes(project)[-1]) == {"ROCR": "0,1", "HIP": "0,1"}


def test_workers_have_their_own_port_and_folder_and_locks_guard_fixed_ones(project):
    project.write("coord.toml", '[[rule]]\nfiles = ["test_fixed*.py"]\nlocks = ["port"]')
    write_tests(
        project,
        2,
        "import socket",
        'with socket.create_server(("127.0.0.1", int(os.environ["MASTER_PORT"]))):',
        "    note(NAME)",
        "    meet(2)",
    )
    write_tests(project, 3, 'with hold("port"):', "    time.sleep(0.1)", name="test_fixed")
    assert_green(project.run(*amd_machine(project.home, 4)), 5)
    assert len({note["TMPDIR"] for note in notes(project)}) == 2


def test_a_worker_is_bound_to_the_cores_near_its_gpu(project):
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        pytest.skip("needs two cores")
    machine = hwloc_machine(project.home, [pci_device(1, H100)], [pci_device(0, H100)], cores=cores)
    write_tests(project, 2, "note(NAME, cores=sorted(os.sched_getaffinity(0)))", "meet(2)")
    assert_green(project.run(*machine), 2)
    assert {note["COORD_GPUS"]: note["cores"] for note in notes(project)} == {"0": cores[1:], "1": cores[:1]}


@pytest.mark.parametrize(
    "started, is_shared",
    [
        ('CDLL("libnvidia-ml.so.1").nvmlInit_v2()', True),
        ('CDLL("libcuda.so.1")', True),
        ('CDLL("libcuda.so.1").cuInit(0)', False),
        ('CDLL("libamdhip64.so.6").hipInit(0)', False),
    ],
)
def test_only_a_started_runtime_keeps_an_import_from_being_shared(project, started, is_shared):
    gpus = FakeGpus("amd" if "hip" in started else "nvidia", project.home, 1)
    project.write("runtime.py", f"import os\nfrom ctypes import CDLL\n{started}\nIMPORTER = os.getpid()")
    write_tests(
        project, 2, "import runtime", f"assert (runtime.IMPORTER != os.getpid()) == {is_shared}", "use_gpu()"
    )
    assert_green(project.run(*gpus.options, "--preload", "runtime", env=gpus.env), 2)


@pytest.mark.parametrize(
    "vendor, details, files", [("amd", {"arch": "mi300a"}, {}), ("nvidia", {}, {"numa": 2})]
)
def test_memory_that_the_system_shares_shows_neither_a_leak_nor_an_occupant(project, vendor, details, files):
    gpus = FakeGpus(vendor, project.home, 1, **details)
    gpus.set(0, used=40 * GIB, **files)
    write_tests(project, 2, f'tell_library("used", {60 * GIB})')
    run = project.run(*gpus.options, env=gpus.env)
    assert_green(run, 2)
    assert lines_of(run, "warning") == []


def test_on_a_host_with_two_vendors_each_worker_reaches_one_gpu_by_masks_that_ray_accepts(project):
    amd = FakeLibrary("amdhip64", project.home, 1)
    options = hwloc_machine(project.home, [pci_device(0, "0380 [1002:740f]"), pci_device(1, H100)])
    write_tests(project, 2, "note(NAME)", "meet(2)")
    assert_green(project.run(*options, env=amd.env), 2)
    on_amd, on_nvidia = sorted(notes(project), key=lambda note: note["COORD_GPUS"])
    assert masks_of(on_amd) == {"ROCR": "0", "HIP": "0"}
    assert masks_of(on_nvidia) == {"ROCR": "", "HIP": "0", "CUDA": "0"}


def test_slurms_routine_masks_get_no_warning(project):
    gpus = FakeGpus("amd", project.home, 4)
    granted = ("ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "SLURM_JOB_GPUS")
    write_tests(project, 2, "note(NAME, pci=use_gpu())", "meet(2)")
    run = project.run(*gpus.options, env=gpus.env | dict.fromkeys(granted, "2,3"))
    assert_green(run, 2)
    assert sorted(note["pci"] for note in notes(project)) == [[pci_of(2)], [pci_of(3)]]
    assert lines_of(run, "warning") == []


@pytest.mark.parametrize("hierarchy, devices", [("FLAT", 4), ("COMBINED", 4), ("COMPOSITE", 2)])
def test_intels_hierarchy_reaches_the_workers(project, hierarchy, devices):
    gpus = FakeGpus("intel", project.home, 2, kind=MAX_1550)
    for card in range(2):
        gpus.set(card, tiles=2)
    write_tests(project, devices, "note(NAME)", f"meet({devices})")
    run = project.run(*gpus.options, env=gpus.env | {"ZE_FLAT_DEVICE_HIERARCHY": hierarchy})
    assert_green(run, devices)
    assert {note["ZE_FLAT_DEVICE_HIERARCHY"] for note in notes(project)} == {hierarchy}
    assert [gpus.copies(card) for card in range(2)] == [devices // 2] * 2


def test_an_integrated_gpu_takes_tests_only_where_there_is_no_card(project):
    write_tests(project, 2, 'assert use_gpu() == [os.environ["EXPECTED"]]')
    for architectures in (["gfx1036", "gfx1100"], ["gfx1036"]):
        count = len(architectures)
        gpus = FakeGpus("amd", project.home / str(count), count, arch=architectures)
        assert_green(project.run(*gpus.options, env=gpus.env | {"EXPECTED": pci_of(count - 1)}), 2)
