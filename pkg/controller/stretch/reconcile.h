/* A Capture or a set with `from` records nothing, and needs no pod, agent or budget. It has the
 * spools flushed and finds the runs. A Capture is then converted, and a set gets a Capture for each
 * pod and goes on as any other. */
#pragma once

#include "controller/controller.h"

/* For one that is Pending, and of a set only until it has gathered. It replaces `*object`. */
int stretch_advance(struct controller *controller, const char *key, json_t **object,
                    struct error *err);
