"""What an agent does before and after the tests: prepare, check, setup and artifacts."""

import shutil
import signal

from harness.waiting import is_running, wait_until_gone


def test_steps_run_in_order_and_a_flaky_one_is_tried_again(project):
    project.write("note.sh", 'echo "$1" >> "$SCRATCH/order"')
    project.write("flaky.sh", "sh note.sh install; [ -e installed ] || { touch installed; exit 1; }")
    project.write(
        "coord.toml",
        """
        [suite]
        files = ["test_*.py"]
        preload = ["built"]
        setup = [["sh", "note.sh", "setup"], ["mkdir", "{tmp}/barrier"]]

        [[prepare]]
        run = ["sh", "flaky.sh"]
        retries = 1
        [[prepare]]
        run = ["sh", "-c", "echo VALUE = 42 > built.py; sleep 1000 & echo $! > $SCRATCH/daemon"]
        when = { python = ">=3" }
        [[prepare]]
        run = ["sh", "note.sh", "never"]
        when = { vendor = "amd" }

        [[check]]
        name = "imports"
        run = ["{python}", "-c", "import built, os; os.system('sh note.sh check')"]
        [[check]]
        name = "optional"
        run = ["false"]
        required = false

        [[skip]]
        tests = ["test_a.py::test_needs_optional"]
        when = { check = { optional = false } }
        reason = "not here"
        """,
    )
    project.write(
        "test_a.py",
        """
        import os, pathlib, built
        def test_finds_all():
            assert built.VALUE == 42
            assert pathlib.Path(os.environ["TMPDIR"], "barrier").is_dir()
            os.kill(int(pathlib.Path(os.environ["SCRATCH"], "daemon").read_text()), 0)
        def test_needs_optional(): assert False
        """,
    )

    run = project.run("-j", 1)

    assert run.outcomes == {"test_finds_all": "passed", "test_needs_optional": "skipped"}
    assert project.wait_for_note("order").split() == ["install", "install", "check", "setup"]
    assert "trying again" in run.output
    wait_until_gone(project.wait_for_note("daemon").strip())


def test_a_failed_check_removes_the_agent_and_says_why(project):
    project.write(
        "coord.toml",
        """
        [[job]]
        name = "never"
        command = ["touch", "ran"]
        [[check]]
        name = "driver"
        run = ["sh", "-c", "echo version mismatch; exit 4"]
        """,
    )

    run = project.run()

    assert run.code == 3
    assert "the check `driver` exited with status 4" in run.output
    assert "version mismatch" in run.output
    assert not (project.root / "ran").exists()


def test_a_check_that_needs_a_gpu_fails_without_one(project):
    project.write(
        "coord.toml",
        '[[job]]\nname = "a"\ncommand = ["true"]\n[[check]]\nname = "gpu"\nrun = ["true"]\ngpus = 64',
    )

    run = project.run()

    assert run.code == 3
    assert "the check `gpu` needs 64 GPUs" in run.output


def test_a_step_that_hangs_is_ended_by_its_timeout_or_by_ctrl_c(project):
    suite = """
        [[job]]
        name = "a"
        command = ["true"]
        [[prepare]]
        run = ["sh", "-c", "echo $$ > $SCRATCH/step; exec sleep 1000"]
        """
    project.write("coord.toml", suite)
    run = project.start("run")
    pid = project.wait_for_note("step").strip()
    run.signal(signal.SIGINT)
    assert run.code == 130
    wait_until_gone(pid)

    project.write("coord.toml", suite + 'timeout = "0.2s"')
    run = project.run()
    assert run.code == 3
    assert "timed out" in run.output


def test_a_failing_setup_is_an_error_on_its_file_and_leaves_nothing_running(project):
    project.write(
        "coord.toml",
        """
        [suite]
        files = ["test_*.py"]
        [[rule]]
        files = ["test_bad.py"]
        setup = [["sh", "-c", "sleep 1000 & echo $! > $SCRATCH/pid; echo no compiler; exit 1"]]
        """,
    )
    project.write("test_bad.py", "def test_never(): pass")
    project.write("test_good.py", "def test_good(): pass")

    run = project.run("-j", 1)

    assert run.code == 1
    assert sorted(run.outcomes.values()) == ["error", "passed"]
    (error,) = [case for case in run.cases.values() if case.outcome == "error"]
    assert "the setup command" in error.message
    assert "no compiler" in error.text
    assert not is_running(project.wait_for_note("pid").strip())


def test_artifacts_come_back_from_an_agent_with_its_own_checkout(project):
    project.write(
        "coord.toml",
        """
        [[job]]
        name = "writer"
        command = ["sh", "-c", "touch reports/empty; seq 300000 > reports/long.txt; touch unwanted"]
        artifacts = ["reports/**"]
        """,
    )
    project.write("reports/stale.txt", "from an earlier run")
    checkout = shutil.copytree(project.root, project.scratch / "checkout")
    run = project.coordinator(1)
    project.agent(run.address, "--workdir", checkout)

    assert run.code == 0
    copies = {path.name: path for path in (run.wait().out / "artifacts").rglob("*") if path.is_file()}
    assert copies.keys() == {"empty", "long.txt"}
    assert copies["long.txt"].read_bytes() == (checkout / "reports/long.txt").read_bytes()


