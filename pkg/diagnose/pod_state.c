#include "diagnose/pod_state.h"

#include "api/agent_status.h"
#include "api/pod.h"
#include "base/clock.h"
#include "base/text.h"
#include "diagnose/finding.h"
#include "profile/exit.h"

#include <signal.h>

static const char *or_else(const char *text, const char *otherwise)
{
    return text_is_empty(text) ? otherwise : text;
}

static const json_t *end_of_run(const json_t *status, const char *started_at)
{
    const json_t *earlier = json_at(status, "lastState", "terminated");
    const json_t *latest = json_at(status, "state", "terminated");
    if (started_at && text_equal(json_text_at(earlier, "startedAt"), started_at))
        return earlier;
    return latest || started_at || json_at(status, "state", "running") ? latest : earlier;
}

static json_t *explain_memory(const json_t *pod, const char *container, const char *started_at,
                              json_t *findings)
{
    const json_t *end = end_of_run(pod_container_status(pod, container), started_at);
    /* Runtimes give this reason also if a child was killed and the workload went on to succeed. */
    if (!text_equal(json_text_at(end, "reason"), "OOMKilled") ||
        json_integer_at(end, "exitCode") == 0)
        return NULL;
    const char *limit =
        json_text_at(pod_container_spec(pod, container), "resources", "limits", "memory");
    return findings_add(findings, "TargetOutOfMemory",
                        "container %s was killed for want of memory (OOMKilled); its limit is %s",
                        container, or_else(limit, "not set"));
}

static const json_t *notice_of_eviction(const json_t *pod)
{
    if (text_equal(json_text_at(pod, "status", "reason"), "Evicted"))
        return json_at(pod, "status");
    const json_t *notice =
        json_find(json_at(pod, "status", "conditions"), "type", "DisruptionTarget");
    return text_equal(json_text_at(notice, "status"), "True") ? notice : NULL;
}

static json_t *explain_eviction(const json_t *pod, json_t *findings)
{
    const json_t *notice = notice_of_eviction(pod);
    if (!notice)
        return NULL;
    return findings_add(findings, "PodEvicted", "the pod was ended from outside (%s): %.500s",
                        or_else(json_text_at(notice, "reason"), "no reason"),
                        or_else(json_text_at(notice, "message"), "no message"));
}

/* The kubelet's reasons are OutOfcpu, OutOfmemory and so on. */
static json_t *explain_rejection(const json_t *pod, json_t *findings)
{
    const char *resource = text_after(json_text_at(pod, "status", "reason"), "OutOf");
    if (!resource)
        return NULL;
    return findings_add(findings, "QuotaExceeded",
                        "the node had too little %s left for the pod%s: %.500s", resource,
                        agent_sidecar_present(pod) ? " and its sidecar" : "",
                        or_else(json_text_at(pod, "status", "message"), "no message"));
}

json_t *pod_state_explain(const json_t *pod, const char *container, const char *started_at,
                          json_t *findings)
{
    json_t *finding = explain_rejection(pod, findings);
    if (!finding)
        finding = explain_eviction(pod, findings);
    return finding || !container ? finding : explain_memory(pod, container, started_at, findings);
}

int64_t pod_state_disrupted_ms(const json_t *pod)
{
    int64_t deadline_ms = json_time_at(pod, "metadata", "deletionTimestamp");
    int64_t grace_ms = json_integer_at(pod, "metadata", "deletionGracePeriodSeconds") * SECOND_MS;
    /* A pod that has ended is deleted with no grace period. */
    if (deadline_ms && (grace_ms || !pod_has_ended(pod)))
        return deadline_ms - grace_ms;
    return json_time_at(notice_of_eviction(pod), "lastTransitionTime");
}

/* The deletion's timestamp is the end of the grace period. It may move once the containers have
 * ended, so the signals that a deletion sends are enough. */
static bool was_deleted_before(const json_t *pod, const json_t *end)
{
    int64_t deadline_ms = json_time_at(pod, "metadata", "deletionTimestamp");
    int64_t grace_ms = json_integer_at(pod, "metadata", "deletionGracePeriodSeconds") * SECOND_MS;
    int64_t number = json_integer_at(end, "exitCode") - EXIT_SIGNAL_BASE;
    return deadline_ms && (deadline_ms - grace_ms <= json_time_at(end, "finishedAt") ||
                           number == SIGTERM || number == SIGKILL);
}

struct pod_exit pod_state_exit(const json_t *pod, const char *container, const char *started_at,
                               bool was_deleted)
{
    const json_t *end = end_of_run(pod_container_status(pod, container), started_at);
    if (!end || (started_at && !text_equal(json_text_at(end, "startedAt"), started_at)))
        return (struct pod_exit){ 0 };
    int64_t code = json_integer_at(end, "exitCode");
    const char *reason = code ? EXIT_REASON_ERROR : EXIT_REASON_COMPLETED;
    /* A pod has a reason only if the kubelet or a controller has ended it, as at its deadline. */
    if (code && text_equal(json_text_at(end, "reason"), "OOMKilled"))
        reason = EXIT_REASON_OOM;
    else if (notice_of_eviction(pod) || !text_is_empty(json_text_at(pod, "status", "reason")) ||
             was_deleted || was_deleted_before(pod, end))
        reason = EXIT_REASON_STOPPED;
    return (struct pod_exit){ code, reason };
}
