"""`coord repro` runs a test again as its run did."""

import re
import shutil
import subprocess

from harness.gpus import amd_machine
from harness.project import BUILD, COORD
from harness.waiting import LIMIT

VARIANTS = """
    [suite]
    root = "test"
    env = { SCRATCH_FILE = "{tmp}/made" }
    args = ["-o", "console_output_style=classic"]
    setup = [["touch", "{tmp}/made"]]
    variants = [{ name = "gloo", env = { BACKEND = "gloo" } }, { name = "mpi", env = { BACKEND = "m p'i" } }]
"""
BACKEND_TEST = r"""
    import os, pytest

    @pytest.mark.parametrize("text", ["plain", "it's \"a b\" [x]y[ ::$HOME`id`"])
    def test_backend(text, pytestconfig):
        assert os.path.exists(os.environ["SCRATCH_FILE"])
        assert pytestconfig.getini("console_output_style") == "classic"
        if text != "plain" and os.environ["BACKEND"] != "gloo":
            raise RuntimeError("broken under " + os.environ["BACKEND"])
"""


def shell(project, line, stdin=""):
    env = project.env | {"PATH": f"{COORD.parent}:{project.env['PATH']}"}
    done = subprocess.run(
        ["sh", "-c", f"exec 2>&1; {line}"],
        cwd=project.root,
        env=env,
        input=stdin,
        text=True,
        capture_output=True,
        timeout=LIMIT,
    )
    print(done.stdout)
    return done


def test_the_printed_line_reproduces_a_failure_of_one_variant(project):
    project.write("coord.toml", VARIANTS)
    project.write("test/test_a.py", BACKEND_TEST)
    (line,) = set(re.findall(r"^ +(coord repro .*)$", project.run("--state", "my state").output, re.M))

    again = shell(project, line)
    assert again.returncode == 1
    assert "RuntimeError: broken under m p'i" in again.stdout and re.search(r"= 1 failed in", again.stdout)
    assert shell(project, line.replace("@mpi", "@gloo")).returncode == 0

    debugged = shell(project, line + " -- --pdb", stdin="p len(text) * 1000\nc\n")
    assert "(Pdb) 28000" in debugged.stdout

    plain = shell(project, line + " --print").stdout
    assert " -m pytest " in plain and "coord repro" not in plain
    assert "RuntimeError: broken under m p'i" in shell(project, plain).stdout

    # As for a line that was copied from the log of another machine.
    shutil.rmtree(project.root / "my state")
    assert "RuntimeError: broken under m p'i" in shell(project, line).stdout
    assert "1 failed, 1 passed" in project.coord("repro", "test/test_a.py::test_backend@mpi").output


def test_it_gets_as_many_gpus_as_it_had(project):
    project.write("coord.toml", "[suite]\ngpus = { min = 2, max = 3 }\nenv = { WORLD = '{gpus}' }")
    project.write(
        "test_a.py",
        """
        import os
        def test_a():
            raise RuntimeError(f"world of {os.environ['WORLD']} on GPUs {os.environ['COORD_GPUS']}, "
                               f"{len(os.environ['ROCR_VISIBLE_DEVICES'].split(','))} visible")
        """,
    )
    assert project.run(*amd_machine(project.scratch / "small", 2)).code == 1
    larger = amd_machine(project.scratch / "large", 8)
    for options in ([], larger):
        assert (
            "world of 2 on GPUs 0,1, 2 visible"
            in project.coord("repro", "test_a.py::test_a", *options).output
        )

    refused = project.coord("repro", "test_a.py::test_a", "--devices", "1")
    assert refused.code == 2 and "needs 2 GPUs and this machine has 1" in refused.output
    assert "world of 1" in project.coord("repro", "test_a.py::test_a", "--devices", "1", "--gpus", "1").output


def test_replay_runs_what_the_process_had_run_before(project):
    project.write(
        "test_a.py",
        """
        state = []
        def test_pollutes(): state.append(1)
        def test_victim(): assert not state
        def test_later(): pass
        """,
    )
    assert project.run("-j", 1).code == 1
    assert project.coord("repro", "test_a.py::test_victim").code == 0
    replayed = project.coord("repro", "test_a.py::test_victim", "--replay")
    assert replayed.code == 1
    assert "after 1 earlier test" in replayed.output and "1 failed, 1 passed in" in replayed.output


def test_scripts_commands_and_crashes_are_reproduced_too(project):
    project.write(
        "coord.toml",
        """
        [suite]
        files = ["test_*.py"]
        runner = "script"

        [[job]]
        name = "smoke"
        runner = "command"
        command = ["sh", "-c", "echo smoke with $0 GPUs; kill -SEGV $$", "{gpus}"]
        gpus = 0
        """,
    )
    project.write(
        "test_a.py",
        """
        import unittest
        class Case(unittest.TestCase):
            def test_one(self): self.fail("run as " + __name__)
            def test_two(self): pass
        unittest.main()
        """,
    )
    assert project.run().code == 1

    script = project.coord("repro", "test_a.py::Case::test_one")
    assert script.code == 1 and "run as __main__" in script.output and "Ran 1 test " in script.output
    command = project.coord("repro", "smoke")
    assert command.code == 1 and "smoke with 0 GPUs" in command.output and "SIGSEGV" in command.output


