"""The plugins of the manual's table, on two files and two slots. `./dev test` fetches them."""

import json

import pytest
from harness.plain import coord_outcomes, plain_outcomes


def use(project, module, plugin, settings="", addopts=""):
    pytest.importorskip(module)
    project.write("pytest.ini", f"[pytest]\naddopts = -p {plugin} {addopts}\n{settings}")


def write_files(project, text):
    for name in "ab":
        project.write(f"test_{name}.py", text.replace("FILE", name))


def agreeing_outcomes(project):
    run = project.run("-j", 2)
    assert coord_outcomes(run) == plain_outcomes(project)
    return run.outcomes


def test_asyncio(project):
    use(project, "pytest_asyncio", "asyncio", "asyncio_mode = auto")
    write_files(
        project, "import asyncio\nasync def test_FILE(): assert await asyncio.sleep(0, 'FILE') == 'a'"
    )

    assert agreeing_outcomes(project) == {"test_a": "passed", "test_b": "failed"}


def test_mock(project):
    use(project, "pytest_mock", "pytest_mock")
    write_files(
        project,
        """
        import json, os
        def test_FILE(mocker):
            write, dumps = mocker.patch("os.write"), mocker.patch("json.dumps")
            json.dumps("FILE")
            dumps.assert_called_once_with("a")
        """,
    )

    assert agreeing_outcomes(project) == {"test_a": "passed", "test_b": "failed"}


def test_hypothesis_is_imported_only_by_the_files_that_use_it(project):
    use(project, "hypothesis", "_hypothesis_pytestplugin")
    project.write(
        "conftest.py",
        """
        import os, sys
        def pytest_unconfigure():
            if "hypothesis" in sys.modules:
                os.mkdir(os.path.join(os.environ["SCRATCH"], "imported-" + str(os.getpid())))
        """,
    )
    project.write("test_a.py", "def test_a(): pass")
    project.write(
        "test_b.py",
        """
        from hypothesis import given, strategies
        @given(strategies.none())
        def test_b(value): assert value
        """,
    )

    run = project.run("-j", 2, "--retries", 0)

    assert run.outcomes == {"test_a": "passed", "test_b": "failed"}
    assert len(list(project.scratch.glob("imported-*"))) == 1
    assert coord_outcomes(run) == plain_outcomes(project)


def test_env(project):
    use(project, "pytest_env", "env", "env = MODE=exact")
    project.write("library.py", "import os\nmode = os.getenv('MODE')")
    write_files(project, "import library\ndef test_FILE(): assert library.mode == 'exact'")

    assert project.run("-j", 2, "--preload", "library").outcomes == {"test_a": "passed", "test_b": "passed"}


def test_django_gives_each_worker_its_own_database(project):
    use(project, "pytest_django", "django", "DJANGO_SETTINGS_MODULE = options", addopts="-p xdist")
    project.write(
        "options.py",
        "DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3', 'TEST': {'NAME': 'trial'}}}",
    )
    write_files(
        project,
        """
        import os, time
        from django.db import connection
        def test_FILE(db):
            os.mkdir(os.environ["SCRATCH"] + "/" + connection.settings_dict["NAME"])
            while len(os.listdir(os.environ["SCRATCH"])) < 2:
                time.sleep(0.01)
        """,
    )

    assert project.run("-j", 2).outcomes == {"test_a": "passed", "test_b": "passed"}


@pytest.mark.parametrize(("tested", "code"), [("FILE", 0), ("a", 1)])
def test_cov_holds_its_floor_over_all_files(project, tested, code):
    use(project, "pytest_cov", "pytest_cov", addopts="--cov=library --cov-fail-under=100")
    project.write("library.py", "def a():\n    return 1\ndef b():\n    return 2")
    write_files(project, f"import library\ndef test_FILE(): library.{tested}()")

    for slots in (1, 2):
        assert project.run("-j", slots).code == code


def test_html_holds_every_test_also_after_a_retry(project):
    use(project, "pytest_html", "html -p html_fixtures -p metadata", addopts="--html=own.html")
    write_files(project, "def test_FILE(): assert 'FILE' == 'a'")

    assert project.run("-j", 2, "--retries", 1).code == 1
    page = (project.root / "own.html").read_text()
    assert "test_a.py::test_a" in page and "test_b.py::test_b" in page


def test_split_takes_its_group_from_all_files(project):
    use(project, "pytest_split", "pytest-split", addopts="--splits 2 --group 2")
    write_files(project, "def test_FILE1(): pass\ndef test_FILE2(): pass")

    assert agreeing_outcomes(project) == {"test_b1": "passed", "test_b2": "passed"}


def test_split_stores_the_time_of_every_test(project):
    use(project, "pytest_split", "pytest-split", addopts="--store-durations --clean-durations")
    write_files(project, "def test_FILE(): pass")

    assert project.run("-j", 2).code == 0
    assert len(json.loads((project.root / ".test_durations").read_text())) == 2


