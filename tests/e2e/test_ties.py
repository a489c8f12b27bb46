"""A file is divided only where nothing ties its tests, and no failure comes of the division."""

import pytest
from harness.suites import notes, write_helpers

# The first test holds until a second process has collected the file, taken what it may, and ended.
HEAD = """
import os, pytest
from helpers import *

note("imported")

def test_holds():
    def others():
        return {line.split()[1] for line in open(SCRATCH / "imported")} - {str(os.getpid())}
    while not others() or (note("held") == 1 and any(os.path.exists(f"/proc/{pid}") for pid in others())):
        (SCRATCH / "held").unlink(missing_ok=True)
        time.sleep(0.01)
"""
SKIPS_BY_MARK = """
    import pytest
    def pytest_runtest_setup(item):
        if item.get_closest_marker("stage") and hasattr(item.session, "broken"):
            pytest.skip("an earlier stage has failed")
"""


def run_divided(project, body, *arguments):
    write_helpers(project)
    project.write("coord.toml", '[suite]\nfiles = ["test_a.py"]\nsplit_over = "0.1s"')
    project.write("test_a.py", HEAD + body)
    return project.run("-j", 2, "--history", project.write("times.json", '{"test_a": 1000}'), *arguments)


def marked(mark):
    return f"@pytest.mark.{mark}\n@pytest.mark.parametrize('n', range(8))\ndef test_each(n): note('ran')\n"


@pytest.mark.parametrize("mark", ["xdist_group('db')", "dependency()", "order(1)", "stage"])
def test_marked_tests_stay_in_one_process(project, mark):
    project.write("conftest.py", SKIPS_BY_MARK)

    assert run_divided(project, marked(mark)).code == 0
    assert len(notes(project, "ran")) == 8 and len(set(notes(project, "ran"))) == 1


def test_a_mark_that_nothing_acts_on_does_not_keep_a_file_whole(project):
    project.write("conftest.py", SKIPS_BY_MARK)

    assert run_divided(project, marked("slow")).code == 0
    assert len(set(notes(project, "ran"))) == 2


def test_a_test_that_an_earlier_one_spoils_still_fails(project):
    body = "seen = []\n"
    body += "def test_spoils(): seen.append(1)\n" + marked("slow") + "def test_victim(): assert not seen\n"

    assert run_divided(project, body).outcomes["test_victim"] == "failed"


def test_a_failure_for_want_of_earlier_tests_does_not_stand_and_the_file_then_stays_whole(project):
    body = "def test_prepares(): os.environ['READY'] = '1'\n" + marked("slow")
    body += (
        "def test_needs(): assert not note('needs') or os.getenv('READY')\ndef test_broken(): assert False\n"
    )

    run = run_divided(project, body)

    assert run.outcomes["test_needs"] == "passed" and run.case("test_needs").earlier == []
    assert run.outcomes["test_broken"] == "failed"
    assert len(notes(project, "needs")) == 2 and "no longer divided" in run.output

    project.write("test_a.py", "import os, pytest\nfrom helpers import *\n" + body)
    again = project.run("-j", 2)
    assert [line["purpose"] for line in again.results if line["kind"] == "attempt"] == ["first"]


@pytest.mark.parametrize("mode", ["loadfile", "loadscope"])
def test_what_xdist_is_told_to_keep_together_stays_in_one_process(project, mode):
    pytest.importorskip("xdist")

    assert run_divided(project, marked("slow"), "--", "-p", "xdist", "-n2", "--dist", mode).code == 0
    assert len(notes(project, "ran")) == 8 and len(set(notes(project, "ran"))) == 1
