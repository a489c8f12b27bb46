"""Warm workers save start-up time, and nothing else shows that they are warm."""

import pytest

COUNT_IMPORT = """
import os
with open(os.environ["SCRATCH"] + "/" + __name__, "a") as note:
    note.write("x")
"""

# Each leaves something behind that a forked child would find broken, and has a `check` for it.
HAZARDS = {
    "opens a GPU": """
        import os
        device, owner = open(os.environ["SCRATCH"] + "/nvidia0", "w"), os.getpid()
        def check(): assert owner == os.getpid()
        """,
    "leaves a thread running": """
        import threading
        thread = threading.Thread(target=threading.Event().wait, daemon=True)
        thread.start()
        def check(): assert thread.is_alive()
        """,
    "leaves a daemon running": """
        import os, subprocess
        daemon = int(subprocess.check_output("sleep 1000 > /dev/null & echo $!", shell=True))
        def check(): os.kill(daemon, 9)
        """,
    "starts a native library's threads": """
        import ctypes, glob
        library = ctypes.CDLL(glob.glob("/usr/lib/*/libgomp.so.1")[0])
        def check(): library.GOMP_parallel(ctypes.CDLL(None).getpid, None, 2, 0)
        check()
        """,
    "registers an exit handler": """
        import atexit, os, tempfile
        folder = tempfile.mkdtemp(dir=os.environ["SCRATCH"])
        atexit.register(os.rmdir, folder)
        def check(): assert os.path.isdir(folder)
        """,
    "keeps": """
        source = open(__file__)
        def check(): assert source.read()
        """,
    "writes": """
        import os, pathlib
        data = pathlib.Path(os.environ["TMPDIR"], "data")
        os.mkfifo(data)
        def check(): assert data.exists()
        """,
}


def write_files(project, text, folder=""):
    for name in "abc":
        project.write(f"{folder}test_{name}.py", text)


def list_files(project):
    """So that no listing adds to the imports that a test counts."""
    project.write("coord.toml", '[suite]\nfiles = ["**/test_*.py"]\n')


def imports_of(project, name):
    return len((project.scratch / name).read_text())


@pytest.mark.parametrize(("start", "imports"), [([], 1), (["--cold"], 3)])
def test_nothing_passes_from_one_file_to_the_next(project, start, imports):
    list_files(project)
    project.write("library.py", COUNT_IMPORT + "state = []\n")
    project.write(
        "pkg/conftest.py",
        COUNT_IMPORT
        + """
import random, tempfile
random.seed(1)
folder = tempfile.mkdtemp()
def pytest_configure(config): config.workspace = tempfile.mkdtemp(dir=os.environ["SCRATCH"])
def pytest_unconfigure(config): os.rmdir(config.workspace)
""",
    )
    write_files(
        project,
        """
        import os, random, signal, sys
        import conftest, library

        def test_is_first(pytestconfig):
            assert library.state == [] and "LEFT" not in os.environ and os.path.exists("coord.toml")
            assert signal.getsignal(signal.SIGUSR1) == signal.SIG_DFL
            assert [name for name in sys.modules if name.startswith("test_")] == [__name__]
            assert pytestconfig.cache.get("left", None) is None
            assert os.listdir(conftest.folder) == [] and os.path.isdir(pytestconfig.workspace)
            assert random.random() == random.Random(1).random()

            library.state.append(1)
            os.environ["LEFT"] = "1"
            os.chdir("/")
            signal.signal(signal.SIGUSR1, signal.SIG_IGN)
            pytestconfig.cache.set("left", 1)
            open(conftest.folder + "/left", "w").close()
        """,
        "pkg/",
    )

    run = project.run("-j", 1, "--preload", "library", *start)

    assert run.code == 0 and len(run.cases) == 3
    assert imports_of(project, "library") == imports_of(project, "conftest") == imports


