"""The gtest runner, on the real GoogleTest programs in programs/."""

import shutil
import subprocess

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
    return [
        line.rsplit(" ", 1)
        for line in (project.scratch / "starts").read_text(errors="backslashreplace").splitlines()
    ]


@pytest.mark.parametrize("quirks", ["", "banner silent", "shuffle", "own-report silent banner"])
def test_each_test_has_the_outcome_that_googletest_gives_it(project, configure, quirks):
    configure('args = ["--gtest_filter=Plain.*:Small/*", "--gtest_shuffle", "--gtest_brief=1"]')
    env = {"GTEST_COLOR": "yes", "GTEST_TOTAL_SHARDS": "2", "GTEST_SHARD_INDEX": "0", "QUIRKS": quirks}
    run = project.run(env=env)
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


@pytest.mark.parametrize("quirks", ["", "silent"])
def test_a_hang_times_out_and_a_failed_tear_down_is_an_error_of_the_file(project, configure, quirks):
    configure('[[rule]]\ntests = ["Stuck.Hangs"]\ntimeout = 0.5')
    run = project.run("-k", "stuck or BadTearDown", env={"QUIRKS": quirks})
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
    run = project.run("-k", "Passes or Plain.Fails or IsEven")
    assert run.outcomes == {
        "Passes": "passed",
        "Fails": "failed",
        "IsEven/0": "skipped",
        "IsEven/1": "skipped",
    }
    assert run.case("Fails").earlier == ["rerunFailure"]
    assert "matched no test of this run: Plain.Pass" in run.output


def test_a_program_that_cannot_list_its_tests_is_an_error(project, configure):
    configure()
    project.write("bin/broken", "#!/bin/sh\necho no libtorch >&2; exit 127").chmod(0o755)
    project.write("bin/plain-text", "not a program")
    run = project.run("--exclude", "bin/sample")
    assert run.code == 1
    assert {case.type for case in run.cases.values()} == {"collection"}
    assert "no libtorch" in run.case("bin/broken").text
    assert "Permission denied" in run.case("bin/plain-text").message


def test_any_name_runs_once_and_is_skipped_as_googletest_prints_it(project, configure):
    configure(
        '[[skip]]\ntests = ["Odd/<std::pair, int>.a+b", "Small/Valued.IsEven/0", "*.Sees*ath"]\nreason = "no"'
    )
    run = project.run("-k", "Odd or IsEven or ADeath")
    names = ["2 by 3", "a-b", "a:b", "a*", "größe", "50%&x=y", "not\\xffutf8", "not\\xfeutf8"]
    assert [name for name, _ in starts(project)] == names
    assert run.outcomes == {
        **dict.fromkeys([*names, "IsEven/1", "ToSeeADeath"], "passed"),
        **dict.fromkeys(["a+b", "IsEven/0", "SeesADeath"], "skipped"),
    }
    assert "matched no" not in run.output


@pytest.mark.parametrize(("quirks", "processes"), [("", 1), ("no-flagfile abseil", 1), ("no-flagfile", 2)])
def test_more_tests_can_be_chosen_than_fit_an_argument(project, configure, quirks, processes):
    configure("split = false")
    run = project.run("bin/sample::Huge", env={"QUIRKS": f"huge {quirks}"})
    assert run.code == 0
    assert len(run.cases) == len(starts(project)) == 600
    assert len({process for _, process in starts(project)}) == processes


def test_the_printed_heading_tells_an_unclear_failure_from_a_skip(project, configure):
    configure()
    run = project.run("bin/sample::Unclear", "-k", "not Hangs")
    assert run.outcomes == {"Skips": "skipped", "Fails": "failed", "Aborts": "error"}


@pytest.mark.parametrize("ending", ["Plain.Passes", "Unclear.Aborts"])
def test_without_a_printer_no_failure_passes_for_a_skip(project, configure, ending):
    configure()
    chosen = ["bin/sample::Unclear.Skips", f"bin/sample::{ending}"]
    run = project.run(*chosen, env={"QUIRKS": "silent"})
    assert run.outcomes["Skips"] == "skipped"
    assert "bin/sample" not in run.outcomes

    run = project.run(*chosen, "bin/sample::Unclear.Fails", env={"QUIRKS": "silent"})
    assert run.code == 1
    assert run.case("bin/sample").message == "Unclear.Fails failed: off by one byte"


def test_without_a_printer_a_retry_after_a_timeout_hides_no_failure(project, configure):
    configure("retries = 1\ntimeout = 1")
    run = project.run("bin/sample::Unclear.Fails", "bin/sample::Unclear.HangsOnce", env={"QUIRKS": "silent"})
    assert run.code == 1
    assert "Unclear.Fails failed" in run.case("bin/sample").message


def test_main_has_the_last_word(project, configure):
    configure()
    run = project.run("bin/sample::Plain.Passes", env={"QUIRKS": "last-word"})
    assert (run.code, run.outcomes) == (1, {"Passes": "passed", "bin/sample": "error"})


