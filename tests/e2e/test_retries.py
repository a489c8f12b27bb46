"""Running tests again, and stopping early."""

import pytest
from harness.suites import notes, write_helpers

MIXED = """
    from helpers import note

    def test_passes():
        note("passes")

    def test_flaky():
        assert note("flaky") > 1, "the first try"

    def test_broken():
        assert not note("broken"), "every try"
"""


def test_retries_run_in_new_processes_and_every_attempt_is_kept(project):
    write_helpers(project)
    project.write("test_a.py", MIXED)
    run = project.run("--retries", 2)
    assert run.code == 1
    assert run.outcomes == {"test_passes": "passed", "test_flaky": "passed", "test_broken": "failed"}
    assert run.case("test_flaky").earlier == ["flakyFailure"]
    assert "the first try" in run.case("test_flaky").text
    assert run.case("test_broken").earlier == ["rerunFailure"] * 2
    assert len(set(notes(project, "broken"))) == 3
    assert len(notes(project, "passes")) == 1

    assert project.run("--last-failed").outcomes == {"test_broken": "failed"}


def test_a_retry_goes_to_another_node(project):
    write_helpers(project)
    project.write("test_a.py", MIXED)
    assert project.run("--retries", 1, "--nodes", 2, "--launcher", "local", "-k", "flaky").code == 0
    assert len({node for node, _ in notes(project, "flaky")}) == 2


def test_a_repeated_test_is_one_case_that_fails_if_any_repetition_does(project):
    write_helpers(project)
    project.write(
        "test_a.py",
        """
        from helpers import note
        def test_steady(): note("steady")
        def test_second_time(): assert note("second") != 2
        """,
    )
    run = project.run("--repeat", 3)
    assert run.outcomes == {"test_steady": "passed", "test_second_time": "failed"}
    assert len(notes(project, "steady")) == 3


@pytest.mark.parametrize(("arguments", "failures"), [(["--fail-fast"], 1), (["--max-failures", 2], 2)])
def test_tests_past_the_limit_of_failures_are_skipped(project, arguments, failures):
    for name in "ab":
        project.write(f"test_{name}.py", "".join(f"def test_{name}{n}(): assert False\n" for n in range(3)))
    project.write("coord.toml", "[run]\nkeep-going = true\nmax-failures = 5")
    run = project.run("-j", 1, *arguments)
    outcomes = list(run.outcomes.values())
    assert run.code == 1
    assert outcomes.count("failed") == failures
    assert set(outcomes) == {"failed", "skipped"}
    assert len(outcomes) >= 4, "the file that was never started is there too"


def test_a_retry_does_not_hide_a_death_at_exit(project):
    project.write(
        "test_a.py",
        """
        import atexit, os
        def test_first(): atexit.register(os.abort)
        def test_last(): pass
        """,
    )
    run = project.run("--retries", 1)
    assert run.code == 1
    assert run.outcomes == {"test_first": "passed", "test_last": "passed", "test_a": "error"}


def test_each_failed_test_is_retried_in_a_process_of_its_own(project):
    write_helpers(project)
    project.write(
        "test_a.py",
        """
        import os
        from helpers import note
        def test_spoils():
            os.environ["SPOILT"] = "1"
            assert False
        def test_victim(): assert not os.getenv("SPOILT")
        """,
    )
    assert project.run("--retries", 1).outcomes == {"test_spoils": "failed", "test_victim": "passed"}


@pytest.mark.parametrize("excuse", ["skip", "xfail"])
def test_only_a_pass_clears_a_failure(project, excuse):
    write_helpers(project)
    head = "import pytest\nfrom helpers import note\n"
    project.write(
        "test_a.py", f"{head}def test_it():\n    assert note('test') > 1\n    pytest.{excuse}('now')"
    )
    project.write("test_b.py", f"{head}assert note('file') > 1\npytest.skip('now', allow_module_level=True)")
    project.write("coord.toml", '[suite]\nfiles = ["test_*.py"]')

    assert project.run("--retries", 1).outcomes == {"test_it": "failed", "test_b": "error"}


def test_a_retry_keeps_the_fixture_whose_teardown_failed(project):
    project.write(
        "test_a.py",
        """
        import pytest
        @pytest.fixture(scope="module")
        def server():
            yield
            raise RuntimeError("still running")
        def test_uses(server): pass
        def test_last(): pass
        """,
    )
    assert project.run("--retries", 2).outcomes == {"test_uses": "passed", "test_last": "error"}


def test_a_rule_gives_retries_their_own_environment(project):
    project.write(
        "coord.toml", '[[rule]]\nfiles = ["test_a.py"]\nretries = 1\nretry_env = { BLOCKING = "1" }'
    )
    project.write("test_a.py", "import os\ndef test_it(): assert os.getenv('BLOCKING')")

    assert project.run().case("test_it").earlier == ["flakyFailure"]


def test_a_retry_that_skips_the_failed_subtest_clears_nothing(project):
    write_helpers(project)
    project.write("coord.toml", '[suite]\nfiles = ["test_a.py"]\nrunner = "script"\nretries = 1')
    project.write(
        "test_a.py",
        """
        import unittest
        from helpers import note

        class A(unittest.TestCase):
            def test_it(self):
                with self.subTest():
                    self.assertGreater(note("tried"), 1)
                    self.skipTest("not now")

        unittest.main()
        """,
    )

    assert project.run().outcomes == {"test_it": "failed"}
