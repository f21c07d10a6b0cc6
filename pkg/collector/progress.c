#include "collector/progress.h"

#include "api/protocol.h"
#include "api/watch.h"
#include "base/clock.h"
#include "base/redact.h"
#include "base/text.h"
#include "collector/orders.h"
#include "collector/recording_status.h"
#include "collector/request.h"
#include "collector/session.h"
#include "diagnose/finding.h"

#include <sys/param.h>

#define MAX_DETAIL_LENGTH 200
/* Each write wakes every watcher of Captures. */
#define MIN_REPEAT_MS (5 * SECOND_MS)

/* The report may have waited in the agent's spool, but the node's clock may also be wrong. */
static int64_t reported_ms(const json_t *capture, const json_t *body)
{
    int64_t time_ms =
        MAX(json_time_at(body, "time"), json_time_at(capture, "metadata", "creationTimestamp"));
    return MIN(time_ms, clock_wall_ms());
}

static const char *detail(struct status *changes, const json_t *body, const char *key)
{
    const char *text = json_text_at(body, key);
    AUTO_FREE char *shown = text ? redact_for_display(text, MAX_DETAIL_LENGTH) : NULL;
    return status_text(changes, shown);
}

/* Only those that are well-formed, and of a kind that the watch asks for. */
static json_t *read_alarms(const json_t *capture, const json_t *body)
{
    struct watch_options watch = watch_default();
    struct error ignored;
    watch_from_spec(json_at(capture, "spec"), &watch, &ignored);
    struct alarm alarms[MAX_ALARMS];
    size_t count = 0, index;
    json_t *each;
    json_array_foreach(json_at(body, "alarms"), index, each)
        if (count < MAX_ALARMS && alarm_from_json(each, &alarms[count]) &&
            (watch.kinds & ALARM_BIT(alarms[count].kind)))
            count++;
    return alarms_to_json(alarms, count);
}

/* Those of a recorder that has died stay. */
static json_t *read_findings(const json_t *known, const json_t *body)
{
    json_t *findings = json_array();
    findings_merge(findings, json_at(body, "findings"));
    size_t index;
    json_t *each;
    json_array_foreach(known, index, each)
        if (!json_find(findings, "code", json_text_at(each, "code")))
            json_array_append(findings, each);
    findings_merge(findings, NULL);
    return findings;
}

/* Takes `list`. NULL if it says nothing new. */
static json_t *if_changed(struct status *changes, const json_t *known, json_t *list)
{
    status_json(changes, list);
    return (known ? json_equal(known, list) : !json_array_size(list)) ? NULL : list;
}

/* Puts in `changes` what the report tells that the Capture does not. */
static int read_report(const json_t *capture, const json_t *body, struct status *changes,
                       struct error *err)
{
    const char *stage = json_text_at(body, "stage");
    struct status_recording known = status_of(capture).recording;
    struct status_recording *news = &changes->recording;
    if (text_equal(stage, PROGRESS_ACCEPTED)) {
        if (!known.accepted_ms)
            *news =
                (struct status_recording){ .accepted_ms = reported_ms(capture, body),
                                           .agent_version = detail(changes, body, "agentVersion"),
                                           .kernel = detail(changes, body, "kernel") };
    } else if (text_equal(stage, PROGRESS_STARTED)) {
        if (!known.started_ms)
            news->started_ms = reported_ms(capture, body);
    } else if (text_equal(stage, PROGRESS_ENDED)) {
        if (!known.ended_ms)
            *news = (struct status_recording){ .ended_ms = reported_ms(capture, body),
                                               .end_reason = detail(changes, body, "endReason") };
    } else if (text_equal(stage, PROGRESS_ALIVE)) {
        if (llabs(clock_wall_ms() - known.heard_ms) >= MIN_REPEAT_MS)
            news->heard_ms = clock_wall_ms();
    } else if (text_equal(stage, PROGRESS_ALARMS) && capture_is_watch(capture)) {
        news->alarms = if_changed(changes, known.alarms, read_alarms(capture, body));
    } else if (text_equal(stage, PROGRESS_FINDINGS) && capture_is_watch(capture)) {
        news->findings = if_changed(changes, known.findings, read_findings(known.findings, body));
    } else {
        return error_invalid(err, "the stage must be accepted, started, alive or ended, or for a "
                                  "watch alarms or findings");
    }
    return 0;
}

static int record(const struct collector *collector, const struct http_exchange *exchange,
                  struct error *err)
{
    struct ticket session;
    json_auto_t *body = NULL;
    json_auto_t *capture = NULL;
    if (session_check(collector, exchange, &session, err) < 0 ||
        request_json(exchange, &body, err) < 0 ||
        order_find(collector, &session, http_exchange_wildcard(exchange, 0), &capture, err) < 0)
        return -1;
    capture_cache_note_heard(collector->cache, capture);

    AUTO_STATUS struct status changes = { 0 };
    if (read_report(capture, body, &changes, err) < 0)
        return -1;
    return status_has(&changes, STATUS_PART(recording))
               ? recording_status_write(collector, capture, status_patch(&changes), err)
               : 0;
}

void progress_record(struct http_exchange *exchange, void *context)
{
    struct error err;
    if (record(context, exchange, &err) < 0)
        respond_failure(exchange, &err);
    else
        http_respond(exchange, 200, "application/json", "{}", 2);
}
