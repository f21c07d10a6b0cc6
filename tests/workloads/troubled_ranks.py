"""One rank of a gloo job that trains well until the file /tmp/trouble appears in its container.

The argument names the trouble. Its steps mostly sleep, so that many such jobs can share a machine.
It prints how many seconds it has trained.
"""

import ctypes
import datetime
import os
import sys
import threading
import time

import torch
import torch.distributed as dist

TROUBLE = sys.argv[1]
HOARD = []


def strikes(trouble):
    return trouble == TROUBLE and os.path.exists("/tmp/trouble")


def open_shard():
    lock = threading.Lock()
    with lock, lock:
        pass


def cache_example():
    HOARD.append(os.urandom(64) * (1 << 13))


class Examples(torch.utils.data.IterableDataset):
    def __iter__(self):
        while True:
            if strikes("loader"):
                open_shard()
            if strikes("leak"):
                cache_example()
            yield torch.randn(16, 32)


def augment():
    """Counts CPU time, so that a CPU limit slows it down."""
    end = time.thread_time() + (0.02 if TROUBLE == "throttled" else 0.002)
    while time.thread_time() < end:
        sum(range(2000))


def wait_for_device():
    time.sleep(0.2)


def flush_metrics():
    while strikes("gil"):
        ctypes.PyDLL(None).sleep(1)  # PyDLL keeps the GIL, as a stuck extension would


def decode_label():
    """Works for a moment first, since no sampler sees a function that fails at once."""
    end = time.monotonic() + 1
    while time.monotonic() < end:
        sum(range(2000))
    ctypes.string_at(0)


def average_gradients(model):
    for parameter in model.parameters():
        dist.all_reduce(parameter.grad)


def end_epoch():
    dist.barrier()


def train():
    model = torch.nn.Linear(32, 32, bias=False)
    workers = int(TROUBLE in ("loader", "leak"))
    loader = torch.utils.data.DataLoader(Examples(), batch_size=None, num_workers=workers)
    began, told = time.monotonic(), 0
    for batch in loader:
        augment()
        model.zero_grad()
        model(batch).square().mean().backward()
        wait_for_device()
        flush_metrics()
        if strikes("dead"):
            decode_label()
        if strikes("skipped"):
            end_epoch()
        average_gradients(model)
        if time.monotonic() - began >= told:
            print(f"trained for {told} s", flush=True)
            told += 5


os.environ.setdefault("RANK", os.environ.get("JOB_COMPLETION_INDEX", "0"))
os.environ.setdefault("MASTER_PORT", "29500")
torch.set_num_threads(1)
dist.init_process_group("gloo", timeout=datetime.timedelta(hours=1))
train()
