"""Jobs that run until a test ends them, and what must hold of them after any fault."""

import time

from support import fault_proxy, node, release, specs, wait
from support.tenant import container_status, exit_code, seconds

MEMORY = {"resources": {"limits": {"memory": "64Mi"}}}
SAVE_ON_TERM = "'echo saved; exit 0'"
LOSS_BOUND_SECONDS = 5


class Victim:
    """The pod of a Job. It computes a little until it is told to run one last command."""

    def __init__(
        self, tenant, job, options=None, on_term=SAVE_ON_TERM, grace=30, pod=None, **job_spec
    ):
        """`pod` has more arguments for Tenant.pod."""
        self.tenant, self.cluster, self.job = tenant, tenant.cluster, job
        self.struck_at = None
        script = (
            f"trap {on_term} TERM; echo begun; "
            "until [ -s /tmp/last ]; do /split 0.02; sleep 0.3; done; . /tmp/last"
        )
        options = {"profile": "cpu", "duration": "until-exit", **(options or {})}
        more = {"container": MEMORY, "terminationGracePeriodSeconds": grace, **(pod or {})}
        tenant.create(specs.job(tenant.pod(job, script, options, **more), **job_spec))

    @property
    def raw_pattern(self):
        return rf".*/{self.tenant.namespace}/{self.job}/.*/raw/0"

    def await_start(self):
        self.name = self.tenant.pod_of(self.job)
        self.pod = self.tenant.running(self.name)

    def await_segments(self, store):
        """Until the store has had two."""
        self.await_start()
        wait.until(lambda: store.seen(f"PUT {self.raw_pattern}00002"), "segments", timeout=180)

    def hold_uploads(self, store):
        return fault_proxy.Gate(store, f"PUT {self.raw_pattern}")

    def hold_fetching(self, store):
        return fault_proxy.Gate(store, f"GET {self.raw_pattern}")

    def hold_publishing(self, store):
        return fault_proxy.Gate(store, f"PUT .*/{self.tenant.namespace}/{self.job}/.*/report.html")

    def write(self, path, text):
        """Through the node, so that it needs no API server."""
        shell = min(node.processes(self.cluster, self.pod, "sh"), key=int)
        self.cluster.run("dd", f"of=/proc/{shell}/root{path}", "bs=1M", input=text)

    def run_last(self, command):
        self.write("/tmp/last", command)

    def finish(self):
        self.run_last("echo done; exit 0")

    def strike(self, fault):
        self.struck_at = time.time()
        fault(self)

    def await_agents_end(self):
        def is_gone():
            return not node.processes(self.cluster, self.pod, "podprof-agent")

        wait.until(is_gone, f"the agent of {self.name} to end", timeout=180, interval=0.5)

    def check_unharmed(self):
        pod = self.tenant.ended("pod", self.name, timeout=180)
        assert (exit_code(pod), container_status(pod)["restartCount"]) == (0, 0), self.job
        assert self.tenant.logs(self.name).split() == ["begun", "done"], self.job
        self.tenant.wait("job", self.job, "Complete")

    def lost_seconds(self, report):
        return self.struck_at - seconds(report.summary["window"]["end"])


def settled_reports(tenant, timeout=240):
    """The namespace's reports by pod, once its Captures have ended and left nothing behind."""

    def has_settled():
        return not any(capture["metadata"].get("finalizers") for capture in tenant.get("capture"))

    wait.until(has_settled, "every Capture to end", timeout, interval=0.5)
    assert not tenant.release.bucket.unfinished_uploads()
    conversions = ("job", None, release.NAMESPACE, "podprof.dev/conversion")
    wait.until(lambda: not tenant.cluster.get(*conversions), "no conversion Job")
    return tenant.stored_reports()
