#include "profile/profile.h"

#include "base/memory.h"

static uint32_t copy_string(struct profile *profile, const struct profile *from, uint32_t string)
{
    return profile_add_string(profile, profile_string(from, string));
}

uint32_t profile_copy_stack(struct profile *profile, const struct profile *from, uint32_t stack)
{
    size_t depth;
    const uint32_t *old = profile_stack(from, stack, &depth);
    AUTO_FREE uint32_t *frames = xcalloc(depth + 1, sizeof *frames);
    for (size_t i = 0; i < depth; i++) {
        struct frame frame = *profile_frame(from, old[i]);
        frame.name = copy_string(profile, from, frame.name);
        frame.file = copy_string(profile, from, frame.file);
        frames[i] = profile_add_frame(profile, &frame);
    }
    return profile_add_stack(profile, frames, depth);
}

uint32_t profile_copy_thread(struct profile *profile, const struct profile *from, uint32_t thread)
{
    struct thread copy = *profile_thread(from, thread);
    copy.process_name = copy_string(profile, from, copy.process_name);
    copy.thread_name = copy_string(profile, from, copy.thread_name);
    copy.rank = copy_string(profile, from, copy.rank);
    copy.runtime_name = copy_string(profile, from, copy.runtime_name);
    return profile_add_thread(profile, &copy);
}

struct profile *profile_copy(const struct profile *from)
{
    struct profile *copy = profile_new();
    profile_expect(copy, profile_string_count(from), profile_frame_count(from),
                   profile_stack_count(from));
    for (uint32_t id = 0; id < profile_string_count(from); id++)
        copy_string(copy, from, id);
    for (uint32_t id = 0; id < profile_frame_count(from); id++)
        profile_add_frame(copy, profile_frame(from, id));
    for (uint32_t id = 0; id < profile_stack_count(from); id++) {
        size_t depth;
        const uint32_t *frames = profile_stack(from, id, &depth);
        profile_add_stack(copy, frames, depth);
    }
    for (uint32_t id = 0; id < profile_thread_count(from); id++)
        profile_add_thread(copy, profile_thread(from, id));
    for (size_t i = 0; i < profile_sample_count(from); i++)
        profile_add_sample(copy, profile_sample(from, i));
    for (size_t i = 0; i < profile_wait_count(from); i++)
        profile_add_wait(copy, profile_wait(from, i));
    for (size_t i = 0; i < profile_reading_count(from); i++)
        profile_add_reading(copy, *profile_reading(from, i));
    return copy;
}
