#include "gpu/summary.h"

#include "gpu/figure.h"
#include "report/formats.h"

#include <math.h>

enum {
    MAX_ROWS = 30,
    COMPUTE = 1 << GPU_WORK_COMPUTE,
    COMMUNICATION = 1 << GPU_WORK_COMMUNICATION,
    COPY = 1 << GPU_WORK_COPY,
};

static json_t *whole_number(double value)
{
    return json_integer(fabs(value) < 9e18 ? (json_int_t)value : 0);
}

/* The time in which all of `with` ran, and none of `without`. */
static double time_of(const struct device_time *time, unsigned with, unsigned without)
{
    double ns = 0;
    for (unsigned running = 1; running < ARRAY_LENGTH(time->busy_ns); running++)
        ns += (running & with) == with && !(running & without) ? time->busy_ns[running] : 0;
    return ns;
}

static json_t *describe_time(const struct device_time *time, double window_ns)
{
    static const struct {
        const char *key;
        unsigned with, without;
    } shares[] = {
        { "computePercent", COMPUTE },
        { "communicationPercent", COMMUNICATION },
        { "copyPercent", COPY },
        { "exposedCommunicationPercent", COMMUNICATION, COMPUTE },
        { "exposedCopyPercent", COPY, COMPUTE | COMMUNICATION },
        { "computeWithCommunicationPercent", COMPUTE | COMMUNICATION },
        { "computeWithCopyPercent", COMPUTE | COPY },
        { "communicationWithCopyPercent", COMMUNICATION | COPY },
    };
    json_t *to =
        json_pack("{sI so so sI}", "kernels", (json_int_t)time->kernels, "idlePercent",
                  summary_percent(window_ns - time_of(time, 0, 0), window_ns), "launchBoundPercent",
                  summary_percent(time->launch_bound_idle_ns, window_ns), "launchBoundStretches",
                  (json_int_t)time->launch_bound_stretches);
    for (size_t i = 0; i < ARRAY_LENGTH(shares); i++)
        json_object_set_new(
            to, shares[i].key,
            summary_percent(time_of(time, shares[i].with, shares[i].without), window_ns));
    return to;
}

static void describe_devices(const struct analysis *analysis, const struct devices *devices,
                             json_t *summary)
{
    struct device_time all = { 0 };
    json_t *list = json_array();
    for (uint32_t id = 0; id < devices->count; id++) {
        const struct device_time *time = &devices->times[id];
        int64_t number = catalog_device(&analysis->catalog, id);
        json_t *entry = json_pack("{sI ss}", "gpu", (json_int_t)number, "name",
                                  catalog_label(&analysis->catalog, LABEL_DEVICE, number));
        json_object_update_new(entry, describe_time(time, devices->window_ns));
        size_t at = json_array_size(list);
        while (at > 0 && json_integer_at(json_array_get(list, at - 1), "gpu") > number)
            at--;
        json_array_insert_new(list, at, entry);
        for (size_t running = 0; running < ARRAY_LENGTH(all.busy_ns); running++)
            all.busy_ns[running] += time->busy_ns[running];
        all.launch_bound_idle_ns += time->launch_bound_idle_ns;
        all.launch_bound_stretches += time->launch_bound_stretches;
        all.kernels += time->kernels;
    }
    double window_ns = devices->window_ns * (double)devices->count;
    json_object_set_new(summary, "gpuTime",
                        devices->count ? describe_time(&all, window_ns) : json_null());
    json_object_set_new(summary, "gpus", list);
    json_object_set(summary, "idleGaps", devices->gaps);
    json_object_set(summary, "launchBound", devices->stretches);
}

static json_t *describe_steady(const struct analysis *analysis)
{
    if (analysis->startup_ns == 0)
        return json_null();
    json_t *steady = json_pack("{so so}", "startupSeconds", figure_seconds(analysis->startup_ns),
                               "tracedSeconds", figure_seconds(analysis->steady.window_ns));
    describe_devices(analysis, &analysis->steady, steady);
    return steady;
}

/* A list in the summary: the rows of some totals, heaviest first. */
struct listing {
    const char *key;
    const struct totals *totals;
    int (*compare)(const void *, const void *);
    void (*describe)(const struct analysis *analysis, const struct total *row, double gpu_ns,
                     json_t *to);
    uint32_t detail; /* of the rows to list; TRACE_NONE for all */
};

static int heavier(double a, double b, const struct total *left, const struct total *right)
{
    if (a != b)
        return a > b ? -1 : 1;
    if (left->ns != right->ns)
        return left->ns > right->ns ? -1 : 1;
    return (left->name > right->name) - (left->name < right->name);
}

