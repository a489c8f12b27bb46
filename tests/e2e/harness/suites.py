"""Small suites that tests of the coordinator share."""

# `note` records which process ran a test, and `gate` holds the test until the harness opens it.
HELPERS = """
    import os, pathlib, time

    SCRATCH = pathlib.Path(os.environ["SCRATCH"])

    def note(name):
        with open(SCRATCH / name, "a") as file:
            file.write(f"{os.environ['COORD_NODE']} {os.getpid()}\\n")
        return len((SCRATCH / name).read_text().splitlines())

    def gate(name):
        while not (SCRATCH / name).exists():
            time.sleep(0.01)
"""

GATED = """
    from helpers import gate, note

    def test_before():
        note("before")

    def test_gated():
        note("gated")
        gate("open")

    def test_after():
        note("after")
"""
GATED_PASSES = dict.fromkeys(["test_before", "test_gated", "test_after"], "passed")
# Printed with -v once the result is in the journal. A progress line may name the test sooner.
BEFORE_PASSED = r"PASS .*test_before"
# Long enough that a loaded machine does not lose a healthy agent.
NODE_TIMEOUT = ["--node-timeout", "8s"]


def write_helpers(project):
    project.write("helpers.py", HELPERS)


def write_gated(project):
    write_helpers(project)
    project.write("test_gated.py", GATED)


def notes(project, name):
    """(node, pid) for each time that a test noted `name`."""
    path = project.scratch / name
    lines = path.read_text().splitlines() if path.exists() else []
    return [(node, int(pid)) for node, pid in map(str.split, lines)]


def open_gate(project, name="open"):
    (project.scratch / name).touch()
