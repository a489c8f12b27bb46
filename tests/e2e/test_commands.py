"""Commands, wrappers, and what a worker finds around it."""

import json


def by_id(run):
    return {line["id"]: line for line in run.results if line["kind"] == "test"}


def test_a_command_is_judged_by_its_status_or_by_its_report(project):
    project.write(
        "report.sh",
        """
        echo "<testsuite><testcase classname='c' name='$2'>$3</testcase></testsuite>" > "$1"
        exit $4
        """,
    )
    commands = {
        "passes": ["true"],
        "fails": ["sh", "-c", "echo the reason; exit 3"],
        "dies": ["sh", "-c", "kill -KILL $$"],
        "missing": ["no-such-program"],
        "green": ["sh", "report.sh", "{junit}", "a", "", "0"],
        "red": ["sh", "report.sh", "{junit}", "b", "<failure/>", "0"],
        "liar": ["sh", "report.sh", "{junit}", "c", "", "1"],
        "silent": ["true", "{junit}"],
    }
    jobs = [f'[[job]]\nname = "{name}"\ncommand = {json.dumps(words)}\n' for name, words in commands.items()]
    project.write("coord.toml", "".join(jobs))

    run = project.run("-j", 1)

    assert run.code == 1
    cases = by_id(run)
    assert {id: case["outcome"] for id, case in cases.items()} == {
        "passes": "passed",
        "fails": "failed",
        "dies": "error",
        "missing": "error",
        "green::c::a": "passed",
        "red::c::b": "failed",
        "liar::c::c": "passed",
        "liar": "failed",
        "silent": "error",
    }
    assert "status 3" in cases["fails"]["message"]
    assert "the reason" in cases["fails"]["stdout"]
    assert "SIGKILL" in cases["dies"]["message"]
    assert "cannot start no-such-program" in cases["missing"]["message"]


def test_arguments_reach_a_command_as_they_are_written(project):
    project.write("a b.sh", 'printf "%s\\n" "$PWD" "$0" "$@" > "$SCRATCH/words"')
    project.write("sub/keep", "")
    project.write(
        "coord.toml",
        """
        [suite]
        files = ["*.sh"]
        runner = "command"
        cwd = "sub"
        command = ["sh", "{file}", "$HOME; `x`", "{{file}", "{env:UNSET:-default}", "{args}", "{gpus}"]
        args = ["of the rule"]
        """,
    )

    assert project.run("--", "after the dashes").code == 0

    root = project.root.resolve()
    assert project.wait_for_note("words").splitlines() == [
        f"{root}/sub",
        f"{root}/a b.sh",
        "$HOME; `x`",
        "{file}",
        "default",
        "of the rule",
        "after the dashes",
        "0",
    ]


def test_a_wrapped_pytest_file_gives_its_selected_tests_with_or_without_a_report_of_its_own(project):
    project.write(
        "coord.toml",
        """
        [suite]
        files = ["test_*.py"]
        wrapper = ["env", "WRAPPED=yes"]
        [[rule]]
        files = ["test_reported.py"]
        args = ["--junitxml={junit}"]
        """,
    )
    source = "import os\ndef test_wrapped(): assert os.environ['WRAPPED']\ndef test_unwanted(): assert False"
    project.write("test_whole.py", source)
    project.write("test_reported.py", source)

    run = project.run("-k", "wrapped")

    assert run.code == 0
    assert by_id(run).keys() == {"test_whole.py::test_wrapped", "test_reported.py::test_wrapped"}


def test_the_earlier_tries_in_a_commands_report_are_kept(project):
    case = '<testcase classname="c" name="a"><flakyFailure message="at first"/></testcase>'
    project.write("report.xml", f"<testsuite>{case}</testsuite>")
    project.write("coord.toml", '[[job]]\nname = "tool"\ncommand = ["cp", "report.xml", "{junit}"]')

    run = project.run()

    assert run.code == 0
    (test,) = by_id(run).values()
    assert test["flaky"] and [one["message"] for one in test["earlier"]] == ["at first"]


