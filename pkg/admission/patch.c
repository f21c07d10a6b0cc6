#include "admission/patch.h"

#include "base/memory.h"

#include <string.h>

void patch_add(json_t *patch, const char *path, json_t *value)
{
    json_array_append_new(patch,
                          json_pack("{ss ss so}", "op", "add", "path", path, "value", value));
}

void patch_append(json_t *patch, const char *path, const json_t *list, json_t *items)
{
    if (!json_is_array(list)) {
        patch_add(patch, path, items);
        return;
    }
    AUTO_FREE char *end = xasprintf("%s/-", path);
    size_t index;
    json_t *item;
    json_array_foreach(items, index, item)
        patch_add(patch, end, json_incref(item));
    json_decref(items);
}

void patch_metadata(json_t *patch, const json_t *pod, const char *map, const char *key,
                    json_t *value)
{
    /* Our keys have one slash, and no tilde. */
    int prefix = (int)strcspn(key, "/");
    AUTO_FREE char *parent = xasprintf("/metadata/%s", map);
    AUTO_FREE char *path = xasprintf("%s/%.*s~1%s", parent, prefix, key, key + prefix + 1);
    if (value && json_is_object(json_at(pod, "metadata", map)))
        patch_add(patch, path, value);
    else if (value)
        patch_add(patch, parent, json_pack("{so}", key, value));
    else if (json_at(pod, "metadata", map, key))
        json_array_append_new(patch, json_pack("{ss ss}", "op", "remove", "path", path));
}
