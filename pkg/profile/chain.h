/* What the chunks of a chain share. The writer and the reader each build the same copy, so a chunk
 * names only what is new, and the rest by number or by how it differs from the last time. */
#pragma once

#include "profile/segment.h"

/* A node of the tree of all stacks. Node 0 is the empty stack. */
struct chain_node {
    uint32_t parent;
    uint32_t frame;
};

/* One metric of one thread. */
struct chain_series {
    uint32_t thread; /* plus one, or 0 for the container */
    uint32_t metric;
};

/* How a string, a frame, or a sample's stack is named. */
enum chain_code {
    CHAIN_EXPECTED, /* the frame that its caller last had; the stack that its thread last had */
    CHAIN_NEW,      /* its definition follows; a stack's has gone before */
    CHAIN_KNOWN,    /* plus its number */
};

/* An array that grows, with zeros, to whichever index is asked for. */
struct chain_memo {
    uint64_t *values;
    size_t capacity;
};

struct chain {
    struct profile *tables; /* strings, frames and threads */
    struct intern nodes;
    struct intern stacks; /* the nodes that samples end in */
    struct intern series;
    struct chain_memo callees;        /* by frame */
    struct chain_memo last_stacks[2]; /* by thread, of samples and of waits */
    struct chain_memo last_values;    /* by series */
    uint64_t last_alive;
    uint64_t last_memory;
};

/* Raw deflate, which is flushed after each chunk. */
#define CHAIN_WINDOW_BITS (-15)
/* Each flush ends in these bytes, so they are not stored. */
#define CHAIN_FLUSH_MARK "\0\0\xff\xff"
#define CHAIN_MAX_BODY_SIZE (16 << 20)

/* Frees what it has, and leaves it as at the start of a chain. */
void chain_reset(struct chain *chain);
void chain_free(struct chain *chain);
size_t chain_memory(const struct chain *chain);

/* Valid until the next call for the same memo. */
uint64_t *chain_memo_at(struct chain_memo *memo, size_t index);
void chain_memo_free(struct chain_memo *memo);

uint32_t chain_add_node(struct chain *chain, uint32_t parent, uint32_t frame);
const struct chain_node *chain_node(const struct chain *chain, uint32_t id);
/* Where the frame that is expected below this node is kept, plus one. */
uint64_t *chain_callee(struct chain *chain, uint32_t node);

/* What a stored 1 stands for. */
uint64_t chain_unit(uint32_t metric);
/* Where the value is kept that this series is stored as a difference from; NULL if it is not. */
uint64_t *chain_baseline(struct chain *chain, uint32_t series, uint32_t metric);
