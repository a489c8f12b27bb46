"""`--shard` cuts a long file, and leaves each of its tests in exactly one shard."""

import json

import pytest
from harness.junit import read_cases

HEAD = "import os, random, pytest\n"
MANY = "@pytest.mark.parametrize('n', range(30))\ndef test_each(n): pass\n"
EACH = {f"test_each[{n}]" for n in range(30)}


def run_shards(project, source, count=2, times=None, settings=""):
    project.write("coord.toml", f'[suite]\nfiles = ["test_a.py"]\n{settings}')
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


def test_shards_may_collect_different_lists(project):
    source = "values = list(range(30))\nif os.environ['SHARD'] == '2': values = ['x', 'y', *values[::-1]]\n"

    shards = run_shards(project, source + MANY.replace("range(30)", "values"))

    assert [name for name in names_in(shards) if name in EACH] == sorted(EACH)
    merged = merge(project)
    assert merged.code == 0 and "collected different tests of test_a.py" in merged.output


def test_parameters_that_differ_between_processes_lose_no_test(project):
    source = "SIZES = [random.SystemRandom().randrange(9999) for _ in range(20)]\n"
    source += "@pytest.mark.parametrize('size', SIZES)\ndef test_drawn(size): pass\n"
    source += (
        "@pytest.mark.parametrize('o', [object() for _ in range(20)], ids=repr)\ndef test_address(o): pass\n"
    )

    shards = run_shards(project, source)

    for name in ("test_drawn", "test_address"):
        assert sorted(sum(each.startswith(name) for each in shard.outcomes) for shard in shards) == [0, 20]


def test_long_tests_are_placed_by_their_times(project):
    times = {f"test_a.py::test_each[{n}]": 100 if n < 2 else 0.01 for n in range(30)}

    shards = run_shards(project, MANY, times=times)

    assert names_in(shards) == sorted(EACH)
    assert "test_each[0]" in shards[0].outcomes and "test_each[1]" in shards[1].outcomes


def test_a_file_that_a_mark_orders_runs_in_one_shard_even_if_only_another_collects_the_mark(project):
    source = MANY + "if os.environ['SHARD'] == '2':\n    @pytest.mark.order(1)\n    def test_first(): pass\n"

    first, second = run_shards(project, source)

    assert (set(first.outcomes), second.outcomes, second.code) == (EACH, {}, 0)
    assert "cannot be cut" in first.output and merge(project).code == 0


def test_merge_refuses_shards_that_disagree_on_ties(project):
    run_shards(
        project, "if os.environ['SHARD'] == '2': pytestmark = getattr(pytest.mark, 'order')(1)\n" + MANY
    )

    merged = merge(project)

    assert merged.code == 2 and "different tests of test_a.py to be tied" in merged.output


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
