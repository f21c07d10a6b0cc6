#include "profile/chain_decode.h"

#include "base/clock.h"
#include "profile/varint.h"

/* Far above what a writer makes. With a segment's own limits, they bound a reader's memory. */
#define MAX_CHAIN_MEMORY (64 << 20)

struct decoder {
    struct varint_reader in;
    struct chain *chain;
    struct profile *into;
    uint32_t next_new_stack;
    /* The profile's id, plus one, by the chain's number. */
    struct chain_memo frames, stacks, threads;
    size_t stack_frames;
};

static void decoder_free(struct decoder *decoder)
{
    chain_memo_free(&decoder->frames);
    chain_memo_free(&decoder->stacks);
    chain_memo_free(&decoder->threads);
}

static uint32_t read_u32(struct decoder *decoder)
{
    return (uint32_t)varint_read(&decoder->in, UINT32_MAX);
}

static uint64_t read_change(struct decoder *decoder, uint64_t *last)
{
    return *last += unzigzag(varint_read(&decoder->in, UINT64_MAX));
}

/* Gives 0 for a value that is not below `count`. */
static uint64_t below(struct decoder *decoder, uint64_t value, uint64_t count)
{
    return value < count ? value : varint_fail(&decoder->in);
}

static bool can_go_on(struct decoder *decoder)
{
    below(decoder, chain_memory(decoder->chain), MAX_CHAIN_MEMORY);
    return !decoder->in.failed;
}

static void read_info(struct decoder *decoder, struct segment_info *info)
{
    struct varint_reader *in = &decoder->in;
    info->sampler_cpu_ns = (int64_t)varint_read(in, SEGMENT_MAX_AMOUNT / 1000) * 1000;
    info->sampler_memory_bytes =
        1024 * below(decoder, read_change(decoder, &decoder->chain->last_memory),
                     SEGMENT_MAX_AMOUNT / 1024);
    info->weight = (enum weight)varint_read(in, WEIGHT_BYTES);
    varint_read_text(in, info->profiler, sizeof info->profiler);
    info->period = (int64_t)varint_read(in, info->weight == WEIGHT_BYTES ? SEGMENT_MAX_PERIOD_BYTES
                                                                         : SEGMENT_MAX_AMOUNT);
    if (info->period == 0)
        info->weight = segment_implied_weight(info->profiler);
    varint_read_text(in, info->end_reason, sizeof info->end_reason);
    info->lost_samples = varint_read(in, SEGMENT_MAX_AMOUNT);
    info->torn_reads = varint_read(in, SEGMENT_MAX_AMOUNT);
    info->findings = segment_read_findings(in);
}

static uint32_t read_string(struct decoder *decoder)
{
    struct profile *tables = decoder->chain->tables;
    uint64_t code = read_u32(decoder);
    if (code != CHAIN_NEW)
        return (uint32_t)below(decoder, code - CHAIN_KNOWN, profile_string_count(tables));
    char text[SEGMENT_MAX_STRING_SIZE + 1];
    varint_read_text(&decoder->in, text, sizeof text);
    return profile_add_string(tables, text);
}

static void read_threads(struct decoder *decoder)
{
    while (varint_read(&decoder->in, 1) && can_go_on(decoder)) {
        struct thread thread = { .pid = read_u32(decoder) };
        thread.tid = read_u32(decoder);
        thread.parent_pid = read_u32(decoder);
        thread.process_name = read_string(decoder);
        thread.thread_name = read_string(decoder);
        thread.rank = read_string(decoder);
        thread.runtime_name = read_string(decoder);
        profile_add_thread(decoder->chain->tables, &thread);
    }
}

static uint32_t read_new_frame(struct decoder *decoder)
{
    struct frame frame = { .kind = (uint32_t)varint_read(&decoder->in, FRAME_MARKER) };
    frame.name = read_string(decoder);
    frame.file = read_string(decoder);
    frame.line = read_u32(decoder);
    frame.address = varint_read(&decoder->in, UINT64_MAX);
    return profile_add_frame(decoder->chain->tables, &frame);
}

