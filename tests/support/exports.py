"""Writes SQLite exports with nsys's tables, for GPU work that takes a GPU to trace.

As a program it writes a training run of any size: exports.py OUT.sqlite KERNELS
"""

import sqlite3
import sys
from pathlib import Path

US, MS, SECOND = 10**3, 10**6, 10**9
WALL_NS = 1_760_000_000 * SECOND
HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE = 1, 2, 8
PAGEABLE, PINNED, DEVICE = 0, 1, 2
PUSH_POP, START_END, DOMAIN_CREATED = 59, 60, 75

KERNELS, COPIES, MEMSETS, GRAPHS, CUDA_CALLS = (
    f"CUPTI_ACTIVITY_KIND_{kind}"
    for kind in ("KERNEL", "MEMCPY", "MEMSET", "GRAPH_TRACE", "RUNTIME")
)
ON_GPU = "start end deviceId contextId greenContextId streamId correlationId globalPid"
CALL_CHAIN = "id symbol module kernelMode unresolved stackDepth"
TABLES = {
    KERNELS: f"{ON_GPU} demangledName shortName mangledName launchType cacheConfig "
    "registersPerThread gridX gridY gridZ blockX blockY blockZ staticSharedMemory "
    "dynamicSharedMemory localMemoryPerThread localMemoryTotal gridId sharedMemoryExecuted",
    COPIES: f"{ON_GPU} bytes copyKind srcKind dstKind",
    MEMSETS: f"{ON_GPU} value bytes",
    GRAPHS: f"{ON_GPU} graphId",
    CUDA_CALLS: "start end eventClass globalTid correlationId nameId returnValue callchainId",
    "OSRT_API": "start end eventClass globalTid nameId callchainId",
    "OSRT_CALLCHAINS": CALL_CHAIN,
    "NVTX_EVENTS": "start end eventType text globalTid textId domainId",
    "COMPOSITE_EVENTS": "id start globalTid cpuCycles",
    "SAMPLING_CALLCHAINS": CALL_CHAIN,
    "DIAGNOSTIC_EVENT": "severity text",
    "TARGET_INFO_GPU": "id name",
    "TARGET_INFO_CUDA_DEVICE": "gpuId cudaId pid",
    "TARGET_INFO_SYSTEM_ENV": "name value",
    "TARGET_INFO_SESSION_START_TIME": "utcEpochNs",
    "ANALYSIS_DETAILS": "duration startTime",
    "META_DATA_CAPTURE": "name value",
    "META_DATA_EXPORT": "name value",
    "ENUM_CUDA_MEMCPY_OPER": "id label",
    "PROCESSES": "pid name",
    "ProcessStreams": "globalPid contentId",
}
# As large as those of a real kernel's row, so that a scan costs what it would.
LAUNCH_SHAPE = (0, 1, 168, 4096, 16, 1, 256, 1, 1, 1024, 98304, 0, 72548352, 1234567, 102400)


def global_id(pid, tid=0):
    return 1 << 48 | pid << 24 | tid


class Export:
    """Events are added with times in nanoseconds. `pid` and `gpu` say whose the next ones are."""

    def __init__(self):
        self.rows = {table: [] for table in TABLES}
        self.strings = {}
        self.pid, self.gpu = 100, 0
        self._correlations = {}

    def string(self, text):
        return self.strings.setdefault(text, len(self.strings))

    @property
    def _thread(self):
        return global_id(self.pid, self.pid)

    def call(self, name, start, end):
        """A CUDA call. Returns its correlation id, which each process counts for itself."""
        number = self._correlations[self.pid] = self._correlations.get(self.pid, 0) + 1
        self.rows[CUDA_CALLS].append((start, end, 0, self._thread, number, self.string(name), 0, 0))
        return number

    def _on_gpu(self, table, start, end, launch, stream, *rest):
        row = (start, end, self.gpu, 1, 0, stream, launch, global_id(self.pid), *rest)
        self.rows[table].append(row)

    def kernel(self, name, start, end, launch=None, stream=7):
        short = name.split("<")[0].split("(")[0].split("::")[-1]
        names = self.string(name), self.string(short), self.string(name)
        self._on_gpu(KERNELS, start, end, launch, stream, *names, *LAUNCH_SHAPE)

    def graph(self, start, end, launch=None):
        self._on_gpu(GRAPHS, start, end, launch, 7, 1)

    def copy(self, start, end, size, launch=None, kind=HOST_TO_DEVICE, host=PINNED, stream=8):
        ends = {HOST_TO_DEVICE: (host, DEVICE), DEVICE_TO_HOST: (DEVICE, host)}
        self._on_gpu(COPIES, start, end, launch, stream, size, kind, *ends.get(kind, (DEVICE,) * 2))

    def memset(self, start, end, size, launch=None):
        self._on_gpu(MEMSETS, start, end, launch, 7, 0, size)

    def range(self, text, start, end, kind=PUSH_POP, domain=0):
        self.rows["NVTX_EVENTS"].append((start, end, kind, text, self._thread, None, domain))

    def _chain(self, table, number, stack):
        for depth, name in enumerate(reversed(stack)):
            self.rows[table].append((number, self.string(name), self.string("/app"), 0, 0, depth))

    def os_call(self, name, start, end, stack=(), event_class=27):
        number = len(self.rows["OSRT_API"]) + 1
        row = (start, end, event_class, self._thread, self.string(name), number)
        self.rows["OSRT_API"].append(row)
        self._chain("OSRT_CALLCHAINS", number, stack)

    def sample(self, time, stack, cycles=1):
        """`stack` starts at the root."""
        number = len(self.rows["COMPOSITE_EVENTS"]) + 1
        self.rows["COMPOSITE_EVENTS"].append((number, time, self._thread, cycles))
        self._chain("SAMPLING_CALLCHAINS", number, stack)

    def write(self, path, duration, wall_ns=WALL_NS):
        """Leaves out empty tables, as nsys does."""
        labels = {1: "Host-to-Device", 2: "Device-to-Host", 8: "Device-to-Device"}
        tables = self.rows | {
            "ANALYSIS_DETAILS": [(duration, 5000 * SECOND)],
            "TARGET_INFO_SESSION_START_TIME": [(wall_ns,)],
            "ENUM_CUDA_MEMCPY_OPER": list(labels.items()),
            "META_DATA_EXPORT": [("EXPORT_SCHEMA_VERSION", "3.23.3")],
        }
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).unlink(missing_ok=True)
        with sqlite3.connect(path) as db:
            db.execute("CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT)")
            db.executemany("INSERT INTO StringIds VALUES (?2, ?1)", self.strings.items())
            for table, rows in tables.items():
                columns = TABLES[table].split()
                if rows:
                    db.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
                    marks = ", ".join("?" * len(columns))
                    db.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
        db.close()
        return Path(path)


