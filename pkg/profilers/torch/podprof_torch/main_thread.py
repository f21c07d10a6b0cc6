"""The profiler sees the thread that starts it. With no optimizer step to act in, the main thread is
asked to act between two of its bytecodes, as it does for a signal."""

from __future__ import annotations

import ctypes
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType

import torch

# These compile or record what is called, or hold a state of the thread that they will put back.
DELICATE_MODULES = (
    "importlib.",
    "_frozen_importlib",
    "torch._dynamo.convert_frame",
    "torch._dynamo.output_graph",
    "torch.autograd",
    "torch.cuda.graphs",
    "torch.export",
    "torch.fx",
    "torch.jit",
    "torch.optim",
    "torch.profiler",
)
MODULE_CALL = "torch.nn.modules.module:_call_impl"


def functions_from(frame: FrameType | None) -> Iterator[str]:
    while frame:
        yield f"{frame.f_globals.get('__name__')}:{frame.f_code.co_name}"
        frame = frame.f_back


def functions() -> list[str]:
    """On the main thread's stack, as module:name."""
    return list(functions_from(sys._current_frames().get(threading.main_thread().ident or 0)))


def is_delicate(names: Iterator[str] | list[str]) -> bool:
    return any(name.startswith(DELICATE_MODULES) for name in names)


def is_capturing_graph() -> bool:
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


def is_imported(name: str) -> bool:
    module = sys.modules.get(name)
    return module is not None and not getattr(module.__spec__, "_initializing", False)


class Errand:
    """Python's pending call is PyObject_IsTrue on this. A ctypes callback would swallow an
    exception of the program's own signal handler."""

    def __init__(self, action: Callable[[], None]) -> None:
        self.action = action
        self.is_pending = False
        self.is_hidden = False

    def __bool__(self) -> bool:
        self.is_pending = False
        if not is_delicate(functions_from(sys._getframe(1))):
            self.action()
        return False

    def send(self) -> None:
        if not self.is_hidden and is_imported("torch._dynamo"):
            # Or torch.compile would try to compile it.
            Errand.__bool__ = torch.compiler.disable(Errand.__bool__)  # type: ignore[assignment]
            self.is_hidden = True
        if not self.is_pending:
            self.is_pending = True
            python = ctypes.pythonapi
            if python["Py_AddPendingCall"](python["PyObject_IsTrue"], ctypes.py_object(self)) < 0:
                self.is_pending = False
