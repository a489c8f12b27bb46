"""Which conftest.py files a pytest job loads."""

from __future__ import annotations

import functools
import os
import re

from .job import Request

# In a conftest.py, these also concern the tests of other folders.
REACHES_ALL = re.compile(
    rb"pytest_(addoption|plugins|collection_(modifyitems|finish)|sessionfinish|terminal_summary|unconfigure)"
    rb"|addinivalue_line|\.(exitstatus|testsfailed|shouldfail|shouldstop) *[|+]?=[^=]|pytest\.exit\("
)


def conftests_above(request: Request) -> list[str]:
    """From the root down to the job's file."""
    folders = request.file.split("/")[:-1]
    paths = (os.path.join(request.root, *folders[:depth], "conftest.py") for depth in range(len(folders) + 1))
    return list(filter(os.path.isfile, paths))


def conftests_beside(request: Request) -> list[str]:
    """Those of other folders that a session of the whole run would let act on the job's tests."""
    return [
        conftest
        for conftest in request.conftests
        if not any(member.path.startswith(os.path.dirname(conftest) + os.sep) for member in request.members)
        and REACHES_ALL.search(source_of(conftest))
    ]


@functools.cache
def source_of(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""
