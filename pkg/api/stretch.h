/* The part of a recording that a Capture or a set asks for with `from` and `to`. */
#pragma once

#include "base/json.h"

#include <stdbool.h>

/* On the wall clock. */
struct stretch {
    int64_t from_ms;
    int64_t to_ms;
};

/* Whether a Capture or a set has `from` or `to`. A set may also have them in its template. */
bool stretch_is_asked(const json_t *object);
/* Of such an object. Without `to`, it ends when the object was made. An error names the field. */
int stretch_read(const json_t *object, struct stretch *stretch, struct error *err);
/* Sets `from` and `to` in `spec`. */
void stretch_to_spec(const struct stretch *stretch, json_t *spec);
