"""The gtest runner, on the real GoogleTest program programs/gtest_sample.cpp."""

import pytest
from harness.project import BUILD


@pytest.fixture
def configure(project):
    (project.root / "bin").mkdir()
    (project.root / "bin/sample").symlink_to(BUILD / "tests/fakes/gtest_sample")
    return lambda more="": project.write(
        "coord.toml", f'[suite]\nfiles = ["bin/*"]\nrunner = "gtest"\n{more}'
    )


def starts(project):
    return [line.split() for line in (project.scratch / "starts").read_text().splitlines()]


def test_each_test_has_the_outcome_that_googletest_gives_it(project, configure):
    configure('args = ["--gtest_filter=Plain.*:Small/*", "--gtest_shuffle", "--gtest_brief=1"]')
    run = project.run(env={"GTEST_COLOR": "yes", "GTEST_TOTAL_SHARDS": "2", "GTEST_SHARD_INDEX": "0"})
    assert run.code == 1
    assert {key: case.outcome for key, case in run.cases.items()} == {
        ("bin.sample.Plain", "Passes"): "passed",
        ("bin.sample.Plain", "Fails"): "failed",
        ("bin.sample.Plain", "Skips"): "skipped",
        ("bin.sample.Plain", "DISABLED_Waits"): "skipped",
        ("bin.sample.Plain", "SeesADeath"): "passed",
        ("bin.sample.Small/Valued", "IsEven/0"): "failed",
        ("bin.sample.Small/Valued", "IsEven/1"): "passed",
    }
    assert "Expected equality" in run.case("Fails").message
    assert "<sums & such>" in run.case("Fails").text
    assert run.case("Skips").message == "no such device"


def test_the_rest_goes_on_after_a_crash_an_exit_or_poison(project, configure):
    configure("split = false")
    run = project.run("bin/sample::Rough")
    assert run.outcomes == {
        "Aborts": "error",
        "ExitsWithZero": "error",
        "Poisons": "failed",
        "ComesAfter": "passed",
    }
    assert run.case("Aborts").type == run.case("ExitsWithZero").type == "crash"
    assert "SIGABRT" in run.case("Aborts").message
    assert "last words" in run.case("Aborts").text
    (first, poisoned_process), (second, new_process) = starts(project)
    assert (first, second) == ("Poisons", "ComesAfter")
    assert poisoned_process != new_process


def test_a_hang_times_out_and_a_failed_tear_down_is_an_error_of_the_file(project, configure):
    configure('[[rule]]\ntests = ["Stuck.Hangs"]\ntimeout = 0.5')
    run = project.run("-k", "stuck or BadTearDown")
    assert run.outcomes == {"Hangs": "error", "IsFineItself": "passed", "bin/sample": "error"}
    assert run.case("Hangs").type == "timeout"
    assert "left a mess" in run.case("bin/sample").message


def test_a_failed_tear_down_counts_although_the_program_never_sums_up(project, configure):
    configure("split = false")
    run = project.run("-k", "BadTearDown or Poisons or ComesAfter")
    assert run.outcomes == {
        "IsFineItself": "passed",
        "bin/sample": "error",
        "Poisons": "failed",
        "ComesAfter": "passed",
    }


def test_skips_and_retries_name_single_tests(project, configure):
    configure(
        'retries = 1\n[[skip]]\ntests = ["Plain.Pass", "bin/sample::Small/Valued.IsEven"]\nreason = "odd"'
    )
    run = project.run("-k", "Passes or Fails or IsEven")
    assert run.outcomes == {
        "Passes": "passed",
        "Fails": "failed",
        "IsEven/0": "skipped",
        "IsEven/1": "skipped",
    }
    assert run.case("Fails").earlier == ["rerunFailure"]
    assert "matched no test of this run: Plain.Pass" in run.output


def test_a_program_gives_up_its_tail_and_no_test_starts_twice(project, configure):
    configure("split_over = 0")
    run = project.run("-j", 2, "bin/sample::Many/Long")
    assert run.code == 0
    assert sorted(name for name, _ in starts(project)) == sorted(f"Step/{number}" for number in range(20))
    assert len(run.cases) == 20


def test_a_program_that_cannot_list_its_tests_is_an_error(project, configure):
    configure()
    project.write("bin/broken", "#!/bin/sh\necho no libtorch >&2; exit 127").chmod(0o755)
    project.write("bin/plain-text", "not a program")
    run = project.run("--exclude", "bin/sample")
    assert run.code == 1
    assert {case.type for case in run.cases.values()} == {"collection"}
    assert "no libtorch" in run.case("bin/broken").text
    assert "Permission denied" in run.case("bin/plain-text").message
