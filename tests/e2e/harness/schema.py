"""The rules of junit-10.xsd, the strictest schema of CI systems, for the elements that coord writes."""

import re
import xml.etree.ElementTree as ET

OUTPUT = ["system-out", "system-err"]
VERDICTS = ["failure", "error", "skipped"]
EARLIER_TRIES = ["flakyFailure", "flakyError", "rerunFailure", "rerunError"]

# For each element: the attributes that it must have, those that it may have, and its possible children.
RULES = {
    "testsuites": ("", "name time tests failures errors", ["testsuite"]),
    "testsuite": (
        "name tests failures errors",
        "time skipped timestamp hostname file",
        ["properties", "testcase", *OUTPUT],
    ),
    "properties": ("", "", ["property"]),
    "property": ("name value", "", []),
    "testcase": ("name", "classname time", VERDICTS + EARLIER_TRIES + OUTPUT),
    **dict.fromkeys(VERDICTS, ("", "type message", [])),
    **dict.fromkeys(EARLIER_TRIES, ("type", "message", ["stackTrace", *OUTPUT])),
    **dict.fromkeys(["stackTrace", *OUTPUT], ("", "", [])),
}


def check_schema(path):
    """Also checks the root's totals."""
    root = ET.parse(path).getroot()
    assert root.tag == "testsuites"
    for element in root.iter():
        required, optional, children = RULES[element.tag]
        assert set(required.split()) <= set(element.attrib) <= set(f"{required} {optional}".split())
        assert {child.tag for child in element} <= set(children)
        assert re.fullmatch(r"\d+\.\d{3}", element.get("time", "0.000"))
    for count, tag in [("tests", "testcase"), ("failures", "failure"), ("errors", "error")]:
        assert int(root.get(count)) == len(list(root.iter(tag)))
