/* The code objects of one process that we have read. A freed one's address is soon used again, so
 * each is compared with the target's memory in every read that uses it, until it has lasted. */
#pragma once

#include "sampler/runtimes/python/functions.h"
#include "sampler/runtimes/python/image.h"

#include <uthash.h>

#define CODE_PARTS 3 /* name, file and line table */

struct code_header {
    uint64_t type;
    uint64_t parts[CODE_PARTS];
    uint64_t bytecode; /* the bytes object to 3.10, then the length */
    int64_t first_line;
};

struct python_code {
    uint64_t key;
    uint64_t address;
    uint32_t frame_size; /* on the data stack; 0 to 3.10, and for a generator or a coroutine */
    uint64_t bytecode;   /* in 3.10, functions that compile alike share it */
    uint64_t bytecode_size;
    const struct runtime_function *function; /* NULL for the interpreter's own trampoline */
    bool is_module;
    bool is_stale;

    struct code_header header;
    struct remote_range parts[CODE_PARTS];
    unsigned part_hashes[CODE_PARTS];
    int64_t loaded_ms;
    int64_t checked_ms;
    int64_t parts_checked_ms;
    uint64_t checked_in_read;
    uint8_t *line_table;
    size_t line_table_size;
    struct {
        uint32_t offset_plus_one;
        int line;
    } recent_lines[4];
    struct python_code *next_stale;
    UT_hash_handle hh;
};

struct code_cache {
    struct python_image *image;
    struct function_table *functions;
    struct python_code *by_address;
    struct python_code **by_bytecode; /* in order */
    size_t count;
    size_t capacity;
    size_t bytes;
    struct python_code *stale;
    uint64_t read_number;
    int64_t now_ms;
};

/* Ends the life of every code pointer handed out so far. */
void codes_begin_read(struct code_cache *cache, int64_t now_ms);
void codes_clear(struct code_cache *cache);

/* From 3.14t a thread may run its own `copy` of the bytecode, and each is a code of its own here.
 * Copy 0 is the object's. */
struct python_code *codes_find(const struct code_cache *cache, uint64_t address, uint32_t copy);
/* Marks those that the target no longer has as stale, and forgets them. NULLs are passed over. */
void codes_check(struct code_cache *cache, struct python_code *const *codes, size_t count);
/* Reads it unless it is known. NULL if there is no code object at `address`. */
struct python_code *codes_load(struct code_cache *cache, uint64_t address, uint32_t copy);
/* The known code objects whose bytecode holds `address`, borrowed until the cache changes. */
size_t codes_containing(const struct code_cache *cache, uint64_t address,
                        struct python_code *const **codes);
int codes_line(const struct code_cache *cache, struct python_code *code, uint32_t offset);
/* Whether the code at `address` uses the other's name, as a caller mostly does. From 3.11. */
bool codes_mention(const struct code_cache *cache, uint64_t address, uint64_t other);
