"""Drives torch.profiler, and knows when the program uses it itself."""

from __future__ import annotations

import ctypes
import functools
import gc
import os
import sys
import threading
from collections.abc import Callable, Iterable
from typing import Any

import torch

DETAILS = {
    "shapes": "record_shapes",
    "stack": "with_stack",
    "memory": "profile_memory",
    "flops": "with_flops",
}


class Sharing:
    """A process can have one profiler at a time, and the program's own comes first."""

    def __init__(self, give_way: Callable[[], None]) -> None:
        self.is_taken = False
        self.our_thread: int | None = None  # while a call of ours is under way

        def claim() -> None:
            self.is_taken = True
            give_way()

        def release() -> None:
            self.is_taken = False

        self.precede("_prepare_profiler", claim)
        self.precede("_enable_profiler", claim)
        self.precede("_disable_profiler", release)

    def precede(self, name: str, action: Callable[[], None]) -> None:
        original = getattr(torch.autograd.profiler, name)

        def call(*arguments: Any, **keywords: Any) -> Any:
            if self.our_thread != threading.get_ident():
                action()
            return original(*arguments, **keywords)

        setattr(torch.autograd.profiler, name, call)

    def __enter__(self) -> None:
        self.our_thread = threading.get_ident()

    def __exit__(self, *exception: object) -> None:
        self.our_thread = None


@functools.lru_cache
def guard_forks() -> None:
    ctypes.CDLL(None).podprof_torch_guard_forks()


def has_started_kineto() -> bool:
    """It has a thread from then on."""
    return guard_forks.cache_info().currsize > 0


def end_ranges(objects: Iterable[Any]) -> None:
    for each in objects:
        is_range = issubclass(type(each), torch.autograd.profiler.record_function)
        if is_range and getattr(each, "record", None) is not None:
            with torch._C.DisableTorchFunctionSubclass():
                torch.ops.profiler._record_function_exit._RecordFunction(each.record)


class Profiler:
    def __init__(self, sharing: Sharing, details: list[str]) -> None:
        self.sharing = sharing
        kinds = torch.profiler.ProfilerActivity
        # To ask for CUDA would start it, which spoils a later fork or choice of devices.
        activities = [kinds.CPU, kinds.CUDA] if torch.cuda.is_initialized() else [kinds.CPU]
        guard_forks()
        # Kineto would write to the program's standard error.
        os.environ.setdefault("KINETO_LOG_LEVEL", "6")
        flags = {DETAILS[name]: True for name in details}
        self.has_stacks = "stack" in details
        self.profile = torch.profiler.profile(activities=activities, **flags)
        with sharing:
            self.profile.prepare_trace()

    def start(self) -> None:
        with self.sharing:
            self.profile.start_trace()

    def stop(self) -> None:
        # A range that ended in a later window would write to this one's freed memory. The latest
        # ones are found at once, so the search of the whole heap does not lengthen them.
        try:
            end_ranges(gc.get_objects(0) + gc.get_objects(1))
            end_ranges(gc.get_referrers(torch.autograd.profiler.record_function))
        finally:
            with self.sharing:
                self.profile.stop_trace()

    def save(self, path: str) -> bool:
        """Returns whether the file is whole. Kineto says nothing of a full disk."""
        self.profile.export_chrome_trace(path)
        try:
            with open(path, "rb") as file:
                file.seek(max(os.path.getsize(path) - 4096, 0))
                is_whole = b'"traceName"' in file.read()
            os.chmod(path, 0o644)
        except OSError:
            return False
        return is_whole

    def free(self) -> None:
        self.profile.profiler = None
        ctypes.CDLL(None).malloc_trim(0)

    def leave_to_parent(self) -> None:
        """A forked child would gather events that nobody ever takes."""
        torch.autograd._enable_record_function(False)
        if self.has_stacks:
            sys.setprofile(None)
