/* Says why a job is slow, hung or dead. All of it is a pure function of what was recorded. */
#pragma once

#include "causes/loop.h"

/* Returns the fields that summary.json gets: "causes" and, if a thread drives any work, "loop".
 * The observations must be finished. `exit` may be NULL. */
json_t *causes_find(const struct observations *observations, const json_t *exit);
/* The same for one rank's loop, as if there were no others. It frees the loop. */
json_t *causes_find_in(struct loop loop, const json_t *exit);
/* From a summary that has those fields. NULL if they have nothing to say. The caller frees it. */
char *causes_verdict(const json_t *summary);
