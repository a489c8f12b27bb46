"""A process that ends early hides no teardown, and no test runs again without need."""

import signal

import pytest
from harness.project import BUILD
from harness.suites import BEFORE_PASSED, notes, open_gate, write_helpers
from harness.waiting import wait_for, wait_until_gone

LEAK = {"LEAK": "1"}
LEAKED = "a buffer was never freed"

# `check` fails only in a process in which a test has leaked.
HEAD = f"""
import os, pytest, signal, unittest
from helpers import gate, note
leaks = []
def use(name):
    note(name)
    leaks.append(os.environ.get("LEAK"))
def check(*_):
    assert not any(leaks), "{LEAKED}"
def end_once():
    if note("ends") == 1: os._exit(3)
@pytest.fixture(scope="module")
def shared():
    yield
    check()
"""


def write(project, text, config=""):
    write_helpers(project)
    project.write("coord.toml", config)
    project.write("test_a.py", HEAD + text)


def runs_of(project, *names):
    return [len(notes(project, name)) for name in names]


@pytest.mark.parametrize(
    "ending",
    [
        "os._exit(3)",
        "signal.pause()",
        "raise OSError('an illegal memory access was encountered')",
        "pytest.exit('enough')",
    ],
)
def test_a_retry_does_not_clear_the_teardown_that_its_failure_prevented(project, ending):
    write(
        project,
        f"def test_first(shared): use('first')\ndef test_ends():\n    if note('ends') == 1: {ending}\n"
        "def test_later(shared): pass",
        '[[rule]]\nfiles = ["*"]\ntimeout = "2s"' if "pause" in ending else "",
    )
    run = project.run("--retries", "1", env=LEAK)
    assert run.code == 1
    assert run.outcomes == dict.fromkeys(["test_first", "test_ends", "test_later"], "passed") | {
        "test_a": "error"
    }
    assert LEAKED in run.output
    assert run.case("test_first").earlier == []


def test_only_the_tests_that_await_a_teardown_run_again(project):
    write(
        project,
        """
class TestDone:
    @classmethod
    def teardown_class(cls): check()
    def test_done(self): use("done")
def test_first(shared): use("first")
def test_between(): use("between")
def test_ends(): end_once()
def test_later(): use("later")
""",
    )
    run = project.run("--retries", "1")
    assert (run.code, len(run.outcomes)) == (0, 5)
    assert runs_of(project, "done", "first", "between", "ends", "later") == [1, 2, 2, 2, 1]


def test_nothing_runs_again_for_a_file_that_stays_red(project):
    write(project, "def test_first(shared): use('first')\ndef test_ends(): os._exit(3)")
    assert project.run("--retries", "1").code == 1
    assert runs_of(project, "first") == [1]


def test_a_retry_behind_the_earlier_tests_shows_their_teardown(project):
    write(
        project,
        """
@pytest.fixture(scope="module")
def rough():
    yield
    end_once()
def test_first(rough): use("first")
def test_last(): pass
""",
    )
    assert project.run("--retries", "1").code == 0
    assert runs_of(project, "first") == [2]


@pytest.mark.parametrize(
    "again", ["pytest.skip()", "os._exit(3)", "raise OSError('an illegal memory access was encountered')"]
)
def test_a_second_process_that_does_not_get_to_the_teardown_is_an_error(project, again):
    write(
        project,
        f"def test_first(shared):\n    if note('first') > 1: {again}\n"
        "def test_second(): pass\ndef test_ends(): end_once()",
    )
    run = project.run("--retries", "1")
    assert (run.code, run.outcomes["test_first"], run.outcomes["test_a"]) == (1, "passed", "error")


def class_with(line):
    return f"""
class TestA(unittest.TestCase):
    def test_a(self): use("first")
    {line}
    def test_c(self): end_once()
    def test_d(self): pass
"""


CLASS_TEARDOWNS = [
    class_with("tearDownClass = classmethod(check)"),
    class_with("") + "def tearDownModule(): check()",
]
FIXTURE = """
@pytest.fixture(scope="{}", autouse=True)
def wide(request, tmp_path_factory): {}
def test_first(tmp_path, monkeypatch): use("first")
def test_ends(): end_once()
def test_later(): pass
"""


