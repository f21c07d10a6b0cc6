#include "controller/conversion/outcome.h"

#include "base/clock.h"
#include "base/redact.h"
#include "controller/conversion/late_files.h"
#include "controller/regressions.h"
#include "controller/status.h"
#include "conversion/slices_table.h"
#include "diagnose/finding.h"
#include "report/report.h"

#include <ctype.h>

#define MAX_NAME_LENGTH 200
#define MAX_CODE_LENGTH 64
#define MAX_VERDICT_LENGTH 1000
#define MAX_RESULT_BYTES (300 << 10)
#define MAX_CONVERTER_DEATHS 3
#define PATIENCE_MS HOUR_MS
/* A Job may run for hours before the store's first fault. */
#define JOB_PATIENCE_MS DAY_MS

/* It becomes a column and an Event's reason. */
static const char *first_cause(struct status *status, const json_t *summary)
{
    const char *code = json_text_at(json_array_get(json_at(summary, "causes"), 0), "code");
    size_t length = 0;
    while (code && isalnum((unsigned char)code[length]))
        length++;
    return length > 0 && length <= MAX_CODE_LENGTH && !code[length] ? status_text(status, code)
                                                                    : NULL;
}

static void take_headline(struct status *status, const json_t *summary)
{
    json_auto_t *shown = json_object();
    const char *key;
    json_t *value;
    json_object_foreach(json_at(summary, "headline"), key, value) {
        const char *name = json_string_value(value);
        AUTO_FREE char *shortened = name ? redact_for_display(name, MAX_NAME_LENGTH) : NULL;
        json_object_set_new(shown, key, shortened ? json_text(shortened) : json_incref(value));
    }
    status_part_from_json(status, STATUS_PART(headline), shown);
    struct status_headline *headline = &status->headline;
    headline->cause = first_cause(status, summary);
    /* A GPU's trace has samples of the CPU only on request, and 0 would read as an empty report. */
    headline->samples.is_set = headline->samples.value || !headline->kernels.is_set;
    headline->top_function_percent.is_set &= headline->samples.is_set;
}

/* The converter is not trusted to keep a status small. */
static json_t *merged_result(struct status *status, json_t *value, json_type type)
{
    return value && json_typeof(value) == type &&
                   json_dumpb(value, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY) <= MAX_RESULT_BYTES
               ? status_json(status, json_incref(value))
               : NULL;
}

void outcome_of_report(struct conversion_task *task, const json_t *summary)
{
    struct status *status = &task->status;
    task_end_wait(task);
    status->findings = status_json(status, json_array());
    findings_merge(status->findings, json_at(summary, "findings"));
    if (json_find(status->findings, "code", "SegmentsMissing") ||
        json_find(status->findings, "code", "CaptureTruncated"))
        late_files_explain_gaps(status);
    AUTO_FREE char *url = store_url(task->controller->store, task->folder);
    status->report = json_string_value(status_json(status, json_textf("%s/", url)));
    status->partial = json_true_at(summary, "partial");
    take_headline(status, summary);
    if (status->of_set) {
        status->verdict =
            json_string_value(merged_result(status, json_at(summary, "verdict"), JSON_STRING));
        status->straggler = merged_result(status, json_at(summary, "straggler"), JSON_OBJECT);
        regressions_take(status, summary);
        status->dump = merged_result(status, json_at(summary, "dump"), JSON_OBJECT);
    } else if (json_text_at(summary, "verdict")) {
        AUTO_FREE char *verdict =
            redact_for_display(json_text_at(summary, "verdict"), MAX_VERDICT_LENGTH);
        status->verdict = json_string_value(status_json(status, json_text(verdict)));
    }
    bool useless = !status->headline.samples.value && !status->headline.kernels.value &&
                   findings_have_error(status->findings);
    status_end(status, useless ? STAGE_FAILED : STAGE_SUCCEEDED, clock_wall_ms());
}

/* With no slice there is no report to make, and the recorder's findings say why. */
int outcome_explain_empty(struct conversion_task *task, struct error *err)
{
    if (task->profiler->raw_form == RAW_SEGMENTS)
        return error_set(err, ERROR_EMPTY, "no segment reached the store");
    const struct slices_rules *rules = slices_rules_of(task->profiler, err);
    if (!rules)
        return -1;
    AUTO_FREE char *name = xasprintf(REPORT_RAW_FOLDER "/%s", rules->description);
    json_auto_t *description = NULL;
    if (task_read(task, name, &description, err) < 0 && err->kind != ERROR_NOT_FOUND &&
        err->kind != ERROR_CORRUPT && err->kind != ERROR_TOO_LARGE)
        return -1;
    json_t *findings = task->status.findings;
    findings_merge(findings, json_at(description, "findings"));
    if (!findings_have_error(findings))
        findings_add(findings, "NothingRecorded", "no %s slice reached the store",
                     task->profiler->name);
    return error_set(err, ERROR_EMPTY, "no slice reached the store");
}

static bool is_final(const struct conversion_task *task, const struct error *err)
{
    int64_t patience_ms = task_is_for_job(task) ? JOB_PATIENCE_MS : PATIENCE_MS;
    return err->kind == ERROR_CORRUPT || err->kind == ERROR_EMPTY || err->kind == ERROR_TOO_LARGE ||
           (task->is_store_blameless &&
            (err->kind == ERROR_INVALID || err->kind == ERROR_UNSUPPORTED)) ||
           task->status.converter_deaths >= MAX_CONVERTER_DEATHS ||
           task_spent_ms(task) >= patience_ms;
}

static void explain_failure(struct conversion_task *task, const struct error *err)
{
    json_t *findings = task->status.findings;
    AUTO_FREE char *url = store_url(task->controller->store, task->folder);
    if (!task->profiler)
        findings_add(findings, "MergeFailed", "%s", err->message);
    else if (err->kind == ERROR_EMPTY)
        late_files_explain_gaps(&task->status);
    else if (task->profiler->raw_form == RAW_SLICES)
        findings_add(findings, "ImportFailed",
                     "%s; the raw stream is in %s/" REPORT_RAW_FOLDER
                     ", for podprof convert FOLDER -o DIR",
                     err->message, url);
    else
        findings_add(findings, "ConversionFailed",
                     "%s; the raw segments are in %s/" REPORT_RAW_FOLDER, err->message, url);
    if (!findings_have_error(findings) && !json_find(findings, "severity", SEVERITY_WARNING))
        findings_add(findings, "ExitedBeforeCapture",
                     "the workload ended before its first segment");
}

bool outcome_of_failure(struct conversion_task *task, const struct error *err)
{
    struct status *status = &task->status;
    task_end_wait(task);
    status->converter_deaths += err->kind == ERROR_CRASHED;
    if (is_final(task, err)) {
        task_say_waiting(task, "");
        explain_failure(task, err);
        status_end(status, STAGE_FAILED, clock_wall_ms());
        return false;
    }
    if (!task->is_store_blameless && err->kind != ERROR_CONFLICT &&
        !json_find(status->findings, "code", "StoreUnavailable"))
        findings_add(status->findings, "StoreUnavailable", "%s", err->message);
    return true;
}
