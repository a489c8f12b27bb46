"""--launcher kubernetes, against a real control plane and a stand-in node."""

import json
import re
import signal
import tempfile
from pathlib import Path

import pytest
from harness.gpus import nvidia_machine
from harness.hosts import Host, wait_until_nothing_is_left
from harness.kubernetes import ADDRESS, TOOLS, Kubernetes
from harness.project import COORD
from harness.waiting import LIMIT, wait_for

EXAMPLES = Path(__file__).parents[2] / "examples" / "kubernetes"
RUN = [COORD, "run", "--launcher=kubernetes", "--image=tests", "--sync", "--slots=1"]

# It says where it runs, and waits to be let go.
WAITING_TEST = """
    import os, pathlib, time

    def test_{0}():
        assert not [name for name in os.environ if name.startswith("COORD_POD")]
        scratch = pathlib.Path(os.environ["SCRATCH"])
        (scratch / "{0}").write_text(os.environ["COORD_NODE"])
        while not (scratch / "end-{0}").exists():
            time.sleep(0.01)
"""


@pytest.fixture(scope="module")
def control_plane():
    with tempfile.TemporaryDirectory(prefix="kubernetes-") as folder, Host() as host:
        yield Kubernetes(host, Path(folder))


@pytest.fixture
def cluster(control_plane, project):
    """Checks that the test leaves neither an object nor a process."""
    control_plane.use_new_namespace()
    project.env |= {"KUBECONFIG": control_plane.env["KUBECONFIG"], "PATH": f"{project.env['PATH']}:{TOOLS}"}
    yield control_plane
    for run in project.runs:
        run.signal(signal.SIGTERM)
    control_plane.wait_until_empty()
    wait_until_nothing_is_left(project)


def template(project, gpus=0, labels=None, **spec):
    env = [
        {"name": name, "value": project.env[name]} for name in ("SCRATCH", "PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    ]
    container = {"name": "tests", "env": env, "resources": {"limits": {"nvidia.com/gpu": gpus}}}
    path = project.home / f"pod-{len(project.runs)}.json"
    path.write_text(
        json.dumps({"metadata": {"labels": labels or {}}, "spec": {"containers": [container]} | spec})
    )
    return f"--pod-template={path}"


def start(project, cluster, *options):
    return project.spawn(*cluster.host.enter, *RUN, *options)


def write_waiting_tests(project, *names):
    for name in names:
        project.write(f"test_{name}.py", WAITING_TEST.format(name))


def let_go(project, *names):
    for name in names:
        (project.scratch / f"end-{name}").touch()


def phases(cluster):
    return sorted(pod["status"]["phase"] for pod in cluster.get("pods"))


def test_a_run_passes_and_an_idle_pod_is_given_back(project, cluster):
    write_waiting_tests(project, "a", "b")
    run = start(project, cluster, "--nodes=2", template(project, gpus=1), *nvidia_machine(project.home, 1))
    assert project.wait_for_note("a") != project.wait_for_note("b")
    (job,), (secret,) = cluster.get("jobs"), cluster.get("secrets")
    assert secret["metadata"]["ownerReferences"][0]["uid"] == job["metadata"]["uid"]
    assert not (project.home / ".config").exists(), "the key is the run's own"

    let_go(project, "a")
    wait_for(lambda: phases(cluster) == ["Running", "Succeeded"], "a pod to be given back")
    let_go(project, "b")
    assert run.code == 0
    assert cluster.get("jobs,pods,secrets") == []
    assert run.outcomes == {"test_a": "passed", "test_b": "passed"}
    held, used = re.search(r"GPU-hours: (\S+) held, (\S+) used", run.output).groups()
    assert float(held) >= float(used) and float(held) > 0


def start_other_pod(cluster, gpus, **spec):
    other = {"name": "other", "image": "missing", "resources": {"limits": {"nvidia.com/gpu": gpus}}}
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "other"},
        "spec": {"containers": [other]} | spec,
    }
    cluster.kubectl("create", "--filename=-", given=pod)
    cluster.kubectl("wait", "pod/other", "--for=condition=PodScheduled", f"--timeout={LIMIT}s")


