"""Mine or not: `--baseline`, and the history in its place."""

import shutil
import sys

import pytest

FLAKY = """
    def test_flaky():
        mark = pathlib.Path(os.environ["SCRATCH"], "tried")
        if not mark.exists():
            mark.touch()
            raise OSError("now and then")
"""
MAIN = f"""
    import os, pathlib, pytest

    def test_fine(): pass
    def test_broken_by_me(): pass
    def test_old(): raise KeyError("old")
    def test_skipped_by_me(): pass
    def test_removed(): pass
    {FLAKY}
"""
BRANCH = """
    import pytest

    def test_fine(): pass
    def test_old(): raise KeyError("old")
    def test_flaky(): raise OSError("now and then")
    def test_broken_by_me(): raise ValueError("mine")
    def test_added(): raise ValueError("mine too")
    def test_skipped_by_me(): pytest.skip("too hard")
"""


def standings(run):
    return {line["name"]: line["standing"] for line in run.results if "standing" in line}


def section(output, title):
    """Its lines, without the outer indentation."""
    return [line[2:] for line in output.partition(f"\n{title}\n")[2].partition("\n\n")[0].splitlines()]


def write_main(project):
    project.write("test_a.py", MAIN)
    project.write("test_deleted.py", "def test_d(): pass")
    project.write("test_optional.py", "def test_o(): pass")
    project.write("test_unimportable.py", "def test_u(): pass")


def write_branch(project):
    project.write("test_a.py", BRANCH)
    (project.root / "test_deleted.py").unlink()
    project.write("test_optional.py", "import pytest\npytest.importorskip('absent')\ndef test_o(): pass")
    project.write("test_unimportable.py", "import absent")


@pytest.mark.parametrize("source", ["file", "id", "pytest"])
def test_failures_are_sorted_and_lost_tests_are_listed(project, source):
    write_main(project)
    if source == "pytest":
        project.spawn(sys.executable, "-m", "pytest", "--junitxml=main.xml").wait()
        baseline = "main.xml"
    else:
        main = project.run("--retries", "1", "--out", "out")
        # The run that is compared with it replaces this very file.
        baseline = "out/junit.xml" if source == "file" else main.results[0]["id"]
    write_branch(project)
    run = project.run("-q", "--baseline", baseline, "--out", "out")

    assert run.code == 1
    assert standings(run) == {
        "test_broken_by_me": "new",
        "test_added": "new",
        "test_unimportable": "new",
        "test_old": "already failing",
        "test_flaky": "already failing" if source == "pytest" else "known flaky",
    }
    assert 0 < run.output.index("\nNew failures\n") < run.output.index("\nAlready failing\n")
    skipped = section(run.output, "Passed in the baseline, now skipped")
    assert [line.split()[0] for line in skipped] == ["test_a.py::test_skipped_by_me", "test_optional::test_o"]
    assert "too hard" in skipped[0] and "absent" in skipped[1]
    assert section(run.output, "Passed in the baseline, now gone") == [
        "test_a::test_removed",
        "test_deleted::test_d",
    ]
    assert f"Against the baseline {baseline}: 3 new, " in run.output

    # The journal has the baseline.
    before = standings(run)
    (project.root / "main.xml").unlink(missing_ok=True)
    assert project.coord("report").code == 0 and standings(run) == before


def test_tests_that_were_left_out_are_not_gone_and_known_failures_still_fail_the_run(project):
    write_main(project)
    shutil.copytree(project.run().out, project.root / "artifact", ignore=shutil.ignore_patterns("journal"))
    for selection in (["-k", "old"], ["test_a.py"], ["-i", "test_a.py"], ["-x", "-j1"]):
        run = project.run("--baseline", "artifact", *selection)
        assert run.code == 1
        assert "Against the baseline artifact: no new failure, 1 already failing\n" in run.output


def test_report_compares_afterwards_and_the_history_stands_in(project):
    write_main(project)
    main = project.run("--retries", "1")
    assert "Failures by cause" in main.output and not standings(main)
    write_branch(project)
    run = project.run("-q")
    assert "Against the history: 3 new, 1 already failing, 1 known flaky\n" in run.output
    assert "failing since" in section(run.output, "Already failing")[2]

    report = project.coord("report", "--baseline", main.out)
    assert (
        report.code == 0 and "3 new, 1 already failing, 1 known flaky, 2 now skipped, 2 gone" in report.output
    )


