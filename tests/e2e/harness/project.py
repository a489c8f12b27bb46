"""A suite in a folder of its own, and the real programs run on it."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import textwrap
from functools import cached_property
from pathlib import Path

from harness.junit import read_cases
from harness.waiting import LIMIT, wait_for

BUILD = Path(os.environ.get("E2E_BUILD", Path(__file__).parents[3] / "build"))
COORD = BUILD / "bin" / "coord"
AGENT = BUILD / "bin" / "coord-agent"


class Run:
    """A started program. Its two output streams go to one file."""

    def __init__(self, command, cwd, env, log, out):
        self.command, self.log, self.out = [str(word) for word in command], log, out
        with open(log, "wb") as stream:
            self.process = subprocess.Popen(
                self.command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=stream, stderr=stream
            )

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    @property
    def code(self):
        return self.process.wait(LIMIT)

    def wait(self):
        self.process.wait(LIMIT)
        self.out = self.out.resolve()
        return self

    def signal(self, number):
        self.process.send_signal(number)

    def wait_for_output(self, pattern):
        def search():
            ended = self.process.poll() is not None
            match = re.search(pattern, self.output)
            assert match or not ended, f"ended without printing {pattern!r}"
            return match

        return wait_for(search, repr(pattern))

    @cached_property
    def address(self):
        """Where a coordinator that waits for agents listens."""
        return self.wait_for_output(r"--connect (\S+)\s")[1]

    @cached_property
    def cases(self):
        """The cases of junit.xml, by (classname, name)."""
        return read_cases(self.wait().out / "junit.xml")

    @property
    def outcomes(self):
        """By name alone, which must be unique."""
        outcomes = {name: case.outcome for (_, name), case in self.cases.items()}
        assert len(outcomes) == len(self.cases)
        return outcomes

    def case(self, name):
        (found,) = [case for key, case in self.cases.items() if key[1] == name]
        return found

    @property
    def results(self):
        """The lines of results.jsonl."""
        return [json.loads(line) for line in (self.wait().out / "results.jsonl").read_text().splitlines()]


class Project:
    def __init__(self, folder):
        self.root = folder / "suite"
        self.scratch = folder / "scratch"  # Tests of the suite find it in $SCRATCH.
        self.home = folder / "home"
        for path in (self.root, self.scratch, self.home, folder / "tmp"):
            path.mkdir()
        self.env = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")} | {
            "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin:/usr/sbin:/sbin",
            "HOME": str(self.home),
            "TMPDIR": str(folder / "tmp"),
            "LANG": "C.UTF-8",
            "SCRATCH": str(self.scratch),
            # Quicker, and the same on every machine. A test names the plugins that it wants.
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        self.runs = []

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def spawn(self, *command, env=None, cwd=None):
        cwd = cwd or self.root
        words = [str(word) for word in command]
        out = cwd / (words[words.index("--out") + 1] if "--out" in words else ".coord/latest")
        log = self.home / f"output-{len(self.runs)}"
        self.runs.append(Run(command, cwd, self.env | (env or {}), log, out))
        return self.runs[-1]

    def start(self, *arguments, **options):
        return self.spawn(COORD, *arguments, **options)

    def coord(self, *arguments, **options):
        return self.start(*arguments, **options).wait()

    def run(self, *arguments, **options):
        return self.coord("run", *arguments, **options)

    def coordinator(self, nodes, *arguments, **options):
        """`coord run`, waiting for agents on a free port of the loopback."""
        return self.start("run", "--nodes", nodes, "--listen", "127.0.0.1:0", *arguments, **options)

    def agent(self, address, *arguments, **options):
        return self.spawn(AGENT, "--connect", address, *arguments, **options)

    def wait_for_note(self, name):
        """The text of a file that a test of the suite writes to $SCRATCH."""
        path = self.scratch / name
        return wait_for(lambda: path.exists() and path.read_text(), f"the note {name}")

    def close(self):
        for run in reversed(self.runs):
            for number in (signal.SIGCONT, signal.SIGTERM):
                run.signal(number)
            with contextlib.suppress(subprocess.TimeoutExpired):
                run.process.wait(20)
            run.process.kill()
            run.process.wait()
        for run in self.runs:
            print("$", *run.command, f"\n{run.output[-5000:]}")
        for run in self.runs:
            assert not re.search(r"Sanitizer|runtime error:|internal error:", run.output)
