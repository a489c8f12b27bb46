"""Choosing and ordering tests from the command line."""

import subprocess


def write_files(project, *names):
    """Each has one test of its own name, which notes its turn."""
    for name in names:
        project.write(
            f"test_{name}.py",
            f"""
            import os

            def test_{name}():
                with open(os.environ["SCRATCH"] + "/order", "a") as order:
                    order.write("{name} ")
                assert os.environ.get("FAIL") != "{name}"
            """,
        )


def test_paths_ids_and_expressions_all_hold_together(project):
    tests = """
        import pytest

        class TestOne:
            @pytest.mark.parametrize("size", ["big", "small", "tiny"])
            def test_sized(self, size): pass

        class TestOneMore:
            def test_more(self): pass

        @pytest.mark.slow
        def test_slow(): pass
        """
    for name in ("test_a.py", "sub/test_b.py", "sub/test_c.py", "test_d.py"):
        project.write(name, tests)
    run = project.run(
        "test_a.py::TestOne",
        "sub",
        "--exclude",
        "sub/test_c",
        "-k",
        "not big",
        "-k",
        "not tiny",
        "-m",
        "not slow",
    )
    assert run.code == 0
    assert set(run.cases) == {
        ("test_a.TestOne", "test_sized[small]"),
        ("sub.test_b.TestOne", "test_sized[small]"),
        ("sub.test_b.TestOneMore", "test_more"),
    }


def test_asking_for_what_is_not_there_is_never_green(project):
    write_files(project, "a")
    assert project.run("-i", "test_b").code == 2
    assert project.run("test_b.py").code == 2
    assert project.run("-k", "a and").code == 2
    assert project.run("--exclude", "test_a").code == 5
    assert project.run("test_a.py::test_b").code == 5


def test_a_mistyped_id_beside_a_good_one_is_an_error(project):
    project.write("test_a.py", "class TestA:\n    def test_one(self): pass")
    run = project.run("test_a.py::TestA", "test_a.py::TestA::test_on")
    assert run.code == 1 and run.outcomes == {"test_one": "passed", "test_a.py::TestA::test_on": "error"}
    assert "matched no test" in run.case("test_a.py::TestA::test_on").message


def test_last_failed_runs_only_the_failed_tests(project):
    write_files(project, "a")
    project.write("test_b.py", "def test_good(): pass\ndef test_bad(): assert False")
    project.write("test_c.py", "import no_such_module")
    assert project.run().code == 1
    project.write("test_c.py", "def test_mended(): pass")
    assert project.run("--last-failed").outcomes == {"test_bad": "failed", "test_mended": "passed"}


def test_the_front_comes_first_then_changes_then_failures(project):
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        subprocess.run(["git", *identity, *words], cwd=project.root, env=project.env, check=True)

    write_files(project, "a", "b", "c", "d", "e")
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Start")
    assert project.run("test_b.py", env={"FAIL": "b"}).code == 1
    (project.scratch / "order").unlink()
    with open(project.root / "test_c.py", "a") as changed:
        changed.write("# edited\n")

    run = project.run(
        "-j", 1, "--changed-first", "HEAD", "--bring-to-front", "test_e", "--bring-to-front", "test_d"
    )
    assert run.code == 0
    assert (project.scratch / "order").read_text() == "e d c b a "
    assert project.run("--changed-first", "no-such-ref").code == 2


def test_shards_follow_the_given_history_and_an_empty_one_is_green(project):
    write_files(project, "a", "b", "c")
    project.write("times.json", '{"test_a.py::test_a": 1, "test_b.py::test_b": 60, "test_c.py::test_c": 2}')
    shards = [
        set(project.run("--shard", f"{index}/2", "--history", "times.json").outcomes) for index in (1, 2)
    ]
    assert shards == [{"test_b"}, {"test_a", "test_c"}]
    empty = project.run("--shard", "4/4")
    assert (empty.code, empty.outcomes) == (0, {})
