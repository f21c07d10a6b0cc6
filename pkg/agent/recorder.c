#include "agent/recorder.h"

#include "agent/fork.h"
#include "agent/slices.h"
#include "api/nsys_pod.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "diagnose/finding.h"
#include "privilege/recording.h"
#include "profile/segment.h"
#include "sampler/sampler.h"

#include <signal.h>
#include <string.h>
#include <sys/utsname.h>

#define STOP_PATIENCE_MS (5 * SECOND_MS)
#define MAX_NSYS_STARTS 4

/* Set by a signal handler, which can be given no argument. */
static struct cancel *stop_requested;

static int post(struct recorder *recorder, struct parcel parcel, const void *bytes, bool essential,
                struct error *err)
{
    memcpy(parcel.order, recorder->state->order, sizeof parcel.order);
    return outbox_append(recorder->outbox, &parcel, bytes, essential, err);
}

/* Takes `details`. */
static void post_progress(struct recorder *recorder, const char *stage, json_t *details)
{
    json_auto_t *body = details;
    json_object_set_new(body, "stage", json_string(stage));
    json_object_set_new(body, "time", json_string(clock_format(clock_wall_ms(), 3).text));
    AUTO_FREE char *text = json_dumps(body, JSON_COMPACT);
    struct error err;
    if (text &&
        post(recorder, (struct parcel){ PARCEL_PROGRESS, 0, strlen(text) }, text, true, &err) < 0)
        log_error("cannot report progress", "stage", stage, "error", err.message);
    log_info("capture progressed", "order", recorder->state->order, "stage", stage, "endReason",
             json_text_at(body, "endReason"));
}

static void post_start(void *context)
{
    post_progress(context, PROGRESS_STARTED, json_object());
}

static int post_segment(void *context, uint32_t number, const void *bytes, size_t size,
                        const char *end_reason, struct error *err)
{
    struct recorder *recorder = context;
    if (post(recorder, (struct parcel){ PARCEL_SEGMENT, number, size }, bytes, end_reason, err) < 0)
        return -1;
    struct recording_state *state = recorder->state;
    state->next_segment = number + 1;
    if (end_reason)
        snprintf(state->end_reason, sizeof state->end_reason, "%s", end_reason);
    return 0;
}

/* The last segment, in place of one that the sampler cannot write. */
static void post_failure(struct recorder *recorder, const char *code, const char *message)
{
    struct recording_state *state = recorder->state;
    json_auto_t *findings = json_array();
    findings_add(findings, code, "%s", message);
    struct segment_info info = {
        .number = state->next_segment,
        .end_reason = END_FAILED,
        .findings = findings,
    };
    memcpy(info.profiler, state->profiler, sizeof info.profiler);
    AUTO_BUFFER struct buffer segment = { 0 };
    segment_encode(&info, NULL, &segment);
    log_error("capture failed", "order", state->order, "finding", code, "error", message);
    struct error err;
    if (post_segment(recorder, info.number, segment.data, segment.size, END_FAILED, &err) < 0)
        log_error("cannot report the failure", "error", err.message);
}

static bool records_nsys(const struct recorder *recorder)
{
    return text_equal(recorder->state->profiler, profiler_name(PROFILER_NSYS));
}

static bool is_giving_way(const struct recorder *recorder)
{
    return recorder->room && recorder->room->is_giving_way;
}

