#include "admission/privilege.h"

#include "admission/injector.h"
#include "api/pod.h"
#include "api/protocol.h"
#include "base/memory.h"
#include "base/text.h"

#include <string.h>
#include <sys/param.h>

/* The highest levels at which a process with no capability samples user code, and the kernel. */
#define PARANOID_FOR_USER_CODE 2
#define PARANOID_FOR_KERNEL 1

/* From the one that gives most. */
static const char *const levels[] = { PRIVILEGE_SYS_ADMIN, PRIVILEGE_CAPABILITIES,
                                      PRIVILEGE_SECCOMP_PROFILE, PRIVILEGE_PTRACE, PRIVILEGE_NONE };

static size_t rank_of(const char *level)
{
    size_t rank = 0;
    while (rank < ARRAY_LENGTH(levels) && !text_equal(levels[rank], level))
        rank++;
    return rank;
}

bool privilege_exceeds(const char *level, const char *other)
{
    return rank_of(level) < rank_of(other);
}

static bool is_granted(const char *level, const struct namespace_facts *facts,
                       const struct agent_settings *settings, const json_t *node)
{
    if (text_equal(level, PRIVILEGE_NONE))
        return true;
    if (text_equal(level, PRIVILEGE_SECCOMP_PROFILE))
        return json_text_at(node, NODE_FACT_PROFILE);
    return !policy_forbids_capabilities(facts) &&
           (!text_equal(level, PRIVILEGE_SYS_ADMIN) ||
            namespace_is_listed(settings->sys_admin_namespaces, facts->name));
}

const char *privilege_choose_below(const char *refused, const struct namespace_facts *facts,
                                   const struct agent_settings *settings, const json_t *node)
{
    for (size_t rank = refused ? rank_of(refused) + 1 : 0; rank < ARRAY_LENGTH(levels); rank++)
        if (is_granted(levels[rank], facts, settings, node))
            return levels[rank];
    return NULL;
}

const char *privilege_choose(const struct namespace_facts *facts,
                             const struct agent_settings *settings, const json_t *node)
{
    return privilege_choose_below(NULL, facts, settings, node);
}

const char *privilege_for_sidecar(const struct namespace_facts *facts,
                                  const struct agent_settings *settings)
{
    const char *level = privilege_choose(facts, settings, NULL);
    for (unsigned i = 0; level && i < facts->creation.refusals; i++)
        level = privilege_choose_below(level, facts, settings, NULL);
    /* With the helper's profile, an ephemeral agent gives more. */
    bool is_outdone = text_equal(level, PRIVILEGE_PTRACE) && settings->has_node_helper;
    return is_outdone || privilege_needs_user(level) ? NULL : level;
}

bool privilege_needs_user(const char *level)
{
    return text_equal(level, PRIVILEGE_SECCOMP_PROFILE) || text_equal(level, PRIVILEGE_NONE);
}

/* The kernel compares both ids, so one is of no use without the other. */
static bool set_user(struct status_privilege *privilege, const json_t *user, const json_t *group)
{
    if (!json_is_integer(user) || !json_is_integer(group))
        return false;
    privilege->user = some_int(json_integer_value(user));
    privilege->group = some_int(json_integer_value(group));
    return true;
}

static json_t *security_setting(const json_t *pod, const char *container, const char *name)
{
    json_t *own = json_at(pod_container_spec(pod, container), "securityContext", name);
    return own ? own : json_at(pod, "spec", "securityContext", name);
}

static bool is_unconfined(const json_t *pod, const char *container)
{
    AUTO_FREE char *key = xasprintf("container.apparmor.security.beta.kubernetes.io/%s", container);
    return json_true_at(pod_container_spec(pod, container), "securityContext", "privileged") ||
           text_equal(json_text_at(security_setting(pod, container, "appArmorProfile"), "type"),
                      "Unconfined") ||
           text_equal(json_text_at(pod, "metadata", "annotations", key), "unconfined") ||
           text_equal(json_text_at(security_setting(pod, container, "seLinuxOptions"), "type"),
                      SELINUX_UNCONFINED);
}

