"""`--shard` cuts a long file, and leaves each of its tests in exactly one shard."""

import json
import re

import pytest
from harness.junit import read_cases

HEAD = "import os, random, pytest\n"
MANY = "@pytest.mark.parametrize('n', range(30))\ndef test_each(n): pass\n"
EACH = {f"test_each[{n}]" for n in range(30)}


def run_shards(project, source, count=2, times=None, settings="", files=("test_a.py",)):
    project.write("coord.toml", f"[suite]\nfiles = {json.dumps(files)}\n{settings}")
    project.write("test_a.py", HEAD + source)
    project.write("times.json", json.dumps(times or {"test_a": 3000}))
    return [
        project.run(
            "--shard",
            f"{n}/{count}",
            "--history",
            "times.json",
            "--out",
            f"shards/{n}",
            "--state",
            f"state/{n}",
            env={"SHARD": str(n)},
        )
        for n in range(1, count + 1)
    ]


def names_in(shards):
    return sorted(name for shard in shards for name in shard.outcomes)


def merge(project):
    return project.coord("merge", "shards", "-o", "all.xml")


def test_each_test_is_in_one_shard_and_tied_tests_in_the_same(project):
    tied = "seen = []\ndef test_adds(): seen.append(1)\n" + MANY + "def test_reads(): assert seen\n"
    tied += "@pytest.mark.xdist_group('db')\n@pytest.mark.parametrize('n', range(6))\ndef test_db(n): pass\n"
    together = {"test_adds", "test_reads", *(f"test_db[{n}]" for n in range(6))}

    shards = run_shards(project, tied, 3)

    assert names_in(shards) == sorted(EACH | together)
    assert together < set(shards[0].outcomes) and all(shard.outcomes and shard.code == 0 for shard in shards)
    merged = merge(project)
    assert merged.code == 0 and "warning" not in merged.output
    assert len(read_cases(project.root / "all.xml")) == 38


def merged_cases(project):
    return {name: case for (_, name), case in read_cases(project.root / "all.xml").items()}


def test_shards_may_collect_in_different_orders(project):
    source = "values = list(range(30))\nif os.environ['SHARD'] == '2': values.reverse()\n"

    shards = run_shards(project, source + MANY.replace("range(30)", "values"))

    assert names_in(shards) == sorted(EACH)
    assert merge(project).code == 0 and "coord.piece" not in (project.root / "all.xml").read_text()


@pytest.mark.parametrize("split", ['"test"', '"class"'])
def test_a_test_that_ran_in_no_shard_is_an_error_of_the_merge(project, split):
    test = "    @pytest.mark.parametrize('n', ['{0}', *(['{0}-more'] if MORE else [])])\n"
    test += "    def test_t(self, n): pass\n"
    source = "MORE = os.environ['SHARD'] == '2'\n"
    source += "".join(f"class Test{n}:\n" + test.format(n) for n in range(20))
    everything = {f"test_t[{n}{more}]" for n in range(20) for more in ("", "-more")}

    shards = run_shards(project, source, settings=f"split = {split}")
    merged = merge(project)

    lost = everything - set(names_in(shards))
    assert lost and all("more" in name for name in lost) and len(names_in(shards)) == 40 - len(lost)
    assert merged.code == 1 and f"{len(lost)} tests of test_a.py ran in no shard" in merged.output
    outcomes = {name: case.outcome for name, case in merged_cases(project).items()}
    assert outcomes == {name: "error" if name in lost else "passed" for name in everything}
    assert project.coord("merge", "all.xml", "-o", "again.xml").code == 0
    assert len(read_cases(project.root / "again.xml")) == 40


