"""`coord-agent devices`, on machines made of files and fake vendor libraries."""

import json
from pathlib import Path

import pytest
from harness.gpus import (
    GIB,
    H100,
    MAX_1550,
    FakeLibrary,
    amd_machine,
    device_files,
    hwloc_machine,
    intel_machine,
    nvidia_machine,
    os_device,
    pci_device,
    pci_of,
)
from harness.project import AGENT

MI300A = "1200 [1002:74a0]"


class Listing:
    def __init__(self, project, *options, env=None):
        run = project.spawn(AGENT, "devices", "--json", *options, env=env)
        assert run.code == 0
        self.warnings, brace, rest = run.output.partition('{\n  "devices"')
        self.json = json.loads(brace + rest)
        self.reasons = {device["pci"]: device["reason"] for device in self.json["left_out"]}

    def __getitem__(self, key):
        return [device[key] for device in self.json["devices"]]


def test_amd_gpus_come_in_the_order_of_kfd_not_of_pci(project):
    buses = [0x70 - gpu for gpu in range(12)]
    found = Listing(project, *amd_machine(project.home, 12, arch="gfx90a", buses=buses))
    assert found["pci"] == [f"0000:{bus:02x}:00.0" for bus in buses]
    assert found.json["devices"][11] == {
        "index": 11,
        "vendor": "amd",
        "arch": "gfx90a",
        "model": "Instinct MI210",
        "pci": "0000:65:00.0",
        "numa": 1,
        "memory_bytes": 64 * GIB,
        "sources": ["kfd"],
    }


def test_partitions_and_tiles_count_and_console_chips_do_not(project):
    options = hwloc_machine(
        project.home,
        [
            pci_device(1, "0300 [1a03:2000]", os_device("card0")),
            pci_device(2, "0300 [1002:515e]", os_device("card1")),
            pci_device(3, "0680 [10de:1ac2]"),
            pci_device(8, H100, os_device("nvml0") + os_device("cuda0")),
        ],
        [
            pci_device(4, MI300A, "".join(os_device(f"rsmi{part}") for part in range(3))),
            pci_device(5, MAX_1550),
            pci_device(6, H100),
        ],
    )
    found = Listing(project, *options)
    assert found["pci"] == [pci_of(gpu) for gpu in (4, 4, 4, 5, 5, 6, 8)]
    assert found["arch"] == ["gfx942"] * 3 + ["pvc"] * 2 + ["sm_90"] * 2
    assert found["numa"] == [1] * 6 + [0]
    assert found["memory_bytes"] == [None] * 7
    assert found.reasons == {pci_of(2): "a console chip"}
    whole_cards = Listing(project, *options, env={"ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE"})
    assert whole_cards["vendor"].count("intel") == 1


def test_a_capture_may_have_windows_line_ends_but_no_endless_nesting(project):
    option, path = nvidia_machine(project.home, 2)
    capture = Path(path)
    capture.write_bytes(b"\xef\xbb\xbf" + capture.read_bytes().replace(b"\n", b"\r\n"))
    assert Listing(project, option, path)["pci"] == [pci_of(0), pci_of(1)]
    nested = '<object type="Misc">' * 100_000 + "</object>" * 100_000
    hwloc_machine(project.home, [nested])
    assert project.spawn(AGENT, "devices", option, path).code == 2


def test_a_container_offers_what_it_can_open_and_masks_count_within_that(project):
    options = amd_machine(project.home, 4, files=True)
    missing = project.home / "dev/dri/renderD128"
    missing.unlink()
    env = {"ROCR_VISIBLE_DEVICES": "2,0"}
    assert Listing(project, *options, env=env)["pci"] == [pci_of(3), pci_of(1)]
    text = project.spawn(AGENT, "devices", *options, "--slots", 3, env=env).wait().output
    assert text.splitlines() == [
        "GPU  Vendor  Arch    Model            PCI           NUMA  Memory    Found by",
        "0    amd     gfx942  Instinct MI300X  0000:13:00.0  1     64.0 GiB  kfd",
        "1    amd     gfx942  Instinct MI300X  0000:11:00.0  0     64.0 GiB  kfd",
        f"Left out: amd 0000:10:00.0: cannot open {missing}: No such file or directory",
        "Left out: amd 0000:12:00.0: outside ROCR_VISIBLE_DEVICES=2,0",
        "On offer: 2 x gfx942; 2 GPU slots and 3 CPU slots",
        "Confinement: env",
    ]


