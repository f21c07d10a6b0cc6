"""What goes wrong in job.py, and the pauses that a healthy job makes."""

import ctypes
import functools
import os
import queue
import signal
import socket
import subprocess
import threading
import time

HOARD = []


@functools.cache
def announce():
    print(time.time(), flush=True)


def begin(trouble, step_seconds):
    announce()
    trouble(step_seconds)


def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(2000))


def update_registry(_):
    lock = threading.Lock()
    with lock, lock:
        pass


def call_extension(_):
    ctypes.PyDLL(None).pause()  # PyDLL keeps the GIL


def await_reply(_):
    ours, theirs = socket.socketpair()
    HOARD.append(theirs)
    ours.recv(1)


def poll_marker(_):
    while not os.path.exists("/no/such/marker"):
        time.sleep(0.5)


def take_result(_):
    queue.Queue().get()


def sync_folder(_):
    subprocess.run(["sleep", "1000"], check=False)


def meet_again(_):
    import torch.distributed

    torch.distributed.barrier()


def fetch_remote(step_seconds):
    time.sleep(step_seconds)


def fetch_slowly(step_seconds):
    time.sleep(2.5 * step_seconds)


def post_metrics(step_seconds):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        threading.Timer(0.7 * step_seconds, theirs.send, [b"x"]).start()
        ours.recv(1)


def tokenize_again(step_seconds):
    end = time.monotonic() + 0.6 * step_seconds
    while time.monotonic() < end:
        sum(range(2000))


def last_moments():
    """A watch sees a crash's function only if that has run for a few of its samples."""
    return time.monotonic() + 1


def decode_image(_):
    end = last_moments()
    while time.monotonic() < end:
        sum(range(2000))
    ctypes.string_at(0)


def check_loss(_):
    time.sleep(1.5)
    raise FloatingPointError("the loss is not a number")


def gather_all(_):
    end = last_moments()
    while time.monotonic() < end:
        sum(range(2000))
    os.kill(os.getpid(), signal.SIGKILL)


def keep_outputs(step_seconds):
    HOARD.append(b"x" * int(step_seconds * (6 << 20)))


IN_LOOP = {
    trouble.__name__: trouble
    for trouble in [
        *(update_registry, call_extension, await_reply, poll_marker, take_result, sync_folder),
        *(meet_again, fetch_remote, post_metrics, tokenize_again),
        *(decode_image, check_loss, gather_all, keep_outputs),
    ]
}
IN_LOADER = {
    f"loader:{trouble.__name__}": trouble
    for trouble in [update_registry, await_reply, fetch_slowly, keep_outputs]
}


def is_due(step, step_seconds, every_seconds):
    return (step + 1) % int(every_seconds / step_seconds) == 0


def evaluate(step, step_seconds, rank):
    if rank == 0 and is_due(step, step_seconds, 70):
        for _ in range(100):
            compute(0.01)
            time.sleep(0.3)


def save_checkpoint(step, step_seconds, rank):
    if rank == 0 and is_due(step, step_seconds, 60):
        subprocess.run(["sleep", "25"], check=True)


def compile_kernels(step, _, __):
    if step == 0:
        for _ in range(40):
            compute(0.05)
            time.sleep(1)


def fill_cache(step, step_seconds, _):
    if step * step_seconds < 30:
        keep_outputs(step_seconds / 2)


def collect_rollouts(step, step_seconds, _):
    keep_outputs(step_seconds / 2)
    if is_due(step, step_seconds, 25):
        HOARD.clear()


def vary_lengths(step, step_seconds, _):
    time.sleep(step_seconds * (step * 7919 % 10) / 10)


PAUSES = {
    pause.__name__: pause
    for pause in [
        *(evaluate, save_checkpoint, compile_kernels),
        *(fill_cache, collect_rollouts, vary_lengths),
    ]
}
