/* Gives a pod the watch that it or its owners ask for. */
#pragma once

#include "controller/controller.h"

int pod_serve_watch(struct controller *controller, const json_t *pod, struct error *err);