def test_a_long_lived_agent_sees_code_edited_between_two_runs(project):
    def write_suite(value):
        project.write("library.py", f"value = {value}\n")
        project.write("conftest.py", f"value = {value}\n")
        project.write(
            "test_it.py",
            f"""
            import conftest, library
            def test_{value}(): assert conftest.value == library.value == {value}
            """,
        )

    write_suite(1)
    first = project.coordinator(1, "--preload", "library")
    project.agent(first.address, "--slots", 1)
    assert first.outcomes == {"test_1": "passed"}

    write_suite(22)  # Of another length, since Python's own cache goes by size and whole seconds.
    second = project.start("run", "--nodes", 1, "--listen", first.address, "--preload", "library")
    assert second.outcomes == {"test_22": "passed"}


def test_a_conftest_that_cannot_be_shared_is_loaded_for_each_job(project):
    list_files(project)
    for number, source in enumerate(HAZARDS.values()):
        project.write(f"case{number}/conftest.py", source)
        for name in "ab":
            project.write(
                f"case{number}/test_{name}.py", "import conftest\ndef test_it(): conftest.check()\n"
            )

    run = project.run("-j", 1)

    assert run.code == 0 and len(run.cases) == 2 * len(HAZARDS)
    warnings = "\n".join(line["text"] for line in run.results if line["kind"] == "warning")
    for number, cause in enumerate(HAZARDS):
        assert f"case{number}/conftest.py is loaded anew for each job, since loading it {cause}" in warnings


def test_a_preload_that_spoils_the_server_is_named_and_left_out(project):
    list_files(project)
    project.write("gpu.py", HAZARDS["opens a GPU"])
    project.write("threaded.py", HAZARDS["leaves a thread running"])
    project.write("parent.py", "import subprocess\nchild = subprocess.Popen(['sleep', '1000'])\n")
    project.write(
        "native.py",
        """
        import ctypes
        libc = ctypes.CDLL(None)
        libc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, libc.pause, None)
        """,
    )
    project.write("library.py", "import os\nowner = os.getpid()\n")
    write_files(
        project,
        """
        import os, gpu, library, threaded
        def test_it():
            gpu.check()
            threaded.check()
            assert library.owner != os.getpid()
        """,
    )

    names = ("gpu", "library", "parent", "threaded", "native", "missing")
    run = project.run("-j", 1, *(f"--preload={name}" for name in names))

    assert run.code == 0 and len(run.cases) == 3
    assert "gpu is not preloaded, since importing it opens a GPU" in run.output
    assert "threaded is not preloaded, since importing it leaves a thread running" in run.output
    assert "parent is not preloaded, since importing it leaves a process running" in run.output
    assert "native is not preloaded, since importing it starts a native library's threads" in run.output
    assert "missing is not preloaded, since importing it fails" in run.output


def test_an_installed_copy_is_not_tested_in_place_of_the_checkout(project):
    project.write("pytest.ini", "[pytest]\npythonpath = src\n")
    project.write("site-packages/product/__init__.py", "copy = 'installed'")
    project.write("src/product/__init__.py", "copy = 'checkout'")
    project.write("test_it.py", "import product\ndef test_it(): assert product.copy == 'checkout'\n")

    run = project.run("--preload", "product", "--env", "PYTHONPATH={root}/site-packages")
    assert run.outcomes == {"test_it": "passed"}
    assert "product is not shared with jobs that find another product" in run.output

    run = project.run("--preload", "product", "--env", "PYTHONPATH={root}/src")
    assert run.outcomes == {"test_it": "passed"} and "not shared" not in run.output


def test_a_preloaded_plugin_is_no_error_where_warnings_are(project):
    project.write("pytest.ini", "[pytest]\nfilterwarnings = error\naddopts = -p plugin\n")
    project.write("plugin.py", "")
    project.write("test_it.py", "def test_it(): pass\n")

    run = project.run("--preload", "plugin")

    assert run.code == 0 and run.outcomes == {"test_it": "passed"}


def test_each_job_finds_the_folders_and_the_seed_of_its_preloads_and_plugins(project):
    list_files(project)
    project.write("library.py", "import random, tempfile\nrandom.seed(1)\nfolder = tempfile.mkdtemp()\n")
    project.write("plugin.py", "import tempfile\nfolder = tempfile.mkdtemp()\n")
    write_files(
        project,
        """
        import os, random, library, plugin
        def test_it():
            assert os.path.isdir(library.folder) and os.path.isdir(plugin.folder)
            assert random.random() == random.Random(1).random()
        """,
    )

    run = project.run("-j", 1, "--preload", "library", "--", "-p", "plugin")

    assert run.code == 0 and len(run.cases) == 3


