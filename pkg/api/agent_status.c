#include "api/agent_status.h"

#include "api/annotations.h"
#include "api/launcher.h"
#include "api/pod.h"
#include "api/protocol.h"
#include "base/text.h"

#include <string.h>

static const char *environment_value(const json_t *container, const char *name)
{
    return json_text_at(json_find(json_at(container, "env"), "name", name), "value");
}

/* A name alone could be a user's own container. */
static bool is_agent(const json_t *container)
{
    return text_after(json_text_at(container, "name"), AGENT_SIDECAR_NAME) &&
           environment_value(container, AGENT_ENV_CONTROLLER);
}

static const json_t *sidecar(const json_t *pod)
{
    const json_t *container =
        json_find(json_at(pod, "spec", "initContainers"), "name", AGENT_SIDECAR_NAME);
    return is_agent(container) ? container : NULL;
}

bool agent_sidecar_present(const json_t *pod)
{
    return sidecar(pod) && !json_at(pod, "metadata", "annotations", ANNOTATION_AGENT_REMOVED);
}

bool agent_first_order(const json_t *pod, struct options *options)
{
    const char *text = environment_value(sidecar(pod), AGENT_ENV_ORDER);
    json_auto_t *spec = NULL;
    struct error err;
    return text && json_parse_object(text, strlen(text), &spec, &err) == 0 &&
           options_from_spec(spec, options, &err) == 0;
}

const char *agent_latest_ephemeral(const json_t *pod, const char *container)
{
    const char *latest = NULL;
    size_t index;
    json_t *agent;
    json_array_foreach(json_at(pod, "spec", "ephemeralContainers"), index, agent) {
        const char *name = json_text_at(agent, "name");
        /* By its number, as a patch puts a new container first in the list. */
        if (is_agent(agent) && (!latest || strverscmp(name, latest) > 0) &&
            text_equal(json_text_at(agent, "targetContainerName") ?: "", container) &&
            !json_at(pod_container_status(pod, name), "state", "terminated"))
            latest = name;
    }
    return latest;
}

const char *agent_serving(const json_t *pod, const char *container)
{
    return agent_sidecar_present(pod) && !pod_launcher(pod)
               ? AGENT_SIDECAR_NAME
               : agent_latest_ephemeral(pod, container);
}

static bool differs(const json_t *agent, const char *variable, const char *current)
{
    const char *value = environment_value(agent, variable);
    return value && current && !text_equal(value, current);
}

bool agent_is_cut_off(const json_t *pod, const char *name, const char *ca_pem, const char *address)
{
    const json_t *agent = pod_container_spec(pod, name);
    const char *dns = json_text_at(pod, "spec", "dnsPolicy");
    bool has_cluster_dns =
        text_equal(dns, "ClusterFirstWithHostNet") ||
        (text_equal(dns, "ClusterFirst") && !json_true_at(pod, "spec", "hostNetwork"));
    return differs(agent, AGENT_ENV_CA, ca_pem) ||
           (!has_cluster_dns && differs(agent, AGENT_ENV_CONTROLLER_IP, address));
}

size_t agent_ephemeral_count(const json_t *pod)
{
    size_t count = 0;
    size_t index;
    json_t *container;
    json_array_foreach(json_at(pod, "spec", "ephemeralContainers"), index, container)
        count += text_after(json_text_at(container, "name"), AGENT_EPHEMERAL_PREFIX) != NULL;
    return count;
}

bool agent_failure_is_image(const char *failure)
{
    static const char *const reasons[] = {
        "ErrImagePull",      "ImagePullBackOff",    "ErrImageNeverPull",         "InvalidImageName",
        "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(reasons); i++)
        if (text_after(failure, reasons[i]))
            return true;
    return false;
}

char *agent_start_failure(const json_t *pod, const char *name)
{
    static const char *const reasons[] = { "CreateContainerConfigError", "CreateContainerError",
                                           "RunContainerError", "CrashLoopBackOff" };
    const json_t *status = pod_container_status(pod, name);
    const json_t *exit = json_at(status, "state", "terminated");
    /* Until the workload has started, the kubelet may show a sidecar's back-off as its exit. */
    if (exit && json_integer_at(status, "restartCount") > 0 &&
        text_equal(json_text_at(pod, "status", "phase"), "Pending"))
        return xasprintf("CrashLoopBackOff: it keeps exiting, with code %d. %.500s",
                         (int)json_integer_at(exit, "exitCode"),
                         json_text_at(exit, "message") ? json_text_at(exit, "message") : "");
    const json_t *waiting = json_at(status, "state", "waiting");
    const char *reason = json_text_at(waiting, "reason");
    const char *message = json_text_at(waiting, "message");
    bool failed = agent_failure_is_image(reason);
    for (size_t i = 0; i < ARRAY_LENGTH(reasons); i++)
        failed = failed || text_equal(reason, reasons[i]);
    return failed ? xasprintf("%s: %.500s", reason, message ? message : "no message") : NULL;
}

static int64_t started_ms(const json_t *pod, const json_t *agent)
{
    const json_t *state = json_at(pod_container_status(pod, json_text_at(agent, "name")), "state");
    return json_time_at(state, json_at(state, "running") ? "running" : "terminated", "startedAt");
}

int64_t agent_latest_start_ms(const json_t *pod)
{
    int64_t latest_ms = agent_sidecar_present(pod) ? started_ms(pod, sidecar(pod)) : 0;
    size_t index;
    json_t *agent;
    json_array_foreach(json_at(pod, "spec", "ephemeralContainers"), index, agent)
        if (is_agent(agent) && started_ms(pod, agent) > latest_ms)
            latest_ms = started_ms(pod, agent);
    return latest_ms;
}