static int by_gpu_time(const void *left, const void *right)
{
    const struct total *a = left, *b = right;
    return heavier(a->gpu_ns, b->gpu_ns, a, b);
}

static int by_own_time(const void *left, const void *right)
{
    const struct total *a = left, *b = right;
    return heavier(a->self_gpu_ns + a->self_ns, b->self_gpu_ns + b->self_ns, a, b);
}

static int by_cpu_time(const void *left, const void *right)
{
    return heavier(0, 0, left, right);
}

static void put_name(const struct analysis *analysis, const char *key, uint32_t name, json_t *to)
{
    json_object_set_new(to, key,
                        name == TRACE_NONE ? json_null()
                                           : figure_name(catalog_name(&analysis->catalog, name)));
}

static void put_gpu_time(const struct total *row, double whole_ns, json_t *to)
{
    json_object_set_new(to, "gpuSeconds", figure_seconds(row->gpu_ns));
    json_object_set_new(to, "percent", summary_percent(row->gpu_ns, whole_ns));
}

static void describe_class(const struct analysis *analysis, const struct total *row, double gpu_ns,
                           json_t *to)
{
    (void)analysis;
    json_object_set_new(to, "name", json_string(kernel_classes[row->name].name));
    put_gpu_time(row, gpu_ns, to);
}

static void describe_kernel(const struct analysis *analysis, const struct total *row, double gpu_ns,
                            json_t *to)
{
    put_name(analysis, "name", row->name, to);
    json_object_set_new(to, "class", json_string(kernel_classes[row->detail].name));
    put_gpu_time(row, gpu_ns, to);
}

static void describe_call(const struct analysis *analysis, const struct total *row, double gpu_ns,
                          json_t *to)
{
    (void)gpu_ns;
    put_name(analysis, "name", row->name, to);
    json_object_set_new(to, "cpuSeconds", figure_seconds(row->ns));
}

static void describe_sync(const struct analysis *analysis, const struct total *row, double gpu_ns,
                          json_t *to)
{
    describe_call(analysis, row, gpu_ns, to);
    put_name(analysis, "range", row->detail, to);
}

static void describe_copy(const struct analysis *analysis, const struct total *row, double gpu_ns,
                          json_t *to)
{
    describe_call(analysis, row, gpu_ns, to);
    put_gpu_time(row, gpu_ns, to);
    json_object_set_new(to, "bytes", whole_number(row->bytes));
    json_object_set_new(to, "pageable", json_boolean(row->detail & COPY_PAGEABLE));
    json_object_set_new(to, "blocking", json_boolean(row->detail & COPY_BLOCKING));
}

static void describe_range(const struct analysis *analysis, const struct total *row, double gpu_ns,
                           json_t *to)
{
    describe_call(analysis, row, gpu_ns, to);
    json_object_set_new(to, "selfCpuSeconds", figure_seconds(fmax(row->self_ns, 0)));
    json_object_set_new(to, "gpuSeconds", figure_seconds(row->gpu_ns));
    json_object_set_new(to, "selfGpuSeconds", figure_seconds(row->self_gpu_ns));
}

static void describe_shapes(const struct analysis *analysis, const struct total *row, double gpu_ns,
                            json_t *to)
{
    (void)gpu_ns;
    put_name(analysis, "name", row->name, to);
    put_name(analysis, "shapes", row->detail, to);
    json_object_set_new(to, "selfCpuSeconds", figure_seconds(fmax(row->self_ns, 0)));
    json_object_set_new(to, "selfGpuSeconds", figure_seconds(row->self_gpu_ns));
}

static void describe_collective(const struct analysis *analysis, const struct total *row,
                                double gpu_ns, json_t *to)
{
    put_name(analysis, "name", row->name, to);
    put_gpu_time(row, gpu_ns, to);
    json_object_set_new(to, "groupSize", json_integer(row->detail));
    json_object_set_new(to, "bytes", whole_number(row->bytes));
}