OPERATORS = [
    ("aten::linear", "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x{}x64_execute", 90 * US),
    ("aten::gelu", "void at::native::vectorized_elementwise_kernel<{}, GeluFunctor>(int)", 14 * US),
    ("aten::scaled_dot_product_attention", "void flash_fwd_kernel<Traits<{}>>(Params)", 60 * US),
    ("aten::layer_norm", "void at::native::vectorized_layer_norm_kernel<{}>(int, float)", 11 * US),
]
STEP_NS = 56 * MS


def _add_step(export, named):
    """It loads a batch, runs 600 operators and an all-reduce, and then 100 launch-bound updates."""
    export.range("step", 0, STEP_NS - 100 * US)
    export.range("load batch", 10 * US, 9 * MS)
    export.os_call("poll", 50 * US, 7 * MS, ["main", "next_batch", "poll"])
    launch = export.call("cudaMemcpyAsync_v3020", 7100 * US, 8900 * US)
    export.copy(7200 * US, 8900 * US, 24 << 20, launch, host=PAGEABLE)
    cpu = gpu = 9 * MS
    export.range("forward and backward", cpu, 45 * MS)
    for i in range(600):
        operator, kernel, took = OPERATORS[i % 4]
        if named:
            export.range(f"{operator}, seq = {i}, op_id = {i + 7}", cpu, cpu + 14 * US)
        if i % 7 < 3:
            export.call("cudaEventRecord_v3020", cpu + US, cpu + 2 * US)
        launch = export.call("cudaLaunchKernel_v7000", cpu + 3 * US, cpu + 8 * US + i)
        gpu = max(gpu + 2 * US, cpu + 10 * US)
        export.kernel(kernel.format(i % 40), gpu, gpu := gpu + took + 9 * i, launch)
        if i % 7 < 2:
            launch = export.call("cudaMemcpyAsync_v3020", cpu + 10 * US, cpu + 13 * US)
            export.copy(gpu - 6 * US, gpu - US, 4096 * (i + 1), launch, DEVICE_TO_DEVICE)
        cpu += 15 * US
    launch = export.call("cuLaunchKernelEx", cpu, cpu + 9 * US)
    export.kernel("ncclDevKernel_AllReduce_Sum_bf16(void *)", gpu - 4 * MS, 44 * MS, launch, 20)
    export.call("cudaStreamSynchronize_v3020", cpu + 10 * US, 44 * MS + 9 * US)
    export.range("optimizer", 45 * MS, 55 * MS)
    for cpu in range(45 * MS, 55 * MS, 100 * US):
        launch = export.call("cudaLaunchKernel_v7000", cpu, cpu + 6 * US)
        export.kernel(
            "void multi_tensor_apply_kernel<Adam>(T)", cpu + 9 * US, cpu + 21 * US, launch
        )
    launch = export.call("cudaMemsetAsync_v3020", 55 * MS, 55 * MS + 5 * US)
    export.memset(55 * MS + 8 * US, 55 * MS + 10 * US, 1024, launch)


def write_training(path, kernels, operators=False):
    """Two ranks repeat one step until they have run about that many kernels. Each repeat is a few
    nanoseconds off, so that medians and deviations are of distinct values."""
    export = Export()
    for export.gpu in range(2):
        export.pid = 100 + export.gpu
        export.rows["TARGET_INFO_GPU"].append((export.gpu, "NVIDIA H100 80GB HBM3"))
        _add_step(export, operators)
    steps = max(1, round(kernels / len(export.rows[KERNELS])))
    export.write(path, steps * STEP_NS)
    shifted = {
        "start": f"start + :step * {STEP_NS}",
        "end": f"end + :step * {STEP_NS} + (rowid * 7 + :step * 13) % 97",
        "correlationId": "correlationId + :step * 10000",
    }
    with sqlite3.connect(path) as db:
        db.execute("PRAGMA journal_mode = OFF")
        for table in (KERNELS, COPIES, MEMSETS, CUDA_CALLS, "NVTX_EVENTS", "OSRT_API"):
            values = ", ".join(shifted.get(column, column) for column in TABLES[table].split())
            first_step = f"rowid <= {len(export.rows[table])}"
            db.executemany(
                f"INSERT INTO {table} SELECT {values} FROM {table} WHERE {first_step}",
                [{"step": step} for step in range(1, steps)],
            )
    db.close()
    return Path(path)


if __name__ == "__main__":
    write_training(sys.argv[1], int(sys.argv[2]))
