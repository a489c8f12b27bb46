"""A file is collected once for each slot that it uses, and no more often."""

import pytest
from harness.suites import notes, open_gate, write_helpers

# The first test holds until the last has run, so the other process has to take all the rest, part by part.
PYTEST_FILE = """
    import pytest
    from helpers import SCRATCH, gate, note

    note("imported")

    @pytest.fixture(scope="session", autouse=True)
    def session():
        note("set up")

    @pytest.mark.parametrize("n", range(40))
    def test_each(n, request):
        assert request.node in request.session.items
        note(f"ran {n}")
        if n == 0:
            gate("ran 39")
"""
UNITTEST_FILE = """
    import unittest
    from helpers import SCRATCH, gate, note

    note("imported")

    def setUpModule():
        note("set up")

    class Tests(unittest.TestCase):
        pass

    def each(n):
        return lambda self: (note(f"ran {n}"), n == 0 and gate("ran 39")) and None

    for n in range(40):
        setattr(Tests, f"test_{n:02}", each(n))
    unittest.main()
"""


def run_long_file(project, source, settings=""):
    write_helpers(project)
    project.write("coord.toml", f'[suite]\nfiles = ["test_a.py"]\nsplit_over = "0.1s"\n{settings}')
    project.write("test_a.py", source)
    return project.run("-j", 2, "--history", project.write("times.json", '{"test_a": 1000}'))


@pytest.mark.parametrize(
    ("source", "runner"), [(PYTEST_FILE, "pytest"), (UNITTEST_FILE, "script")], ids=["pytest", "script"]
)
def test_a_process_takes_further_parts_and_keeps_its_fixtures(project, source, runner):
    run = run_long_file(project, source, f'runner = "{runner}"')

    assert list(run.outcomes.values()) == ["passed"] * 40 and run.code == 0
    assert len(notes(project, "imported")) == len(notes(project, "set up")) == 2
    processes = [notes(project, f"ran {n}") for n in range(40)]
    assert all(len(each) == 1 for each in processes)
    assert processes.count(processes[39]) > 30


def test_a_crash_in_a_further_part_costs_only_its_test(project):
    run = run_long_file(project, PYTEST_FILE + "        if n == 20:\n            __import__('os').abort()\n")

    assert run.outcomes == {f"test_each[{n}]": "error" if n == 20 else "passed" for n in range(40)}


def rule_suite(project, rule):
    write_helpers(project)
    project.write("coord.toml", f"[[rule]]\n{rule}")
    head = "import os, pytest\nfrom helpers import note\nnote(__name__)\ndef test_plain_{0}(): pass\n"
    project.write(
        "test_with.py", head.format("a") + "@pytest.mark.serial\ndef test_serial(): note('serial')\n"
    )
    project.write(
        "test_without.py", head.format("b") + "if os.getenv('MORE'):\n    def test_serial_too(): pass\n"
    )


@pytest.mark.parametrize("rule", ['k = "serial"\ntimeout = "1h"', 'm = "serial"\nexclusive = "node"'])
def test_a_rule_that_matches_no_test_of_a_file_costs_it_no_collection(project, rule):
    rule_suite(project, rule)

    run = project.run("-j", 2)

    assert run.outcomes == dict.fromkeys(["test_plain_a", "test_plain_b", "test_serial"], "passed")
    assert (len(notes(project, "test_with")), len(notes(project, "test_without"))) == (2, 1)


@pytest.mark.parametrize(
    ("setting", "collections"), [('timeout = "1h"', [1, 1]), ('exclusive = "node"', [2, 1])]
)
def test_a_rule_follows_a_file_that_loses_and_gains_its_tests(project, setting, collections):
    rule_suite(project, f'k = "serial"\n{setting}')
    with_test = (project.root / "test_with.py").read_text()

    def collections_in_a_run(serial):
        (project.scratch / "test_with").unlink(missing_ok=True)
        run = project.run("-j", 2)
        assert run.code == 0 and run.outcomes.get("test_serial") == serial
        return len(notes(project, "test_with"))

    assert collections_in_a_run("passed") == 2
    project.write("test_with.py", with_test.partition("@")[0])
    assert [collections_in_a_run(None) for _ in collections] == collections
    project.write("test_with.py", with_test)
    assert collections_in_a_run("passed") == 2


def test_a_file_is_not_split_if_an_id_means_another_value_in_each_process(project):
    source = """
        import pytest
        from helpers import gate, note

        values = [(f"op{n}", 2) for n in range(40)]
        if note("imported") > 1:
            values.reverse()

        @pytest.mark.parametrize("value", values)
        def test_each(value):
            gate("open")
            note(value[0])
    """
    write_helpers(project)
    project.write("coord.toml", '[suite]\nfiles = ["test_a.py"]\nsplit_over = "0.1s"')
    project.write("test_a.py", source)

    run = project.start("run", "-j", 2, "--history", project.write("times.json", '{"test_a": 1000}'))
    run.wait_for_output("it is not split")
    open_gate(project)

    assert run.code == 0 and all(len(notes(project, f"op{n}")) == 1 for n in range(40))


@pytest.mark.parametrize("failure", ["assert False", "os.abort()"])
def test_a_retry_and_the_rest_after_a_crash_find_their_values_under_other_ids(project, failure):
    source = f"""
        import os, pathlib, pytest
        from helpers import note

        paths = [pathlib.Path(__file__).with_name(name) for name in "abcd"]
        if note("imported") > 1:
            paths.reverse()

        @pytest.mark.parametrize("path", paths)
        def test_each(path):
            note(path.name)
            if path.name == "a":
                {failure}
    """
    write_helpers(project)
    project.write("test_a.py", source)

    run = project.run("--retries", 1)

    assert run.code == 1 and run.outcomes["test_each[path0]"] != "passed"
    assert [len(notes(project, name)) for name in "abcd"] == [2, 1, 1, 1]


def run_with_changing_values(project, first, later, body):
    source = f"""
        import os, pytest
        from helpers import note

        @pytest.fixture
        def name(value):
            note(value[0])
            return value[0]

        names = {first!r} if note("imported") == 1 else {later!r}

        @pytest.mark.parametrize("value", [(name, 1) for name in names])
        def test_each(name, value):
            {body}
    """
    write_helpers(project)
    project.write("test_a.py", source)
    return project.run("--retries", 1)


def test_a_pass_with_another_value_clears_no_failure(project):
    run = run_with_changing_values(project, "ab", "xb", "assert name != 'a'")

    assert run.code == 1 and not notes(project, "x")


def test_the_rest_runs_no_test_twice_if_only_some_of_its_values_are_there_again(project):
    run = run_with_changing_values(project, "abc", "axb", "name == 'a' and os.abort()")

    assert [len(notes(project, name)) for name in "abcx"] == [2, 1, 0, 1]
    assert list(run.outcomes.values()) == ["error", "passed", "passed"]


def test_a_parameter_may_be_a_broken_path_or_a_huge_number(project):
    source = """
        import pytest

        class Broken:
            def __fspath__(self):
                raise OSError("no path")

        @pytest.mark.parametrize("value", [Broken(), ("big", 10**5000)])
        def test_each(value):
            pass
    """
    project.write("test_a.py", source)

    assert list(project.run().outcomes.values()) == ["passed"] * 2


def test_a_rule_with_variables_of_its_own_finds_the_tests_that_only_those_define(project):
    rule_suite(project, 'k = "serial"\nenv = { MORE = "1" }')

    assert project.run("-j", 2).outcomes["test_serial_too"] == "passed"
