#include "agent/executor.h"

#include "agent/fork.h"
#include "agent/posting.h"
#include "agent/watch_posting.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "profile/segment.h"

#include <signal.h>
#include <sys/utsname.h>

#define STOP_PATIENCE_MS (5 * SECOND_MS)
#define MAX_RELAY_STARTS 4
/* A watch ends once its process has died so many times in a row, each soon after its start. */
#define MAX_WATCH_STARTS 8
#define STEADY_MS MINUTE_MS

/* Of the orders that are remembered, these two are never pushed out by others. */
enum {
    PLACE_OF_FIRST, /* a restart would offer it again */
    PLACE_OF_WATCH, /* it may outlast any number of captures */
    FIXED_PLACES,
};

/* Set by a signal handler, which can be given no argument. */
static struct cancel *stop_requested;

static struct posting posting_of(const struct executor *executor)
{
    return (struct posting){ executor->outbox, executor->state };
}

/* Of the current order; NULL if the agent has none for its profiler. */
static const struct recorder_ops *recorder_of(const struct executor *executor)
{
    const struct profiler_descriptor *profiler = profiler_named(executor->state->profiler);
    return profiler ? recorders[profiler->id] : NULL;
}

static bool has_relay(const struct executor *executor)
{
    const struct recorder_ops *recorder = recorder_of(executor);
    return recorder && recorder->is_relay;
}

static bool is_giving_way(const struct executor *executor)
{
    return executor->room && executor->room->is_giving_way;
}

static void end_order(struct executor *executor)
{
    struct recording_state *state = executor->state;
    struct posting posting = posting_of(executor);
    post_progress(&posting, PROGRESS_ENDED,
                  json_pack("{so}", "endReason",
                            json_text(*state->end_reason ? state->end_reason : END_FAILED)));
    *state = (struct recording_state){ 0 };
}

static void fail_order(struct executor *executor, const char *code, const char *message)
{
    struct posting posting = posting_of(executor);
    post_failure(&posting, code, message);
    end_order(executor);
}

void executor_conclude(struct executor *executor, const char *fate)
{
    struct recording_state *state = executor->state;
    executor->pid = 0;
    executor->kill_ms = 0;
    state->needs_heartbeat = false;
    if (!*state->order)
        return;
    if (executor->is_for_watches && clock_monotonic_ms() - executor->started_ms > STEADY_MS)
        state->starts = 1;
    if (*state->end_reason) {
        end_order(executor);
    } else if (has_relay(executor)) {
        log_warning("a capture was interrupted", "order", state->order, "error", fate);
        if (state->starts >= MAX_RELAY_STARTS)
            end_order(executor);
    } else if (is_giving_way(executor)) {
        fail_order(executor, "AgentGaveWay",
                   "The pod came very near its memory limit, so recording was cut off. Up to the "
                   "last second of it is missing.");
    } else if (executor->is_for_watches && state->starts < MAX_WATCH_STARTS) {
        log_warning("a watch was interrupted", "order", state->order, "error", fate);
        executor->restart_ms =
            clock_monotonic_ms() + backoff_ms(state->starts, 100, 10 * SECOND_MS);
    } else {
        fail_order(executor, "RecorderCrashed", fate);
    }
}

void executor_abandon(struct executor *executor)
{
    struct posting posting = posting_of(executor);
    posting_note_end(&posting, END_STOPPED);
    end_order(executor);
}

static void request_stop(int signal_number, siginfo_t *sender, void *unused)
{
    (void)signal_number, (void)unused;
    int saved = errno;
    if (sender->si_pid == getppid())
        cancel_set(stop_requested);
    errno = saved;
}

static const struct cancel *listen_for_stop(void)
{
    stop_requested = cancel_new();
    struct sigaction stop = { .sa_sigaction = request_stop, .sa_flags = SA_SIGINFO | SA_RESTART };
    sigaction(SIGTERM, &stop, NULL);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    sigprocmask(SIG_UNBLOCK, &blocked, NULL);
    return stop_requested;
}

static _Noreturn void record(const struct executor *executor, const struct recorder_ops *recorder,
                             struct record_request *request)
{
    struct posting posting = posting_of(executor);
    if (executor->is_for_watches)
        watch_posting_serve(&posting, request);
    else
        posting_serve(&posting, request);
    request->stop = listen_for_stop();
    if (recorder->confine)
        recorder->confine(request);
    struct error err;
    if (recorder->record(request, &err) < 0)
        log_error("recording failed", "error", err.message);
    _exit(0);
}

bool executor_has_taken(struct outbox *outbox, const char *id)
{
    for (size_t i = 0; i < REMEMBERED_ORDERS; i++)
        if (text_equal(outbox_memory(outbox)->taken[i], id))
            return true;
    return false;
}

