#include "admission/agent_spec.h"

#include "admission/mesh.h"
#include "admission/privilege.h"
#include "api/pod.h"
#include "api/pod_memory.h"
#include "api/protocol.h"
#include "base/buffer.h"
#include "base/text.h"

#include <inttypes.h>

#define AGENT_UID 65532
#define SCOUT_PREFIX "podprof-scout-"
#define TOKEN_LIFETIME_S 3600
/* An ephemeral agent's spool is memory that the workload could have had. */
#define EPHEMERAL_SPOOL_BYTES (UINT64_C(16) << 20)

static void add_variable(json_t *container, const char *name, json_t *value)
{
    json_array_append_new(json_at(container, "env"),
                          json_pack("{ss so}", "name", name, "value", value));
}

/* PERFMON opens perf events on another user's processes. SYS_PTRACE reads their memory and their
 * files. SYS_ADMIN is for kernels and runtimes on which PERFMON is not enough. */
static json_t *capabilities_for(const char *level)
{
    if (text_equal(level, PRIVILEGE_SYS_ADMIN))
        return json_pack("[sss]", "PERFMON", "SYS_PTRACE", "SYS_ADMIN");
    if (text_equal(level, PRIVILEGE_CAPABILITIES))
        return json_pack("[ss]", "PERFMON", "SYS_PTRACE");
    return text_equal(level, PRIVILEGE_PTRACE) ? json_pack("[s]", "SYS_PTRACE") : NULL;
}

/* It has no command, probe or hook, so that another image can stand in for one that cannot be
 * pulled: the image is the only part of a container that can be changed afterwards. */
static json_t *common_container(const char *name, int64_t user, uint64_t spool_bytes,
                                const json_t *resources, const struct agent_settings *settings)
{
    json_int_t id = user ?: AGENT_UID;
    json_t *security = json_pack(
        "{sb sI sI sb sb sb s{s[s]} s{ss}}", "runAsNonRoot", true, "runAsUser", id, "runAsGroup",
        id, "privileged", false, "allowPrivilegeEscalation", false, "readOnlyRootFilesystem", true,
        "capabilities", "drop", "ALL", "seccompProfile", "type", "RuntimeDefault");
    json_t *container =
        json_pack("{ss ss ss so ss s[]}", "name", name, "image", settings->image, "imagePullPolicy",
                  settings->pull_policy, "securityContext", security, "terminationMessagePolicy",
                  "FallbackToLogsOnError", "env");

    add_variable(container, AGENT_ENV_CONTROLLER, json_text(settings->controller_url));
    if (settings->controller_ip)
        add_variable(container, AGENT_ENV_CONTROLLER_IP, json_text(settings->controller_ip));
    add_variable(container, AGENT_ENV_CA, json_text(settings->ca_pem));
    add_variable(container, AGENT_ENV_SPOOL_LIMIT, json_textf("%" PRIu64, spool_bytes));
    double limit = quantity_value(json_at(resources, "limits", "memory"))
                       ?: quantity_value(json_at(settings->resources, "limits", "memory"));
    add_variable(container, AGENT_ENV_MEMORY_LIMIT, json_textf("%.0f", limit));
    return container;
}

/* The kubelet expands $(NAME) and $$ in a variable's value, and a pattern may hold both. */
json_t *agent_spec_order_variable(const struct options *order)
{
    json_auto_t *spec = options_to_spec(order);
    AUTO_FREE char *text = json_dumps(spec, JSON_COMPACT);
    AUTO_BUFFER struct buffer escaped = { 0 };
    for (const char *at = text; at && *at; at++) {
        if (*at == '$')
            buffer_append_text(&escaped, "\\u0024");
        else
            buffer_append(&escaped, at, 1);
    }
    return json_text(buffer_text(&escaped));
}

json_t *agent_spec_sidecar(const json_t *pod, const struct options *options, json_t *resources,
                           const struct namespace_facts *facts,
                           const struct agent_settings *settings)
{
    /* A volume that reaches its limit gets the pod evicted, so the agent stays well below it. */
    json_t *container = common_container(AGENT_SIDECAR_NAME, mesh_exempt_user(pod) ?: facts->user,
                                         settings->volume_bytes / 4 * 3, resources, settings);
    if (options->profiler != PROFILER_NONE && !options_await_trigger(options))
        add_variable(container, AGENT_ENV_ORDER, agent_spec_order_variable(options));
    if (namespace_is_listed(settings->paranoid_namespaces, facts->name))
        add_variable(container, AGENT_ENV_AWAITS_NODE, json_string("true"));
    /* With no limit of its own it lives inside the pod's, as an ephemeral agent does. */
    double shared = quantity_value(json_at(pod, "spec", "resources", "limits", "memory"));
    if (shared > 0 && profiler_describe(options->profiler)->attaches)
        add_variable(container, AGENT_ENV_MEMORY_SHARE, json_textf("%.0f", shared));
    json_object_set_new(container, "restartPolicy", json_string("Always"));
    json_object_set(container, "resources", resources);
    json_object_set_new(container, "volumeMounts",
                        json_pack("[{ss ss} {ss ss sb}]", "name", AGENT_SHARED_VOLUME, "mountPath",
                                  AGENT_VOLUME_PATH, "name", AGENT_IDENTITY_VOLUME, "mountPath",
                                  AGENT_TOKEN_FOLDER, "readOnly", true));
    return container;
}

