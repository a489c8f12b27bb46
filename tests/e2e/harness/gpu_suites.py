"""Suites whose tests note and change the fake GPUs that they run on."""

import json

from harness.gpus import MASKS

# What the suites' tests import. `hold` fails if another worker holds the same thing.
PROBE = """
    import contextlib, ctypes, json, os, pathlib, time

    SCRATCH = pathlib.Path(os.environ["SCRATCH"])

    def gpus():
        return os.environ["COORD_GPUS"].split(",")

    def note(name, **more):
        (SCRATCH / f"{name}.json").open("x").write(json.dumps({**os.environ, **more}))

    @contextlib.contextmanager
    def hold(*names):
        for name in names:
            (SCRATCH / name).mkdir()
        try:
            yield
        finally:
            for name in names:
                (SCRATCH / name).rmdir()

    def meet(count):
        (SCRATCH / f"here-{os.getpid()}").touch()
        while len(list(SCRATCH.glob("here-*"))) < count:
            time.sleep(0.01)

    def use_gpu():
        # The addresses of what the runtime shows. Without any, the test is skipped, as in a real suite.
        import pytest
        is_amd = "amdhip" in os.environ["LD_LIBRARY_PATH"]
        library = ctypes.CDLL("libamdhip64.so.6" if is_amd else "libcuda.so.1")
        count, text, found = ctypes.c_int(), ctypes.create_string_buffer(32), []
        if (library.hipInit if is_amd else library.cuInit)(0) != 0:
            pytest.skip("no GPU")
        (library.hipGetDeviceCount if is_amd else library.cuDeviceGetCount)(ctypes.byref(count))
        for device in range(count.value):
            (library.hipDeviceGetPCIBusId if is_amd else library.cuDeviceGetPCIBusId)(text, 32, device)
            found.append(text.value.decode().lower())
        return found

    def wait_for(path):
        while not path.exists():
            time.sleep(0.01)

    def gpu_file(name):
        return pathlib.Path(os.environ["FAKE_GPUS"], gpus()[0], name)

    def tell_library(name, value):
        gpu_file("draft").write_text(str(value))
        gpu_file("draft").rename(gpu_file(name))
"""


def write_tests(project, count, *lines, name="test_"):
    """`count` files with one test each, in which NAME is the test's name."""
    project.write("probe.py", PROBE)
    for number in range(count):
        body = "".join(f"    {line}\n" for line in lines)
        own = f"{name}{number}"
        project.write(f"{own}.py", f'from probe import *\nNAME = "{own}"\ndef {own}():\n{body}')


def notes(project):
    return [json.loads(path.read_text()) for path in sorted(project.scratch.glob("*.json"))]


def masks_of(note):
    return {name.partition("_")[0]: note[name] for name in MASKS if name in note}


def lines_of(run, kind):
    return [line for line in run.results if line["kind"] == kind]


def assert_green(run, count):
    assert run.code == 0
    assert list(run.outcomes.values()) == ["passed"] * count
