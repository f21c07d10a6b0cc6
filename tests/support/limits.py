"""Limits on CPU and memory as a container has them, on cgroup v1 or v2. Needs root."""

import contextlib
import itertools
import os
from pathlib import Path

from support import wait

MOUNT = Path("/sys/fs/cgroup")
PERIOD_US = 100_000
MOST_SHARES = 262_144
# Where a kernel has this file, a new group's threads cannot be real-time until it is given time.
REALTIME_FILE, REALTIME_US = "cpu.rt_runtime_us", 100_000
NUMBERS = itertools.count()


def own_folder(controller):
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            return (MOUNT / controller).resolve() / path.lstrip("/")
    raise RuntimeError(f"cgroup v1 has no {controller} controller here")


def settings_by_parent(cpus, memory_mib, shares, realtime):
    quota = cpus and int(cpus * PERIOD_US)
    memory = memory_mib and memory_mib << 20
    if (MOUNT / "cgroup.controllers").exists():
        (MOUNT / "cgroup.subtree_control").write_text("+cpu +memory")
        weight = 1 + (shares - 2) * 9999 // (MOST_SHARES - 2)
        return {MOUNT: {"cpu.max": quota, "cpu.weight": weight, "memory.max": memory}}
    # cpu and cpuacct are often one folder, which must end up with cpu's settings.
    settings = {own_folder("cpuacct"): {}}
    settings[own_folder("cpu")] = {"cpu.cfs_quota_us": quota, "cpu.shares": shares}
    if realtime and (own_folder("cpu") / REALTIME_FILE).exists():
        settings[own_folder("cpu")][REALTIME_FILE] = REALTIME_US
    settings[own_folder("memory")] = {"memory.limit_in_bytes": memory}
    return settings


def remove(folder):
    wait.until(lambda: not (folder / "cgroup.procs").read_text(), f"{folder} to be empty")
    folder.rmdir()


@contextlib.contextmanager
def cgroup(cpus=None, memory_mib=None, shares=MOST_SHARES, realtime=False):
    """Yields a function that moves a process into the group; by default its caller, to be Popen's
    `preexec_fn`. With the most shares, the limit holds the group back and no neighbour does."""
    folders, number = [], next(NUMBERS)

    def join(pid=None):
        for folder in folders:
            (folder / "cgroup.procs").write_text(str(pid or os.getpid()))

    with contextlib.ExitStack() as stack:
        for parent, settings in settings_by_parent(cpus, memory_mib, shares, realtime).items():
            folder = parent / f"podprof-limits-{os.getpid()}-{number}"
            folder.mkdir()
            stack.callback(remove, folder)
            folders.append(folder)
            for name, value in settings.items():
                if value:
                    (folder / name).write_text(str(value))
        yield join