@pytest.mark.parametrize("fate", ["deleted", "preempted"])
def test_a_pod_that_is_taken_away_is_replaced(project, cluster, fate):
    write_waiting_tests(project, "a")
    run = start(project, cluster, template(project, gpus=8))
    first = project.wait_for_note("a")
    if fate == "preempted":
        cluster.kubectl("create", "priorityclass", "urgent", "--value=1")
        start_other_pod(cluster, 8, priorityClassName="urgent")
    cluster.kubectl("delete", "pod", first if fate == "deleted" else "other")
    wait_for(lambda: project.wait_for_note("a") != first, "the test to start in another pod")
    let_go(project, "a")
    assert run.code == 0
    assert run.outcomes == {"test_a": "passed"}


def test_a_pod_that_was_given_back_is_asked_for_again_when_the_other_is_gone(project, cluster):
    write_waiting_tests(project, "a", "b")
    run = start(project, cluster, "--nodes=2", template(project))
    first = project.wait_for_note("a")
    let_go(project, "b")
    run.wait_for_output("Gave back")
    cluster.kubectl("delete", "jobs", "--all")
    wait_for(lambda: project.wait_for_note("a") != first, "the test to start in another pod")
    let_go(project, "a")
    assert run.code == 0
    assert run.outcomes == {"test_a": "passed", "test_b": "passed"}


def test_work_starts_on_the_first_pod_and_a_full_cluster_is_a_queue(project, cluster):
    write_waiting_tests(project, "a", "b")
    start_other_pod(cluster, 4)
    run = start(project, cluster, "--nodes=2", "--min-nodes=1", template(project, gpus=4))
    run.wait_for_output("a pod waits: unschedulable: .*Insufficient nvidia.com/gpu")
    wait_for(lambda: list(project.scratch.iterdir()), "a test to start")
    cluster.kubectl("delete", "pod", "other")
    assert project.wait_for_note("a") != project.wait_for_note("b")
    let_go(project, "a", "b")
    assert run.code == 0


def test_time_under_a_quota_or_in_kueues_queue_does_not_count(project, cluster):
    project.write("test_a.py", "def test_a(): pass")
    cluster.kubectl("create", "quota", "none", "--hard=pods=0")
    wait_for(lambda: cluster.get("quota")[0]["status"], "the quota to hold")
    run = start(
        project, cluster, "--nodes=2", "--min-nodes=1", f"--pod-template={EXAMPLES / 'pod.yaml'}", "--wait=5s"
    )
    run.wait_for_output("a pod waits: exceeded quota: none")

    wait_for(lambda: len(cluster.get("jobs")) == 2, "a Job for the pod that the run can start without")
    for job in cluster.get("jobs"):
        assert job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "tests"
        cluster.kubectl("patch", "job", job["metadata"]["name"], '--patch={"spec": {"suspend": true}}')
    run.wait_for_output("a pod waits: its Job is in the queue tests")
    # One that started later, and is in no queue, runs out of the same time.
    cluster.kubectl("create", "namespace", cluster.namespace + "-free")
    elsewhere = cluster.env_for(cluster.namespace + "-free")
    later = project.spawn(
        *cluster.host.enter,
        *RUN,
        "--image=missing",
        "--wait=5s",
        "--state=later",
        "--listen=:0",
        env=elsewhere,
    )
    assert later.code == 3
    assert "could serve. A pod waits: its image cannot be pulled: ErrImagePull: no such image" in later.output
    assert run.process.poll() is None
    run.signal(signal.SIGINT)
    assert run.code == 130


