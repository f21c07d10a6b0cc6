/* Steps a second over time, where the samples resolve the rhythm of a loop. */
#pragma once

#include "profile/segment.h"

struct rhythm;

struct rhythm *rhythm_new(void);
void rhythm_free(struct rhythm *rhythm);
/* Segments come in order of time. */
void rhythm_add(struct rhythm *rhythm, const struct profile *segment,
                const struct segment_info *info);
/* An array of {start, end, stepsPerSecond} in order of time, with times in RFC 3339. Parts in which
 * the rhythm is not resolved are left out, and if that is all of them the result is NULL. */
json_t *rhythm_steps(struct rhythm *rhythm);
