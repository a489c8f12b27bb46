"""A suite runs unchanged: names, outcomes and texts are those of plain pytest."""

import json
import sys

import pytest
from harness.plain import coord_outcomes, plain_outcomes

EVERY_OUTCOME = """
    import unittest
    import pytest

    @pytest.fixture
    def bad_setup():
        raise OSError("in setup")

    @pytest.fixture
    def bad_teardown():
        yield
        raise OSError("in teardown")

    def test_passes(record_property):
        record_property("answer", 42)
        print("quiet " + "words")

    def test_fails():
        print("loud " + "words")
        assert [1, 2] == [1, 3]

    def test_setup(bad_setup): pass
    def test_teardown(bad_teardown): pass
    def test_both(bad_teardown): raise ValueError("in the body")
    def test_skips(): pytest.skip("not today")

    @pytest.mark.xfail(reason="known")
    def test_xfails(): assert False

    @pytest.mark.xfail
    def test_xpasses(): pass

    @pytest.mark.xfail(strict=True)
    def test_strict(): pass

    @pytest.mark.parametrize("text", ["a b", "::1", "x]y[", "é/.py"])
    def test_parameter(text): pass

    class TestOuter:
        class TestInner:
            def test_nested(self): pass

    class Old(unittest.TestCase):
        @unittest.expectedFailure
        def test_unexpected(self): pass

        @unittest.skip("old")
        def test_old_skip(self): pass

        def test_subtests(self):
            for number in (1, 2):
                with self.subTest(number=number):
                    self.assertEqual(number, 1)
"""


def lines_of_tests(run):
    return {line["name"]: line for line in run.results if line["kind"] == "test"}


@pytest.mark.parametrize("start", [[], ["--cold"]])
def test_names_and_outcomes_are_those_of_plain_pytest(project, start):
    project.write("pkg/__init__.py", "")
    project.write("pkg/test_all.py", EVERY_OUTCOME)
    project.write("pkg/test_skipped.py", "import pytest\npytest.importorskip('no_such_module')\n")
    project.write("test_broken.py", "import no_such_module\n")
    project.write("test_empty.py", "")

    run = project.run("-j", 1, *start)

    assert run.code == 1
    assert coord_outcomes(run) == plain_outcomes(project, "--continue-on-collection-errors")
    assert run.case("test_broken").type == "collection"
    assert "no_such_module" in run.case("test_broken").message
    assert "in the body" in run.case("test_both").text
    assert "in teardown" in run.case("test_both").text
    assert "At index 1 diff" in run.case("test_fails").text
    assert "loud words" in run.case("test_fails").text
    assert run.case("test_skips").message == "not today"

    lines = lines_of_tests(run)
    expected = {"xfails": "xfailed", "xpasses": "xpassed", "strict": "failed", "unexpected": "failed"}
    assert {name: lines[f"test_{name}"]["outcome"] for name in expected} == expected
    assert lines["test_both"]["type"] == "ValueError"
    assert lines["test_passes"]["properties"] == [{"name": "answer", "value": "42"}]
    assert "stdout" not in lines["test_passes"]
    assert any("quiet words" in log.read_text() for log in (run.out / "logs").rglob("*.log"))


def test_files_are_found_through_the_configuration_and_imported_once(project):
    project.write(
        "pytest.ini",
        """
        [pytest]
        testpaths = src checks
        python_files = check_*.py
        norecursedirs = old
        addopts = --doctest-modules --doctest-glob=*.rst --ignore=checks/check_ignored.py
        """,
    )
    project.write("src/adding.py", 'def add():\n    """\n    >>> 1 + 1\n    3\n    """\n')
    project.write("src/guide.rst", ">>> 2 + 2\n4\n")
    project.write("checks/conftest.py", "collect_ignore = ['check_left_out.py']\n")
    project.write(
        "checks/check_it.py",
        """
        import os
        with open(os.environ["SCRATCH"] + "/imports", "a") as note:
            note.write("once")
        def test_it(): pass
        """,
    )
    for name in (
        "checks/check_ignored.py",
        "checks/check_left_out.py",
        "checks/old/check_old.py",
        "check_top.py",
    ):
        project.write(name, "def test_unwanted(): assert False\n")

    run = project.run("-j", 1)

    assert (project.scratch / "imports").read_text() == "once"
    assert run.outcomes == {"adding.add": "failed", "guide.rst": "passed", "test_it": "passed"}
    assert coord_outcomes(run) == plain_outcomes(project)


