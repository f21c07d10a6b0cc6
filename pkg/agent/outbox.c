/* The file is a header, a table of blocks, and the blocks. A queue takes blocks as it grows and
 * gives them back as it is delivered, so one that is stuck holds only its own. */
#include "agent/outbox.h"

#include "base/text.h"
#include "profile/segment.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

#define OUTBOX_MAGIC "podprof outbox 3"
#define TABLE_OFFSET 32768
#define BLOCKS_OFFSET 65536
#define MAX_BLOCKS ((BLOCKS_OFFSET - TABLE_OFFSET) / sizeof(uint64_t))
#define MIN_BLOCKS 3
/* Blocks are whole pages on any kernel, so that their space can be given back. */
#define BLOCK_UNIT 65536
#define ESSENTIAL_BYTES 65536
/* A queue leaves this part of the room that it could reach to later orders. */
#define SPARED_PART 16
/* A larger position can only be damage. */
#define MAX_POSITION (UINT64_C(1) << 60)

/* A block's word in the table: its queue, from 1, above its place among that queue's blocks. */
#define PLACE_BITS 48
#define FREE_BLOCK 0

/* Each position moves after the work is done, so a process that dies half-way leaves nothing
 * half-done. */
struct positions {
    _Atomic uint64_t appended;
    _Atomic uint64_t removed;
};

struct header {
    char magic[16];
    uint64_t limit_bytes;
    struct positions queues[OUTBOX_QUEUES];
    struct agent_memory memory;
};
_Static_assert(sizeof(struct header) <= TABLE_OFFSET, "the header must fit before the table");

struct outbox {
    int fd;
    int doorbell;
    uint64_t block_bytes;
    size_t block_count;
    struct header *header;
    /* Only appenders take blocks, under the lock. Only a queue's remover frees those behind it. */
    _Atomic uint64_t *table;
};

static uint64_t block_bytes_for(uint64_t limit_bytes)
{
    return roundup(howmany(limit_bytes, MAX_BLOCKS), BLOCK_UNIT);
}

static size_t block_count_for(uint64_t limit_bytes)
{
    return limit_bytes > BLOCKS_OFFSET
               ? (limit_bytes - BLOCKS_OFFSET) / block_bytes_for(limit_bytes)
               : 0;
}

uint64_t outbox_removed(const struct outbox *outbox, unsigned queue)
{
    return atomic_load(&outbox->header->queues[queue].removed);
}

uint64_t outbox_appended(const struct outbox *outbox, unsigned queue)
{
    return atomic_load(&outbox->header->queues[queue].appended);
}

uint64_t outbox_waiting_bytes(const struct outbox *outbox, unsigned queue)
{
    uint64_t removed = outbox_removed(outbox, queue);
    return outbox_appended(outbox, queue) - removed;
}

uint64_t outbox_capacity_bytes(const struct outbox *outbox)
{
    return outbox->block_count * outbox->block_bytes;
}

static uint64_t word_for(const struct outbox *outbox, unsigned queue, uint64_t position)
{
    return (uint64_t)(queue + 1) << PLACE_BITS | MIN(position, MAX_POSITION) / outbox->block_bytes;
}

/* OUTBOX_QUEUES or more if the block is no queue's. */
static uint64_t queue_of(uint64_t word)
{
    return (word >> PLACE_BITS) - 1;
}

/* Returns the block count if there is none. */
static size_t find_block(const struct outbox *outbox, uint64_t word)
{
    size_t block = 0;
    while (block < outbox->block_count && atomic_load(&outbox->table[block]) != word)
        block++;
    return block;
}

static off_t offset_of(const struct outbox *outbox, size_t block, uint64_t position)
{
    return (off_t)(BLOCKS_OFFSET + block * outbox->block_bytes + position % outbox->block_bytes);
}

/* A file system that cannot punch holes keeps the space, which is within the limit all the same. */
static void free_block(struct outbox *outbox, size_t block)
{
    fallocate(outbox->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset_of(outbox, block, 0),
              (off_t)outbox->block_bytes);
    atomic_store(&outbox->table[block], FREE_BLOCK);
}

