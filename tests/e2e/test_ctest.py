"""The ctest runner, on real build folders and beside the real `ctest`."""

import json
import shutil
import signal
import sys
from pathlib import Path

import pytest
from harness.ctest import add_test, differences, run_both
from harness.gpus import nvidia_machine
from harness.project import COORD
from harness.waiting import wait_for

NOTE_NODE = 'echo $COORD_NODE >> "$SCRATCH/{}"; '
WAIT_FOR = 'until test -e "$SCRATCH/{}"; do sleep 0.01; done; '


def build_folder(project, *tests, config=None):
    (project.root / "CTestTestfile.cmake").write_text("".join(tests))
    if config is not None:
        project.write("coord.toml", config)


def noted(project, name):
    path = project.scratch / name
    return path.read_text().split() if path.exists() else []


@pytest.mark.parametrize("seed", [*range(1, 12), 49])
def test_coord_agrees_with_ctest(seed):
    assert differences(seed, COORD) == []


def test_the_example_is_found_by_init_and_agrees_with_ctest(project):
    shutil.copytree(Path(__file__).parents[2] / "examples/cmake", project.root, dirs_exist_ok=True)
    assert project.spawn("cmake", "-S", ".", "-B", "build").code == 0
    assert project.spawn("cmake", "--build", "build").code == 0
    run = project.run()
    assert run.code == 0 and run.outcomes["sum.of_table"] == "passed"
    assert run_both(project.root / "build", COORD, env=project.env) == []

    (project.root / "coord.toml").unlink()
    assert 'runner = "ctest"\nroot = "build"' in project.coord("init").output
    assert set(project.run("sum.of_table").outcomes) == {"table.write", "sum.of_table", "table.remove"}
    assert 'root = "."' in project.coord("init", "--print", cwd=project.root / "build").output


def test_each_verdict_says_why(project):
    build_folder(
        project,
        add_test("exits", "echo last words; exit 3"),
        add_test("should fail", "true", WILL_FAIL="ON"),
        add_test("unmatched", "echo no", PASS_REGULAR_EXPRESSION="yes"),
        add_test("late", "(sleep 0.05; echo yes) &", PASS_REGULAR_EXPRESSION="yes"),
        add_test("late error", "(sleep 1.2; echo BAD) &", FAIL_REGULAR_EXPRESSION="BAD"),
        add_test("held open", "sleep 600 &", TIMEOUT=1),
        add_test("cut short", "echo go; sleep 60", TIMEOUT_AFTER_MATCH="0.1;go"),
        add_test(
            "long", "yes | head -c 3000000; echo BAD; yes | head -c 3000000", FAIL_REGULAR_EXPRESSION=".*BAD"
        ),
        add_test("unbuilt", ["/no/such/program"], FIXTURES_SETUP="F"),
        add_test("user", "true", FIXTURES_REQUIRED="F"),
        add_test("twice", "true"),
        add_test("twice", "false"),
    )
    run = project.run("-j2")
    assert run.code == 1
    assert "status 3" in run.case("exits").message and "last words" in run.case("exits").text
    assert "WILL_FAIL" in run.case("should fail").message
    assert '"yes"' in run.case("unmatched").message
    assert "FAIL_REGULAR_EXPRESSION" in run.case("late error").message
    assert run.case("held open").type == "timeout" and "output open" in run.case("held open").message
    assert run.case("cut short").type == "timeout"
    assert "FAIL_REGULAR_EXPRESSION" in run.case("long").message
    assert (
        run.case("unbuilt").message
        == "CTest cannot find its program /no/such/program. Build the project first"
    )
    assert "its set-up unbuilt did not pass" in run.case("user").message
    assert [run.outcomes[name] for name in ("late", "twice", "twice #2")] == ["passed", "passed", "failed"]