json_t *agent_spec_volumes(const struct agent_settings *settings)
{
    return json_pack("[{ss s{so}} {ss s{s[{s{ss ss si}}]}}]", "name", AGENT_SHARED_VOLUME,
                     "emptyDir", "sizeLimit", json_textf("%" PRIu64, settings->volume_bytes),
                     "name", AGENT_IDENTITY_VOLUME, "projected", "sources", "serviceAccountToken",
                     "audience", AGENT_TOKEN_AUDIENCE, "path", AGENT_TOKEN_FILE,
                     "expirationSeconds", TOKEN_LIFETIME_S);
}

json_t *agent_spec_ephemeral(const char *name, const char *target, const char *nonce,
                             const struct namespace_facts *facts,
                             const struct agent_settings *settings)
{
    json_t *container = common_container(name, facts->user, EPHEMERAL_SPOOL_BYTES, NULL, settings);
    add_variable(container, AGENT_ENV_NONCE, json_text(nonce));
    json_object_set_new(container, "targetContainerName", json_text(target));
    return container;
}

void agent_spec_share_volume(json_t *agent)
{
    json_object_del(agent, "targetContainerName");
    json_object_set_new(
        agent, "volumeMounts",
        json_pack("[{ss ss}]", "name", AGENT_SHARED_VOLUME, "mountPath", AGENT_VOLUME_PATH));
}

static void run_as_target(json_t *security, const json_t *target,
                          const struct status_privilege *privilege)
{
    bool is_root = privilege->user.value == 0;
    if (privilege->user.is_set)
        json_object_set_new(security, "runAsUser", json_integer(privilege->user.value));
    if (privilege->group.is_set)
        json_object_set_new(security, "runAsGroup", json_integer(privilege->group.value));
    json_object_set_new(security, "runAsNonRoot", json_boolean(!is_root));
    if (!is_root)
        return;
    /* No process may observe one that has a capability which it lacks itself. What the target has
     * added may be more than the chart grants. */
    json_t *dropped = json_at(target, "securityContext", "capabilities", "drop");
    json_object_del(security, "capabilities");
    if (dropped)
        json_object_set_new(security, "capabilities", json_pack("{sO}", "drop", dropped));
    if (text_equal(privilege->pod_security, "baseline"))
        json_object_set(security, "capabilities",
                        json_at(target, "securityContext", "capabilities"));
}

void agent_spec_grant(json_t *agent, const json_t *target, const struct status_privilege *privilege)
{
    const char *level = privilege->level;
    json_t *security = json_at(agent, "securityContext");
    json_t *added = capabilities_for(level);
    if (privilege->sys_nice)
        json_array_append_new(added, json_string("SYS_NICE"));
    if (added)
        json_object_set_new(json_at(security, "capabilities"), "add", added);
    else
        run_as_target(security, target, privilege);
    if (privilege->unconfined)
        json_object_update_new(security,
                               json_pack("{s{ss} s{ss}}", "appArmorProfile", "type", "Unconfined",
                                         "seLinuxOptions", "type", SELINUX_UNCONFINED));

    const char *profile = privilege->seccomp_profile;
    const char *enforced = privilege->pod_security;
    bool may_inherit =
        text_equal(enforced, "baseline") || (!text_equal(enforced, "restricted") &&
                                             !json_at(target, "securityContext", "seccompProfile"));
    if (profile)
        json_object_set_new(security, "seccompProfile",
                            json_pack("{ss ss}", "type", "Localhost", "localhostProfile", profile));
    /* Then the pod's or the kubelet's choice holds, which may let perf through. */
    else if (may_inherit && privilege_exceeds(PRIVILEGE_SECCOMP_PROFILE, level))
        json_object_del(security, "seccompProfile");
}

json_t *agent_spec_scout(const json_t *pod, const char *target, const struct namespace_facts *facts,
                         const struct agent_settings *settings)
{
    char name[64];
    size_t number = 0;
    do
        snprintf(name, sizeof name, SCOUT_PREFIX "%zu", ++number);
    while (pod_container_spec(pod, name));
    json_t *container = common_container(name, facts->user, 0, NULL, settings);
    json_array_clear(json_at(container, "env"));
    add_variable(container, AGENT_ENV_IDENTIFY, json_text(target));
    json_object_set_new(container, "targetContainerName", json_text(target));
    return container;
}
