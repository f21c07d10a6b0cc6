#include "agent/room.h"

#include "agent/cgroup.h"
#include "api/pod_memory.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "privilege/capabilities.h"
#include "sampler/procfs.h"
#include "sampler/scope.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>

/* The next check comes before a workload that grows this fast could use up the room. */
#define FASTEST_BYTES_PER_MS (4 * MIB)
#define MIN_PATIENCE_MS 5
#define MAX_PATIENCE_MS 1000
/* Without a cgroup, a check reads a file for each process. */
#define BLIND_PATIENCE_MS 50
#define SEARCH_MS (2 * SECOND_MS)
/* While only our own container has been seen. */
#define EAGER_SEARCH_MS 200
/* Giving way takes about this long on a busy node, and the workload grows on meanwhile. */
#define REACTION_MS 25
#define DIRE_BYTES (3 * MIB)
#define MAX_CONTAINERS 32

struct container {
    char *name;
    struct cgroup *cgroup; /* NULL if it cannot be read, and then `processes` are added up */
    struct pid_list processes;
};

struct room {
    int64_t share_bytes;
    const char *target; /* NULL is every container of the pod */
    int64_t first_limit_bytes;
    char *own_name;
    char *own_pod;
    struct container containers[MAX_CONTAINERS];
    size_t count;
    int64_t search_due_ms; /* monotonic */
    bool is_blind;
    int64_t free_bytes;
    int64_t checked_ms; /* monotonic */
    struct shared_room *shared;
};

static char *container_name(pid_t pid, char **pod)
{
    AUTO_BUFFER struct buffer mounts = { 0 };
    return proc_read(pid, "mountinfo", &mounts) ? scope_container_name(buffer_text(&mounts), pod)
                                                : NULL;
}

struct room *room_new(const struct agent_environment *environment)
{
    if (!environment->memory_share_bytes)
        return NULL;
    struct room *room = xcalloc(1, sizeof *room);
    room->share_bytes = (int64_t)environment->memory_share_bytes;
    room->target = environment->memory_target;
    room->own_name = container_name(getpid(), &room->own_pod);
    room->shared =
        mmap(NULL, sizeof *room->shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (room->shared == MAP_FAILED)
        abort(); /* out of memory, as in xcalloc */
    return room;
}

static void forget_containers(struct room *room)
{
    while (room->count) {
        struct container *container = &room->containers[--room->count];
        free(container->name);
        cgroup_free(container->cgroup);
        pid_list_free(&container->processes);
    }
}

void room_free(struct room *room)
{
    if (!room)
        return;
    forget_containers(room);
    munmap(room->shared, sizeof *room->shared);
    free(room->own_name);
    free(room->own_pod);
    free(room);
}

static void note_process(struct room *room, pid_t pid)
{
    AUTO_FREE char *pod = NULL;
    AUTO_FREE char *name = container_name(pid, &pod);
    if (!name || !text_equal(pod, room->own_pod) ||
        (room->target && !text_equal(name, room->target) && !text_equal(name, room->own_name)))
        return;
    struct container *container = room->containers;
    while (container < room->containers + room->count && !text_equal(container->name, name))
        container++;
    if (container == room->containers + MAX_CONTAINERS)
        return;
    if (container == room->containers + room->count)
        room->containers[room->count++] = (struct container){ .name = TAKE(name) };
    if (!container->cgroup)
        container->cgroup = cgroup_open(pid);
    pid_list_add(&container->processes, pid);
}

static void find_containers(struct room *room)
{
    forget_containers(room);
    AUTO_PID_LIST struct pid_list pids = { 0 };
    proc_list_processes(&pids);
    /* Another user's root folder takes SYS_PTRACE. What is opened stays readable without it. */
    uint64_t permitted = capabilities_permitted();
    struct error ignored;
    capabilities_use(permitted, permitted, &ignored);
    for (size_t i = 0; i < pids.count; i++)
        note_process(room, pids.ids[i]);
    capabilities_use(0, permitted, &ignored);
    room->search_due_ms = clock_monotonic_ms() + (room->count > 1 ? SEARCH_MS : EAGER_SEARCH_MS);
}

/* The target's limit may be resized in place, and the pod's moves with it. */
static int64_t resized_bytes(struct room *room, const struct cgroup *target)
{
    int64_t limit = cgroup_limit(target);
    if (!room->first_limit_bytes)
        room->first_limit_bytes = limit;
    return limit ? limit - room->first_limit_bytes : 0;
}

static void measure(struct room *room)
{
    bool has_target = false;
    room->is_blind = false;
    room->free_bytes = room->share_bytes;
    for (struct container *each = room->containers; each < room->containers + room->count; each++) {
        int64_t held = 0;
        if (!each->cgroup || !cgroup_read_held(each->cgroup, &held)) {
            room->is_blind = true;
            for (size_t i = 0; i < each->processes.count; i++)
                held += (int64_t)proc_private_bytes(each->processes.ids[i]);
        } else if (text_equal(each->name, room->target)) {
            has_target = true;
            room->free_bytes += resized_bytes(room, each->cgroup);
        }
        room->free_bytes -= held;
    }
    /* There is nothing more to find for as long as that cgroup lasts. */
    if (has_target && !room->is_blind)
        room->search_due_ms = clock_monotonic_ms() + SEARCH_MS;
}

enum shortage room_check(struct room *room)
{
    if (!room)
        return SHORTAGE_NONE;
    if (clock_monotonic_ms() >= room->search_due_ms)
        find_containers(room);
    int64_t before_bytes = room->free_bytes;
    measure(room);
    int64_t now_ms = clock_monotonic_ms();
    int64_t elapsed_ms = MAX(now_ms - room->checked_ms, MIN_PATIENCE_MS);
    room->checked_ms = now_ms;
    int64_t growth_per_ms = MAX(before_bytes - room->free_bytes, 0) / elapsed_ms;
    int64_t soon_bytes = room->free_bytes - growth_per_ms * REACTION_MS;

    int64_t reserve = pod_memory_reserve(room->share_bytes);
    room->shared->spare_bytes = room->free_bytes - reserve;
    if (soon_bytes >= reserve)
        return SHORTAGE_NONE;
    if (soon_bytes >= reserve / 2)
        return SHORTAGE_MILD;
    return soon_bytes >= DIRE_BYTES ? SHORTAGE_SEVERE : SHORTAGE_DIRE;
}

int room_patience_ms(const struct room *room)
{
    if (!room)
        return -1;
    int64_t patience_ms = MIN(room->free_bytes / FASTEST_BYTES_PER_MS, MAX_PATIENCE_MS);
    return (int)MAX(patience_ms, room->is_blind ? BLIND_PATIENCE_MS : MIN_PATIENCE_MS);
}

struct shared_room *room_shared(const struct room *room)
{
    return room ? room->shared : NULL;
}

void room_volunteer(void)
{
    /* The file is root's while a process is not dumpable. */
    int was_dumpable = prctl(PR_GET_DUMPABLE);
    prctl(PR_SET_DUMPABLE, 1);
    AUTO_CLOSE int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    prctl(PR_SET_DUMPABLE, was_dumpable == 1);
    struct error err;
    if (file_write_fd(fd, "1000", strlen("1000"), &err) < 0)
        log_warning("cannot raise the OOM score", "error", err.message);
}
