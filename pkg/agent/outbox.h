/* What waits to go to the controller, in a queue for each order, and what the agent must remember
 * over a restart. It is one file of bounded size, which the agent's processes share. Any of them
 * may append, one takes, and each may be killed at any moment. */
#pragma once

#include "api/protocol.h"
#include "base/buffer.h"
#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

#define REMEMBERED_ORDERS 32
/* The orders that the controller gives at once, and the embedded one. */
#define CAPTURE_QUEUES (MAX_ORDERS + 1)
/* Watches have the one after those. */
#define WATCH_QUEUE CAPTURE_QUEUES
#define OUTBOX_QUEUES (CAPTURE_QUEUES + 1)

/* Each records one order at a time. A dump cannot wait for a long window to end. */
enum {
    EXECUTOR_ORDINARY,
    EXECUTOR_URGENT,
    EXECUTOR_WATCH,
    EXECUTORS,
};

struct outbox;

/* These numbers and structs are stored. */
enum entry_kind {
    ENTRY_PROGRESS = 1,
    ENTRY_SEGMENT = 2,
    ENTRY_FILE = 3,
    /* A file that is far too large for the outbox. The body is its path in the shared volume. */
    ENTRY_SLICE = 4,
    ENTRY_CHUNK = 5,        /* a second of a watch */
    ENTRY_URGENT_CHUNK = 6, /* one that is wanted in the store at once */
};

struct outbox_entry {
    uint32_t kind;
    uint32_t number; /* of a segment or a chunk */
    uint64_t size;   /* of the body */
    char order[ORDER_ID_SIZE];
    char name[32]; /* of a file or a slice */
    uint64_t slice_size;
};

/* An order from its acceptance until its end is in the outbox. */
struct recording_state {
    char order[ORDER_ID_SIZE]; /* "" if there is none */
    char profiler[16];         /* "" if the agent does not know it */
    char end_reason[24];       /* set once the last of its data is in */
    uint32_t queue;
    uint32_t next_segment;
    uint32_t starts;              /* of its process */
    _Atomic bool needs_heartbeat; /* as it has no segments to show that it lives */
};

/* How far a queue has got ahead of the store. A position counts the queue's bytes, and only grows.
 */
struct queue_marks {
    _Atomic uint64_t streamed_bytes; /* grows while slices and copies make their way */
    _Atomic uint64_t handed_over;    /* up to here the controller has all, if only in its spool */
    _Atomic uint64_t spooled;        /* the end of the last slice that the spool has taken */
    _Atomic uint64_t released;       /* up to here the slices are left to the spool */
};

struct agent_memory {
    char session[2048];
    char secret[72]; /* that an ephemeral agent's nonce is bound to */
    struct recording_state recordings[EXECUTORS];
    struct queue_marks marks[OUTBOX_QUEUES];
    uint32_t taken_count;
    char taken[REMEMBERED_ORDERS][ORDER_ID_SIZE];
    _Atomic int64_t put_off_ms; /* when a controller last answered "not now"; monotonic */
    _Atomic bool is_pod_ending;
    _Atomic int64_t lost_chain_ms; /* of the last chunk that was dropped before it was sent */
};

/* What another program needs to share an open outbox. */
struct outbox_descriptors {
    int file;
    int doorbell;
};

/* Continues the outbox at `path`, or begins one. With NULL it is kept in memory. */
int outbox_open(const char *path, uint64_t limit_bytes, struct outbox **out, struct error *err);
/* Borrowed. */
struct outbox_descriptors outbox_descriptors(const struct outbox *outbox);
/* Takes the descriptors of an outbox that was opened with the same limit. */
int outbox_attach(struct outbox_descriptors descriptors, uint64_t limit_bytes, struct outbox **out,
                  struct error *err);
void outbox_free(struct outbox *outbox);
struct agent_memory *outbox_memory(struct outbox *outbox);
uint64_t outbox_capacity_bytes(const struct outbox *outbox);

/* For a new capture: an empty queue that no executor uses, or failing that the shortest. */
unsigned outbox_choose_queue(const struct outbox *outbox);
/* ERROR_NO_SPACE if the queue has had its share. Some room is kept for what is `essential`, so that
 * a capture can end. The threads of one process must take turns. */
int outbox_append(struct outbox *outbox, unsigned queue, const struct outbox_entry *entry,
                  const void *bytes, bool essential, struct error *err);
/* Blocks until something has been appended since the last call. */
void outbox_await(struct outbox *outbox);
/* Reads the first entry that waits at or after `position`, and moves `position` past it. The kind
 * is ERROR_EMPTY if there is none; any other means that the queue is damaged. */
int outbox_read(struct outbox *outbox, unsigned queue, uint64_t *position,
                struct outbox_entry *entry, struct buffer *body, struct error *err);
/* Drops all before `position`. Only one thread may do so for each queue. */
void outbox_remove(struct outbox *outbox, unsigned queue, uint64_t position);

/* The positions after the last entry that was added, and that was removed. */
uint64_t outbox_appended(const struct outbox *outbox, unsigned queue);
uint64_t outbox_removed(const struct outbox *outbox, unsigned queue);
uint64_t outbox_waiting_bytes(const struct outbox *outbox, unsigned queue);
/* Of the body of an ENTRY_PROGRESS. */
bool progress_is_end(const struct buffer *body);
