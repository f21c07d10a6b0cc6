#include "report/merge/diff_gpu.h"

#include "report/merge/input.h"

#include <math.h>

#define MAX_SECONDS 1e9
#define LEAST_IDLE_POINTS 1

static double graph_seconds(const json_t *summary)
{
    return input_number(
        json_at(json_find(json_at(summary, "kernelClasses"), "name", "CUDA graphs"), "gpuSeconds"),
        MAX_SECONDS);
}

bool diff_gpu_applies(const json_t *summary)
{
    return json_integer_at(summary, "events", "kernels") > 0 ||
           json_integer_at(summary, "events", "graphs") > 0;
}

int diff_gpu_add_costs(struct costs *costs, enum side side, const char *folder,
                       const json_t *summary, double scale, struct error *err)
{
    double graphs = scale * graph_seconds(summary);
    if (graphs > 0)
        costs_add(costs, side, KIND_GPU, GRAPHS_ROW, graphs);
    costs->total[side] += graphs;
    return json_integer_at(summary, "events", "kernels") > 0
               ? costs_add_kernels(costs, side, folder, scale, err)
               : 0;
}

static bool have_same_step(const json_t *before, const json_t *after)
{
    return json_equal(json_at(before, "steps", "range"), json_at(after, "steps", "range")) &&
           json_number_value(json_at(before, "steps", "medianSeconds")) > 0;
}

static bool is_narrowed(const json_t *summary)
{
    return json_true_at(json_array_get(json_at(summary, "slices"), 0), "narrowed");
}

bool diff_gpu_are_excerpts(const json_t *before, const json_t *after)
{
    return is_narrowed(before) || is_narrowed(after) ||
           (have_same_step(before, after) &&
            json_integer_at(before, "steps", "count") != json_integer_at(after, "steps", "count"));
}

double diff_gpu_time_out_of_graphs(const json_t *before, const json_t *after, double after_scale)
{
    return graph_seconds(before) - after_scale * graph_seconds(after);
}

static double idle_percent(const json_t *summary)
{
    return input_number(json_at(summary, "gpuTime", "idlePercent"), 100);
}

static double operations_a_second(const json_t *summary)
{
    return (json_number_value(json_at(summary, "events", "kernels")) +
            json_number_value(json_at(summary, "events", "graphs"))) /
           input_number(json_at(summary, "tracedSeconds"), MAX_SECONDS);
}

struct gpu_pace diff_gpu_pace(const json_t *before, const json_t *after, bool is_per_second)
{
    struct gpu_pace pace = { 0 };
    double idler = idle_percent(after) - idle_percent(before);
    double rate = operations_a_second(after) / operations_a_second(before);
    pace.excused_percent = is_per_second ? fmax(100 * (rate - 1), 0) : 0;
    if (have_same_step(before, after)) {
        double then = input_number(json_at(before, "steps", "medianSeconds"), MAX_SECONDS),
               now = input_number(json_at(after, "steps", "medianSeconds"), MAX_SECONDS);
        pace.is_known = true;
        pace.percent = fmin(100 * (now / then - 1), MAX_SECONDS);
        snprintf(pace.sentence, sizeof pace.sentence,
                 "A step took %.4g ms and takes %.4g ms (%+.1f%%).", 1000 * then, 1000 * now,
                 pace.percent);
    } else if (is_per_second && fabs(idler) >= LEAST_IDLE_POINTS) {
        /* Faster kernels leave a GPU idle too, but then no fewer of them run. */
        pace.is_known = true;
        pace.percent = fmin(idler, 100 * (1 / rate - 1));
        snprintf(pace.sentence, sizeof pace.sentence, "Idle time %s from %.0f%% to %.0f%%%s.",
                 idler > 0 ? "rose" : "fell", idle_percent(before), idle_percent(after),
                 pace.percent >= LEAST_IDLE_POINTS ? ", and fewer kernels ran, so the job is slower"
                                                   : "");
    }
    return pace;
}
