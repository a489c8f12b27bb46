"""The comparison on real suites, on a stand-in for JAX's tree."""

import sys
from pathlib import Path

from harness.project import COORD

COMPARE = Path(__file__).parents[1] / "compare" / "compare.py"


def compare(project, listed):
    listing = project.write("../files.txt", listed)
    options = ["--bin", COORD.parent, "--keep", project.scratch, "--list", listing]
    return project.spawn(sys.executable, COMPARE, "jax", project.root, sys.executable, *options)


def test_equal_files_pass_and_their_reports_are_reused(project):
    project.write(
        "tests/same_test.py",
        """
        import os
        def test_green(): open("calls", "a").write("c" if "COORD_GPUS" in os.environ else "a")
        def test_red(): assert False
        def test_left_out(): pass
        """,
    )
    for calls in ("ac", "acc"):
        done = compare(project, "tests/same_test.py -k not left_out\n")
        assert done.code == 0
        assert "1 of 1 files are equal, with 2 cases: 1 passed, 1 failure" in done.output
        assert (project.root / "calls").read_text() == calls


def test_another_outcome_and_a_file_that_stays_whole_are_differences(project):
    project.write("tests/other_test.py", "import os\ndef test_it(): assert 'COORD_GPUS' in os.environ\n")
    project.write("tests/whole_test.py", "def test_it(): pass\n")
    done = compare(project, "tests/other_test.py\ntests/whole_test.py divided\n")
    assert done.code == 1
    assert "only alone: tests.other_test test_it failure" in done.output
    assert "only under coord: tests.other_test test_it passed" in done.output
    assert "it was not divided between the agents" in done.output
    assert "0 of 2 files are equal" in done.output


def test_a_file_without_cases_of_its_own_is_refused(project):
    project.write("tests/empty_test.py", "")
    project.write("tests/broken_test.py", "import no_such_module\n")
    done = compare(project, "tests/empty_test.py\ntests/broken_test.py\ntests/missing_test.py\n")
    assert done.code == 2
    assert done.output.count("UNUSABLE tests/") == 3
