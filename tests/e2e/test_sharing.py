"""Several workers on one stand-in GPU of 16 GiB."""

import json
from pathlib import Path

import pytest
from harness.gpu_suites import PROBE, assert_green, lines_of, notes, write_tests
from harness.gpus import GIB, FakeGpus

# The neighbour holds most of the memory until the victim has met the lack of it.
NEIGHBOUR = """
    from probe import *
    import stand_in
    def test_neighbour():
        stand_in.allocate(10)
        (SCRATCH / "full").touch()
        wait_for(SCRATCH / "met")
"""
VICTIM = """
    from probe import *
    import atexit, pytest, stand_in
    def lacks_memory():
        wait_for(SCRATCH / "full")
        lacks = stand_in.free_gib() < 10
        with (SCRATCH / "met").open("a") as tries:
            print("lacks" if lacks else "has", file=tries)
        return lacks
    def test_before():
        pass
    {}
    def test_after():
        pass
"""
# Of several numbers in `used`, each of the agent's readings takes one.
AWAIT_READING = """
    def await_reading():
        draft = gpu_file(f"draft-{os.getpid()}")
        draft.write_text("0 0 0")
        draft.rename(gpu_file("used"))
        while gpu_file("used").read_text().strip() != "0":
            time.sleep(0.01)
"""


@pytest.fixture
def gpus(project):
    machine = FakeGpus("nvidia", project.home, 1)
    machine.set(0, total=16 * GIB)
    project.env |= machine.env
    project.write("probe.py", PROBE)
    project.write("stand_in.py", (Path(__file__).parent / "programs" / "stand_in.py").read_text())
    return machine


def tries(project):
    return (project.scratch / "met").read_text().split()


def overlaps(run):
    attempts = sorted((line["start"], line["end"]) for line in lines_of(run, "attempt"))
    return any(later[0] < earlier[1] for earlier, later in zip(attempts, attempts[1:]))


def exported(project):
    assert project.coord("history", "export", project.home / "export.json").code == 0
    return json.loads((project.home / "export.json").read_text())


def run_as_light(project, gpus):
    """With measurements from an idle machine, which leave cores for several workers."""
    export = exported(project)
    for job in export["jobs"]:
        job["gpu_use"]["load"] |= {"core_percent": 0, "host_bytes": 0}
    (project.home / "export.json").write_text(json.dumps(export))
    assert project.coord("history", "import", project.home / "export.json").code == 0
    return project.run(*gpus.options, "--slots-per-gpu", "auto")


@pytest.mark.parametrize(
    "victim",
    [
        "def test_victim(): assert not lacks_memory()",
        "def test_victim(): lacks_memory() and os.abort()",
        "def test_victim(): lacks_memory() and pytest.skip('too little memory')",
        "def test_victim(): lacks_memory() and pytest.xfail('too little memory')",
        "assert not lacks_memory()\n    def test_victim(): pass",
        "lacks_memory() and pytest.skip('no room', allow_module_level=True)\n    def test_victim(): pass",
        "def test_victim(): lacks_memory() and atexit.register(os.abort)",
    ],
    ids=["failure", "crash", "skip", "xfail", "import", "skipped-file", "exit"],
)
def test_what_a_neighbour_causes_is_no_outcome(project, gpus, victim):
    project.write("test_neighbour.py", NEIGHBOUR)
    project.write("test_victim.py", VICTIM.format(victim))
    run = project.run(*gpus.options, "--slots-per-gpu", "2")
    assert_green(run, 4)
    assert tries(project)[:2] == ["lacks", "has"]
    assert run.case("test_victim").earlier == []
    assert "flaky" not in run.output.lower()
    assert "1 job had a failure or a new skip on a shared GPU" in run.output


def test_a_timeout_beside_a_neighbour_is_no_outcome(project, gpus):
    project.write("coord.toml", '[[rule]]\nfiles = ["test_victim.py"]\ntimeout = "2s"')
    project.write("test_neighbour.py", NEIGHBOUR)
    project.write("test_victim.py", VICTIM.format("def test_victim(): lacks_memory() and time.sleep(600)"))
    assert_green(project.run(*gpus.options, "--slots-per-gpu", "2"), 4)
    assert tries(project) == ["lacks", "has"]


