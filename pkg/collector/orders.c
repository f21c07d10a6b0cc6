#include "collector/orders.h"

#include "api/capture.h"
#include "api/duration.h"
#include "api/protocol.h"
#include "api/resources.h"
#include "api/watch.h"
#include "base/clock.h"
#include "base/digest.h"
#include "base/text.h"
#include "collector/recording_status.h"
#include "collector/request.h"
#include "collector/session.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

/* How soon a waiting thread notices that its agent has gone. */
#define HANG_UP_CHECK_MS (5 * SECOND_MS)
#define MAX_NAME_LENGTH 253

/* NAME_UID: a Capture that is deleted and written again is another order. */
static char *order_id(const json_t *capture)
{
    const char *name = json_text_at(capture, "metadata", "name");
    if (status_of(capture).embedded_order == EMBEDDED_ORDER_USED)
        return xstrdup(FIRST_ORDER_ID);
    return xasprintf("%s_%.8s", name, json_text_at(capture, "metadata", "uid"));
}

static bool belongs_to(const json_t *capture, const struct ticket *session)
{
    struct status status = status_of(capture);
    return (status.stage == STAGE_ORDERED || status.stage == STAGE_RECORDING) &&
           text_equal(status.pod_uid, session->pod_uid) &&
           text_equal(status.agent.container, session->container);
}

static bool is_order(const json_t *capture, const struct ticket *session, const char *id)
{
    if (!belongs_to(capture, session))
        return false;
    AUTO_FREE char *own_id = order_id(capture);
    return text_equal(own_id, id);
}

/* The sidecar has begun by itself, and keeps its data until a budget or a set has had its say. */
static bool is_undecided(const json_t *capture)
{
    struct status status = status_of(capture);
    return capture && status.stage < STAGE_RECORDING &&
           (status.stage == STAGE_NEW || status.embedded_order == EMBEDDED_ORDER_UNDECIDED);
}

static int refuse_order(const json_t *first_capture, struct error *err)
{
    if (is_undecided(first_capture))
        return error_set(err, ERROR_TRANSIENT, "the Capture has not been admitted yet");
    return error_set(err, ERROR_NOT_FOUND, "this agent has no open Capture for that order");
}

static bool can_be_name(const char *name)
{
    return isalnum((unsigned char)name[0]) && strlen(name) <= MAX_NAME_LENGTH &&
           !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-.")];
}

/* The cache may lag, and on our word the agent throws data away. */
static int look_up_order(const struct collector *collector, const struct ticket *session,
                         const char *id, json_t **capture, struct error *err)
{
    bool first = text_equal(id, FIRST_ORDER_ID);
    AUTO_FREE char *name = first ? xstrdup(session->first_capture) : xstrndup(id, strcspn(id, "_"));
    if (!can_be_name(name) || strlen(id) >= ORDER_ID_SIZE ||
        guard_knows_closed(collector->guard, session, id))
        return refuse_order(NULL, err);
    if (guard_spend_api_call(collector->guard, "unknown orders", session->pod_uid, err) < 0)
        return -1;
    json_auto_t *live = NULL;
    if (resource_find(collector->kube, &capture_resource, session->namespace_name, name, NULL,
                      &live, err) < 0)
        return as_transient(err);
    if (is_order(live, session, id)) {
        *capture = TAKE(live);
        return 0;
    }
    refuse_order(first ? live : NULL, err);
    if (err->kind == ERROR_NOT_FOUND)
        guard_note_closed(collector->guard, session, id);
    return -1;
}

int order_find(const struct collector *collector, const struct ticket *session, const char *id,
               json_t **capture, struct error *err)
{
    json_auto_t *known =
        capture_cache_of_pod(collector->cache, session->namespace_name, session->pod, NULL);
    bool first = text_equal(id, FIRST_ORDER_ID);
    size_t index;
    json_t *candidate;
    json_array_foreach(known, index, candidate) {
        if (is_order(candidate, session, id)) {
            *capture = json_incref(candidate);
            return 0;
        }
        if (first && status_of(candidate).embedded_order != EMBEDDED_ORDER_NONE &&
            text_equal(json_text_at(candidate, "metadata", "name"), session->first_capture))
            return refuse_order(candidate, err);
    }
    return look_up_order(collector, session, id, capture, err);
}