@pytest.mark.parametrize(
    "options, env, expected",
    [
        (["--devices", "0,2-3"], {}, [0, 2, 3]),
        (["--devices", "1"], {"HIP_VISIBLE_DEVICES": "2,3"}, [3]),
        (["--arch", "GFX9*"], {}, [0, 1, 3]),
        (["--arch", "gfx90a", "--arch", "gfx11*"], {}, [2, 3]),
        (["--arch", "sm_*"], {}, []),
        (["--one-per-arch"], {}, [0, 2, 3]),
        ([], {"ROCR_VISIBLE_DEVICES": "GPU-feed00000000aa02"}, [2]),
    ],
)
def test_options_and_masks_narrow_the_offer(project, options, env, expected):
    machine = amd_machine(project.home, 4, arch=["gfx942", "gfx942", "gfx1100", "gfx90a"])
    found = Listing(project, *machine, *options, env=env)
    assert found["pci"] == [pci_of(gpu) for gpu in expected]
    assert found["index"] == list(range(len(expected)))


@pytest.mark.parametrize(
    "options, complaint",
    [
        (["--devices", "2"], "there is no GPU 2 among the 2"),
        (["--devices", "one"], "0,2-3"),
        (["--confine", "namespace"], "Add --dev"),
        (["--confine", "jail"], "namespace"),
        (["--slots-per-gpu", "0"], "--slots-per-gpu"),
        (["--dev", "nowhere"], "--dev"),
        (["--topology", "nowhere.xml"], "nowhere.xml"),
        (["--topology", "broken.xml"], "broken.xml is not a capture"),
    ],
)
def test_a_bad_option_gets_one_line(project, options, complaint):
    project.write("broken.xml", "<topology version='2.0'><object")
    run = project.spawn(AGENT, "devices", *amd_machine(project.home, 2), *options)
    assert run.code == 2
    (line,) = run.output.splitlines()
    assert complaint in line


@pytest.mark.parametrize("name, source", [("rocm_smi64", "rocm_smi"), ("amd_smi", "amd_smi")])
def test_either_amd_library_is_used(project, name, source):
    library = FakeLibrary(name, project.home, 2)
    options = hwloc_machine(project.home, [pci_device(gpu, MI300A) for gpu in range(2)])
    library.set(0, bus=0x11, total=GIB)
    library.set(1, bus=0x10)
    found = Listing(project, *options, env=library.env)
    assert found["sources"] == [["hwloc", source]] * 2
    assert found["memory_bytes"] == [64 * GIB, GIB]


def test_nvml_tells_of_mig_instances_and_device_files(project):
    library = FakeLibrary("nvidia-ml", project.home, 3)
    library.set(0, mig=2)
    library.set(2, minor=7)
    options = nvidia_machine(project.home, 4, files=True)
    found = Listing(project, *options, env=library.env)
    assert found["pci"] == [pci_of(0), pci_of(0), pci_of(1)]
    assert found["memory_bytes"] == [32 * GIB, 32 * GIB, 64 * GIB]
    assert found["model"] == ["H100"] * 3
    assert found.json["driver"] == "nvidia 555.1"
    assert "nvidia7" in found.reasons[pci_of(2)]
    assert "NVML" in found.reasons[pci_of(3)]
    one = Listing(project, *options, env=library.env | {"CUDA_VISIBLE_DEVICES": "MIG-fa4e0000-2"})
    assert one["memory_bytes"] == [32 * GIB]