def test_a_run_is_adapted_to_another_checkout_and_its_wrapper_and_profile_are_kept(project):
    project.write(
        "coord.toml",
        """
        [suite]
        root = "test"
        wrapper = ["env", "WRAPPED=yes"]

        [profile.night]
        env = { HOUR = "3" }
        """,
    )
    test = "import os\ndef test_a(): raise KeyError('%s {WRAPPED} {HOUR}'.format(**os.environ))"
    project.write("test/test_a.py", test % "here")
    project.write("../other/test/test_a.py", test % "there")
    run = project.run("--profile", "night")

    assert "here yes 3" in project.coord("repro", "test/test_a.py", "--profile", "night").output
    assert (
        "there yes 3" in project.coord("repro", "test_a.py", "--run", run.out, "--workdir", "../other").output
    )
    for options, message in [(["--workdir", "test"], "no folder"), (["--python", "absent"], "See --python")]:
        refused = project.coord("repro", "test_a.py", *options)
        assert refused.code == 2 and message in refused.output


def test_a_red_report_fails_a_command_that_exits_0(project):
    project.write("red.xml", '<testsuite><testcase name="b"><failure message="boom"/></testcase></testsuite>')
    project.write("coord.toml", '[[job]]\nname = "a"\ncommand = ["cp", "red.xml", "{junit}"]')
    again = project.coord("repro", "a")
    assert again.code == 1 and "b failed: boom" in again.output


def test_one_case_of_a_googletest_program_is_reproduced(project):
    (project.root / "sample").symlink_to(BUILD / "tests/fakes/gtest_sample")
    project.write("coord.toml", '[suite]\nfiles = ["sample"]\nrunner = "gtest"')
    line = re.search(r"coord repro .*", project.run("sample::Small/Valued").output)[0]
    again = shell(project, line)
    assert again.returncode == 1 and "Running 1 test " in again.stdout and "IsEven/0" in again.stdout


def test_what_cannot_be_reproduced_is_refused_in_one_line(project):
    project.write("coord.toml", VARIANTS)
    project.write("test/test_a.py", BACKEND_TEST)
    for arguments, message in [
        (["test_a.py::test_backend[plain]"], "has several variants; add one of @gloo, @mpi"),
        (["test_b.py::test_x"], "have a test test_b.py::test_x"),
        (["test_a.py::test_backend[plain]@mpi", "--replay"], "nothing to replay"),
    ]:
        run = project.coord("repro", *arguments)
        assert run.code == 2 and message in run.output and run.output.count("\n") == 1

    renamed = project.coord("repro", "test_a.py::test_gone@mpi")
    assert renamed.code == 1 and "test_a.py::test_gone is not among the 2 tests" in renamed.output


def test_a_command_under_cwd_finds_its_file(project):
    project.write("coord.toml", '[suite]\nfiles = ["checks/*.sh"]\ncommand = ["sh", "{file}"]\ncwd = "work"')
    project.write("checks/smoke.sh", "test -f input")
    project.write("work/input", "")
    assert project.run().code == 0
    assert project.coord("repro", "checks/smoke.sh").code == 0
    assert shell(project, project.coord("repro", "checks/smoke.sh", "--print").output).returncode == 0


def test_the_printed_line_runs_one_test_of_a_script_after_its_own_set_up(project):
    project.write("coord.toml", '[suite]\nfiles = ["a.py"]\nrunner = "script"\nargs = ["--device=xla"]')
    project.write(
        "a.py",
        """
        import argparse, unittest

        class T(unittest.TestCase):
            def test_good(self): assert options.device == "xla"
            def test_bad(self): assert False

        if __name__ == "__main__":
            parser = argparse.ArgumentParser()
            parser.add_argument("--device")
            options = parser.parse_args()
            unittest.main(argv=["a.py"])
        """,
    )
    done = shell(project, project.coord("repro", "a.py::T::test_good", "--print").output)
    assert done.returncode == 0 and "Ran 1 test" in done.stdout + (done.stderr or "")


def test_a_wrapped_job_gets_the_variables_of_the_run_and_its_selection_as_words(project):
    project.write(
        "coord.toml",
        """
        [suite]
        wrapper = [
          "sh", "-c", 'echo "$OMP_NUM_THREADS $MODE $*" | sed s,$TMPDIR,,g >> $SCRATCH/words; "$@"', "sh",
        ]
        env = { OMP_NUM_THREADS = "7", MODE = "{env:MODE}" }
        """,
    )
    project.write("test_a.py", "import pytest\n@pytest.mark.gpu\ndef test_a(): pass")
    project.env["MODE"] = "hunter2-token"
    assert project.run("-m", "gpu", "--", "-x").code == 0
    assert project.coord("repro", "test_a.py").code == 0
    printed = project.coord("repro", "test_a.py", "--print").output
    assert "hunter2" not in printed and shell(project, printed).returncode == 0
    in_run, again, printed = (project.scratch / "words").read_text().splitlines()
    assert in_run.startswith("7 hunter2-token ") and again.startswith("7 hunter2-token ")
    assert again == printed and "-m (gpu)" in again and again.endswith(" -x")
    assert (
        "MODE='{env:MODE}' OMP_NUM_THREADS=7 sh -c" in project.coord("list", "--explain", "test_a.py").output
    )
