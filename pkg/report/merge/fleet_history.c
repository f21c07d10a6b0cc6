#include "report/merge/fleet_history.h"

#include "base/clock.h"
#include "base/text.h"
#include "diagnose/finding.h"
#include "report/formats.h"
#include "report/merge/fleet_pods.h"
#include "report/merge/input.h"
#include "report/report.h"
#include "report/weight.h"

#include <string.h>

enum {
    MAX_FUNCTIONS = 60,
    MAX_WORKLOADS = 2 * MERGE_MAX_MEMBERS,
    /* Both stay below what input_json reads. */
    MAX_FILE_SIZE = 12 << 20,
    MAX_VALUES = 380000,
    VALUES_OF_RUN = 32,
    VALUES_OF_FUNCTION = 4,
};

static json_t *number_at(const json_t *value)
{
    return json_is_number(value) ? json_real(input_number(value, 1e18)) : NULL;
}

/* Copies only what has the expected type and size, since the file may be anything. */
static json_t *run_of(const json_t *workload, int64_t start_ms)
{
    json_t *functions = json_array(), *images = json_array(), *regressed = json_array();
    for (size_t i = 0; i < MAX_FUNCTIONS; i++) {
        const json_t *function = json_array_get(json_at(workload, "functions"), i);
        if (json_text_at(function, "name"))
            json_array_append_new(functions,
                                  json_pack("{sO sf}", "name", json_at(function, "name"), "percent",
                                            input_number(json_at(function, "percent"), 100)));
    }
    for (size_t i = 0; i < FLEET_MAX_IMAGES; i++)
        json_array_append_new(images, fleet_image(json_array_get(json_at(workload, "images"), i)));
    json_t *run =
        json_pack("{ss* so so so s{s{so*} s{so*}}}", "start",
                  start_ms > 0 ? clock_format(start_ms, 3).text : NULL, "functions", functions,
                  "images", images, "regressed", regressed, "use", USE_CPU, "perPod",
                  number_at(json_at(workload, "use", USE_CPU, "perPod")), USE_MEMORY, "perPod",
                  number_at(json_at(workload, "use", USE_MEMORY, "perPod")));
    const char *const figures[] = { "samples", "busyPerPod", "bytesPerPod",
                                    "unlistedBelowPercent" };
    for (size_t i = 0; i < ARRAY_LENGTH(figures); i++)
        json_object_set_new(run, figures[i], number_at(json_at(workload, figures[i])));
    return run;
}

static void note_regressed(json_t *run, json_t *name)
{
    if (json_is_string(name) && json_array_size(json_at(run, "regressed")) < MAX_FUNCTIONS)
        json_array_append(json_at(run, "regressed"), name);
}

static bool is_same_run(const json_t *a, const json_t *b)
{
    return json_time_at(a, "start") == json_time_at(b, "start") &&
           json_equal(json_at(a, "functions"), json_at(b, "functions"));
}

/* Several reports may know the same run, and it must count once. */
static void add_runs(json_t *history, const char *name, const json_t *runs)
{
    if (!json_at(history, name) && json_object_size(history) < MAX_WORKLOADS)
        json_object_set_new(history, name, json_array());
    json_t *all = json_at(history, name);
    json_auto_t *known = json_copy(all);
    size_t index;
    json_t *run;
    json_array_foreach(runs, index, run) {
        bool is_known = false;
        for (size_t i = 0; i < json_array_size(known); i++)
            is_known |= is_same_run(json_array_get(known, i), run);
        size_t at = json_array_size(all);
        while (at > 0 &&
               json_time_at(json_array_get(all, at - 1), "start") < json_time_at(run, "start"))
            at--;
        if (!is_known)
            json_array_insert(all, at, run);
        json_array_remove(all, FLEET_HISTORY_RUNS);
    }
}

static json_t *runs_named(json_t *by_workload, const char *name)
{
    if (!json_at(by_workload, name))
        json_object_set_new(by_workload, name, json_array());
    return json_at(by_workload, name);
}

static void take_own_runs(json_t *by_workload, const json_t *summary)
{
    size_t index;
    json_t *item;
    json_array_foreach(json_at(summary, "workloads"), index, item) {
        const char *name = json_text_at(item, "name");
        if (name && index < MAX_WORKLOADS && json_number_value(json_at(item, "samples")) >= 1)
            json_array_append_new(runs_named(by_workload, name),
                                  run_of(item, json_time_at(summary, "window", "start")));
    }
    json_array_foreach(json_at(summary, "regressions"), index, item)
        note_regressed(json_array_get(json_at(by_workload, json_text_at(item, "workload")), 0),
                       json_at(item, "name"));
}