def test_a_test_sees_what_python_m_pytest_would_show_it(project):
    project.write("pytest.ini", "[pytest]\n")
    project.write(
        "conftest.py", "order = ['outer']\ndef pytest_configure(config): order.append('configured')\n"
    )
    project.write("deep/__init__.py", "")
    project.write(
        "deep/conftest.py",
        """
        import conftest
        conftest.order.append("inner")
        def pytest_addoption(parser): parser.addoption("--depth")
        """,
    )
    project.write(
        "deep/test_view.py",
        """
        import json, os, sys, conftest
        def test_view(pytestconfig):
            view = [sys.path, os.getcwd(), str(pytestconfig.inipath), conftest.order]
            assert pytestconfig.option.depth == "3"
            with open(os.environ["SCRATCH"] + "/view", "w") as note:
                json.dump(view, note)
        """,
    )
    assert project.spawn(sys.executable, "-m", "pytest", "deep/test_view.py", "--depth=3").code == 0
    expected = json.loads((project.scratch / "view").read_text())
    (project.scratch / "view").unlink()

    assert project.run("deep", "--", "--depth=3").code == 0
    assert json.loads((project.scratch / "view").read_text()) == expected


def test_a_broken_conftest_concerns_only_the_files_below_it(project):
    project.write("bad/conftest.py", "raise RuntimeError('no licence')\n")
    project.write("optional/conftest.py", "import pytest\npytest.importorskip('no_such_module')\n")
    for name in ("bad/test_a.py", "optional/test_b.py", "test_c.py"):
        project.write(name, "def test_it(): pass\n")

    run = project.run("-j", 1)

    assert run.code == 1
    assert run.outcomes == {"bad.test_a": "error", "optional.test_b": "skipped", "test_it": "passed"}
    assert run.case("bad.test_a").message == "bad/conftest.py: RuntimeError: no licence"


@pytest.mark.parametrize(
    ("argument", "words"), [("--pdb", "needs a terminal"), ("--nonsense", "unrecognized")]
)
def test_arguments_that_cannot_work_are_refused_before_any_test(project, argument, words):
    project.write("pytest.ini", f"[pytest]\naddopts = {argument}\n")
    project.write("test_it.py", "def test_it(): pass\n")

    run = project.run()

    assert run.code == 2
    assert any(argument in line and words in line for line in run.output.splitlines())


def test_a_test_that_ends_its_session_is_an_error_and_the_rest_run(project):
    project.write(
        "test_exit.py", "import pytest\ndef test_exit(): pytest.exit('enough', 0)\ndef test_after(): pass\n"
    )

    assert project.run().outcomes == {"test_exit": "error", "test_after": "passed"}


def test_a_session_that_a_conftest_ends_badly_is_an_error_of_the_file(project):
    project.write("veto/conftest.py", "def pytest_sessionfinish(session): session.exitstatus = 1\n")
    project.write("veto/test_veto.py", "def test_vetoed(): pass\n")

    assert project.run().outcomes == {"test_vetoed": "passed", "veto.test_veto": "error"}


def test_tests_may_fork_patch_and_print_anything(project):
    project.write(
        "test_wild.py",
        r"""
        import json, os, sys

        def test_forks_and_returns():
            if child := os.fork():
                os.waitpid(child, 0)

        def test_patches_for_good():
            json.dumps = os.write = None

        def test_prints():
            sys.stdout.buffer.write(b"head \xff\x00" + "€".encode() * 500_000 + b" tail")
            raise ValueError("lone \ud800")
        """,
    )

    run = project.run("--", "-p", "no:cacheprovider")  # pytest's cache needs json.dumps.

    assert run.outcomes == {
        "test_forks_and_returns": "passed",
        "test_patches_for_good": "passed",
        "test_prints": "failed",
    }
    printed = lines_of_tests(run)["test_prints"]["stdout"]
    assert printed.startswith("head ") and printed.endswith(" tail") and len(printed) < 200_000
