#include "api/pod.h"

#include "api/workload.h"
#include "base/buffer.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

double quantity_value(const json_t *quantity)
{
    static const char larger[] = "kMGTPE";
    if (!json_is_string(quantity))
        return json_number_value(quantity);
    char *suffix = NULL;
    double number = strtod(json_string_value(quantity), &suffix);
    if (text_equal(suffix, "m"))
        return number / 1000;
    const char *place = *suffix ? strchr(larger, *suffix == 'K' ? 'k' : *suffix) : NULL;
    return place ? number * pow(suffix[1] == 'i' ? 1024 : 1000, (double)(place - larger + 1))
                 : number;
}

enum device {
    DEVICE_NONE,
    DEVICE_OTHER,
    DEVICE_GPU,
};

/* Any accelerator comes by a claim, or as a resource with its vendor's domain in the name. */
static enum device device_of(const json_t *container)
{
    bool has_other = json_array_size(json_at(container, "resources", "claims")) > 0;
    const char *resource;
    json_t *amount;
    json_object_foreach(json_at(container, "resources", "limits"), resource, amount) {
        if (quantity_value(amount) <= 0)
            continue;
        if (strstr(resource, "gpu") || text_after(resource, "nvidia.com/mig-"))
            return DEVICE_GPU;
        has_other = has_other || strchr(resource, '/');
    }
    return has_other ? DEVICE_OTHER : DEVICE_NONE;
}

static bool has_key_in_domain(json_t *map, const char *word)
{
    AUTO_FREE char *wanted = xasprintf(".%s.", word);
    const char *key;
    json_t *value;
    json_object_foreach(map, key, value) {
        AUTO_FREE char *domain = xasprintf(".%.*s", (int)strcspn(key, "/"), key);
        if (strchr(key, '/') && strstr(domain, wanted))
            return true;
    }
    return false;
}

/* A mesh names its container after itself, and leaves a note on the pod: linkerd-proxy comes with
 * linkerd.io/proxy-version. An application's own "auth-proxy" has no such note. */
bool pod_is_mesh_proxy(const json_t *pod, const json_t *container)
{
    const char *name = json_text_at(container, "name");
    const char *role = name ? strchr(name, '-') : NULL;
    if (!text_equal(role, "-proxy") && !text_equal(role, "-sidecar") &&
        !text_equal(role, "-dataplane"))
        return false;
    AUTO_FREE char *mesh = xstrndup(name, (size_t)(role - name));
    return has_key_in_domain(json_at(pod, "metadata", "annotations"), mesh) ||
           has_key_in_domain(json_at(pod, "metadata", "labels"), mesh);
}

/* A proxy's device does not count: network plugins give theirs to whichever container is first. */
static int merit(const json_t *pod, const json_t *container)
{
    bool is_default = text_equal(
        json_text_at(container, "name"),
        json_text_at(pod, "metadata", "annotations", "kubectl.kubernetes.io/default-container"));
    if (!is_default && pod_is_mesh_proxy(pod, container))
        return 0;
    return 1 + 2 * (int)device_of(container) + is_default;
}

static const json_t *default_container(const json_t *pod)
{
    const json_t *best = NULL;
    int best_merit = -1;
    size_t index;
    json_t *container;
    json_array_foreach(json_at(pod, "spec", "containers"), index, container) {
        int own = merit(pod, container);
        if (own > best_merit) {
            best = container;
            best_merit = own;
        }
    }
    return best;
}

static const json_t *named_container(const json_t *pod, const char *name)
{
    const json_t *sidecar = json_find(json_at(pod, "spec", "initContainers"), "name", name);
    if (text_equal(json_text_at(sidecar, "restartPolicy"), "Always"))
        return sidecar;
    return json_find(json_at(pod, "spec", "containers"), "name", name);
}

int pod_choose_container(const json_t *pod, const char *wanted, const char **name,
                         struct error *err)
{
    *name = json_text_at(*wanted ? named_container(pod, wanted) : default_container(pod), "name");
    if (*name)
        return 0;

