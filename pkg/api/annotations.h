/* What a pod's annotations ask for. */
#pragma once

#include "api/annotation_keys.h"
#include "base/memory.h"

struct pod_request {
    /* With the container resolved. The profiler is none if the pod does not ask to be profiled. */
    struct options options;
    /* A value is wrong. Nothing is recorded on a guess. */
    bool invalid;
    /* One sentence for each mistake, which names the key and a right value. */
    json_t *problems;
};

/* Whether an object has an annotation that is ours, or was surely meant to be. */
bool annotations_concern_us(const json_t *object);
/* The key of one that a user wrote and that an owner's pods do not inherit, by choice `profile`; or
 * NULL. */
const char *annotations_first_request(const json_t *object);
/* Whether a watched owner passes this key on to the watches of its pods. */
bool annotation_is_inherited(const char *key);
/* Whether the pod says `profile: none`, which keeps sets, schedules and watches away. */
bool annotations_opt_out(const json_t *pod);

struct pod_request pod_request_read(const json_t *pod);
/* The same for a pod template, which has no index yet. */
struct pod_request pod_template_read(const json_t *pod);
void pod_request_free(struct pod_request *request);

#define AUTO_REQUEST AUTO(pod_request_free)