def test_workers_get_the_documented_environment(project):
    project.write(
        "coord.toml",
        """
        [suite]
        files = ["test_*.py"]
        pass_env = ["PASSED_*"]
        env = { PASSED_AND_SET = "suite", REMOVED = false, CACHE = "{tmp}/cache", FORCED = "suite" }
        """,
    )
    for name in "ab":
        project.write(
            f"test_{name}.py",
            f"""
            import json, os, pathlib, signal, socket, sys
            def test_{name}():
                assert os.path.samestat(os.fstat(0), os.stat(os.devnull))
                assert not signal.pthread_sigmask(signal.SIG_BLOCK, [])
                tmp = pathlib.Path(os.environ["TMPDIR"])
                (tmp / "mine").mkdir()
                (tmp / "mine" / "file").touch()
                (tmp / "mine").chmod(0o500)
                with socket.socket() as rendezvous:
                    rendezvous.bind(("127.0.0.1", int(os.environ["MASTER_PORT"])))
                pathlib.Path(os.environ["SCRATCH"], "{name}").write_text(json.dumps(dict(os.environ)))
            """,
        )
    passed = {"PASSED_ON": "coordinator", "PASSED_AND_SET": "coordinator", "KEPT_BACK": "coordinator"}
    run = project.coordinator(1, "--env", "FORCED=option", env=passed)
    own = {"OWN": "agent", "PASSED_ON": "agent", "REMOVED": "agent", "COORD_NAME": "n1", "COORD_SLOTS": "1"}
    agent = project.agent(run.address, "--once", env=own)

    assert run.code == 0
    assert agent.code == 0
    env, other = (json.loads(project.wait_for_note(name)) for name in "ab")
    expected = {"OWN": "agent", "PASSED_ON": "coordinator", "PASSED_AND_SET": "suite", "FORCED": "option"}
    expected |= {"COORD_NODE": "n1", "COORD_SLOT": "0", "COORD_GPUS": "", "CACHE": env["TMPDIR"] + "/cache"}
    assert {name: env.get(name) for name in expected} == expected
    assert not env.keys() & {"KEPT_BACK", "REMOVED", "COORD_NAME", "COORD_SLOTS"}
    assert int(env["OMP_NUM_THREADS"]) >= 1
    assert (env["TMPDIR"], env["MASTER_PORT"]) == (other["TMPDIR"], other["MASTER_PORT"])


def test_slots_that_run_together_share_no_port_and_no_folder(project):
    project.write(
        "meet.sh", "echo $MASTER_PORT $TMPDIR > $SCRATCH/$1; until [ -s $SCRATCH/$2 ]; do sleep 0.01; done"
    )
    project.write(
        "coord.toml",
        """
        [[job]]
        name = "a"
        command = ["sh", "meet.sh", "a", "b"]
        [[job]]
        name = "b"
        command = ["sh", "meet.sh", "b", "a"]
        """,
    )

    assert project.run("-j", 2).code == 0
    assert len({*project.wait_for_note("a").split(), *project.wait_for_note("b").split()}) == 4


def test_a_slot_keeps_only_its_last_few_servers(project):
    variants = ", ".join(f'{{ name = "v{number}", env = {{ V = "{number}" }} }}' for number in range(6))
    project.write("coord.toml", f'[suite]\nfiles = ["test_*.py"]\nvariants = [{variants}]')
    project.write(
        "test_a.py",
        """
        import os
        from pathlib import Path
        def test_counts_servers():
            pid = os.getpid()
            while Path(f"/proc/{pid}/comm").read_text() != "coord-supervise\\n":
                pid = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1]
            assert len(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()) <= 4
        """,
    )

    run = project.run("-j", 1)

    assert run.code == 0
    assert len(run.cases) == 6
    assert "leaked" not in run.output
