"""PyTorch for the CPU, installed from conda-forge on first use and kept in the user's cache."""

from support import conda
from support.paths import CACHE, ROOT

# The OpenBLAS build is a 200 MB download; the MKL one is twice that.
PACKAGES = ["pytorch=2.13=cpu_generic*", "python=3.12"]
TRAINING_SCRIPT = ROOT / "tests/workloads/train_transformer.py"


def prefix():
    """The environment's folder. It needs nothing from outside but glibc, and must not be moved."""
    return conda.environment(CACHE / "podprof/pytorch", *PACKAGES)


def python():
    return prefix() / "bin/python3"


def older_python():
    packages = ["pytorch=2.6=cpu_generic*", "python=3.10"]
    return conda.environment(CACHE / "podprof/pytorch-2.6", *packages) / "bin/python3"


def unsupported_python():
    packages = ["pytorch=1.13=cpu*", "python=3.10", "numpy=1"]
    return conda.environment(CACHE / "podprof/pytorch-1.13", *packages) / "bin/python3"
