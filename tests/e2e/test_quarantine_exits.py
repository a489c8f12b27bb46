"""A quarantined failure hides nothing that the end of its process would have shown."""

import signal
import sys

import pytest
from harness.project import BUILD

BAD = '[[quarantine]]\ntests = ["test_bad*"]\n'
SCRIPT = '[suite]\nrunner = "script"\n'

SHARED = """
import os, pathlib, pytest, signal
def once(name):
    note = pathlib.Path(os.environ["SCRATCH"], name)
    return not note.exists() and note.write_text("yes")
@pytest.fixture(scope="module")
def shared():
    yield
    assert not os.environ.get("BROKEN"), "the teardown is broken"
"""

ENDINGS = {
    "crash": "os._exit(3)",
    "timeout": "signal.pause()",
    "poison": "raise OSError('an illegal memory access was encountered')",
    "exit": "pytest.exit('enough')",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_teardown_of_earlier_tests_is_seen(project, ending):
    project.write(
        "coord.toml", f'[[rule]]\nfiles = ["*"]\ntimeout = "2s"\n{BAD}' if ending == "timeout" else BAD
    )
    project.write(
        "test_a.py",
        f"{SHARED}def test_first(shared): pass\ndef test_bad(): {ENDINGS[ending]}\ndef test_later(): pass",
    )
    run = project.run(env={"BROKEN": "1"})
    assert (run.code, run.outcomes["test_bad"], run.outcomes["test_later"]) == (1, "skipped", "passed")
    assert "the teardown is broken" in run.output


@pytest.mark.parametrize("broken", ["", "1"])
def test_further_quarantined_tests_may_fail_in_the_second_process(project, broken):
    project.write("coord.toml", BAD)
    project.write(
        "test_a.py",
        f"""{SHARED}
def test_bad_later(shared): pass
def test_bad_at_times(): once("ran") or os._exit(3)
def test_bad(): os._exit(3)
""",
    )
    run = project.run("--retries", "1", env={"BROKEN": broken})
    assert (run.code, run.outcomes["test_bad_at_times"]) == (1 if broken else 0, "passed")
    assert ("the teardown is broken" in run.output) == bool(broken)


def test_an_ordinary_failure_makes_no_python_test_run_twice(project):
    project.write("coord.toml", BAD)
    project.write("test_a.py", f"{SHARED}def test_first(): assert once('ran')\ndef test_bad(): assert False")
    assert project.run().code == 0


@pytest.mark.parametrize("body", ["os._exit(3)", "assert False"])
def test_a_check_of_a_green_session_is_made(project, body):
    project.write("coord.toml", BAD)
    project.write("checks.py", "def check(status): assert status != 0, 'a leak'")
    project.write(
        "conftest.py", "import checks\ndef pytest_sessionfinish(exitstatus): checks.check(exitstatus)"
    )
    project.write("test_a.py", f"import os\ndef test_first(): pass\ndef test_bad(): {body}")
    assert project.run().code == 1


@pytest.mark.parametrize(
    "before, after, code",
    [
        ("def test_first(self): pass", "", 0),
        ("", "", 0),
        ("def test_first(self): pass", "sys.exit(1)", 1),
        ("", "sys.exit(1)", 1),
        ("def test_first(self): self.addClassCleanup(int, 'x')", "", 1),
        ("def test_first(self): unittest.addModuleCleanup(int, 'x')", "", 1),
    ],
)
def test_the_end_of_a_script_is_seen(project, before, after, code):
    project.write("coord.toml", SCRIPT + BAD)
    project.write(
        "test_a.py",
        f"""
        import os, sys, unittest
        class T(unittest.TestCase):
            {before}
            def test_bad(self): os._exit(3)
            def test_bad_too(self): os._exit(3)
        unittest.main(exit=False)
        {after}
        """,
    )
    run = project.run()
    assert (run.code, run.outcomes["test_bad"]) == (code, "skipped")


def test_a_resumed_run_still_has_to_see_it(project):
    project.write("coord.toml", BAD)
    project.write(
        "test_a.py",
        f"{SHARED}def test_first(shared): once('ran') or once('again') and signal.pause()\n"
        "def test_bad(): os._exit(3)",
    )
    run = project.start("run", "-j", "1", env={"BROKEN": "1"})
    project.wait_for_note("again")
    run.signal(signal.SIGINT)
    assert run.code == 130
    resumed = project.coord("resume", env={"BROKEN": "1"})
    assert (resumed.code, "the teardown is broken" in resumed.output) == (1, True)


def test_a_programs_crash_is_covered_with_retries_too(project):
    (project.root / "sample").symlink_to(BUILD / "tests/fakes/gtest_sample")
    project.write(
        "coord.toml",
        '[suite]\nfiles = ["sample"]\nrunner = "gtest"\nargs = ["--gtest_filter=Plain.Passes:Rough.Aborts"]\n'
        '[[quarantine]]\ntests = ["Rough.Aborts"]',
    )
    assert project.run("--retries", "1").code == 0
    assert project.run("--retries", "1", env={"QUIRKS": "last-word"}).code == 1


def write_command(project, line, tests='"test_bad", "test_bad_id"'):
    project.write(
        "coord.toml",
        f'[suite]\nfiles = []\n[[job]]\nname = "a"\ncommand = ["sh", "-c", "{line}"]\n'
        f"[[quarantine]]\ntests = [{tests}]",
    )


@pytest.mark.parametrize("leaks", [False, True])
def test_a_command_with_pytest_runs_again_without_it(project, leaks):
    project.write(
        "sub/checks.py",
        """
        import pytest
        class TestA:
            @pytest.mark.parametrize("text", ["{it's} b"])
            def test_bad_id(self, text): assert False
        def test_bad(): assert False
        def test_bad_is_not_this(): pass
        """,
    )
    write_command(project, f"{sys.executable} -m pytest sub/checks.py --junitxml={{junit}} && exit {leaks:d}")
    run = project.run()
    assert (run.code, run.outcomes["test_bad"], run.outcomes["test_bad_is_not_this"]) == (
        leaks,
        "skipped",
        "passed",
    )
    assert ("without its quarantined tests: the command exited with status 1" in run.output) == leaks


def test_a_command_may_have_no_other_test(project):
    project.write("checks.py", "def test_bad(): assert False")
    write_command(project, f"{sys.executable} -m pytest checks.py --junitxml={{junit}}")
    assert project.run().code == 0


@pytest.mark.parametrize("quirks, code", [("", 0), ("last-word", 1)])
def test_a_command_with_googletest_runs_again_without_it(project, quirks, code):
    write_command(project, f"{BUILD}/tests/fakes/gtest_sample --gtest_output=xml:{{junit}}", '"Fails"')
    env = {"QUIRKS": quirks, "GTEST_FILTER": "Plain.Passes:Plain.Fails-Rough.*"}
    run = project.run(env=env)
    assert (run.code, run.outcomes["Fails"]) == (code, "skipped")


@pytest.mark.parametrize(
    "second, error",
    [
        ("cp good.xml {junit}", ""),
        ("cp both.xml {junit}; exit 1", "a::S::test_bad failed again. Have it leave out"),
        ("cp none.xml {junit}", "it left out a::S::test_good too"),
    ],
)
def test_a_commands_status_stands_unless_it_leaves_out_just_those_tests(project, second, error):
    good = '<testcase classname="S" name="test_good"/>'
    bad = '<testcase classname="S" name="test_bad"><failure/></testcase>'
    for name, cases in {"both": good + bad, "good": good, "none": ""}.items():
        project.write(f"{name}.xml", f"<testsuite>{cases}</testsuite>")
    write_command(
        project,
        f"if [ x$COORD_LEAVE_OUT = xS::test_bad ]; then {second}; else cp both.xml {{junit}}; exit 1; fi",
    )
    run = project.run()
    assert (run.code, run.outcomes["test_bad"]) == (1 if error else 0, "skipped")
    assert error in run.output