def test_a_card_in_mig_mode_without_an_instance_is_left_out(project):
    library = FakeLibrary("nvidia-ml", project.home, 2)
    library.set(0, mig=0)
    found = Listing(project, *nvidia_machine(project.home, 2), env=library.env)
    assert found["pci"] == [pci_of(1)]
    assert "MIG is on" in found.reasons[pci_of(0)]


def test_workers_are_confined_only_once_the_file_that_cuda_makes_is_there(project):
    options = nvidia_machine(project.home, 2, files=True)
    uvm = project.home / "dev" / "nvidia-uvm"
    uvm.unlink()
    env = {"PATH": str(project.root)}
    refused = project.spawn(AGENT, "devices", *options, "--confine=namespace", env=env)
    assert refused.code == 2 and "nvidia-uvm is missing" in refused.output

    project.write("nvidia-modprobe", f'#!/bin/sh\necho "$@" > {uvm}\n').chmod(0o755)
    project.spawn(AGENT, "devices", *options, "--confine=namespace", env=env).wait()
    assert uvm.read_text() == "-u -c=0\n"


@pytest.mark.parametrize("name, machine", [("rocm_smi64", amd_machine), ("nvidia-ml", nvidia_machine)])
def test_a_hanging_library_costs_only_its_own_facts(project, name, machine):
    library = FakeLibrary(name, project.home, 2)
    library.set(0, hang_at_start=1)
    found = Listing(project, *machine(project.home, 2), "--library-timeout", "200ms", env=library.env)
    assert found["pci"] == [pci_of(0), pci_of(1)]
    assert f"lib{name}.so" in found.warnings and "gave no answer" in found.warnings


def test_neuron_cores_come_from_neuron_ls(project):
    chips = [{"neuron_device": chip, "bdf": f"00:1{chip}.0", "nc_count": 2} for chip in range(3)]
    project.write("neuron-ls", f"#!/bin/sh\necho '{json.dumps(chips)}'\n").chmod(0o755)
    options = device_files(project.home, ["neuron0", "neuron1"])
    env = {"PATH": str(project.root), "NEURON_RT_VISIBLE_CORES": "1-3"}
    found = Listing(project, *options, env=env)
    assert found["vendor"] == ["aws"] * 3
    assert found["pci"] == ["0000:00:10.0", "0000:00:11.0", "0000:00:11.0"]
    project.write("neuron-ls", "#!/bin/sh\nexit 4\n")
    broken = Listing(project, *options, env={"PATH": str(project.root)})
    assert "exited with status 4" in broken.warnings and "exited with status 4" in broken["fault"][0]


def test_an_inherited_cuda_mask_counts_in_cudas_own_order(project):
    library = FakeLibrary("cuda", project.home, 2)
    library.set(1, speed=9)
    options = hwloc_machine(project.home, [pci_device(0, "0302 [10de:1eb8]"), pci_device(1, H100)])
    env = library.env | {"CUDA_VISIBLE_DEVICES": "0"}
    fastest = Listing(project, *options, env=env)
    assert fastest["pci"] == [pci_of(1)] and fastest.warnings == ""
    assert Listing(project, *options, env=env | {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"})["pci"] == [pci_of(0)]


def test_an_intel_mask_of_tiles_within_cards_is_refused(project):
    options = intel_machine(project.home, 2, kind=MAX_1550)
    run = project.spawn(AGENT, "devices", *options, env={"ZE_AFFINITY_MASK": "0.1"})
    assert run.code == 2 and "ZE_FLAT_DEVICE_HIERARCHY=FLAT" in run.output


def test_a_card_that_its_driver_does_not_list_is_broken_unless_it_is_withheld(project):
    cards = hwloc_machine(project.home, [pci_device(0, "0380 [1002:740f]", os_device("renderD128"))])
    options = [*cards, *amd_machine(project.home, 0, files=True)]
    assert Listing(project, *options)["pci"] == []
    device_files(project.home, ["dri/renderD128"])
    assert Listing(project, *options)["fault"] == ["KFD does not show it to this process"]
