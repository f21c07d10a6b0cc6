"""The real agent, under a sanitizer, delivers to a real controller, API server and store."""

import contextlib
import fcntl
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import admitting, local_controller, minio, specs, wait
from support.apiserver import ApiServer, missing_programs
from support.fault_proxy import FaultProxy, hang, s3_error
from support.local_controller import HOST, OURS, PODS
from support.local_pod import LocalPod
from support.paths import BUILD, SANITIZED

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")

MIB = 1 << 20
JOBS = "/apis/batch/v1/namespaces/default/jobs"
FAULTS = {"503": s3_error(503, "SlowDown"), "silence": hang}


class Site:
    def __init__(self, controller, store, bucket, proxy):
        self.controller, self.api = controller, controller.server
        self.store, self.bucket, self.proxy = store, bucket, proxy

    def admit(self, manifest):
        """Creates the pod through the webhook, and says that it runs."""
        manifest["spec"] |= {"nodeName": "n", "serviceAccountName": "a"}
        pod = self.api.request("POST", PODS, manifest)
        running = {"running": {"startedAt": pod["metadata"]["creationTimestamp"]}}
        common = {"image": "i", "imageID": "i", "ready": True, "restartCount": 0, "state": running}
        status = {"phase": "Running"}
        for field in ("container", "initContainer"):
            status[f"{field}Statuses"] = [
                {"name": each["name"], **common} for each in pod["spec"][f"{field}s"]
            ]
        path = f"{PODS}/{pod['metadata']['name']}/status"
        return self.api.request("PATCH", path, {"status": status}, admitting.MERGE)

    @contextlib.contextmanager
    def pod(self, folder, manifest, variables=None, **options):
        pod = self.admit(manifest)
        agent = next(c for c in pod["spec"]["initContainers"] if c["name"] == "podprof-agent")
        given = {variable["name"]: variable["value"] for variable in agent["env"]}
        given["PODPROF_CONTROLLER"] = f"https://{HOST}:{self.controller.ports['agents']}"
        given["PODPROF_CONTROLLER_IP"] = "127.0.0.1"
        token = self.controller.token(pod["metadata"]["name"])
        with LocalPod(folder, token, given | (variables or {}), **options) as running:
            yield running

    def rank_of_waiting_job(self, name):
        """The only pod so far of an annotated Job that has two ranks."""
        manifest = specs.pod(name, "i", annotations={"profile": "cpu", "duration": "1h"})
        job = self.api.request("POST", JOBS, specs.indexed_job(manifest, 2))
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "controller": True}
        manifest["metadata"] |= {
            "labels": job["spec"]["template"]["metadata"]["labels"],
            "ownerReferences": [{**owner, "uid": job["metadata"]["uid"]}],
        }
        manifest["metadata"]["annotations"]["batch.kubernetes.io/job-completion-index"] = "0"
        return manifest

    def status(self, pod):
        """Of the pod's ordinary Capture."""
        captures = self.api.request("GET", f"{OURS}/namespaces/default/captures")["items"]
        own = [c for c in captures if c["spec"]["podName"] == pod and not c["spec"].get("dump")]
        return own[0].get("status", {}) if own else {}

    def await_recording(self, pod, field):
        return wait.until(lambda: self.status(pod).get("recording", {}).get(field), field)

    def ended(self, pod):
        wait.until(lambda: self.status(pod).get("phase") in ("Succeeded", "Failed"), "its end")
        return self.status(pod)

    def raw(self, pod):
        """The keys of what the agent sent, by their file's name."""
        keys = self.store.keys(self.bucket, f"default/{pod}/")
        return {key.rpartition("/")[2]: key for key in keys if "/raw/" in key}

    def read(self, pod, name):
        return self.store.read(self.bucket, wait.until(lambda: self.raw(pod).get(name), name))

    def dump(self, workload):
        words = ["dump", workload, "--timeout=50s", f"--kubeconfig={self.api.kubeconfig}"]
        done = subprocess.run([BUILD / "bin/podprof", *words], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def trouble(self, fault, pod):
        return self.proxy.injected(FAULTS[fault], f"(PUT|POST) .*/{pod}/")


@contextlib.contextmanager
def converter(controller):
    with subprocess.Popen([*controller.process.args, "converter"]) as process:
        try:
            yield
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    if missing := missing_programs():
        pytest.skip(f"needs {' and '.join(missing)}")
    with (
        ApiServer(tmp_path_factory.mktemp("api")) as api,
        minio.server() as store,
        FaultProxy(store.port) as proxy,
    ):
        config = local_controller.install(api)
        loopback = {"type": "ExternalName", "externalName": "127.0.0.1", "selector": None}
        api.request("PATCH", admitting.SERVICE, {"spec": loopback}, admitting.MERGE)
        config["budgets"] |= {"node": 100, "namespace": 100}
        config["nsys"]["image"] = "nsys"
        bucket = store.make_bucket()
        storage = {"url": f"s3://{bucket}", "endpoint": proxy.endpoint}
        keys = {"AWS_ACCESS_KEY_ID": store.access_key, "AWS_SECRET_ACCESS_KEY": store.secret_key}
        with (
            local_controller.running(api, config, storage, keys) as controller,
            converter(controller),
        ):
            webhook = admitting.Admitting(api, controller)
            with contextlib.closing(webhook.connection):
                webhook.register(controller.ports["webhook"], "Fail")
            probe = specs.pod("probe", "i", annotations={"profile": "cpu"}, serviceAccountName="a")
            wait.until(
                lambda: "initContainers" in api.request("POST", f"{PODS}?dryRun=All", probe)["spec"]
            )
            yield Site(controller, store, bucket, proxy)


def sampled(name, duration="1h"):
    return specs.pod(name, "i", annotations={"profile": "cpu", "duration": duration})


def traced(name):
    return specs.pod(name, "i", "true", {"profile": "nsys"})


def codes(status):
    return [finding["code"] for finding in status.get("findings", [])]


def segments(site, pod):
    return sorted(int(name.split(".")[0]) for name in site.raw(pod) if name.endswith(".segment"))


class Launcher:
    """Leaves slices in the shared volume, as the launcher does."""

    def __init__(self, pod):
        self.folder = pod.volume / "captures/first"
        self.slices = []
        wait.until(self.folder.exists, "the order")

    def finish_slice(self, size=MIB, phase="recording"):
        self.slices.append(os.urandom(size))
        path = self.folder / f"{len(self.slices) - 1:06}.qdstrm"
        path.write_bytes(self.slices[-1])
        path.chmod(0o644)
        state = {"formatVersion": 1, "phase": phase, "endReason": "duration"}
        state["slices"] = [{"number": number} for number in range(len(self.slices))]
        (self.folder / "new").write_text(json.dumps(state))
        (self.folder / "new").chmod(0o644)
        (self.folder / "new").rename(self.folder / "state.json")
        return path

    def assert_all_arrived(self, site, pod):
        for number, content in enumerate(self.slices):
            assert site.read(pod, f"{number:06}.qdstrm") == content
        assert len(json.loads(site.read(pod, "recording.json"))["slices"]) == len(self.slices)
        assert site.await_recording(pod, "endReason") == "duration"


@contextlib.contextmanager
def launcher_in(pod):
    with (pod.volume / "launcher.lock").open("w") as lock:
        os.fchmod(lock.fileno(), 0o644)
        fcntl.lockf(lock, fcntl.LOCK_EX, 2)
        pod.start_agent()
        yield Launcher(pod)


def test_a_job_that_waits_for_a_rank_can_be_dumped_and_keeps_what_it_recorded(site, tmp_path):
    with site.pod(tmp_path, site.rank_of_waiting_job("waits")) as pod:
        pod.start_agent()
        wait.until(lambda: "answered 503" in pod.log(), "the order to be put off")

        assert "waits" in site.dump("job/waits")

        assert site.status("waits")["embeddedOrder"] == "Undecided"
        site.api.request("DELETE", f"{PODS}/waits")
        assert pod.end_agent() == 0
    assert site.ended("waits")["phase"] == "Succeeded"


def test_only_the_worker_maps_the_networks_libraries_and_it_has_no_privilege(site, tmp_path):
    def libraries(pid):
        return set(re.findall(r"/(lib[^/.]+)\.so", Path(f"/proc/{pid}/maps").read_text()))

    def status(pid):
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}

    with site.pod(tmp_path, sampled("maps"), programs=BUILD / "bin") as pod:
        pod.start_agent()
        wait.until(lambda: segments(site, "maps"), "a segment")
        first, sampler, worker = (
            pod.process(f"podprof-{n}") for n in ("agent", "record", "worker")
        )

        assert "libcurl" in libraries(worker)
        own = {"libc", "libm", "libjansson", "libcap", "libseccomp", "libdw", "libelf"}
        own.add("libdeflate")  # compresses the segments
        for_debug_sections = {"libz", "liblzma", "libbz2", "libzstd"}
        for pid in (first, sampler):
            assert int(status(pid)["CapPrm"], 16) and libraries(pid) <= own | for_debug_sections
        facts = status(worker)
        assert not any(int(facts[f"Cap{which}"], 16) for which in ("Prm", "Eff", "Inh", "Amb"))
        assert int(facts["Seccomp_filters"]) == int(status(first)["Seccomp_filters"]) + 1
        assert facts["NoNewPrivs"] == "1"
        # These files are root's while a process is not dumpable.
        assert {os.stat(f"/proc/{pid}/mem").st_uid for pid in (first, sampler, worker)} == {0}


