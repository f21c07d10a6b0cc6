#pragma once

#include "kube/client.h"

#include <stdbool.h>

/* An Event about a whole object. One that cannot be written is logged in its place, as the same
 * facts are in a status, and a namespace that is being deleted takes none. */
void event_post(struct kube *kube, const json_t *object, bool warning, const char *reason,
                const char *note);
/* One for each sentence about a mistake in a pod's annotations. */
void events_post_problems(struct kube *kube, const json_t *pod, const json_t *problems);
