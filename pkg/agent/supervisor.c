/* The agent's first process. A sidecar that exits makes its pod unready and counts against its
 * Job, so this one only starts the others, and ends only when the kubelet says so. */
#include "agent/agent.h"

#include "agent/executor.h"
#include "agent/fork.h"
#include "agent/room.h"
#include "agent/worker_process.h"
#include "api/pod_memory.h"
#include "base/cancel.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define OUTBOX_PATH AGENT_VOLUME_PATH "/outbox"
#define MEMORY_OUTBOX_BYTES (UINT64_C(16) << 20)
/* How long the pod's end is held up while no controller answers; and while one answers "not now",
 * as during a change of leader. The pod's grace period bounds both. */
#define DRAIN_PATIENCE_MS (10 * SECOND_MS)
#define LONGEST_DRAIN_PATIENCE_MS MINUTE_MS
#define TICK_MS 20

/* The times are on the monotonic clock, and 0 is none. */
struct supervisor {
    struct agent_environment environment;
    struct outbox *outbox;
    uint64_t outbox_limit_bytes;
    struct room *room; /* may be NULL */
    int signals;
    int orders_sockets[2]; /* ours, the worker's */
    json_t *orders;

    pid_t worker;
    unsigned worker_deaths;
    int64_t worker_due_ms;
    struct executor executors[EXECUTORS];

    int64_t drained_ms; /* when we were told to end, or have since delivered anything */
    uint64_t delivered_bytes;
    bool refused;
    bool gave_way;
};

/* In a shared PID namespace the workload can signal us, as with `kill -TERM -1`. The runtime is
 * outside the namespace, and so has the id 0, as our parent does. */
static bool is_order_to_end(const struct signalfd_siginfo *signal)
{
    return (signal->ssi_signo == SIGTERM || signal->ssi_signo == SIGINT) &&
           (signal->ssi_pid == 0 || (pid_t)signal->ssi_pid == getppid());
}

static void reap_children(struct supervisor *self)
{
    int status = 0;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        AUTO_FREE char *end = agent_describe_exit(status);
        AUTO_FREE char *fate = xasprintf("the recording process %s", end);
        for (size_t executor = 0; executor < EXECUTORS; executor++)
            if (pid == self->executors[executor].pid)
                executor_conclude(&self->executors[executor], fate);
        if (pid == self->worker) {
            self->refused = WIFEXITED(status) && WEXITSTATUS(status) == WORKER_EXIT_REFUSED;
            self->worker = 0;
            self->worker_due_ms =
                clock_monotonic_ms() + backoff_ms(++self->worker_deaths, 50, 2 * SECOND_MS);
            if (!self->refused)
                log_warning("the worker ended, and is started again", "how", end);
        }
    }
}

static void take_signal(struct supervisor *self)
{
    struct signalfd_siginfo signal;
    if (read(self->signals, &signal, sizeof signal) != sizeof signal)
        return;
    if (signal.ssi_signo == SIGCHLD)
        reap_children(self);
    else if (is_order_to_end(&signal) && !self->drained_ms)
        self->drained_ms = clock_monotonic_ms();
}

static void take_orders(struct supervisor *self)
{
    AUTO_FREE char *text = xreallocarray(NULL, MAX_ORDERS_BYTES, 1);
    ssize_t size = recv(self->orders_sockets[0], text, MAX_ORDERS_BYTES, MSG_DONTWAIT);
    if (size <= 0)
        return;
    json_decref(self->orders);
    self->orders = json_loadb(text, (size_t)size, 0, NULL);
}

static void tend_worker(struct supervisor *self)
{
    if (self->worker || clock_monotonic_ms() < self->worker_due_ms)
        return;
    struct error err;
    struct worker_arguments arguments = { outbox_descriptors(self->outbox),
                                          self->outbox_limit_bytes, self->orders_sockets[1] };
    pid_t pid = worker_process_start(&arguments, &err);
    self->worker = MAX(pid, 0);
    if (pid > 0)
        return;
    log_error("the worker cannot start", "error", err.message);
    self->worker_due_ms = clock_monotonic_ms() + 5 * SECOND_MS;
}