struct status_privilege privilege_new(const char *level, const json_t *pod, const char *target,
                                      const struct namespace_facts *facts,
                                      const struct agent_settings *settings)
{
    bool unconfined =
        privilege_exceeds(level, PRIVILEGE_SECCOMP_PROFILE) && is_unconfined(pod, target) &&
        namespace_is_listed(json_at(settings->values, "privilegedTargetNamespaces"), facts->name);
    bool sys_nice =
        privilege_exceeds(level, PRIVILEGE_SECCOMP_PROFILE) &&
        namespace_is_listed(json_at(settings->values, "sysNiceNamespaces"), facts->name);
    return (struct status_privilege){ level, .unconfined = unconfined, .sys_nice = sys_nice };
}

const json_t *privilege_scout(const json_t *pod, const char *container)
{
    const json_t *latest = NULL;
    size_t index;
    json_t *other;
    json_array_foreach(json_at(pod, "spec", "ephemeralContainers"), index, other) {
        const json_t *errand = json_find(json_at(other, "env"), "name", AGENT_ENV_IDENTIFY);
        if (text_equal(json_text_at(errand, "value"), container))
            latest = other;
    }
    return latest;
}

static bool set_scouted_user(struct status_privilege *privilege, const json_t *pod,
                             const char *container)
{
    const char *scout = json_text_at(privilege_scout(pod, container), "name");
    AUTO_FREE char *answer = text_trimmed(
        json_text_at(pod_container_status(pod, scout), "state", "terminated", "message"));
    char *rest = answer;
    uint64_t user = 0;
    uint64_t group = 0;
    if (!text_to_unsigned(strsep(&rest, ":"), INT32_MAX, &user) ||
        !text_to_unsigned(rest, INT32_MAX, &group))
        return false;
    privilege->user = some_int((int64_t)user);
    privilege->group = some_int((int64_t)group);
    return true;
}

bool privilege_take_user(struct status_privilege *privilege, const json_t *pod,
                         const char *container)
{
    const json_t *reported = json_at(pod_container_status(pod, container), "user", "linux");
    return set_user(privilege, json_at(reported, "uid"), json_at(reported, "gid")) ||
           set_user(privilege, security_setting(pod, container, "runAsUser"),
                    security_setting(pod, container, "runAsGroup")) ||
           set_scouted_user(privilege, pod, container);
}

static bool adds(const json_t *security, const char *capability)
{
    size_t index;
    json_t *added;
    json_array_foreach(json_at(security, "capabilities", "add"), index, added)
        if (text_equal(json_string_value(added), capability))
            return true;
    return false;
}

struct status_privilege privilege_of_agent(const json_t *agent)
{
    const json_t *security = json_at(agent, "securityContext");
    if (adds(security, "PERFMON"))
        return (struct status_privilege){
            adds(security, "SYS_ADMIN") ? PRIVILEGE_SYS_ADMIN : PRIVILEGE_CAPABILITIES,
            .unconfined =
                text_equal(json_text_at(security, "seLinuxOptions", "type"), SELINUX_UNCONFINED),
            .sys_nice = adds(security, "SYS_NICE"),
        };
    if (adds(security, "SYS_PTRACE"))
        return (struct status_privilege){ PRIVILEGE_PTRACE };
    const char *profile = json_text_at(security, "seccompProfile", "localhostProfile");
    const json_t *user = json_at(security, "runAsUser"), *group = json_at(security, "runAsGroup");
    return (struct status_privilege){
        profile ? PRIVILEGE_SECCOMP_PROFILE : PRIVILEGE_NONE,
        .user = { user, json_integer_value(user) },
        .group = { group, json_integer_value(group) },
        .seccomp_profile = profile,
    };
}

bool privilege_asks_paranoid(const char *level, const struct options *options,
                             const char *namespace_name, const json_t *node, int64_t *paranoid)
{
    /* A launched tool samples from the workload's container, whatever the agent may do. */
    const struct injector *injector = injectors[options->profiler];
    bool is_helped = injector ? injector->uses_perf && injector->uses_perf(options)
                              : text_equal(level, PRIVILEGE_CAPABILITIES) ||
                                    text_equal(level, PRIVILEGE_SECCOMP_PROFILE);
    int64_t needed = !injector && text_equal(level, PRIVILEGE_SECCOMP_PROFILE)
                         ? PARANOID_FOR_KERNEL
                         : PARANOID_FOR_USER_CODE;
    *paranoid = MAX(needed, json_integer_at(node, NODE_FACT_FLOOR));
    /* It asks even while the level is low for another Capture, which may end first. */
    return is_helped && namespace_is_listed(json_at(node, NODE_FACT_NAMESPACES), namespace_name) &&
           json_integer_at(node, NODE_FACT_OWN_PARANOID) > *paranoid;
}
