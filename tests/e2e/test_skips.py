"""[[skip]] entries and their lists."""

import json

from harness.gpus import amd_machine


def write_skipping_suite(project):
    project.write(
        "coord.toml",
        """
        [[skip]]
        name = "known"
        tests = ["test_fs", "test_a.py::test_gone"]
        when = { package = { pytest = ">=7" }, python = ">=3.9" }
        reason = "leaks <memory>"

        [[skip]]
        tests = ["test_a.py::test_fsdp"]
        when = { package = { pytest = "<7" } }

        [[skip]]
        files = ["test_b.py"]
        reason = "cannot be imported"
        """,
    )
    project.write("test_a.py", "def test_fs(): assert False\ndef test_fsdp(): pass")
    project.write("test_b.py", "raise SystemError")


def test_skips_match_exactly_and_a_skipped_file_is_never_imported(project):
    write_skipping_suite(project)
    run = project.run()
    assert run.code == 0
    assert run.outcomes == {"test_fs": "skipped", "test_fsdp": "passed", "test_b": "skipped"}
    assert run.case("test_fs").message == "leaks <memory>"
    assert run.case("test_b").message == "cannot be imported"
    assert "coord.toml:3: 1 skip matched no test of this run: test_a.py::test_gone" in run.output


def test_skips_can_be_inverted_or_ignored(project):
    write_skipping_suite(project)
    assert project.run("--only-skipped").outcomes == {"test_fs": "failed", "test_b": "error"}
    assert project.run("--no-skips=known").outcomes == {
        "test_fs": "failed",
        "test_fsdp": "passed",
        "test_b": "skipped",
    }


def test_lists_hold_on_their_platforms(project):
    project.write(
        "coord.toml",
        """
        [[skip]]
        from = "disabled.json"
        platforms = { rocm = { vendor = "amd" }, xpu = { vendor = "intel" } }

        [[skip]]
        from = "mes listes/à sauter.txt"
        """,
    )
    disabled = {
        "test_conv (__main__.TestNN)": ["1", "https://example.org/1", ["rocm"]],
        "test_pool (__main__.TestNN)": ["2", "https://example.org/2", ["xpu", "mac"]],
    }
    project.write("disabled.json", json.dumps(disabled))
    project.write("mes listes/à sauter.txt", "").write_bytes("\ufefftest_nn.py::test_é[*]\r\n".encode())
    project.write(
        "test_nn.py",
        """
        import pytest

        class TestNNCUDA:
            def test_conv_cuda_float32(self): pass
            def test_conv_transposed(self): pass
            def test_pool(self): pass

        @pytest.mark.parametrize("operator", "*+")
        def test_é(operator): pass
        """,
    )
    run = project.run(*amd_machine(project.home, 1))
    assert run.outcomes == {
        "test_conv_cuda_float32": "skipped",
        "test_conv_transposed": "passed",
        "test_pool": "passed",
        "test_é[*]": "skipped",
        "test_é[+]": "passed",
    }
    assert "https://example.org/1" in run.case("test_conv_cuda_float32").message


def test_a_skipped_file_needs_no_agent_that_it_fits(project):
    project.write("coord.toml", '[suite]\ngpus = 8\n[[skip]]\nfiles = ["test_a.py"]\nreason = "too big"\n')
    project.write("test_a.py", "def test_a(): pass")

    run = project.run(*amd_machine(project.home, 2))

    assert run.code == 0
    assert (run.case("test_a").outcome, run.case("test_a").message) == ("skipped", "too big")


def test_wildcards_hold_wherever_they_stand_in_a_long_list(project):
    wanted = ["test_head*", "*_tail", "*mid*dle*", "Test*::test_in_class", "test_each[*-b]"]
    project.write("skips.txt", "\n".join([*(f"test_other{number}_*" for number in range(2000)), *wanted]))
    project.write("coord.toml", '[[skip]]\nfrom = "skips.txt"')
    project.write(
        "test_a.py",
        """
        import pytest
        def test_head_1(): pass
        def test_the_tail(): pass
        def test_the_tail_end(): pass
        def test_mid_and_dle(): pass
        def test_dle_and_mid(): pass
        def test_other1999_x(): pass
        def test_other2000_x(): pass
        class TestA:
            def test_in_class(self): pass
        @pytest.mark.parametrize("word", ["a-b", "b-a"])
        def test_each(word): pass
        """,
    )
    outcomes = project.run().outcomes
    assert len(outcomes) == 10
    ran = {name for name, outcome in outcomes.items() if outcome != "skipped"}
    assert ran == {"test_the_tail_end", "test_dle_and_mid", "test_other2000_x", "test_each[b-a]"}
