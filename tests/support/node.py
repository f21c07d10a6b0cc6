"""The nodes of the throwaway cluster. node1 sees the processes of all, and routes between them."""

import contextlib
import ctypes
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import limits, wait
from support.cluster import CLUSTER_SCRIPT, ThrowawayCluster

ADDRESS = "192.0.2.10"
WORKERS = ("node2", "node3")


def require(cluster):
    if not isinstance(cluster, ThrowawayCluster):
        pytest.skip("needs the node itself, which only the throwaway cluster shows")


def _worker(cluster, verb, name):
    subprocess.run([CLUSTER_SCRIPT, verb, cluster.folder, name], check=True)


@contextlib.contextmanager
def workers(cluster, names=WORKERS):
    """Adds these nodes, and removes them afterwards with their pods."""
    require(cluster)
    with ThreadPoolExecutor() as pool:
        try:
            for added in [pool.submit(_worker, cluster, "add", name) for name in names]:
                added.result()
            yield names
        finally:
            list(pool.map(lambda name: _worker(cluster, "remove", name), names))


@contextlib.contextmanager
def cut_off(cluster, name):
    """The worker runs on, and no packet gets in or out."""
    _worker(cluster, "disconnect", name)
    try:
        yield
    finally:
        _worker(cluster, "reconnect", name)


@contextlib.contextmanager
def dead(cluster, name):
    """The worker loses its power, and boots again afterwards."""
    _worker(cluster, "kill", name)
    try:
        yield
    finally:
        _worker(cluster, "add", name)


@contextlib.contextmanager
def cordoned(cluster, *names):
    try:
        for name in names:
            cluster.patch("node", name, {"spec": {"unschedulable": True}})
        yield
    finally:
        for name in names:
            cluster.patch("node", name, {"spec": {"unschedulable": None}})


def processes(cluster, pod, name):
    """node1's ids of the pod's processes that have this name."""
    require(cluster)
    script = 'for p in $(pgrep -x "$1"); do grep -qs "$2" /proc/$p/cgroup && echo $p; done; true'
    return cluster.run("sh", "-c", script, "-", name, pod["metadata"]["uid"]).stdout.split()


def kill(cluster, pod, name):
    pids = wait.until(lambda: processes(cluster, pod, name), f"a process {name}")
    cluster.run("kill", "-KILL", *pids)
    return pids


def proc_fields(cluster, pid, file="status"):
    lines = cluster.run("cat", f"/proc/{pid}/{file}").stdout.splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def allow_realtime(cluster, pid):
    """A kernel with RT_GROUP_SCHED gives a new cgroup of version 1 no real time, nor does runc."""
    script = """cd /sys/fs/cgroup/cpu && [ -e $1 ] || exit 0
        for part in . $(grep -E '[:,]cpu[:,]' /proc/$3/cgroup | cut -d: -f3 | tr / ' '); do
            cd $part && echo $2 >$1 || exit
        done"""
    cluster.run("sh", "-c", script, "-", limits.REALTIME_FILE, str(limits.REALTIME_US), pid)


def in_network(cluster, action):
    """Calls `action` in node1's network, where its sockets and its threads stay."""
    require(cluster)
    pid = (cluster.folder / "node.pid").read_text().split()[0]

    def enter_and_act():
        with open(f"/proc/{pid}/ns/net") as network:
            if ctypes.CDLL(None, use_errno=True).setns(network.fileno(), 0) != 0:
                raise OSError(os.strerror(ctypes.get_errno()))
        return action()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(enter_and_act).result()


@contextlib.contextmanager
def firewall_rule(cluster, rule, table="filter"):
    """Puts such as "FORWARD -s ADDRESS -j DROP" first in node1's own table."""
    require(cluster)
    cluster.run("iptables", "-w", "-t", table, "-I", *rule.split())
    try:
        yield
    finally:
        cluster.run("iptables", "-w", "-t", table, "-D", *rule.split())
