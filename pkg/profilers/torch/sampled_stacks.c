#include "profilers/torch/sampled_stacks.h"

#include "base/file.h"
#include "profile/segment.h"
#include "report/merge/input.h"

/* Only the first so many: a trace's own limit ends its window long before. */
#define MAX_SEGMENTS 600

static void add_segment(struct profile *profile, const char *folder, uint32_t number)
{
    AUTO_FREE char *name = segment_file_name(number);
    AUTO_FILE FILE *file = NULL;
    AUTO_BUFFER struct buffer bytes = { 0 };
    struct segment_info info;
    struct error ignored;
    if (input_open(folder, name, &file, &ignored) == 0 &&
        file_read_fd(fileno(file), SEGMENT_MAX_SIZE, &bytes, &ignored) == 0 &&
        segment_decode(buffer_text(&bytes), bytes.size, &info, profile, &ignored) == 0)
        json_decref(info.findings);
}

/* Running or waiting, the thread's commonest stack. Samples have the line that runs, where the
 * trace's own calls have only the function's first. */
static uint32_t read_stack_during(const struct trace *trace, uint32_t tid, int64_t start_ns,
                                  int64_t end_ns, struct profile *into)
{
    const struct sampled_stacks *stacks = trace->source;
    const struct profile *profile = stacks->profile;
    AUTO_FREE uint64_t *weights = xcalloc(profile_stack_count(profile) + 1, sizeof *weights);
    size_t samples = profile_sample_count(profile);
    uint32_t best = TRACE_NONE;
    for (size_t i = 0; i < samples + profile_wait_count(profile); i++) {
        const struct sample *sample =
            i < samples ? profile_sample(profile, i) : profile_wait(profile, i - samples);
        int64_t time_ns = sample->time_ns - stacks->base_ns;
        if (time_ns < start_ns || time_ns > end_ns ||
            profile_thread(profile, sample->thread)->tid != tid)
            continue;
        weights[sample->stack] += sample->weight;
        if (best == TRACE_NONE || weights[sample->stack] > weights[best])
            best = sample->stack;
    }
    return best == TRACE_NONE
               ? stacks->own.read_stack_during(&stacks->own, tid, start_ns, end_ns, into)
               : profile_copy_stack(into, profile, best);
}

void sampled_stacks_serve(struct sampled_stacks *stacks, const char *folder, uint32_t segments,
                          struct kineto_trace *read)
{
    *stacks = (struct sampled_stacks){ profile_new(), read->header.base_ns, read->trace };
    for (uint32_t number = 0; number < segments && number < MAX_SEGMENTS; number++)
        add_segment(stacks->profile, folder, number);
    read->trace.source = stacks;
    read->trace.read_stack_during = read_stack_during;
}

void sampled_stacks_free(struct sampled_stacks *stacks)
{
    profile_free(stacks->profile);
}
