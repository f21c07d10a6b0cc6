#include "profilers/nsys/export_trace.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"
#include "profilers/nsys/export_nvtx.h"
#include "profilers/nsys/export_samples.h"

#include <string.h>

/* A session's clock starts at 0. `nsys export --ts-normalize` moves it to the Unix epoch. */
#define EARLIEST_WALL_NS INT64_C(1000000000000000000)

enum {
    PAGEABLE_MEMORY = 0,
};

/* A range's `link`, until the window is known. */
enum {
    RANGE_CLOSED,
    RANGE_OPEN,
    RANGE_UNFINISHED
};

enum {
    START,
    END
};
enum {
    CALL_THREAD = END + 1,
    CALL_NAME,
    CALL_LINK
};
enum {
    DEVICE = END + 1,
    STREAM,
    PROCESS,
    CORRELATION,
    FIRST_OWN
};
enum {
    KERNEL_FULL_NAME = FIRST_OWN,
    KERNEL_SHORT_NAME
};
enum {
    BYTES = FIRST_OWN,
    COPY_KIND,
    COPY_SOURCE,
    COPY_TARGET
};

#define GPU_COLUMNS "start", "end", "?deviceId", "?streamId", "?globalPid", "?correlationId"

struct loader {
    struct trace *trace;
    struct catalog *catalog;
    struct export_names names;
    uint32_t *plain_names; /* by a call's name: that without its version, plus one */
    size_t plain_count;
    struct intern cuda_devices; /* a pid, and that process's number for a GPU */
    int64_t *gpus;              /* the machine's number for each of those */
    size_t gpu_capacity;
    struct buffer text;
    int64_t session_ns,
        raw_start_ns; /* the session's length, and its start on the machine's clock */
    int64_t first_ns, last_ns;
    int64_t last_cuda_ns;
};

static void note_time(struct loader *loader, int64_t start_ns, int64_t end_ns, bool is_cuda)
{
    if (is_cuda && end_ns > loader->last_cuda_ns)
        loader->last_cuda_ns = end_ns;
    loader->first_ns = start_ns < loader->first_ns ? start_ns : loader->first_ns;
    loader->last_ns = end_ns > loader->last_ns ? end_ns : loader->last_ns;
}

static void add_cpu(struct loader *loader, int64_t global_tid, struct cpu_event event)
{
    struct trace_thread thread = { export_pid(global_tid), export_tid(global_tid) };
    if (trace_add_cpu(loader->trace, thread, event))
        note_time(loader, event.start_ns, event.end_ns, event.kind == CPU_CUDA_CALL);
}

static uint32_t without_version(struct loader *loader, uint32_t name)
{
    if (name >= loader->plain_count) {
        size_t known = loader->plain_count;
        loader->plain_names = array_reserve(loader->plain_names, &loader->plain_count, name + 1,
                                            sizeof *loader->plain_names);
        memset(loader->plain_names + known, 0,
               (loader->plain_count - known) * sizeof *loader->plain_names);
    }
    if (!loader->plain_names[name]) {
        AUTO_FREE char *text = xstrdup(catalog_name(loader->catalog, name));
        char *suffix = strrchr(text, '_');
        uint64_t version;
        if (text_to_unsigned(text_after(suffix, "_v"), UINT32_MAX, &version))
            *suffix = '\0';
        loader->plain_names[name] = intern_add_text(&loader->catalog->names, text) + 1;
    }
    return loader->plain_names[name] - 1;
}

static void add_call(struct loader *loader, enum cpu_kind kind, const struct export_row *row)
{
    const int64_t *numbers = row->numbers;
    uint32_t name = without_version(loader, export_name(&loader->names, numbers[CALL_NAME]));
    add_cpu(loader, numbers[CALL_THREAD],
            (struct cpu_event){ numbers[START], numbers[END], name, (uint32_t)numbers[CALL_LINK],
                                .kind = kind });
}

static void add_cuda_call(void *loader, const struct export_row *row)
{
    add_call(loader, CPU_CUDA_CALL, row);
}

static void add_os_call(void *loader, const struct export_row *row)
{
    add_call(loader, CPU_OS_CALL, row);
}

/* Where PyTorch's details of one call begin: "aten::mm, seq = 7, op_id = 81". */
static const char *operator_details(const char *text)
{
    for (const char *comma = text; (comma = strchr(comma, ',')); comma++)
        if (text_after(comma, ", seq = ") || text_after(comma, ", op_id = ") ||
            text_after(comma, ", sizes = "))
            return comma;
    return NULL;
}

