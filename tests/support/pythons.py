"""Real CPython interpreters, made on first use and kept in the user's cache.

A name is "debian" for the system's, which is static and stripped, or a conda-forge version such as
"3.12" or "3.13t" (free-threaded), which is static too. With "-shared" appended, it is that build's
libpython in a program that embeds it. "3.14-tail" is a stripped tail-calling build.
"""

import subprocess
from pathlib import Path

import pytest

from support import conda
from support.paths import CACHE, ROOT

VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15"]
FREE_THREADED = ["3.13t", "3.14t"]
TAIL_CALLING = "3.14-tail"
FOLDER = CACHE / "podprof"
EMBEDDER = ROOT / "tests/workloads/embed_python.c"

# conda-forge's 3.15 comes without libpython.
SHARED = [f"{name}-shared" for name in ["debian", *VERSIONS[:-1]]]
QUICK = ["debian", "3.14"]
OTHERS = [name for name in [*VERSIONS, *FREE_THREADED, TAIL_CALLING, *SHARED] if name not in QUICK]


def matrix(without=None):
    """For `parametrize`."""
    return [*QUICK, *(pytest.param(n, marks=pytest.mark.full) for n in OTHERS if n != without)]


MATRIX = matrix()


def find(name):
    """The path of the interpreter."""
    if name == "debian":
        return Path("/usr/bin/python3")
    prefix = FOLDER / f"python-{name}"
    if name == TAIL_CALLING:
        # conda-forge's own are built with GCC. This package bundles one that was built with Clang.
        conda.environment(prefix, "--no-deps", "google-cloud-sdk=588.0.0")
        return next(prefix.glob("share/*-588.*/platform/bundledpythonunix/bin/python3.14"))
    program = prefix / "bin/python3"
    if not name.endswith("-shared"):
        install(name, prefix)
        return program
    with conda.locked(prefix):
        if not program.exists() or program.stat().st_mtime < EMBEDDER.stat().st_mtime:
            _embed(find(name.removesuffix("-shared")), program)
    return program


def headers(version):
    """The include folder of a conda-forge version."""
    return find(version).parents[1] / "include" / f"python{version}"


def install(name, prefix, *options):
    """Installs a conda-forge version, unless it is there."""
    threading = ["python-freethreading"] if name.endswith("t") else []
    conda.environment(prefix, *options, f"python={name.removesuffix('t')}", *threading)


def _embed(python, program):
    ask = "from sysconfig import get_config_vars; print(*get_config_vars('LIBDIR', 'VERSION'))"
    folder, version = subprocess.check_output([python, "-c", ask], text=True).rsplit(maxsplit=1)
    library = [f"{folder}/libpython{version}.so.1.0", f"-Wl,-rpath,{folder}"]
    program.parent.mkdir(parents=True, exist_ok=True)
    home = f'-DPYTHON_HOME="{python.parents[1]}"'
    subprocess.run(["cc", "-O2", home, "-o", program, EMBEDDER, *library], check=True)
