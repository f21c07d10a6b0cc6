#include "controller/nodes.h"

#include "admission/sidecar_resources.h"
#include "api/pod.h"
#include "base/text.h"

#include <math.h>

static json_t *extract(const json_t *node)
{
    const json_t *allocatable = json_at(node, "status", "allocatable");
    const json_t *ready = json_find(json_at(node, "status", "conditions"), "type", "Ready");
    return json_pack("{sf sf sb}", "cpu", quantity_value(json_at(allocatable, "cpu")), "memory",
                     quantity_value(json_at(allocatable, "memory")), "unreachable",
                     text_equal(json_text_at(ready, "status"), "Unknown"));
}

struct kube_cache *nodes_start(struct kube *kube)
{
    static const struct kube_resource nodes = { "/api/v1", "nodes" };
    return kube_cache_start(kube, &(struct kube_cache_config){ &nodes, false, extract });
}

static double times_in(const json_t *node, const char *resource, double request)
{
    return request > 0 ? json_real_value(json_at(node, resource)) / request : INFINITY;
}

unsigned nodes_pods_per_node(struct kube_cache *nodes, const json_t *pod)
{
    double cpu = pod_total(pod, "requests", "cpu");
    double memory = pod_total(pod, "requests", "memory");
    if (cpu <= 0 && memory <= 0)
        return 0;
    json_auto_t *all = kube_cache_list(nodes, "");
    double fewest = INFINITY;
    size_t index;
    json_t *node;
    json_array_foreach(all, index, node) {
        double fit = fmin(times_in(node, "cpu", cpu), times_in(node, "memory", memory));
        fewest = fit >= 1 ? fmin(fewest, fit) : fewest;
    }
    /* An autoscaler may make a node for a pod that fits none. */
    return isfinite(fewest) ? (unsigned)fmin(fewest, UINT16_MAX) : json_array_size(all) > 0;
}

bool nodes_is_unreachable(struct kube_cache *nodes, const char *name)
{
    json_auto_t *node = name ? kube_cache_get(nodes, "", name) : NULL;
    return json_true_at(node, "unreachable");
}
