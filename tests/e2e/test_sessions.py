"""Plugins and conftest.py files see a true pytest session, and what they make of it counts."""

import json
import os

import pytest
from harness.plain import coord_outcomes, plain_outcomes
from harness.suites import notes, write_helpers

XDIST = ["--", "-p", "xdist"]


def write_two_files(project, body="def test_{0}(): note('{0}')"):
    write_helpers(project)
    for name in "ab":
        project.write(f"test_{name}.py", "import pytest\nfrom helpers import *\n" + body.format(name))


def test_the_terminal_reporter_counts_and_its_text_is_in_the_log(project):
    project.write(
        "conftest.py",
        """
        def pytest_terminal_summary(terminalreporter):
            terminalreporter.line(f"{len(terminalreporter.stats['skipped'])} were left out")
        """,
    )
    project.write("test_a.py", "import pytest\ndef test_a(): pytest.skip()\ndef test_b(): assert False")

    run = project.run()

    (log,) = {line["log"] for line in run.results if "log" in line}
    assert "1 were left out" in (run.out / log).read_text()


@pytest.mark.parametrize(
    "verdict",
    ["session.exitstatus = 1", "pytest.exit('too few', returncode=3)", "raise RuntimeError('too few')"],
)
def test_a_conftest_that_judges_the_session_sees_the_tests_of_all_files(project, verdict):
    write_two_files(project, "def test_in_{0}(): pytest.skip()")
    project.write(
        "conftest.py",
        f"""
        import pytest
        def pytest_sessionfinish(session):
            if len(session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped", ())) > 1:
                {verdict}
        """,
    )

    run = project.run("-j", 2)

    assert run.code == 1 and run.outcomes["test_in_b"] == "skipped"
    assert "in one process with 1 other file" in run.output
    assert project.run("test_a.py").code == 0

    project.write("coord.toml", '[suite]\nsession = "file"')
    assert project.run("-j", 2).code == 0


def test_the_files_of_one_session_keep_their_own_names_in_reports(project):
    write_two_files(project, "@pytest.mark.xdist_group('db')\ndef test_{0}(): assert '{0}' == 'a'")

    run = project.run("-j", 2)

    files = {line["id"]: line["file"] for line in run.results if line["kind"] == "test"}
    assert files == {"test_a.py::test_a": "test_a.py", "test_b.py::test_b": "test_b.py"}
    assert 'testsuite name="test_b.py"' in (run.out / "junit.xml").read_text()
    assert "1 failed" in project.coord("repro", "test_b.py::test_b").output
    assert project.run("--last-failed").outcomes == {"test_b": "failed"}


def test_a_retry_does_not_clear_what_a_plugin_has_against_the_session(project):
    write_helpers(project)
    # Written so that coord does not foresee it, and so retries.
    guard = "def pytest_sessionfinish(session): vars(session).update(exitstatus=session.testscollected - 1)"
    (project.scratch / "guard.py").write_text(guard)
    project.write(
        "test_a.py", "from helpers import *\ndef test_one(): pass\ndef test_two(): assert note('x') > 1"
    )

    run = project.run("--retries", 1, "--", "-p", "guard", env={"PYTHONPATH": str(project.scratch)})

    assert run.code == 1 and run.outcomes == {"test_one": "passed", "test_two": "passed", "test_a": "error"}


@pytest.mark.parametrize("selection", [["-k", "kept"], ["test_a.py::test_kept"]])
def test_part_of_a_file_is_collected_whole_and_then_deselected(project, selection):
    project.write(
        "conftest.py",
        """
        import json, os
        seen = {"collected": [], "deselected": []}
        def pytest_itemcollected(item): seen["collected"].append(item.name)
        def pytest_deselected(items): seen["deselected"] += [item.name for item in items]
        def pytest_runtest_call(): json.dump(seen, open(os.environ["SCRATCH"] + "/seen", "w"))
        """,
    )
    project.write("test_a.py", "def test_kept(): pass\ndef test_other(): pass")

    assert project.run(*selection).outcomes == {"test_kept": "passed"}
    seen = json.loads((project.scratch / "seen").read_text())
    assert seen == {"collected": ["test_kept", "test_other"], "deselected": ["test_other"]}