@pytest.mark.parametrize(
    ("files", "error"),
    [
        ({"coord.toml": '[suite]\nrunner = "ctest"'}, "has no CTestTestfile.cmake"),
        ({"CMakeCache.txt": ""}, "calls enable_testing()"),
        ({"CTestTestfile.cmake": ""}, "CTest finds no test in"),
        ({"CTestTestfile.cmake": "add_test(a"}, "ctest cannot list the tests of"),
        (
            {
                "CTestTestfile.cmake": add_test("a", "true", DEPENDS="b")
                + add_test("b", "true", DEPENDS="c")
                + add_test("c", "true", DEPENDS="b")
            },
            "wait for each other: b -> c -> b",
        ),
        (
            {
                "CTestTestfile.cmake": add_test("a", "true"),
                "CTestCustom.cmake": "set(CTEST_CUSTOM_PRE_TEST ls)",
            },
            "[[prepare]]",
        ),
        (
            {"CTestTestfile.cmake": add_test("a", "true"), "coord.toml": '[[rule]]\nrunner = "gtest"'},
            "coord.toml:2",
        ),
        ({"a.py": "", "coord.toml": '[suite]\nfiles = ["a.py"]\n[[rule]]\nrunner = "ctest"'}, "coord.toml:4"),
    ],
)
def test_a_folder_that_cannot_be_run_is_refused(project, files, error):
    for name, text in files.items():
        project.write(name, text)
    run = project.run()
    assert run.code == 2 and error in run.output


def test_tests_are_chosen_by_name_label_and_ctests_own_options(project):
    build_folder(
        project,
        add_test("db.start", "true", FIXTURES_SETUP="DB"),
        add_test("db::read", "true", FIXTURES_REQUIRED="DB", LABELS=["quick", "db"]),
        add_test("broken", 'test -e "$SCRATCH/mended"', LABELS="quick"),
        add_test("ruled", 'test "$MODE" = slow', LABELS="slow"),
        add_test("known bad", "false", LABELS="bad"),
        add_test("ignored", "false"),
        config="""
            [[rule]]
            m = "slow"
            env = { MODE = "slow" }
            [[skip]]
            tests = ["known*"]
            [[job]]
            name = "lint"
            command = ["true"]
        """,
    )
    project.write("CTestCustom.cmake", "set(CTEST_CUSTOM_TESTS_IGNORE ignored)")
    log = project.write("Testing/Temporary/LastTest.log", "of CTest's own last run")
    assert project.run().outcomes == {
        **dict.fromkeys(["db.start", "db::read", "ruled", "lint"], "passed"),
        **{"broken": "failed", "known bad": "skipped"},
    }
    assert log.read_text() == "of CTest's own last run"
    assert project.coord("repro", "ruled").code == 0
    assert project.run("--last-failed").outcomes == {"broken": "failed"}
    for arguments in (["db::read"], ["-m", "quick and db"], ["-k", "READ"], ["--", "-R", "read"]):
        assert set(project.run("--exclude", "lint", *arguments).outcomes) == {"db.start", "db::read"}
    assert project.run("--exclude", "lint", "-m", "absent").code == 5
    assert "Did you mean 'broken'?" in project.run("brokn").output


def test_a_label_can_be_quarantined(project):
    tests = add_test("a", "kill -SEGV $$", LABELS="flaky"), add_test("b", "false")
    build_folder(project, *tests, config='[[quarantine]]\nm = "flaky"')
    assert project.run().outcomes == {"a": "skipped", "b": "failed"}


def test_shards_keep_dependent_tests_together_and_have_their_own_fixtures(project):
    chain = [add_test(f"c{step}", "true", DEPENDS=f"c{step - 1}") for step in range(3)]
    users = [add_test(f"u{number}", "true", FIXTURES_REQUIRED="F") for number in range(8)]
    build_folder(project, *chain, *users, add_test("set up", "true", FIXTURES_SETUP="F"))
    one, two = (set(project.run("--shard", f"{index}/2").outcomes) for index in (1, 2))
    assert one & two == {"set up"} and len(one | two) == 12
    assert any({"c0", "c1", "c2"} <= shard for shard in (one, two))


def test_costs_decide_the_order_and_the_forecast(project):
    note = 'echo {} >> "$SCRATCH/order"'.format
    build_folder(project, *(add_test(name, note(name)) for name in "abc"), add_test("d", note("d"), COST=1))
    project.write(
        "Testing/Temporary/CTestCostData.txt", "a 1 10\r\nb 2 300\r\nc 1 20\r\nd 1 5\r\n---\r\na\r\n"
    )
    assert json.loads(project.coord("plan", "--json").output)["work_s"] == 335
    assert project.run("-j1").code == 0
    assert noted(project, "order") == ["d", "b", "c", "a"]


