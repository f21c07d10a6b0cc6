/* What the webhook notes on a pod that it gave a sidecar, or withheld one from. A pod's author can
 * write the same, so it decides nothing outside that pod's own workload. */
#pragma once

#include "api/options.h"

/* On each pod with a sidecar, so that every replica can watch these pods alone. */
#define LABEL_SIDECAR ANNOTATION_PREFIX "sidecar"

struct admission_note {
    int64_t offered_ms; /* when it was given the sidecar, on the wall clock; or 0 */
    unsigned refusals;  /* of its owner's earlier pods, each with a lesser sidecar */
    char withheld[512]; /* why it has none; or "" */
};

/* Zeroed for a pod that has none. */
struct admission_note admission_note_read(const json_t *pod);
/* The value of ANNOTATION_ADMISSION. */
json_t *admission_note_text(const struct admission_note *note);
