"""Machines with GPUs, made of files. Each function gives the options that make an agent see its machine."""

from harness.project import BUILD

GIB = 1 << 30
MASKS = ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"]
AMD_CHIPS = {
    "gfx90a": (90010, 0x740F),
    "gfx942": (90402, 0x74A1),
    "gfx1100": (110000, 0x744C),
    "gfx1036": (100306, 0x164E),
    "mi300a": (90402, 0x74A0),
}
H100 = "0302 [10de:2330]"
MAX_1100 = "0380 [8086:0bda]"
MAX_1550 = "0380 [8086:0bd6]"


def bus_of(gpu):
    return 0x10 + gpu


def pci_of(gpu):
    return f"0000:{bus_of(gpu):02x}:00.0"


def write_properties(path, **values):
    path.mkdir(parents=True)
    (path / "properties").write_text("".join(f"{key} {value}\n" for key, value in values.items()))


def device_files(folder, names):
    """Stands for /dev."""
    for name in names:
        path = folder / "dev" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        path.chmod(0o666)
    return ["--dev", str(folder / "dev")]


def amd_machine(folder, count, arch="gfx942", buses=None, numa=None, files=False, hives=None):
    """A KFD tree with two CPU nodes. `arch`, `buses`, `numa` and `hives` may list a value for each GPU."""
    arches = [arch] * count if isinstance(arch, str) else arch
    nodes = folder / "kfd" / "nodes"
    for cpu in range(2):
        write_properties(nodes / str(cpu), cpu_cores_count=8, simd_count=0)
    for gpu in range(count):
        node = nodes / str(2 + gpu)
        version, chip = AMD_CHIPS[arches[gpu]]
        write_properties(
            node,
            simd_count=416,
            gfx_target_version=version,
            device_id=chip,
            domain=0,
            hive_id=hives[gpu] if hives else 0,
            location_id=(buses[gpu] if buses else bus_of(gpu)) << 8,
            drm_render_minor=128 + gpu,
            unique_id=0xFEED00000000AA00 + gpu,
        )
        write_properties(node / "mem_banks" / "0", heap_type=1, size_in_bytes=64 * GIB)
        write_properties(node / "io_links" / "0", node_to=numa[gpu] if numa else 2 * gpu // count)
    names = ["kfd", *(f"dri/renderD{128 + gpu}" for gpu in range(count))]
    return ["--kfd", str(folder / "kfd"), *(device_files(folder, names) if files else [])]


def pci_device(gpu, kind, children=""):
    """`kind` is "class [vendor:chip]"."""
    return (
        f'<object type="PCIDev" pci_busid="{pci_of(gpu)}" pci_type="{kind} [0000:0000] 00">'
        f"{children}</object>"
    )


def os_device(name, children=""):
    return f'<object type="OSDev" name="{name}" osdev_type="1">{children}</object>'


def hwloc_machine(folder, *packages, cores=(0, 1)):
    """An hwloc capture. Each package is a NUMA node with one of `cores` and a list of `pci_device`s."""

    def sets(cpus, nodes):
        return (
            f'cpuset="{bitmap(cpus)}" complete_cpuset="{bitmap(cpus)}" '
            f'nodeset="{bitmap(nodes)}" complete_nodeset="{bitmap(nodes)}"'
        )

    def bitmap(members):
        bits = sum(1 << member for member in members)
        return ",".join(
            f"0x{bits >> shift & 0xFFFFFFFF:08x}" for shift in range(max(members) // 32 * 32, -1, -32)
        )

    text = ""
    for node, (devices, core) in enumerate(zip(packages, cores)):
        own = sets([core], [node])
        text += (
            f'<object type="Package" os_index="{node}" {own}>\n'
            f'<object type="NUMANode" os_index="{node}" {own}/>\n'
            f'<object type="PU" os_index="{core}" {own}/>\n'
            f'<object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[00-ff]">\n'
            f"{''.join(devices)}</object></object>\n"
        )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "topology.xml").write_text(
        '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE topology SYSTEM "hwloc2.dtd">\n'
        '<topology version="2.0">\n'
        f'<object type="Machine" os_index="0" {sets(cores[: len(packages)], range(len(packages)))}>\n'
        f"{text}</object></topology>\n"
    )
    return ["--topology", str(folder / "topology.xml")]


def nvidia_machine(folder, count, kind=H100, files=False):
    options = hwloc_machine(folder, [pci_device(gpu, kind) for gpu in range(count)])
    names = ["nvidiactl", "nvidia-uvm", *(f"nvidia{gpu}" for gpu in range(count))]
    return options + (device_files(folder, names) if files else [])


def intel_machine(folder, count, kind=MAX_1100, files=False):
    nodes = [f"renderD{128 + gpu}" for gpu in range(count)]
    options = hwloc_machine(folder, [pci_device(gpu, kind, os_device(nodes[gpu])) for gpu in range(count)])
    return options + (device_files(folder, [f"dri/{node}" for node in nodes]) if files else [])


class FakeLibrary:
    """Vendor libraries that answer from files. `names` is such as "amd_smi" or "nvidia-ml cuda".

    Start the agent with `env`. script.hpp and runtime.hpp in tests/fakes list the files.
    """

    def __init__(self, names, folder, count):
        self.folder = folder / "library"
        path = ":".join(str(BUILD / "tests" / "fakes" / name) for name in names.split())
        self.env = {"LD_LIBRARY_PATH": path, "FAKE_GPUS": str(self.folder)}
        for gpu in range(count):
            self.set(gpu, bus=bus_of(gpu), total=64 * GIB)

    def set(self, gpu, **values):
        folder = self.folder / str(gpu)
        folder.mkdir(parents=True, exist_ok=True)
        for name, value in values.items():
            (folder / "draft").write_text(str(value))
            (folder / "draft").rename(folder / name)

    def remove(self, gpu, name):
        (self.folder / str(gpu) / name).unlink()

    def copies(self, gpu):
        """How many times something was copied to this GPU."""
        log = self.folder / str(gpu) / "copies"
        return len(log.read_text().split()) if log.exists() else 0


class FakeGpus(FakeLibrary):
    """A whole machine: `options` for its agent, device files, and its vendor's libraries and runtime."""

    VENDORS = {
        "amd": (amd_machine, "rocm_smi64 amdhip64"),
        "nvidia": (nvidia_machine, "nvidia-ml cuda"),
        "intel": (intel_machine, "ze_loader"),
    }

    def __init__(self, vendor, folder, count, **details):
        machine, libraries = self.VENDORS[vendor]
        super().__init__(libraries, folder, count)
        self.options = machine(folder, count, files=True, **details)
        for gpu in range(count):
            name = f"nvidia{gpu}" if vendor == "nvidia" else f"dri/renderD{128 + gpu}"
            self.set(gpu, file=folder / "dev" / name)
