#include "controller/metrics.h"

#include "api/capture_set.h"
#include "api/status.h"
#include "api/watch.h"
#include "base/clock.h"
#include "base/text.h"
#include "diagnose/finding.h"

#include <inttypes.h>
#include <pthread.h>

#define BOUNDS 11
#define MAX_REGRESSED_WORKLOADS 1000

enum latency {
    LATENCY_ADMISSION,
    LATENCY_START,
    LATENCY_REPORT,
    LATENCIES,
};

static const struct latency_row {
    const char *name;
    const char *help;
    double bounds_s[BOUNDS];
} latency_rows[LATENCIES] = {
    { "podprof_admission_duration_seconds",
      "From an admission request's headers to its answer.",
      { 0.00025, 0.0005, 0.00075, 0.001, 0.0015, 0.002, 0.005, 0.01, 0.05, 0.25, 1 } },
    { "podprof_capture_start_seconds",
      "From a Capture's creation to its window's opening, with its delay and any wait.",
      { 1, 2, 3, 5, 10, 30, 60, 300, 900, 3600, 21600 } },
    { "podprof_report_duration_seconds",
      "From a window's end to its report being in the store.",
      { 0.25, 0.5, 1, 2, 3, 5, 10, 30, 120, 600, 3600 } },
};

struct histogram {
    uint64_t counts[BOUNDS + 1];
    double sum_s;
};

struct metrics {
    pthread_mutex_t lock;
    struct histogram latencies[LATENCIES];
    /* Counts by the value of their one label. */
    json_t *captures;
    json_t *sets;
    json_t *findings;
    json_t *regressions; /* by the text of their labels */
    atomic_uint_fast64_t received_bytes;
};

static json_t *no_outcomes(void)
{
    return json_pack("{si si si}", "succeeded", 0, "partial", 0, "failed", 0);
}

struct metrics *metrics_new(void)
{
    struct metrics *metrics = xcalloc(1, sizeof *metrics);
    pthread_mutex_init(&metrics->lock, NULL);
    metrics->captures = no_outcomes();
    metrics->sets = no_outcomes();
    metrics->findings = json_object();
    metrics->regressions = json_object();
    return metrics;
}

void metrics_free(struct metrics *metrics)
{
    if (!metrics)
        return;
    json_decref(metrics->captures);
    json_decref(metrics->sets);
    json_decref(metrics->findings);
    json_decref(metrics->regressions);
    pthread_mutex_destroy(&metrics->lock);
    free(metrics);
}

static void observe(struct metrics *metrics, enum latency latency, double seconds)
{
    size_t bucket = 0;
    while (bucket < BOUNDS && seconds > latency_rows[latency].bounds_s[bucket])
        bucket++;
    metrics->latencies[latency].counts[bucket]++;
    metrics->latencies[latency].sum_s += seconds > 0 ? seconds : 0;
}

void metrics_note_admission(struct metrics *metrics, int64_t duration_ns)
{
    pthread_mutex_lock(&metrics->lock);
    observe(metrics, LATENCY_ADMISSION, (double)duration_ns / SECOND_NS);
    pthread_mutex_unlock(&metrics->lock);
}

static void count(json_t *counts, const char *label)
{
    json_object_set_new(counts, label, json_integer(json_integer_at(counts, label) + 1));
}

static void note_capture(struct metrics *metrics, const json_t *capture)
{
    struct status status = status_of(capture);
    size_t index;
    json_t *finding;
    json_array_foreach(status.findings, index, finding) {
        /* An agent can make up codes. */
        const char *code = json_text_at(finding, "code");
        count(metrics->findings, code && finding_rule(code) ? code : "Other");
    }
    int64_t created_ms = json_time_at(capture, "metadata", "creationTimestamp");
    int64_t started_ms = status.recording.started_ms;
    int64_t ended_ms = status.recording.ended_ms;
    if (started_ms)
        observe(metrics, LATENCY_START, (double)(started_ms - created_ms) / SECOND_MS);
    if (ended_ms && status.report)
        observe(metrics, LATENCY_REPORT, (double)(clock_wall_ms() - ended_ms) / SECOND_MS);
}

