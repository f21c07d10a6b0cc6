/* What summary.json says of a stretch. */
#pragma once

#include "report/stretch/suspects.h"

/* `fields` has the "causes" of the judged part and their "verdict". This rewrites both, and adds
 * "stretch", and where they apply "incident" and "pace". `before` has the causes of the time
 * before. */
void stretch_judge(const struct suspects *suspects, const struct ranks *ranks, const json_t *before,
                   json_t *fields);
/* All of that, for the summary of one recording. */
void stretch_summarise(const struct stretch_spec *spec, const struct stretch_parts *parts,
                       bool has_end, json_t *summary);