static struct executor *executor_for(struct supervisor *self, const json_t *order)
{
    if (json_at(order, "options", "watch"))
        return &self->executors[EXECUTOR_WATCH];
    return &self->executors[json_true_at(order, "urgent") ? EXECUTOR_URGENT : EXECUTOR_ORDINARY];
}

static void start_orders(struct supervisor *self)
{
    size_t index;
    json_t *order;
    json_array_foreach(self->orders, index, order) {
        const char *id = json_text_at(order, "id");
        struct executor *executor = executor_for(self, order);
        if (executor->pid || text_is_empty(id) || clock_monotonic_ms() < executor->restart_ms)
            continue;
        bool is_new = !*executor->state->order && !self->drained_ms &&
                      !json_true_at(order, "stop") && !executor_has_taken(self->outbox, id);
        if (is_new || text_equal(id, executor->state->order))
            executor_start(executor, order, &self->environment);
    }
}

static bool must_stop(const struct supervisor *self, const struct executor *executor)
{
    return self->drained_ms ||
           json_true_at(json_find(self->orders, "id", executor->state->order), "stop");
}

/* Returns whether one is being stopped, or waits to be started again. */
static bool tend_executors(struct supervisor *self)
{
    struct executor *watch = &self->executors[EXECUTOR_WATCH];
    if (!watch->pid && *watch->state->order && must_stop(self, watch))
        executor_abandon(watch);
    bool is_waiting = clock_monotonic_ms() < watch->restart_ms;
    start_orders(self);
    for (struct executor *executor = self->executors; executor < self->executors + EXECUTORS;
         executor++) {
        if (executor->pid && (executor->kill_ms || must_stop(self, executor))) {
            executor_stop(executor);
            is_waiting = true;
        }
    }
    return is_waiting || clock_monotonic_ms() < watch->restart_ms;
}

static bool is_recording(const struct supervisor *self)
{
    for (size_t executor = 0; executor < EXECUTORS; executor++)
        if (self->executors[executor].pid)
            return true;
    return false;
}

static bool has_delivered(const struct supervisor *self)
{
    const struct queue_marks *marks = outbox_memory(self->outbox)->marks;
    for (unsigned queue = 0; queue < OUTBOX_QUEUES; queue++)
        if (outbox_waiting_bytes(self->outbox, queue) &&
            atomic_load(&marks[queue].handed_over) != outbox_appended(self->outbox, queue))
            return false;
    return true;
}

/* Grows for as long as the controller takes anything. */
static uint64_t count_delivered_bytes(const struct supervisor *self)
{
    const struct queue_marks *marks = outbox_memory(self->outbox)->marks;
    uint64_t bytes = 0;
    for (unsigned queue = 0; queue < OUTBOX_QUEUES; queue++)
        bytes += outbox_removed(self->outbox, queue) + atomic_load(&marks[queue].streamed_bytes);
    return bytes;
}

/* Returns whether the agent must leave, which a sidecar never does. */
static bool tend_room(struct supervisor *self)
{
    struct shared_room *shared = room_shared(self->room);
    if (!shared)
        return false;
    enum shortage shortage = room_check(self->room);
    shared->is_giving_way = shortage || (shared->is_giving_way && is_recording(self));
    for (size_t executor = 0; shortage && executor < EXECUTORS; executor++)
        executor_give_way(&self->executors[executor], shortage >= SHORTAGE_SEVERE);
    self->gave_way = self->environment.nonce && shortage && !is_recording(self) &&
                     (shortage == SHORTAGE_DIRE || has_delivered(self));
    if (self->gave_way)
        log_warning("leaving, as the pod is near its memory limit");
    return self->gave_way;
}

/* An idle sidecar has nothing to give up. */
static int patience_ms(const struct supervisor *self, bool ticks)
{
    int room_ms = self->environment.nonce || is_recording(self) ? room_patience_ms(self->room) : -1;
    return ticks && (room_ms < 0 || room_ms > TICK_MS) ? TICK_MS : room_ms;
}

