"""Profiles of memory, in pods that were not prepared for them."""

import pytest

from support import wait
from support.tenant import exit_code

SCRIPT = "/app/leak.py"


@pytest.mark.parametrize("inject", ["ephemeral", pytest.param("sidecar", marks=pytest.mark.full)])
def test_a_pod_that_is_killed_for_memory_leaves_the_line_that_leaked(tenant, torch_pod, inject):
    annotations = {"profile": "memory", "duration": "until-exit", "inject": inject}
    manifest = torch_pod("leak", [SCRIPT, "objects", "--alone"], annotations, restartPolicy="Never")
    manifest["spec"]["containers"][0]["resources"] = {"limits": {"memory": "128Mi"}}
    tenant.create(manifest)

    capture = tenant.capture("leak", timeout=240)

    top = tenant.report(capture).summary["resident"]["places"][0]
    assert top["function"] == "keep_objects" and top["bytes"] > 20 << 20
    assert "keep_objects (leak.py:" in capture["status"]["verdict"]
    assert exit_code(tenant.ended("pod", "leak")) == 137


@pytest.mark.full
def test_a_memory_incident_takes_a_profile_by_itself(tenant, torch_pod):
    manifest = torch_pod("leak", [SCRIPT, "objects", "--alone"], {"watch": "true"})
    manifest["spec"]["containers"][0]["resources"] = {"limits": {"memory": "1Gi"}}
    manifest["spec"]["terminationGracePeriodSeconds"] = 1
    tenant.create(manifest)

    def taken():
        return tenant.get("capture", None, "podprof.dev/for-incident")

    (capture,) = wait.until(taken, "a profile of memory", 180, interval=1)

    name = capture["metadata"]["name"]
    assert "keep_objects (leak.py:" in tenant.ended("capture", name)["status"]["verdict"]
    assert f"Capture {name} finds where" in tenant.event("leak", "Incident")