@pytest.mark.parametrize("seeded", [False, True], ids=["unseeded", "seeded"])
@pytest.mark.parametrize("importer", ["conftest", "library"])
@pytest.mark.parametrize(
    ("module", "seed", "draw"),
    [
        ("random", "seed(1)", "random()"),
        ("numpy.random", "seed(1)", "rand()"),
        ("torch", "manual_seed(1)", "rand(1, dtype=float).item()"),
    ],
)
def test_jobs_draw_the_same_random_numbers_only_if_seeded(project, module, seed, draw, importer, seeded):
    pytest.importorskip(module)
    list_files(project)
    project.write("library.py", "")
    project.write(f"{importer}.py", f"import {module}\n" + f"{module}.{seed}\n" * seeded)
    write_files(project, f"import {module}\ndef test_it(): raise ValueError({module}.{draw})\n")

    run = project.run("-j", 1, "--preload", "library")

    drawn = [float(case.message.removeprefix("ValueError: ")) for case in run.cases.values()]
    assert len(drawn) == 3
    assert len(set(drawn)) == (1 if seeded else 3)


def test_a_job_takes_nothing_from_a_server_that_is_still_coming_up(project):
    project.write(
        "coord.toml",
        """
        [suite]
        files = ["test_*.py"]
        preload = ["library"]
        setup = [["touch", "job-began"]]
        [[check]]
        name = "importing"
        run = ["sh", "-c", "until [ -e importing ]; do sleep 0.01; done"]
        """,
    )
    project.write(
        "library.py",
        """
        import os, tempfile, time
        folder = tempfile.mkdtemp()
        open("importing", "w").close()
        while not os.path.exists("job-began"):
            time.sleep(0.01)
        """,
    )
    write_files(project, "import os, library\ndef test_it(): assert os.path.isdir(library.folder)\n")

    run = project.coordinator(2, "--min-nodes", 1)  # Servers start early only in a cluster.
    project.agent(run.address, "--slots", 1)

    assert run.code == 0 and len(run.cases) == 3


def test_more_conftests_than_a_server_keeps_each_get_their_own(project):
    list_files(project)
    for number in range(6):
        project.write(f"part{number}/conftest.py", f"number = {number}\n")
        write_files(
            project, f"import conftest\ndef test_it(): assert conftest.number == {number}\n", f"part{number}/"
        )

    run = project.run("-j", 1)

    assert run.code == 0 and len(run.cases) == 18


def test_exit_handlers_threads_and_open_files_get_their_last_word(project):
    project.write(
        "test_handlers.py",
        """
        import atexit, os, pathlib, threading
        def test_leaves_work():
            scratch = pathlib.Path(os.environ["SCRATCH"])
            atexit.register((scratch / "handler").touch)
            def finish():
                threading.main_thread().join()
                (scratch / "thread").touch()
            threading.Thread(target=finish).start()
        """,
    )
    project.write(
        "test_file.py",
        """
        import os
        never_closed = open(os.environ["SCRATCH"] + "/file", "w")
        def test_writes(): never_closed.write("buffered")
        """,
    )

    assert project.run("-j", 1).code == 0
    assert sorted(path.name for path in project.scratch.iterdir()) == ["file", "handler", "thread"]
    assert (project.scratch / "file").read_text() == "buffered"


def test_a_crash_shows_its_own_stack_and_output_whichever_job_came_first(project):
    project.write("conftest.py", "import logging\nlogging.basicConfig()\n")
    write_files(
        project,
        """
        import logging, os
        def test_crashes():
            logging.error("last words of %s", __name__)
            os.abort()
        """,
    )

    run = project.run("-j", 1)

    for name in ("test_a", "test_b", "test_c"):
        case = run.cases[name, "test_crashes"]
        assert case.type == "crash"
        assert f"last words of {name}" in case.text
        assert f'{name}.py", line 4 in test_crashes' in case.text
