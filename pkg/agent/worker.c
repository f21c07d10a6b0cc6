#include "agent/worker.h"

#include "agent/delivery.h"
#include "agent/uplink.h"
#include "agent/worker_process.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "privilege/confine.h"

#include <malloc.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#define POLL_SECONDS 25
#define LONGEST_POLL_PAUSE_MS (3 * SECOND_MS)
#define HEARTBEAT_MS (20 * SECOND_MS)

struct worker {
    struct agent_environment environment;
    struct outbox *outbox;
    struct uplink *uplink;
    int orders_socket;
};

/* Nothing else is sent while a slice is recorded or saved, which may take minutes. */
static void send_heartbeat(const struct worker *worker, const struct recording_state *state)
{
    static const char body[] = "{\"stage\":\"" PROGRESS_ALIVE "\"}";
    AUTO_FREE char *order = xstrndup(state->order, ORDER_ID_SIZE);
    AUTO_FREE char *id = http_escape(order, false);
    AUTO_FREE char *path = xasprintf(ROUTE_CAPTURES "%s" ROUTE_PROGRESS, id);
    struct uplink_call call = { "POST", path, NULL, body, strlen(body) };
    struct error ignored;
    uplink_send(worker->uplink, &call, NULL, &ignored);
}

static void *send_heartbeats(void *context)
{
    const struct worker *worker = context;
    const struct recording_state *recordings = outbox_memory(worker->outbox)->recordings;
    while (cancel_sleep(NULL, HEARTBEAT_MS))
        for (size_t executor = 0; executor < EXECUTORS; executor++)
            if (recordings[executor].needs_heartbeat)
                send_heartbeat(worker, &recordings[executor]);
    return NULL;
}

static json_t *current_order(const struct worker *worker, size_t executor)
{
    AUTO_FREE char *id =
        xstrndup(outbox_memory(worker->outbox)->recordings[executor].order, ORDER_ID_SIZE);
    return json_text(id);
}

/* Replaces `*last` with the controller's answer, which comes when the orders differ from it. */
static int poll_orders(const struct worker *worker, json_t **last, struct error *err)
{
    json_auto_t *question =
        json_pack("{sO* so so si}", "seen", json_at(*last, "version"), "recording",
                  current_order(worker, EXECUTOR_ORDINARY), "watching",
                  current_order(worker, EXECUTOR_WATCH), "waitSeconds", POLL_SECONDS);
    AUTO_FREE char *body = json_dumps(question, JSON_COMPACT);
    struct uplink_call call = {
        "POST", ROUTE_ORDERS, NULL, body, body ? strlen(body) : 0, POLL_SECONDS * SECOND_MS,
    };
    json_t *answer = NULL;
    if (uplink_send(worker->uplink, &call, &answer, err) < 0)
        return -1;
    json_decref(*last);
    *last = answer;
    AUTO_FREE char *orders = json_dumps(json_at(answer, "orders"), JSON_COMPACT);
    if (!orders)
        return error_set(err, ERROR_CORRUPT, "the controller's answer has no orders");
    if (send(worker->orders_socket, orders, strlen(orders), MSG_NOSIGNAL) < 0)
        return error_errno(err, errno, "pass the orders on");
    return 0;
}

static _Noreturn void run(struct worker *worker)
{
    struct error err;
    if (confine_calls(CONFINE_WORKER, &err) < 0)
        log_warning("the worker runs unconfined", "error", err.message);
    mallopt(M_ARENA_MAX, 1);
    worker->uplink = uplink_new(&worker->environment, outbox_memory(worker->outbox));
    delivery_start(worker->outbox, worker->uplink);
    thread_start("podprof-alive", send_heartbeats, worker);

    json_t *last = NULL;
    for (unsigned failures = 0;;) {
        failures = poll_orders(worker, &last, &err) < 0 ? failures + 1 : 0;
        if (failures && err.kind == ERROR_DENIED && worker->environment.nonce) {
            log_error("the controller refuses this agent", "error", err.message);
            _exit(WORKER_EXIT_REFUSED);
        }
        if (failures)
            uplink_pause(&err, failures, LONGEST_POLL_PAUSE_MS);
        malloc_trim(0);
    }
}

int worker_main(int argc, char **argv)
{
    /* A workload with our UID must not read our session. */
    prctl(PR_SET_DUMPABLE, 0);
    struct worker_arguments arguments;
    if (!worker_process_read_arguments(argc, argv, &arguments)) {
        fputs(WORKER_NAME " is a part of podprof-agent, which starts it.\n", stderr);
        return 2;
    }
    struct worker worker = { .orders_socket = arguments.orders_socket };
    struct error err;
    if (agent_environment_read(&worker.environment, &err) == 0 &&
        outbox_attach(arguments.outbox, arguments.outbox_limit_bytes, &worker.outbox, &err) == 0)
        run(&worker);
    log_error("the worker cannot start", "error", err.message);
    return 1;
}
