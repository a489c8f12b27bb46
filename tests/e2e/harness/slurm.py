"""A real Slurm of two nodes, n1 and n2, with four pretend GPUs each."""

from harness.hosts import require
from harness.waiting import wait_for

SETTINGS = """\
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket={folder}/munge.sock
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
MessageTimeout=60
ReturnToService=2
GresTypes=gpu
NodeName=n[1-2] NodeHostname=localhost Port=[17001-17002] CPUs=2 Gres=gpu:4
PartitionName=all Nodes=ALL Default=YES
"""

CONTROLLER = """
mkdir state n1 n2
for number in 0 1 2 3 4 5 6 7; do mknod gpu$number c 1 3; done
mungekey --create --keyfile="$PWD/munge.key"
munged --force --key-file="$PWD/munge.key" --socket="$PWD/munge.sock" --pid-file="$PWD/munge.pid" \
  --seed-file="$PWD/munge.seed" --log-file="$PWD/munge.log"
slurmctld -D &
"""

NODES = """
mount -t tmpfs none /sys/fs/cgroup  # The machine's own cgroups are none of this Slurm's business.
for node in n1 n2; do slurmd -D -N $node & done
"""


class Slurm:
    def __init__(self, host, folder):
        require("munged", "slurmctld", "slurmd", "srun")
        self.host = host
        self.env = {"SLURM_CONF": str(folder / "slurm.conf")}
        (folder / "slurm.conf").write_text(SETTINGS.format(folder=folder))
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (folder / "gres.conf").write_text(
            f"NodeName=n1 Name=gpu File={folder}/gpu[0-3]\nNodeName=n2 Name=gpu File={folder}/gpu[4-7]\n"
        )
        # Slurm cannot resolve even localhost on a machine with no other address.
        host.shell(
            "ip link add v0 type veth peer name v1; ip address add 192.0.2.1/24 dev v0; ip link set v0 up"
        )
        host.serve(CONTROLLER, folder, self.env)
        host.wait_until_listening(6817)
        host.serve(NODES, folder, self.env)
        self.wait_until_idle()

    def ask(self, command):
        return self.host.shell(command, self.env).split()

    def jobs(self):
        """The states of the jobs that are not over."""
        return self.ask("squeue --noheader --format=%T")

    def wait_until_idle(self):
        wait_for(lambda: self.ask("sinfo --noheader --Node --format=%t") == ["idle", "idle"], "idle nodes")
        wait_for(lambda: not self.jobs(), "an empty queue")
