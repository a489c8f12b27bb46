"""What a run prints: on a real pseudo-terminal, into a pipe, and in the logs of CI services."""

import fcntl
import os
import pty
import re
import signal
import struct
import subprocess
import termios

import pytest
from harness.project import COORD
from harness.waiting import LIMIT, wait_for

HELD_SUITE = r"""
    import os, pathlib, time

    def test_green():
        pass

    def test_red():
        print("\x1b]0;taken over\x07\x1b[2J")
        assert 1 == 2

    def test_held_until_the_watcher_has_seen_this_very_long_name_on_the_screen():
        while not pathlib.Path(os.environ["SCRATCH"], "go").exists():
            time.sleep(0.01)
"""


class Terminal:
    """`coord run` on a pseudo-terminal, and the screen that a terminal emulator makes of its output."""

    def __init__(self, project, columns, *arguments, env):
        pyte = pytest.importorskip("pyte")
        self.master, slave = pty.openpty()
        os.set_blocking(self.master, False)
        modes = termios.tcgetattr(slave)
        modes[3] |= termios.NOFLSH  # Or Ctrl-C may discard half a frame.
        termios.tcsetattr(slave, termios.TCSANOW, modes)
        self.screen = pyte.Screen(columns, 80)
        self.stream = pyte.ByteStream(self.screen)
        self.raw = b""
        self.resize(columns)
        self.process = subprocess.Popen(
            ["setsid", "--ctty", COORD, "run", *arguments],
            cwd=project.root,
            env=project.env | {"TERM": "xterm"} | env,
            stdin=slave,
            stdout=slave,
            stderr=slave,
        )
        os.close(slave)

    def resize(self, columns):
        self.screen.resize(80, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", 80, columns, 0, 0))

    def read(self):
        try:
            while chunk := os.read(self.master, 65536):
                self.raw += chunk
                self.stream.feed(chunk)
        except OSError:  # Nothing more for now, or for good.
            pass
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def wait_to_show(self, pattern):
        return wait_for(lambda: re.search(pattern, self.read(), re.MULTILINE), repr(pattern)).string

    def finish(self):
        wait_for(lambda: self.read() and self.process.poll() is not None, "the run to end")
        return self.read()


@pytest.fixture
def terminal(project):
    opened = []

    def start(columns, *arguments, **env):
        opened.append(Terminal(project, columns, *arguments, env=env))
        return opened[-1]

    yield start
    for each in opened:
        print(each.read())
        os.close(each.master)
        each.process.terminate()
        each.process.wait(LIMIT)


def test_the_live_view_follows_the_run_and_the_window_and_leaves_no_trace(project, terminal):
    project.write("test_a.py", HELD_SUITE)
    window = terminal(200, "-j", "1")

    screen = window.wait_to_show(r"^ +\d+s  test_a.py::test_held\w+on_the_screen  \(.*, CPU\)$")
    assert re.search(
        r"^\[=*> *\] 0/1 jobs  .*\n1 passed, 1 failed\n.*1/1 slots +2 tests, 1 failed", screen, re.M
    )
    assert re.search(r"FAIL .* test_a.py::test_red", screen), "a failure shows while the run goes on"

    window.resize(60)
    screen = window.wait_to_show(r"^ +\d+s  test_a.py::\w+\.\.\.\w+_screen\b")
    assert screen.count("0/1 jobs") == 1

    (project.scratch / "go").touch()
    screen = window.finish()
    assert window.process.returncode == 1
    assert "FAILED  2 passed, 1 failed" in screen
    assert "/1 jobs" not in screen and "1/1 slots" not in screen
    assert r"\x1b]0;taken over\x07\x1b[2J" in screen and window.screen.title == ""
    assert b"\x1b[1;31m" in window.raw


def test_ctrl_c_ends_with_a_summary_and_no_color_is_honoured(project, terminal):
    project.write("test_a.py", HELD_SUITE)
    window = terminal(60, "--nodes", "3", "--launcher", "local", "-j", "1", NO_COLOR="1")
    window.wait_to_show(r"^ +\d+s  test_a.py::")
    os.write(window.master, b"\x03")

    screen = window.finish()
    assert window.process.returncode == 130
    assert "STOPPED" in screen and "/1 jobs" not in screen
    assert not re.search(rb"\x1b\[[\d;]*m", window.raw)


def test_a_log_gets_plain_lines_and_a_status_on_sigusr1(project):
    project.write("test_a.py", HELD_SUITE)
    project.write("test_b.py", "def test_later(): pass")
    # With other needs it is never sent ahead, and so is sure to be waiting.
    project.write("coord.toml", '[[rule]]\nfiles = "test_b"\nlocks = "port"')
    run = project.start("run", "-j", "1", "--bring-to-front", "test_a.py")
    run.wait_for_output("coord repro test_a.py::test_red")
    run.signal(signal.SIGUSR1)
    run.wait_for_output(r"STATUS .*1 passed, 1 failed\nrunning .* test_a.py.*\nwaiting ")

    (project.scratch / "go").touch()
    assert run.code == 1
    assert "\x1b" not in run.output and "\r" not in run.output
    assert re.search(r"JUnit  (\S+)\n$", run.output)[1].endswith("/junit.xml")

    project.write("test_b.py", "def test_later(): raise KeyError('new')")
    assert "New failures\n  KeyError: 'new'  (at test_b.py:1; 1 test)\n" in project.run("-q").output


@pytest.mark.parametrize(
    "option, passed, failed",
    [
        ("failed", None, "| from red"),
        ("all", "| from green", "| from red"),
        ("live", "test_a.py | test_a.py from green", "from red"),
    ],
)
def test_show_output_chooses_whose_output_is_printed(project, option, passed, failed):
    project.write(
        "test_a.py",
        """
        def test_green():
            print("from", "green")
        def test_red():
            print("from", "red")
            assert False
        """,
    )
    output = project.run("--show-output", option).output
    assert failed in output
    assert passed in output if passed else "from green" not in output


@pytest.mark.parametrize("reader", ["gone", "stalled"])
def test_a_reader_that_is_gone_or_stalled_does_not_hold_up_the_run(project, reader):
    project.write(
        "test_a.py", "def test_red():\n    print('x' * 100_000)\n    assert False\ndef test_b(): pass"
    )
    command = [COORD, "run", "-v", "--out", "out"]
    with subprocess.Popen(command, cwd=project.root, env=project.env, stdout=subprocess.PIPE) as process:
        if reader == "stalled":
            wait_for((project.root / "out/junit.xml").exists, "the report")
            assert b"1 passed, 1 failed" in process.stdout.read()
        process.stdout.close()
        assert process.wait(LIMIT) == 1
    assert "test_b" in (project.root / "out/junit.xml").read_text()


def test_github_gets_groups_annotations_and_a_summary_but_no_command_from_a_test(project):
    project.write(
        "test_a.py",
        """
        def test_red():
            print("::add-mask::secret\\n##[error]forged")
            raise ValueError("first\\n::warning::forged")
        """,
    )
    page = project.scratch / "summary.md"
    page.write_text("earlier step\n")
    env = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_STEP_SUMMARY": str(page),
        "GITHUB_WORKSPACE": str(project.root.parent),
    }
    output = project.run(env=env).output

    assert re.findall(r"^\s*::([\w-]+)", output, re.M) == ["group", "endgroup", "error"]
    assert "::error file=suite/test_a.py,line=1,title=test_a.py%3A%3Atest_red::ValueError: first%0A" in output
    assert "add-mask" in output and "##[" not in output
    assert page.read_text().startswith("earlier step\n### FAILED  0 passed, 1 failed")