@pytest.mark.parametrize(
    ("source", "settings"),
    [
        ("if os.environ['SHARD'] == '2': pytest.skip('no driver', allow_module_level=True)\n", ""),
        ("", '[[skip]]\nfiles = "test_a.py"\nreason = "old"\nwhen = { env = { SHARD = "2" } }'),
        ("", '[[rule]]\nfiles = "test_a.py"\nwhen = { env = { SHARD = "1" } }'),
    ],
    ids=["itself", "skip", "when"],
)
def test_the_tests_of_a_shard_that_skips_the_whole_file_are_skipped(project, source, settings):
    first, _ = run_shards(project, source + MANY, settings=settings)

    assert merge(project).code == 0
    outcomes = {name: case.outcome for name, case in merged_cases(project).items() if name in EACH}
    assert outcomes == {name: "passed" if name in first.outcomes else "skipped" for name in EACH}
    assert 0 < len(first.outcomes) < len(EACH)


def test_a_shard_that_skips_the_file_excuses_no_test_that_another_lacks(project):
    source = "if os.environ['SHARD'] == '3': pytest.skip('no driver', allow_module_level=True)\n"

    run_shards(project, source + MANY.replace("30", "15 * int(os.environ['SHARD'])"), 3)

    assert merge(project).code == 1


def test_a_list_of_tests_may_be_longer_than_a_property_and_a_damaged_one_is_refused(project):
    run_shards(project, MANY.replace("range(30)", "[f'{n}-' + 'x' * 9000 for n in range(30)]"))
    assert merge(project).code == 0

    report = project.root / "shards/2/junit.xml"
    report.write_text(re.sub(r'(name="coord.piece" value="\S+ \S+ )....', r"\1", report.read_text()))
    merged = merge(project)
    assert merged.code == 2 and "coord.piece of test_a.py is damaged" in merged.output


def test_cut_files_that_share_a_session_are_all_accounted_for(project):
    source = MANY + "@pytest.mark.xdist_group('db')\ndef test_db(): pass\n"
    project.write("test_0.py", HEAD + source)
    times = {"test_0": 1000, "test_a": 5000}

    shards = run_shards(project, source, 3, times, files=["test_0.py", "test_a.py"])

    assert any("runs in one process with" in shard.output for shard in shards)
    assert merge(project).code == 0 and len(read_cases(project.root / "all.xml")) == 62


@pytest.mark.parametrize("value", ["pathlib.Path(__file__).with_name(f'{n}.json')", "(f'op{n}', 2)"])
def test_a_parameter_that_is_named_by_its_place_is_dealt_by_its_value(project, value):
    source = f"import pathlib\nvalues = [{value} for n in range(30)]\n"
    source += "if os.environ['SHARD'] == '2': values.reverse()\n"
    source += "@pytest.mark.parametrize('value', values)\ndef test_each(value):\n"
    source += "    print(repr(value).replace(' ', ''), file=open(os.environ['SCRATCH'] + '/ran', 'a'))\n"

    shards = run_shards(project, source)

    ran = (project.scratch / "ran").read_text().split()
    assert len(ran) == len(set(ran)) == 30 and all(shard.outcomes for shard in shards)
    assert merge(project).code == 0


def test_a_value_that_no_id_shows_reaches_no_report(project):
    project.env["API_TOKEN"] = "very-secret-words"
    source = "values = [(os.environ['API_TOKEN'], n) for n in range(15 * int(os.environ['SHARD']))]\n"
    run_shards(project, source + MANY.replace("range(30)", "values"))

    merged = merge(project)

    assert merged.code == 1 and "secret" not in merged.output + (project.root / "all.xml").read_text()


@pytest.mark.parametrize(
    "source",
    [
        "from random import sample\n" + MANY.replace("range(30)", "sample(range(9999), 30)"),
        "sizes = []\nfor _ in range(30): sizes.append(os.urandom(2).hex())\n"
        + MANY.replace("range(30)", "sizes"),
        "def pytest_generate_tests(metafunc): metafunc.parametrize('n', random.sample(range(9999), 30))\n"
        "def test_each(n): pass\n",
    ],
    ids=["imported", "appended", "generated"],
)
def test_drawn_parameters_stay_together(project, source):
    assert sorted(len(shard.outcomes) for shard in run_shards(project, source)) == [0, 30]
    assert merge(project).code == 0