/* Those of an append that failed or was killed, and of damage. */
static void free_stray_blocks(struct outbox *outbox)
{
    for (size_t block = 0; block < outbox->block_count; block++) {
        uint64_t word = atomic_load(&outbox->table[block]);
        unsigned queue = (unsigned)MIN(queue_of(word), OUTBOX_QUEUES);
        if (word != FREE_BLOCK &&
            (queue == OUTBOX_QUEUES ||
             word > word_for(outbox, queue, outbox_appended(outbox, queue) + ESSENTIAL_BYTES)))
            free_block(outbox, block);
    }
}

static bool has_had_its_share(const struct outbox *outbox, unsigned queue)
{
    size_t own = 0;
    size_t unused = 0;
    for (size_t block = 0; block < outbox->block_count; block++) {
        uint64_t word = atomic_load(&outbox->table[block]);
        own += queue_of(word) == queue;
        unused += word == FREE_BLOCK;
    }
    return unused <= (own + unused) / SPARED_PART;
}

/* Gives the queue blocks, and space on the disk, for `size` bytes after its end. */
static int reserve(struct outbox *outbox, unsigned queue, uint64_t size, bool essential,
                   struct error *err)
{
    uint64_t position = outbox_appended(outbox, queue);
    for (uint64_t end = position + size, piece; position < end; position += piece) {
        piece = MIN(end - position, outbox->block_bytes - position % outbox->block_bytes);
        uint64_t word = word_for(outbox, queue, position);
        size_t block = find_block(outbox, word);
        if (block == outbox->block_count && (essential || !has_had_its_share(outbox, queue)))
            block = find_block(outbox, FREE_BLOCK);
        if (block == outbox->block_count)
            return error_set(err, ERROR_NO_SPACE,
                             "the agent's spool of %" PRIu64 " KiB is full, as the controller or "
                             "the store does not take its segments",
                             outbox_capacity_bytes(outbox) >> 10);
        atomic_store(&outbox->table[block], word);
        if (fallocate(outbox->fd, FALLOC_FL_KEEP_SIZE, offset_of(outbox, block, position),
                      (off_t)piece) < 0 &&
            (errno == ENOSPC || errno == EDQUOT))
            return error_errno(err, errno, "make room in the shared volume");
    }
    return 0;
}

static int copy(struct outbox *outbox, bool writing, unsigned queue, uint64_t position, char *bytes,
                size_t size, struct error *err)
{
    while (size) {
        size_t block = find_block(outbox, word_for(outbox, queue, position));
        if (block == outbox->block_count)
            return error_set(err, ERROR_CORRUPT, "the outbox has lost a block");
        size_t piece = MIN(size, outbox->block_bytes - position % outbox->block_bytes);
        off_t offset = offset_of(outbox, block, position);
        ssize_t done = TEMP_FAILURE_RETRY(writing ? pwrite(outbox->fd, bytes, piece, offset)
                                                  : pread(outbox->fd, bytes, piece, offset));
        if (done <= 0)
            return error_errno(err, done ? errno : EIO, "%s the outbox",
                               writing ? "write" : "read");
        position += (uint64_t)done;
        bytes += done;
        size -= (size_t)done;
    }
    return 0;
}

static bool is_continuable(int fd, uint64_t limit_bytes)
{
    struct header stored;
    struct stat file;
    return fstat(fd, &file) == 0 && file.st_size >= BLOCKS_OFFSET &&
           pread(fd, &stored, sizeof stored, 0) == sizeof stored &&
           memcmp(stored.magic, OUTBOX_MAGIC, sizeof stored.magic) == 0 &&
           stored.limit_bytes == limit_bytes;
}

/* Writing what will be mapped turns a full disk into an error and not SIGBUS. */
static int begin_file(int fd, uint64_t limit_bytes, struct error *err)
{
    struct header fresh = { .limit_bytes = limit_bytes };
    memcpy(fresh.magic, OUTBOX_MAGIC, sizeof fresh.magic);
    size_t table_size = block_count_for(limit_bytes) * sizeof(uint64_t);
    AUTO_FREE char *table = xcalloc(table_size, 1);
    errno = ENOSPC;
    if (ftruncate(fd, 0) < 0 || pwrite(fd, &fresh, sizeof fresh, 0) != sizeof fresh ||
        pwrite(fd, table, table_size, TABLE_OFFSET) != (ssize_t)table_size ||
        ftruncate(fd, BLOCKS_OFFSET) < 0)
        return error_errno(err, errno, "write the outbox");
    return 0;
}

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

