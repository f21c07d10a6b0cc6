/* The watch that a pod's annotations, and those of its owners, ask for. */
#pragma once

#include "api/watch.h"
#include "base/memory.h"

struct watch_request {
    struct watch_options watch;
    /* Only container, which is resolved, process, pods and inject are set. It has no profiler. */
    struct options options;
    /* A value is wrong. No watch is started, changed or ended on a guess. */
    bool invalid;
    /* One sentence for each mistake, which names the key and a right value. */
    json_t *problems;
};

/* A new object with those of an owner's annotations that its pods inherit; NULL if it has none. */
json_t *watch_annotations_of(const json_t *owner);

/* `owners` has a {kind, name, annotations} for each, innermost first, and may be NULL. The nearest
 * value of a key counts, but a `watch` that is off counts wherever it is. */
struct watch_request watch_request_read(const json_t *pod, const json_t *owners);
/* The same for a pod template, which has no index yet. */
struct watch_request watch_template_read(const json_t *pod, const json_t *owners);
void watch_request_free(struct watch_request *request);

#define AUTO_WATCH_REQUEST AUTO(watch_request_free)