/* `profiler` is NULL if the agent does not know it. */
static void accept_order(struct executor *executor, const char *id,
                         const struct profiler_descriptor *profiler)
{
    struct agent_memory *memory = outbox_memory(executor->outbox);
    size_t place = text_equal(id, FIRST_ORDER_ID) ? PLACE_OF_FIRST
                   : executor->is_for_watches
                       ? PLACE_OF_WATCH
                       : FIXED_PLACES + memory->taken_count++ % (REMEMBERED_ORDERS - FIXED_PLACES);
    snprintf(memory->taken[place], ORDER_ID_SIZE, "%s", id);
    struct recording_state *state = executor->state;
    state->queue = executor->is_for_watches ? WATCH_QUEUE : outbox_choose_queue(executor->outbox);
    snprintf(state->profiler, sizeof state->profiler, "%s", profiler ? profiler->name : "");
    snprintf(state->order, sizeof state->order, "%s", id);

    struct utsname system = { 0 };
    uname(&system);
    struct posting posting = posting_of(executor);
    post_progress(
        &posting, PROGRESS_ACCEPTED,
        json_pack("{ss so}", "agentVersion", PODPROF_VERSION, "kernel", json_text(system.release)));
}

/* Apart from the other options, so that a wrong one of those is not blamed on it. */
static const struct profiler_descriptor *profiler_in(const json_t *spec)
{
    struct options options = options_default();
    json_auto_t *alone = json_pack("{sO*}", "profile", json_at(spec, "profile"));
    struct error unknown;
    return options_from_spec(alone, &options, &unknown) < 0 ? NULL
                                                            : profiler_describe(options.profiler);
}

static void start_process(struct executor *executor, const struct recorder_ops *recorder,
                          struct record_request *request)
{
    struct error err;
    executor->state->starts++;
    executor->started_ms = clock_monotonic_ms();
    executor->state->needs_heartbeat =
        profiler_describe(request->options.profiler)->raw_form != RAW_SEGMENTS;
    pid_t pid = agent_fork(recorder->process_name, &err);
    if (pid == 0)
        record(executor, recorder, request);
    executor->pid = pid;
    if (pid < 0)
        executor_conclude(executor, err.message);
}

void executor_start(struct executor *executor, const json_t *order,
                    const struct agent_environment *environment)
{
    struct record_request request = {
        .id = json_text_at(order, "id"),
        .spec = json_at(order, "options"),
        .requested_ms = json_time_at(order, "requestedAt"),
        .folder = AGENT_VOLUME_PATH,
        .memory_limit_bytes = environment->memory_limit_bytes,
        .room = executor->room,
    };
    if (!*executor->state->order)
        accept_order(executor, request.id, profiler_in(request.spec));
    const struct recorder_ops *recorder = recorder_of(executor);
    struct error err;
    if (!recorder) {
        AUTO_FREE char *message =
            xasprintf("This pod's agent is version " PODPROF_VERSION ", and cannot record with "
                      "the profiler \"%.40s\".",
                      json_text_at(request.spec, "profile") ?: "");
        fail_order(executor, "ProfilerUnsupported", message);
    } else if (options_from_spec(request.spec, &request.options, &err) < 0) {
        error_add_context(&err, "this pod's agent is version " PODPROF_VERSION);
        fail_order(executor, "InvalidOption", err.message);
    } else if (!recorder->is_relay && is_giving_way(executor)) {
        fail_order(executor, "NoMemoryRoom",
                   "The pod is near its memory limit, so recording did not begin.");
    } else {
        start_process(executor, recorder, &request);
    }
}

void executor_stage(const char *name)
{
    const struct profiler_descriptor *profiler = profiler_named(name);
    const struct recorder_ops *recorder = profiler ? recorders[profiler->id] : NULL;
    struct error err;
    if (recorder && recorder->stage && recorder->stage(AGENT_VOLUME_PATH, &err) < 0)
        log_error("cannot prepare the shared volume", "error", err.message);
}

void executor_stop(struct executor *executor)
{
    if (!executor->kill_ms) {
        kill(executor->pid, SIGTERM);
        executor->kill_ms = clock_monotonic_ms() + STOP_PATIENCE_MS;
    } else if (!has_relay(executor) && clock_monotonic_ms() > executor->kill_ms) {
        kill(executor->pid, SIGKILL);
    }
}

void executor_give_way(struct executor *executor, bool at_once)
{
    if (!executor->pid || has_relay(executor))
        return;
    executor_stop(executor);
    if (at_once)
        kill(executor->pid, SIGKILL);
}
