/* Pods' memory figures, asked of each node's kubelet directly and kept for the whole process. Safe
 * from many threads.
 *
 * Most kubelets sign their own serving certificate, so it is not verified. They are therefore sent
 * only a short-lived token of a service account that may read nodes/stats and nothing else. */
#pragma once

#include "kube/client.h"

struct kubelet_query {
    const char *account; /* that service account, in the client's namespace */
    const char *node;
    const char *pod_uid;
    int64_t max_age_ms; /* of an earlier answer that will do */
    /* For a caller that goes through many nodes. All such callers together spend only a small part
     * of their time on kubelets, and otherwise make do with what is known. */
    bool is_optional;
};

/* Returns {"pod": FIGURE, "containers": {NAME: FIGURE}, "error": TEXT}, where any may be missing. A
 * figure is {"time", "workingSetBytes", "rssBytes"}. With an error, figures are from an earlier
 * answer. Returns NULL if there is no answer yet because other threads are waiting for kubelets.
 * Waits at most 3 s for a kubelet, and leaves one that has failed alone for 10 s. */
json_t *kubelet_pod_memory(struct kube *kube, const struct kubelet_query *query);