def test_a_set_up_leaves_its_server_and_its_temporary_files_to_its_users(project):
    build_folder(
        project,
        add_test(
            "start",
            'sleep 600 >/dev/null 2>&1 & echo $! | tee "$SCRATCH/pid" > "$TMPDIR/pid"',
            FIXTURES_SETUP="S",
        ),
        *(add_test(f"use {n}", 'kill -0 $(cat "$TMPDIR/pid")', FIXTURES_REQUIRED="S") for n in range(4)),
    )
    run = project.run("-j2")
    assert run.code == 0 and "leaked" not in run.output
    wait_for(lambda: not Path("/proc", *noted(project, "pid")).exists(), "the server's end")


def test_a_fixture_is_set_up_again_where_its_users_go_on(project):
    build_folder(
        project,
        add_test("set up", NOTE_NODE.format("set up") + 'touch "$TMPDIR/data"', FIXTURES_SETUP="F"),
        add_test("first", NOTE_NODE.format("first"), FIXTURES_REQUIRED="F", COST=2),
        add_test(
            "gated",
            NOTE_NODE.format("gated") + WAIT_FOR.format("gate") + 'cat "$TMPDIR/data"',
            FIXTURES_REQUIRED="F",
        ),
        add_test("clean up", NOTE_NODE.format("clean up") + 'rm "$TMPDIR/data"', FIXTURES_CLEANUP="F"),
    )
    run = project.coordinator(2)
    agents = {name: project.agent(run.address, "--name", name, "-j1") for name in "ab"}
    lost = project.wait_for_note("gated").strip()
    agents.pop(lost).signal(signal.SIGTERM)
    run.wait_for_output("handed its work back")
    (project.scratch / "gate").touch()
    assert (run.code, len(run.cases)) == (0, 4)
    assert noted(project, "set up") == noted(project, "gated") == [lost, *agents]
    assert (noted(project, "first"), noted(project, "clean up")) == ([lost], [*agents])


@pytest.mark.parametrize(
    ("fixture", "config"), [("resource_spec", ""), ("F", '[[rule]]\nfiles = ["set up"]\nsame_node = false')]
)
def test_the_users_of_a_fixture_without_files_spread_over_the_nodes(project, fixture, config):
    def meets(own, other):
        return add_test(own, NOTE_NODE.format(own) + WAIT_FOR.format(other), FIXTURES_REQUIRED=fixture)

    build_folder(
        project,
        add_test("set up", "true", FIXTURES_SETUP=fixture),
        meets("a", "b"),
        meets("b", "a"),
        config=config,
    )
    assert project.run("--nodes=2", "--launcher=local", "-j1").code == 0
    assert noted(project, "a") != noted(project, "b")


def test_a_clean_up_follows_a_test_that_fits_no_agent(project):
    build_folder(
        project,
        add_test("wide", "true", FIXTURES_REQUIRED="F", RESOURCE_GROUPS="2,gpus:100"),
        add_test("clean up", "true", FIXTURES_CLEANUP="F"),
    )
    run = project.run(*nvidia_machine(project.home, 1))
    assert (run.code, run.outcomes) == (3, {"wide": "error", "clean up": "passed"})


def test_resource_groups_ask_for_gpus_only_in_a_run_that_has_some(project):
    groups = {
        "part": "gpus:30",
        "pair": "2,gpus:100",
        "parts": "2,gpus:30",
        "mixed": "gpus:60;cuda:60,cpus:1",
    }
    note = 'echo "$COORD_GPUS" > "$SCRATCH/{}"'
    build_folder(
        project,
        *(add_test(name, note.format(name), RESOURCE_GROUPS=wanted) for name, wanted in groups.items()),
    )
    run = project.run()
    assert (run.code, run.outcomes) == (0, dict.fromkeys(groups, "passed"))
    assert [noted(project, name) for name in groups] == [[]] * 4
    assert project.coord("repro", "pair").code == 0

    assert project.run(*nvidia_machine(project.home, 2)).code == 0
    assert [noted(project, name) for name in ("pair", "parts", "mixed")] == [["0,1"]] * 3


