#include "controller/incident/tally.h"

#include "base/clock.h"
#include "base/text.h"
#include "controller/metrics.h"

#include <inttypes.h>
#include <sys/param.h>

char *incident_tally_labels(const char *namespace_name, const char *workload)
{
    struct buffer labels = { 0 };
    buffer_append_text(&labels, "namespace=");
    metrics_print_label_value(&labels, namespace_name);
    buffer_append_text(&labels, ",workload=");
    metrics_print_label_value(&labels, workload);
    return buffer_take(&labels);
}

void incident_tally_update(struct incident_tally *tally, const struct watched_job *job)
{
    for (size_t kind = 0; kind < ALARM_KIND_COUNT; kind++)
        tally->kinds[kind].open = 0;
    for (size_t i = 0; i < job->incident_count; i++) {
        const struct incident *incident = &job->incidents[i];
        struct incident_counts *counts = &tally->kinds[incident->kind];
        counts->open += incident_is_open(incident);
        counts->latest_ms = MAX(counts->latest_ms, incident->at_ms);
    }
}

/* 0 if it has had none, and highest while one is open. */
static int64_t urgency(const struct incident_tally *tally)
{
    int64_t most = 0;
    for (size_t kind = 0; kind < ALARM_KIND_COUNT; kind++)
        most = MAX(most, tally->kinds[kind].open ? INT64_MAX : tally->kinds[kind].latest_ms);
    return most;
}

static int compare_urgency(const void *a, const void *b)
{
    int64_t first = urgency(*(const struct incident_tally *const *)a);
    int64_t second = urgency(*(const struct incident_tally *const *)b);
    return (first < second) - (first > second);
}

/* Jobs that have had the same name share a series. Returns the number of sums. */
static size_t add_up(const struct incident_tally **tallies, size_t count, char *other_labels,
                     struct incident_tally sums[static MAX_TALLIED_WORKLOADS + 1])
{
    size_t used = 0;
    for (size_t i = 0; i < count && urgency(tallies[i]); i++) {
        size_t at = 0;
        while (at < MIN(used, MAX_TALLIED_WORKLOADS) &&
               !text_equal(sums[at].labels, tallies[i]->labels))
            at++;
        used = MAX(used, at + 1);
        sums[at].labels = at < MAX_TALLIED_WORKLOADS ? tallies[i]->labels : other_labels;
        for (size_t kind = 0; kind < ALARM_KIND_COUNT; kind++) {
            struct incident_counts *sum = &sums[at].kinds[kind];
            sum->raised += tallies[i]->kinds[kind].raised;
            sum->open += tallies[i]->kinds[kind].open;
            sum->latest_ms = MAX(sum->latest_ms, tallies[i]->kinds[kind].latest_ms);
        }
    }
    return used;
}

void incident_tallies_print(const struct incident_tally **tallies, size_t count, struct buffer *out)
{
    static const struct {
        const char *name, *type, *help;
    } metrics[] = {
        { "podprof_incidents_total", "counter", "Incidents that this leader has raised." },
        { "podprof_incidents_open", "gauge", "Incidents that the job has not got over." },
        { "podprof_incident_timestamp_seconds", "gauge", "When the latest incident was noticed." },
    };
    qsort(tallies, count, sizeof(const struct incident_tally *), compare_urgency);
    AUTO_FREE char *other_labels = incident_tally_labels("_other", "_other");
    AUTO_FREE struct incident_tally *sums = xcalloc(MAX_TALLIED_WORKLOADS + 1, sizeof *sums);
    size_t used = add_up(tallies, count, other_labels, sums);
    for (size_t metric = 0; metric < ARRAY_LENGTH(metrics); metric++) {
        metrics_print_heading(out, metrics[metric].name, metrics[metric].type,
                              metrics[metric].help);
        for (const struct incident_tally *sum = sums; sum < sums + used; sum++) {
            for (enum alarm_kind kind = 0; kind < ALARM_KIND_COUNT; kind++) {
                const struct incident_counts *counts = &sum->kinds[kind];
                int64_t values[] = { counts->raised, counts->open, counts->latest_ms / SECOND_MS };
                if (counts->latest_ms)
                    buffer_printf(out, "%s{%s,kind=\"%s\"} %" PRId64 "\n", metrics[metric].name,
                                  sum->labels, alarm_kind_name(kind), values[metric]);
            }
        }
    }
}
