"""Which standing agents a run takes, and which of their GPUs."""

import signal

import pytest
from harness.gpus import amd_machine
from harness.suites import NODE_TIMEOUT, notes, open_gate, write_gated, write_helpers
from harness.waiting import wait_for

WHERE = """
    import os, pathlib

    def test_where():
        with open(pathlib.Path(os.environ["SCRATCH"], "where"), "a") as file:
            print(os.environ["COORD_NODE"], os.environ.get("COORD_GPUS") or "cpu", file=file)
"""


def places(project):
    return (project.scratch / "where").read_text().splitlines()


def gpu_agent(project, run, name, count, *options, arch="gfx942"):
    machine = amd_machine(project.home / name, count, arch)
    return project.agent(run.address, "--name", name, *machine, *options)


@pytest.mark.parametrize(
    ("options", "env", "defaults"),
    [(["--devices", "2"], {}, ""), ([], {"COORD_ARCH": "GFX90*"}, ""), ([], {}, 'arch = ["gfx90a"]')],
)
def test_a_runs_choice_of_gpus_holds_for_a_standing_agent(project, options, env, defaults):
    project.write("coord.toml", f"[run]\n{defaults}\n")
    for number in range(3):
        project.write(f"test_{number}.py", WHERE)
    run = project.coordinator(1, *options, env=env)
    # The machine's GPU 2 is the second that this agent offers.
    gpu_agent(project, run, "mixed", 4, "--devices", "1-3", arch=["gfx942", "gfx942", "gfx90a", "gfx942"])
    assert run.code == 0
    assert places(project) == ["mixed 1"] * 3


def test_an_agent_without_a_chosen_gpu_leaves_its_place_to_another(project):
    project.write("test_a.py", WHERE)
    run = project.coordinator(1, "--arch", "gfx90a")
    gpu_agent(project, run, "other", 1)
    run.wait_for_output("none within --arch gfx90a")
    gpu_agent(project, run, "wanted", 1, arch="gfx90a")
    assert run.code == 0
    assert places(project) == ["wanted 0"]


def test_a_spare_agent_takes_the_place_of_one_that_is_too_small(project):
    write_gated(project)
    project.write("test_wide.py", WHERE)
    project.write("coord.toml", '[[rule]]\nfiles = ["test_wide.py"]\ngpus = 4\n')
    run = project.coordinator(1)
    gpu_agent(project, run, "small", 1)
    project.wait_for_note("gated")
    gpu_agent(project, run, "big", 4).wait_for_output("offers")
    open_gate(project)
    assert run.code == 0
    assert places(project) == ["big 0,1,2,3"]


@pytest.mark.parametrize("room", [1, 2])
def test_what_ran_on_cpus_runs_again_when_an_agent_brings_gpus(project, room):
    write_helpers(project)
    project.write(
        "test_a.py",
        """
        import os, pytest
        from helpers import gate, note

        def test_kernel():
            if not os.environ["COORD_GPUS"]:
                pytest.skip("no GPU")

        def test_held():
            note("held")
            if not os.environ["COORD_GPUS"]:
                gate("never")
        """,
    )
    run = project.coordinator(room, "--min-nodes", 1)
    project.agent(run.address, "--name", "head")
    project.wait_for_note("held")
    gpu_agent(project, run, "gpu", 1)
    assert (run.code, run.outcomes) == (0, {"test_kernel": "passed", "test_held": "passed"})


def test_a_restarted_agent_counts_once(project):
    project.write("test_a.py", WHERE)
    project.write("coord.toml", "[suite]\ngpus = 2\n")
    run = project.coordinator(2, *NODE_TIMEOUT)
    first = project.agent(run.address, "--name", "head")
    run.wait_for_output(r"NODE +head")
    first.signal(signal.SIGKILL)
    project.agent(run.address, "--name", "head")
    wait_for(lambda: run.output.count("head: no GPU") == 2, "the agent to join under its own name")
    gpu_agent(project, run, "gpu", 2)
    assert run.code == 0
    assert "head-2" not in run.output


def test_two_live_agents_of_one_name_both_count(project):
    write_gated(project)
    open_gate(project)
    run = project.coordinator(2)
    for _ in range(2):
        project.agent(run.address, "--name", "twin")
    assert run.code == 0
    assert "twin-2" in run.output
    assert len(notes(project, "after")) == 1


def test_a_run_whose_when_holds_nowhere_is_not_a_pass(project):
    project.write("test_a.py", WHERE)
    project.write("coord.toml", '[[rule]]\nwhen = { arch = "gfx942" }\n')
    assert project.run().code == 5


def test_a_skipped_module_does_not_make_an_empty_selection_a_pass(project):
    project.write("test_a.py", WHERE)
    project.write("test_b.py", "import pytest\npytest.importorskip('no_such_module')")
    assert project.run("-k", "nothing_of_that_name").code == 5


def test_a_suite_of_which_every_module_skips_itself_is_not_a_pass_as_in_pytest(project):
    project.write("test_a.py", "import pytest\npytest.importorskip('no_such_module')\ndef test_a(): pass")
    run = project.run()
    assert (run.code, run.outcomes) == (5, {"test_a": "skipped"})
    assert "1 file skipped" in run.output
    project.write("test_b.py", "import pytest\ndef test_b(): pytest.skip()")
    assert project.run().code == 0


def test_the_reason_of_a_skip_does_not_decide_whether_there_was_something_to_run(project):
    project.write("test_a.py", "def test_a(): pass")
    project.write("coord.toml", '[[skip]]\nfiles = ["test_a.py"]\nreason = "no agent has a licence"')
    assert project.run("--out", "out").code == 0
    assert project.coord("merge", "out", "-o", "all.xml", "--check").code == 0