def test_python_is_started_only_if_the_configuration_asks_about_it(project):
    python = project.write("bin/python3", f'#!/bin/sh\ntouch "$SCRATCH/asked"\nexec {sys.executable} "$@"')
    python.chmod(0o755)
    env = {"PATH": f"{python.parent}:{project.env['PATH']}"}
    build_folder(project, add_test("a", "true"), config='[suite]\nrunner = "ctest"')
    assert project.run(env=env).outcomes == {"a": "passed"}
    assert not (project.scratch / "asked").exists()
    for when in ('python = ">=3"', 'not = { not = { package = { pytest = ">=7" } } }'):
        project.write(
            "coord.toml", f'[suite]\nrunner = "ctest"\n[[skip]]\nfiles = ["a"]\nwhen = {{ {when} }}'
        )
        assert project.run(env=env).outcomes == {"a": "skipped"}


def test_a_killed_agent_leaves_no_folder_though_it_has_run_no_step(project):
    build_folder(project, add_test("a", 'echo "$TMPDIR" > "$SCRATCH/tmp"; ' + WAIT_FOR.format("never")))
    run = project.coordinator(1)
    agent = project.agent(run.address)
    wait_for(lambda: noted(project, "tmp"), "the test to start")
    agent.signal(signal.SIGKILL)
    wait_for(lambda: not Path(noted(project, "tmp")[0]).parent.exists(), "the agent's folder to go")


def test_an_agent_finds_the_build_folder_in_its_own_checkout(project):
    program = project.write("bin/program", '#!/bin/sh\necho "$0 $1 $PWD $DATA" > "$SCRATCH/paths"')
    program.chmod(0o755)
    root = project.root.resolve()
    test = add_test("a", [root / "bin/program", f"--in={root}/in"], ENVIRONMENT=f"DATA={root}-other")
    project.write("build/CTestTestfile.cmake", test)
    project.write("coord.toml", '[suite]\nroot = "build"')
    copy = shutil.copytree(root, project.home.resolve() / "copy")
    run = project.coordinator(1)
    project.agent(run.address, "--workdir", copy)
    assert run.code == 0
    assert noted(project, "paths") == [
        f"{copy}/bin/program",
        f"--in={copy}/in",
        f"{copy}/build",
        f"{root}-other",
    ]


def test_tests_share_a_gpu_as_far_as_their_slots_allow(project):
    def meets(own, other):
        return add_test(own, NOTE_NODE.format(own) + WAIT_FOR.format(other), RESOURCE_GROUPS="gpus:45")

    alone = 'mkdir "$SCRATCH/gpu" && sleep 0.1 && rmdir "$SCRATCH/gpu"'
    large = [add_test(f"large {number}", alone, RESOURCE_GROUPS="gpus:60") for number in range(3)]
    build_folder(project, meets("a", "b"), meets("b", "a"), *large)
    run = project.run(*nvidia_machine(project.home, 1), "--slots-per-gpu", 4)
    assert (run.code, len(run.cases)) == (0, 5)


def test_a_wrapper_that_goes_by_ctests_resources_stays_on_the_leased_gpus(project):
    wrapper = project.write(
        "wrapper.cmake",
        """
        if(DEFINED ENV{CTEST_RESOURCE_GROUP_COUNT})
          set(ENV{CUDA_VISIBLE_DEVICES} 0)
        endif()
        execute_process(COMMAND sh -c "echo $CUDA_VISIBLE_DEVICES $COORD_GPUS > $SCRATCH/${name}")
        """,
    )
    groups = {"a": "gpus:100", "b": "gpus:100", "pair": "2,gpus:100"}
    tests = [
        add_test(
            name,
            ["cmake", f"-Dname={name}", "-P", wrapper],
            RESOURCE_GROUPS=wanted,
            ENVIRONMENT="CUDA_VISIBLE_DEVICES=0",
        )
        for name, wanted in groups.items()
    ]
    build_folder(project, *tests)
    assert project.run(*nvidia_machine(project.home, 4), env={"CTEST_RESOURCE_GROUP_COUNT": "1"}).code == 0
    masks = [noted(project, name) for name in groups]
    assert all(mask == lease for mask, lease in masks)
    assert sorted(",".join(mask for mask, _ in masks).split(",")) == ["0", "1", "2", "3"]