/* Workloads come and go, so the oldest series makes room. */
static void note_regressions(json_t *counts, const json_t *set)
{
    size_t index;
    json_t *regression;
    json_array_foreach(status_of(set).regressions, index, regression) {
        AUTO_FREE char *labels =
            xasprintf("namespace=\"%s\",workload=\"%s\"", json_text_at(regression, "namespace"),
                      json_text_at(regression, "workload"));
        count(counts, labels);
        if (json_object_size(counts) > MAX_REGRESSED_WORKLOADS)
            json_object_del(counts, json_object_iter_key(json_object_iter(counts)));
    }
}

static void print_regressions(struct buffer *out, json_t *counts)
{
    metrics_print_heading(out, "podprof_regressions_total", "counter",
                          "Runs of schedules in which a workload newly regressed.");
    const char *labels;
    json_t *number;
    json_object_foreach(counts, labels, number)
        buffer_printf(out, "podprof_regressions_total{%s} %lld\n", labels,
                      json_integer_value(number));
}

void metrics_note_phase(struct metrics *metrics, const json_t *object)
{
    if (!capture_has_ended(object) || capture_is_watch(object))
        return;
    bool is_set = text_equal(json_text_at(object, "kind"), SET_KIND);
    const char *outcome = status_of(object).partial ? "partial" : "succeeded";
    pthread_mutex_lock(&metrics->lock);
    count(is_set ? metrics->sets : metrics->captures,
          capture_phase(object) == PHASE_FAILED ? "failed" : outcome);
    if (!is_set)
        note_capture(metrics, object);
    note_regressions(metrics->regressions, object);
    pthread_mutex_unlock(&metrics->lock);
}

atomic_uint_fast64_t *metrics_received_bytes(struct metrics *metrics)
{
    return &metrics->received_bytes;
}

void metrics_print_heading(struct buffer *out, const char *name, const char *type, const char *help)
{
    buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void metrics_print_label_value(struct buffer *out, const char *value)
{
    buffer_append_text(out, "\"");
    for (const char *at = value; *at; at++) {
        if (*at == '"' || *at == '\\' || *at == '\n')
            buffer_append_text(out, "\\");
        buffer_append(out, *at == '\n' ? "n" : at, 1);
    }
    buffer_append_text(out, "\"");
}

static void print_histogram(struct buffer *out, const struct latency_row *row,
                            const struct histogram *histogram)
{
    metrics_print_heading(out, row->name, "histogram", row->help);
    uint64_t total = 0;
    for (size_t bucket = 0; bucket < BOUNDS; bucket++) {
        total += histogram->counts[bucket];
        buffer_printf(out, "%s_bucket{le=\"%g\"} %" PRIu64 "\n", row->name, row->bounds_s[bucket],
                      total);
    }
    total += histogram->counts[BOUNDS];
    buffer_printf(out, "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n%s_sum %.6f\n%s_count %" PRIu64 "\n",
                  row->name, total, row->name, histogram->sum_s, row->name, total);
}

static void print_counts(struct buffer *out, const char *name, const char *help, const char *label,
                         json_t *counts)
{
    metrics_print_heading(out, name, "counter", help);
    const char *value;
    json_t *number;
    json_object_foreach(counts, value, number)
        buffer_printf(out, "%s{%s=\"%s\"} %lld\n", name, label, value, json_integer_value(number));
}

void metrics_print(struct metrics *metrics, struct buffer *out)
{
    pthread_mutex_lock(&metrics->lock);
    print_counts(out, "podprof_captures_total", "Captures that have ended.", "outcome",
                 metrics->captures);
    print_counts(out, "podprof_capture_sets_total", "CaptureSets that have ended.", "outcome",
                 metrics->sets);
    print_counts(out, "podprof_findings_total", "Findings of the Captures that have ended.", "code",
                 metrics->findings);
    print_regressions(out, metrics->regressions);
    for (size_t i = 0; i < LATENCIES; i++)
        print_histogram(out, &latency_rows[i], &metrics->latencies[i]);
    pthread_mutex_unlock(&metrics->lock);
    metrics_print_heading(out, "podprof_received_bytes_total", "counter",
                          "Raw data received from agents.");
    buffer_printf(out, "podprof_received_bytes_total %" PRIuFAST64 "\n",
                  atomic_load(&metrics->received_bytes));
}
