/* A thread's stack: the copy in a sample and, past its end, the process's own memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define STACK_RETURN_SLOTS 4

struct stack_memory {
    pid_t pid;
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
    size_t copied_size; /* the part that was taken with the sample */
    size_t prefetched;
    bool goes_on;
    bool is_cut_off; /* it went on, but the rest could not be read or had changed */
    /* Where the copy's outermost return addresses lie. While the process still has them there,
     * the frames further out have not returned either. */
    uint64_t return_slots[STACK_RETURN_SLOTS];
    size_t return_slot_count;
    uint8_t *storage; /* kept from one stack to the next */
    size_t capacity;
};

/* The copy is borrowed. With no copy and `goes_on`, all is read from the process. */
void stack_memory_reset(struct stack_memory *memory, pid_t pid, uint64_t address,
                        const uint8_t *copy, size_t size, bool goes_on);
void stack_memory_free(struct stack_memory *memory);
bool stack_memory_read(struct stack_memory *memory, uint64_t address, uint64_t *value);
void stack_memory_add_return_slot(struct stack_memory *memory, uint64_t address);