@pytest.mark.parametrize(
    "content, cause",
    [
        (None, "'main.xml' is no run's folder"),
        ("", "the file is empty"),
        ("<html></html>", "JUnit"),
        ("<testsuites/>", "has no test that ran"),
        ('<testsuite name="x"><testcase classname="org.Other" name="y"/></testsuite>', "suite"),
    ],
)
def test_a_missing_or_foreign_baseline_is_refused(project, content, cause):
    project.write("test_a.py", "def test_a(): pass")
    if content is not None:
        project.write("main.xml", content)
    assert project.run().code == 0
    for command in ("report", "run"):
        refused = project.coord(command, "--baseline", "main.xml")
        assert refused.code == 2 and "main.xml" in refused.output and cause in refused.output
        assert "PASSED" not in refused.output


@pytest.mark.parametrize("baseline", ["main", "main.xml"])
def test_a_run_of_only_new_files_has_the_same_suite(project, baseline):
    project.write("sub/test_a.py", "def test_a(): pass")
    project.run("--out", "main")
    project.spawn(sys.executable, "-m", "pytest", "--junitxml=main.xml").wait()
    project.write("test_new.py", "def test_new(): assert False")
    expected = f"Against the baseline {baseline}: 1 new\n"
    assert expected in project.run("test_new.py", "--baseline", baseline).output
    assert expected in project.coord("report", "--baseline", baseline).output


def test_a_namesake_in_another_program_is_no_counterpart(project):
    def write_jobs(**verdicts):
        for name, cases in verdicts.items():
            project.write(f"{name}.xml", f"<testsuite>{cases}</testsuite>")
        jobs = (f'[[job]]\nname = "{name}"\ncommand = ["cp", "{name}.xml", "{{junit}}"]' for name in verdicts)
        project.write("coord.toml", "\n".join(jobs))

    failure = '<testcase classname="Sum" name="Works"><failure/></testcase>'
    write_jobs(old=failure)
    project.run("--out", "main")
    write_jobs(old=failure, added=failure)
    assert "main: 1 new, 1 already failing\n" in project.run("--baseline", "main").output


def test_a_once_flaky_test_that_keeps_failing_is_new_against_a_green_baseline(project):
    project.write("test_a.py", f"    import os, pathlib\n{FLAKY}")
    project.run("--retries", "1")
    project.run("--out", "main")
    project.write("test_a.py", "def test_flaky(): assert False")
    seen = [standings(project.run("--baseline", "main"))["test_flaky"] for _ in range(3)]
    assert seen == ["known flaky", "known flaky", "new"]


def test_a_baseline_in_coord_toml_is_found_from_another_folder(project):
    project.write("sub/test_a.py", "def test_a(): assert False")
    project.write("coord.toml", "")
    project.run("--out", "main")
    project.write("coord.toml", '[run]\nbaseline = "main/junit.xml"')
    run = project.run("--config", "../coord.toml", cwd=project.root / "sub")
    assert "main/junit.xml: no new failure, 1 already failing" in run.output


def test_a_baseline_that_turns_out_foreign_changes_no_exit_status(project):
    project.write("coord.toml", '[suite]\nfiles = ["*.sh"]\nrunner = "command"\ncommand = ["sh", "{file}"]')
    project.write("a.sh", "true")
    project.write("main.xml", '<testsuite name="x"><testcase classname="org.Other" name="y"/></testsuite>')
    run = project.run("--baseline", "main.xml")
    assert run.code == 0 and "error: the baseline main.xml shares no test" in run.output
    assert "gone" not in run.output
    assert run.output.index("error: the baseline") < run.output.index("PASSED")
    assert "The run goes on" in run.output


@pytest.mark.parametrize("classname, is_foreign", [("org.Other", True), ("Sum", False)])
def test_a_foreign_baseline_is_told_of_while_the_run_goes_on(project, classname, is_foreign):
    project.write("own.xml", '<testsuite><testcase classname="Sum" name="y"/></testsuite>')
    project.write("main.xml", f'<testsuite name="x"><testcase classname="{classname}" name="y"/></testsuite>')
    jobs = (f'[[job]]\nname = "{name}"\ncommand = ["cp", "own.xml", "{{junit}}"]' for name in "abcd")
    project.write("coord.toml", "\n".join(jobs))
    run = project.run("--baseline", "main.xml", "-j", "1", "-v")
    assert run.code == 0
    early, warned, _ = run.output.partition("the baseline main.xml has no test of the first 3 jobs")
    assert (bool(warned), "The run goes on" in run.output) == (is_foreign, is_foreign)
    assert early.count("::Sum::y") == (3 if is_foreign else 4)
