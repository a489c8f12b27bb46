"""What --launcher kubernetes says when kubectl cannot get at a cluster. kubectl is a stand-in."""

import pytest

KUBECTL = """#!/bin/sh
fail() { echo "$1" >&2; exit 1; }
[ "$1" = config ] || { touch "$SCRATCH/contacted"; fail "$ANSWER"; }
[ -z "$BROKEN" ] || fail 'error: error loading config file: yaml: line 3'
case $2 in
  current-context) [ -n "$CURRENT" ] && echo "$CURRENT" || fail 'error: current-context is not set' ;;
  get-contexts) for name in $CONTEXTS; do echo "$name"; done ;;
  view) [ -n "$ANSWER" ] || fail "error: cannot locate context $CURRENT" ;;
esac
"""


def refusal(project, **env):
    kubectl = project.write("bin/kubectl", KUBECTL)
    kubectl.chmod(0o755)
    project.write("test_a.py", "def test_a(): pass")
    env = {"PATH": f"{kubectl.parent}:{project.env['PATH']}", "KUBERNETES_SERVICE_HOST": ""} | env
    options = ["--launcher=kubernetes", "--image=tests", "--agent=coord-agent", "--listen=127.0.0.1:0"]
    run = project.run(*options, env=env | {"KUBECONFIG": "team.yaml"})
    assert run.code == 2
    return run.output


@pytest.mark.parametrize(
    ("env", "cause", "way_forward"),
    [
        ({}, "no current context in team.yaml", "Name your cluster's kubeconfig with KUBECONFIG"),
        (
            {"CONTEXTS": "lab cloud"},
            "no current context",
            "one of lab, cloud with `kubectl config use-context",
        ),
        (
            {"CONTEXTS": "lab", "CURRENT": "old"},
            "context 'old' in team.yaml leads to no cluster",
            "one of lab",
        ),
        ({"BROKEN": "1"}, "cannot read team.yaml: error: error loading", "Mend it"),
    ],
)
def test_without_a_context_no_server_is_contacted(project, env, cause, way_forward):
    output = refusal(project, **env)
    assert cause in output and way_forward in output
    assert not (project.scratch / "contacted").exists()


@pytest.mark.parametrize(
    ("answer", "way_forward"),
    [
        ("Unable to connect to the server: no route to host", "kubectl cluster-info"),
        ("error: You must be logged in to the server (Unauthorized)", "Log in"),
        ('jobs.batch is forbidden: User "ci" cannot create resource "jobs"', "role.yaml"),
        ('namespaces "gone" not found', "Create that namespace"),
    ],
)
def test_a_cluster_that_refuses_is_quoted_with_a_way_forward(project, answer, way_forward):
    output = refusal(project, CURRENT="lab", ANSWER=answer)
    assert answer in output and way_forward in output
