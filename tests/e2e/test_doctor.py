"""`coord doctor`, on fake GPUs."""

import json

import pytest
from harness.gpu_suites import notes, write_tests
from harness.gpus import GIB, FakeGpus, amd_machine, pci_of


class Report:
    """The output of `--json`. A subject gives the (result, text) of its rows on the first node."""

    def __init__(self, run):
        self.code, self.output = run.code, run.output
        self.json = json.loads(self.output[self.output.index("{\n") :])
        self.nodes = {node["name"]: node for node in self.json["nodes"]}

    def __getitem__(self, subject):
        checks = self.json["nodes"][0]["checks"]
        return [(row["result"], row["text"]) for row in checks if row["subject"] == subject]


def examine(project, gpus, *options, env=None):
    return Report(project.coord("doctor", "--json", *gpus.options, *options, env=gpus.env | (env or {})))


def test_the_table_of_a_sound_machine(project):
    gpus = FakeGpus("amd", project.home, 4)
    run = project.coord("doctor", *gpus.options, env=gpus.env | {"ROCR_VISIBLE_DEVICES": "1,2,3"})
    assert run.code == 0
    title, *rows = run.output.splitlines()
    assert ": ready" in title and rows[-1] == "Ready: 1 of 1 node."
    assert rows[:7] == [
        "  Detection  ok           3 x gfx942, kept apart by masks",
        "  Left out   ok           amd 0000:10:00.0: outside ROCR_VISIBLE_DEVICES=1,2,3",
        "  GPU 0      ok           0000:11:00.0: HIP 6.2 shows it alone, and data came back whole",
        "  GPU 1      ok           0000:12:00.0: HIP 6.2 shows it alone, and data came back whole",
        "  GPU 2      ok           0000:13:00.0: HIP 6.2 shows it alone, and data came back whole",
        "  Set        ok           GPUs 1,2: one process sees just these, and can use each",
        "  Memory     ok           GPUs 0,1,2: the reading rose with 128.0 MiB and fell again",
    ]
    assert {"Disk", "Limits", "Versions", "Python", "Imports"} <= {row[:11].strip() for row in rows}
    assert gpus.copies(0) == 0
    assert list(project.root.iterdir()) == []


@pytest.mark.parametrize("vendor, memory", [("nvidia", "ok"), ("intel", "not checked")])
def test_the_other_runtimes(project, vendor, memory):
    report = examine(project, FakeGpus(vendor, project.home, 2))
    assert report.code == 0 and report.json["ready"]
    results = [result for subject in ("GPU 0", "GPU 1", "Set", "Memory") for result, _ in report[subject]]
    assert results == ["ok", "ok", "ok", memory]
    assert [device["pci"] for device in report.json["nodes"][0]["devices"]] == [pci_of(0), pci_of(1)]


def test_a_broken_an_occupied_and_a_sound_gpu(project):
    gpus = FakeGpus("nvidia", project.home, 3)
    gpus.set(0, corrupt=1)
    gpus.set(1, used=60 * GIB)
    report = examine(project, gpus)
    assert report.code == 1 and not report.json["ready"]
    assert [report[f"GPU {gpu}"][0][0] for gpu in range(3)] == ["problem", "not checked", "ok"]
    assert gpus.copies(1) == 0


def test_masks_that_break_the_runtime_are_a_problem(project):
    gpus = FakeGpus("amd", project.home, 1)
    gpus.set(0, masks_fail=1)
    report = examine(project, gpus)
    ((result, text),) = report["GPU 0"]
    assert report.code == 1 and result == "problem" and "works without masks" in text


def test_without_a_runtime_the_gpus_are_not_checked(project):
    report = Report(project.coord("doctor", "--json", *amd_machine(project.home, 1)))
    assert report.code == 0 and report["GPU 0"][0][0] == "not checked"


def test_readings_that_do_not_rise_are_noticed(project):
    gpus = FakeGpus("amd", project.home, 1)
    gpus.set(0, blind=1)
    assert examine(project, gpus)["Memory"] == [
        ("warning", "GPU 0: the reading did not rise when a process took 128.0 MiB")
    ]


@pytest.mark.parametrize(
    "runner, module, conftest, expected",
    [
        ("pytest", "", "", ("ok", "jobs can share slow, pytest")),
        ("script", "", "", ("ok", "jobs can share slow")),
        ("script", "start()", "", ("warning", "slow is not preloaded, since importing it opens a GPU")),
        ("pytest", "", "import slow\nslow.start()", ("warning", "is loaded anew for each job")),
        ("pytest", "", "import nowhere", ("problem", "nowhere")),
    ],
)
def test_whether_the_suites_imports_can_be_shared(project, runner, module, conftest, expected):
    project.write("coord.toml", f'[suite]\nrunner = "{runner}"\nfiles = ["test_*.py"]\npreload = ["slow"]')
    project.write("slow.py", f'import ctypes\ndef start(): ctypes.CDLL("libcuda.so.1").cuInit(0)\n{module}')
    project.write("conftest.py", conftest)
    write_tests(project, 2, "note(NAME)")
    ((result, text),) = examine(project, FakeGpus("nvidia", project.home, 1))["Imports"]
    assert result == expected[0] and expected[1] in text
    assert notes(project) == []


def test_the_json_holds_no_secret(project):
    project.write("conftest.py", 'import os\nraise RuntimeError("no access with " + os.environ["HUB"])')
    write_tests(project, 1, "pass")
    report = examine(project, FakeGpus("amd", project.home, 1), env={"HUB": "hf_s3cr3t0123456789"})
    assert "no access with {env:HUB}" in report.output and "s3cr3t" not in report.output


def test_standing_agents_get_the_suite_by_sync_and_stay_for_a_run(project):
    project.write("coord.toml", '[[prepare]]\nrun = ["sh", "-c", "touch $SCRATCH/prepared"]')
    write_tests(project, 1, "pass")
    run = project.start("doctor", "--json", "--nodes=2", "--listen=127.0.0.1:0", "--sync")
    for name in ("sound", "broken"):
        gpus = FakeGpus("amd", project.home / name, 1)
        gpus.set(0, copy_status=int(name == "broken"))
        project.agent(
            run.address, "--name", name, "--workdir", project.home / name, *gpus.options, env=gpus.env
        )
    report = Report(run)
    assert report.code == 1
    assert {name: node["ready"] for name, node in report.nodes.items()} == {"sound": True, "broken": False}
    assert "jobs can share" in report.nodes["sound"]["checks"][-1]["text"]
    assert not (project.scratch / "prepared").exists()
    assert project.run("--nodes=2", "--listen", run.address, "--sync").code == 0


def test_a_launcher_and_agents_that_do_not_come(project):
    report = examine(project, FakeGpus("amd", project.home, 2), "--launcher=local", "--nodes=2")
    assert report.code == 0 and list(report.nodes) == ["local-1", "local-2"]
    alone = project.coord("doctor", "--nodes=2", "--listen=127.0.0.1:0", "--wait=10ms")
    assert alone.code == 3 and "2 agents did not come" in alone.output
    assert project.coord("doctor", "--devices=9").code == 2
