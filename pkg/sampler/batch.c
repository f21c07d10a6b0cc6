#include "sampler/batch.h"

void batch_start(struct batch *batch)
{
    struct profile *previous = TAKE(batch->profile);
    batch_free(batch);
    *batch = (struct batch){ .profile = profile_new(),
                             .previous = previous,
                             .generation = batch->generation + 1,
                             .findings = json_array() };
    if (previous)
        profile_expect(batch->profile, profile_string_count(previous),
                       profile_frame_count(previous), profile_stack_count(previous));
}

void batch_free(struct batch *batch)
{
    profile_free(TAKE(batch->profile));
    profile_free(TAKE(batch->previous));
    free(TAKE(batch->carried));
    json_decref(TAKE(batch->findings));
}

static uint32_t carry_string(struct batch *batch, uint32_t string)
{
    return profile_add_string(batch->profile, profile_string(batch->previous, string));
}

/* The threads of a pool wait in the same frames. */
static uint32_t carry_frame(struct batch *batch, uint32_t id)
{
    if (!batch->carried)
        batch->carried = xcalloc(profile_frame_count(batch->previous), sizeof *batch->carried);
    if (!batch->carried[id]) {
        struct frame frame = *profile_frame(batch->previous, id);
        frame.name = carry_string(batch, frame.name);
        frame.file = carry_string(batch, frame.file);
        batch->carried[id] = profile_add_frame(batch->profile, &frame) + 1;
    }
    return batch->carried[id] - 1;
}

uint32_t batch_carry_stack(struct batch *batch, uint32_t stack)
{
    size_t depth;
    const uint32_t *old = profile_stack(batch->previous, stack, &depth);
    uint32_t frames[PROFILE_MAX_DEPTH];
    for (size_t i = 0; i < depth; i++)
        frames[i] = carry_frame(batch, old[i]);
    return profile_add_stack(batch->profile, frames, depth);
}

static uint32_t add_thread(struct batch *batch, const struct process *process,
                           const struct task *task, const char *runtime_name)
{
    struct thread thread = { .pid = (uint32_t)process->key,
                             .tid = (uint32_t)task->key,
                             .process_name = profile_add_string(batch->profile, process->name),
                             .thread_name = profile_add_string(batch->profile, task->name),
                             .rank = profile_add_string(batch->profile, process->rank.text),
                             .runtime_name = profile_add_string(batch->profile, runtime_name),
                             .parent_pid = (uint32_t)process->parent };
    return profile_add_thread(batch->profile, &thread);
}

uint32_t batch_thread(struct batch *batch, const struct process *process, const struct task *task)
{
    return add_thread(batch, process, task,
                      process->interpreter
                          ? runtimes[process->runtime]->thread_name(process->interpreter, task->key)
                          : NULL);
}

uint32_t batch_carry_thread(struct batch *batch, const struct process *process,
                            const struct task *task, uint32_t previous)
{
    uint32_t name = profile_thread(batch->previous, previous)->runtime_name;
    return add_thread(batch, process, task, profile_string(batch->previous, name));
}

void batch_add_sample(struct batch *batch, const struct process *process, const struct task *task,
                      struct sample sample)
{
    sample.thread = batch_thread(batch, process, task);
    if (process->interpreter && process->gil_holder == task->key)
        sample.flags |= SAMPLE_HOLDS_GIL;
    profile_add_sample(batch->profile, &sample);
}