@pytest.mark.parametrize("option", ["--pdb", "--collect-only", "--setup-only"])
def test_an_option_that_no_worker_can_honour_is_refused_by_name(project, option):
    project.write("pytest.ini", f"[pytest]\naddopts = {option}")
    project.write("test_a.py", "def test_a(): assert False")

    run = project.run()

    assert run.code == 2 and option in run.output


def test_workers_that_run_at_once_differ_as_xdist_workers_do(project):
    pytest.importorskip("xdist")
    write_two_files(
        project,
        """
def test_{0}(worker_id, testrun_uid):
    assert worker_id == os.environ["PYTEST_XDIST_WORKER"] and os.environ["PYTEST_XDIST_WORKER_COUNT"] == "2"
    (SCRATCH / worker_id).write_text(testrun_uid)
    gate("gw0"), gate("gw1")
""",
    )

    assert project.run("-j", 2, *XDIST).code == 0
    assert (project.scratch / "gw0").read_text() == (project.scratch / "gw1").read_text()


def test_an_xdist_group_shares_one_process_across_files_and_agents(project):
    write_two_files(project, "@pytest.mark.xdist_group('db')\ndef test_{0}(): note('db')")
    project.write("test_c.py", "from helpers import *\ndef test_c(): note('free')")

    run = project.run("--nodes", 2, "--launcher", "local")

    assert run.code == 0 and len(run.cases) == 3
    assert len(notes(project, "db")) == 2 and len(set(notes(project, "db"))) == 1
    assert notes(project, "free")[0] not in notes(project, "db")


def test_an_option_of_a_sibling_conftest_is_known(project):
    project.write("gpu/conftest.py", "def pytest_addoption(parser): parser.addoption('--depth', type=int)")
    project.write("gpu/test_a.py", "def test_a(): pass")
    project.write("cpu/test_b.py", "def test_b(pytestconfig): assert pytestconfig.getoption('depth') == 3")

    assert project.run("gpu", "cpu", "--", "--depth=3").outcomes == {"test_a": "passed", "test_b": "passed"}


@pytest.mark.parametrize("wrong", ["test_a.py::test_typo", "test_a.py::test_a[1]", "test_a.py::TestNone"])
def test_an_id_that_matches_nothing_is_red_beside_one_that_matches(project, wrong):
    project.write("test_a.py", "def test_a(): pass")

    run = project.run("test_a.py::test_a", wrong)

    assert run.code == 1 and wrong in run.output


