"""`coord bisect`, with real agents. tests/unit/bisect has the search at its full size."""

import shlex
import signal

from harness.gpus import amd_machine


def write_suite(project, victim, count=12):
    tests = "".join(f"def test_{number}(): seen.add({number})\n" for number in range(count))
    project.write("test_a.py", f"import os, pathlib\nseen = set()\n{tests}def test_victim():\n    {victim}\n")


def shown_command(project, bisection):
    command = shlex.split(bisection.output.splitlines()[-1])
    return project.coord(*command[1:])


def test_it_names_the_earlier_test_and_a_command_that_shows_the_pair(project):
    write_suite(project, "assert 7 not in seen")
    assert project.run("-j", "1").code == 1
    assert project.run("test_a.py::test_victim").code == 0

    found = project.coord("bisect", "test_a.py::test_victim", "-j", "3")

    assert found.code == 0
    assert "(failed on " in found.output
    assert "is spoiled by an earlier test:\n  test_a.py::test_7\n" in found.output
    assert "1 failed, 1 passed" in shown_command(project, found).output


def test_without_a_run_it_finds_a_pair_among_the_files_earlier_tests_on_other_machines(project):
    write_suite(project, "assert not {1, 4} <= seen", count=6)

    found = project.start(
        "bisect", "test_a.py::test_victim", "--nodes", "2", "--listen", "127.0.0.1:0", "--sync"
    )
    agents = [project.agent(found.address, "-j", "1", "--name", name, "--once") for name in "ab"]

    assert found.code == 0
    assert "2 earlier tests together:\n  test_a.py::test_1\n  test_a.py::test_4\n" in found.output
    assert [agent.code for agent in agents] == [0, 0]
    assert shown_command(project, found).code == 1


def test_it_says_that_a_test_fails_alone_on_one_gpu(project):
    write_suite(project, "assert os.environ['COORD_SLOT'] != '1'", count=1)
    found = project.coord("bisect", "test_a.py::test_victim", *amd_machine(project.home, 2))
    assert found.code == 0
    assert "fails alone, but only on " in found.output
    assert ", GPU 1, so no earlier test is to blame" in found.output


def test_it_says_that_a_test_fails_at_random(project):
    flips = "note = pathlib.Path(os.environ['SCRATCH'], 'flip'); "
    flips += "note.unlink() if note.exists() else note.touch() or 1 / 0"
    write_suite(project, flips, count=1)
    found = project.coord("bisect", "test_a.py::test_victim", "-j", "1")
    assert (found.code, "fails at random" in found.output) == (0, True)


def test_an_earlier_test_that_crashes_hides_no_spoiler(project):
    tests = "def test_spoils(): seen.add(1)\ndef test_crashes(): os._exit(3)\ndef test_other(): pass\n"
    project.write("test_a.py", f"import os\nseen = set()\n{tests}def test_victim(): assert not seen")
    project.write("test_b.py", "import os\ndef test_crashes(): os._exit(3)\ndef test_victim(): pass")

    found = project.coord("bisect", "test_a.py::test_victim", "-j", "1")
    unreached = project.coord("bisect", "test_b.py::test_victim", "-j", "1")

    assert (found.code, "by an earlier test:\n  test_a.py::test_spoils\n" in found.output) == (0, True)
    assert unreached.code == 1 and "did not fail again" not in unreached.output
    assert "could not be tried after all of its earlier tests" in unreached.output
    assert "without test_b.py::test_crashes, since it ended their process: the worker" in unreached.output


def test_it_says_that_a_test_is_skipped_after_its_earlier_tests(project):
    write_suite(project, "import pytest; seen and pytest.skip('too late')", count=1)
    found = project.coord("bisect", "test_a.py::test_victim", "-j", "1")
    assert (found.code, "after all of its earlier tests: too late" in found.output) == (1, True)


def test_it_refuses_what_is_no_test(project):
    write_suite(project, "import pytest; pytest.skip('no driver')", count=1)
    for name, message in (
        ("test_a.py", "is a whole file"),
        ("test_a.py::test_typo", "is not among the 2 tests of its file"),
        ("test_a.py::test_victim", "does not run here: no driver"),
    ):
        refused = project.coord("bisect", name, "-j", "1")
        assert (refused.code, message in refused.output) == (2, True)


def test_an_agent_that_drains_restarts_after_its_trial_and_is_waited_for(project):
    write_suite(
        project,
        """scratch = pathlib.Path(os.environ['SCRATCH'])
    (scratch / 'began').write_text('yes')
    while not (scratch / 'open').exists(): __import__('time').sleep(0.02)
    assert 1 not in seen""",
        count=2,
    )
    found = project.start("bisect", "test_a.py::test_victim", "--nodes", "1", "--listen", "127.0.0.1:0")
    agent = project.agent(found.address, "-j", "1")
    project.wait_for_note("began")
    agent.signal(signal.SIGHUP)
    agent.wait_for_output("draining")
    (project.scratch / "open").touch()

    assert found.code == 0
    assert "is spoiled by an earlier test:\n  test_a.py::test_1\n" in found.output
    assert "it is being restarted" in found.output
    assert agent.output.count("offers") == 2


def test_it_can_be_interrupted(project):
    write_suite(
        project,
        "pathlib.Path(os.environ['SCRATCH'], 'began').write_text('yes'); import signal; signal.pause()",
    )
    found = project.start("bisect", "test_a.py::test_victim", "-j", "1")
    project.wait_for_note("began")
    found.signal(signal.SIGINT)
    assert found.code == 130
