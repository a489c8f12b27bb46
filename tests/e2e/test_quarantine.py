"""[[quarantine]]: what it excuses, what it must not, and what `coord history` advises."""

import json
import signal
import sys

import pytest
from harness.gpus import amd_machine
from harness.junit import read_cases
from harness.project import BUILD

EVERYTHING = '[[quarantine]]\nfiles = ["*"]\n'


def test_a_quarantined_failure_runs_and_is_a_skip_with_its_reason_and_text(project):
    project.write("flaky.txt", "\ufefftest_a.py::test_crashes  # now and then\r\n")
    project.write(
        "coord.toml",
        """
        [[quarantine]]
        name = "known"
        tests = ["test_fails", "test_passes"]
        reason = "races <here>"

        [[quarantine]]
        from = "flaky.txt"

        [[quarantine]]
        m = "shaky"
        """,
    )
    project.write("pytest.ini", "[pytest]\nmarkers = shaky")
    project.write(
        "test_a.py",
        """
        import os, pytest
        def test_fails(): assert 1 + 1 == 3
        def test_crashes(): os.abort()
        @pytest.mark.shaky
        def test_marked(): assert False
        def test_passes(): pass
        """,
    )

    run = project.run("--fail-fast", "--retries", "1")

    assert run.code == 0
    assert run.outcomes == dict.fromkeys(("test_fails", "test_crashes", "test_marked"), "skipped") | {
        "test_passes": "passed"
    }
    case = run.case("test_fails")
    assert (case.type, case.message) == ("coord.quarantine", "quarantined: races <here>")
    assert "assert 1 + 1 == 3" in case.verdict.text
    assert case.earlier == ["rerunFailure"]
    assert "1 passed, 3 quarantined" in run.output
    assert "WARNING" not in run.output
    assert project.coord("report", "--out", "again").outcomes == run.outcomes

    strict = project.run("--no-quarantine=known")
    assert (strict.code, strict.outcomes["test_fails"], strict.outcomes["test_marked"]) == (
        1,
        "failed",
        "skipped",
    )


@pytest.mark.parametrize(
    "source",
    [
        "import no_such_module\ndef test_a(): pass",
        "import atexit, os\natexit.register(os.abort)\ndef test_a(): assert False",
        "import pytest\n@pytest.fixture(scope='module')\ndef shared():\n yield\n raise OSError\n"
        "def test_a(shared): pass\ndef test_b(): pass",
    ],
    ids=["import", "exit", "shared-teardown"],
)
def test_it_excuses_no_error_that_is_more_than_a_tests(project, source):
    project.write("coord.toml", EVERYTHING)
    project.write("test_a.py", source)
    assert project.run().code == 1


@pytest.mark.parametrize("own", ["yield; raise OSError", "raise OSError"], ids=["teardown", "setup"])
@pytest.mark.parametrize("shared, code", [("yield", 0), ("yield; raise KeyError", 1)])
def test_it_tells_a_last_tests_own_fixture_from_a_shared_one(project, own, shared, code):
    project.write("coord.toml", '[[quarantine]]\ntests = ["test_bad"]')
    project.write(
        "test_a.py",
        f"""
        import pytest
        @pytest.fixture(scope="module")
        def shared(): {shared}
        @pytest.fixture
        def own(): {own}
        def test_first(shared): pass
        def test_bad(own): pass
        """,
    )
    assert project.run("--retries", "1").code == code


def test_it_does_not_hide_what_a_plugin_has_against_the_session(project):
    project.write("coord.toml", EVERYTHING)
    project.write("conftest.py", "def pytest_sessionfinish(session):\n    session.exitstatus = 1")
    project.write("test_a.py", "def test_a(): assert False")
    assert project.run().code == 1


def test_it_does_not_excuse_a_test_that_never_ran(project):
    project.write("coord.toml", EVERYTHING)
    project.write(
        "test_a.py",
        """
        import os, pathlib, signal
        def test_a():
            pathlib.Path(os.environ["SCRATCH"], "began").write_text("yes")
            signal.pause()
        """,
    )
    run = project.start("run")
    project.wait_for_note("began")
    run.signal(signal.SIGINT)
    assert run.outcomes == {"test_a": "error"}


