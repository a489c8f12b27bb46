"""The catch2 runner, on programs/catch2_sample.cpp as built with each version."""

import pytest
from harness.project import BUILD

ODD = {
    'odd, [with] "quotes" \\ and <é>': "odd",
    "# starts with a hash": "hash",
    "~starts with a tilde": "tilde",
    "-starts with a dash": "dash",
    "twin": "twin",
}
CONTROL = {
    r"a bell \x07 rings": "bell",
    r"two\x0Alines": "lines",
    r"#\x09tab\x0Dand\x0D\x0Amore": "tab",
    "ends its line": "end",
    r"spells \x1B out": "spelled",
    r"no UTF-8 \xFF": "byte",
    r"both \x01 and \x02": "both",
}


@pytest.fixture(params=[2, 3])
def version(request):
    if not (BUILD / f"tests/fakes/catch2_v{request.param}").exists():
        pytest.skip(f"Catch2 {request.param} is not installed")
    return request.param


@pytest.fixture
def configure(project, version):
    (project.root / "sample").symlink_to(BUILD / f"tests/fakes/catch2_v{version}")
    return lambda more="": project.write(
        "coord.toml", f'[suite]\nfiles = ["sample"]\nrunner = "catch2"\n{more}'
    )


def starts(project):
    return [line.split() for line in (project.scratch / "starts").read_text().splitlines()]


def test_each_test_has_the_outcome_that_catch2_gives_it(project, configure, version):
    configure('args = ["-r", "junit", "--order=rand", "-a", "[plain]~[.]", "--rng-seed", "7"]')
    run = project.run()
    assert run.code == 1
    assert run.outcomes == {
        "passes": "passed",
        "fails in a section": "failed",
        "throws": "failed",
        "fails as it should": "skipped",
        "passes as it should not": "failed",
        **({"skips": "skipped"} if version == 3 else {}),
    }
    failure = run.case("fails in a section")
    assert failure.message == "CHECK( sum == 4 ) with expansion: 3 == 4"
    assert all(part in failure.text for part in ("in section broken", "<sums & such>", "printed first"))
    assert run.case("throws").message == "unexpected exception: no luck"
    assert "1 xfailed" in run.output
    if version == 3:
        assert run.case("skips").message == "no such device"
        assert project.run("sample::skips").code == 0
    assert project.run("sample::passes").outcomes == {"passes": "passed"}


def test_tags_are_marks(project, configure):
    configure('[[skip]]\nm = "odd"\n[[rule]]\nm = "stuck"\ntimeout = 0.3')
    run = project.run("-m", "fast or stuck or [odd]", "-k", "not twin and not starts")
    assert run.outcomes == {"passes": "passed", "hangs": "error", next(iter(ODD)): "skipped"}
    assert run.case("hangs").type == "timeout"


def test_a_tag_can_be_quarantined(project, configure):
    configure('[[quarantine]]\nm = "flaky"')
    assert project.run("-m", "flaky").code == 0
    assert project.run("sample::throws").code == 1


def test_any_name_can_be_chosen_and_reproduced(project, configure):
    configure()
    run = project.run(*(f"sample::{name}" for name in ODD))
    assert (run.code, run.outcomes) == (0, dict.fromkeys(ODD, "passed"))
    assert [note for note, _ in starts(project)] == list(ODD.values())
    assert project.run("sample::twin*").outcomes == {"twin*": "passed"}
    assert project.run("sample::TWIN").outcomes == {"TWIN": "failed"}
    for name, note in list(ODD.items())[:4]:
        (project.scratch / "starts").unlink()
        assert project.coord("repro", f"sample::{name}").code == 0
        assert [note for note, _ in starts(project)] == [note]


