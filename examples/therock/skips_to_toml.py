"""Prints the skip lists in TheRock's skip_tests folder as [[skip]] tables: skips_to_toml.py FOLDER."""

import json
import runpy
import sys
from pathlib import Path


def conditions(source: Path, section: str) -> list[str]:
    found = []
    if source.stem.startswith("pytorch_"):
        found.append(f'package = {{ torch = "{source.stem.removeprefix("pytorch_")}" }}')
    if section.startswith("gfx"):
        found.append(f'arch = "{section}*"')
    return found


def main(folder: Path) -> None:
    for source in [folder / "generic.py", *sorted(folder.glob("pytorch_*.py"))]:
        for section, modules in runpy.run_path(str(source))["skip_tests"].items():
            names = sorted({name for listed in modules.values() for name in listed})
            if section == "windows" or not names:
                continue
            print(f'\n[[skip]]\nname = "therock"\nreason = "listed in {source.name} under {section}"')
            if when := conditions(source, section):
                print(f"when = {{ {', '.join(when)} }}")
            # TheRock hands the names to -k, which matches any part of a test's name.
            print("k =", json.dumps(" or ".join(f"({name})" for name in names)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