    AUTO_BUFFER struct buffer names = { 0 };
    size_t index;
    json_t *container;
    json_array_foreach(json_at(pod, "spec", "containers"), index, container)
        if (json_text_at(container, "name"))
            buffer_printf(&names, "%s%s", index ? " or " : "", json_text_at(container, "name"));
    if (pod_container_spec(pod, wanted))
        return error_invalid(err, "\"%s\" does not run beside the workload; use %s", wanted,
                             buffer_text(&names));
    return error_invalid(err, "the pod has no container \"%s\"; use %s", wanted,
                         buffer_text(&names));
}

static const json_t *find_in_lists(const json_t *parent, const char *const lists[static 3],
                                   const char *name)
{
    const json_t *found = NULL;
    for (size_t i = 0; i < 3 && !found; i++)
        found = json_find(json_at(parent, lists[i]), "name", name);
    return found;
}

const json_t *pod_container_status(const json_t *pod, const char *name)
{
    static const char *const lists[] = { "containerStatuses", "initContainerStatuses",
                                         "ephemeralContainerStatuses" };
    return find_in_lists(json_at(pod, "status"), lists, name);
}

const json_t *pod_container_spec(const json_t *pod, const char *name)
{
    static const char *const lists[] = { "containers", "initContainers", "ephemeralContainers" };
    return find_in_lists(json_at(pod, "spec"), lists, name);
}

bool pod_container_awaits_restart(const json_t *status)
{
    const char *reason = json_text_at(status, "state", "waiting", "reason");
    return json_at(status, "lastState", "terminated") && !text_is_empty(reason) &&
           !text_equal(reason, "ContainerCreating") && !text_equal(reason, "PodInitializing");
}

bool pod_has_ended(const json_t *pod)
{
    const char *phase = json_text_at(pod, "status", "phase");
    return text_equal(phase, "Succeeded") || text_equal(phase, "Failed");
}

bool pod_has_address(const json_t *pod, const char *address)
{
    return json_find(json_at(pod, "status", "podIPs"), "ip", address) != NULL;
}

enum qos_class pod_qos_class(const json_t *pod)
{
    static const char *const lists[] = { "containers", "initContainers" };
    static const char *const resources[] = { "cpu", "memory" };
    bool asks_for_any = false;
    bool all_guaranteed = true;
    for (size_t list = 0; list < ARRAY_LENGTH(lists); list++) {
        size_t index;
        json_t *container;
        json_array_foreach(json_at(pod, "spec", lists[list]), index, container) {
            for (size_t i = 0; i < ARRAY_LENGTH(resources); i++) {
                const json_t *asked = json_at(container, "resources", "requests", resources[i]);
                double limit =
                    quantity_value(json_at(container, "resources", "limits", resources[i]));
                double request = asked ? quantity_value(asked) : limit;
                asks_for_any = asks_for_any || limit > 0 || request > 0;
                all_guaranteed = all_guaranteed && limit > 0 && fabs(request - limit) < 1e-6;
            }
        }
    }
    if (!asks_for_any)
        return QOS_BEST_EFFORT;
    return all_guaranteed ? QOS_GUARANTEED : QOS_BURSTABLE;
}

bool pod_index(const json_t *pod, uint64_t *index)
{
    int64_t shown = workload_place_shown(pod).index;
    if (shown != INDEX_NONE)
        *index = shown == INDEX_OUTSIDE ? UINT64_MAX : (uint64_t)shown;
    return shown != INDEX_NONE;
}

bool pod_rank(const json_t *pod, const char *container, uint64_t *rank)
{
    int64_t found = place_rank_variable(pod_container_spec(pod, container));
    if (found < 0)
        found = workload_place_shown(pod).rank;
    if (found >= 0)
        *rank = (uint64_t)found;
    return found >= 0;
}

char *pod_workload_name(const json_t *pod)
{
    const char *name = workload_name_in_labels(pod);
    if (name)
        return xstrdup(name);
    name = json_text_at(object_controller(pod), "name");
    if (name) {
        /* A Deployment names its ReplicaSet after itself and this hash. */
        const char *dash = strrchr(name, '-');
        const char *hash = json_text_at(pod, "metadata", "labels", "pod-template-hash");
        return dash && text_equal(dash + 1, hash) ? xstrndup(name, (size_t)(dash - name))
                                                  : xstrdup(name);
    }
    name = json_text_at(pod, "metadata", "name");
    return xstrdup(name ? name : "");
}