@pytest.mark.parametrize(
    ("name", "spec", "code"),
    [
        ("unknown", {"profile": "from-the-future"}, "ProfilerUnsupported"),
        pytest.param("none", {"profile": "none"}, "ProfilerUnsupported", marks=pytest.mark.full),
        pytest.param("wrong", {"duration": "soon"}, "InvalidOption", marks=pytest.mark.full),
    ],
)
def test_an_order_that_the_agent_cannot_record_ends_with_a_finding(
    site, tmp_path, name, spec, code
):
    with site.pod(tmp_path, sampled(name), {"PODPROF_ORDER": json.dumps(spec)}) as pod:
        pod.start_agent()
        status = site.ended(name)
        assert pod.end_agent() == 0 and '"started"' not in pod.log()
    assert (status["phase"], codes(status)[0]) == ("Failed", code)


@pytest.mark.parametrize("fault", ["503", pytest.param("silence", marks=pytest.mark.full)])
def test_a_pod_that_ends_while_the_store_fails_leaves_all_with_the_spool(site, tmp_path, fault):
    name = f"ends-{fault}"
    with site.trouble(fault, name), site.pod(tmp_path, sampled(name)) as pod:
        pod.start_agent()
        site.await_recording(name, "heldBy")
        pod.kill("podprof-worker")
        assert pod.end_agent() == 0 and "has not taken all" not in pod.log()
        assert site.await_recording(name, "endReason") == "stopped" and not segments(site, name)
    status = site.ended(name)
    assert status["phase"] == "Succeeded" and "SegmentsMissing" not in codes(status)


