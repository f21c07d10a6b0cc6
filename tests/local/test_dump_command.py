"""podprof dump against a real API server. The test answers in the controller's place."""

import contextlib
import json
import signal

import pytest

from support import apiserver, sampling, wait
from support.merging import podprof
from support.paths import BUILD

SETS = "/apis/podprof.dev/v1alpha1/namespaces/ml/capturesets"
THREAD = {"name": "py\x1b[2J", "count": 1, "holdsGil": True, "frames": ["stuck\n(a.py:3)", 7]}
DUMP = {"groups": [{"ranks": [2], "pods": ["train-2"], "threads": [THREAD]}]}
FINDING = {"code": "PodGone", "severity": "warning", "message": "It left.", "remedy": "Stay."}


def define(server, group, version, kind, **names):
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural, **names},
        "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
    }
    definition = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
    server.request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)

    def is_served():
        with contextlib.suppress(RuntimeError):
            listed = group in json.dumps(server.request("GET", "/apis"))
            return listed and server.request("GET", f"/apis/{group}/{version}/{plural}")

    wait.until(is_served, kind)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if missing := apiserver.missing_programs():
        pytest.skip(f"not on PATH: {', '.join(missing)}")
    with apiserver.ApiServer(tmp_path_factory.mktemp("apiserver")) as running:
        running.request("POST", "/api/v1/namespaces", {"metadata": {"name": "ml"}})
        pod = {"metadata": {"name": "a"}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
        running.request("POST", "/api/v1/namespaces/ml/pods", pod)
        define(running, "podprof.dev", "v1alpha1", "CaptureSet")
        define(running, "example.com", "v1", "LeaderWorkerSet", shortNames=["lws"])
        owner = {
            "apiVersion": "example.com/v1",
            "kind": "LeaderWorkerSet",
            "metadata": {"name": "a"},
        }
        running.request("POST", "/apis/example.com/v1/namespaces/ml/leaderworkersets", owner)
        yield running


def dump(server, *arguments, status=None, interrupt=False):
    """Returns the set's spec, the exit code and both outputs, and checks that the set is gone."""
    words = [BUILD / "drivers/merge", "dump", "--kubeconfig", server.kubeconfig, "-n", "ml"]
    with sampling.started(*words, *arguments) as process:
        (created,) = wait.until(lambda: server.request("GET", SETS)["items"], "a CaptureSet")
        if interrupt:
            process.send_signal(signal.SIGINT)
        else:
            path = f"{SETS}/{created['metadata']['name']}"
            server.request("PATCH", path, {"status": status}, "application/merge-patch+json")
        output, errors = process.communicate(timeout=120)
    assert server.request("GET", SETS)["items"] == []
    return created["spec"], process.returncode, output, errors


@pytest.mark.parametrize(
    ("typed", "kind"),
    [
        ("po/a", "Pod"),
        ("lws/a", "LeaderWorkerSet"),
        ("LeaderWorkerSets.example.com/a", "LeaderWorkerSet"),
    ],
)
def test_the_stacks_and_findings_are_printed_and_the_set_deleted(server, typed, kind):
    status = {"phase": "Succeeded", "verdict": "Rank 2.", "dump": DUMP, "findings": [FINDING]}
    spec, code, output, errors = dump(server, typed, status=status)
    reference = {"apiVersion": "v1" if kind == "Pod" else "example.com/v1", "kind": kind}
    assert spec == {"workloadRef": {**reference, "name": "a"}, "template": {"dump": True}}
    assert (code, errors) == (0, "")
    assert output.startswith("Rank 2.\n\n=== Rank 2 in pod train-2\n")
    assert '"py [2J", HOLDS THE GIL\n      stuck (a.py:3)\n' in output
    assert "warning PodGone: It left." in output


def test_a_failed_set_gives_its_findings(server):
    status = {"phase": "Failed", "findings": [FINDING]}
    _, code, output, errors = dump(server, "pod/a", "--json", status=status)
    assert (code, json.loads(output)) == (1, status)
    assert "no pod gave its stacks" in errors


def test_an_interrupt_deletes_the_set(server):
    _, code, _, errors = dump(server, "pod/a", interrupt=True)
    assert (code, errors) == (1, "podprof dump: interrupted\n")


def test_each_failure_names_its_cause(server):
    guest = server.write_kubeconfig("guest", {"token": server.guest_token})
    for arguments, code, problem in [
        (["job/b"], 1, 'there is no Job "b" in namespace ml'),
        (["jbo/a"], 1, 'no namespaced kind "jbo"'),
        (["pod/a", "--timeout=300ms"], 1, "the controller has not answered"),
        (["pod/a", "--kubeconfig", guest], 1, "is forbidden"),
        (["pod/a", "--context=other"], 1, "other"),
        (["a"], 2, "KIND/NAME"),
    ]:
        result = podprof("dump", "--kubeconfig", server.kubeconfig, "-n", "ml", *arguments)
        assert result.returncode == code and problem in result.stderr, result.stderr
    assert server.request("GET", SETS)["items"] == []
