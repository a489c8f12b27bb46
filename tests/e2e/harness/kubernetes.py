"""A real API server, scheduler and controller manager. programs/kubernetes_node.py plays their node."""

import json
import secrets
import subprocess
import sys
from pathlib import Path

from harness.hosts import require, unavailable
from harness.project import AGENT
from harness.waiting import LIMIT, wait_for

TOOLS = Path(__file__).parents[3] / ".tools" / "kubernetes" / "bin"
NODE = Path(__file__).parents[1] / "programs" / "kubernetes_node.py"
ADDRESS = "192.0.2.1"
SERVER = f"https://{ADDRESS}:6443"

CONTROL_PLANE = f"""
openssl req -x509 -newkey rsa:2048 -nodes -keyout server.key -out server.crt -subj /CN=test \
  -addext subjectAltName=IP:{ADDRESS} 2>/dev/null
etcd --data-dir etcd --unsafe-no-fsync &>etcd.log &
kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address {ADDRESS} --advertise-address {ADDRESS} \
  --tls-cert-file server.crt --tls-private-key-file server.key --cert-dir . --token-auth-file tokens.csv \
  --authorization-mode RBAC --service-account-issuer test --service-account-key-file server.key \
  --service-account-signing-key-file server.key --service-cluster-ip-range 10.0.0.0/24 \
  --disable-admission-plugins ServiceAccount,TaintNodesByCondition &>server.log &
until kubectl get --raw /readyz &>/dev/null; do sleep 1; done
kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 &>scheduler.log &
kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
  --controllers job,garbagecollector,resourcequota,ttl-after-finished &>controllers.log &
"""


def agents_libraries():
    """Some that a user's image would not have."""
    lines = subprocess.run(["ldd", AGENT], capture_output=True, text=True, check=True).stdout.splitlines()
    return [
        line.split()[2] for line in lines if line.split()[0].startswith(("libzmq", "libsodium", "libpgm"))
    ]


class Kubernetes:
    def __init__(self, host, folder):
        require("openssl")
        if not (TOOLS / "kube-apiserver").exists():
            unavailable("needs Kubernetes, which ./dev test fetches")
        self.host, self.folder, self.token = host, folder, secrets.token_hex()
        self.certificate = folder / "server.crt"
        (folder / "tokens.csv").write_text(f"{self.token},admin,1,system:masters\n")
        self.env = self.env_for("default") | {"PATH": f"{TOOLS}:/usr/bin:/bin", "HOME": str(folder)}
        host.shell(
            f"ip link add v0 type veth peer name v1; ip address add {ADDRESS}/24 dev v0; ip link set v0 up"
        )
        hidden = " ".join([str(AGENT.parent), *agents_libraries()])
        node = f"{sys.executable} {NODE} {SERVER} {self.certificate} {self.token} {hidden} &\ntouch started"
        host.serve(CONTROL_PLANE + node, folder, self.env)
        wait_for((folder / "started").exists, "the API server")
        wait_for(lambda: self.get("nodes"), "the node")

    def env_for(self, namespace):
        """The variables with which kubectl uses that namespace."""
        config = {
            "clusters": [
                {
                    "name": "test",
                    "cluster": {"server": SERVER, "certificate-authority": str(self.certificate)},
                }
            ],
            "users": [{"name": "admin", "user": {"token": self.token}}],
            "contexts": [
                {"name": "test", "context": {"cluster": "test", "user": "admin", "namespace": namespace}}
            ],
            "current-context": "test",
        }
        path = self.folder / f"{namespace}.kubeconfig"
        path.write_text(json.dumps(config))
        return {"KUBECONFIG": str(path)}

    def use_new_namespace(self):
        self.namespace = f"test-{secrets.token_hex(3)}"
        self.kubectl("create", "namespace", self.namespace)
        self.env |= self.env_for(self.namespace)

    def kubectl(self, *words, given=None):
        done = subprocess.run(
            [*self.host.enter, TOOLS / "kubectl", *words],
            env=self.env,
            input=given and json.dumps(given),
            capture_output=True,
            text=True,
            timeout=LIMIT,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def get(self, kinds):
        return json.loads(self.kubectl("get", kinds, "--output=json"))["items"]

    def wait_until_empty(self):
        wait_for(lambda: not self.get("jobs,pods,secrets"), "the run's objects to be deleted")