static void add_range(void *context, const struct nvtx_range *range)
{
    struct loader *loader = context;
    const char *details = operator_details(range->text);
    buffer_clear(&loader->text);
    if (*range->domain)
        buffer_printf(&loader->text, "%s:", range->domain);
    buffer_append(&loader->text, range->text,
                  details ? (size_t)(details - range->text) : strlen(range->text));
    struct cpu_event event = {
        range->start_ns,
        range->end_ns,
        export_add_name(&loader->catalog->names, loader->text.data),
        .link = range->is_open ? RANGE_OPEN : RANGE_CLOSED,
        .kind = range->is_nested ? CPU_RANGE : CPU_LOOSE_RANGE,
        .is_operator = details || text_after(range->text, "aten::"),
    };
    /* nsys 2026.1 exports a range that its process never closed on the machine's clock. */
    int64_t rebased_ns = event.end_ns - loader->raw_start_ns;
    if (event.end_ns > loader->session_ns + SECOND_NS && rebased_ns >= 0 &&
        rebased_ns <= loader->session_ns + SECOND_NS && !range->is_open) {
        event.start_ns -= loader->raw_start_ns;
        event.end_ns = rebased_ns;
        event.link = RANGE_UNFINISHED;
    }
    add_cpu(loader, range->global_tid, event);
}

static void note_cuda_device(void *context, const struct export_row *row)
{
    struct loader *loader = context;
    uint32_t id = intern_add(&loader->cuda_devices, row->numbers, 2 * sizeof *row->numbers);
    loader->gpus = array_reserve(loader->gpus, &loader->gpu_capacity, id + 1, sizeof *loader->gpus);
    loader->gpus[id] = row->numbers[2];
}

/* With a CUDA_VISIBLE_DEVICES for each rank, every rank calls its GPU 0. */
static int64_t gpu_of(const struct loader *loader, uint32_t pid, int64_t device)
{
    const int64_t key[] = { pid, device };
    uint32_t id;
    return intern_find(&loader->cuda_devices, key, sizeof key, &id) ? loader->gpus[id] : device;
}

static void add_gpu(struct loader *loader, const struct export_row *row, struct gpu_event event)
{
    const int64_t *numbers = row->numbers;
    event.start_ns = numbers[START];
    event.end_ns = numbers[END];
    event.launch = (uint32_t)numbers[CORRELATION];
    uint32_t pid = export_pid(numbers[PROCESS]);
    if (trace_add_gpu(loader->trace, gpu_of(loader, pid, numbers[DEVICE]), pid,
                      (uint32_t)numbers[STREAM], event))
        note_time(loader, event.start_ns, event.end_ns, true);
}

static void add_kernel(void *context, const struct export_row *row)
{
    struct loader *loader = context;
    struct gpu_event event = { .kind = GPU_KERNEL };
    event.full_name = export_name(&loader->names, row->numbers[KERNEL_FULL_NAME]);
    event.name = export_is_null(row, KERNEL_SHORT_NAME)
                     ? event.full_name
                     : export_name(&loader->names, row->numbers[KERNEL_SHORT_NAME]);
    add_gpu(loader, row, event);
}

static void add_graph(void *context, const struct export_row *row)
{
    struct loader *loader = context;
    uint32_t name = intern_add_text(&loader->catalog->names, "[CUDA graph]");
    add_gpu(loader, row, (struct gpu_event){ .full_name = name, .name = name, .kind = GPU_GRAPH });
}

static bool is_pageable(const struct export_row *row, size_t column)
{
    return row->numbers[column] == PAGEABLE_MEMORY && !export_is_null(row, column);
}

static void add_copy(void *context, const struct export_row *row)
{
    struct loader *loader = context;
    const char *name = export_copy_name(row->numbers[COPY_KIND]);
    struct gpu_event event = {
        .bytes = row->numbers[BYTES],
        .name = intern_add_text(&loader->catalog->names, name ? name : export_copy_name(0)),
        .kind = GPU_COPY,
        .is_pageable = is_pageable(row, COPY_SOURCE) || is_pageable(row, COPY_TARGET),
    };
    add_gpu(loader, row, event);
}

static void add_memset(void *context, const struct export_row *row)
{
    struct loader *loader = context;
    uint32_t name = intern_add_text(&loader->catalog->names, EXPORT_MEMSET_NAME);
    add_gpu(loader, row,
            (struct gpu_event){ .bytes = row->numbers[BYTES], .name = name, .kind = GPU_MEMSET });
}

static void note_sample(void *loader, const struct export_row *row)
{
    note_time(loader, row->numbers[START], row->numbers[START], false);
}

static int load_events(struct loader *loader, struct error *err)
{
    static const struct {
        struct export_query query;
        export_visit *visit;
    } sources[] = {
        { { "TARGET_INFO_CUDA_DEVICE", { "?pid", "?cudaId", "?gpuId" } }, note_cuda_device },
        { { EXPORT_CUDA_CALLS, { "start", "end", "?globalTid", "nameId", "?correlationId" } },
          add_cuda_call },
        { { EXPORT_OS_CALLS,
            { "start", "end", "?globalTid", "nameId", "?callchainId" },
            EXPORT_OS_CALL_FILTER },
          add_os_call },
        { { EXPORT_KERNELS, { GPU_COLUMNS, "demangledName", "?shortName" } }, add_kernel },
        { { EXPORT_GRAPHS, { GPU_COLUMNS } }, add_graph },
        { { EXPORT_COPIES, { GPU_COLUMNS, "bytes", "copyKind", "?srcKind", "?dstKind" } },
          add_copy },
        { { EXPORT_MEMSETS, { GPU_COLUMNS, "bytes" } }, add_memset },
        { { "COMPOSITE_EVENTS", { "start" } }, note_sample },
    };
    struct export *export = loader->trace->source;
    for (size_t i = 0; i < ARRAY_LENGTH(sources); i++)
        if (export_scan(export, &sources[i].query, sources[i].visit, loader, err) < 0)
            return -1;
    if (nvtx_scan(export, add_range, loader, err) < 0)
        return -1;
    if (loader->trace->overflowed)
        return error_invalid(err, "the export is damaged: it has more GPUs, streams, threads or "
                                  "events than any capture does");
    return 0;
}

