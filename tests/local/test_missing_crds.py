"""With podprof's CRDs gone no Capture can be made, so the webhook leaves pods alone."""

import pytest

from support import admitting, apiserver, specs, wait

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


@pytest.mark.full
def test_the_webhook_injects_only_while_the_crds_are_there(tmp_path):
    if missing := apiserver.missing_programs():
        pytest.skip(f"needs {' and '.join(missing)}")
    with admitting.running(tmp_path) as api:
        crd = api.server.request("DELETE", f"{CRDS}/captures.podprof.dev")

        wait.until(lambda: api.probe() == "let in", "the webhook to stop injecting")
        (warning,) = api.create(specs.pod("p", "i", annotations={"profile": "cpu"})).ours
        assert "CRDs are not installed" in warning

        again = {**crd, "metadata": {"name": crd["metadata"]["name"]}}
        api.server.request("POST", CRDS, again)
        wait.until(lambda: api.probe() == "patched", "the webhook to inject again")
