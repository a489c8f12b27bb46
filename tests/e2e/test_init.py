"""`coord init` writes a first coord.toml."""

import re


def test_it_counts_the_files_names_a_broken_one_and_writes_nothing_else(project):
    project.write("test_a.py", "def test_a(): pass")
    project.write("test_b.py", "import no_such_package")
    before = set(project.root.iterdir())

    run = project.coord("init")

    assert run.code == 0 and "1 file could not be imported, such as test_b.py" in run.output
    assert set(project.root.iterdir()) - before == {project.root / "coord.toml"}
    assert "finds 2 files" in (project.root / "coord.toml").read_text()
    assert project.run().outcomes == {"test_a": "passed", "test_b": "error"}


def test_nothing_is_overwritten(project):
    config = project.write("coord.toml", "# mine")
    run = project.coord("init")
    assert run.code == 2 and "already" in run.output
    assert "[suite]" in project.coord("init", "--print", "--no-measure").output
    assert config.read_text() == "# mine"


def test_the_commented_examples_are_valid(project):
    project.write("distributed/test_a.py", "def test_a(): pass")
    text = project.coord("init", "--print", "--no-measure").output
    project.write("coord.toml", re.sub(r"^# (\w+ =|\[\[)", r"\1", text, flags=re.M))
    assert "gpus = " in project.coord("list", "--explain", "distributed/test_a.py").output


def test_a_python_that_cannot_collect_is_named_and_nothing_is_written(project):
    project.write("conftest.py", "import no_such_package")
    for arguments, message in [
        ([], "No module named 'no_such_package'"),
        (["--python", "no-python"], "no-python"),
    ]:
        run = project.coord("init", *arguments)
        assert run.code == 2 and message in run.output and run.output.count("\n") == 1
    assert not (project.root / "coord.toml").exists()
