#include "diagnose/signatures.h"

#include "base/memory.h"
#include "base/text.h"
#include "diagnose/finding.h"

const struct signature signatures[] = {
    { "PodSecurityLimited", NULL, { { "violates PodSecurity" } } },
    { "QuotaExceeded",
      NULL,
      { { "is forbidden: exceeded quota" }, { "is forbidden: failed quota" } } },
    { "AgentImageUnavailable",
      NULL,
      { { "Failed to pull image …podprof" }, { "Back-off pulling image …podprof" } } },
    { "PodEvicted",
      NULL,
      { { "The node was low on resource" },
        { "Usage of EmptyDir volume … exceeds the limit" },
        { "ephemeral local storage usage exceeds the total limit" } } },
    { "TargetOutOfMemory", NULL, { { "Reason: OOMKilled" } } },
    { "UnsupportedLibc",
      "Use an image with glibc and a dynamically linked program, or sample it with podprof run.",
      { { "Error relocating …libToolsInjection" },
        { "Error relocating …nsys" },
        { "Error loading shared library ld-linux" } } },
    { "TempDirUnusable",
      "Give nsys a /tmp of its own that is writable and not noexec, such as an emptyDir. If "
      "another user owns /tmp/nvidia, set TMPDIR to a folder of yours.",
      { { "Cannot create OSRuntime config file" },
        { "Failed to write to OSRuntime config file" },
        { "Failed to create directory …/nvidia" } } },
    { "PerfUnavailable",
      "Use another runtime class than gVisor, or a kernel with CONFIG_PERF_EVENTS.",
      { { "perf_event_open … Function not implemented" },
        { "perf_event_open … No such device" },
        { "perf_event_open … ENOSYS" },
        { "perf_event_open … ENODEV" },
        { "No CONFIG_PERF_EVENTS=y kernel support configured" } } },
    { "PerfBlockedBySeccomp",
      "Add the PERFMON capability (docker run --cap-add PERFMON), or use a seccomp profile that "
      "allows perf_event_open. CRI-O before 1.35.1 wants SYS_ADMIN too.",
      { { "perf_event_open … Operation not permitted" },
        { "perf_event_open … EPERM" },
        { "No permission to enable … event" } } },
    { "ParanoidTooHigh",
      "Run `sudo sysctl kernel.perf_event_paranoid=2` on the host; one user needed 1. SYS_ADMIN "
      "gets past any level, but on Debian's and older Ubuntu's kernels PERFMON does not.",
      { { "perf_event_open syscall available: Fail" },
        { "Unable to configure the collection of CPU IP samples" },
        { "Unable to configure the collection of CPU IP/backtrace samples" },
        { "perf_event_paranoid setting is" },
        { "Access to performance monitoring and observability operations is limited" },
        { "perf_event_open … Permission denied" },
        { "perf_event_open … EACCES" } } },
    { "CapabilityMissing",
      "Add SYS_PTRACE and PERFMON, and look for them in CapEff in /proc/self/status: a user other "
      "than root gets them only through file capabilities. If they are there, look for a user "
      "namespace, kernel.yama.ptrace_scope or an AppArmor denial.",
      { { "Permission denied (os error 13)" },
        { "Try running again with elevated permissions" } } },
    { "LockedMemoryLimit",
      "Use smaller buffers (perf record -m 16). If that fails, run `sudo sysctl "
      "kernel.perf_event_mlock_kb=4096` on the host.",
      { { "Permission error mapping pages" },
        { "failed to mmap with 1 (Operation not permitted)" } } },
    { "CuptiInUse", NULL, { { "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED" } } },
    { "NsysDriverMismatch",
      NULL,
      { { "Unknown runtime API function index" },
        { "Unknown driver API function index" },
        { "CUDA driver version … is not supported by this build" },
        { "is not supported by this build of Nsight" },
        { "CUPTI_ERROR_NOT_INITIALIZED" },
        { "CUPTI is not compatible with … driver" },
        { "CUPTI version … not compatible" },
        { "CUPTI library … not compatible" },
        { "not compatible with …CUPTI" } } },
    { "GpuCountersBusy",
      "Run `dcgmi profile --pause` for as long as you profile, or go without "
      "--gpu-metrics-devices.",
      { { "Already under profiling" } } },
    { "GpuCountersDenied",
      NULL,
      { { "ERR_NVGPUCTRPERM" },
        { "Insufficient privilege", IN_THIS_CASE },
        { "insufficient privilege", FROM_NSYS } } },
    { "AllocatorConflict",
      "Leave osrt out of --trace, as in --trace=cuda,nvtx.",
      { { "Failed to probe the process" } } },
    { "ExitedBeforeCapture",
      REMEDY_SHORTER_DELAY,
      { { "ApplicationExitedBeforeProfilingStarted" } } },
    { "CaptureLimitReached",
      "What was recorded is kept. Use a shorter --duration, or fewer traces.",
      { { "Reached the size limit on recording trace events" } } },
    { "ImporterMissing",
      "The .qdstrm is whole. Import it where all of the same nsys version is installed: "
      "QdstrmImporter -i FILE.qdstrm, or podprof convert FILE.qdstrm -o DIR.",
      { { "The importer binary and its dependencies were not found" },
        { "Unable to retrieve the importer version" },
        { "QdstrmImporter: error while loading shared libraries" },
        { "error while loading shared libraries", FROM_NSYS } } },
    { "ImporterVersionMismatch",
      "Import the .qdstrm with the QdstrmImporter of the nsys version that recorded it.",
      { { "does not have valid time conversion factors" },
        { "Version not supported", FROM_NSYS } } },
    { "CaptureTruncated",
      "Record again, and let nsys finish: run `nsys stop` before the container ends, or raise "
      "terminationGracePeriodSeconds.",
      { { "File is corrupted", IN_THIS_CASE }, { "file is corrupted", FROM_NSYS } } },
    { "GpuUuidUnknown",
      "Try a newer nsys. To isolate it, record with --trace=nvtx --sample=none.",
      { { "No GPU associated to the given UUID" } } },
    { "EventOrderBroken",
      "Record again with --sample=none --cpuctxsw=none. Lowering kernel.perf_event_paranoid and "
      "running without DataLoader workers have helped too.",
      { { "Cpu event chronological order was broken" },
        { "Wrong event order has been detected" },
        { "ChronologicalOrderError" } } },
    { "ImportFailed",
      "Import the .qdstrm on a machine with more memory, or record a shorter window or fewer "
      "traces.",
      { { "Importer error status: An unknown error occurred" } } },
    { "ImportedWithErrors",
      NULL,
      { { "Importation succeeded with non-fatal errors" },
        { "succeeded with non-fatal errors", FROM_NSYS } } },
    { "OutputExists",
      "Move the report from nsys's temporary folder. Next time give each process its own name, as "
      "in -o report-%h-%p, or pass --force-overwrite=true.",
      { { "Failed to create '…': File exists" } } },
    { "RangeNeverStarted",
      "Check the name in --nvtx-capture, or that the program calls cudaProfilerStart. For an NVTX "
      "string that is not registered, set NSYS_NVTX_PROFILER_REGISTER_ONLY=0.",
      { { "No reports were generated" } } },
    { "SymbolsMissing", NULL, { { "no symbols found in … maybe install a debug package" } } },
};

const size_t signature_count = ARRAY_LENGTH(signatures);

const struct signature *signature_of(const char *code)
{
    for (size_t i = 0; i < signature_count; i++)
        if (text_equal(signatures[i].code, code))
            return &signatures[i];
    return NULL;
}
