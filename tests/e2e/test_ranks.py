"""Jobs under a wrapper, on one machine."""

import pytest
from harness.hosts import require, wait_until_nothing_is_left
from harness.project import BUILD
from harness.ranks import MISHAPS, MPI, check_mishaps

TWO = """wrapper = ["sh", "-c", 'export WORLD_SIZE=2; RANK=1 "$@" & RANK=0 "$@" && wait $!', "sh"]\n"""
START = "import os, pytest, threading\nRANK = int(os.environ['RANK'])\n"


def run_on_two(project, source, *arguments, config=""):
    project.write("coord.toml", f'[suite]\nfiles = ["test_*.py"]\n{TWO}{config}')
    path = project.write("test_a.py", source)
    path.write_text(START + path.read_text())
    return project.run(*arguments)


def test_a_teardown_that_one_rank_owed_when_its_group_was_ended_is_seen(project):
    source = """
        @pytest.fixture(scope="module")
        def shared(request):
            if RANK: request.addfinalizer(lambda: pytest.fail("the teardown is broken"))
        def test_first(shared): pass
        def test_fails_once():
            if RANK == 0 and not os.path.exists(note := os.environ["SCRATCH"] + "/failed"):
                os.mkdir(note)
                assert False
        def test_later(): pass
    """
    run = run_on_two(project, source, "--retries", "1")
    assert (run.code, run.outcomes["test_fails_once"], run.outcomes["test_a"]) == (1, "passed", "error")
    assert "the teardown is broken" in run.output


def test_each_mishap_under_mpiexec_costs_one_case(project):
    require("mpiexec")
    project.write("coord.toml", '[suite]\nwrapper = ["mpiexec", "-n", "2"]\ntimeout = "5s"')
    project.write("together.py", MPI)
    project.write("test_a.py", MISHAPS)
    check_mishaps(project.run(), 2)
    wait_until_nothing_is_left(project)


def test_each_mishap_of_a_googletest_program_under_mpiexec_costs_one_case(project):
    require("mpiexec")
    (project.root / "mpi").symlink_to(BUILD / "tests/fakes/gtest_mpi")
    project.write(
        "coord.toml",
        '[suite]\nfiles = ["mpi"]\nrunner = "gtest"\nwrapper = ["mpiexec", "-n", "2"]\ntimeout = "5s"',
    )
    run = project.run()
    assert run.outcomes == {
        "Pass": "passed",
        "Skip": "skipped",
        "Fail": "failed",
        "FailBeforeTearDown": "failed",
        "Crash": "error",
        "Hang": "error",
        "Last": "passed",
    }
    assert run.case("Fail").message.startswith("rank 1: Expected equality")
    assert run.case("Crash").message.startswith("rank 1 died") and "SIGSEGV" in run.case("Crash").message
    assert run.case("Hang").message == "timed out after 5.00s during the test, on rank 1"


def test_ranks_that_end_alike_stay_one_group_and_each_has_its_log_and_folders(project):
    source = """
        os.write(os.open(os.environ["SCRATCH"] + "/starts", os.O_WRONLY | os.O_APPEND | os.O_CREAT), b"x")
        def test_both(): assert False
        def test_one_skips():
            if RANK: pytest.skip("not here")
        def test_listed(): assert False
        def test_unwanted(): assert False
        def test_folder(tmp_path):
            print(f"said by {RANK} with", os.environ["TOKEN"])
            (tmp_path / "own").mkdir()
    """
    project.env["TOKEN"] = "a-secret-0123456789"
    run = run_on_two(project, source, "-k", "not unwanted", config='[[skip]]\nk = "listed"\nreason = "known"')
    assert run.outcomes == {
        "test_both": "failed",
        "test_one_skips": "skipped",
        "test_listed": "skipped",
        "test_folder": "passed",
    }
    assert run.case("test_both").message == "rank 0, rank 1: assert False"
    assert (run.case("test_one_skips").message, run.case("test_listed").message) == (
        "rank 1: not here",
        "known",
    )
    assert (project.scratch / "starts").read_text() == "xx"
    for rank in (0, 1):
        (log,) = run.out.glob(f"logs/*.rank-{rank}.log")
        assert f"said by {rank} with {{env:TOKEN}}" in log.read_text()
        assert f"said by {1 - rank}" not in log.read_text()


def test_a_failure_on_one_rank_is_retried_on_all(project):
    source = """
        def test_earlier(): pass
        def test_flaky():
            with open(f"{os.environ['SCRATCH']}/{RANK}", "a") as tries:
                tries.write("x")
                assert RANK == 0 or tries.tell() > 1
    """
    run = run_on_two(project, source, config="retries = 1")
    assert (run.code, run.case("test_flaky").earlier) == (0, ["flakyFailure"])
    assert [(project.scratch / rank).read_text() for rank in "01"] == ["xx", "xx"]


