/* A sidecar shares the pod's PID namespace, so no container's program is PID 1 any more. */
#pragma once

#include "base/json.h"

/* How the pod shows that it relies on PID 1, as a clause; or NULL. Its images cannot be seen. */
const char *pid1_reliance(const json_t *pod);
