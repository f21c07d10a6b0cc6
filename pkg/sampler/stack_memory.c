#include "sampler/stack_memory.h"

#include "sampler/procfs.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_STACK_BYTES = 8 << 20,
    STEP_BYTES = 16 << 10,
    CACHE_LINE_BYTES = 64,
    PREFETCHED_BYTES = 1 << 10,
};

void stack_memory_reset(struct stack_memory *memory, pid_t pid, uint64_t address,
                        const uint8_t *copy, size_t size, bool goes_on)
{
    *memory = (struct stack_memory){ .pid = pid,
                                     .address = address,
                                     .bytes = copy,
                                     .size = size,
                                     .copied_size = size,
                                     .goes_on = goes_on,
                                     .storage = memory->storage,
                                     .capacity = memory->capacity };
}

void stack_memory_free(struct stack_memory *memory)
{
    free(memory->storage);
}

void stack_memory_add_return_slot(struct stack_memory *memory, uint64_t address)
{
    if (memory->copied_size >= sizeof address &&
        address - memory->address <= memory->copied_size - sizeof address)
        memory->return_slots[memory->return_slot_count++ % STACK_RETURN_SLOTS] = address;
}

static bool return_slots_agree(const struct stack_memory *memory)
{
    for (size_t i = 0; i < memory->return_slot_count && i < STACK_RETURN_SLOTS; i++) {
        uint64_t now;
        if (proc_read_memory(memory->pid, memory->return_slots[i], &now, sizeof now) !=
                sizeof now ||
            memcmp(&now, memory->bytes + (memory->return_slots[i] - memory->address), sizeof now) !=
                0)
            return false;
    }
    return true;
}

static void extend(struct stack_memory *memory, size_t needed)
{
    size_t wanted = needed + needed / 2 + STEP_BYTES;
    bool is_borrowed = memory->bytes != memory->storage;
    memory->storage = array_reserve(memory->storage, &memory->capacity, wanted, 1);
    if (is_borrowed && memory->size)
        memcpy(memory->storage, memory->bytes, memory->size);
    memory->bytes = memory->storage;

    size_t got = proc_read_memory(memory->pid, memory->address + memory->size,
                                  memory->storage + memory->size, wanted - memory->size);
    memory->is_cut_off = (got == 0 && errno != EFAULT) || !return_slots_agree(memory);
    if (!memory->is_cut_off)
        memory->size += got;
    memory->goes_on = memory->size == wanted;
}

bool stack_memory_read(struct stack_memory *memory, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - memory->address;
    if (offset >= MAX_STACK_BYTES)
        return false;
    if (offset + sizeof *value > memory->size && memory->goes_on)
        extend(memory, offset + sizeof *value);
    if (offset + sizeof *value > memory->size)
        return false;
    /* Another CPU wrote the copy, and each frame's place depends on the one before. */
    size_t ahead = MIN(offset + PREFETCHED_BYTES, memory->size);
    for (size_t at = MAX(memory->prefetched, offset); at < ahead; at += CACHE_LINE_BYTES) {
        __builtin_prefetch(memory->bytes + at);
        memory->prefetched = at + CACHE_LINE_BYTES;
    }
    memcpy(value, memory->bytes + offset, sizeof *value);
    return true;
}
