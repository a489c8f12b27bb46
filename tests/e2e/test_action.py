"""The step of the GitHub Action that runs coord, in the environment that a runner gives it."""

from pathlib import Path

from harness.junit import read_cases
from harness.project import COORD

TOP = Path(__file__).parents[2]


def run_step(project, args):
    env = {
        "PATH": f"{COORD.parent}:{project.env['PATH']}",
        "ACTION_ARGS": args,
        "GITHUB_ACTION_PATH": str(TOP),
        "GITHUB_WORKSPACE": str(project.root),
        "GITHUB_OUTPUT": str(project.home / "outputs"),
        "RUNNER_TEMP": project.env["TMPDIR"],
    }
    return project.spawn(TOP / "packaging" / "action.sh", env=env, cwd=project.root / "tests")


def test_a_red_run_leaves_its_report_and_history_where_the_next_steps_look(project):
    project.write(
        "tests/test_a.py",
        """
        import os

        def test_red(): assert False
        def test_text(): assert os.environ["TEXT"] == "$(echo) *"
        def test_other(): pass
        """,
    )
    assert run_step(project, "-k 'red or text'\r\n--env \"TEXT=$(echo) *\"\n").code == 1
    report = Path((project.home / "outputs").read_text().strip().removeprefix("report="))
    outcomes = {name: case.outcome for (_, name), case in read_cases(report / "junit.xml").items()}
    assert outcomes == {"test_red": "failed", "test_text": "passed"}
    assert [path.name for path in (project.root / ".coord").glob("history.db*")] == ["history.db"]

    assert run_step(project, "").code == 1
    unclosed = run_step(project, "-k 'other")
    assert unclosed.code == 2
    assert "quote that is not closed" in unclosed.output
