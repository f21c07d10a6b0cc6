/* Keys that may change while the program runs: the files of a mounted Secret, which the kubelet
 * keeps current, or else environment variables. */
#pragma once

#include "base/json.h"

/* A new object with the values of those `names`, ending in NULL, that are set. `mount` is NULL, or
 * {folder, overridden}. If the folder has any of the names, the environment counts only for those
 * listed in `overridden`, as its other values are the Secret's from when the container started. */
json_t *keys_read(const json_t *mount, const char *const *names);
