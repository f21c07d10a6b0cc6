"""What a watch costs on the throwaway cluster: its agent's CPU and memory, and the store.

One PyTorch rank is watched for WATCH_MINUTES, 60 by default. Exits with 1 if a target is missed.
"""

import collections
import json
import os
import sys
import time

from support import bucket as buckets
from support import cluster as clusters
from support import images, node, release, specs
from support.targets import misses, show
from support.tenant import Tenant

MINUTES = int(os.environ.get("WATCH_MINUTES", "60"))
SETTLING_SECONDS = 60


def agent_use(cluster, pod):
    """The CPU seconds of each of the agent's processes, and the anonymous MiB of all."""
    seconds, kibibytes = collections.Counter(), 0
    for name in ("podprof-agent", "podprof-worker", "podprof-record"):
        for pid in node.processes(cluster, pod, name):
            script = f"cat /proc/{pid}/task/*/schedstat; grep RssAnon /proc/{pid}/status"
            *threads, memory = cluster.run("sh", "-c", script).stdout.splitlines()
            seconds[name] += sum(int(line.split()[0]) for line in threads) / 1e9
            kibibytes += int(memory.split()[1])
    return seconds, kibibytes / 1024


def stored_sizes(bucket):
    lines = bucket.mc("ls", "--recursive", "--json", f"store/{bucket.name}").stdout.splitlines()
    return [entry["size"] for entry in map(json.loads, lines) if "~recordings" in entry["key"]]


def measure(tenant):
    cluster, bucket = tenant.cluster, tenant.release.bucket
    image = cluster.load_image(specs.torch_image())
    words = ["/app/train_transformer.py", "--seconds=1e6"]
    tenant.create(specs.torch_pod(image, "train", words, {"watch": "true"}))
    tenant.capture("train", ["Recording"])
    pod = tenant.get("pod", "train")
    time.sleep(SETTLING_SECONDS + 10)
    began, before, uses = time.monotonic(), stored_sizes(bucket), [agent_use(cluster, pod)]
    for minute in range(1, MINUTES + 1):
        time.sleep(began + 60 * minute - time.monotonic())
        uses.append(agent_use(cluster, pod))
    sizes, half = stored_sizes(bucket), len(uses) // 2
    used = uses[-1][0] - uses[0][0]
    show("the agent's CPU, of a core", 100 * used.total() / 60 / MINUTES, "%", 0.3)
    for name, seconds in used.items():
        show(f"  {name}", 100 * seconds / 60 / MINUTES, "%")
    show("its peak memory, in the first half", max(use[1] for use in uses[:half]), "MiB", 32)
    show("  in the second", max(use[1] for use in uses[half:]), "MiB", 32)
    show("writes to the store, a minute", (len(sizes) - len(before)) / MINUTES, "", 1)
    show("stored in a day", (sum(sizes) - sum(before)) / MINUTES * 24 * 60 / 1e6, "MB", 50)
    show("incidents", len(tenant.get("capture", None, "podprof.dev/incident")), "", 0)


def main():
    if reason := clusters.unavailable():
        print(f"skipped: {reason}")
        return 0
    with (
        clusters.connect() as cluster,
        buckets.deploy(cluster) as bucket,
        release.install(cluster, bucket, cluster.load_image(images.product())) as podprof,
        cluster.namespace() as namespace,
    ):
        measure(Tenant(podprof, namespace, None))
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