static void tame_memory(struct agent_memory *memory)
{
    TERMINATE(memory->session);
    TERMINATE(memory->secret);
    for (size_t executor = 0; executor < EXECUTORS; executor++) {
        TERMINATE(memory->recordings[executor].order);
        TERMINATE(memory->recordings[executor].profiler);
        TERMINATE(memory->recordings[executor].end_reason);
    }
    for (size_t i = 0; i < REMEMBERED_ORDERS; i++)
        TERMINATE(memory->taken[i]);
}

int outbox_attach(struct outbox_descriptors descriptors, uint64_t limit_bytes, struct outbox **out,
                  struct error *err)
{
    AUTO_CLOSE int fd = descriptors.file;
    AUTO_CLOSE int doorbell = descriptors.doorbell;
    char *mapped = mmap(NULL, BLOCKS_OFFSET, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        return error_errno(err, errno, "map the outbox");
    *out = xcalloc(1, sizeof **out);
    **out = (struct outbox){
        .fd = TAKE_FD(fd),
        .doorbell = TAKE_FD(doorbell),
        .block_bytes = block_bytes_for(limit_bytes),
        .block_count = block_count_for(limit_bytes),
        .header = (void *)mapped,
        .table = (void *)(mapped + TABLE_OFFSET),
    };
    return 0;
}

int outbox_open(const char *path, uint64_t limit_bytes, struct outbox **out, struct error *err)
{
    if (block_count_for(limit_bytes) < MIN_BLOCKS)
        return error_invalid(err, "%" PRIu64 " bytes are too few for the outbox", limit_bytes);
    AUTO_CLOSE int fd = path ? open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)
                             : memfd_create("outbox", MFD_CLOEXEC);
    AUTO_CLOSE int doorbell = fd < 0 ? -1 : eventfd(0, EFD_CLOEXEC);
    if (doorbell < 0)
        return error_errno(err, errno, "open %s", path ? path : "an outbox in memory");
    if ((!is_continuable(fd, limit_bytes) && begin_file(fd, limit_bytes, err) < 0) ||
        outbox_attach((struct outbox_descriptors){ TAKE_FD(fd), TAKE_FD(doorbell) }, limit_bytes,
                      out, err) < 0)
        return -1;
    tame_memory(outbox_memory(*out));
    /* So that an order which comes after something else has filled the disk can say so. */
    struct error ignored;
    for (unsigned queue = 0; path && queue <= EXECUTOR_URGENT && (*out)->block_count >= SPARED_PART;
         queue++)
        reserve(*out, queue, ESSENTIAL_BYTES, false, &ignored);
    return 0;
}

struct outbox_descriptors outbox_descriptors(const struct outbox *outbox)
{
    return (struct outbox_descriptors){ outbox->fd, outbox->doorbell };
}

void outbox_free(struct outbox *outbox)
{
    if (!outbox)
        return;
    munmap(outbox->header, BLOCKS_OFFSET);
    close(outbox->fd);
    close(outbox->doorbell);
    free(outbox);
}

struct agent_memory *outbox_memory(struct outbox *outbox)
{
    return &outbox->header->memory;
}

static bool is_in_use(const struct outbox *outbox, unsigned queue)
{
    const struct recording_state *recordings = outbox->header->memory.recordings;
    for (size_t executor = 0; executor < EXECUTORS; executor++)
        if (*recordings[executor].order && recordings[executor].queue == queue)
            return true;
    return false;
}

unsigned outbox_choose_queue(const struct outbox *outbox)
{
    unsigned best = 0;
    uint64_t fewest_bytes = UINT64_MAX;
    for (unsigned queue = 0; queue < CAPTURE_QUEUES; queue++) {
        uint64_t bytes = outbox_waiting_bytes(outbox, queue);
        if (bytes < fewest_bytes && !is_in_use(outbox, queue)) {
            best = queue;
            fewest_bytes = bytes;
        }
    }
    return best;
}

