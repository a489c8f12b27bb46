"""Spreading one file over several slots."""

import pytest
from harness.suites import notes, write_helpers

# Each process holds at its first test until the other has one too, so the run can end only by a split.
MEETING = """
    import os, pytest
    from helpers import SCRATCH, gate, note

    @pytest.fixture(scope="module", autouse=True)
    def meet():
        if note("met") == 2:
            (SCRATCH / "both").touch()
        gate("both")
"""
AWKWARD_IDS = '["a b", "::1", "x]y[", "größe", "\'", "-k", "f", "g"]'


@pytest.fixture
def splitting(project):
    write_helpers(project)
    project.write("coord.toml", '[suite]\nsplit_over = "0.1s"')
    return project


@pytest.mark.parametrize("history", ["none", "known"])
def test_an_idle_slot_takes_the_tail_and_each_test_runs_once(splitting, history):
    body = f"""
    @pytest.mark.parametrize("value", {AWKWARD_IDS})
    def test_each(value):
        note("ran")
    """
    splitting.write("test_a.py", MEETING + body)
    times = ["--history", splitting.write("times.json", '{"test_a": 1000}')] if history == "known" else []
    run = splitting.run("-j", 2, *times)
    assert list(run.outcomes.values()) == ["passed"] * 8
    assert len(notes(splitting, "ran")) == 8
    assert len(set(notes(splitting, "ran"))) >= 2


def test_a_replay_has_the_tests_that_ran_again_only_for_a_failures_sake(splitting):
    body = """
    @pytest.mark.parametrize("number", range(8))
    def test_each(number):
        assert number < 7
    """
    splitting.write("test_a.py", MEETING + body)
    assert "behind" in [line.get("purpose") for line in splitting.run("-j", 2).results]
    assert "1 failed, 7 passed" in splitting.coord("repro", "test_a.py::test_each[7]", "--replay").output


def test_a_file_split_by_class_keeps_each_class_in_one_process(splitting):
    splitting.write("coord.toml", '[suite]\nsplit_over = "0.1s"\nsplit = "class"')
    method = """
    class Test{0}:
        @pytest.mark.parametrize("n", range({1}))
        def test_{0}(self, n):
            note("{0}")
    """
    splitting.write("test_a.py", MEETING + method.format("Big", 9) + method.format("Small", 3))
    assert splitting.run("-j", 2).code == 0
    assert len(set(notes(splitting, "Big"))) == len(set(notes(splitting, "Small"))) == 1
    assert notes(splitting, "Big")[0] != notes(splitting, "Small")[0]


def test_a_file_whose_ids_change_runs_whole_and_once(splitting):
    splitting.write(
        "test_a.py",
        """
        import os, pytest
        from helpers import gate, note

        @pytest.mark.parametrize("value", [f"{os.getpid()}-{n}" for n in range(8)])
        def test_each(value):
            gate("open")
            note("ran")
        """,
    )
    run = splitting.start("run", "-j", 2)
    run.wait_for_output("it is not split")
    (splitting.scratch / "open").touch()
    assert list(run.outcomes.values()) == ["passed"] * 8
    assert len(set(notes(splitting, "ran"))) == 1
