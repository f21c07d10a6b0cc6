#include "profile/profile.h"

#include "base/text.h"

#include <string.h>

_Static_assert(sizeof(struct frame) == 24 && sizeof(struct thread) == 28, "keys have no padding");

struct profile {
    struct intern strings;
    struct intern frames;
    struct intern stacks;
    struct intern threads;
    struct sample *samples;
    size_t sample_count;
    size_t sample_capacity;
    struct sample *waits;
    size_t wait_count;
    size_t wait_capacity;
    struct reading *readings;
    size_t reading_count;
    size_t reading_capacity;
};

struct profile *profile_new(void)
{
    struct profile *profile = xcalloc(1, sizeof *profile);
    intern_add_text(&profile->strings, "");
    return profile;
}

static void free_contents(struct profile *profile)
{
    intern_free(&profile->strings);
    intern_free(&profile->frames);
    intern_free(&profile->stacks);
    intern_free(&profile->threads);
    free(profile->samples);
    free(profile->waits);
    free(profile->readings);
}

void profile_free(struct profile *profile)
{
    if (profile)
        free_contents(profile);
    free(profile);
}

void profile_clear(struct profile *profile)
{
    free_contents(profile);
    *profile = (struct profile){ 0 };
    intern_add_text(&profile->strings, "");
}

void profile_expect(struct profile *profile, size_t strings, size_t frames, size_t stacks)
{
    intern_expect(&profile->strings, strings);
    intern_expect(&profile->frames, frames);
    intern_expect(&profile->stacks, stacks);
}

static bool is_ascii(const char *text, size_t length)
{
    uint64_t bits = 0, word;
    for (; length >= sizeof word; text += sizeof word, length -= sizeof word) {
        memcpy(&word, text, sizeof word);
        bits |= word;
    }
    while (length > 0)
        bits |= (uint8_t)text[--length];
    return (bits & UINT64_C(0x8080808080808080)) == 0;
}

uint32_t profile_add_string(struct profile *profile, const char *text)
{
    if (!text)
        return 0;
    size_t length = strnlen(text, PROFILE_MAX_STRING);
    if (length < PROFILE_MAX_STRING && is_ascii(text, length))
        return intern_add(&profile->strings, text, length + 1);
    uint32_t id = 0;
    if (profile_find_string(profile, text, &id))
        return id;
    AUTO_FREE char *valid = text_valid_utf8(text, length);
    return intern_add_text(&profile->strings, valid);
}

uint32_t profile_add_frame(struct profile *profile, const struct frame *frame)
{
    return intern_add(&profile->frames, frame, sizeof *frame);
}

uint32_t profile_add_stack(struct profile *profile, const uint32_t *frames, size_t depth)
{
    if (depth > PROFILE_MAX_DEPTH)
        depth = PROFILE_MAX_DEPTH;
    return intern_add(&profile->stacks, frames, depth * sizeof *frames);
}

uint32_t profile_add_thread(struct profile *profile, const struct thread *thread)
{
    return intern_add(&profile->threads, thread, sizeof *thread);
}

void profile_add_sample(struct profile *profile, const struct sample *sample)
{
    profile->samples = array_reserve(profile->samples, &profile->sample_capacity,
                                     profile->sample_count + 1, sizeof *sample);
    profile->samples[profile->sample_count++] = *sample;
}

void profile_replace_sample(struct profile *profile, size_t index, const struct sample *sample)
{
    profile->samples[index] = *sample;
}

void profile_add_wait(struct profile *profile, const struct sample *wait)
{
    profile->waits = array_reserve(profile->waits, &profile->wait_capacity, profile->wait_count + 1,
                                   sizeof *wait);
    profile->waits[profile->wait_count++] = *wait;
}

void profile_add_reading(struct profile *profile, struct reading reading)
{
    profile->readings = array_reserve(profile->readings, &profile->reading_capacity,
                                      profile->reading_count + 1, sizeof reading);
    profile->readings[profile->reading_count++] = reading;
}

bool profile_find_string(const struct profile *profile, const char *text, uint32_t *id)
{
    return intern_find(&profile->strings, text, strlen(text) + 1, id);
}

bool profile_find_frame(const struct profile *profile, const struct frame *frame, uint32_t *id)
{
    return intern_find(&profile->frames, frame, sizeof *frame, id);
}

bool profile_find_thread(const struct profile *profile, const struct thread *thread, uint32_t *id)
{
    return intern_find(&profile->threads, thread, sizeof *thread, id);
}

const struct intern *profile_string_table(const struct profile *profile)
{
    return &profile->strings;
}

const struct intern *profile_frame_table(const struct profile *profile)
{
    return &profile->frames;
}

size_t profile_string_count(const struct profile *profile)
{
    return profile->strings.count;
}

size_t profile_frame_count(const struct profile *profile)
{
    return profile->frames.count;
}

size_t profile_stack_count(const struct profile *profile)
{
    return profile->stacks.count;
}

size_t profile_thread_count(const struct profile *profile)
{
    return profile->threads.count;
}

size_t profile_sample_count(const struct profile *profile)
{
    return profile->sample_count;
}

size_t profile_wait_count(const struct profile *profile)
{
    return profile->wait_count;
}

size_t profile_reading_count(const struct profile *profile)
{
    return profile->reading_count;
}

const char *profile_string(const struct profile *profile, uint32_t id)
{
    return intern_text(&profile->strings, id);
}

const struct frame *profile_frame(const struct profile *profile, uint32_t id)
{
    return intern_key(&profile->frames, id, NULL);
}

const uint32_t *profile_stack(const struct profile *profile, uint32_t id, size_t *depth)
{
    size_t size;
    const uint32_t *frames = intern_key(&profile->stacks, id, &size);
    *depth = size / sizeof *frames;
    return frames;
}

const struct thread *profile_thread(const struct profile *profile, uint32_t id)
{
    return intern_key(&profile->threads, id, NULL);
}

const struct sample *profile_sample(const struct profile *profile, size_t index)
{
    return &profile->samples[index];
}

const struct sample *profile_wait(const struct profile *profile, size_t index)
{
    return &profile->waits[index];
}

const struct reading *profile_reading(const struct profile *profile, size_t index)
{
    return &profile->readings[index];
}

static int compare_times(const void *left, const void *right)
{
    const struct sample *a = left, *b = right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

struct sample *profile_sort_samples(const struct profile *profile, size_t count,
                                    const struct sample *(*at)(const struct profile *, size_t))
{
    struct sample *samples = xcalloc(count + 1, sizeof *samples);
    for (size_t i = 0; i < count; i++)
        samples[i] = *at(profile, i);
    qsort(samples, count, sizeof *samples, compare_times);
    return samples;
}

size_t profile_memory(const struct profile *profile)
{
    return intern_memory(&profile->strings) + intern_memory(&profile->frames) +
           intern_memory(&profile->stacks) + intern_memory(&profile->threads) +
           (profile->sample_count + profile->wait_count) * sizeof *profile->samples +
           profile->reading_count * sizeof *profile->readings;
}
