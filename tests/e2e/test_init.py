"""`coord init` writes a first coord.toml."""

import json
import re


def test_slow_imports_are_preloaded_unless_the_suite_configures_them_first(project):
    for name in ("slow_library", "loaded_by_name", "configured"):
        (project.scratch / f"{name}.py").write_text("import time\ntime.sleep(0.1)\n")
    project.write("own_package.py", "import time, slow_library\ntime.sleep(0.1)")
    project.write(
        "test_a.py",
        """
        import importlib, own_package
        importlib.import_module("loaded_by_name")
        def test_a(): pass
        """,
    )
    project.write("test_b.py", "import os\nos.environ['MODE'] = '1'\nimport configured\ndef test_b(): pass")
    env = {"PYTHONPATH": str(project.scratch)}
    before = set(project.root.iterdir())

    assert project.coord("init", env=env).code == 0
    text = (project.root / "coord.toml").read_text()
    assert set(project.root.iterdir()) - before == {project.root / "coord.toml"}
    preload = set(json.loads(re.search(r"^preload = (.*)", text, re.M)[1]))
    assert {"slow_library", "loaded_by_name"} <= preload and not {"own_package", "configured"} & preload
    assert re.search(r"# Left out, .* configured \d", text) and "finds 2 files" in text
    assert project.run(env=env).outcomes == {"test_a": "passed", "test_b": "passed"}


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