def assert_seen(project, has_teardown):
    run = project.run("--retries", "1", env=LEAK)
    assert (run.code, LEAKED in run.output) == (int(has_teardown), has_teardown)
    assert has_teardown or runs_of(project, "first") == [1]


@pytest.mark.parametrize(
    "text, has_teardown",
    [
        *((text, True) for text in CLASS_TEARDOWNS),
        (FIXTURE.format("session", "request.addfinalizer(check)"), True),
        (FIXTURE.format("module", "request.node.addfinalizer(check)"), True),
        (FIXTURE.format("module", "pass"), False),
        (FIXTURE.format("function", "yield"), False),
        (class_with("setUpClass = classmethod(check)"), False),
    ],
    ids=range(7),
)
def test_what_counts_as_a_teardown_in_pytest(project, text, has_teardown):
    write(project, text)
    assert_seen(project, has_teardown)


@pytest.mark.parametrize(
    "text, has_teardown",
    [
        *((text, True) for text in CLASS_TEARDOWNS),
        (class_with("def test_b(self): self.addClassCleanup(check)"), True),
        (class_with("def test_b(self): unittest.addModuleCleanup(check)"), True),
        (class_with("setUpClass = classmethod(check)"), False),
    ],
    ids=range(5),
)
def test_what_counts_as_a_teardown_in_a_script(project, text, has_teardown):
    write(project, text + "\nunittest.main()", '[suite]\nrunner = "script"')
    assert_seen(project, has_teardown)


@pytest.mark.parametrize(
    "program, crash, env, code, runs",
    [
        ("gtest_suite_leak", "Shared", LEAK, 1, 3),
        ("gtest_suite_leak", "Shared", {}, 0, 2),
        ("gtest_suite_leak", "Later", {}, 0, 1),
        ("gtest_plain", "Shared", {}, 0, 1),
    ],
)
def test_the_tear_down_of_a_googletest_suite(project, program, crash, env, code, runs):
    write_program(project, program, f"Shared.MayLeak:{crash}.CrashesOnce")
    run = project.run("--retries", "1", env=env)
    assert (run.code, LEAKED in run.output, runs_of(project, "shared")) == (code, bool(code), [runs])


def write_program(project, program, tests):
    (project.root / "program").symlink_to(BUILD / "tests/fakes" / program)
    project.write(
        "coord.toml", f'[suite]\nfiles = ["program"]\nrunner = "gtest"\nargs = ["--gtest_filter={tests}"]'
    )


def test_the_global_tear_down_of_an_interrupted_googletest_program(project):
    write_program(project, "gtest_leak", "Pool.Leaks:Rough.HangsOnce")
    run = project.start("run", "-j", "1", "-v")
    run.wait_for_output("PASS .*Leaks")
    wait_for((project.scratch / "hung").exists, "the test to hang")
    run.signal(signal.SIGINT)
    assert run.code == 130
    resumed = project.coord("resume")
    assert (resumed.code, LEAKED in resumed.output) == (1, True)


GATED = "def test_before(shared): use('before')\ndef test_gated(): note('gated'), gate('open')"


def test_the_teardown_that_was_lost_with_an_agent_is_seen(project):
    write(project, GATED)
    run = project.coordinator(2, "--min-nodes", 1, "-v")
    first = project.agent(run.address, "--name", "first", env=LEAK)
    project.wait_for_note("gated")
    run.wait_for_output(BEFORE_PASSED)
    first.signal(signal.SIGTERM)
    first.wait()
    open_gate(project)
    project.agent(run.address, "--name", "second", env=LEAK)
    assert (run.code, LEAKED in run.output) == (1, True)
    assert runs_of(project, "before", "gated") == [2, 2]


def test_the_teardown_that_was_lost_with_the_coordinator_is_seen(project):
    write(project, GATED)
    run = project.start("run", "-j", "1", "-v", env=LEAK)
    worker = int(project.wait_for_note("gated").split()[1])
    run.wait_for_output(BEFORE_PASSED)
    run.signal(signal.SIGKILL)
    wait_until_gone(worker)
    open_gate(project)
    resumed = project.coord("resume", env=LEAK)
    assert (resumed.code, LEAKED in resumed.output) == (1, True)
