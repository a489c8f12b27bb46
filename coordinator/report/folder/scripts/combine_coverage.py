"""Joins coverage.py data files: combine_coverage.py FOLDER BASE COMBINED.

Workers record paths from the folder of coord.toml, which lies elsewhere on each node. BASE is its place here.
"""

import os
import sys
from pathlib import Path

import coverage


def add(combined: coverage.CoverageData, path: Path, base: str) -> None:
    """Adds one worker's data, context by context."""
    data = coverage.CoverageData(str(path))
    data.read()
    places = {name: os.path.normpath(os.path.join(base, name)) for name in data.measured_files()}
    if not places:
        return
    for context in data.measured_contexts() or {""}:
        data.set_query_context(context)
        combined.set_context(context)
        if data.has_arcs():
            combined.add_arcs({place: data.arcs(name) or [] for name, place in places.items()})
        else:
            combined.add_lines({place: data.lines(name) or [] for name, place in places.items()})
    tracers = {place: data.file_tracer(name) or "" for name, place in places.items()}
    combined.add_file_tracers({place: tracer for place, tracer in tracers.items() if tracer})


def main(folder: str, base: str, output: str) -> None:
    combined = coverage.CoverageData(output)
    combined.erase()
    left_out = []
    for path in sorted(Path(folder).glob("attempt-*")):
        try:
            add(combined, path, base)
        except coverage.CoverageException as error:
            left_out.append(f"{path.name} is left out: {error}")
    combined.write()
    if left_out:
        sys.exit("; ".join(left_out))


if __name__ == "__main__":
    main(*sys.argv[1:])
