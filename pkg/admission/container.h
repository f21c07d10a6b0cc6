/* Changes to a container's spec. */
#pragma once

#include "base/json.h"

/* The member, which becomes `empty` if it is missing or null. Takes `empty`. */
json_t *container_member(json_t *object, const char *key, json_t *empty);
/* Takes `value`. */
void container_add_variable(json_t *container, const char *name, json_t *value);
void container_mount_shared_volume(json_t *container);
/* Has each of its programs load the library: as the last in LD_PRELOAD, or else in LD_AUDIT. */
void container_load_library(json_t *container, const char *path);
