"""Machines made of namespaces, so that the servers of a test can be reached by that test alone."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.waiting import LIMIT, wait_for

PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def unavailable(reason):
    """In CI, a test that cannot run is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require(*programs):
    if missing := [program for program in programs if not shutil.which(program, path=PATH)]:
        unavailable(f"needs {', '.join(missing)}")


def processes_of(project):
    """The command lines of the processes that have this project's environment."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if f"SCRATCH={project.scratch}\0".encode() in (folder / "environ").read_bytes():
                found[int(folder.name)] = (folder / "cmdline").read_bytes().replace(b"\0", b" ").decode()
        except OSError:
            continue
    return found


def wait_until_nothing_is_left(project):
    try:
        wait_for(lambda: not processes_of(project), "all processes to end")
    finally:
        print(processes_of(project))


class Host:
    """A network and a host name of its own. `enter` goes before a command that shall run there."""

    def __init__(self):
        require("ip", "nsenter", "unshare")
        probe = ["unshare", "--net", "--uts", "--mount", "--pid", "--fork", "--mount-proc", "true"]
        if subprocess.run(probe, capture_output=True).returncode != 0:
            unavailable("needs root, to make namespaces")
        self.holder = subprocess.Popen(
            [
                "unshare",
                "--net",
                "--uts",
                "sh",
                "-ec",
                "hostname localhost; ip link set lo up; echo; exec cat",
            ],
            env={"PATH": PATH},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.holder.stdout.readline() == b"\n"
        self.enter = ["nsenter", f"--target={self.holder.pid}", "--net", "--uts"]
        self.servers = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in [*self.servers, self.holder]:
            process.stdin.close()
            process.wait(LIMIT)
        self.holder.stdout.close()

    def shell(self, script, env=None):
        command = [*self.enter, "sh", "-ec", script]
        done = subprocess.run(
            command, env={"PATH": PATH} | (env or {}), capture_output=True, text=True, timeout=LIMIT
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def connect(self, other, network):
        """Lays a cable. This end is NETWORK.1, and the other NETWORK.2."""
        cable = "v" + network.replace(".", "")
        self.shell(f"ip link add {cable} type veth peer name {cable} netns {other.holder.pid}")
        for end, host in enumerate((self, other), start=1):
            host.shell(f"ip address add {network}.{end}/24 dev {cable}; ip link set {cable} up")

    def serve(self, script, folder, env=None):
        """Runs a script with private mounts. All that it starts ends with this host, or with the tests."""
        isolate = ["unshare", "--mount", "--pid", "--fork", "--mount-proc"]
        self.servers.append(
            subprocess.Popen(
                [*self.enter, *isolate, "bash", "-ec", f"{script}\nread -r _"],
                cwd=folder,
                env={"PATH": PATH} | (env or {}),
                stdin=subprocess.PIPE,
            )
        )

    def wait_until_listening(self, port):
        def listens():
            assert all(server.poll() is None for server in self.servers), "a server could not start"
            return self.shell(f"ss -Hltn sport = :{port}")

        wait_for(listens, f"a server on port {port}")
