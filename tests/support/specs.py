"""Manifests of workloads, and the images that they run."""

import subprocess

from support import images, pytorch
from support.paths import BUILD, ROOT

TORCH_SCRIPTS = (
    "train_transformer.py",
    "allreduce.py",
    "troubled_ranks.py",
    "train_steps.py",
    "leak.py",
)
REST_OF_GLIBC = ("m.so.6", "pthread.so.0", "dl.so.2", "rt.so.1", "util.so.1", "resolv.so.2")
# Computes in short turns until the test makes /tmp/done.
UNTIL_TOLD = "trap exit TERM; until [ -e /tmp/done ]; do /split 0.05; sleep 0.2; done"
RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def _without_frame_pointers(name):
    source, program = ROOT / f"tests/workloads/{name}.c", BUILD / "images/test" / name
    program.parent.mkdir(parents=True, exist_ok=True)
    flags = ["-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-pthread"]
    subprocess.run(["cc", *flags, "-o", program, source], check=True)
    return program


def workload_image():
    """Runs `/split CPU_SECONDS` as UID 1000, from its ENTRYPOINT. It has a shell too."""
    programs = {f"/{name}": _without_frame_pointers(name) for name in ("split", "segfault")}
    return images.build("workload", programs, ["/split", "3"], shell=True)


def pod(name, image, script=None, annotations=None, container=None, labels=None, **spec):
    """Keys of `annotations` that have no slash get podprof's prefix."""
    main = {"name": "main", "image": image, **(container or {})}
    if script:
        main["command"] = ["/bin/sh", "-c", script]
    annotations = {
        key if "/" in key else f"podprof.dev/{key}": value
        for key, value in (annotations or {}).items()
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "annotations": annotations, "labels": labels or {}},
        "spec": {"containers": [main], "restartPolicy": "Never", **spec},
    }


def libraries(*names):
    """For an image whose own programs do not need these, but which runs others that do."""
    files = {}
    for name in names:
        found = subprocess.check_output(["cc", f"-print-file-name=lib{name}"], text=True)
        files[f"/usr/lib/lib{name}"] = found.strip()
    return files


def torch_image():
    """glibc and the scripts. PyTorch's gigabyte is mounted, as building it in takes minutes."""
    files = {f"/app/{name}": ROOT / "tests/workloads" / name for name in TORCH_SCRIPTS}
    return images.build(
        "torch", {**files, **libraries(*REST_OF_GLIBC)}, [str(pytorch.python())], shell=True
    )


def torch_pod(image, name, args, annotations=None, env=None, **spec):
    prefix = str(pytorch.prefix())
    env = {"USER": "trainer", "HOME": "/tmp", **(env or {})}
    container = {
        "args": args,
        "env": [{"name": key, "value": value} for key, value in env.items()],
        "volumeMounts": [{"name": "torch", "mountPath": prefix, "readOnly": True}],
    }
    volumes = [{"name": "torch", "hostPath": {"path": prefix}}]
    return pod(name, image, None, annotations, container, volumes=volumes, **spec)


def indexed_job(of_pod, ranks, **spec):
    return job(of_pod, completionMode="Indexed", completions=ranks, parallelism=ranks, **spec)


def job(of_pod, **spec):
    """A Job with the name and the content of a pod."""
    metadata = dict(of_pod["metadata"])
    name = metadata.pop("name")
    template = {"metadata": metadata, "spec": of_pod["spec"]}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name},
        "spec": {"backoffLimit": 0, "template": template, **spec},
    }


def resource(kind, name, **spec):
    metadata = {"name": name}
    return {"apiVersion": "podprof.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec}
