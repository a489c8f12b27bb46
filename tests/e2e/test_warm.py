"""A job cannot tell that it was forked, whatever `preload` names."""

import subprocess

import pytest
from harness.gpus import amd_machine

# A library, and a test file that passes in a cold process.
LIBRARIES = {
    "is imported only where it is asked for": (
        "",
        "import sys\ndef test_it(): assert 'library' not in sys.modules",
    ),
    "brings what it imports": (
        "import colorsys",
        "import sys, library\ndef test_it(): assert 'colorsys' in sys.modules",
    ),
    "reads the arguments": (
        "import sys\nstrict = '--strict-markers' in sys.argv",
        "import library\ndef test_it(): assert library.strict",
    ),
    "keeps a stream": (
        "import sys\nout = sys.stdout\ndef show(to=sys.stderr): return to",
        "import sys, library\nsame = (library.out, library.show()) == (sys.stdout, sys.stderr)\n"
        "def test_it(): assert same",
    ),
    "reads a variable": (
        "import os\nmode = os.getenv('MODE')",
        "import os\nos.environ['MODE'] = 'exact'\nimport library\n"
        "def test_it(): assert library.mode == 'exact'",
    ),
    "extends the path": (
        "import sys\nsys.path.insert(0, '/vendored')",
        "import sys\nbefore = sys.path[0]\nimport library\n"
        "def test_it(): assert before != sys.path[0] == '/vendored'",
    ),
    "sets a variable": (
        "import os\nos.environ['LOADED'] = '1'",
        "import os\nbefore = os.getenv('LOADED')\nimport library\n"
        "def test_it(): assert (before, os.getenv('LOADED')) == (None, '1')",
    ),
}


@pytest.mark.parametrize("kind", LIBRARIES)
def test_a_preloaded_library_behaves_as_in_a_cold_process(project, kind):
    library, test = LIBRARIES[kind]
    project.write("library.py", library)
    project.write("test_a.py", test)

    for start in (["--cold"], ["--preload", "library"]):
        assert project.run(*start, "--", "--strict-markers").outcomes == {"test_it": "passed"}


def test_the_exit_handlers_of_a_c_library_run_and_count(project):
    source = project.write("last.cpp", "#include <cstdlib>\nstruct Last { ~Last() { std::abort(); } } last;")
    subprocess.run(["g++", "-shared", "-fPIC", source, "-o", project.root / "last.so"], check=True)
    project.write("test_a.py", "import ctypes\ndef test_it(): ctypes.CDLL('./last.so')")

    assert project.run().outcomes == {"test_it": "passed", "test_a": "error"}


@pytest.mark.parametrize("choice", ["0", "7", "0,1"])
def test_a_conftest_that_chooses_gpus_chooses_among_those_of_its_job(project, choice):
    project.write("conftest.py", f"import os\nos.environ['ROCR_VISIBLE_DEVICES'] = {choice!r}")
    for name in "ab":
        project.write(
            f"test_{name}.py",
            f"""
            import os, time
            def test_{name}():
                os.mkdir(os.environ["SCRATCH"] + "/" + os.environ["ROCR_VISIBLE_DEVICES"])
                while len(os.listdir(os.environ["SCRATCH"])) < 2:
                    time.sleep(0.01)
            """,
        )

    run = project.run(*amd_machine(project.home, 2))

    assert run.code == 0 and "conftest.py sets ROCR_VISIBLE_DEVICES" in run.output