static int read_session(struct loader *loader, struct error *err)
{
    static const struct export_query details = { "ANALYSIS_DETAILS",
                                                 { "?duration", "?startTime" } };
    struct export_row row = { 0 };
    if (export_numbers(loader->trace->source, &details, &row, err) < 0)
        return -1;
    loader->session_ns = row.numbers[0] > 0 ? row.numbers[0] : 0;
    loader->raw_start_ns = row.numbers[1] > 0 ? row.numbers[1] : 0;
    return 0;
}

static int choose_window(const struct loader *loader, bool is_whole, struct error *err)
{
    static const struct export_query clock = { "TARGET_INFO_SESSION_START_TIME",
                                               { "?utcEpochNs" } };
    struct trace *trace = loader->trace;
    struct export_row wall = { 0 };
    if (export_numbers(trace->source, &clock, &wall, err) < 0)
        return -1;
    int64_t session_ns = loader->session_ns, first_ns = loader->first_ns, last_ns = loader->last_ns;
    bool has_events = first_ns <= last_ns;
    trace->is_narrowed = has_events && (session_ns == 0 || first_ns >= session_ns || last_ns < 0 ||
                                        (!is_whole && last_ns - first_ns < session_ns / 2));
    trace->start_ns = trace->is_narrowed ? first_ns : 0;
    trace->end_ns = loader->last_cuda_ns > session_ns ? loader->last_cuda_ns : session_ns;
    if (trace->is_narrowed)
        trace->end_ns = last_ns;
    if (trace->start_ns >= EARLIEST_WALL_NS)
        trace->wall_ns = trace->start_ns;
    else if (wall.numbers[0] >= EARLIEST_WALL_NS && trace->start_ns >= 0)
        trace->wall_ns = wall.numbers[0] + trace->start_ns;
    return 0;
}

static void close_ranges(struct trace *trace)
{
    for (size_t i = 0; i < trace->cpu_count; i++) {
        struct cpu_event *range = &trace->cpu[i];
        if (range->kind > CPU_LOOSE_RANGE)
            continue;
        range->is_cut = range->link != RANGE_CLOSED;
        if (TAKE_VALUE(range->link, 0) == RANGE_OPEN)
            range->end_ns = trace->end_ns;
    }
}

/* Only the program's base name: a command line can hold a secret. */
static void label_process(void *context, const struct export_row *row)
{
    struct trace *trace = context;
    const char *command = export_text(row, 1);
    AUTO_FREE char *program = xstrndup(command, strcspn(command, " "));
    const char *slash = strrchr(program, '/');
    catalog_set_label(trace->catalog, LABEL_PROCESS, row->numbers[0], slash ? slash + 1 : program);
}

static void label_thread(void *context, const struct export_row *row)
{
    struct trace *trace = context;
    catalog_set_label(trace->catalog, LABEL_THREAD, export_tid(row->numbers[0]),
                      export_string(trace->source, row->numbers[1]));
}

static void label_device(void *context, const struct export_row *row)
{
    struct trace *trace = context;
    catalog_set_label(trace->catalog, LABEL_DEVICE, row->numbers[0], export_text(row, 1));
}

static int read_labels(struct trace *trace, struct error *err)
{
    static const struct {
        struct export_query query;
        export_visit *visit;
    } sources[] = {
        { { "PROCESSES", { "?pid", "?name" } }, label_process },
        { { "ThreadNames", { "?globalTid", "?nameId" } }, label_thread },
        { { "TARGET_INFO_GPU", { "?id", "?name" } }, label_device },
    };
    for (size_t i = 0; i < ARRAY_LENGTH(sources); i++)
        if (export_scan(trace->source, &sources[i].query, sources[i].visit, trace, err) < 0)
            return -1;
    return 0;
}

int export_read_trace(struct export *export, bool is_whole, struct catalog *catalog,
                      struct trace *trace, struct error *err)
{
    *trace = (struct trace){ catalog, export_read_call_stack, .source = export };
    struct loader loader = {
        trace,
        catalog,
        .names = { export, &catalog->names },
        .first_ns = INT64_MAX,
        .last_ns = INT64_MIN,
    };
    int result = read_session(&loader, err) < 0 ? -1 : load_events(&loader, err);
    export_names_free(&loader.names);
    free(loader.plain_names);
    intern_free(&loader.cuda_devices);
    free(loader.gpus);
    buffer_free(&loader.text);
    if (result < 0 || choose_window(&loader, is_whole, err) < 0)
        return -1;
    close_ranges(trace);
    trace_finish(trace);
    return read_labels(trace, err);
}
