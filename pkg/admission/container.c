#include "admission/container.h"

#include "admission/volumes.h"
#include "api/protocol.h"
#include "base/text.h"

#include <string.h>

#define STATIC_TLS_TUNABLE "glibc.rtld.optional_static_tls="

json_t *container_member(json_t *object, const char *key, json_t *empty)
{
    if (!json_at(object, key) || json_is_null(json_at(object, key)))
        json_object_set(object, key, empty);
    json_decref(empty);
    return json_at(object, key);
}

void container_add_variable(json_t *container, const char *name, json_t *value)
{
    json_array_append_new(container_member(container, "env", json_array()),
                          json_pack("{ss so}", "name", name, "value", value));
}

void container_mount_shared_volume(json_t *container)
{
    json_array_append_new(
        container_member(container, "volumeMounts", json_array()),
        json_pack("{ss ss}", "name", AGENT_SHARED_VOLUME, "mountPath", AGENT_VOLUME_PATH));
}

/* Of several, the kubelet takes the last. */
static json_t *own_variable(const json_t *container, const char *variable)
{
    json_t *own = NULL, *item;
    size_t index;
    json_array_foreach(json_at(container, "env"), index, item)
        if (text_equal(json_text_at(item, "name"), variable))
            own = item;
    return own;
}

static void extend_list(json_t *container, const char *variable, const char *item)
{
    json_t *own = own_variable(container, variable);
    if (json_text_at(own, "value"))
        json_object_set_new(own, "value", json_textf("%s:%s", json_text_at(own, "value"), item));
    else if (json_at(own, "valueFrom"))
        container_add_variable(container, variable, json_textf("$(%s):%s", variable, item));
    else
        container_add_variable(container, variable, json_string(item));
}

/* A variable in the spec replaces the image's, which cannot be seen from here. So LD_PRELOAD,
 * which many images set, is used only if the spec has replaced it already. */
void container_load_library(json_t *container, const char *path)
{
    if (own_variable(container, "LD_PRELOAD")) {
        extend_list(container, "LD_PRELOAD", path);
        return;
    }
    extend_list(container, "LD_AUDIT", path);
    /* With LD_AUDIT set, even to a missing file, glibc sizes static TLS before it has seen the
     * program's libraries. jemalloc's does not fit in the default, and the program would die. */
    const char *tunables = json_text_at(own_variable(container, "GLIBC_TUNABLES"), "value");
    if (!tunables || !strstr(tunables, STATIC_TLS_TUNABLE))
        extend_list(container, "GLIBC_TUNABLES", STATIC_TLS_TUNABLE "4096");
}
