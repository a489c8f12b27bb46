"""--launcher ssh, against a real sshd."""

import signal

import pytest
from harness.hosts import Host, processes_of, require, wait_until_nothing_is_left
from harness.project import COORD

SERVER = """
mount -t tmpfs none /run
mkdir /run/sshd
/usr/sbin/sshd -D -e -f sshd_config &
"""


class Ssh:
    """The hosts `a` and `b` answer, `closed` refuses the connection, and `silent` never answers."""

    def __init__(self, project, host):
        require("ssh", "sshd")
        self.project, self.host = project, host
        folder = project.home
        host.shell(f"cd {folder}; for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done")
        variables = " ".join(f'"{name}={value}"' for name, value in project.env.items())
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:22\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
            f"PidFile none\nStrictModes no\nUsePAM no\nAuthenticationMethods publickey\nSetEnv {variables}\n"
        )
        (folder / "known_hosts").write_text("127.0.0.1 " + (folder / "host.pub").read_text())
        (folder / "ssh_config").write_text(
            'Host closed\n Port 23\nHost silent\n ProxyCommand sh -c "cat 3>&1 >/dev/null"\n'
            f"Host *\n HostName 127.0.0.1\n IdentityFile {folder}/user\n IdentitiesOnly yes\n"
            f" UserKnownHostsFile {folder}/known_hosts\n"
        )
        host.serve(SERVER, folder)
        host.wait_until_listening(22)

    def run(self, *arguments):
        options = ["--launcher=ssh", f"--ssh-arg=-F{self.project.home}/ssh_config", "--slots=1"]
        return self.project.spawn(*self.host.enter, COORD, "run", *options, *arguments)


@pytest.fixture
def ssh(project):
    """Checks that the test leaves no process, while the server still runs."""
    with Host() as host:
        yield Ssh(project, host)
        wait_until_nothing_is_left(project)


def test_a_host_file_starts_an_agent_on_each_host(project, ssh):
    project.write("test_a.py", "import os\ndef test_a(): assert 'SSH_CONNECTION' in os.environ")
    hosts = project.home / "hosts"
    hosts.write_bytes(b"\xef\xbb\xbf# The rack\r\na slots=8\r\n\r\nb  # New\r\n")
    workdir = project.home / "it's $a folder; true"

    run = ssh.run("--host-file", hosts, "--sync", "--workdir", workdir)

    assert run.code == 0
    assert run.outcomes == {"test_a": "passed"}
    assert sorted(line["name"] for line in run.results if line["kind"] == "node") == ["a", "b"]
    assert len(list(workdir.rglob("test_a.py"))) == 2


def test_a_host_that_fails_is_named_with_the_reason(project, ssh):
    project.write("test_a.py", "def test_a(): pass")

    run = ssh.run("--hosts=closed,a")
    assert run.code == 3
    run.wait_for_output("closed.*Connection refused")

    run = ssh.run("--hosts=a", "--agent=/none/such")
    assert run.code == 3
    run.wait_for_output("a.*/none/such")


def test_the_key_stays_hidden_and_nothing_outlives_a_killed_coordinator(project, ssh):
    project.write(
        "test_a.py",
        """
        import os, pathlib, time

        def test_hangs():
            pathlib.Path(os.environ["SCRATCH"], "began").write_text("yes")
            time.sleep(600)
        """,
    )
    run = ssh.run("--hosts=silent,a", "--min-nodes=1")
    project.wait_for_note("began")

    secret = max((project.home / ".config/coord/cluster.key.agent").read_bytes().split(), key=len)[-32:]
    holders = [pid for pid, command in processes_of(project).items() if "--key=-" in command]
    assert len(holders) >= 3  # Two clients and an agent.
    for pid in holders:
        for part in ("cmdline", "environ"):
            with open(f"/proc/{pid}/{part}", "rb") as stream:
                assert secret not in stream.read()

    run.signal(signal.SIGKILL)
    run.wait()
