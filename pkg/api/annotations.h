/* What a pod's annotations ask for. */
#pragma once

#include "api/options.h"
#include "base/memory.h"

#define ANNOTATION_PROFILE ANNOTATION_PREFIX "profile"

/* Written by the controller. */
#define ANNOTATION_STATUS ANNOTATION_PREFIX "status"
#define ANNOTATION_REPORT ANNOTATION_PREFIX "report"
#define ANNOTATION_HANDLED ANNOTATION_PREFIX "handled"
#define ANNOTATION_ADMISSION ANNOTATION_PREFIX "admission"
#define ANNOTATION_AGENT_REMOVED ANNOTATION_PREFIX "agent-removed"
#define ANNOTATION_NSYS_REMOVED ANNOTATION_PREFIX "nsys-removed"
#define ANNOTATION_AGENT_CLAIM ANNOTATION_PREFIX "claim-"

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
/* The key of one that a user wrote, by choice `profile`; or NULL. */
const char *annotations_first_request(const json_t *object);

struct pod_request pod_request_read(const json_t *pod);
/* The same for a pod template, which has no index yet. */
struct pod_request pod_template_read(const json_t *pod);
void pod_request_free(struct pod_request *request);

#define AUTO_REQUEST AUTO(pod_request_free)