@pytest.mark.parametrize(
    ("pod", "reason"),
    [
        ({"nodeSelector": {"gpu": "none-such"}}, "didn't match Pod's node"),
        ({"gpus": 9}, "Insufficient nvidia.com/gpu"),
    ],
    ids=["selector", "size"],
)
def test_a_pod_that_fits_no_node_is_reported(project, cluster, pod, reason):
    project.write("test_a.py", "def test_a(): pass")
    run = start(project, cluster, template(project, **pod), "--wait=1s")
    assert run.code == 3
    assert re.search(f"could serve. A pod waits: unschedulable: .*{reason}", run.output)


def test_pods_that_cannot_reach_the_coordinator_say_so(project, cluster):
    project.write("test_a.py", "def test_a(): pass")
    run = start(project, cluster, "--listen=127.0.0.1:7000", f"--advertise={ADDRESS}")
    assert run.code == 3
    assert f"its pod cannot reach the coordinator at {ADDRESS} on the ports 7000 and 7100" in run.output


def test_nothing_outlives_a_killed_coordinator(project, cluster):
    write_waiting_tests(project, "a")
    run = start(project, cluster, "--nodes=2", "--min-nodes=1", template(project, gpus=8))
    project.wait_for_note("a")
    assert phases(cluster) == ["Pending", "Running"]
    run.signal(signal.SIGKILL)
    cluster.wait_until_empty()


def test_in_a_ci_pod_the_example_role_is_enough_and_all_goes_with_that_pod(project, cluster):
    write_waiting_tests(project, "a")
    cluster.kubectl("create", f"--filename={EXAMPLES / 'role.yaml'}")
    cluster.kubectl("run", "localhost", "--image=ci", '--overrides={"spec": {"nodeName": "elsewhere"}}')
    address = json.dumps({"status": {"podIP": ADDRESS, "podIPs": [{"ip": ADDRESS}]}})
    cluster.kubectl("patch", "pod", "localhost", "--subresource=status", f"--patch={address}")
    account = project.home / "account"
    account.mkdir()
    (account / "token").write_text(cluster.kubectl("create", "token", "coord").strip())
    (account / "namespace").write_text(cluster.namespace)
    (account / "ca.crt").write_text(cluster.certificate.read_text())
    del project.env["KUBECONFIG"]
    project.env |= {"KUBERNETES_SERVICE_HOST": ADDRESS, "KUBERNETES_SERVICE_PORT": "6443"}
    enter = f"""
        mount -t tmpfs none /var/run; mkdir -p /var/run/secrets/kubernetes.io
        ln -s {account} /var/run/secrets/kubernetes.io/serviceaccount; exec "$@"
    """
    in_pod = [
        *cluster.host.enter,
        "unshare",
        "--mount",
        "--pid",
        "--kill-child",
        "--mount-proc",
        "sh",
        "-ec",
        enter,
        "ci",
    ]

    let_go(project, "a")
    assert project.spawn(*in_pod, *RUN, template(project)).code == 0
    assert cluster.get("jobs,secrets") == []

    waiting = project.spawn(*in_pod, *RUN, template(project, nodeSelector={"gpu": "none-such"}))
    waiting.wait_for_output("unschedulable")
    waiting.signal(signal.SIGKILL)
    wait_until_nothing_is_left(project)
    assert cluster.get("jobs")
    cluster.kubectl("delete", "pod", "localhost", "--force")
    cluster.wait_until_empty()


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("spec: [", "line 1"),
        ("kind: Deployment", "must be a Pod or a PodTemplate"),
        ("\ufeffspec:\r\n  nodeSelektor: {a: b}\r\n", 'unknown field "spec.template.spec.nodeSelektor"'),
        ("nodeSelector: {a: b}", "go under 'spec'"),
        ("spec: {containers: agent}", "are lists"),
    ],
)
def test_a_wrong_template_is_refused_with_its_name(project, cluster, text, problem):
    project.write("test_a.py", "def test_a(): pass")
    (project.root / "pod.yaml").write_bytes(text.encode())
    run = start(project, cluster, "--pod-template=pod.yaml")
    assert run.code == 2
    assert "pod.yaml: " in run.output and problem in run.output