static void take_earlier_runs(json_t *by_workload, const json_t *file)
{
    const char *name;
    json_t *runs;
    json_object_foreach(json_at(file, "workloads"), name, runs)
        for (size_t i = 0; i < FLEET_HISTORY_RUNS; i++) {
            const json_t *stored = json_array_get(runs, i);
            if (json_number_value(json_at(stored, "samples")) < 1 ||
                json_object_size(by_workload) > MAX_WORKLOADS)
                continue;
            json_t *run = run_of(stored, json_time_at(stored, "start"));
            for (size_t at = 0; at < json_array_size(json_at(stored, "regressed")); at++)
                note_regressed(run, json_array_get(json_at(stored, "regressed"), at));
            json_array_append_new(runs_named(by_workload, name), run);
        }
}

static bool read_report(struct recording *recording, const char *folder, json_t *history)
{
    json_auto_t *summary = NULL;
    json_auto_t *file = NULL;
    struct error why;
    if (input_json(folder, REPORT_SUMMARY, &summary, &why) < 0) {
        findings_add(recording->findings, "PreviousRunUnreadable",
                     "An earlier run is left out: %s.", why.message);
        return false;
    }
    if (!json_is_array(json_at(summary, "workloads")) ||
        !text_equal(json_text_at(summary, "profiler"), recording->whole.profiler) ||
        weight_of_summary(summary) != recording->whole.weight) {
        findings_add(recording->findings, "PreviousRunUnreadable",
                     "An earlier run's report is not of a fleet with the same profiler.");
        return false;
    }
    /* A report of an earlier release has none. */
    if (input_json(folder, REPORT_HISTORY, &file, &why) < 0 && why.kind != ERROR_NOT_FOUND)
        findings_add(recording->findings, "PreviousRunUnreadable",
                     "The runs before an earlier one are left out: %s.", why.message);
    json_auto_t *by_workload = json_object();
    take_own_runs(by_workload, summary);
    take_earlier_runs(by_workload, file);
    const char *name;
    json_t *runs;
    json_object_foreach(by_workload, name, runs)
        add_runs(history, name, runs);
    return true;
}

json_t *fleet_history_read(struct pool *pool)
{
    json_auto_t *history = json_object();
    bool has_any = false;
    for (size_t i = pool->job->previous_count; i-- > 0;)
        has_any |= read_report(&pool->recording, pool->job->previous[i], history);
    return has_any ? TAKE(history) : NULL;
}

/* If not all fit, each workload keeps its newest runs, and those sampled longest ago go first. */
static json_t *what_fits(json_t *history)
{
    json_t *kept = json_object();
    size_t size = 0, values = 0;
    for (size_t age = 0; age < FLEET_HISTORY_RUNS; age++) {
        const char *name;
        json_t *runs;
        json_object_foreach(history, name, runs) {
            json_t *run = json_array_get(runs, age);
            if (!run)
                continue;
            AUTO_FREE char *text = json_dumps(run, JSON_COMPACT | REPORT_JSON_REALS);
            size += strlen(text) + 2 * strlen(name);
            values += VALUES_OF_RUN + json_array_size(json_at(run, "regressed")) +
                      VALUES_OF_FUNCTION * json_array_size(json_at(run, "functions"));
            if (size > MAX_FILE_SIZE || values > MAX_VALUES)
                return kept;
            json_array_append(runs_named(kept, name), run);
        }
    }
    return kept;
}

int fleet_history_write(json_t *history, const char *folder, json_t *files, struct error *err)
{
    json_auto_t *file = json_pack("{si so}", "formatVersion", REPORT_FORMAT_VERSION, "workloads",
                                  what_fits(history));
    AUTO_FREE char *text = json_dumps(file, JSON_COMPACT | REPORT_JSON_REALS);
    AUTO_FREE char *path = xasprintf("%s/" REPORT_HISTORY, folder);
    AUTO(output_free) struct output output = { 0 };
    if (output_open(&output, path, err) < 0)
        return -1;
    buffer_printf(&output.pending, "%s\n", text);
    return output_finish(&output, files, err);
}