def test_a_command_that_fails_beside_a_neighbour_runs_again_alone(project, gpus):
    project.write("coord.toml", '[[job]]\nname = "victim"\ncommand = ["python3", "victim.py"]')
    project.write("test_neighbour.py", NEIGHBOUR)
    project.write("victim.py", VICTIM.format("assert not lacks_memory()"))
    assert_green(project.run(*gpus.options, "--slots-per-gpu", "2"), 2)
    assert tries(project) == ["lacks", "has"]


def test_a_failure_that_an_earlier_test_causes_stands(project, gpus):
    project.write("test_neighbour.py", NEIGHBOUR)
    project.write(
        "test_victim.py",
        VICTIM.format(
            "def test_spoils(): os.environ['SPOILED'] = '1'\n"
            "    def test_victim(): lacks_memory(); assert 'SPOILED' not in os.environ\n"
            "    def test_later(): assert 'SPOILED' not in os.environ"
        ),
    )
    run = project.run(*gpus.options, "--slots-per-gpu", "2")
    assert run.code == 1
    assert {name for name, outcome in run.outcomes.items() if outcome != "passed"} == {
        "test_victim",
        "test_later",
    }
    assert tries(project) == ["lacks", "has"]
    assert run.case("test_victim").earlier == []


@pytest.mark.parametrize("is_first", [False, True])
def test_a_failure_behind_a_test_that_a_neighbour_made_skip_is_not_lost(project, gpus, is_first):
    victim = VICTIM.format(
        "def test_victim(): lacks_memory() and pytest.skip('no room'); os.environ['SPOILED'] = '1'\n"
        "    def test_later(): assert 'SPOILED' not in os.environ"
    )
    project.write("test_neighbour.py", NEIGHBOUR)
    project.write("test_victim.py", victim.replace("test_before", "unused") if is_first else victim)
    run = project.run(*gpus.options, "--slots-per-gpu", "2")
    assert run.code == 1
    assert {name: each for name, each in run.outcomes.items() if each != "passed"} == {"test_later": "failed"}


@pytest.mark.parametrize(
    "rule", ["", '[[rule]]\nfiles = "test_victim.py"\nk = "large"\ntimeout = "1h"'], ids=["plain", "rule"]
)
def test_tests_that_are_defined_only_with_enough_free_memory_are_not_lost(project, gpus, rule):
    project.write("coord.toml", rule)
    project.write("probe.py", PROBE + AWAIT_READING)
    project.write(
        "test_victim.py",
        VICTIM.format("if not lacks_memory():\n        def test_large(): await_reading()"),
    )
    (project.scratch / "full").touch()
    assert_green(project.run(*gpus.options), 3)
    for name in ("met", "full"):
        (project.scratch / name).unlink()
    project.write("test_neighbour.py", NEIGHBOUR)
    assert_green(project.run(*gpus.options, "--slots-per-gpu", "2"), 4)
    assert (tries(project)[0], tries(project)[-1]) == ("lacks", "has")


def test_a_skip_is_tried_alone_until_history_knows_it_and_again_for_another_reason(project, gpus):
    project.write("test_neighbour.py", NEIGHBOUR)
    project.write("test_victim.py", VICTIM.format("def test_victim(): lacks_memory(); pytest.skip(reason())"))
    project.write("probe.py", PROBE + "\n    def reason(): return (SCRATCH / 'reason').read_text()\n")
    for reason, expected in (("old", ["lacks", "has"]), ("old", ["lacks"]), ("new", ["lacks", "has"])):
        for name in ("met", "full"):
            (project.scratch / name).unlink(missing_ok=True)
        (project.scratch / "reason").write_text(reason)
        run = project.run(*gpus.options, "--slots-per-gpu", "2")
        assert (run.code, run.case("test_victim").message) == (0, reason)
        assert tries(project) == expected


