/* The value of `steps`, such as 50-60 or 7. */
#pragma once

#include "base/error.h"

#include <stdint.h>

int step_span_parse(const char *value, uint32_t *first_step, uint32_t *last_step,
                    struct error *err);
