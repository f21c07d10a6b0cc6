/* Builds a JSON Patch for a pod. One that cannot be applied gets the pod rejected, so a list or a
 * map that is missing is added whole. Each function takes its last argument. */
#pragma once

#include "base/json.h"

void patch_add(json_t *patch, const char *path, json_t *value);
/* `list` is the pod's value at `path`, or NULL. */
void patch_append(json_t *patch, const char *path, const json_t *list, json_t *items);
/* Sets a key of the pod's "labels" or "annotations". With NULL it removes the key, if it is there.
 */
void patch_metadata(json_t *patch, const json_t *pod, const char *map, const char *key,
                    json_t *value);