/* A dump is outside the budgets, so its spec has no say in what it costs. */
static json_t *options_for(const json_t *capture)
{
    const json_t *spec = json_at(capture, "spec");
    json_t *options =
        json_true_at(spec, "dump")
            ? json_pack("{ss ss ss sO*}", "profile", profiler_name(PROFILER_OF_DUMPS), "duration",
                        "2s", "timeout", "5s", "process", json_at(spec, "process"))
            : json_deep_copy(spec);
    json_object_del(options, "podName");
    json_object_set_new(options, "container", json_string(status_of(capture).target.container));
    return options;
}

static json_t *order_for(const json_t *capture)
{
    struct status status = status_of(capture);
    AUTO_FREE char *id = order_id(capture);
    json_t *options = options_for(capture);
    const char *requested = json_text_at(capture, "metadata", "creationTimestamp");
    struct time_text ordered = clock_format(status.ordered_ms, 3);
    if (status.start_ms) {
        requested = ordered.text;
        int64_t delay_ms = MAX(0, status.start_ms - status.ordered_ms);
        json_object_set_new(options, "delay", json_string(duration_format(delay_ms).text));
    }
    return json_pack("{ss so ss sb sb}", "id", id, "options", options, "requestedAt", requested,
                     "stop", status.stop_requested_ms != 0, "urgent",
                     json_true_at(capture, "spec", "dump"));
}

/* `id` is what the agent says it works on. If that has no Capture, it must stop. */
static void stop_if_unknown(const struct collector *collector, const struct ticket *session,
                            const char *id, json_t *orders)
{
    json_auto_t *found = NULL;
    struct error err;
    if (!text_is_empty(id) && order_find(collector, session, id, &found, &err) < 0 &&
        err.kind == ERROR_NOT_FOUND)
        json_array_append_new(orders, json_pack("{ss sb}", "id", id, "stop", true));
}

static json_t *current_orders(const struct collector *collector, const struct ticket *session,
                              const json_t *question, uint64_t *version)
{
    json_t *orders = json_array();
    json_auto_t *captures =
        capture_cache_of_pod(collector->cache, session->namespace_name, session->pod, version);
    /* An agent that does not know watches would take one for a capture with no end. */
    const char *watching = json_text_at(question, "watching");
    size_t index;
    json_t *capture;
    json_array_foreach(captures, index, capture) {
        if (json_array_size(orders) >= MAX_ORDERS || !belongs_to(capture, session))
            continue;
        if (watching || !capture_is_watch(capture))
            json_array_append_new(orders, order_for(capture));
        else if (!status_of(capture).recording.cannot_watch)
            recording_status_patch(
                collector, capture,
                status_patch(&(struct status){ .recording.cannot_watch = true }));
    }
    stop_if_unknown(collector, session, json_text_at(question, "recording"), orders);
    stop_if_unknown(collector, session, watching, orders);
    return orders;
}

static struct digest fingerprint(const json_t *orders)
{
    AUTO_FREE char *text = json_dumps(orders, JSON_COMPACT | JSON_SORT_KEYS);
    return digest_sha256(text, text ? strlen(text) : 0);
}

/* Returns false when it is time to answer although nothing has changed. */
static bool await_change(const struct collector *collector, const struct http_exchange *exchange,
                         const struct ticket *session, uint64_t version, int64_t deadline_ms)
{
    int64_t left_ms = deadline_ms - clock_monotonic_ms();
    return left_ms > 0 &&
           capture_cache_wait(collector->cache, session->namespace_name, session->pod, version,
                              MIN(left_ms, HANG_UP_CHECK_MS)) &&
           !http_exchange_abandoned(exchange);
}

void orders_serve(struct http_exchange *exchange, void *context)
{
    const struct collector *collector = context;
    struct ticket session;
    json_auto_t *body = NULL;
    struct error err;
    if (session_check(collector, exchange, &session, &err) < 0 ||
        request_json(exchange, &body, &err) < 0) {
        respond_failure(exchange, &err);
        return;
    }

    int64_t wait_s = MAX(0, MIN(json_integer_at(body, "waitSeconds"), MAX_WAIT_SECONDS));
    int64_t deadline_ms = clock_monotonic_ms() + wait_s * SECOND_MS;
    json_auto_t *orders = NULL;
    uint64_t version = 0;
    do {
        json_decref(orders);
        orders = current_orders(collector, &session, body, &version);
    } while (text_equal(fingerprint(orders).hex, json_text_at(body, "seen")) &&
             await_change(collector, exchange, &session, version, deadline_ms));

    AUTO_FREE char *sealed = ticket_seal(&session, TICKET_SESSION, collector->ticket_key);
    json_auto_t *reply = json_pack("{ss ss sO}", "session", sealed, "version",
                                   fingerprint(orders).hex, "orders", orders);
    http_respond_json(exchange, 200, reply);
}
