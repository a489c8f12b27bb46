"""Tests are chosen by their ids, inside the worker, whatever those look like."""


def test_awkward_ids_can_be_run_again(project):
    project.write(
        "test_ids.py",
        """
        import os, pathlib, pytest

        @pytest.mark.parametrize("text", ["a b", "::1", "x]y[", "é", "long" * 20_000])
        def test_fails_once(text):
            note = pathlib.Path(os.environ["SCRATCH"], text[:9])
            if not note.exists():
                note.touch()
                assert False
        """,
    )

    run = project.run("-j", 1, "--retries", 1)

    assert run.code == 0
    assert [case.earlier for case in run.cases.values()] == [["flakyFailure"]] * 5


def test_the_rest_of_a_file_need_not_fit_on_a_command_line(project):
    project.write(
        "test_many.py",
        """
        import os, pytest
        def test_crashes(): os._exit(1)
        @pytest.mark.parametrize("text", [f"{number:04000}" for number in range(600)])
        def test_long(text): pass
        """,
    )

    run = project.run("-j", 1)

    assert sorted(run.outcomes.values()) == ["error"] + ["passed"] * 600


def test_ids_that_change_between_processes_are_errors_and_never_dropped(project):
    project.write(
        "test_moving.py",
        """
        import os, uuid, pytest
        def test_crashes(): os._exit(1)
        @pytest.mark.parametrize("text", [uuid.uuid4().hex])
        def test_random(text): pass
        @pytest.mark.parametrize("text", {"red", "green", "blue"})
        def test_set(text): pass
        """,
    )

    run = project.run("-j", 1)

    (random,) = [name for name in run.outcomes if name.startswith("test_random")]
    assert run.case(random).type == "not-run"
    assert [run.outcomes[f"test_set[{colour}]"] for colour in ("red", "green", "blue")] == ["passed"] * 3


def test_an_id_that_occurs_twice_gives_two_cases(project):
    project.write("conftest.py", "def pytest_collection_modifyitems(items): items.extend(list(items))\n")
    project.write(
        "test_twice.py", "runs = []\ndef test_it():\n    runs.append(1)\n    assert len(runs) == 1\n"
    )

    assert project.run().outcomes == {"test_it": "passed", "test_it[2]": "failed"}


def test_keyword_expressions_hold_together_and_replace_the_one_in_addopts(project):
    project.write("pytest.ini", "[pytest]\naddopts = -k 'not red'\nmarkers = slow\n")
    project.write(
        "test_it.py",
        """
        import pytest
        def test_red_apple(): pass
        def test_green_apple(): pass
        def test_blue_apple(): pass
        def test_green_pear(): pass
        @pytest.mark.slow
        def test_slow_apple(): pass
        """,
    )

    run = project.run("-k", "apple", "-m", "not slow", "--", "-k", "not blue")

    assert run.outcomes == {"test_red_apple": "passed", "test_green_apple": "passed"}


def test_a_mark_expression_replaces_the_one_in_addopts(project):
    project.write("pytest.ini", "[pytest]\naddopts = -m 'not slow'\nmarkers = slow\n")
    project.write(
        "test_it.py",
        """
        import pytest
        def test_quick(): pass
        @pytest.mark.slow
        def test_slow(pytestconfig): assert pytestconfig.option.markexpr == "slow"
        """,
    )

    assert project.run("-m", "slow").outcomes == {"test_slow": "passed"}
    assert project.coord("repro", "test_it.py::test_slow").code == 0


def test_a_skipped_test_sets_nothing_up_and_breaks_no_fixture(project):
    project.write("coord.toml", '[[skip]]\ntests = ["test_it.py::test_fs", "*::test_z*"]\nreason = "leaks"\n')
    project.write(
        "test_it.py",
        """
        import os, pytest

        @pytest.fixture(scope="module", autouse=True)
        def server():
            with open(os.environ["SCRATCH"] + "/events", "a") as note:
                note.write("up ")
                yield
                note.write("down")

        def test_first(): pass
        @pytest.mark.parametrize("number", [1])
        def test_fs(number): assert False
        def test_fsdp(): pass
        def test_zebra(): assert False
        """,
    )

    run = project.run("-j", 1)

    assert run.outcomes == {
        "test_first": "passed",
        "test_fs[1]": "skipped",
        "test_fsdp": "passed",
        "test_zebra": "skipped",
    }
    assert (project.scratch / "events").read_text() == "up down"
