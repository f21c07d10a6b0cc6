/* docs/reports.md describes the format. */
#include "profile/segment.h"

#include "base/text.h"
#include "profile/envelope.h"
#include "profile/varint.h"

#include <string.h>

#define FILE_SUFFIX ".segment"
/* Half of the rows allowed. An entry of any table but the stacks takes 32 bytes or more. */
#define FULL_MEMORY (4 << 20)
#define FULL_STACKS (1 << 17)

static void put_text(struct buffer *body, const char *text)
{
    varint_append_bytes(body, text, text ? strlen(text) : 0);
}

static uint64_t not_negative(int64_t value)
{
    return value > 0 ? (uint64_t)value : 0;
}

static void put_info(struct buffer *body, const struct segment_info *info)
{
    varint_append(body, info->number);
    put_text(body, info->profiler);
    varint_append(body, not_negative(info->period));
    varint_append(body, not_negative(info->start_ns));
    varint_append(body, not_negative(info->end_ns));
    put_text(body, info->end_reason);
    varint_append(body, info->lost_samples);
    varint_append(body, info->torn_reads);
    varint_append(body, not_negative(info->sampler_cpu_ns));
    varint_append(body, info->sampler_memory_bytes);
    AUTO_FREE char *findings =
        json_array_size(info->findings) > 0 ? json_dumps(info->findings, JSON_COMPACT) : NULL;
    put_text(body, findings);
}

static void put_strings(struct buffer *body, const struct profile *profile)
{
    varint_append(body, profile_string_count(profile));
    for (uint32_t id = 0; id < profile_string_count(profile); id++)
        put_text(body, profile_string(profile, id));
}

static void put_frames(struct buffer *body, const struct profile *profile)
{
    varint_append(body, profile_frame_count(profile));
    for (uint32_t id = 0; id < profile_frame_count(profile); id++) {
        const struct frame *frame = profile_frame(profile, id);
        varint_append(body, frame->kind);
        varint_append(body, frame->name);
        varint_append(body, frame->file);
        varint_append(body, frame->line);
        varint_append(body, frame->address);
    }
}

/* Stacks mostly differ near the leaf, so each leaves out the root that the one before it has. */
static void put_stacks(struct buffer *body, const struct profile *profile)
{
    const uint32_t *previous = NULL;
    size_t previous_depth = 0;
    varint_append(body, profile_stack_count(profile));
    for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
        size_t depth;
        const uint32_t *frames = profile_stack(profile, id, &depth);
        size_t shared = 0;
        while (shared < depth && shared < previous_depth &&
               frames[depth - 1 - shared] == previous[previous_depth - 1 - shared])
            shared++;
        varint_append(body, shared);
        varint_append(body, depth - shared);
        for (size_t i = depth - shared; i-- > 0;)
            varint_append(body, frames[i]);
        previous = frames;
        previous_depth = depth;
    }
}

static void put_threads(struct buffer *body, const struct profile *profile,
                        enum segment_version version)
{
    varint_append(body, profile_thread_count(profile));
    for (uint32_t id = 0; id < profile_thread_count(profile); id++) {
        const struct thread *thread = profile_thread(profile, id);
        varint_append(body, thread->pid);
        varint_append(body, thread->tid);
        varint_append(body, thread->process_name);
        varint_append(body, thread->thread_name);
        varint_append(body, thread->rank);
        if (version >= SEGMENT_VERSION_READINGS) {
            varint_append(body, thread->runtime_name);
            varint_append(body, thread->parent_pid);
        }
    }
}

static void put_samples(struct buffer *body, const struct profile *profile, size_t count,
                        const struct sample *(*sample_at)(const struct profile *, size_t))
{
    AUTO_FREE struct sample *samples = profile_sort_samples(profile, count, sample_at);
    uint64_t previous_us = 0;
    varint_append(body, count);
    for (size_t i = 0; i < count; i++) {
        uint64_t time_us = not_negative(samples[i].time_ns) / 1000;
        varint_append(body, time_us - previous_us);
        varint_append(body, samples[i].thread);
        varint_append(body, samples[i].stack);
        varint_append(body, samples[i].weight);
        varint_append(body, samples[i].flags);
        previous_us = time_us;
    }
}

static void put_readings(struct buffer *body, const struct profile *profile)
{
    varint_append(body, profile_reading_count(profile));
    for (size_t i = 0; i < profile_reading_count(profile); i++) {
        const struct reading *reading = profile_reading(profile, i);
        varint_append(body, reading->thread == WHOLE_CONTAINER ? 0 : reading->thread + 1);
        varint_append(body, reading->metric);
        varint_append(body, reading->value);
    }
}

bool segment_is_full(const struct profile *profile)
{
    return profile_memory(profile) >= FULL_MEMORY || profile_stack_count(profile) >= FULL_STACKS;
}

enum weight segment_implied_weight(const char *profiler)
{
    const struct profiler_descriptor *descriptor = profiler_named(profiler);
    return descriptor ? descriptor->weight : WEIGHT_CPU_TIME;
}

static bool needs_readings_version(const struct profile *profile)
{
    bool needs = profile_wait_count(profile) > 0 || profile_reading_count(profile) > 0;
    for (uint32_t id = 0; id < profile_thread_count(profile); id++)
        needs |=
            profile_thread(profile, id)->runtime_name || profile_thread(profile, id)->parent_pid;
    return needs;
}

/* The oldest that says the same, so that an older controller or plugin can read it. */
static enum segment_version version_for(const struct segment_info *info,
                                        const struct profile *profile)
{
    if (needs_readings_version(profile))
        return SEGMENT_VERSION_READINGS;
    bool is_implied =
        info->weight != WEIGHT_BYTES && info->weight == segment_implied_weight(info->profiler);
    return is_implied || info->period == 0 ? SEGMENT_VERSION_FIRST : SEGMENT_VERSION_WEIGHTED;
}

void segment_encode(const struct segment_info *info, const struct profile *profile,
                    struct buffer *out)
{
    AUTO_PROFILE struct profile *empty = NULL;
    if (!profile)
        profile = empty = profile_new();
    AUTO_BUFFER struct buffer body = { 0 };
    enum segment_version version = version_for(info, profile);
    if (version >= SEGMENT_VERSION_WEIGHTED)
        varint_append(&body, info->weight);
    put_info(&body, info);
    put_strings(&body, profile);
    put_frames(&body, profile);
    put_stacks(&body, profile);
    put_threads(&body, profile, version);
    put_samples(&body, profile, profile_sample_count(profile), profile_sample);
    if (version >= SEGMENT_VERSION_READINGS) {
        put_samples(&body, profile, profile_wait_count(profile), profile_wait);
        put_readings(&body, profile);
    }
    envelope_seal(version, &body, out);
}

char *segment_file_name(uint32_t number)
{
    return xasprintf("%06u" FILE_SUFFIX, number);
}

bool segment_file_number(const char *name, uint32_t *number)
{
    uint32_t candidate = (uint32_t)strtoul(name, NULL, 10);
    AUTO_FREE char *expected = segment_file_name(candidate);
    if (!text_equal(name, expected))
        return false;
    *number = candidate;
    return true;
}
