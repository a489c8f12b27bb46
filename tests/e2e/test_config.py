"""coord.toml: rules, variants, profiles, mistakes, and the examples of its manual."""

import re
from pathlib import Path

import pytest
from harness.gpus import amd_machine

REPOSITORY = Path(__file__).parents[2]
MANUAL = "".join((REPOSITORY / "docs" / page).read_text() for page in ("configuration.md", "googletest.md"))
EXAMPLES = re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.split()[0])
def test_an_example_of_the_manual_is_accepted(project, example):
    project.write("coord.toml", example)
    project.write("disabled-tests.json", "{}")
    for name in ("test/test_nn.py", "build/bin/ops_test", "flaky.txt"):
        project.write(name, "")
    # The mistake is found last of all, and before an agent could run the example's steps.
    run = project.coord("list", "no-such-path")
    assert run.code == 2
    assert "there is no file or folder 'no-such-path'" in run.output


def test_the_manual_has_every_key():
    sources = "".join(path.read_text() for path in (REPOSITORY / "coordinator/suite").rglob("*.cpp"))
    keys = set(re.findall(r'(?:\bfind\(|\brequire\(|\.key == |\n    \{)"([a-z_]+)"', sources))
    assert {"timeout", "pass_env", "platforms", "vendor", "once"} <= keys
    assert {key for key in keys if not re.search(rf"[`\[ ]{key}(`|\]|\.NAME| =)", MANUAL)} == set()


def test_a_mistake_gives_one_line_and_nothing_runs(project):
    project.write("test_a.py", "open('ran', 'w')")
    project.write("coord.toml", "[suite]\n\npreloads = ['torch']")
    run = project.run()
    assert run.code == 2
    assert run.output == "coord: coord.toml:3: unknown key 'preloads'. Did you mean 'preload'?\n"
    assert not (project.root / "ran").exists()


def test_each_job_gets_what_its_profile_rule_and_variant_say(project):
    project.write(
        "ci/coord.toml",
        """
        [suite]
        root = "../mes tests"
        pass_env = ["PASSED_*"]
        env = { LAYERS = "suite", GONE = "1" }

        [run]
        out = "report"

        [profile.nightly]
        env = { GONE = false, WHERE = "{env:PASSED_PLACE:-nowhere}" }

        [[rule]]
        files = ["test_é"]
        env = { LAYERS = "rule" }
        variants = [
          { name = "" },
          { name = "own", env = { LAYERS = "variant" } },
          { name = "never", when = { os = "plan9" } },
        ]

        [[rule]]
        tests = ["test_é.py::test_apart"]
        env = { PART = "apart" }

        [[job]]
        name = "says-hello"
        command = ["{python}", "-c", "import sys; assert sys.argv[1:] == ['{{', '-q']", "{{", "{args}"]
        """,
    )
    project.write(
        "mes tests/test_é.py",
        """
        import os

        def show():
            assert False, "|".join(os.environ.get(name, "-") for name in ("LAYERS", "GONE", "WHERE", "PART"))

        def test_main():
            show()

        def test_apart():
            show()
        """,
    )
    run = project.run(
        "--config", "ci/coord.toml", "--profile", "nightly", "--", "-q", env={"PASSED_PLACE": "here"}
    )
    run.out = project.root / "ci/report"
    seen = {
        name: re.search(r"\S+\|\S+", case.message)[0]
        for (_, name), case in run.cases.items()
        if case.outcome == "failed"
    }
    assert seen == {
        "test_main": "rule|-|here|-",
        "test_apart": "rule|-|here|apart",
        "test_main@own": "variant|-|here|-",
        "test_apart@own": "variant|-|here|apart",
    }
    assert run.outcomes["says-hello"] == "passed"
    assert {outcome for name, outcome in run.outcomes.items() if name.endswith("@never")} == {"skipped"}


def test_a_variant_for_each_architecture_runs_on_that_one(project):
    project.write("coord.toml", '[suite]\neach = "arch"')
    project.write("test_a.py", "import os\ndef test_gpu(): assert False, 'on ' + os.environ['COORD_GPUS']")
    run = project.run(*amd_machine(project.home, 2, ["gfx942", "gfx90a"]))
    assert set(run.outcomes) == {"test_gpu@gfx942", "test_gpu@gfx90a"}
    assert "on 0" in run.case("test_gpu@gfx942").message
    assert "on 1" in run.case("test_gpu@gfx90a").message


def test_list_shows_needs_and_explains_a_file(project):
    project.write(
        "coord.toml", '[suite]\nexclude = ["test_b"]\n[[rule]]\nfiles = ["test_a"]\nlocks = ["port"]'
    )
    for name in ("test_a.py", "test_b.py", "helper.py"):
        project.write(name, "")
    listing = project.coord("list").output
    assert re.search(r"test_a\.py.*lock port", listing)
    assert "test_b" not in listing
    assert 'locks = ["port"]  (coord.toml:5)' in project.coord("list", "--explain", "test_a.py").output
    assert "pytest does not collect it" in project.coord("list", "--explain", "helper.py").output


def test_each_part_of_a_file_has_its_own_name_for_an_import_error(project):
    project.write("coord.toml", '[[rule]]\nk = "serial"\nexclusive = "node"\n')
    project.write("test_a.py", "raise ImportError")

    assert project.run().outcomes == {"test_a": "error", "test_a[part 1]": "error"}


def test_every_command_finds_the_state_folder_of_the_run_table(project):
    project.write("coord.toml", '[run]\nstate = "kept"\n')
    project.write("test_a.py", "def test_a(): pass")
    assert project.run().code == 0

    assert "kept/runs/" in project.coord("report").output
    assert "test_a.py" in project.coord("history").output
    assert "passed on" in project.coord("repro", "test_a.py::test_a").output
    assert f"no unfinished run in {project.root}/kept" in project.coord("resume").output
