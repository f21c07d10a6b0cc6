#include "report/merge/print.h"

#include "base/memory.h"
#include "base/text.h"
#include "report/merge.h"
#include "report/merge/fleet_print.h"
#include "report/merge/words.h"
#include "report/weight.h"

#include <string.h>

enum {
    MAX_ROWS = 10,
    MAX_COLUMNS = 8,
    MAX_CELL = 90,
};

static const struct table {
    const char *list;
    struct column {
        const char *heading, *key;
    } columns[MAX_COLUMNS];
} tables[] = {
    { "ranks",
      { { "Waits", "waitPercent" },
        { "Rank", "rank" },
        { "GPU", "gpu" },
        { "Pod", "pod" },
        { "Node", "node" } } },
    { "differences",
      { { "Straggler", "stragglerPercent" },
        { "Others", "othersPercent" },
        { "Function", "name" } } },
    { "sizes",
      { { "Memory", "bytes" }, { "Rank", "rank" }, { "Pod", "pod" }, { "Node", "node" } } },
    { "workloads",
      { { "Time", "seconds" },
        { "Memory", "bytes" },
        { "Pods", "pods" },
        { "Workload", "name" } } },
    { "workloadCauses",
      { { "Cause", "code" },
        { "Share", "percent" },
        { "Pods", "pods" },
        { "Workload", "workload" },
        { "Function", "function" } } },
    { "cpuUse",
      { { "Cores/pod", "perPodCores" },
        { "Peak", "peakCores" },
        { "Request", "requestCores" },
        { "Of request", "requestPercent" },
        { "Limit", "limitCores" },
        { "Of limit", "limitPercent" },
        { "Throttled", "throttledPercent" },
        { "Workload", "workload" } } },
    { "memoryUse",
      { { "Memory/pod", "perPodBytes" },
        { "Peak", "peakBytes" },
        { "Request", "requestBytes" },
        { "Of request", "requestPercent" },
        { "Limit", "limitBytes" },
        { "Of limit", "limitPercent" },
        { "Workload", "workload" } } },
    { "causeChanges",
      { { "Cause", "code" },
        { "Change", "change" },
        { "Before", "beforePercent" },
        { "After", "afterPercent" },
        { "Function", "function" } } },
    { "callers",
      { { "Change", "changePercent" },
        { "Before", "beforeSeconds" },
        { "After", "afterSeconds" },
        { "Before", "beforeBytes" },
        { "After", "afterBytes" },
        { "Your function", "name" },
        { "Mostly in", "callee" } } },
    { "changes",
      { { "Change", "changePercent" },
        { "Before", "beforeSeconds" },
        { "After", "afterSeconds" },
        { "Before", "beforeBytes" },
        { "After", "afterBytes" },
        { "Name", "name" },
        { "Mostly under", "caller" } } },
    { "grown",
      { { "Before", "previousPercent" },
        { "Now", "percent" },
        { "Workload", "workload" },
        { "Function", "name" } } },
};

static char *cell_text(const json_t *row, const struct column *column)
{
    const json_t *value = json_at(row, column->key);
    if (json_is_number(value) && strcasestr(column->key, "bytes"))
        return xstrdup(weight_format_bytes(json_number_value(value)).text);
    if (json_is_number(value) && strstr(column->key, "Cores"))
        return xasprintf("%.3f", json_number_value(value));
    if (json_is_integer(value))
        return xasprintf("%lld", json_integer_value(value));
    if (text_equal(column->key, "changePercent"))
        return xasprintf("%+.1f%%", json_real_value(value));
    if (json_is_real(value) && strcasestr(column->key, "seconds") && json_real_value(value) < 1)
        return xasprintf("%.4g ms", 1000 * json_real_value(value));
    if (json_is_real(value))
        return xasprintf(strcasestr(column->key, "percent") ? "%.1f%%" : "%.2f s",
                         json_real_value(value));
    return words_function(json_string_value(value), MAX_CELL);
}

/* The width of the longest text, negative if they go to the left; 0 if no row has the field. */
static int fill_column(const struct column *column, const json_t *rows, size_t shown, char **cells)
{
    int sign = 0;
    for (size_t row = 0; row < shown && sign == 0; row++) {
        const json_t *value = json_at(json_array_get(rows, row), column->key);
        sign = json_is_number(value) - json_is_string(value);
    }
    size_t width = 0;
    for (size_t row = 0; row <= shown && sign != 0; row++) {
        cells[row] =
            row ? cell_text(json_array_get(rows, row - 1), column) : xstrdup(column->heading);
        width = strlen(cells[row]) > width ? strlen(cells[row]) : width;
    }
    return sign * (int)width;
}

static void print_table(const struct table *table, const json_t *rows, FILE *to)
{
    size_t count = json_array_size(rows), shown = count < MAX_ROWS ? count : MAX_ROWS;
    char *cells[MAX_COLUMNS][MAX_ROWS + 1] = { 0 };
    int widths[MAX_COLUMNS] = { 0 };
    size_t columns = 0;
    for (size_t i = 0; i < MAX_COLUMNS && table->columns[i].key; i++)
        if ((widths[columns] = fill_column(&table->columns[i], rows, shown, cells[columns])))
            columns++;
    for (size_t row = 0; row <= shown; row++) {
        for (size_t column = 0; column < columns; column++) {
            fprintf(to, "%s  %*s", column ? "" : "\n", column + 1 < columns ? widths[column] : 0,
                    cells[column][row]);
            free(cells[column][row]);
        }
    }
    if (shown < count)
        fprintf(to, "\n  and %zu more", count - shown);
    fputs("\n", to);
}

void merge_print(const json_t *summary, FILE *to)
{
    fleet_print_regressions(summary, to);
    json_auto_t *lists = fleet_tables(summary);
    for (size_t i = 0; i < ARRAY_LENGTH(tables); i++)
        if (json_array_size(json_at(lists, tables[i].list)) > 0)
            print_table(&tables[i], json_at(lists, tables[i].list), to);
    if (json_at(summary, "dump")) {
        fputs("\n", to);
        report_print_dump(json_at(summary, "dump"), to);
    }
}