def test_an_id_is_found_in_each_of_its_forms_and_though_it_is_deselected(project, configure):
    configure()
    ids = ["Plain::Passes", "Small/Valued.IsEven", "Rough", "Plain.Absent"]
    run = project.run(*(f"bin/sample::{each}" for each in ids), "-k", "not Rough")
    assert run.outcomes == {
        "Passes": "passed",
        "IsEven/0": "failed",
        "IsEven/1": "passed",
        "bin/sample::Plain.Absent": "error",
    }


def test_ids_and_skips_hold_under_a_wrapper(project, configure):
    configure('wrapper = ["env"]\n[[skip]]\ntests = ["*.a+b", "Plain.Fails"]\nreason = "no"')
    run = project.run("bin/sample::Odd/<std::pair, int>", "-k", "not utf8")
    assert (run.code, sorted(run.outcomes.values())) == (0, 6 * ["passed"] + ["skipped"])
    assert [name for name, _ in starts(project)] == ["2 by 3", "a-b", "a:b", "a*", "größe", "50%&x=y"]

    assert project.run("bin/sample::Plain.Fails").outcomes == {"Fails": "skipped"}


def use(project, program, more=""):
    shutil.copy(BUILD / f"tests/fakes/gtest_{program}", project.root / "pool")
    project.write("coord.toml", f'[suite]\nfiles = ["pool"]\nrunner = "gtest"\nsplit_over = 0\n{more}')


@pytest.mark.parametrize(("program", "more"), [("plain", ""), ("sample", "force_split = true")])
def test_a_program_gives_up_its_tail_and_no_test_starts_twice(project, program, more):
    use(project, program, more)
    run = project.run("-j", 2, "pool::Many/Long")
    assert run.code == 0
    assert len(run.cases) == len(starts(project)) == len({name for name, _ in starts(project)}) == 20


@pytest.mark.parametrize(
    ("program", "reason"), [("leak", "has a global tear-down"), ("sample", "has a main function of its own")]
)
def test_a_program_whose_end_may_judge_its_tests_stays_whole(project, program, reason):
    use(project, program)
    run = project.start("run", "-j", 2, "pool::Many/Long", "--out", "out")
    run.wait_for_output(f"not split, since it {reason}")
    (project.scratch / "last").touch()
    assert run.code == 0
    assert len(starts(project)) == 20
    assert len({process for _, process in starts(project)}) == 1


@pytest.mark.parametrize(
    "change",
    [
        "true",
        "strip pool",
        "strip --discard-all pool",
        "objcopy --add-section .nv_fatbin=$0/gtest_plain pool && strip pool",
        "cp $0/gtest_host pool",
        r"sed -i 's|ThenAtLast\x00|Many/Long.\x00|' pool",
    ],
    ids=[
        "as built",
        "stripped",
        "no local symbols",
        "code for GPUs",
        "in a library",
        "the next suite extends its name",
    ],
)
def test_a_suite_with_a_tear_down_stays_in_one_process(project, change):
    use(project, "suite_leak")
    subprocess.run(["sh", "-c", change, BUILD / "tests/fakes"], cwd=project.root, check=True)
    run = project.run("-j", 2, "-k", "Step", env={"LEAK": "1"})
    assert run.code == 1
    assert "never freed" in run.case("pool").message
    assert "split only between its suites" in run.output
    processes = dict(starts(project))
    assert processes.pop("20") not in processes.values()
    assert (len(processes), len(set(processes.values()))) == (20, 1)


@pytest.mark.parametrize("ending", ["Pool.PoisonsOnce", "Rough.CrashesOnce", "Rough.HangsOnce"])
def test_a_retry_after_a_process_died_shows_the_earlier_tests_to_the_global_tear_down(project, ending):
    use(project, "leak", f"retries = 1\ntimeout = {1 if 'Hangs' in ending else 60}")
    run = project.run("pool::Pool.Leaks", f"pool::{ending}")
    assert run.code == 1
    assert "never freed" in run.case("pool").message


def test_a_global_tear_down_that_never_ends_is_no_pass(project):
    use(project, "leak", "timeout = 1")
    run = project.run("pool::Pool.Leaks", env={"HANG_IN_TEAR_DOWN": "1"})
    assert run.outcomes == {"Leaks": "passed", "pool": "error"}
    assert run.case("pool").type == "timeout"


@pytest.mark.parametrize(("way", "code", "outcome"), [("skip", 0, "skipped"), ("fail", 1, "error")])
def test_a_global_set_up_can_keep_the_tests_from_running(project, way, code, outcome):
    use(project, "leak")
    run = project.run("pool::Pool.Leaks", env={"SET_UP": way})
    assert run.code == code
    case = run.case("Leaks" if way == "skip" else "pool")
    assert case.outcome == outcome
    assert "no device" in case.message
