#include "gpu/stats_read.h"

#include "report/files.h"
#include "report/merge/input.h"

#include <math.h>
#include <string.h>

#define MAX_AMOUNT 9e18
#define MEGABYTE 1e6

struct read_table {
    struct stats_table table;
    size_t capacity;
    json_t *texts; /* what the rows point to */
};

static void read_table_free(struct read_table *read)
{
    free(read->table.rows);
    json_decref(read->texts);
}

/* Once a cell is no number, the line is NULL. */
static double next_number(char **line, double unit)
{
    char *cell = strsep(line, ","), *end = NULL;
    double number = cell ? strtod(cell, &end) : 0;
    if (!cell || end == cell || *end)
        *line = NULL;
    return fmin(fmax(number * unit, 0), MAX_AMOUNT);
}

/* A double has too few digits for a total, so it is read again. */
static int64_t next_amount(char **line, double unit)
{
    const char *cell = *line;
    double number = next_number(line, unit);
    return *line && unit == 1 ? strtoll(cell, NULL, 10) : llround(number);
}

static const char *keep(struct read_table *read, const char *text)
{
    json_t *copy = json_text(text);
    json_array_append_new(read->texts, copy);
    return json_string_value(copy);
}

static bool add_row(struct read_table *read, char *line)
{
    struct stats_table *table = &read->table;
    double unit = table->report->is_of_bytes ? MEGABYTE : 1;
    struct stats_row row = { .percent = table->report->is_of_bytes ? 0 : next_number(&line, 1) };
    row.total = next_amount(&line, unit);
    row.count = (uint64_t)next_number(&line, 1);
    row.mean = next_number(&line, unit);
    row.median = next_number(&line, unit);
    row.min = next_amount(&line, unit);
    row.max = next_amount(&line, unit);
    row.deviation = next_number(&line, unit);
    const char *style = table->report->has_style ? strsep(&line, ",") : "";
    if (!style || !line)
        return false;
    row.style = strcmp(style, "StartEnd") == 0 ? "StartEnd" : "PushPop";
    row.name = keep(read, input_last_cell(line));
    table->rows = array_reserve(table->rows, &read->capacity, table->count + 1, sizeof row);
    table->rows[table->count++] = row;
    return true;
}

static int read_rows(const char *folder, struct read_table *read, struct error *err)
{
    AUTO_FREE char *name = xasprintf("%s.csv", read->table.report->name);
    AUTO_FILE FILE *file = NULL;
    AUTO_BUFFER struct buffer line = { 0 };
    if (input_open(folder, name, &file, err) < 0)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;
    int more;
    for (size_t number = 1; (more = input_line(file, &line, err)) > 0; number++)
        if (number > 1 && line.size > 0 && !add_row(read, line.data))
            return error_invalid(err, "%s: line %zu is not a row of that summary", name, number);
    return more < 0 ? error_wrap(err, "%s", name) : input_check_whole(folder, name, file, err);
}

int stats_read_report(const struct stats_request *request, struct error *err)
{
    json_auto_t *summary = NULL;
    if (input_json(request->path, REPORT_SUMMARY, &summary, err) < 0)
        return -1;
    if (!json_at(summary, "events"))
        return error_invalid(err, "it is no report of one GPU trace, so it has no such summaries");
    for (size_t i = 0; i < request->report_count; i++) {
        AUTO(read_table_free)
        struct read_table read = { { request->reports[i] }, .texts = json_array() };
        if (read_rows(request->path, &read, err) < 0)
            return -1;
        request->take(request->context, &read.table);
    }
    return 0;
}
