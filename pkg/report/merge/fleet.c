/* One profile for each workload, with its causes, its use of resources and what regressed. */
#include "report/merge/kinds.h"

#include "base/text.h"
#include "report/formats.h"
#include "report/merge/costs.h"
#include "report/merge/fleet_growth.h"
#include "report/merge/fleet_history.h"
#include "report/merge/fleet_pods.h"
#include "report/merge/input.h"
#include "report/merge/words.h"
#include "report/weight.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum {
    /* The next run compares with the functions that are listed. All workloads share the first. */
    LISTED_FUNCTIONS = 6000,
    MOST_FOR_ONE = 60,
    /* These keep summary.json within what the controller and the next run read. */
    WORKLOADS_IN_DETAIL = 1000,
    CAUSES_IN_WORDS = 300,
    MAX_NAME = 160,
    MAX_NAME_IN_SENTENCE = 80,
};

/* What a GPU trace counts as, which is exact: one step more or less still makes a difference. */
#define TRACE_SAMPLES 10000

struct workload {
    const char *name;
    size_t pods;
    double window_s; /* of all its pods */
    double samples;
    struct costs costs; /* on the SUBJECT side */
    struct fleet_pods own;
};

struct fleet {
    struct pool *pool;
    bool of_bytes;
    size_t functions_each;
    json_t *history; /* or NULL */
    json_t *workloads;
    struct fleet_growth growth;
    size_t most_runs; /* that any workload is compared with */
};

static void count_segment(void *context, const struct profile *segment, double amount)
{
    struct workload *workload = context;
    costs_add_samples(&workload->costs, SUBJECT, segment, NULL, amount);
    for (size_t i = 0; i < profile_sample_count(segment); i++)
        workload->samples += profile_sample(segment, i)->weight;
}

static void add_member(struct pool *pool, struct workload *workload, struct member *member)
{
    double window_s = json_number_value(json_at(member->entry, "durationSeconds"));
    if (pool->of_gpus) {
        AUTO(costs_free) struct costs kernels = { 0 };
        struct error why;
        if (costs_add_kernels(&kernels, SUBJECT, member->folder, 1, &why) < 0 &&
            why.kind != ERROR_NOT_FOUND) {
            member_leave_out(member, "%s", why.message);
            return;
        }
        costs_add_all(&workload->costs, &kernels, SUBJECT, 1);
        workload->samples += kernels.keys.count > 0 ? TRACE_SAMPLES : 0;
    } else if (!pool_add(pool, member, (struct segment_reader){ count_segment, workload },
                         &window_s)) {
        return;
    }
    fleet_pods_add(&workload->own, member);
    workload->pods++;
    workload->window_s += window_s;
}

static double rounded(double value)
{
    return round(1000 * value) / 1000;
}

static json_t *describe_workload(const struct fleet *fleet, const struct workload *workload)
{
    const struct costs *costs = &workload->costs;
    double total = costs->total[SUBJECT];
    AUTO_FREE struct cost *rows = costs_ranked(costs);
    json_t *functions = json_array();
    size_t next = 0;
    for (; next < costs->keys.count && next < fleet->functions_each; next++) {
        json_auto_t *name = words_function_json(rows[next].name, MAX_NAME);
        double share = total > 0 ? rows[next].time[SUBJECT] / total : 0;
        /* Names that differ only in what was cut from them become one. */
        json_t *same = json_find(functions, "name", json_string_value(name));
        if (same)
            json_object_set_new(same, "percent",
                                summary_percent(share + fleet_share_at(same, "percent"), 1));
        else
            json_array_append_new(functions,
                                  json_pack("{sO ss so}", "name", name, "kind", rows[next].kind,
                                            "percent", summary_percent(share, 1)));
    }
    json_t *entry =
        json_pack("{ss sI sI}", "name", workload->name, "pods", (json_int_t)workload->pods,
                  "samples", (json_int_t)fmin(workload->samples, 1e18));
    json_object_update_new(
        entry, fleet->of_bytes
                   ? json_pack("{sI sI}", "bytes", (json_int_t)fmin(total, 1e18), "bytesPerPod",
                               (json_int_t)fmin(total / (double)workload->pods, 1e18))
                   : json_pack("{sf sf}", "seconds", rounded(total), "busyPerPod",
                               workload->window_s > 0 ? rounded(total / workload->window_s) : 0));
    fleet_pods_describe(&workload->own, entry);
    json_object_set_new(entry, "functions", functions);
    json_object_set_new(
        entry, "unlistedBelowPercent",
        summary_percent(next < costs->keys.count ? rows[next].time[SUBJECT] : 0, total));
    return entry;
}

static double amount_of(const json_t *workload)
{
    return json_number_value(json_at(workload, json_at(workload, "bytes") ? "bytes" : "seconds"));
}

/* Takes the members of one workload from the start of the list, and returns how many there are. */
static size_t add_workload(struct fleet *fleet, struct member *members, size_t count)
{
    struct workload workload = { .name = members[0].workload };
    size_t taken = 0;
    for (; taken < count && text_equal(members[taken].workload, workload.name); taken++)
        if (members[taken].folder)
            add_member(fleet->pool, &workload, &members[taken]);
    if (workload.pods > 0) {
        json_t *entry = describe_workload(fleet, &workload);
        const json_t *runs = json_at(fleet->history, workload.name);
        if (workload.samples >= 1 && json_array_size(runs) > 0) {
            fleet_growth_add(&fleet->growth, entry, runs);
            fleet->most_runs = MAX(fleet->most_runs, json_array_size(runs));
        }
        fleet_insert_by(fleet->workloads, entry, amount_of);
    }
    costs_free(&workload.costs);
    fleet_pods_free(&workload.own);
    return taken;
}

