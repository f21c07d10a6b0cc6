#include "admission/mesh.h"

#include "api/pod.h"

#include <sys/param.h>

int64_t mesh_exempt_user(const json_t *pod)
{
    size_t index;
    json_t *container;
    json_array_foreach(json_at(pod, "spec", "containers"), index, container)
        if (pod_is_mesh_proxy(pod, container))
            return MAX(json_integer_at(container, "securityContext", "runAsUser"), 0);
    return 0;
}
