#include "profilers/nsys/assess.h"

#include "base/clock.h"
#include "base/text.h"
#include "diagnose/evidence.h"
#include "diagnose/finding.h"

#include <inttypes.h>
#include <string.h>

static void note_diagnostic(void *evidence, const struct export_row *row)
{
    evidence_add_line(evidence, export_text(row, 0));
}

static void note_level(void *evidence, const struct export_row *row)
{
    AUTO_FREE char *line = xasprintf("Paranoid Level = %.2s", export_text(row, 0));
    evidence_add_line(evidence, line);
}

/* The exporter is no older than the nsys that recorded, so if it is too old, that was too. */
static void conclude(struct evidence *evidence, struct recording *recording)
{
    const char *driver = json_text_at(recording->versions, "driver");
    const char *exporter = json_text_at(recording->versions, "exporter");
    AUTO_FREE char *line = xasprintf("Driver Version: %s, nsys version %s", driver ? driver : "",
                                     exporter ? exporter : "");
    evidence_add_line(evidence, line);
    size_t known = json_array_size(recording->findings);
    evidence_conclude(evidence, "nsys", recording->findings);
    /* Whatever nsys complained of, it went on. If that left nothing, EmptyCapture says so. */
    for (size_t i = known; i < json_array_size(recording->findings); i++) {
        json_t *finding = json_array_get(recording->findings, i);
        if (!text_equal(json_text_at(finding, "code"), "ExitedBeforeCapture"))
            json_object_set_new(finding, "severity", json_string(SEVERITY_WARNING));
    }
}

static void note_row(void *flag, const struct export_row *row)
{
    (void)row;
    *(bool *)flag = true;
}

static void note_version(void *context, const struct export_row *row)
{
    struct recording *recording = context;
    const char *name = export_text(row, 0), *value = export_text(row, 1);
    const char *key = text_equal(name, "NvDriverVersion") ? "driver" : "exporter";
    AUTO_FREE char *version = xstrndup(value, strspn(value, "0123456789."));
    if (*version && strlen(version) < 32)
        json_object_set_new(recording->versions, key, json_string(version));
}

int assess_export(struct assessment *assessment, struct export *export, struct recording *recording,
                  struct error *err)
{
    AUTO_EVIDENCE struct evidence *evidence = evidence_new(true);
    const struct {
        struct export_query query;
        export_visit *visit;
        void *context;
    } sources[] = {
        { { "DIAGNOSTIC_EVENT", { "text" }, "severity >= 2" }, note_diagnostic, evidence },
        { { "TARGET_INFO_SYSTEM_ENV", { "value" }, "name = 'LinuxParanoidLevel'" },
          note_level,
          evidence },
        { { "TARGET_INFO_GPU", { "?id" } }, note_row, &assessment->has_gpu },
        { { "META_DATA_CAPTURE",
            { "name" },
            "name LIKE '%:COLLECT_CUDA_TRACE' AND value = 'true' OR "
            "name = 'CAPTURE_EVENT_TYPE' AND value = 'Cuda'" },
          note_row,
          &assessment->traced_cuda },
        { { "DIAGNOSTIC_EVENT", { "text" }, "text LIKE 'No CUDA events collected%'" },
          note_row,
          &assessment->traced_cuda },
        { { "DIAGNOSTIC_EVENT", { "text" }, "text LIKE '%cuda is not available%'" },
          note_row,
          &assessment->sought_gpu },
        { { "TARGET_INFO_SYSTEM_ENV", { "name", "value" }, "name = 'NvDriverVersion'" },
          note_version,
          recording },
        { { "META_DATA_EXPORT", { "name", "value" }, "name = 'EXPORT_PRODUCT_VERSION'" },
          note_version,
          recording },
        { { "EXPORT_META_DATA", { "name", "value" }, "name = 'EXPORT_PRODUCT_VERSION'" },
          note_version,
          recording },
    };
    for (size_t i = 0; i < ARRAY_LENGTH(sources); i++)
        if (export_scan(export, &sources[i].query, sources[i].visit, sources[i].context, err) < 0)
            return -1;
    conclude(evidence, recording);
    return 0;
}

bool assess_is_partial(const struct recording *recording)
{
    bool broke_off =
        text_equal(recording->whole.end_reason, END_FAILED) && recording->segments_read > 0;
    return recording->said_partial || recording->missing.count > 0 ||
           recording->damaged.count > 0 || broke_off;
}

