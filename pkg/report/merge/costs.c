#include "report/merge/costs.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/label.h"
#include "report/merge/input.h"

#include <string.h>

#define KERNELS_FILE "cuda_gpu_kern_sum.csv"
#define KERNELS_HEADER                                                                             \
    "Time (%),Total Time (ns),Instances,Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns),Name"

enum {
    MAX_KEYS_MEMORY = 16 << 20,
    MAX_NAME = 1000,
    TIME_COLUMN = 1,
    NAME_COLUMN = 8,
};

void costs_free(struct costs *costs)
{
    intern_free(&costs->keys);
    free(costs->rows);
    *costs = (struct costs){ 0 };
}

/* A key is the kind and the name, each with its NUL. */
void costs_add(struct costs *costs, enum side side, const char *kind, const char *name, double time)
{
    AUTO_FREE char *shortened = label_short(name, MAX_NAME);
    AUTO_BUFFER struct buffer key = { 0 };
    buffer_append(&key, kind, strlen(kind) + 1);
    buffer_append(&key, shortened, strlen(shortened) + 1);
    uint32_t id = 0;
    if (!intern_find(&costs->keys, key.data, key.size, &id)) {
        static const char other[] = "marker\0[other functions]";
        size_t known = costs->keys.count;
        id = intern_memory(&costs->keys) < MAX_KEYS_MEMORY
                 ? intern_add(&costs->keys, key.data, key.size)
                 : intern_add(&costs->keys, other, sizeof other);
        costs->rows = array_reserve(costs->rows, &costs->capacity, id + 1, sizeof *costs->rows);
        if (id == known)
            costs->rows[id] = (struct cost){ 0 };
    }
    costs->rows[id].time[side] += time;
}

char *costs_function_name(enum frame_kind kind, const char *name, const char *path)
{
    const char *file = basename(path);
    return !*name                 ? xasprintf("[%s]", *file ? file : "unknown")
           : kind == FRAME_PYTHON ? xasprintf("%s (%s)", name, file)
                                  : xstrdup(name);
}

void costs_add_function(struct costs *costs, enum side side, enum frame_kind kind, const char *name,
                        const char *path, double time)
{
    AUTO_FREE char *label = costs_function_name(kind, name, path);
    costs_add(costs, side, label_kind(kind), label, time);
}

void costs_add_samples(struct costs *costs, enum side side, const struct profile *profile,
                       const bool *chosen, double scale)
{
    AUTO_FREE double *by_stack = xcalloc(profile_stack_count(profile) + 1, sizeof *by_stack);
    AUTO_FREE double *by_frame = xcalloc(profile_frame_count(profile) + 1, sizeof *by_frame);
    for (size_t i = 0; i < profile_sample_count(profile); i++) {
        const struct sample *sample = profile_sample(profile, i);
        if (!chosen || chosen[i])
            by_stack[sample->stack] += sample->weight * scale;
    }
    for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
        size_t depth, python = 0;
        const uint32_t *stack = profile_stack(profile, id, &depth);
        while (python < depth && profile_frame(profile, stack[python])->kind != FRAME_PYTHON)
            python++;
        if (python > 0)
            by_frame[stack[0]] += by_stack[id];
        if (python < depth)
            by_frame[stack[python]] += by_stack[id];
        costs->total[side] += by_stack[id];
    }
    for (uint32_t id = 0; id < profile_frame_count(profile); id++) {
        const struct frame *frame = profile_frame(profile, id);
        if (by_frame[id] != 0)
            costs_add_function(costs, side, frame->kind, profile_string(profile, frame->name),
                               profile_string(profile, frame->file), by_frame[id]);
    }
}

/* The name is the last column, and the only one that may be in quotes. */
static bool parse_kernel(char *line, uint64_t *time_ns, const char **name)
{
    for (size_t column = 0; column < NAME_COLUMN; column++) {
        const char *cell = strsep(&line, ",");
        if (!line || (column == TIME_COLUMN && !text_to_unsigned(cell, INT64_MAX, time_ns)))
            return false;
    }
    *name = input_last_cell(line);
    return true;
}

int costs_add_kernels(struct costs *costs, enum side side, const char *folder, double scale,
                      struct error *err)
{
    AUTO_FILE FILE *file = NULL;
    AUTO_BUFFER struct buffer line = { 0 };
    if (input_open(folder, KERNELS_FILE, &file, err) < 0)
        return -1;
    if (input_line(file, &line, err) <= 0 || !text_equal(buffer_text(&line), KERNELS_HEADER))
        return error_invalid(err, KERNELS_FILE " does not start with the usual headings");
    int more;
    for (size_t number = 2; (more = input_line(file, &line, err)) > 0; number++) {
        if (!line.data[strspn(line.data, " \t")])
            continue;
        uint64_t time_ns = 0;
        const char *name = NULL;
        if (!parse_kernel(line.data, &time_ns, &name))
            return error_invalid(err, KERNELS_FILE ": line %zu is not a kernel's row", number);
        double time = scale * (double)time_ns / SECOND_NS;
        costs_add(costs, side, KIND_GPU, name, time);
        costs->total[side] += time;
    }
    return more < 0 ? error_wrap(err, KERNELS_FILE)
                    : input_check_whole(folder, KERNELS_FILE, file, err);
}

static struct cost row_at(const struct costs *costs, uint32_t id)
{
    struct cost row = costs->rows[id];
    row.kind = intern_key(&costs->keys, id, NULL);
    row.name = row.kind + strlen(row.kind) + 1;
    return row;
}

void costs_add_all(struct costs *costs, const struct costs *from, enum side side, double scale)
{
    for (uint32_t id = 0; id < from->keys.count; id++) {
        struct cost row = row_at(from, id);
        costs_add(costs, side, row.kind, row.name, scale * row.time[side]);
    }
    costs->total[side] += scale * from->total[side];
}

static int compare_growth(const void *left, const void *right)
{
    const struct cost *a = left, *b = right;
    double lead = (a->time[SUBJECT] - a->time[BASELINE]) - (b->time[SUBJECT] - b->time[BASELINE]);
    return lead > 0 ? -1 : lead < 0 ? 1 : strcmp(a->name, b->name);
}

struct cost *costs_ranked(const struct costs *costs)
{
    struct cost *rows = xcalloc(costs->keys.count + 1, sizeof *rows);
    for (uint32_t id = 0; id < costs->keys.count; id++)
        rows[id] = row_at(costs, id);
    qsort(rows, costs->keys.count, sizeof *rows, compare_growth);
    return rows;
}