FIXTURE = """
    @pytest.fixture
    def group():
        yield
        threading.Event().wait()
    def test_b(group): assert RANK == 0, "alone"
"""
TEAR_DOWN = """
    import unittest
    class Test(unittest.TestCase):
        def tearDown(self): threading.Event().wait()
        def test_b(self): assert RANK == 0, "alone"
    if __name__ == "__main__": unittest.main()
"""


@pytest.mark.parametrize(
    ("source", "runner"),
    [(FIXTURE, "pytest"), (TEAR_DOWN, "pytest"), (TEAR_DOWN, "script")],
    ids=["fixture", "unittest", "script"],
)
def test_a_failure_is_known_before_a_teardown_that_waits_for_ever(project, source, runner):
    run = run_on_two(project, source, config=f'runner = "{runner}"')
    assert run.outcomes == {"test_b": "failed"}
    assert run.case("test_b").message.startswith("rank 1: AssertionError: alone")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("if RANK: import missing\nthreading.Event().wait()", "rank 1: ModuleNotFoundError"),
        ("@pytest.mark.parametrize('n', [RANK])\ndef test_a(n): pass", "collected different tests"),
    ],
)
def test_ranks_that_part_before_their_tests_are_an_error_of_the_file(project, source, message):
    run = run_on_two(project, source)
    assert run.outcomes == {"test_a": "error"} and message in run.case("test_a").message


@pytest.mark.parametrize(("status", "outcome"), [("0", "passed"), ("RANK", "failed")])
def test_a_script_without_a_framework_is_one_case(project, status, outcome):
    run = run_on_two(project, f"raise SystemExit({status})", config='runner = "script"')
    assert run.outcomes == {"test_a": outcome}


@pytest.mark.parametrize(
    ("script", "tests", "message"),
    [
        ('"$@"; exit 9', {"test_b": "passed"}, "the wrapper exited with status 9 at exit"),
        ('"$@"; sleep 1000', {"test_b": "passed"}, "(exit_timeout)"),
        ("true", {}, "no worker was heard from"),
        ('RANK=0 WORLD_SIZE=2 "$@" & sleep 1; exit 3', {}, ""),
    ],
)
def test_a_wrapper_that_ends_badly_is_never_green(project, script, tests, message):
    project.write(
        "coord.toml", f"""[suite]\nwrapper = ["sh", "-c", '{script}', "sh"]\nexit_timeout = "3s" """
    )
    project.write("test_a.py", "def test_b(): pass")
    run = project.run()
    assert run.outcomes == tests | {"test_a": "error"} and message in run.case("test_a").message


def test_a_report_that_the_wrapper_or_its_script_writes_counts(project):
    project.write("red.xml", '<testsuite><testcase name="leak"><failure/></testcase></testsuite>')
    project.write("test_a.py", "def test_b(): pass")
    project.write("copy_report.py", "import shutil, sys\nshutil.copy('red.xml', sys.argv[1])")
    for config in (
        """wrapper = ["sh", "-c", '"$@" && cp red.xml "$0"', "{junit}"]""",
        'files = ["copy_report.py"]\nrunner = "script"\nwrapper = ["env"]\nargs = ["{junit}"]',
    ):
        project.write("coord.toml", "[suite]\n" + config)
        assert project.run().outcomes == {"leak": "failed"}


def test_a_wrapper_with_its_own_report_may_select_nothing_in_a_file(project):
    project.write("coord.toml", """[suite]\nwrapper = ["sh", "-c", '"$@" --junitxml "$0"', "{junit}"]""")
    project.write("test_a.py", "def test_wanted(): pass")
    project.write("test_b.py", "def test_other(): assert False")
    run = project.run("-k", "wanted")
    assert (run.code, run.outcomes["test_wanted"]) == (0, "passed")


def test_a_tool_gets_the_googletest_program_itself_and_its_status_counts(project):
    (project.root / "sample").symlink_to(BUILD / "tests/fakes/gtest_sample")
    project.write(
        "coord.toml",
        """
        [suite]
        files = ["sample"]
        runner = "gtest"
        wrapper = ["sh", "-c", 'basename $1 >> $SCRATCH/seen; "$@"; exit 9', "sh"]
        """,
    )
    run = project.run("sample::Plain.Passes")
    assert run.outcomes == {"Passes": "passed", "sample": "error"}
    assert set((project.scratch / "seen").read_text().split()) == {"sample"}