@pytest.mark.full
def test_an_upload_that_hangs_holds_up_no_other_order(site, tmp_path):
    with site.pod(tmp_path, sampled("hung")) as pod:
        pod.start_agent()
        folder = wait.until(lambda: site.raw("hung"), "a segment").popitem()[1].split("/raw/")[0]
        with site.proxy.injected(hang, f"PUT .*/{folder}/"):
            site.await_recording("hung", "heldBy")
            stored = set(site.store.keys(site.bucket, folder))
            assert "hung" in site.dump("pod/hung")
            assert set(site.store.keys(site.bucket, folder)) == stored


@pytest.mark.full
def test_what_waits_outlasts_a_restart_of_the_container(site, tmp_path):
    with site.pod(tmp_path, site.rank_of_waiting_job("restarts")) as pod:
        pod.start_agent()
        wait.until(lambda: pod.log().count("answered 503") >= 3, "segments to wait")
        pod.restart_agent()
        site.api.request("DELETE", f"{PODS}/restarts")
        assert pod.end_agent() == 0
    status = site.ended("restarts")
    assert status["phase"] == "Succeeded" and "RecorderCrashed" in codes(status)
    assert "SegmentsMissing" not in codes(status)


@pytest.mark.full
def test_a_capture_ends_and_a_dump_is_taken_when_the_volume_is_full(site, tmp_path):
    with site.pod(tmp_path, sampled("full"), volume_size="2m") as pod:
        pod.start_agent()
        wait.until(lambda: segments(site, "full"), "a segment")
        with pytest.raises(OSError, match="No space"):
            (pod.volume / "filler").write_bytes(bytes(2 * MIB))
        assert "full" in site.dump("pod/full")
        assert "CaptureLimitReached" in codes(site.ended("full"))


def test_slices_go_the_same_way_and_the_spool_frees_the_volume(site, tmp_path):
    with site.pod(tmp_path, traced("slices")) as pod, launcher_in(pod) as launcher:
        stored = launcher.finish_slice()
        wait.until(lambda: not stored.exists(), "the slice to be removed")
        assert "000000.qdstrm" in site.raw("slices")

        with site.trouble("503", "slices"):
            kept = launcher.finish_slice()
            site.await_recording("slices", "heldBy")
            assert kept.exists()
            last = launcher.finish_slice(phase="ended")
            wait.until(lambda: not kept.exists(), "the slice to make room")
            assert last.exists() and pod.end_agent() == 0 and "has not taken all" not in pod.log()
        launcher.assert_all_arrived(site, "slices")


@pytest.mark.full
def test_a_slice_on_its_way_outlasts_each_process(site, tmp_path):
    with site.pod(tmp_path, traced("hangs")) as pod, launcher_in(pod) as launcher:
        with site.proxy.injected(hang, r"(PUT|POST) .*/hangs/.*qdstrm"):
            launcher.finish_slice(3 * MIB)
            site.await_recording("hangs", "heldBy")
            pod.kill("podprof-slices")
            pod.kill("podprof-worker")
            pod.restart_agent()
        launcher.finish_slice(phase="ended")
        launcher.assert_all_arrived(site, "hangs")
        assert pod.end_agent() == 0


@pytest.mark.full
def test_an_order_with_no_segments_sends_heartbeats(site, tmp_path):
    with site.pod(tmp_path, traced("quiet")) as pod, launcher_in(pod):
        site.await_recording("quiet", "heardAt")


@pytest.mark.full
def test_a_sandbox_that_refuses_the_workers_program_gets_its_readable_copy(site, tmp_path):
    with site.pod(tmp_path, sampled("refused")) as pod:
        shutil.copytree(pod.programs, pod.programs.with_name("libexec"))
        (pod.programs / "podprof-worker").chmod(0)
        pod.start_agent()
        site.await_recording("refused", "acceptedAt")


def test_the_worker_says_that_it_is_not_for_users():
    done = subprocess.run([SANITIZED / "podprof-worker", "--help"], capture_output=True, text=True)
    assert done.returncode == 2 and "podprof-agent" in done.stderr