static void limit_detail(json_t *workloads)
{
    size_t index, causes = 0;
    json_t *workload;
    json_array_foreach(workloads, index, workload) {
        if (index >= WORKLOADS_IN_DETAIL) {
            json_object_del(workload, "images");
            json_object_del(workload, "use");
            json_object_del(workload, "causes");
        }
        for (size_t i = 0; i < json_array_size(json_at(workload, "causes")); i++)
            if (++causes > CAUSES_IN_WORDS) {
                json_object_del(json_array_get(json_at(workload, "causes"), i), "message");
                json_object_del(json_array_get(json_at(workload, "causes"), i), "remedy");
            }
    }
}

static void tell_growth(const struct fleet *fleet, struct buffer *text)
{
    const json_t *regressions = fleet->growth.regressions;
    size_t count = json_array_size(regressions);
    if (count > 0) {
        buffer_printf(text, " %zu regression%s. %s", count, PLURAL(count),
                      json_text_at(json_array_get(regressions, 0), "message"));
        return;
    }
    const json_t *grown = json_array_get(fleet->growth.grown, 0);
    const json_t *top =
        grown ?: json_array_get(json_at(json_array_get(fleet->workloads, 0), "functions"), 0);
    AUTO_FREE char *name = words_function(json_text_at(top, "name"), MAX_NAME_IN_SENTENCE);
    const char *since = fleet->most_runs > 1 ? "earlier runs" : "last run";
    if (grown)
        buffer_printf(text, " Since the %s, %s grew most: from %.0f%% to %.0f%% of %s.", since,
                      name, 100 * fleet_share_at(grown, "previousPercent"),
                      100 * fleet_share_at(grown, "percent"), json_text_at(grown, "workload"));
    else if (top)
        buffer_printf(text, " Its top function is %s at %.0f%%.", name,
                      100 * fleet_share_at(top, "percent"));
    if (!grown && fleet->most_runs > 0)
        buffer_printf(text, " No function grew since the %s.", since);
    else if (!grown && fleet->history)
        buffer_append_text(text, " No earlier run has samples of these workloads.");
}

static void tell_causes(const json_t *workloads, struct buffer *text)
{
    const json_t *first = NULL;
    size_t index, count = 0;
    json_t *workload;
    json_array_foreach(workloads, index, workload)
        if (json_array_size(json_at(workload, "causes")) > 0 && count++ == 0)
            first = workload;
    if (!first)
        return;
    buffer_printf(text, " %s has the cause %s", json_text_at(first, "name"),
                  json_text_at(json_array_get(json_at(first, "causes"), 0), "code"));
    if (count > 1)
        buffer_printf(text, ", and %zu more workload%s", count - 1,
                      count > 2 ? "s have causes" : " has a cause");
    buffer_append_text(text, ".");
}

static json_t *judge(const struct fleet *fleet)
{
    AUTO_BUFFER struct buffer text = { 0 };
    size_t count = json_array_size(fleet->workloads), pods = 0;
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        pods += (size_t)json_integer_at(json_array_get(fleet->workloads, i), "pods");
        total += amount_of(json_array_get(fleet->workloads, i));
    }
    buffer_printf(&text, "%zu pod%s of %zu workload%s", pods, PLURAL(pods), count, PLURAL(count));
    const json_t *busiest = json_array_get(fleet->workloads, 0);
    if (total == 0)
        buffer_append_text(&text, " gave no samples.");
    else if (count > 1)
        buffer_printf(&text, "; %s has the most %s, at %.0f%%.", json_text_at(busiest, "name"),
                      weight_describe(fleet->pool->recording.whole.weight)->noun,
                      100 * amount_of(busiest) / total);
    else
        buffer_printf(&text, ", %s.", json_text_at(busiest, "name"));
    tell_growth(fleet, &text);
    tell_causes(fleet->workloads, &text);
    return json_text(text.data);
}

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    int order = strcmp(a->workload, b->workload);
    return order ? order : strcmp(a->pod, b->pod);
}

void fleet_merge(struct pool *pool, json_t *fields)
{
    struct job *job = pool->job;
    pool->by_workload = true;
    qsort(job->members, job->member_count, sizeof *job->members, compare_members);
    size_t workloads = 1;
    for (size_t i = 1; i < job->member_count; i++)
        workloads += !text_equal(job->members[i].workload, job->members[i - 1].workload);
    size_t each = LISTED_FUNCTIONS / workloads + 1;
    struct fleet fleet = {
        .pool = pool,
        .of_bytes = !pool->of_gpus && pool->recording.whole.weight == WEIGHT_BYTES,
        .functions_each = each < MOST_FOR_ONE ? each : MOST_FOR_ONE,
        .workloads = json_array(),
        .history = fleet_history_read(pool),
        .growth = { pool->recording.whole.weight, pool->of_gpus, json_array(), json_array() },
    };
    for (size_t next = 0; next < job->member_count;)
        next += add_workload(&fleet, job->members + next, job->member_count - next);
    json_object_set_new(fields, "verdict", judge(&fleet));
    json_object_set_new(fields, "regressions", fleet.growth.regressions);
    json_object_set_new(fields, "grown", fleet.growth.grown);
    limit_detail(fleet.workloads);
    json_object_set_new(fields, "workloads", fleet.workloads);
    pool->history = fleet.history ?: json_object();
}