void recorder_conclude(struct recorder *recorder, const char *fate)
{
    struct recording_state *state = recorder->state;
    recorder->pid = 0;
    recorder->kill_ms = 0;
    if (!*state->order)
        return;
    if (!*state->end_reason && records_nsys(recorder)) {
        log_warning("an nsys capture was interrupted", "order", state->order, "error", fate);
        if (state->starts < MAX_NSYS_STARTS)
            return;
    } else if (!*state->end_reason && is_giving_way(recorder)) {
        post_failure(recorder, "AgentGaveWay",
                     "The pod came very near its memory limit, so recording was cut off. Up to the "
                     "last second of it is missing.");
    } else if (!*state->end_reason) {
        post_failure(recorder, "RecorderCrashed", fate);
    }
    post_progress(recorder, PROGRESS_ENDED,
                  json_pack("{so}", "endReason",
                            json_text(*state->end_reason ? state->end_reason : END_FAILED)));
    *state = (struct recording_state){ 0 };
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

static int record(struct sampler_config *config, struct error *err)
{
    config->stop = listen_for_stop();
    const struct recorder *recorder = config->context;
    privilege_enter_sampler(text_equal(recorder->state->order, FIRST_ORDER_ID), config->stop);
    return sampler_record(config, err);
}

bool recorder_has_taken(struct outbox *outbox, const char *id)
{
    for (size_t i = 0; i < REMEMBERED_ORDERS; i++)
        if (text_equal(outbox_memory(outbox)->taken[i], id))
            return true;
    return false;
}

static void accept_order(struct recorder *recorder, const char *id, enum profiler profiler)
{
    struct agent_memory *memory = outbox_memory(recorder->outbox);
    /* The embedded order keeps the first place, as a restart would offer it again. */
    size_t place =
        text_equal(id, FIRST_ORDER_ID) ? 0 : 1 + memory->taken_count++ % (REMEMBERED_ORDERS - 1);
    snprintf(memory->taken[place], ORDER_ID_SIZE, "%s", id);
    struct recording_state *state = recorder->state;
    snprintf(state->profiler, sizeof state->profiler, "%s", profiler_name(profiler));
    snprintf(state->order, sizeof state->order, "%s", id);

    struct utsname system = { 0 };
    uname(&system);
    post_progress(
        recorder, PROGRESS_ACCEPTED,
        json_pack("{ss so}", "agentVersion", PODPROF_VERSION, "kernel", json_text(system.release)));
}

static void start_nsys(struct recorder *recorder, const json_t *order,
                       const struct options *options, const struct agent_environment *environment)
{
    struct error err;
    recorder->state->starts++;
    pid_t pid = agent_fork("podprof-slices", &err);
    if (pid != 0) {
        recorder->pid = pid;
        if (pid < 0)
            recorder_conclude(recorder, err.message);
        return;
    }
    struct nsys_record_config config = {
        .folder = AGENT_VOLUME_PATH,
        .id = json_text_at(order, "id"),
        .options = *options,
        .requested_ms = json_time_at(order, "requestedAt"),
        .without_cpu_sampling = json_true_at(order, "options", SPEC_WITHOUT_CPU_SAMPLING),
        .stop = listen_for_stop(),
        .on_started = post_start,
        .context = recorder,
    };
    struct agent_memory *memory = outbox_memory(recorder->outbox);
    if (slices_record(&config, environment, memory, recorder->state, &err) < 0)
        log_error("recording failed", "error", err.message);
    _exit(0);
}

void recorder_start(struct recorder *recorder, const json_t *order,
                    const struct agent_environment *environment)
{
    struct sampler_config config = {
        .options = options_default(),
        .requested_ms = json_time_at(order, "requestedAt"),
        .memory_limit_bytes = environment->memory_limit_bytes,
        .room = recorder->room,
        .on_started = post_start,
        .on_segment = post_segment,
        .context = recorder,
    };
    config.target.container = config.options.container;
    struct error err;
    bool understood = options_from_spec(json_at(order, "options"), &config.options, &err) == 0;
    if (!*recorder->state->order)
        accept_order(recorder, json_text_at(order, "id"),
                     understood ? config.options.profiler : PROFILER_CPU);
    if (records_nsys(recorder)) {
        start_nsys(recorder, order, &config.options, environment);
        return;
    }

    if (is_giving_way(recorder)) {
        post_failure(recorder, "NoMemoryRoom",
                     "The pod is near its memory limit, so recording did not begin.");
        recorder_conclude(recorder, "");
        return;
    }

    pid_t pid = understood ? agent_fork("podprof-record", &err) : -1;
    if (pid == 0) {
        if (record(&config, &err) < 0)
            log_error("recording failed", "error", err.message);
        _exit(0);
    }
    if (pid > 0) {
        recorder->pid = pid;
        return;
    }
    if (!understood)
        error_add_context(&err, "this pod's agent is version " PODPROF_VERSION);
    post_failure(recorder, understood ? "RecorderCrashed" : "InvalidOption", err.message);
    recorder_conclude(recorder, err.message);
}

void recorder_stop(struct recorder *recorder)
{
    if (!recorder->kill_ms) {
        kill(recorder->pid, SIGTERM);
        recorder->kill_ms = clock_monotonic_ms() + STOP_PATIENCE_MS;
    } else if (!records_nsys(recorder) && clock_monotonic_ms() > recorder->kill_ms) {
        kill(recorder->pid, SIGKILL);
    }
}

void recorder_give_way(struct recorder *recorder, bool at_once)
{
    if (!recorder->pid || records_nsys(recorder))
        return;
    recorder_stop(recorder);
    if (at_once)
        kill(recorder->pid, SIGKILL);
}
