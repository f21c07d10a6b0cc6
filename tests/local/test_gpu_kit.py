"""The kit for a machine with a GPU, as far as it runs without one."""

import os
import subprocess

import pytest

from support import pytorch, sampling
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
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    assert result.stdout.endswith("8 passed, 0 failed, 15 skipped\n"), result.stdout + result.stderr
    assert result.returncode == 0 and result.stdout.count("It needs a GPU") == 15
    assert list(tmp_path.glob("checks/cpu_slow_loader/report/raw/*.segment"))
