"""Files that run as `__main__`."""

import pytest
from harness.plain import coord_outcomes, plain_outcomes

STARTS = {"unittest": "unittest.main()", "pytest": "import pytest; sys.exit(pytest.main([__file__]))"}


def write_script(project, name, body, start):
    path = project.write(name, body)
    header = "import os, sys, unittest\n"
    path.write_text(f"{header}{path.read_text()}\nif __name__ == '__main__':\n    {STARTS[start]}\n")


def configure(project, more=""):
    project.write("coord.toml", f'[suite]\nfiles = ["**/test_*.py"]\nrunner = "script"\n{more}')


@pytest.mark.parametrize("start", STARTS)
def test_a_script_gives_the_cases_that_pytest_gives(project, start):
    configure(project)
    write_script(
        project,
        "sub/test_it.py",
        """
        class Plain(unittest.TestCase):
            def test_passes(self): pass
            def test_fails(self):
                print("loud " + "words")
                self.assertEqual(1, 2)
            def test_raises(self): raise KeyError("key")
            def test_skips(self): self.skipTest("not today")
            @unittest.expectedFailure
            def test_expected(self): self.fail()
            @unittest.expectedFailure
            def test_unexpected(self): pass
            def test_subtests(self):
                for number in (1, 2):
                    with self.subTest(number=number):
                        self.assertEqual(number, 1)

        class BadSetUp(unittest.TestCase):
            @classmethod
            def setUpClass(cls): raise OSError("no device")
            def test_first(self): pass
            def test_second(self): pass

        class BadTearDown(unittest.TestCase):
            @classmethod
            def tearDownClass(cls): raise OSError("still busy")
            def test_early(self): pass
            def test_last(self): pass

        @unittest.skip("whole")
        class Skipped(unittest.TestCase):
            def test_in_skipped(self): pass
        """,
        start,
    )

    run = project.run("-j", 1)

    assert run.code == 1
    assert coord_outcomes(run) == plain_outcomes(project)
    assert "loud words" in run.case("test_fails").text
    assert "no device" in run.case("test_second").message


@pytest.mark.parametrize("start", STARTS)
def test_a_script_gets_selection_skips_retries_and_crash_recovery(project, start):
    configure(project, 'retries = 1\n[[skip]]\ntests = ["test_it.py::Case::test_leaks"]\nreason = "leaks"\n')
    write_script(
        project,
        "test_it.py",
        """
        class Case(unittest.TestCase):
            def test_crashes(self):
                print("last " + "words")
                os.abort()
            def test_flaky(self):
                if not os.listdir(os.environ["SCRATCH"]):
                    os.mkdir(os.environ["SCRATCH"] + "/tried")
                    self.fail()
            def test_leaks(self): self.fail()
            def test_unwanted(self): self.fail()
        """,
        start,
    )

    run = project.run("-j", 1, "-k", "not unwanted")

    assert run.outcomes == {"test_crashes": "error", "test_flaky": "passed", "test_leaks": "skipped"}
    assert run.case("test_flaky").earlier == ["flakyFailure"]
    assert "last words" in run.case("test_crashes").text


@pytest.mark.parametrize("start", STARTS)
def test_an_idle_slot_takes_the_tail_of_a_script(project, start):
    configure(project, 'split_over = "10ms"\n')
    write_script(
        project,
        "test_it.py",
        """
        import time
        def meet(self):
            open(f"{os.environ['SCRATCH']}/{os.getpid()}", "w").close()
            while len(os.listdir(os.environ["SCRATCH"])) < 2:
                time.sleep(0.01)
        Case = type("Case", (unittest.TestCase,), {f"test_{number}": meet for number in range(20)})
        """,
        start,
    )

    run = project.run("-j", 2)

    assert run.outcomes == {f"test_{number}": "passed" for number in range(20)}


