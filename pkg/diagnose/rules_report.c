#include "diagnose/finding.h"

const struct finding_rule report_rules[] = {
    { "NothingRecorded", SEVERITY_ERROR, "No readable segment reached the converter.",
      "Read the log of the pod's podprof container, then take another capture." },
    { "NoSamples", SEVERITY_WARNING, "No thread of the target ran while the window was open.",
      "Use the wall profile, which samples waiting threads too, or capture while the workload is "
      "busy." },
    { "MostlyIdle", SEVERITY_WARNING, "The cpu profile sees only threads that are running.",
      "Use the wall profile to see where the threads wait." },
    { "SymbolsMissing", SEVERITY_WARNING, "A binary is stripped, or a JIT writes no perf map.",
      "Run a build that keeps its symbol table, or have the JIT write /tmp/perf-PID.map. "
      "addr2line names an offset from an unstripped copy." },
    { "SamplesLost", SEVERITY_WARNING, "Samples came faster than the sampler could read them.",
      "Lower the frequency, narrow the capture with the process option, or give the agent more "
      "CPU." },
    { "CpuTimeMissing", SEVERITY_WARNING,
      "The kernel counts more CPU time for the target than its samples stand for.",
      "Raise the frequency, so that shorter runs are sampled. Until then, read the shares as those "
      "of the sampled time only." },
    { "CpuTimeOverstated", SEVERITY_INFO,
      "The sampling clock runs on while a hypervisor or an interrupt has a thread's CPU.",
      "The shares are sound if the time was taken evenly. Read the total from quality.cpuSeconds, "
      "and if the job is slow, move it to a node whose CPUs are not shared." },
    { "SegmentsMissing", SEVERITY_WARNING, "Part of the recording never arrived.",
      "The rest of the report is sound. Look for failed uploads in the agent's and the "
      "controller's logs." },
    { "SegmentsDamaged", SEVERITY_WARNING, "Part of the recording cannot be read.",
      "The rest of the report is sound. If the raw folder is a copy, copy it again and rerun "
      "podprof convert." },
    { "SegmentsMixed", SEVERITY_WARNING,
      "The folder holds segments of more than one capture, and the report adds them up.",
      "Give each capture a folder of its own, and convert again." },
    { "CaptureTruncated", SEVERITY_WARNING, "The recorder was ended before it could finish.",
      "The report covers what arrived. If the pod was being deleted, give it a longer "
      "terminationGracePeriodSeconds." },
    { "StretchIncomplete", SEVERITY_WARNING, "The recording covers only part of the stretch.",
      "The report is sound for the rest. If the job ran then, read the findings of its watch's "
      "Capture, and check that podprof.dev/keep reaches that far back." },
    { "StretchNotRecorded", SEVERITY_ERROR, "No recording has any of the stretch.",
      "Check the times and the name. Only a pod with podprof.dev/watch, or one in a capture, is "
      "recorded, and podprof.dev/keep says for how long that is kept." },
    { "ContextDamaged", SEVERITY_WARNING, "The description of the capture cannot be read.",
      "The samples are sound. Restore or remove context.json and rerun podprof convert." },
    { "DetailReduced", SEVERITY_INFO, "The capture has more distinct stacks than a report holds.",
      "Take a shorter capture, or narrow it with the process option, to see every stack." },
    { 0 },
};
