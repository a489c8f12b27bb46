"""A pytest plugin that is copied into generated suites. It changes no outcome.

It notes each phase of each test in $SCRATCH, and slows the file $DIVIDE so that a taker comes in time.
"""

import json
import os
import time
from pathlib import Path

PATIENCE = 2  # Seconds. No taker comes for a file that coord keeps whole.
PAUSE = 0.03


def notes(kind):
    return Path(os.environ["SCRATCH"]) / f"{os.environ['MODE']}.{kind}"


def note(kind, value):
    with notes(kind).open("a") as file:
        file.write(json.dumps(value) + "\n")


def is_to_be_divided(test_id):
    return test_id.partition("::")[0] == os.environ.get("DIVIDE")


def pytest_collection_finish(session):
    if any(is_to_be_divided(item.nodeid) for item in session.items):
        note("collectors", time.monotonic())


def wait_for_a_taker():
    while len(moments := notes("collectors").read_text().split()) == 1:
        if time.monotonic() > float(moments[0]) + PATIENCE:
            break
        time.sleep(PAUSE)


def pytest_runtest_logreport(report):
    note("phases", [report.nodeid, report.when, report.outcome])
    if report.when == "setup" and is_to_be_divided(report.nodeid):
        wait_for_a_taker()
        time.sleep(PAUSE)
