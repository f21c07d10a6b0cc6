"""A workload that fills its memory on request, and a pod of hand-made cgroups to put it in."""

import functools
import shlex
import subprocess

from support import images
from support.paths import BUILD, ROOT

LIMIT_MIB = 128
# As the kubelet sets them. A Burstable container's is highest when it requests little.
GUARANTEED, BURSTABLE = -997, 999


@functools.cache
def hog():
    program = BUILD / "images/test/hog"
    program.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cc", "-O2", "-o", program, ROOT / "tests/workloads/hog.c"], check=True)
    return program


def image():
    return images.build("hog", {"/hog": hog()}, ["/hog"])


def command(score, first, final, rate, *variables, limit=LIMIT_MIB, privileged=False):
    """A shell command; memory_pod.sh explains the arguments."""
    words = [ROOT / "tests/support/memory_pod.sh", BUILD / "bin/podprof-agent", hog()]
    words += [limit, score, first, final, rate, *variables]
    return ("PRIVILEGED=1 " if privileged else "") + shlex.join(map(str, words))


def outcome(output):
    """What that command printed: the workload's exit code, the agent's, and the agent's score."""
    facts = dict(line.split(": ", 1) for line in output.splitlines() if line[:1] in "aw" and line)
    return facts["workload"], facts["agent"], facts["agent's score"]