def test_auto_measures_a_file_alone_then_shares_and_measures_an_edited_one_again(project, gpus):
    lines = ["import stand_in", "stand_in.allocate(2)", "await_reading()"]
    write_tests(project, 2, *lines, 'meet(2) if (SCRATCH / "together").exists() else None')
    project.write("probe.py", PROBE + AWAIT_READING)
    first = project.run(*gpus.options, "--slots-per-gpu", "auto")
    assert_green(first, 2)
    assert not overlaps(first)
    assert [job["gpu_use"]["load"]["device_bytes"] for job in exported(project)["jobs"]] == [2 * GIB] * 2

    (project.scratch / "together").touch()
    assert_green(run_as_light(project, gpus), 2)

    (project.scratch / "together").unlink()
    with (project.root / "test_0.py").open("a") as file:
        file.write("# edited\n")
    third = run_as_light(project, gpus)
    assert_green(third, 2)
    assert not overlaps(third)


def test_files_that_have_grown_unseen_keep_their_verdicts_and_lose_their_old_peaks(project, gpus):
    project.write("probe.py", PROBE + AWAIT_READING)
    for name, crowded in (("neighbour", "touch_and_wait()"), ("victim", "wait_for(SCRATCH / 'full')")):
        project.write(
            f"test_{name}.py",
            f"""
            from probe import *
            import stand_in
            def touch_and_wait():
                stand_in.allocate(9)
                (SCRATCH / "full").touch()
                wait_for(SCRATCH / "met")
            def test_{name}():
                stand_in.allocate(1)
                if (SCRATCH / "grown").exists():
                    {crowded}
                    try:
                        stand_in.allocate({9 if name == "victim" else 0.001})
                    finally:
                        (SCRATCH / "met").touch()
                await_reading()
            """,
        )
    assert_green(project.run(*gpus.options), 2)
    (project.scratch / "grown").touch()
    assert_green(run_as_light(project, gpus), 2)
    loads = {job["file"]: job["gpu_use"].get("load") for job in exported(project)["jobs"]}
    assert loads["test_victim.py"]["device_bytes"] == 10 * GIB
    assert loads["test_neighbour.py"] is None


def test_gpu_memory_lets_files_share_at_once_and_keeps_frameworks_from_taking_the_gpu(project, gpus):
    project.write("coord.toml", '[suite]\ngpu_memory = "4GiB"\nenv = { TF_FORCE_GPU_ALLOW_GROWTH = "own" }')
    write_tests(project, 2, "note(NAME)", "meet(2)")
    assert_green(project.run(*gpus.options, "--slots-per-gpu", "auto"), 2)
    for note in notes(project):
        assert (note["XLA_PYTHON_CLIENT_PREALLOCATE"], note["TF_FORCE_GPU_ALLOW_GROWTH"]) == ("false", "own")


def test_one_worker_for_each_gpu_leaves_the_frameworks_alone(project, gpus):
    write_tests(project, 1, 'assert "XLA_PYTHON_CLIENT_PREALLOCATE" not in os.environ')
    assert_green(project.run(*gpus.options), 1)


@pytest.mark.parametrize("slots", ["2", "auto"])
@pytest.mark.parametrize("memory, mode", [("7GiB", 0), ("1GiB", 3)], ids=["headroom", "exclusive-mode"])
def test_a_gpu_is_not_shared(project, gpus, slots, memory, mode):
    gpus.set(0, mode=mode)
    project.write("coord.toml", f'[suite]\ngpu_memory = "{memory}"')
    write_tests(project, 2, "pass")
    run = project.run(*gpus.options, "--slots-per-gpu", slots)
    assert_green(run, 2)
    assert not overlaps(run)


def test_a_job_that_needs_more_memory_than_any_gpu_has_is_not_run(project, gpus):
    project.write("coord.toml", '[suite]\ngpu_memory = "17.5 GiB"')
    write_tests(project, 1, "pass")
    run = project.run(*gpus.options)
    assert run.code == 3
    assert "it needs 17.5 GiB of GPU memory" in run.output


@pytest.mark.parametrize(
    "value", ["8", '"8"', '"0GiB"', '"-1GiB"', '"8 gigs"', '"nanGiB"', '"1e9TiB"', "true"]
)
def test_a_bad_gpu_memory_is_refused(project, value):
    project.write("coord.toml", f"[suite]\ngpu_memory = {value}")
    run = project.coord("list")
    assert run.code == 2
    assert "coord.toml:2" in run.output and 'a size such as "8GiB"' in run.output
