/* The Capture resource: its names, its phases and its place in the store. */
#pragma once

#include "api/options.h"
#include "api/status.h"
#include "base/buffer.h"

#define CAPTURE_API_VERSION "podprof.dev/v1alpha1"
#define CAPTURE_KIND "Capture"
/* Held until a Capture has ended, so that deleting it, or its namespace, loses nothing. */
#define CAPTURE_FINALIZER ANNOTATION_PREFIX "report"
/* On a Capture that was made from a pod's annotations. */
#define LABEL_POD_UID ANNOTATION_PREFIX "pod-uid"
#define LABEL_MANAGED_BY "app.kubernetes.io/managed-by"
/* Also the field manager that the API server derives from our User-Agent. */
#define MANAGER_NAME "podprof"

enum phase capture_phase(const json_t *capture);
bool capture_has_ended(const json_t *capture);
/* When a Capture or a set ended; 0 until it has. */
int64_t capture_ended_ms(const json_t *capture);
bool capture_has_finalizer(const json_t *capture);
/* Whether it has yet to end, or to be announced as ended. */
bool capture_needs_work(const json_t *capture);
/* Whether it is bound to a pod and still takes segments. */
bool capture_is_open(const json_t *capture);
/* Whether it counts against the budgets now. */
bool capture_holds_budget(const json_t *capture);

/* The profiler that records a Capture, or a set's members. */
const struct profiler_descriptor *capture_profiler(const json_t *capture);

/* A new object of one of our kinds, marked as ours, with the finalizer. Takes `spec`. */
json_t *capture_object_new(const char *kind, const char *namespace_name, const char *name,
                           json_t *spec);
/* The start of `stem` and a hash of `seed`. It fits in a label's value. */
char *capture_name_from(const char *stem, const char *seed);
/* The name of a pod's Capture number `ordinal`, counted from 1. */
char *capture_name_for_pod(const json_t *pod, uint64_t ordinal);
/* Whether it serves the request that the pod had first. */
bool capture_is_first_of(const json_t *capture, const json_t *pod);
/* An owner's name is whatever the pod's author wrote, so this makes it safe in a key. */
void capture_append_key_part(struct buffer *key, const char *text);
/* NAMESPACE/WORKLOAD/TIME-POD-ID, with a set's own name for POD. It holds nothing that could lead
 * out of the namespace. */
char *capture_folder(const json_t *capture);
/* The length of such a folder at the start of `key`, and its TIME; 0 for any other key. */
size_t capture_folder_of_key(const char *key, int64_t *time_ms);

/* What the pod's `handled` annotation records, so that no request is served twice. */
struct handled {
    uint64_t count;   /* of the Captures made from its annotations */
    char request[16]; /* a hash of the last request, or "" once it was withdrawn */
};

/* A copy of another pod's annotation counts as none. */
struct handled handled_read(const json_t *pod);
/* The same of the `watched` annotation, which names the one watch that the pod is to have now. */
struct handled watched_read(const json_t *pod);
char *watch_name_for_pod(const json_t *pod, const struct handled *served);
/* What follows `last` once `request`, which is any text, has been served. NULL withdraws it. */
struct handled handled_after(const struct handled *last, const char *request);
json_t *handled_to_annotation(const json_t *pod, const struct handled *handled);
/* What follows `last` once `options` has been served. A new profiler or trigger is a new request.
 */
struct handled handled_next(const struct handled *last, const struct options *options);
