"""Launches 100 kernels in 10 s through the driver's API, 20 of them inside the profiler's range."""

import ctypes
import sys
import time

PTX = b".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry nothing() { ret; }\n"

try:
    driver = ctypes.CDLL("libcuda.so.1")
except OSError as error:
    sys.exit(f"this machine has no NVIDIA driver: {error}")


def call(name, *arguments):
    if status := getattr(driver, name)(*arguments):
        sys.exit(f"{name} failed with {status}")


context, module, kernel = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
call("cuInit", 0)
call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
call("cuCtxSetCurrent", context)
call("cuModuleLoadData", ctypes.byref(module), PTX)
call("cuModuleGetFunction", ctypes.byref(kernel), module, b"nothing")
for step in range(100):
    if step in (40, 60):
        call("cuProfilerStart" if step == 40 else "cuProfilerStop")
    call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
    call("cuCtxSynchronize")
    time.sleep(0.1)
print("launched 100")