static uint32_t read_node_below(struct decoder *decoder, uint32_t parent)
{
    struct chain *chain = decoder->chain;
    uint64_t *callee = chain_callee(chain, parent);
    uint64_t code = read_u32(decoder);
    uint64_t frame = code == CHAIN_NEW        ? read_new_frame(decoder)
                     : code == CHAIN_EXPECTED ? *callee - 1
                                              : code - CHAIN_KNOWN;
    frame = below(decoder, frame, profile_frame_count(chain->tables));
    *callee = frame + 1;
    return chain_add_node(chain, parent, (uint32_t)frame);
}

static void read_stacks(struct decoder *decoder)
{
    for (uint64_t left; (left = varint_read(&decoder->in, PROFILE_MAX_DEPTH + 1));) {
        uint32_t node = varint_read_index(&decoder->in, decoder->chain->nodes.count);
        while (--left > 0 && can_go_on(decoder))
            node = read_node_below(decoder, node);
        intern_add(&decoder->chain->stacks, &node, sizeof node);
    }
}

static uint32_t copy_string(struct decoder *decoder, uint32_t string)
{
    return profile_add_string(decoder->into, profile_string(decoder->chain->tables, string));
}

static uint32_t copy_frame(struct decoder *decoder, uint32_t number)
{
    uint64_t *copy = chain_memo_at(&decoder->frames, number);
    if (!*copy) {
        struct frame frame = *profile_frame(decoder->chain->tables, number);
        frame.name = copy_string(decoder, frame.name);
        frame.file = copy_string(decoder, frame.file);
        *copy = profile_add_frame(decoder->into, &frame) + 1;
    }
    return (uint32_t)*copy - 1;
}

static uint32_t copy_stack(struct decoder *decoder, uint32_t number, uint32_t *frames)
{
    uint64_t *copy = chain_memo_at(&decoder->stacks, number);
    if (*copy)
        return (uint32_t)*copy - 1;
    size_t depth = 0;
    uint32_t id = *(const uint32_t *)intern_key(&decoder->chain->stacks, number, NULL);
    for (; id && depth < PROFILE_MAX_DEPTH; id = chain_node(decoder->chain, id)->parent)
        frames[depth++] = copy_frame(decoder, chain_node(decoder->chain, id)->frame);
    below(decoder, decoder->stack_frames += depth, SEGMENT_MAX_STACK_FRAMES);
    *copy = profile_add_stack(decoder->into, frames, depth) + 1;
    return (uint32_t)*copy - 1;
}

static uint32_t copy_thread(struct decoder *decoder, uint32_t number)
{
    uint64_t *copy = chain_memo_at(&decoder->threads, number);
    if (!*copy) {
        struct thread thread = *profile_thread(decoder->chain->tables, number);
        thread.process_name = copy_string(decoder, thread.process_name);
        thread.thread_name = copy_string(decoder, thread.thread_name);
        thread.rank = copy_string(decoder, thread.rank);
        thread.runtime_name = copy_string(decoder, thread.runtime_name);
        *copy = profile_add_thread(decoder->into, &thread) + 1;
    }
    return (uint32_t)*copy - 1;
}

static uint32_t read_stack_of(struct decoder *decoder, uint64_t *last)
{
    uint64_t code = read_u32(decoder);
    if (code != CHAIN_EXPECTED)
        *last = code == CHAIN_NEW ? decoder->next_new_stack++ : code - CHAIN_KNOWN;
    return (uint32_t)below(decoder, *last, decoder->chain->stacks.count);
}