/* Notes in `omitted` how many rows the list has no room for. */
static json_t *list_rows(const struct analysis *analysis, const struct listing *listing,
                         json_t *omitted)
{
    const struct totals *totals = listing->totals;
    AUTO_FREE struct total *rows = xcalloc(totals->keys.count, sizeof *rows);
    size_t count = 0;
    double gpu_ns = 0;
    for (size_t i = 0; i < totals->keys.count; i++) {
        gpu_ns += totals->rows[i].gpu_ns;
        if (listing->detail == TRACE_NONE || totals->rows[i].detail == listing->detail)
            rows[count++] = totals->rows[i];
    }
    qsort(rows, count, sizeof *rows, listing->compare);
    if (count > MAX_ROWS)
        json_object_set_new(omitted, listing->key, json_integer((json_int_t)(count - MAX_ROWS)));
    json_t *list = json_array();
    for (size_t i = 0; i < count && i < MAX_ROWS; i++) {
        json_t *entry = json_pack("{sn sI}", "name", "count", (json_int_t)rows[i].count);
        listing->describe(analysis, &rows[i], gpu_ns, entry);
        json_array_append_new(list, entry);
    }
    return list;
}

/* The sum of the rows that have all of the `flags` in their detail. */
static json_t *sum_rows(const struct totals *totals, uint32_t flags)
{
    struct total sum = { 0 };
    for (size_t i = 0; i < totals->keys.count; i++) {
        const struct total *row = &totals->rows[i];
        if ((row->detail & flags) != flags)
            continue;
        sum.count += row->count;
        sum.bytes += row->bytes;
        sum.ns += row->ns;
        sum.gpu_ns += row->gpu_ns;
    }
    return json_pack("{sI so so* so*}", "count", (json_int_t)sum.count, "cpuSeconds",
                     figure_seconds(sum.ns), "gpuSeconds",
                     flags ? figure_seconds(sum.gpu_ns) : NULL, "bytes",
                     flags ? whole_number(sum.bytes) : NULL);
}

static json_t *count_events(const struct analysis *analysis)
{
    const uint64_t *cpu = analysis->cpu_events, *gpu = analysis->gpu_events;
    return json_pack("{sI sI sI sI sI sI sI}", "kernels", (json_int_t)gpu[GPU_KERNEL], "graphs",
                     (json_int_t)gpu[GPU_GRAPH], "copies", (json_int_t)gpu[GPU_COPY], "memsets",
                     (json_int_t)gpu[GPU_MEMSET], "cudaCalls", (json_int_t)cpu[CPU_CUDA_CALL],
                     "osCalls", (json_int_t)cpu[CPU_OS_CALL], "ranges",
                     (json_int_t)cpu[CPU_RANGE] + (json_int_t)cpu[CPU_LOOSE_RANGE]);
}

void gpu_summary_describe(const struct analysis *analysis, const char *step_range, json_t *summary)
{
    const struct listing listings[] = {
        { "kernelClasses", &analysis->classes, by_gpu_time, describe_class, TRACE_NONE },
        { "kernels", &analysis->kernels, by_gpu_time, describe_kernel, TRACE_NONE },
        { "copies", &analysis->copies, by_gpu_time, describe_copy, TRACE_NONE },
        { "syncCalls", &analysis->syncs, by_cpu_time, describe_sync, TRACE_NONE },
        { "operators", &analysis->ranges, by_own_time, describe_range, true },
        { "operatorShapes", &analysis->shapes, by_own_time, describe_shapes, TRACE_NONE },
        { "collectives", &analysis->collectives.totals, by_gpu_time, describe_collective,
          TRACE_NONE },
        { "ranges", &analysis->ranges, by_cpu_time, describe_range, false },
        { "cudaCalls", &analysis->calls, by_cpu_time, describe_call, CPU_CUDA_CALL },
        { "osCalls", &analysis->calls, by_cpu_time, describe_call, CPU_OS_CALL },
    };
    json_object_set_new(summary, "tracedSeconds", figure_seconds(analysis->window_ns));
    json_object_set_new(summary, "events", count_events(analysis));
    describe_devices(analysis, &analysis->devices, summary);
    json_object_set_new(summary, "steady", describe_steady(analysis));
    json_object_set_new(
        summary, "steps",
        steps_describe(&analysis->steps, analysis->window_ns - analysis->startup_ns, step_range));
    json_object_set_new(summary, "pageableCopies", sum_rows(&analysis->copies, COPY_PAGEABLE));
    json_object_set_new(summary, "blockingCopies", sum_rows(&analysis->copies, COPY_BLOCKING));
    json_object_set_new(summary, "synchronising", sum_rows(&analysis->syncs, 0));
    json_t *omitted = json_object();
    json_object_set_new(summary, "omittedRows", omitted);
    for (size_t i = 0; i < ARRAY_LENGTH(listings); i++)
        json_object_set_new(summary, listings[i].key, list_rows(analysis, &listings[i], omitted));
}
