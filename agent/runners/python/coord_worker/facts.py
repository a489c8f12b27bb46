"""The interpreter's version and packages. Every run waits for this, so it imports next to nothing."""

from __future__ import annotations

import os
import sys


def print_facts() -> None:
    packages = ",".join(f"{quote(name)}:{quote(version)}" for name, version in find_packages().items())
    version = ".".join(map(str, sys.version_info[:3]))
    print(
        f'\n{{"version":"{version}","executable":{quote(sys.executable)},"packages":{{{packages}}},'
        f'"has_pytest":{can_import("pytest")},"has_coverage":{can_import("coverage")}}}'
    )


def find_packages() -> dict[str, str]:
    packages: dict[str, str] = {}
    for folder in filter(os.path.isdir, sys.path):
        for entry in os.listdir(folder) if os.access(folder, os.R_OK) else []:
            stem, _, kind = entry.rpartition(".")
            if kind in ("dist-info", "egg-info"):
                name, _, rest = stem.partition("-")
                version = rest.partition("-")[0] or version_inside(os.path.join(folder, entry))
                packages.setdefault(name.lower().replace("_", "-").replace(".", "-"), version)
    return packages


def version_inside(path: str) -> str:
    """An install for development has no version in its name."""
    try:
        with open(os.path.join(path, "PKG-INFO") if os.path.isdir(path) else path, "rb") as lines:
            return next((line[8:].strip().decode("latin-1") for line in lines if line[:8] == b"Version:"), "")
    except OSError:
        return ""


def can_import(name: str) -> str:
    finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
    return "true" if any(finder.find_spec(name, None) for finder in finders) else "false"


def quote(text: str) -> str:
    """A JSON string. Importing `json` would double the probe's time."""
    units = memoryview(text.encode("utf-16", "replace")).cast("H")[1:]
    return '"' + "".join(f"\\u{unit:04x}" for unit in units) + '"'