static bool has_drained(struct supervisor *self)
{
    struct agent_memory *memory = outbox_memory(self->outbox);
    atomic_store(&memory->is_pod_ending, self->drained_ms != 0);
    if (!self->drained_ms)
        return false;
    if (!*self->executors[EXECUTOR_ORDINARY].state->order &&
        !*self->executors[EXECUTOR_WATCH].state->order && !is_recording(self) &&
        has_delivered(self))
        return true;
    uint64_t delivered_bytes = count_delivered_bytes(self);
    int64_t now_ms = clock_monotonic_ms();
    if (delivered_bytes != TAKE_VALUE(self->delivered_bytes, delivered_bytes))
        self->drained_ms = now_ms;
    if (now_ms < MAX(self->drained_ms, memory->put_off_ms) + DRAIN_PATIENCE_MS &&
        now_ms < self->drained_ms + LONGEST_DRAIN_PATIENCE_MS)
        return false;
    log_error("the pod is ending, and the controller has not taken all that was recorded");
    return true;
}

static void supervise(struct supervisor *self)
{
    for (size_t executor = 0; executor < EXECUTORS; executor++) {
        self->executors[executor] =
            (struct executor){ self->outbox, &outbox_memory(self->outbox)->recordings[executor],
                               room_shared(self->room),
                               .is_for_watches = executor == EXECUTOR_WATCH };
        executor_conclude(&self->executors[executor], "the agent's container was restarted");
    }
    if (self->environment.first_order)
        self->orders = json_pack("[{ss so*}]", "id", FIRST_ORDER_ID, "options",
                                 json_loads(self->environment.first_order, 0, NULL));
    while (!self->refused && !has_drained(self) && !tend_room(self)) {
        bool is_waiting = tend_executors(self);
        tend_worker(self);
        struct pollfd waits[] = { { self->signals, POLLIN }, { self->orders_sockets[0], POLLIN } };
        bool timed = self->drained_ms || is_waiting || !self->worker;
        poll(waits, ARRAY_LENGTH(waits), patience_ms(self, timed));
        if (waits[0].revents) {
            /* A recording process may have died of a shortage that we have not seen yet. */
            tend_room(self);
            take_signal(self);
        }
        if (waits[1].revents)
            take_orders(self);
    }
    json_decref(self->orders);
}

static int prepare(struct supervisor *self, struct error *err)
{
    if (agent_environment_read(&self->environment, err) < 0)
        return -1;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, self->orders_sockets) < 0)
        return error_errno(err, errno, "make a socket");
    if (self->environment.nonce || self->environment.memory_share_bytes)
        room_volunteer();
    self->room = room_new(&self->environment);
    self->outbox_limit_bytes = self->environment.spool_limit_bytes;
    if (!self->environment.nonce) {
        if (outbox_open(OUTBOX_PATH, self->outbox_limit_bytes, &self->outbox, err) == 0)
            return 0;
        log_warning("spooling in memory", "error", err->message);
    }
    self->outbox_limit_bytes = MIN(self->outbox_limit_bytes, MEMORY_OUTBOX_BYTES);
    return outbox_open(NULL, self->outbox_limit_bytes, &self->outbox, err);
}

int agent_main(int argc, char **argv)
{
    if (argc > 1) {
        bool version = text_equal(argv[1], "--version");
        fputs(version ? "podprof-agent " PODPROF_VERSION "\n"
                      : "podprof-agent takes no arguments. The controller starts it in a pod.\n",
              version ? stdout : stderr);
        return version ? 0 : 2;
    }
    /* A workload with our UID must not read our session. */
    prctl(PR_SET_DUMPABLE, 0);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    struct supervisor self = { .signals = signalfd(-1, &all, SFD_CLOEXEC) };

    /* First of all, as the workload starts once the kubelet has seen us run. */
    executor_stage(getenv(AGENT_ENV_STAGES));
    struct error err;
    if (prepare(&self, &err) == 0) {
        log_info("ready", "version", PODPROF_VERSION);
        supervise(&self);
        outbox_free(self.outbox);
        room_free(self.room);
        return self.gave_way ? AGENT_EXIT_GAVE_WAY : self.refused;
    }
    log_error("the agent cannot work", "error", err.message);
    if (self.environment.nonce || !self.environment.controller_url)
        return 1;
    while (!self.drained_ms)
        take_signal(&self);
    return 0;
}
