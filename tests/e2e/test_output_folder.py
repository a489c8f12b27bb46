"""An output folder holds the files of one run."""

import pytest
from harness.suites import GATED_PASSES, open_gate, write_gated


def test_a_second_run_is_refused_while_the_first_has_the_folder(project):
    write_gated(project)
    first = project.start("run", "--out", "out")
    project.wait_for_note("gated")
    second = project.run("--out", "out", "--state", "elsewhere", "-k", "before")
    assert second.code == 2 and "is writing to" in second.output
    open_gate(project)
    assert first.outcomes == GATED_PASSES


@pytest.mark.parametrize(
    ("config", "options", "out"),
    [("", ["--out=out"], "out"), ('[run]\nout = "out"\n', [], "out"), ("", [], ".coord/latest")],
)
def test_no_report_outlives_a_refused_run(project, config, options, out):
    project.write("test_a.py", "def test_a(): pass")
    project.write("coord.toml", config)
    assert project.run(*options).code == 0
    assert project.run(*options, "--no-such-option").code == 2
    assert not (project.root / out / "junit.xml").exists()

    assert project.run(*options).code == 0
    project.write("coord.toml", config + "[[rule]\n")
    assert project.run(*options).code == 2
    assert project.coord("merge", out, "-o", "all.xml", "--check").code == 2
