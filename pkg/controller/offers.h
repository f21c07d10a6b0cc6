/* What became of the sidecars that the webhook gave each owner's pods. A later step of admission
 * may refuse a pod for its sidecar, and nobody tells us; but its owner then asks again though no
 * pod was made. Each replica learns from its own reviews, and from a watch of the pods with a
 * sidecar. A pod with no owner counts as its own, by its name. Safe from any thread. */
#pragma once

#include "admission/policy.h"

struct offers;

struct offers *offers_new(void);
void offers_free(struct offers *offers);

/* Sets `refusals` and `failed_pod` for a pod that is about to be created. */
void offers_recall(struct offers *offers, const char *namespace_name, const json_t *pod,
                   struct creation_facts *facts);
/* The pod was given a sidecar under those facts, at the request of `peer`. */
void offers_note_made(struct offers *offers, const char *namespace_name, const json_t *pod,
                      const struct creation_facts *facts, const char *peer);
/* For each change to a pod that has a sidecar. */
void offers_note_pod(struct offers *offers, const json_t *pod, int64_t now_ms);