def test_an_agent_without_the_folder_says_so(project):
    project.write("test_a.py", "def test_a(): pass")
    run = project.coordinator(1, "--wait", "60s")
    project.agent(run.address, "--workdir", project.scratch / "absent")

    run.wait_for_output(r"there is no folder \S+/absent")


def test_when_sees_true_values_and_only_safe_ones_are_stored(project):
    project.write(
        "coord.toml",
        """
        [suite]
        pass_env = ["APP_*", "CUDA_HOME"]
        env = { PYTHONPATH = "{env:PLAIN}" }
        [[job]]
        name = "a"
        command = ["false"]
        when = { env = { APP_TOKEN = "h*", HF_TOKEN = "*2" } }
        """,
    )
    run = project.coordinator(1, env={"APP_TOKEN": "hunter2", "CUDA_HOME": "/hunter2"})
    project.agent(run.address, env={"HF_TOKEN": "hunter2", "PLAIN": "hunter2", "ROCM_PATH": "/readable"})

    assert run.code == 1
    written = b"".join(path.read_bytes() for path in (project.root / ".coord").rglob("*") if path.is_file())
    assert b"/readable" in written
    assert b"hunter2" not in written


def test_an_agent_warns_of_a_readable_key_and_refuses_a_missing_one(project):
    project.write("coord.toml", '[[job]]\nname = "a"\ncommand = ["true"]')
    key = project.home / "cluster.key"
    assert project.coord("keygen", key).code == 0
    run = project.coordinator(1, "--key", key)

    keyless = project.agent(run.address, "--key", project.home / "absent.key")
    assert keyless.code == 2
    (line,) = keyless.output.splitlines()
    assert "absent.key" in line

    key.chmod(0o644)
    agent = project.agent(run.address, "--key", key, "--once", "--quiet")
    assert agent.code == 0
    (line,) = agent.output.splitlines()
    assert "warning" in line
    assert "cluster.key" in line


def test_values_that_tests_were_handed_are_masked_in_what_they_print(project):
    project.write(
        "coord.toml",
        """
        [suite]
        pass_env = ["APP_DSN"]
        retries = 1
        retry_env = { SECOND = "{env:NODE_TOKEN}" }
        [[job]]
        name = "login"
        command = ["true"]
        setup = [["false", "{env:PIN}"]]
        """,
    )
    project.write(
        "test_a.py",
        """
        import os
        def test_a():
            print(os.environ.get("SECOND"))
            raise ConnectionError("cannot reach " + os.environ["APP_DSN"])
        """,
    )
    run = project.run(env={"APP_DSN": "db://me:hunter2@host", "NODE_TOKEN": "hunter2-node", "PIN": "hunter2"})
    assert run.case("test_a").message == "ConnectionError: cannot reach {env:APP_DSN}"
    written = b"".join(path.read_bytes() for path in (project.root / ".coord").rglob("*") if path.is_file())
    assert b"hunter2" not in written and "hunter2" not in run.output


def test_a_dump_of_an_agents_variables_holds_no_secret(project):
    project.write("coord.toml", '[suite]\nenv = { MODE = "written-in-the-file" }')
    project.write("test_a.py", "import os\ndef test_a(): print(dict(os.environ)); assert False")
    run = project.coordinator(1)
    project.agent(
        run.address, "--slots", 1, env={"UPSTREAM": "db://me:hunter2@host", "DATA": "/no/such/folder"}
    )
    assert run.code == 1
    written = b"".join(path.read_bytes() for path in (project.root / ".coord").rglob("*") if path.is_file())
    assert b"hunter2" not in written and "hunter2" not in run.output
    for shown in (
        "'UPSTREAM': '{env:UPSTREAM}'",
        "'DATA': '/no/such/folder'",
        "'MODE': 'written-in-the-file'",
    ):
        assert shown in run.output


def test_a_skip_judges_the_value_that_its_job_gets(project):
    project.write(
        "coord.toml",
        """
        [suite]
        env = { QUICK = "{env:WANT_QUICK:-1}", WORLD = "{gpus}", SANITIZER = "{env:WANT_SANITIZER:-}" }
        [[skip]]
        tests = ["test_slow"]
        when = { env = { QUICK = "1", WORLD = "0" } }
        [[skip]]
        tests = ["test_leaks"]
        when = { env = { SANITIZER = true } }
        """,
    )
    project.write("test_a.py", "def test_slow(): pass\ndef test_leaks(): assert False")
    assert project.run().outcomes == {"test_slow": "skipped", "test_leaks": "failed"}


def test_a_step_that_fails_gives_no_secret_away_and_is_the_only_fault(project):
    project.write("coord.toml", '[[prepare]]\nrun = ["sh", "-c", "echo cannot reach $INDEX; exit 1"]')
    project.write("test_a.py", "def test_a(): pass")
    run = project.run(env={"INDEX": "https://me:hunter2@host/simple"})
    assert run.code == 3 and "cannot reach {env:INDEX}" in run.output
    written = b"".join(path.read_bytes() for path in (project.root / ".coord").rglob("*") if path.is_file())
    assert b"hunter2" not in written and "hunter2" not in run.output
    (fault,) = [line for line in run.results if line["kind"] == "fault"]
    assert fault["text"] in run.results[0]["reason"]