static void read_samples(struct decoder *decoder, bool are_waits, int64_t start_ms)
{
    struct chain *chain = decoder->chain;
    read_stacks(decoder);
    size_t count = varint_read(&decoder->in, SEGMENT_MAX_SAMPLES);
    AUTO_FREE struct sample *samples = xcalloc(count + 1, sizeof *samples);
    struct sample *end = samples + count;
    uint64_t time_ms = (uint64_t)start_ms, thread = 0;
    for (struct sample *each = samples; each < end; each++)
        each->time_ns = MILLISECOND_NS * (int64_t)below(decoder, read_change(decoder, &time_ms),
                                                        CHUNK_MAX_TIME_MS + 1);
    for (struct sample *each = samples; each < end; each++)
        each->thread = (uint32_t)below(decoder, read_change(decoder, &thread),
                                       profile_thread_count(chain->tables));
    for (struct sample *each = samples; each < end; each++)
        each->stack =
            read_stack_of(decoder, chain_memo_at(&chain->last_stacks[are_waits], each->thread));
    for (struct sample *each = samples; each < end; each++)
        each->weight = read_u32(decoder);
    for (struct sample *each = samples; each < end; each++)
        each->flags = read_u32(decoder);

    AUTO_FREE uint32_t *frames = xreallocarray(NULL, PROFILE_MAX_DEPTH, sizeof *frames);
    for (struct sample *each = samples; decoder->into && each < end && !decoder->in.failed;
         each++) {
        each->thread = copy_thread(decoder, each->thread);
        each->stack = copy_stack(decoder, each->stack, frames);
        (are_waits ? profile_add_wait : profile_add_sample)(decoder->into, each);
    }
}

static uint32_t read_series(struct decoder *decoder, uint64_t *last)
{
    struct chain *chain = decoder->chain;
    uint64_t number = below(decoder, read_change(decoder, last), chain->series.count + 1);
    if (number < chain->series.count)
        return (uint32_t)number;
    struct chain_series series = {
        .thread = (uint32_t)varint_read(&decoder->in, profile_thread_count(chain->tables)),
    };
    series.metric = read_u32(decoder);
    return intern_add(&chain->series, &series, sizeof series);
}

static void read_readings(struct decoder *decoder)
{
    size_t count = varint_read(&decoder->in, SEGMENT_MAX_READINGS);
    AUTO_FREE uint32_t *numbers = xcalloc(count + 1, sizeof *numbers);
    uint64_t last = 0;
    for (size_t i = 0; i < count; i++)
        numbers[i] = read_series(decoder, &last);
    for (size_t i = 0; i < count && !decoder->in.failed; i++) {
        const struct chain_series *series = intern_key(&decoder->chain->series, numbers[i], NULL);
        uint64_t *baseline = chain_baseline(decoder->chain, numbers[i], series->metric);
        uint64_t value =
            baseline ? read_change(decoder, baseline) : varint_read(&decoder->in, UINT64_MAX);
        if (!decoder->into || series->metric >= METRIC_COUNT)
            continue;
        uint32_t thread =
            series->thread ? copy_thread(decoder, series->thread - 1) : WHOLE_CONTAINER;
        profile_add_reading(decoder->into, (struct reading){ thread, series->metric,
                                                             value * chain_unit(series->metric) });
    }
}

int chain_decode(struct chain *chain, const struct chunk *chunk, const struct buffer *body,
                 struct segment_info *info, struct profile *into, struct error *err)
{
    const uint8_t *start = (const uint8_t *)buffer_text(body);
    AUTO(decoder_free)
    struct decoder decoder = {
        { start, start + body->size }, chain, into, (uint32_t)chain->stacks.count
    };
    info->start_ns = chunk->start_ms * MILLISECOND_NS;
    info->end_ns = chunk->end_ms * MILLISECOND_NS;
    read_info(&decoder, info);
    read_threads(&decoder);
    read_samples(&decoder, false, chunk->start_ms);
    read_samples(&decoder, true, chunk->start_ms);
    read_readings(&decoder);
    if (!can_go_on(&decoder) || decoder.in.at != decoder.in.end)
        return error_invalid(err, "the recording is damaged: its tables are malformed");
    return 0;
}
