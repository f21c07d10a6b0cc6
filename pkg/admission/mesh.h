/* A service mesh sends all of a pod's traffic through its proxy. A proxy that is an ordinary
 * container ends before our sidecar, and its rules stay, so the last segments could not leave. */
#pragma once

#include "base/json.h"

/* The UID of such a proxy, whose own traffic the rules let through; or 0. An annotation that
 * excludes our port would come too late for a mesh whose webhook ran first, and would take the
 * workload's own calls to that port out of the mesh. */
int64_t mesh_exempt_user(const json_t *pod);