def test_it_covers_commands_and_the_cases_of_their_reports(project):
    report = (
        '<testsuite><testcase classname="Suite" name="bad"><failure message="no"/></testcase></testsuite>'
    )
    project.write("report.xml", report)
    project.write(
        "coord.toml",
        """
        [[job]]
        name = "plain"
        command = ["false"]

        [[job]]
        name = "reporting"
        command = ["sh", "-c", "cp report.xml {junit}"]

        [[job]]
        name = "crashing"
        command = ["sh", "-c", "kill -ABRT $$"]

        [[job]]
        name = "missing"
        command = ["./no-such-program"]

        [[job]]
        name = "silent"
        command = ["sh", "-c", "exit 1", "{junit}"]

        [[quarantine]]
        files = ["plain", "crashing", "missing", "silent"]

        [[quarantine]]
        tests = ["bad"]
        """,
    )
    run = project.run()
    assert run.code == 1
    red = {name for name, outcome in run.outcomes.items() if outcome != "skipped"}
    assert (red, set(run.outcomes) - red) == ({"missing", "silent"}, {"plain", "crashing", "bad"})


@pytest.mark.parametrize(
    "ending, code", [("", 0), ("-x", 1), ("-o addopts=--maxfail=1", 1), ("; exit 3", 1), ("; true", 0)]
)
def test_it_does_not_cover_a_command_that_stopped_or_tells_of_more(project, ending, code):
    project.write("checks.py", "def test_bad(): assert False\ndef test_later(): pass")
    line = f"{sys.executable} -m pytest -q checks.py --junitxml={{junit}} {ending}"
    project.write(
        "coord.toml",
        f'[[job]]\nname = "a"\ncommand = ["sh", "-c", "{line}"]\n[[quarantine]]\ntests = ["test_bad"]',
    )
    run = project.run()
    assert (run.code, run.outcomes["test_bad"]) == (code, "failed" if code else "skipped")


@pytest.mark.parametrize("leaks", [False, True])
@pytest.mark.parametrize(
    "failed", ["not unittest.main(exit=False).result.wasSuccessful()", "pytest.main([__file__, '-x'])"]
)
def test_it_hides_no_second_cause_of_a_scripts_exit(project, failed, leaks):
    project.write("coord.toml", '[suite]\nrunner = "script"\n[[quarantine]]\ntests = ["test_bad"]')
    project.write(
        "test_a.py",
        f"""
        import sys, unittest, pytest
        class T(unittest.TestCase):
            def test_bad(self): assert False
            def test_good(self): pass
        if __name__ == "__main__":
            sys.exit({failed} or {leaks})
        """,
    )
    run = project.run()
    assert (run.outcomes["test_bad"], run.outcomes["test_good"]) == ("skipped", "passed")
    assert run.code == leaks
    assert ("only quarantined tests failed, but the script exited" in run.output) == leaks


@pytest.mark.parametrize("quirks, code", [("", 0), ("last-word", 1)])
@pytest.mark.parametrize("bad", ["Plain.Fails", "Rough.Aborts"])
def test_it_hides_no_second_cause_of_a_programs_exit(project, bad, quirks, code):
    (project.root / "sample").symlink_to(BUILD / "tests/fakes/gtest_sample")
    project.write(
        "coord.toml",
        f"""
        [suite]
        files = ["sample"]
        runner = "gtest"
        args = ["--gtest_filter=Plain.Passes:{bad}"]

        [[quarantine]]
        tests = ["{bad}"]
        """,
    )
    run = project.run(env={"QUIRKS": quirks})
    assert (run.code, run.outcomes["Passes"], run.outcomes[bad.partition(".")[2]]) == (
        code,
        "passed",
        "skipped",
    )


def test_a_failure_where_it_does_not_hold_stands(project):
    project.write("test_a.py", "def test_a(): assert False")
    machine = amd_machine(project.home, 1)
    for arch, code in (("gfx942", 0), ("gfx90a", 1)):
        project.write("coord.toml", f'{EVERYTHING}when = {{ arch = "{arch}" }}')
        assert project.run(*machine).code == code


@pytest.mark.parametrize("arch", ["gfx942", "gfx90a"])
def test_a_retry_on_another_gpu_brings_no_failure_under_it(project, arch):
    project.write("test_a.py", "def test_a(): assert False")
    project.write("coord.toml", f'{EVERYTHING}when = {{ arch = "{arch}" }}')
    machine = amd_machine(project.home, 2, ["gfx942", "gfx90a"])
    assert project.run("--retries", "1", *machine).outcomes == {"test_a": "failed"}


def test_an_entry_that_matches_nothing_is_named(project):
    gone = [f"test_a.py::test_gone_{number}" for number in range(5)]
    project.write("flaky.txt", "\n".join([*gone, "test_a.py::test_a", "test_b.py::test_b"]))
    project.write("coord.toml", '[[quarantine]]\nfrom = "flaky.txt"')
    project.write("test_a.py", "def test_a(): pass\ndef test_other(): pass")

    run = project.run()

    assert run.code == 0
    assert f"flaky.txt: 5 quarantine entries matched no test of this run: {', '.join(gone)}\n" in run.output
    assert "flaky.txt: a quarantine entry matched no file: test_b.py::test_b" in run.output
    assert "no test of this run" not in project.run("-k", "other").output


