"""The kit for a machine with a GPU, as far as it runs without one."""

import contextlib
import os
import subprocess

import pytest

from support import limits, pytorch, sampling
from support.paths import BUILD, ROOT

pytestmark = [pytest.mark.full, sampling.needs_perf]


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built") / "kit"
    subprocess.run([ROOT / "scripts/build-gpu-kit", folder, BUILD / "bin"], check=True)
    return folder.rename(folder.with_name("moved"))


def test_it_is_small_and_needs_only_the_c_library(kit):
    listing = subprocess.check_output(["ldd", kit / "bin/podprof"], text=True).splitlines()
    foreign = {line.split()[0] for line in listing if "=>" in line and str(kit) not in line}
    assert foreign <= {"libc.so.6", "libm.so.6", "libresolv.so.2"}
    assert sum(path.stat().st_size for path in kit.rglob("*")) < 50e6


def test_its_checks_pass_or_say_that_they_need_a_gpu(kit, tmp_path):
    command = [pytorch.python(), kit / "check.py", tmp_path / "checks"]
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
    # A job that really waits for a CPU is rightly told so, and the other tests must not cause that.
    with limits.cgroup() if os.geteuid() == 0 else contextlib.nullcontext() as join:
        result = subprocess.run(
            command, env=environment, capture_output=True, text=True, preexec_fn=join
        )

    assert result.stdout.endswith("9 passed, 0 failed, 19 skipped\n"), result.stdout + result.stderr
    assert result.returncode == 0 and result.stdout.count("It needs a GPU") == 19
    assert list(tmp_path.glob("checks/cpu_slow_loader/report/raw/*.segment"))
