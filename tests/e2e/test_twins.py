"""A workload is admitted, ends and writes the same with the annotation as without it."""

import os
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from support import twins, wait
from support.api_socket import ApiError
from support.tenant import ENDED, codes, phase, seconds

pytestmark = pytest.mark.full
CASES = twins.cases(random.Random(int(os.environ.get("PODPROF_TEST_SEED", "1"))), 40)
AT_ONCE = 14
ADMISSION_SECONDS = 30


@dataclass
class Run:
    outcome: object
    pod: dict = None


def run(stage, case, namespace, name, is_annotated):
    try:
        manifest = case.manifest(name, stage.references, is_annotated)
        created = stage.cluster.create(manifest, namespace)["metadata"]["creationTimestamp"]
        pods = wait.until(lambda: stage.pods(name), "a pod", ADMISSION_SECONDS + 3, 0.5)
        delay = seconds(pods[0]["metadata"]["creationTimestamp"]) - seconds(created)
        if delay > ADMISSION_SECONDS:
            return Run(f"admitted only after {delay} s")
        pod = wait.until(lambda: stage.last_attempt(case, name), "its end", 120, 0.5)
    except (ApiError, TimeoutError) as error:
        return Run(str(error))
    return Run(stage.outcome(case, pod), pod)


@pytest.fixture(scope="module")
def runs(cluster, podprof):
    """By the case's number and whether it is annotated."""
    with twins.Stage(cluster) as stage, ThreadPoolExecutor(AT_ONCE) as pool:
        started = {}
        for is_annotated, prefix in ((True, "annotated"), (False, "twin")):
            for number, namespace in enumerate(stage.prepare(CASES)):
                arguments = (CASES[number], namespace, f"{prefix}-{number}", is_annotated)
                started[number, is_annotated] = pool.submit(run, stage, *arguments)
        yield {key: future.result() for key, future in started.items()}


@pytest.mark.parametrize("number", range(len(CASES)), ids=list(map(str, CASES)))
def test_the_annotation_changes_nothing_for_the_workload(cluster, runs, number):
    case, twin, annotated = CASES[number], runs[number, False], runs[number, True]
    assert twin.outcome == case.expected(), "the case itself is wrong"

    assert annotated.outcome == twin.outcome
    assert annotated.pod["status"]["qosClass"] == twin.pod["status"]["qosClass"]

    # Doing nothing at all would pass so far.
    metadata = annotated.pod["metadata"]

    def ended_capture():
        found = cluster.get("capture", namespace=metadata["namespace"])
        ours = (capture for capture in found if capture["spec"]["podName"] == metadata["name"])
        return next((capture for capture in ours if phase(capture) in ENDED), None)

    capture = wait.until(ended_capture, "its Capture to end", timeout=90, interval=0.5)
    assert phase(capture) == "Succeeded" or codes(capture), capture["status"]
    if twins.has_sidecar(annotated.pod) and case.policy in ("none", "LimitRange", "quota"):
        assert phase(capture) == "Succeeded", capture["status"]
    if case in (twins.Case(), twins.Case(policy="LimitRange")):
        assert twins.has_sidecar(annotated.pod)