def test_the_entries_that_history_prints_can_be_pasted(project):
    project.write(
        "test_a.py",
        """
        import os, pathlib, pytest
        @pytest.mark.parametrize("text", ['a "b"'])
        def test_flaky(text): assert not pathlib.Path(os.environ["SCRATCH"], "bad").exists()
        def test_broken(): assert False
        """,
    )
    bad = project.scratch / "bad"
    for _ in range(2):
        bad.touch()
        project.run()
        bad.unlink()
        project.run()
    bad.touch()

    project.write("coord.toml", project.coord("history").output.partition("add to coord.toml:\n")[2])

    cases = read_cases(project.run().out / "junit.xml")
    assert [case.outcome for case in cases.values()] == ["skipped", "failed"]
    assert json.loads(project.coord("history", "--json").output)["quarantine"]["add"] == []


def test_it_holds_for_a_failure_from_before_a_resume(project):
    project.write("coord.toml", '[[quarantine]]\ntests = ["test_a"]')
    project.write(
        "test_a.py",
        """
        import os, pathlib, signal
        def test_a(): assert False
        def test_b():
            began = pathlib.Path(os.environ["SCRATCH"], "began")
            if not began.exists():
                began.write_text("yes")
                signal.pause()
        """,
    )
    run = project.start("run", "-j", "1")
    project.wait_for_note("began")
    status = project.coord("status")
    assert status.code == 0 and "assert False" not in status.output
    run.signal(signal.SIGINT)
    assert run.code == 130

    resumed = project.coord("resume")

    assert (resumed.code, resumed.outcomes) == (0, {"test_a": "skipped", "test_b": "passed"})
    (test,) = json.loads(project.coord("history", "show", "test_a.py::test_a", "--json").output)["tests"]
    assert (test["past"]["runs"], test["past"]["failed"]) == (1, 1)


def test_shards_and_their_merge_keep_it_and_name_only_what_matches_nowhere(project):
    project.write("coord.toml", '[[quarantine]]\ntests = ["test_bad", "test_b.py::test_gone"]')
    project.write("test_a.py", "def test_bad(): assert False\ndef test_a(): pass")
    project.write("test_b.py", "def test_b(): pass")

    shards = [project.run("--shard", f"{number}/2", "--out", f"out/{number}") for number in (1, 2)]
    merged = project.coord("merge", "out", "--out", "all.xml", "--check")

    assert [run.code for run in (*shards, merged)] == [0, 0, 0]
    named = [line for run in shards for line in run.output.splitlines() if "matched no" in line]
    assert [line.partition(" matched no test of this run: ")[2] for line in named] == ["test_b.py::test_gone"]
    (case,) = (case for case in read_cases(project.root / "all.xml").values() if case.outcome != "passed")
    assert (case.outcome, case.type) == ("skipped", "coord.quarantine")
    assert "run: test_b.py::test_gone\n" in project.run("test_b.py").output


@pytest.mark.parametrize("limit", [("--max-failures", "1"), ("--", "-x")])
def test_it_counts_toward_no_limit_of_failures(project, limit):
    project.write("coord.toml", '[[quarantine]]\ntests = ["test_bad"]')
    project.write("test_a.py", "def test_bad(): assert False\ndef test_a(): pass\ndef test_b(): assert False")
    run = project.run(*limit)
    assert (run.code, run.outcomes) == (1, {"test_bad": "skipped", "test_a": "passed", "test_b": "failed"})


@pytest.mark.parametrize("as_command", [False, True])
def test_the_other_tests_are_still_repeated(project, as_command):
    job = f'[[job]]\nname = "a"\ncommand = ["{sys.executable}", "-m", "pytest", "--junitxml={{junit}}"]\n'
    suite = f"[suite]\nfiles = []\n{job}" if as_command else ""
    project.write("coord.toml", f'{suite}[[quarantine]]\ntests = ["test_bad"]')
    project.write(
        "test_a.py",
        """
        import os, pathlib
        def test_bad(): assert False
        def test_third_time():
            with pathlib.Path(os.environ["SCRATCH"], "count").open("a") as count:
                assert count.tell() < 2
                count.write(".")
        """,
    )
    run = project.run("--repeat", "3")
    assert (run.code, run.outcomes) == (1, {"test_bad": "skipped", "test_third_time": "failed"})