/* The kernel releases this kind of lock when its holder dies. */
static void set_lock(struct outbox *outbox, short type)
{
    TEMP_FAILURE_RETRY(fcntl(outbox->fd, F_SETLKW, &(struct flock){ .l_type = type }));
}

static int append_locked(struct outbox *outbox, unsigned queue, const struct outbox_entry *entry,
                         const void *bytes, bool essential, struct error *err)
{
    struct positions *positions = &outbox->header->queues[queue];
    if (atomic_load(&positions->appended) > MAX_POSITION / 2) {
        atomic_store(&positions->appended, 0);
        atomic_store(&positions->removed, 0);
    }
    free_stray_blocks(outbox);
    uint64_t position = atomic_load(&positions->appended);
    uint64_t size = sizeof *entry + entry->size;
    /* The room beyond the entry lets a capture end even if the outbox or the disk fills. */
    if ((reserve(outbox, queue, size + ESSENTIAL_BYTES, false, err) < 0 &&
         (!essential || reserve(outbox, queue, size, true, err) < 0)) ||
        copy(outbox, true, queue, position, (char *)entry, sizeof *entry, err) < 0 ||
        copy(outbox, true, queue, position + sizeof *entry, (char *)bytes, entry->size, err) < 0) {
        free_stray_blocks(outbox);
        return -1;
    }
    atomic_store(&positions->appended, position + size);
    return 0;
}

int outbox_append(struct outbox *outbox, unsigned queue, const struct outbox_entry *entry,
                  const void *bytes, bool essential, struct error *err)
{
    set_lock(outbox, F_WRLCK);
    int result = append_locked(outbox, queue, entry, bytes, essential, err);
    set_lock(outbox, F_UNLCK);
    eventfd_write(outbox->doorbell, 1);
    return result;
}

void outbox_await(struct outbox *outbox)
{
    eventfd_t rings;
    eventfd_read(outbox->doorbell, &rings);
}

static int read_entry(struct outbox *outbox, unsigned queue, uint64_t position,
                      struct outbox_entry *entry, struct buffer *body, struct error *err)
{
    if (copy(outbox, false, queue, position, (char *)entry, sizeof *entry, err) < 0)
        return -1;
    if (entry->size > SEGMENT_MAX_SIZE || !*entry->order || position > MAX_POSITION ||
        position + sizeof *entry + entry->size > outbox_appended(outbox, queue))
        return error_set(err, ERROR_CORRUPT, "the outbox is damaged");
    TERMINATE(entry->order);
    TERMINATE(entry->name);
    buffer_free(body);
    *body = (struct buffer){ xcalloc(entry->size + 1, 1), entry->size, entry->size + 1 };
    return copy(outbox, false, queue, position + sizeof *entry, body->data, body->size, err);
}

int outbox_read(struct outbox *outbox, unsigned queue, uint64_t *position,
                struct outbox_entry *entry, struct buffer *body, struct error *err)
{
    for (;;) {
        uint64_t removed = outbox_removed(outbox, queue);
        uint64_t begin = MAX(*position, removed);
        if (begin == outbox_appended(outbox, queue))
            return error_set(err, ERROR_EMPTY, "nothing waits");
        int result = read_entry(outbox, queue, begin, entry, body, err);
        /* The blocks of an entry that was removed meanwhile may hold another's bytes. */
        if (outbox_removed(outbox, queue) > begin)
            continue;
        if (result == 0)
            *position = begin + sizeof *entry + entry->size;
        return result;
    }
}

void outbox_remove(struct outbox *outbox, unsigned queue, uint64_t position)
{
    atomic_store(&outbox->header->queues[queue].removed, position);
    for (size_t block = 0; block < outbox->block_count; block++) {
        uint64_t word = atomic_load(&outbox->table[block]);
        if (queue_of(word) == queue && word < word_for(outbox, queue, position))
            free_block(outbox, block);
    }
}

bool progress_is_end(const struct buffer *body)
{
    json_auto_t *progress = json_loadb(body->data, body->size, 0, NULL);
    return text_equal(json_text_at(progress, "stage"), PROGRESS_ENDED);
}
