"""Stands in for a kubelet: kubernetes_node.py SERVER CERTIFICATE TOKEN HIDDEN...

It registers the node "stand-in", and runs the first container of each pod that the scheduler binds to it as
process 1 of new namespaces. There is no image: a pod sees this machine's files, but for those in HIDDEN.
The image "missing" cannot be pulled.
"""

import base64
import contextlib
import json
import os
import re
import signal
import ssl
import subprocess
import sys
import tempfile
import threading
import time
import urllib.error
import urllib.request
from pathlib import Path

SERVER, CERTIFICATE, TOKEN, *HIDDEN = sys.argv[1:]
TLS = ssl.create_default_context(cafile=CERTIFICATE)
NODE = "stand-in"
ROOM = {"cpu": "4", "memory": "16Gi", "pods": "20", "nvidia.com/gpu": "8"}
ENTER = """
for path in $HIDDEN; do
  if [ -d "$path" ]; then mount -t tmpfs none "$path"; else mount --bind /dev/null "$path"; fi
done
unset HIDDEN
exec "$@"
"""


def call(method, path, body=None):
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    request = urllib.request.Request(
        f"{SERVER}/api/v1/{path}",
        data=body and json.dumps(body).encode(),
        method=method,
        headers={"Authorization": f"Bearer {TOKEN}", "Content-Type": kind},
    )
    return urllib.request.urlopen(request, context=TLS)


def expand(word, env):
    return re.sub(
        r"\$\$|\$\(([^)]*)\)", lambda found: "$" if found[1] is None else env.get(found[1], found[0]), word
    )


class Pod:
    def __init__(self, pod):
        self.metadata = pod["metadata"]
        self.container = pod["spec"]["containers"][0]
        self.folder = f"namespaces/{self.metadata['namespace']}"
        self.path = f"{self.folder}/pods/{self.metadata['name']}"
        self.process = None
        self.deleted = threading.Event()
        self.thread = threading.Thread(target=self.live)
        self.thread.start()

    def report(self, phase, state):
        status = {"name": self.container["name"], "image": self.container["image"], "state": state}
        call("PATCH", f"{self.path}/status", {"status": {"phase": phase, "containerStatuses": [status]}})

    def value_of(self, variable):
        source = variable.get("valueFrom", {})
        if "fieldRef" in source:
            field, key = re.fullmatch(
                r"metadata\.(\w+)(?:\['(.*)'])?", source["fieldRef"]["fieldPath"]
            ).groups()
            return self.metadata[field][key] if key else self.metadata[field]
        if reference := source.get("secretKeyRef"):
            secret = json.load(call("GET", f"{self.folder}/secrets/{reference['name']}"))
            return base64.b64decode(secret["data"][reference["key"]]).decode()
        return variable.get("value", "")

    def live(self):
        # The pod or its Secret may be gone at any moment.
        with contextlib.suppress(urllib.error.HTTPError):
            if self.container["image"] == "missing":
                self.report("Pending", {"waiting": {"reason": "ErrImagePull", "message": "no such image"}})
            else:
                self.run()
        self.deleted.wait()
        with contextlib.suppress(urllib.error.HTTPError):
            call("DELETE", self.path, {"gracePeriodSeconds": 0})

    def run(self):
        env = {variable["name"]: self.value_of(variable) for variable in self.container["env"]}
        command = [expand(word, env) for word in self.container["command"] + self.container["args"]]
        with tempfile.TemporaryDirectory(dir=".") as name, tempfile.TemporaryFile("w+") as log:
            home = os.path.abspath(name)
            self.process = subprocess.Popen(
                [
                    "unshare",
                    "--mount",
                    "--pid",
                    "--fork",
                    "--mount-proc",
                    "sh",
                    "-ec",
                    ENTER,
                    "pod",
                    *command,
                ],
                env={"PATH": "/usr/bin:/bin", "HOME": home, "TMPDIR": home, "HIDDEN": " ".join(HIDDEN)} | env,
                cwd=home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            with contextlib.suppress(urllib.error.HTTPError):
                self.report("Running", {"running": {}})
            if self.deleted.is_set():
                self.stop()
            code = self.process.wait()
            log.seek(0)
            ended = {
                "exitCode": code if code >= 0 else 128 - code,
                "message": log.read()[-2000:] if code else "",
            }
        self.report("Failed" if code else "Succeeded", {"terminated": ended})

    def stop(self):
        self.deleted.set()
        if self.process is None or self.process.poll() is not None:
            return
        with contextlib.suppress(OSError):
            for child in (
                Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split()
            ):
                os.kill(int(child), signal.SIGTERM)


def changed_pods():
    """A server may refuse or end a watch, above all while its caches fill."""
    while True:
        with contextlib.suppress(urllib.error.HTTPError):
            for line in call("GET", f"pods?watch=true&resourceVersion=0&fieldSelector=spec.nodeName={NODE}"):
                event = json.loads(line)
                if event["type"] != "ERROR":
                    yield event["object"]
        time.sleep(0.2)


def main():
    status = {"capacity": ROOM, "allocatable": ROOM, "conditions": [{"type": "Ready", "status": "True"}]}
    call(
        "POST",
        "nodes",
        {"metadata": {"name": NODE, "labels": {"kubernetes.io/arch": "amd64"}}, "status": status},
    )
    pods = {}
    for pod in changed_pods():
        uid = pod["metadata"]["uid"]
        if uid not in pods:
            pods[uid] = Pod(pod)
        if "deletionTimestamp" in pod["metadata"]:
            pods[uid].stop()


main()