static uint64_t count_calls(const struct analysis *analysis, const char *word)
{
    uint64_t count = 0;
    for (size_t i = 0; i < analysis->calls.keys.count; i++) {
        const struct total *call = &analysis->calls.rows[i];
        if (call->detail == CPU_CUDA_CALL &&
            strstr(catalog_name(&analysis->catalog, call->name), word))
            count += call->count;
    }
    return count;
}

static void check_gpu_activity(const struct assessment *assessment, const struct analysis *analysis,
                               json_t *findings)
{
    uint64_t calls = analysis->cpu_events[CPU_CUDA_CALL];
    uint64_t launches = count_calls(analysis, "Launch"),
             graphs = count_calls(analysis, "GraphLaunch");
    bool expected = calls > 0 || (assessment->has_gpu && assessment->traced_cuda);
    if (!expected && assessment->sought_gpu && assessment->traced_cuda)
        json_object_set_new(
            findings_add(findings, "NoGpuActivity", "The program looked for a GPU and saw none."),
            "remedy",
            json_string("Request a GPU for the container, and check CUDA_VISIBLE_DEVICES and that "
                        "its PyTorch is built for CUDA."));
    if (!expected || analysis->gpu_events[GPU_KERNEL] + analysis->gpu_events[GPU_GRAPH] > 0)
        return;
    json_t *finding =
        findings_add(findings, "NoGpuActivity",
                     "No kernel ran in %.2f s. There are %" PRIu64 " CUDA calls, of which "
                     "%" PRIu64 " launch work.",
                     analysis->window_ns / SECOND_NS, calls, launches);
    if (graphs > 0)
        json_object_set_new(
            finding, "remedy",
            json_string("The work is in CUDA graphs: add cuda-graphs to the trace option."));
    else if (launches > 0)
        json_object_set_new(
            finding, "remedy",
            json_string(
                "The launches were traced but not their kernels. Trace cuda-sw in place of cuda. "
                "On WSL2 or in a sandbox, set CuptiUseRawGpuTimestamps=false in nsys's "
                "configuration. A GPU in confidential mode cannot be traced."));
}

static void check_content(const struct assessment *assessment, const struct analysis *analysis,
                          struct recording *recording)
{
    uint64_t events = recording->tally.samples;
    for (size_t kind = 0; kind < ARRAY_LENGTH(analysis->cpu_events); kind++)
        events += analysis->cpu_events[kind];
    if (events == 0 && analysis->devices.count == 0)
        findings_add(recording->findings, "EmptyCapture",
                     "In %.2f s nsys traced no CUDA call, NVTX range, OS call or CPU sample.",
                     analysis->window_ns / SECOND_NS);
    check_gpu_activity(assessment, analysis, recording->findings);
}

static void check_gaps(const json_t *slices, json_t *findings)
{
    double total = 0, longest = 0;
    size_t index;
    json_t *slice;
    json_array_foreach(slices, index, slice) {
        double gap = json_number_value(json_at(slice, "gapBeforeSeconds"));
        total += gap;
        longest = gap > longest ? gap : longest;
    }
    if (total > 0)
        findings_add(findings, "GapsBetweenSlices",
                     "Between the %zu slices, %.2f s were not traced; the longest gap is %.2f s.",
                     json_array_size(slices), total, longest);
}

void assess_capture(const struct assessment *assessment, const struct analysis *analysis,
                    struct recording *recording)
{
    json_t *findings = recording->findings;
    bool explained = json_array_size(findings) > 0, has_slices = recording->segments_read > 0;
    size_t index;
    json_t *failure;
    json_array_foreach(assessment->failures, index, failure)
        json_object_set_new(failure, "severity",
                            json_string(has_slices ? SEVERITY_WARNING : SEVERITY_ERROR));
    findings_merge(findings, assessment->failures);
    if (recording->missing.count > 0) {
        AUTO_FREE char *which = number_runs_name(&recording->missing, "Slice");
        findings_add(findings, "SlicesMissing", "%s missing.", which);
    }
    if (recording->said_partial && has_slices && !explained && recording->missing.count == 0)
        findings_add(findings, "CaptureTruncated", "The recording was cut short after %.1f s.",
                     analysis->window_ns / SECOND_NS);
    if (has_slices)
        check_content(assessment, analysis, recording);
    else if (!findings_have_error(findings))
        findings_add(findings, "NothingRecorded", "The capture has no slice.");
    check_gaps(assessment->slices, findings);
    recording_assess_detail(recording);
    findings_merge(findings, NULL);
}
