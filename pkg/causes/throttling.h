/* Whether the container's CPU limit held it back often enough to matter. */
#pragma once

#include "causes/observations.h"

struct throttling {
    double cores; /* the limit; 0 if it did not */
    double share; /* of the limit's periods; 0 if only its use shows it */
};

struct throttling throttling_find(const struct observations *of);
/* In cores; NAN if there is none. */
double throttling_limit(const struct observations *of);