def test_parameters_that_differ_between_processes_lose_no_test(project):
    source = "SIZES = [random.SystemRandom().randrange(9999) for _ in range(20)]\n"
    source += "@pytest.mark.parametrize('size', SIZES)\ndef test_drawn(size): pass\n"
    source += (
        "@pytest.mark.parametrize('o', [object() for _ in range(20)], ids=repr)\ndef test_address(o): pass\n"
    )

    shards = run_shards(project, source)

    for name in ("test_drawn", "test_address"):
        assert sorted(sum(each.startswith(name) for each in shard.outcomes) for shard in shards) == [0, 20]
    assert merge(project).code == 0


def test_long_tests_are_placed_by_their_times(project):
    times = {f"test_a.py::test_each[{n}]": 100 if n < 2 else 0.01 for n in range(30)}

    shards = run_shards(project, MANY, times=times)

    assert names_in(shards) == sorted(EACH)
    assert "test_each[0]" in shards[0].outcomes and "test_each[1]" in shards[1].outcomes


def test_a_file_that_a_mark_orders_runs_in_one_shard_even_if_only_another_collects_the_mark(project):
    source = MANY + "if os.environ['SHARD'] == '2':\n    @pytest.mark.order(1)\n    def test_first(): pass\n"

    first, second = run_shards(project, source)

    assert (set(first.outcomes), second.outcomes, second.code) == (EACH, {}, 0)
    assert "cannot be cut" in first.output
    assert merge(project).code == 1 and merged_cases(project)["test_first"].outcome == "error"


@pytest.mark.parametrize(
    ("shard", "code", "words"), [(1, 2, "ran in several shards"), (2, 1, "ran in no shard")]
)
def test_shards_that_disagree_on_ties_do_not_merge_green(project, shard, code, words):
    tie = f"if os.environ['SHARD'] == '{shard}': pytestmark = getattr(pytest.mark, 'order')(1)\n"
    run_shards(project, tie + MANY)

    merged = merge(project)

    assert merged.code == code and words in merged.output


def test_a_failure_for_want_of_another_shards_test_does_not_stand_and_the_file_then_stays_whole(project):
    source = "def test_a(): os.environ['READY'] = '1'\ndef test_b(): assert False\n"
    source += "def test_c(): assert os.getenv('READY')\ndef test_d(): assert False\n"

    first, second = run_shards(project, source, times={f"test_a.py::test_{name}": 100 for name in "abcd"})

    assert first.outcomes == {"test_a": "passed", "test_b": "failed"}
    assert second.outcomes == {"test_c": "passed", "test_d": "failed"}
    project.coord("history", "export", "learned.json", "--state", "state/2")
    learned = json.loads((project.root / "learned.json").read_text())
    learned["jobs"][0]["seconds"] = 3000
    project.write("times.json", json.dumps(learned))
    assert project.coord("list", "--shard", "1/2", "--history", "times.json").output.split() == ["test_a.py"]


@pytest.mark.parametrize("split", ['"test"', '"class"'])
def test_a_unittest_script_is_cut_too(project, split):
    classes = "".join(
        f"class T{n}(unittest.TestCase):\n" + "".join(f"    def test_{n}_{k}(self): pass\n" for k in range(3))
        for n in range(10)
    )

    shards = run_shards(
        project,
        f"import unittest\n{classes}unittest.main()\n",
        settings=f'runner = "script"\nsplit = {split}',
    )

    assert names_in(shards) == [f"test_{n}_{k}" for n in range(10) for k in range(3)]
    first, second = ({classname for classname, _ in shard.cases} for shard in shards)
    assert first and second and first.isdisjoint(second) == (split == '"class"')
    assert merge(project).code == 0
