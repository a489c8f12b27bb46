"""`--coverage`, compared with coverage.py around plain pytest."""

import shutil
import sys

import pytest

coverage = pytest.importorskip("coverage")

LIBRARY = """
    def sign(n):
        if n < 0:
            return "negative"
        if n == 0:
            return "zero"
        return "positive"

    def unused():
        return None
"""

# Each file holds its node until the other has started, so both nodes contribute.
TEST = """
    import os, pathlib, subprocess
    from library import sign

    def test_{own}():
        os.chdir(os.environ["SCRATCH"])
        pathlib.Path("{own}").touch()
        subprocess.run("until [ -e {other} ]; do sleep 0.05; done", shell=True)
        assert sign({n}) == "{own}"
"""


def measured(path):
    data = coverage.CoverageData(str(path))
    data.read()
    return {name: (sorted(data.lines(name)), sorted(data.arcs(name) or [])) for name in data.measured_files()}


@pytest.mark.parametrize("settings", ["", "[run]\nbranch = True\nsource = .\n"], ids=["lines", "branches"])
def test_two_nodes_with_checkouts_of_their_own_cover_what_plain_pytest_covers(project, settings):
    project.write("coord.toml", "")
    project.write(".coveragerc", settings)
    library = project.write("library.py", LIBRARY)
    project.write("test_negative.py", TEST.format(own="negative", other="positive", n=-1))
    project.write("test_positive.py", TEST.format(own="positive", other="negative", n=1))

    run = project.coordinator(2, "--min-nodes", "2", "--coverage")
    for name in ("one", "two"):
        checkout = shutil.copytree(
            project.root, project.scratch / name, ignore=shutil.ignore_patterns(".coord")
        )
        project.agent(run.address, "--name", name, "--workdir", checkout, "--slots", "1", "--once")
    assert run.code == 0
    assert {line["node"] for line in run.results if line["kind"] == "test"} == {"one", "two"}

    assert project.spawn(sys.executable, "-m", "coverage", "run", "-m", "pytest").code == 0
    combined, plain = measured(run.out / ".coverage"), measured(project.root / ".coverage")
    assert combined[str(library)][0] == [1, 2, 3, 4, 6, 8]
    in_suite = {name: lines for name, lines in plain.items() if name.startswith(str(project.root))}
    assert {name: combined.get(name) for name in in_suite} == in_suite
    assert not any(name.startswith(str(project.scratch)) for name in combined)
