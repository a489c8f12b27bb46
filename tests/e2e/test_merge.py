"""`coord merge`, on other tools' reports and on coord's own shards."""

import json

import pytest
from harness.junit import read_cases
from harness.schema import check_schema

GREEN = '<testsuite name="green"><testcase classname="a" name="same" time="1,200.5"/></testsuite>'


def merged_cases(project, name="all.xml"):
    check_schema(project.root / name)
    return read_cases(project.root / name)


def test_dialects_merge_into_one_valid_report_in_which_red_stays_red(project):
    project.write("in/1-green.xml", GREEN)
    project.write(
        "in/2 größe/RED.XML",
        """
        <testsuites><testsuite name="outer"><testsuite name="inner">
          <testcase classname="a" name="same" file="a.cc" line="4">
            <skipped/><failure>boom &#27;</failure>
          </testcase>
          <testcase classname="a" name="flaky"><rerun message="first try"/></testcase>
          <testcase classname="a" name="off" status="notrun"/>
        </testsuite></testsuite></testsuites>
        """,
    )
    project.write("in/3-counts.xml", '<testsuite name="counts" tests="6" failures="1"/>')
    (project.root / "in/4-utf16.xml").write_text(
        '<testsuite name="µ">\r\n<error message="no class"/></testsuite>', encoding="utf-16"
    )
    project.write("in/notes.txt", "not a report")

    for _ in range(2):  # The second time, the folder holds the output too.
        merge = project.coord("merge", "in", "-o", "in/all.xml")
        assert merge.code == 0
        assert merge.output == "Merged 4 files into in/all.xml: 6 tests, 1 failed, 2 errors, 1 skipped\n"
    cases = merged_cases(project, "in/all.xml")
    assert {key: case.outcome for key, case in cases.items()} == {
        ("a", "same"): "passed",
        ("a", "same #2"): "failed",
        ("a", "flaky"): "passed",
        ("a", "off"): "skipped",
        ("counts", "(suite)"): "error",
        ("µ", "(suite)"): "error",
    }
    assert cases["a", "same"].element.get("time") == "1200.500"
    assert cases["a", "same #2"].message == "boom #x1B"
    assert cases["a", "flaky"].earlier == ["flakyFailure"]

    assert project.coord("merge", "in/all.xml", "-o", "again.xml", "--check").code == 1
    assert (project.root / "again.xml").read_text() == (project.root / "in/all.xml").read_text()
    assert project.coord("merge", "in/1-green.xml", "-o", "again.xml", "--check").code == 0

    project.coord("merge", "in/2 größe", "-o", "new/located.xml", "--junit-locations")
    assert read_cases(project.root / "new/located.xml")["a", "same"].element.get("file") == "a.cc"


def test_every_broken_input_is_named_and_nothing_is_written(project):
    broken = {"cut.xml": GREEN[:-5], "empty.xml": "", "text.xml": "Killed", "other.xml": "<coverage/>"}
    for name, text in {"good.xml": GREEN, "all.xml": "earlier", **broken}.items():
        project.write(name, text)
    (project.root / "folder").mkdir()
    refused = [*broken, "absent.xml", "folder"]

    merge = project.coord("merge", "good.xml", *refused, "-o", "all.xml")
    assert merge.code == 2
    assert len(merge.output.splitlines()) == len(refused)
    assert all(name in merge.output for name in refused)
    assert (project.root / "all.xml").read_text() == "earlier"


def test_a_runs_folder_hides_neither_another_tools_report_nor_the_lack_of_its_own(project):
    project.write("test_a.py", "def test_a(): pass")
    assert project.run("--out", "out").code == 0
    project.write("out/ctest.xml", '<testsuite><testcase name="red"><failure/></testcase></testsuite>')
    assert project.coord("merge", "out", "-o", "all.xml", "--check").code == 1

    (project.root / "out/junit.xml").unlink()
    merge = project.coord("merge", "out", "-o", "all.xml")
    assert merge.code == 2 and "has written no junit.xml" in merge.output


def test_shards_must_be_all_those_of_one_plan(project):
    for name in "ab":
        project.write(f"test_{name}.py", f"def test_{name}(): pass")

    def shard(out, number, seconds_a, seconds_b):
        times = {"test_a.py::test_a": seconds_a, "test_b.py::test_b": seconds_b}
        history = project.write("durations.json", json.dumps(times))
        assert project.run("--shard", f"{number}/3", "--history", history, "--out", out).code == 0

    def refusal(*inputs):
        merge = project.coord("merge", *inputs, "-o", "refused.xml")
        assert merge.code == 2 and not (project.root / "refused.xml").exists()
        return merge.output

    for number in (1, 2, 3):
        shard(f"shards/{number}", number, 90, 10)
    shard("late", 2, 10, 90)  # The history changed before this one started.
    project.write("shards/1/artifacts/copy.xml", GREEN)

    assert read_cases(project.root / "shards/3/junit.xml") == {}
    assert project.coord("merge", "shards", "-o", "all.xml").code == 0
    assert sorted(name for _, name in merged_cases(project)) == ["test_a", "test_b"]

    assert "shard 3 of 3 is missing" in refusal("shards/1", "shards/2")
    assert "shards 2-3 of 3 are missing" in refusal("shards/1")
    assert "shard 2/3 is doubled" in refusal("shards", "shards/2/junit.xml")
    assert "different plans" in refusal("shards/1", "late", "shards/3")

    assert project.coord("merge", "shards/1", "shards/2", "-o", "part.xml", "--any-shards").code == 0
    assert project.coord("merge", "part.xml", "shards/3", "-o", "all.xml").code == 0


@pytest.mark.parametrize(
    ("config", "options"), [("", ["-k", "nothing"]), ('[[rule]]\nwhen = { arch = "gfx942" }', [])]
)
def test_shards_of_which_none_had_a_test_to_run_do_not_pass(project, config, options):
    project.write("coord.toml", config)
    project.write("test_a.py", "def test_a(): pass")
    project.write("test_b.py", "import pytest\npytest.importorskip('no_such_module')")
    for number in (1, 2):
        project.run("--shard", f"{number}/2", "--out", f"shards/{number}", *options)
    merged = project.coord("merge", "shards", "-o", "all.xml")
    assert merged.code == 5 and "no shard had a test to run" in merged.output
    assert project.coord("merge", "shards/2", "-o", "part.xml", "--any-shards").code == 0
    assert project.coord("merge", "part.xml", "shards/1", "-o", "all.xml").code == 5
