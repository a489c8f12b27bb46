"""The user's `addopts` and plugins keep working, and coord stays in control of the run."""

import os
import shutil
import subprocess

import pytest
from harness.project import COORD

ALL_PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": ""}


def configure(project, addopts, *plugins):
    for plugin in plugins:
        pytest.importorskip(plugin)
    project.write("pytest.ini", f"[pytest]\naddopts = {addopts}\n")


def test_xdist_starts_no_workers_and_pytest_writes_nothing_into_the_checkout(project):
    own = "-v -ra --lf --strict-markers --junitxml=own.xml --basetemp=base"
    configure(project, f"{own} -n 2 --dist loadfile", "xdist")
    project.write(
        "test_it.py",
        """
        import sys, pytest
        @pytest.mark.xdist_group("one")
        def test_it(worker_id, tmp_path):
            assert worker_id == "gw0" and "__channelexec__" not in sys.modules
        """,
    )
    before = set(os.listdir(project.root))

    run = project.run("-j", 1, env=ALL_PLUGINS)

    assert run.code == 0 and run.outcomes == {"test_it": "passed"}
    assert set(os.listdir(project.root)) - before <= {".coord", "__pycache__"}


def test_reruns_by_a_plugin_are_earlier_tries_of_one_case(project):
    configure(project, "--reruns 2", "pytest_rerunfailures")
    project.write(
        "test_it.py",
        """
        import itertools
        always, once = itertools.count(1), itertools.count(1)
        def test_always(): raise ValueError(f"try {next(always)}")
        def test_once(): assert next(once) > 1
        """,
    )

    run = project.run(env=ALL_PLUGINS)

    assert run.outcomes == {"test_always": "failed", "test_once": "passed"}
    assert run.case("test_once").earlier == ["flakyFailure"]
    assert run.case("test_always").earlier == ["rerunFailure"] * 2
    assert all(f"ValueError: try {number}" in run.case("test_always").text for number in (1, 2, 3))


def test_a_try_that_failed_and_was_rerun_does_not_hide_a_failed_session(project):
    configure(project, "--reruns 1", "pytest_rerunfailures")
    project.write("conftest.py", "def pytest_sessionfinish(session): session.exitstatus = 1\n")
    project.write("test_it.py", "tries = [True, False]\ndef test_once(): assert tries.pop()\n")

    assert project.run(env=ALL_PLUGINS).outcomes == {"test_once": "passed", "test_it": "error"}


def test_a_failed_subtest_fails_its_test_and_a_passing_retry_clears_it(project):
    if pytest.version_tuple[0] < 9:
        pytest.importorskip("pytest_subtests")
    project.write(
        "test_it.py",
        """
        import os, pytest

        def test_always(subtests):
            for number in (1, 2, 3):
                with subtests.test(number=number):
                    assert number == 2

        def test_once(subtests):
            with subtests.test():
                assert os.listdir(os.environ["SCRATCH"])
            open(os.environ["SCRATCH"] + "/tried", "w").close()

        def test_skips_a_part(subtests):
            with subtests.test():
                pytest.skip("a part")
        """,
    )

    run = project.run("-j", 1, "--retries", 1, env=ALL_PLUGINS)

    assert run.outcomes == {"test_always": "failed", "test_once": "passed", "test_skips_a_part": "passed"}
    assert "number=1" in run.case("test_always").message and "number=3" in run.case("test_always").message
    assert run.case("test_once").earlier == ["flakyFailure"]


def test_pytest_timeout_may_fail_a_test_or_end_its_process(project):
    pytest.importorskip("pytest_timeout")
    project.write(
        "test_it.py",
        """
        import time, pytest
        def test_before(): pass
        @pytest.mark.timeout(0.05, method="signal", func_only=True)
        def test_signal(): time.sleep(1000)
        @pytest.mark.timeout(0.05, method="thread", func_only=True)
        def test_thread(): time.sleep(1000)
        def test_after(): pass
        """,
    )

    run = project.run("-j", 1, env=ALL_PLUGINS)

    assert run.outcomes["test_before"] == run.outcomes["test_after"] == "passed"
    assert "Timeout" in run.case("test_signal").text
    assert run.case("test_thread").type == "crash"


@pytest.mark.parametrize("shuffler", ["conftest", "pytest_randomly"])
def test_a_shuffled_file_still_runs_each_test_once_after_a_crash(project, shuffler):
    if shuffler == "conftest":
        project.write(
            "conftest.py", "import random\ndef pytest_collection_modifyitems(items): random.shuffle(items)\n"
        )
    else:
        pytest.importorskip(shuffler)
    project.write(
        "test_it.py",
        """
        import os, pytest
        @pytest.mark.parametrize("number", range(20))
        def test_it(number):
            open(f"{os.environ['SCRATCH']}/{number}", "x").close()
            if number % 10 == 0:
                os._exit(1)
        """,
    )

    run = project.run("-j", 1, env=ALL_PLUGINS if shuffler != "conftest" else {})

    assert run.outcomes == {
        f"test_it[{number}]": "passed" if number % 10 else "error" for number in range(20)
    }


def test_maxfail_counts_over_the_whole_run(project):
    configure(project, "--maxfail 2")
    for name in "ab":
        project.write(
            f"test_{name}.py",
            """
            import os, time
            def test_fails():
                while not os.listdir(os.environ["SCRATCH"]):
                    time.sleep(0.01)
                assert False
            """,
        )
    project.write(
        "test_z.py",
        """
        import os, time
        def test_waits():
            os.mkdir(os.environ["SCRATCH"] + "/waiting")
            time.sleep(1000)
        """,
    )

    run = project.run("-j", 3)

    assert run.code == 1
    assert sorted(case.outcome for case in run.cases.values()) == ["failed", "failed", "skipped"]


def test_a_read_only_checkout_works(project):
    project.write("pytest.ini", "[pytest]\nfilterwarnings = error\n")
    project.write("conftest.py", "")
    project.write(
        "test_it.py",
        """
        import os
        def test_it(tmp_path, cache):
            assert not os.access(".", os.W_OK)
            cache.set("key", 1)
            assert cache.get("key", None) == 1
        """,
    )
    # Without these capabilities, root too must heed permissions.
    as_user = (
        ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.getuid() == 0 else []
    )
    if as_user and (not shutil.which("setpriv") or subprocess.run([*as_user, "true"]).returncode != 0):
        pytest.skip("root cannot give up its right to write here")
    project.root.chmod(0o555)

    run = project.spawn(
        *as_user, COORD, "run", "--state", project.home / "state", "--out", project.home / "out"
    )

    assert run.code == 0 and run.outcomes == {"test_it": "passed"}