@pytest.mark.parametrize("locale", ["C.UTF-8", "C"])
def test_odd_paths_run_as_in_plain_pytest(project, locale):
    for path in ("v[1]/test_a.py", "test_b[x].py", "größe/test_ü.py"):
        project.write(path, "def test_it(): pass")
    project.write("pytest.ini", "[pytest]\naddopts = -p no:cacheprovider")  # It cannot store such names.
    env = {"LANG": locale, "LC_ALL": locale, "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    run = project.run(env=env)

    assert run.code == 0 and coord_outcomes(run) == plain_outcomes(project)


def test_installed_packages_keep_their_module_names(project):
    for module in ("one", "two"):
        path = project.scratch / "shipped" / f"test_{module}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text("def test_same(): pass")
    (project.scratch / "shipped/__init__.py").touch()
    env, arguments = {"PYTHONPATH": str(project.scratch)}, ["--pyargs", "shipped"]

    run = project.run("--", *arguments, env=env)

    assert len(run.cases) == 2 and coord_outcomes(run) == plain_outcomes(project, *arguments, env=env)


def test_tmp_path_is_no_longer_than_in_plain_pytest(project):
    project.write(
        "test_a.py",
        """
        import os
        def test_a(tmp_path): print(len(str(tmp_path)), file=open(os.environ["SCRATCH"] + "/lengths", "a"))
        """,
    )

    plain_outcomes(project)
    project.run()

    plain, ours = map(int, (project.scratch / "lengths").read_text().split())
    assert ours <= plain


def test_the_x_of_a_rule_stops_only_its_files(project):
    project.write("coord.toml", '[[rule]]\nfiles = ["test_a.py"]\nargs = ["-x"]')
    for name in "ab":
        project.write(f"test_{name}.py", "".join(f"def test_{name}{n}(): assert False\n" for n in range(2)))

    run = project.run("-j", 1, "--bring-to-front", "test_a.py")

    assert [run.outcomes[name] for name in ("test_a0", "test_b0", "test_b1")] == ["failed"] * 3
    assert run.outcomes["test_a1"] == "skipped"


SKIPS = 'len(session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped", ())) > 1'
GUARD = f"def pytest_sessionfinish(session):\n    if {SKIPS}: session.exitstatus = 1\n"
JUDGES = {
    "helper": {
        "conftest.py": "import checks\ndef pytest_sessionfinish(session): checks.end(session)",
        "checks.py": GUARD.replace("pytest_sessionfinish", "end"),
    },
    "method": {
        "conftest.py": f"""
        class Guard:
            def check(self, session): assert not {SKIPS}
            def pytest_sessionfinish(self, session): self.check(session)
        def pytest_configure(config): config.pluginmanager.register(Guard())
        """
    },
    "conditional": {
        "conftest.py": f"""
        def pytest_sessionfinish(session):
            session.exitstatus = 1 if {SKIPS} else 0
            print("judged")
        """
    },
    "loop": {
        "conftest.py": f"""
        import pytest
        @pytest.hookimpl(hookwrapper=True)
        def pytest_runtestloop(session):
            yield
            session.testsfailed += {SKIPS}
        """
    },
    "stop": {
        "conftest.py": f"""
        def pytest_runtest_teardown(item):
            session = item.session
            if {SKIPS}: session.shouldfail = "too many skips"
        """
    },
    "sibling": {"z/conftest.py": f"def pytest_sessionfinish(session): assert not {SKIPS}", "z/test_z.py": ""},
    "installed": {
        "conftest.py": "import sys\nsys.path.append('site-packages')\npytest_plugins = 'guard'",
        "site-packages/guard.py": GUARD,
    },
    "count": {"conftest.py": "def pytest_collection_modifyitems(items): assert len(items) < 4"},
}


@pytest.mark.parametrize("files", JUDGES.values(), ids=JUDGES)
def test_a_hook_that_judges_all_files_is_found_however_it_is_written(project, files):
    write_two_files(project, "def test_in_{0}(): pytest.skip()\ndef test_after_{0}(): pass")
    for name, text in files.items():
        project.write(name, text)

    assert project.run("-j", 2).code == 1
    assert project.run("test_a.py").code == 0


def test_a_floor_on_the_number_of_tests_counts_those_of_all_files(project):
    write_two_files(project)
    project.write("conftest.py", "def pytest_collection_finish(session): assert len(session.items) == 2")

    assert project.run("-j", 2).code == 0


def test_a_report_that_a_conftest_writes_has_all_tests(project):
    write_two_files(project)
    project.write(
        "conftest.py",
        "def pytest_sessionfinish(session): print(session.testscollected, file=open('count', 'w'))",
    )

    assert project.run("-j", 2).code == 0
    assert (project.root / "count").read_text() == "2\n"


def test_the_log_file_has_the_lines_of_all_jobs(project):
    write_two_files(project, "import logging\ndef test_{0}(): logging.warning('from {0}')")
    project.write("pytest.ini", "[pytest]\nlog_file = all.log\nlog_file_format = %(message)s")
    log = project.write("all.log", "")
    try:
        os.setxattr(log, "user.probe", b"")
        log.write_text("of an earlier run\n")
    except OSError:
        pass  # Then earlier lines stay.

    assert project.run("-j", 2).code == 0
    assert sorted(log.read_text().splitlines()) == ["from a", "from b"]


@pytest.mark.skipif(pytest.version_tuple < (9, 1), reason="the option is newer")
def test_the_limit_on_warnings_counts_over_all_files(project):
    write_two_files(project, "import warnings\ndef test_{0}(): warnings.warn('{0}')")
    project.write("pytest.ini", "[pytest]\nmax_warnings = 1")

    assert project.run("-j", 2).code == 1
    assert project.run("test_a.py").code == 0


def test_a_mark_of_a_sibling_conftest_is_known(project):
    project.write(
        "gpu/conftest.py", "def pytest_configure(config): config.addinivalue_line('markers', 'big')"
    )
    project.write("gpu/test_a.py", "def test_a(): pass")
    project.write("other/test_b.py", "import pytest\n@pytest.mark.big\ndef test_b(): pass")

    assert project.run("--", "--strict-markers").outcomes == {"test_a": "passed", "test_b": "passed"}


def test_a_broken_conftest_with_no_known_test_below_it_is_not_green(project):
    write_two_files(project)
    project.write("specs/conftest.py", "import collector_of_yaml_files")

    run = project.run()

    assert run.code == 2 and "collector_of_yaml_files" in run.output


def test_an_id_among_the_arguments_for_pytest_is_refused_with_the_way_forward(project):
    write_two_files(project)

    run = project.run("--", "test_a.py::test_a")

    assert run.code == 2 and "before `--`" in run.output


def test_what_is_left_out_in_an_xdist_worker_still_happens(project):
    pytest.importorskip("xdist")
    write_two_files(
        project, "@pytest.mark.skipif('PYTEST_XDIST_WORKER' in os.environ, reason='')\ndef test_{0}(): 1 / 0"
    )

    assert project.run("-j", 2, *XDIST).outcomes == {"test_a": "failed", "test_b": "failed"}

    write_two_files(project)
    project.write(
        "conftest.py", "import os\ndef pytest_sessionfinish(): assert os.getenv('PYTEST_XDIST_WORKER')"
    )
    assert project.run("-j", 2, *XDIST).code == 1


@pytest.mark.parametrize(("path", "code"), [(".", 0), ("sub", 1), ("sub/test_a.py::test_a", 1)])
def test_the_paths_choose_the_ini_file(project, path, code):
    project.write("sub/pytest.ini", "[pytest]\nxfail_strict = true")
    project.write("sub/test_a.py", "import pytest\n@pytest.mark.xfail\ndef test_a(): pass")

    assert project.run(path).code == code


def test_a_job_finds_the_values_of_pytests_cache(project):
    project.write(".pytest_cache/v/model/size", "7")
    project.write("test_a.py", "def test_a(cache): assert cache.get('model/size', 0) == 7")

    assert project.run().outcomes == {"test_a": "passed"}


def test_a_session_fixture_that_checks_the_totals_sees_all_files(project):
    project.write(
        "conftest.py",
        """
        import pytest
        @pytest.fixture(scope="session", autouse=True)
        def few_skips(request):
            yield
            assert len(request.config.pluginmanager.get_plugin("terminalreporter").stats["skipped"]) < 2
        """,
    )
    write_two_files(project, "def test_skips_{0}(): pytest.skip()\ndef test_{0}(): pass")

    assert project.run().outcomes["test_b"] == "error"


def test_a_conftest_hears_what_each_worker_has_to_say(project):
    pytest.importorskip("xdist")
    project.write(
        "conftest.py",
        "from helpers import note\ndef pytest_testnodedown(node): note(node.workeroutput['by'])",
    )
    write_two_files(project, "def test_{0}(request): request.config.workeroutput['by'] = '{0}'")

    assert project.run(*XDIST).code == 0
    assert len(notes(project, "a")) == len(notes(project, "b")) == 1