def test_names_with_control_characters_are_chosen_exactly(project, configure):
    configure()
    run = project.run(*(f"sample::{name}" for name in CONTROL))
    assert (run.code, run.outcomes) == (0, dict.fromkeys(CONTROL, "passed"))
    assert [note for note, _ in starts(project)] == list(CONTROL.values())
    assert "no bell" not in run.output
    for name, note in list(CONTROL.items())[:-1]:
        (project.scratch / "starts").unlink()
        assert project.coord("repro", f"sample::{name}").code == 0
        assert [note for note, _ in starts(project)] == [note]
    assert project.run(r"sample::two\x0Alines").outcomes == {r"two\x0Alines": "passed"}
    configure('args = ["[control]"]')
    assert project.run().outcomes == dict.fromkeys(CONTROL, "passed") | {r"a bell \x08 rings": "failed"}


def test_what_forked_children_write_into_the_report_decides_nothing(project, configure):
    configure("split = false")
    run = project.run("-m", "fork")
    assert run.outcomes == {
        "a child aborts": "passed",
        "children die in sections": "passed",
        "a child fails a check": "passed",
        "fails after its child": "failed",
        "starts a helper": "passed",
        "stops the helper": "passed",
        "dies after its child": "error",
        "ends with a dead child": "passed",
    }
    failure = run.case("fails after its child")
    assert failure.message == "its own fault" and "its own fault\n  in section late" in failure.text
    assert "SIGSEGV" in run.case("dies after its child").message
    assert project.run("sample::a child aborts").code == 0


def test_a_child_that_runs_the_later_tests_too_hides_no_failure(project, configure):
    configure("split = false")
    assert project.run("-m", "twice").code == 1


def test_the_rest_goes_on_after_a_crash_an_exit_or_poison(project, configure):
    configure("split = false")
    run = project.run("-m", "rough")
    assert run.outcomes == {
        "aborts": "error",
        "exits with zero": "error",
        "poisons": "failed",
        "comes after": "passed",
    }
    assert run.case("aborts").type == run.case("exits with zero").type == "crash"
    assert "SIGABRT" in run.case("aborts").message and "last words" in run.case("aborts").text
    assert starts(project)[0][1] != starts(project)[-1][1]


def test_a_retry_clears_a_failure_and_a_bad_exit_is_an_error_of_the_file(project, configure):
    configure("retries = 1")
    run = project.run("-m", "flaky")
    assert (run.code, run.case("fails once").earlier) == (0, ["flakyFailure"])
    assert project.run("-m", "exit").outcomes == {"spoils the exit": "passed", "sample": "error"}


def test_a_program_gives_up_its_tail(project, configure, version):
    configure(f"split_over = 0\nforce_split = {str(version == 2).lower()}")
    run = project.run("-j2", "-m", "long")
    assert (run.code, len(run.cases)) == (0, 10)
    assert len({process for _, process in starts(project)}) > 1


@pytest.mark.parametrize("version", [2])
def test_a_program_that_may_have_its_own_main_stays_whole(project, configure):
    configure("split_over = 0")
    run = project.start("run", "-j2", "-m", "long")
    run.wait_for_output("it is not split, since it uses Catch2 2")
    (project.scratch / "last").mkdir(exist_ok=True)
    assert run.code == 0
    assert len({process for _, process in starts(project)}) == 1


def test_a_wrapper_may_start_the_program_only_once(project, configure):
    configure('wrapper = ["env"]')
    assert project.run("sample::passes", "sample::throws").outcomes == {
        "passes": "passed",
        "throws": "failed",
    }
    configure("""wrapper = ["sh", "-c", '"$0" "$@" ; "$0" "$@"']""")
    run = project.run("sample::passes")
    assert run.code == 1 and "several processes write" in run.case("sample").text


def test_a_program_of_another_kind_is_an_error(project):
    (project.root / "sample").symlink_to("/bin/ls")
    project.write("coord.toml", '[suite]\nfiles = ["sample"]\nrunner = "catch2"')
    assert "asked for --list-tests" in project.run().case("sample").message
