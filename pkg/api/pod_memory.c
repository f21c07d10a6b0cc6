#include "api/pod_memory.h"

#include "api/pod.h"
#include "base/text.h"

#include <sys/param.h>

/* Keeps sums from overflowing. */
#define LARGEST_LIMIT 1e15
#define MIN_RESERVE_BYTES (16 * MIB)
#define MAX_RESERVE_BYTES (256 * MIB)

static int64_t limit_of(const json_t *holder)
{
    double bytes = quantity_value(json_at(holder, "resources", "limits", "memory"));
    return (int64_t)MAX(0, MIN(bytes, LARGEST_LIMIT));
}

/* During a resize the status has the limit in force, and the spec the one to come. */
static int64_t container_limit(const json_t *pod, const json_t *container)
{
    int64_t wanted = limit_of(container);
    int64_t enforced = limit_of(pod_container_status(pod, json_text_at(container, "name")));
    return wanted && enforced ? MIN(wanted, enforced) : wanted;
}

static bool is_sidecar(const json_t *container)
{
    return text_equal(json_text_at(container, "restartPolicy"), "Always");
}

/* Of the containers that run side by side, and of the init container that needs most. */
struct totals {
    int64_t running;
    int64_t initializing;
    bool has_unlimited;
};

static struct totals add_up(const json_t *pod)
{
    struct totals totals = { 0 };
    size_t index;
    json_t *container;
    json_array_foreach(json_at(pod, "spec", "initContainers"), index, container) {
        int64_t limit = container_limit(pod, container);
        totals.has_unlimited |= !limit;
        totals.initializing = MAX(totals.initializing, totals.running + limit);
        totals.running += is_sidecar(container) ? limit : 0;
    }
    json_array_foreach(json_at(pod, "spec", "containers"), index, container) {
        int64_t limit = container_limit(pod, container);
        totals.has_unlimited |= !limit;
        totals.running += limit;
    }
    return totals;
}

int64_t pod_memory_limit(const json_t *pod)
{
    if (limit_of(json_at(pod, "spec")))
        return limit_of(json_at(pod, "spec"));
    struct totals totals = add_up(pod);
    return totals.has_unlimited ? 0 : MAX(totals.running, totals.initializing);
}

int64_t pod_memory_share(const json_t *pod, const char *container)
{
    int64_t limit = pod_memory_limit(pod);
    if (!limit || limit_of(json_at(pod, "spec")))
        return limit;
    return limit - add_up(pod).running + container_limit(pod, pod_container_spec(pod, container));
}

bool pod_memory_is_set_aside(const json_t *pod, const char *name)
{
    return !limit_of(json_at(pod, "spec")) && limit_of(pod_container_spec(pod, name));
}

int64_t pod_memory_reserve(int64_t share_bytes)
{
    return MAX(MIN_RESERVE_BYTES, MIN(share_bytes / 64, MAX_RESERVE_BYTES));
}
