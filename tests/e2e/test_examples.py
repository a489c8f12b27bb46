"""Each suite file in examples/, on a stand-in for its project's tree."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import tomllib
from harness.gpus import amd_machine, nvidia_machine

EXAMPLES = Path(__file__).parents[2] / "examples"

# Every stand-in notes how it was started, in the order of the calls.
WITNESS = """
    import json, os, sys

    def note(what):
        seen = {
            "what": what,
            "args": sys.argv[1:],
            "strict_bytes": sys.flags.bytes_warning == 2,
            "cwd": os.getcwd(),
            "pid": os.getpid(),
            "tmp": os.listdir(os.environ["TMPDIR"]),
            "env": dict(os.environ),
        }
        descriptor = os.open(os.environ["SCRATCH"] + "/notes", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        os.write(descriptor, json.dumps(seen).encode() + b"\\n")
        os.close(descriptor)
"""

TORCH = """
    from types import SimpleNamespace as Stub

    __version__ = "2.12.0"
    available = Stub(is_available=lambda: True)
    backends = Stub(mkl=available, cudnn=available)
    cuda = Stub(has_magma=True, is_available=lambda: True)
    _C = Stub(has_lapack=True)

    def ones(*shape):
        return Stub(cuda=lambda: __import__("witness").note("cuda"))
"""

DISTRIBUTED = """
    is_available = is_nccl_available = lambda: True
"""

TORCHRUN = """
import os, subprocess, sys
count, node = int(sys.argv[2]), int(os.environ.get("PET_NODE_RANK", 0))
env = dict(os.environ, LOCAL_WORLD_SIZE=str(count))
ranks = [subprocess.Popen(sys.argv[3:], env=env | {"RANK": str(node * count + n)}) for n in range(count)]
sys.exit(any([rank.wait() for rank in ranks]))
"""

XDOCTEST = """
    import witness

    def doctest_module(folder, command, exclude, **options):
        witness.note("xdoctest without " + " ".join(exclude))
        return {"n_failed": int("BAD_DOCTEST" in witness.os.environ)}
"""


class Note:
    def __init__(self, line):
        self.__dict__ = json.loads(line)

    @property
    def gpus(self):
        return len([index for index in self.env["COORD_GPUS"].split(",") if index])

    def variables(self, *names):
        return tuple(self.env.get(name) for name in names)


class StandIn:
    """A checkout with an example's coord.toml, and packages that only note their use."""

    def __init__(self, project, example, root):
        self.project, self.root = project, root
        shutil.copy(EXAMPLES / example / "coord.toml", project.root)
        project.write("../site/witness.py", WITNESS)
        project.write("../site/torch/__init__.py", TORCH)
        project.write("../site/torch/distributed/__init__.py", DISTRIBUTED)
        project.write("../site/torch/distributed/run.py", TORCHRUN)
        project.write("../site/torch-2.12.0.dist-info/METADATA", "Name: torch\nVersion: 2.12.0\n")
        project.env["PYTHONPATH"] = str(project.root.parent / "site")
        project.env["PATH"] = f"{project.root.parent / 'bin'}:{project.env['PATH']}"

    def test_file(self, name, tests=("test_it",), case="TestCase", marks=None):
        """Like PyTorch's, it starts pytest if it is told to, and otherwise unittest."""
        marks = {test: f"    @__import__('pytest').mark.{mark}\n" for test, mark in (marks or {}).items()}
        methods = "".join(
            f"{marks.get(test, '')}    def {test}(self): witness.note('{name}::{test}')\n" for test in tests
        )
        self.project.write(
            f"{self.root}/{name}.py",
            f"import sys, unittest, witness\nclass {case}(unittest.TestCase):\n{methods}"
            "if __name__ == '__main__':\n"
            "    if '--use-pytest' in sys.argv:\n"
            "        sys.exit(__import__('pytest').main([__file__]))\n"
            "    unittest.main(argv=sys.argv[:1])\n",
        )

    def program(self, path, what, then=""):
        text = f"#!{sys.executable}\nimport witness\nwitness.note({what!r})\n{then}"
        self.project.write(path, text).chmod(0o755)

    def run(self, *arguments, code=0, **options):
        notes = self.project.scratch / "notes"
        notes.write_text("")
        run = self.project.run(*arguments, **options)
        assert run.code == code
        self.notes = [Note(line) for line in notes.read_text().splitlines()]
        self.order = [note.what for note in self.notes]
        return run

    def all(self, what):
        return [note for note in self.notes if note.what in (what, f"{what}::test_it")]

    def one(self, what):
        (note,) = self.all(what)
        return note


def skipped(run):
    return {".".join(key).lstrip(".") for key, case in run.cases.items() if case.outcome == "skipped"}


@pytest.fixture
def pytorch(project):
    tree = StandIn(project, "pytorch", "test")
    for pattern in tomllib.loads((project.root / "coord.toml").read_text())["suite"]["files"][1:]:
        tree.test_file(pattern.replace("*", "api").removesuffix(".py"))
    for name in ("test_torch", "test_ops", "test_jit_legacy", "jit/test_imported", "test_mps"):
        tree.test_file(name)
    for name in ("test_autoload", "test_cpp_extensions_aot", "distributed/test_distributed_spawn"):
        tree.test_file(name)
    tree.test_file("test_nn", ["test_it", "test_broken_on_rocm_cuda_float32"], case="TestNNCUDA")
    tree.test_file("test_linalg", ["test_small", "test_huge"], marks={"test_huge": "serial"})
    tree.test_file("test_cuda_trace", ["test_a", "test_b"])
    tree.program(
        "test/test_ci_sanity_check_fail.py", "sanity", then="exit(int(witness.os.environ['STATUS']))"
    )
    tree.program("test/cpp_extensions/setup.py", "build")
    tree.program("test/cpp_extensions/no_python_abi_suffix_test/setup.py", "build-no-suffix")
    tree.program("test/cpp_extensions/python_agnostic_extension/setup.py", "build-wheel")
    project.write("../site/xdoctest.py", XDOCTEST)
    project.write(
        "test/.pytorch-disabled-tests.json", '{"test_broken_on_rocm (__main__.TestNN)": ["", ["rocm"]]}'
    )
    project.env.pop("CI", None)
    return tree


def test_pytorch_runs_each_backend_with_its_gpus_and_environment(project, pytorch):
    machine = nvidia_machine(project.scratch, 4)
    run = pytorch.run(*machine, "-i", "**/test_distributed_spawn", "-i", "distributed/elastic/events")

    spawned = pytorch.all("distributed/test_distributed_spawn")
    seen = [
        (*note.variables("BACKEND", "TEST_REPORT_SOURCE_OVERRIDE", "WORLD_SIZE"), note.gpus)
        for note in spawned
    ]
    assert sorted(seen) == [("gloo", "dist-gloo", "4", 4), ("nccl", "dist-nccl", "4", 4)]
    assert all({"barrier", "test_dir"} <= set(note.tmp) and note.strict_bytes for note in spawned)
    assert {name.split("@")[1] for name in skipped(run)} == {"gloo-cpu"}
    assert pytorch.one("distributed/elastic/events/lib_test").gpus == 4


def test_pytorch_gives_a_case_for_each_test_of_a_pipeline_on_one_machine_or_two(project, pytorch):
    pytorch.test_file("distributed/pipelining/test_stage", ["test_a", "test_b"])
    machine = nvidia_machine(project.scratch, 4)
    for more, nodes in (
        ([], {None}),
        (["--profile", "two-nodes", "--launcher", "local", "--nodes", 2], {"0", "1"}),
    ):
        run = pytorch.run(*machine, "-i", "@pipelines", *more)
        assert run.outcomes == {"test_a": "passed", "test_b": "passed"}
        notes = pytorch.all("distributed/pipelining/test_stage::test_a")
        assert sorted((note.env["RANK"], note.gpus) for note in notes) == [("0", 2), ("1", 2)]
        assert {note.env.get("COORD_NODE_RANK") for note in notes} == nodes


@pytest.mark.skipif(not shutil.which("mpiexec"), reason="needs mpiexec")
def test_pytorch_takes_the_mpi_variant_of_the_manual(project, pytorch):
    variant = (EXAMPLES.parent / "docs/migrating.md").read_text().split("```toml\n")[1].split("```")[0]
    config = project.root / "coord.toml"
    config.write_text(config.read_text().replace("[[rule.variants]]", f"{variant}[[rule.variants]]", 1))
    pytorch.run(*nvidia_machine(project.scratch, 1), "-i", "**/test_distributed_spawn@mpi")

    ranks = [note.env.get("PMI_RANK") or note.env.get("OMPI_COMM_WORLD_RANK") for note in pytorch.notes]
    assert sorted(ranks) == ["0", "1", "2"]
    assert {note.variables("BACKEND", "WORLD_SIZE") for note in pytorch.notes} == {("mpi", "3")}


def test_pytorch_builds_isolates_and_skips(project, pytorch):
    run = pytorch.run(*amd_machine(project.scratch, 1), "--exclude", "distributed")

    assert skipped(run) == {"test_jit_legacy", "test_ci_sanity_check_fail"}
    assert not pytorch.all("jit/test_imported") + pytorch.all("test_mps")
    torch = pytorch.one("test_torch")
    assert (torch.args[-1], torch.cwd, torch.gpus) == ("--use-pytest", str(project.root / "test"), 1)
    assert not any("NUM_PARALLEL_PROCS" in note.env for note in pytorch.notes)
    assert pytorch.one("test_cuda_trace::test_a").pid != pytorch.one("test_cuda_trace::test_b").pid
    assert pytorch.one("xdoctest without torch._vendor.* torch.onnx.*").gpus == 0

    def steps(variable, value):
        return [note.what for note in pytorch.notes if note.env.get(variable) == value]

    for value in "01":
        built = ["build", "build-no-suffix", "build-wheel", "test_cpp_extensions_aot::test_it"]
        assert steps("USE_NINJA", value) == built
        assert steps("TORCH_DEVICE_BACKEND_AUTOLOAD", value) == ["build", "test_autoload::test_it"]
    assert (len(pytorch.all("test_autoload")), len(pytorch.all("build"))) == (3, 4)

    pytorch.run("--profile", "cpu", "-i", "doctests", "--env", "BAD_DOCTEST=1", code=1)


def test_pytorch_limits_the_memory_only_of_jobs_that_share_a_gpu(project, pytorch):
    pytorch.run(
        *amd_machine(project.scratch, 1), "--profile", "shared", "-i", "test_linalg", "-i", "test_torch"
    )
    assert {note.what: note.env.get("NUM_PARALLEL_PROCS") for note in pytorch.notes} == {
        "test_linalg::test_small": "2",
        "test_linalg::test_huge": None,
        "test_torch::test_it": None,
    }


def test_pytorch_in_ci_skips_disabled_tests_and_leaves_the_slow_list_to_pytorch(project, pytorch):
    profiles = ["--profile", "ci", "--profile", "inductor"]
    run = pytorch.run(*amd_machine(project.scratch, 1), *profiles, "-i", "test_nn")
    note = pytorch.one("test_nn")
    assert (note.args[-1], note.env["PYTORCH_TEST_WITH_INDUCTOR"]) == (
        "--import-slow-tests=slow_tests.json",
        "1",
    )
    assert skipped(run) == {"test_nn.TestNNCUDA.test_broken_on_rocm_cuda_float32"}


def test_pytorch_in_ci_starts_changed_files_first_if_git_can_tell(project, pytorch):
    words = ["--profile", "cpu", "--profile", "ci", "-j", "1", "-i", "test_ops", "-i", "test_torch"]
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for steps in (["init", "add .", "commit -m base"], ["update-ref refs/remotes/origin/main HEAD"]):
        assert "git cannot compare with 'origin/main'" in pytorch.run(*words).output
        for step in steps:
            assert project.spawn(*git, *step.split()).code == 0

    for name in ("test_ops", "test_torch"):
        pytorch.test_file(name, ["test_changed"])
        assert "git cannot" not in pytorch.run(*words).output
        assert pytorch.order[0] == f"{name}::test_changed"
        pytorch.test_file(name)


@pytest.mark.parametrize(("status", "code"), [(1, 0), (0, 1), (2, 1)])
def test_pytorch_in_ci_is_green_only_if_the_sanity_check_fails(pytorch, status, code):
    words = ["--profile", "cpu", "--profile", "ci", "-i", "test_ci_sanity_check_fail", "--retries", "0"]
    pytorch.run(*words, "--env", f"STATUS={status}", env={"CI": "1"}, code=code)
    assert pytorch.order == ["sanity"]


@pytest.fixture
def jax(project):
    tree = StandIn(project, "jax", ".")
    tree.test_file("tests/pjit_test", ["test_it", "test_sharded"], marks={"test_sharded": "multiaccelerator"})
    tree.test_file("tests/multi_device_test", ["test_computation_follows_data"], case="MultiDeviceTest")
    for name in ("tests/multiprocess/pmap_test", "examples/examples_test", "jaxlib/not_of_the_suite_test"):
        tree.test_file(name)
    return tree


def test_jax_runs_under_pytest_with_the_environment_of_its_ci(project, jax):
    machine = nvidia_machine(project.scratch, 2)
    env = {"JAXCI_ENABLE_X64": "1", "JAX_ENABLE_CUDA_XDIST": "2"}
    run = jax.run(*machine, "--profile", "cuda", "--profile", "examples", env=env)
    assert skipped(run) == {"tests.multi_device_test.MultiDeviceTest.test_computation_follows_data"}
    assert sorted(jax.order) == [
        "examples/examples_test::test_it",
        "tests/multiprocess/pmap_test::test_it",
        "tests/pjit_test::test_it",
        "tests/pjit_test::test_sharded",
    ]
    names = "JAX_ENABLE_X64", "JAX_SKIP_SLOW_TESTS", "XLA_PYTHON_CLIENT_ALLOCATOR", "JAX_ENABLE_CUDA_XDIST"
    assert {(note.gpus, *note.variables(*names)) for note in jax.notes} == {
        (1, "1", "true", "platform", None)
    }

    jax.run(*machine, "--profile", "multiaccelerator")
    assert [(note.what, note.gpus) for note in jax.notes] == [("tests/pjit_test::test_sharded", 2)]


def test_jax_runs_as_scripts(jax):
    run = jax.run("--profile", "scripts")
    assert skipped(run) == {"tests.multiprocess.pmap_test"}
    assert [(note.args, note.env["JAX_ENABLE_X64"]) for note in jax.notes] == [([], "0")] * 3


@pytest.fixture
def therock(project):
    tree = StandIn(project, "therock", "pytorch/test")
    groups = tomllib.loads((project.root / "coord.toml").read_text())["groups"]
    others = ["test_quantization", "test_jit_legacy", "nn/test_convolution", "distributed/test_store"]
    for name in groups["through-inductor"] + groups["of-inductor"] + others:
        tree.test_file(name)
    tree.test_file(
        "test_nn", ["test_it", "test_anywhere", "test_gfx94", "test_gfx950", "test_old", "test_new"]
    )
    tree.program("pytorch/tools/dynamo/verify_dynamo.py", "verify")
    project.write("pytorch/version.txt", "2.12.0a0\n")

    generic = {
        "common": ["test_anywhere"],
        "gfx94": ["test_gfx94"],
        "gfx950": ["test_gfx950"],
        "windows": ["test_it"],
    }
    lists = {
        "generic": generic,
        "pytorch_2.11": {"common": ["test_old"]},
        "pytorch_2.12": {"common": ["test_new"]},
    }
    for name, sections in lists.items():
        project.write(
            f"skip_tests/{name}.py", f"skip_tests = { {key: {'nn': sections[key]} for key in sections} }"
        )
    converted = project.spawn(sys.executable, EXAMPLES / "therock" / "skips_to_toml.py", "skip_tests")
    assert converted.code == 0
    with open(project.root / "coord.toml", "a") as config:
        config.write(converted.output)
    return tree


def test_therock_gives_each_file_one_gpu_and_skips_by_architecture_and_release(project, therock):
    machine = amd_machine(project.scratch, 2)
    run = therock.run(*machine)
    assert skipped(run) == {
        f"test_nn.TestCase.{name}" for name in ("test_anywhere", "test_gfx94", "test_new")
    }
    for name in ("test_quantization", "test_jit_legacy", "nn/test_convolution", "distributed/test_store"):
        assert not therock.all(name)
    note = therock.one("test_nn")
    assert (note.gpus, note.args) == (1, ["--use-pytest"])
    assert note.variables("CI", "PYTORCH_TEST_WITH_ROCM", "TEST_CONFIG") == ("1", "1", "default")
    assert note.env["MIOPEN_CUSTOM_CACHE_DIR"].startswith(note.env["TMPDIR"])
    assert note.env["PYTHONPATH"].split(":")[0] == str(project.root / "pytorch" / "test")

    therock.run(*machine, "-i", "test_nn", "--only-skipped")
    assert therock.order == ["test_nn::test_anywhere", "test_nn::test_gfx94", "test_nn::test_new"]


def test_therock_has_a_profile_for_each_configuration_and_checks_the_version(project, therock):
    machine = amd_machine(project.scratch, 2)
    therock.run(*machine, "--profile", "distributed")
    assert [(note.what, note.gpus) for note in therock.notes] == [("distributed/test_store::test_it", 2)]

    therock.run(*machine, "--profile", "inductor")
    assert (therock.order[0], len(therock.order)) == ("verify", 8)
    for note in therock.notes[1:]:
        assert ("PYTORCH_TEST_WITH_INDUCTOR" in note.env) != note.what.startswith("inductor/")

    project.write("pytorch/version.txt", "2.13.0a0\n")
    assert "the checkout is 2.13.0a0, but torch 2.12.0 is installed" in therock.run(*machine, code=3).output
    assert therock.order == []


def test_xla_runs_each_file_in_its_modes_on_its_number_of_cores(project):
    xla = StandIn(project, "xla-neuron", "test")
    groups = tomllib.loads((project.root / "coord.toml").read_text())["groups"]
    for name in {name for names in groups.values() for name in names if "test_" in name} | {
        "test_not_on_neuron"
    }:
        xla.test_file(name)
    for name in ("with_compile", "multi_process"):
        xla.program(f"examples/eager/train_decoder_only_eager_{name}.py", name)
    xla.program("../bin/torchrun", "torchrun", then=TORCHRUN)
    xla.program("../site/torch_xla.py", "import")
    machine = amd_machine(project.scratch, 8)  # Only the number of devices matters here.
    xla.run(*machine)

    assert xla.order[0] == "import"
    assert not xla.all("test_not_on_neuron")
    assert {note.env["PJRT_DEVICE"] for note in xla.notes} == {"NEURON"}

    def cores(what):
        return {
            (note.gpus, *note.variables("NEURON_NUM_DEVICES", "NEURONCORE_NUM_DEVICES"))
            for note in xla.all(what)
        }

    assert cores("test_metrics") == {(1, "1", None)}
    assert cores("spmd/test_xla_dtensor_from_local") == {(8, None, None)}
    assert cores("test_mp_collective_permute") == {(8, "1", "8")}
    assert cores(groups["collectives"][0]) == {(1, "1", None), (2, None, "2")}
    assert cores("with_compile") == {(1, None, "1")}
    modes = {note.variables("XLA_IR_DEBUG", "XLA_HLO_DEBUG") for note in xla.all("test_env_var_mapper")}
    assert modes == {("1", None), (None, "1")}
    assert sorted(note.args for note in xla.all("test_grad_checkpoint")) == [[], ["--test_autocast"]]
    torchrun = xla.one("torchrun")
    assert torchrun.args[:2] == ["--nproc-per-node", "2"]
    assert torchrun.variables("PET_NO_PYTHON", "PET_MASTER_PORT") == ("1", torchrun.env["MASTER_PORT"])
    assert sorted(note.env["RANK"] for note in xla.all("pjrt/test_torchrun")) == ["0", "1"]

    xla.run(*machine, "--devices", "0", "-i", "@neuron", "--bring-to-front", "neuron/test_neuron_utils")
    assert xla.order == [
        "import",
        "neuron/test_neuron_utils::test_it",
        "neuron/test_neuron_data_types::test_it",
    ]


@pytest.fixture
def builder(project):
    tree = StandIn(project, "builder", "test")
    tree.test_file("test_nn", ["test_it", "test_BCELoss_cuda"], case="TestNN")
    for name in ("test_cuda", "test_cpp_extensions", "test_type_info"):
        tree.test_file(name)
    tree.program("../site/pip.py", "pip")
    fails_once = "import os\nif not os.path.exists('tried'):\n    open('tried', 'w').close()\n    exit(1)\n"
    tree.program("../bin/conda", "conda", then=fails_once)
    project.env |= {"PYTORCH_BUILD_VERSION": "2.12.0", "PYTORCH_BUILD_NUMBER": "1", "PIP_NO_INDEX": "1"}
    return tree


def test_builder_installs_with_retries_and_then_tries_a_cuda_package(project, builder):
    env = {"PACKAGE_TYPE": "conda", "DESIRED_CUDA": "cu121"}
    run = builder.run(*nvidia_machine(project.scratch, 1), "--profile", "unit", env=env)
    assert [note.args[0] for note in builder.all("conda")] == ["update", "update", "install"]
    assert builder.order[:5] == ["conda", "conda", "conda", "cuda", "cuda"]
    assert sorted(builder.order[5:]) == ["test_cuda::test_it", "test_nn::test_it"]
    assert all(note.gpus == 1 and note.cwd == note.env["TMPDIR"] for note in builder.all("cuda"))
    assert skipped(run) == {"test_cpp_extensions", "test_nn.TestNN.test_BCELoss_cuda"}


def test_builder_tries_a_cpu_wheel_and_refuses_another_build(project, builder):
    env = {"PACKAGE_TYPE": "manywheel", "DESIRED_CUDA": "cpu"}
    run = builder.run(env=env)
    assert builder.order == ["pip"]
    assert [name for name, outcome in run.outcomes.items() if outcome != "skipped"] == ["smoke-mkl"]

    run = builder.run(env=env | {"PYTORCH_BUILD_NUMBER": "2"}, code=3)
    assert "torch 2.12.0 is installed, not 2.12.0.post2" in run.output