def test_a_script_without_a_framework_is_one_case_and_a_bad_ending_counts(project):
    configure(project, 'args = ["--flag"]\n')
    project.write("sub/neighbour.py", "")
    project.write("sub/test_ok.py", "import sys, neighbour\nassert sys.argv[1:] == ['--flag']\n")
    project.write("test_status.py", "import sys\nsys.exit(3)\n")
    project.write("test_raises.py", "import no_such_module\n")
    project.write("test_skips.py", "import unittest\nraise unittest.SkipTest('no GPU')\n")
    project.write(
        "test_forks.py",
        """
        import os, sys
        if not os.fork():
            sys.exit(7)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
        """,
    )
    project.write(
        "test_late.py",
        """
        import sys, unittest
        class Case(unittest.TestCase):
            def test_fine(self): pass
        unittest.TextTestRunner().run(unittest.defaultTestLoader.loadTestsFromTestCase(Case))
        sys.exit("leak check failed")
        """,
    )

    run = project.run("-j", 1)

    assert run.outcomes == {
        "sub.test_ok": "passed",
        "test_status": "failed",
        "test_raises": "error",
        "test_skips": "skipped",
        "test_forks": "passed",
        "test_fine": "passed",
        "test_late": "error",
    }
    assert "status 3" in run.case("test_status").message
    assert "leak check failed" in run.case("test_late").message


@pytest.mark.parametrize(("mark", "chosen"), [("whole", {"test_a", "test_b"}), ("slow", {"test_b"})])
def test_marks_of_modules_and_classes_select_unittest_tests(project, mark, chosen):
    configure(project)
    write_script(
        project,
        "test_it.py",
        """
        import pytest
        pytestmark = pytest.mark.whole
        class Quick(unittest.TestCase):
            def test_a(self): pass
        class Slow(unittest.TestCase):
            pytestmark = pytest.mark.slow
            def test_b(self): pass
        """,
        "unittest",
    )

    assert project.run("-m", mark).outcomes == dict.fromkeys(chosen, "passed")


def test_a_script_that_was_asked_for_a_test_and_ran_none_is_not_green(project):
    configure(project)
    project.write("test_it.py", "def test_it(): assert False")

    run = project.run("test_it.py::test_it")

    assert run.code == 1 and "did not run" in run.output


def test_a_script_that_does_not_import_pytest_does_not_find_it(project):
    configure(project)
    body = "class T(unittest.TestCase):\n    def test_it(self): assert '_pytest' not in sys.modules"
    write_script(project, "test_it.py", body, "unittest")

    assert project.run("-k", "it and not other").outcomes == {"test_it": "passed"}


def test_parameters_that_follow_an_id_as_in_absltest_are_not_part_of_it(project):
    configure(project)
    body = """
        class T(unittest.TestCase):
            def id(self): return f"{super().id()} ({object()})"
            def test_sum0(self): pass
        """
    write_script(project, "test_it.py", body, "unittest")

    assert project.run("test_it.py::T::test_sum0").outcomes == {"test_sum0": "passed"}


@pytest.mark.parametrize(
    ("ending", "code"),
    [
        ("unittest.main(testRunner=Preparing)", 0),
        ("unittest.main(testRunner=Preparing(warnings='error'))", 1),
        ("unittest.main(testRunner=Preparing(resultclass=Strict))", 1),
        ("unittest.main(testRunner=Preparing, exit=False)\nraise SystemExit(5)", 1),
    ],
)
def test_the_runner_of_a_script_keeps_its_say(project, ending, code):
    project.write("coord.toml", '[suite]\nrunner = "script"\nfiles = ["test_a.py"]')
    source = """
import os, unittest, warnings
class Tests(unittest.TestCase):
    def test_warns(self): warnings.warn(os.environ["PREPARED"])
    def test_skips(self): self.skipTest("")
class Preparing(unittest.TextTestRunner):
    def run(self, suite):
        os.environ["PREPARED"] = "yes"
        return super().run(suite)
class Strict(unittest.TextTestResult):
    def wasSuccessful(self): return not self.skipped
"""
    project.write("test_a.py", source + ending)

    run = project.run()

    assert run.code == code and run.outcomes["test_skips"] == "skipped"