def test_benchmark_fails_the_run_over_a_regression(project):
    use(project, "pytest_benchmark", "benchmark")
    # The benchmark reads a clock that only it moves.
    project.write(
        "clock.py", "import itertools, os\nnow = itertools.count(0, int(os.environ['COST'])).__next__"
    )
    write_files(
        project,
        """
        import clock, pytest
        @pytest.mark.benchmark(timer=clock.now)
        def test_FILE(benchmark): benchmark.pedantic(int, rounds=3)
        """,
    )
    assert project.run("-j", 2, "--", "--benchmark-save=old", env={"COST": "1"}).code == 0

    compare = ["-j", 2, "--", "--benchmark-compare", "--benchmark-compare-fail=min:50%"]
    assert project.run(*compare, env={"COST": "1"}).code == 0
    assert project.run(*compare, env={"COST": "2"}).code == 1


def test_syrupy_keeps_the_snapshots_of_other_tests_and_finds_unused_ones(project):
    use(project, "syrupy", "syrupy")
    write_files(
        project, "def test_one(snapshot): assert snapshot == 1\ndef test_two(snapshot): assert snapshot == 2"
    )
    stored = project.root / "__snapshots__/test_a.ambr"
    assert project.run("-j", 2, "--", "--snapshot-update").code == 0
    whole = stored.read_text()

    for selection in (["-k", "one"], ["test_a.py::test_one"]):
        assert project.run(*selection).code == 0
        assert project.run(*selection, "--", "--snapshot-update").code == 0
        assert stored.read_text() == whole and "test_two" in whole

    project.write("test_a.py", "def test_one(snapshot): assert snapshot == 1")
    assert project.run("-j", 2).code == 1


def test_dependency_reaches_across_files(project):
    use(project, "pytest_dependency", "dependency")
    project.write("test_a.py", "import pytest\n@pytest.mark.dependency()\ndef test_a(): pass")
    project.write(
        "test_b.py",
        """
        import pytest
        @pytest.mark.dependency(depends=["test_a.py::test_a"], scope="session")
        def test_b(): assert False
        """,
    )

    assert agreeing_outcomes(project) == {"test_a": "passed", "test_b": "failed"}


def test_order_sorts_the_tests_of_all_files(project):
    use(project, "pytest_order", "pytest_order")
    project.write(
        "test_a.py", "import os, pytest\n@pytest.mark.order(2)\ndef test_a(): assert os.getenv('B')"
    )
    project.write(
        "test_b.py", "import os, pytest\n@pytest.mark.order(1)\ndef test_b(): os.environ['B'] = '1'"
    )

    assert agreeing_outcomes(project) == {"test_a": "passed", "test_b": "passed"}


def test_dependency_reaches_across_files_from_a_running_fixture(project):
    use(project, "pytest_dependency", "dependency")
    project.write(
        "conftest.py",
        """
        import pytest, pytest_dependency
        @pytest.fixture
        def exported(request): pytest_dependency.depends(request, ["export"], scope="session")
        """,
    )
    project.write("test_a.py", "import pytest\n@pytest.mark.dependency(name='export')\ndef test_a(): pass")
    project.write("test_b.py", "def test_b(exported): assert False")

    assert agreeing_outcomes(project) == {"test_a": "passed", "test_b": "failed"}


@pytest.mark.parametrize("key", ['isolate = "test"', 'env = { MODE = "other" }'])
def test_dependency_that_a_rule_breaks_is_refused(project, key):
    use(project, "pytest_dependency", "dependency")
    project.write("coord.toml", f'[[rule]]\nfiles = ["test_b.py"]\n{key}')
    project.write("test_a.py", "import pytest\n@pytest.mark.dependency()\ndef test_a(): pass")
    mark = "@pytest.mark.dependency(depends=['test_a.py::test_a'], scope='session')"
    project.write("test_b.py", f"import pytest\n{mark}\ndef test_b(): assert False")

    run = project.run("-j", 2)

    assert run.code == 2 and "depends on test_a.py::test_a" in run.output


def test_cov_without_a_source_does_not_measure_the_worker(project):
    use(project, "pytest_cov", "pytest_cov", addopts="--cov --cov-report=xml")
    write_files(project, "def test_FILE(): pass")

    assert project.run("-j", 2).code == 0
    report = (project.root / "coverage.xml").read_text()
    assert "test_b.py" in report and "coord_worker" not in report


def test_syrupy_finds_the_snapshots_of_a_file_that_takes_none_any_more(project):
    use(project, "syrupy", "syrupy")
    write_files(project, "def test_one(snapshot): assert snapshot == 1")
    assert "in one process" in project.run("-j", 2, "--", "--snapshot-update").output

    project.write("test_a.py", "def test_one(): pass")
    run = project.run("-j", 2)

    assert run.code == 1 and "test_a.ambr" in run.output
