#include "report/merge/fleet_print.h"

#include "base/memory.h"
#include "profile/label.h"
#include "report/merge/fleet_pods.h"

enum {
    MAX_REGRESSIONS = 10,
    MAX_SENTENCES = 1200,
};

/* The verdict has the first. */
void fleet_print_regressions(const json_t *summary, FILE *to)
{
    const json_t *regressions = json_at(summary, "regressions");
    for (size_t i = 1; i < json_array_size(regressions) && i < MAX_REGRESSIONS; i++) {
        AUTO_FREE char *message =
            label_short(json_text_at(json_array_get(regressions, i), "message"), MAX_SENTENCES);
        fprintf(to, "Also: %s\n", message);
    }
    if (json_array_size(regressions) > MAX_REGRESSIONS)
        fprintf(to, "And %zu more regressions.\n", json_array_size(regressions) - MAX_REGRESSIONS);
}

/* A table tells an amount's unit by the end of its key. */
static json_t *use_row(const json_t *workload, const char *resource, const char *unit)
{
    json_t *row = json_copy(json_at(workload, "use", resource));
    const char *const amounts[] = { "perPod", "peak", "request", "limit" };
    for (size_t i = 0; i < ARRAY_LENGTH(amounts); i++) {
        AUTO_FREE char *key = xasprintf("%s%s", amounts[i], unit);
        json_object_set(row, key, json_at(row, amounts[i]));
    }
    json_object_set(row, "workload", json_at(workload, "name"));
    return row;
}

static bool is_regression(const json_t *summary, const json_t *grown)
{
    size_t index;
    json_t *regression;
    json_array_foreach(json_at(summary, "regressions"), index, regression)
        if (json_equal(json_at(regression, "workload"), json_at(grown, "workload")) &&
            json_equal(json_at(regression, "name"), json_at(grown, "name")))
            return true;
    return false;
}

json_t *fleet_tables(const json_t *summary)
{
    json_t *cpu = json_array(), *memory = json_array(), *causes = json_array();
    size_t index;
    json_t *item;
    json_array_foreach(json_at(summary, "workloads"), index, item) {
        json_array_append_new(cpu, use_row(item, USE_CPU, "Cores"));
        json_array_append_new(memory, use_row(item, USE_MEMORY, "Bytes"));
        for (size_t i = 0; i < json_array_size(json_at(item, "causes")); i++) {
            json_t *cause = json_copy(json_array_get(json_at(item, "causes"), i));
            json_object_set(cause, "workload", json_at(item, "name"));
            json_array_append_new(causes, cause);
        }
    }
    json_t *grown = json_array();
    json_array_foreach(json_at(summary, "grown"), index, item)
        if (!is_regression(summary, item))
            json_array_append(grown, item);
    json_t *tables = json_pack("{so so so so}", "cpuUse", cpu, "memoryUse", memory,
                               "workloadCauses", causes, "grown", grown);
    json_object_update_missing(tables, (json_t *)summary);
    return tables;
}
