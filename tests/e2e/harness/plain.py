"""What pytest itself makes of a suite."""

import sys
import xml.etree.ElementTree as ET

from harness.junit import Case


def plain_outcomes(project, *arguments, **options):
    """Outcomes by (classname, name). Where pytest writes a test twice, the first entry counts."""
    report = project.home / "plain.xml"
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", f"--junitxml={report}", *arguments]
    project.spawn(*command, **options).wait()
    outcomes = {}
    for element in ET.parse(report).iter("testcase"):
        outcomes.setdefault((element.get("classname"), element.get("name")), Case(element).outcome)
    return outcomes


def coord_outcomes(run):
    return {key: case.outcome for key, case in run.cases.items()}
