#include "formats/stacks.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "diagnose/finding.h"
#include "profile/segment.h"
#include "report/files.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define MAX_WEIGHT 1e9

enum {
    MAX_MEMORY = 512 << 20,
};

void stacks_init(struct stacks *stacks)
{
    *stacks = (struct stacks){ profile_new(), WEIGHT_CPU_TIME };
}

void stacks_free(struct stacks *stacks)
{
    profile_free(stacks->names);
    free(stacks->all);
}

uint32_t stacks_add_frame(struct stacks *stacks, const char *name, const char *file, int64_t line)
{
    bool is_python = *file == '<' || text_equal(strrchr(file, '.'), ".py");
    struct frame frame = { .kind = is_python ? FRAME_PYTHON : FRAME_NATIVE,
                           .file = profile_add_string(stacks->names, file),
                           .line = is_python ? (uint32_t)MIN(MAX(line, 0), INT32_MAX) : 0 };
    /* Our own pprof files have the file in the name too. */
    AUTO_FREE char *suffix = xasprintf(" (%s)", basename(file));
    size_t length = strlen(name);
    if (is_python && length > strlen(suffix) && text_equal(name + length - strlen(suffix), suffix))
        length -= strlen(suffix);
    if (*name == '[' && !*file)
        frame.kind = FRAME_MARKER;
    AUTO_FREE char *plain = xstrndup(name, length);
    frame.name = profile_add_string(stacks->names, plain);
    return profile_add_frame(stacks->names, &frame);
}

void stacks_note_amount(struct stacks *stacks, int64_t amount)
{
    for (int64_t other = amount; other > 0;)
        other = TAKE_VALUE(stacks->divisor, other) % other;
}

int stacks_add(struct stacks *stacks, struct weighed_stack stack, struct error *err)
{
    if (profile_memory(stacks->names) + stacks->count * sizeof stack > MAX_MEMORY)
        return error_set(err, ERROR_TOO_LARGE, "its stacks take more than the limit of %d MiB",
                         MAX_MEMORY >> 20);
    if (stack.amount <= 0)
        return 0;
    stacks_note_amount(stacks, stack.amount);
    stacks->total += (double)stack.amount;
    stacks->all = array_reserve(stacks->all, &stacks->capacity, stacks->count + 1, sizeof stack);
    stacks->all[stacks->count++] = stack;
    return 0;
}

static uint32_t copy_string(struct profile *to, const struct profile *from, uint32_t id)
{
    return profile_add_string(to, profile_string(from, id));
}

static struct sample copy_sample(struct profile *to, const struct profile *from,
                                 const struct weighed_stack *stack, uint32_t *frames)
{
    size_t depth;
    const uint32_t *own = profile_stack(from, stack->stack, &depth);
    for (size_t i = 0; i < depth; i++) {
        struct frame frame = *profile_frame(from, own[i]);
        frame.name = copy_string(to, from, frame.name);
        frame.file = copy_string(to, from, frame.file);
        frames[i] = profile_add_frame(to, &frame);
    }
    struct thread thread = *profile_thread(from, stack->thread);
    thread.process_name = copy_string(to, from, thread.process_name);
    thread.thread_name = copy_string(to, from, thread.thread_name);
    thread.rank = copy_string(to, from, thread.rank);
    return (struct sample){ .thread = profile_add_thread(to, &thread),
                            .stack = profile_add_stack(to, frames, depth),
                            .flags = stack->flags | SAMPLE_COMPLETE };
}

static int write_file(const char *folder, const char *name, const void *bytes, size_t size,
                      struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    return file_write(path, bytes, size, err);
}

static int write_context(const struct stacks *stacks, const char *file, const char *folder,
                         struct error *err)
{
    json_t *findings = json_array();
    if (stacks->assumes_period)
        findings_add(findings, "PeriodAssumed",
                     "The file only counts samples, so times assume %d of them a second.",
                     (int)(SECOND_NS / STACKS_ASSUMED_PERIOD_NS));
    json_auto_t *context =
        json_pack("{si s{so} so}", "formatVersion", REPORT_FORMAT_VERSION, "source",
                  REPORT_SOURCE_FILE, json_text(file), "findings", findings);
    AUTO_FREE char *text = json_dumps(context, JSON_INDENT(2));
    return write_file(folder, REPORT_CONTEXT, text, strlen(text), err);
}

static int write_segment(const struct segment_info *info, const struct profile *piece,
                         const char *folder, struct error *err)
{
    AUTO_BUFFER struct buffer bytes = { 0 };
    AUTO_FREE char *name = segment_file_name(info->number);
    segment_encode(info, piece, &bytes);
    return write_file(folder, name, bytes.data, bytes.size, err);
}

/* Exact, unless the weights would be too large or the period too long. */
static int64_t choose_period(const struct stacks *stacks)
{
    int64_t longest = stacks->weight == WEIGHT_BYTES ? SEGMENT_MAX_PERIOD_BYTES : SECOND_NS;
    return (int64_t)fmin(fmax((double)stacks->divisor, ceil(stacks->total / MAX_WEIGHT)),
                         (double)longest);
}

static const char *profiler_for(enum weight weight)
{
    for (enum profiler id = PROFILER_NONE + 1; id < PROFILER_COUNT; id++)
        if (profiler_describe(id)->weight == weight)
            return profiler_name(id);
    return "heap";
}

int stacks_write(const struct stacks *stacks, const char *file, const char *raw_folder,
                 struct error *err)
{
    struct segment_info info = { .weight = stacks->weight,
                                 .period = choose_period(stacks),
                                 .start_ns = stacks->start_ns,
                                 .end_ns = stacks->start_ns ? stacks->start_ns + stacks->duration_ns
                                                            : 0 };
    if (stacks->count == 0)
        return error_set(err, ERROR_EMPTY, "it holds no samples");
    if (stacks->total / (double)info.period > 2 * MAX_WEIGHT)
        return error_set(err, ERROR_TOO_LARGE, "its samples add up to more than any program has");
    snprintf(info.profiler, sizeof info.profiler, "%s", profiler_for(stacks->weight));
    if (file_remove_tree(raw_folder, err) < 0 || file_make_folders(raw_folder, err) < 0 ||
        write_context(stacks, file, raw_folder, err) < 0)
        return -1;
    AUTO_FREE uint32_t *frames = xcalloc(PROFILE_MAX_DEPTH, sizeof *frames);
    int64_t owed = 0;
    for (size_t next = 0; next < stacks->count; info.number++) {
        AUTO_PROFILE struct profile *piece = profile_new();
        for (; next < stacks->count && !segment_is_full(piece); next++) {
            struct sample sample = copy_sample(piece, stacks->names, &stacks->all[next], frames);
            owed += stacks->all[next].amount;
            sample.time_ns = stacks->start_ns;
            sample.weight = (uint32_t)(owed / info.period);
            owed %= info.period;
            if (sample.weight > 0)
                profile_add_sample(piece, &sample);
        }
        /* It is taken for a whole run. */
        if (next == stacks->count)
            snprintf(info.end_reason, sizeof info.end_reason, END_TARGET_EXITED);
        if (write_segment(&info, piece, raw_folder, err) < 0)
            return -1;
    }
    return 0;
}
