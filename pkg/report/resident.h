/* What a profile of resident memory says. */
#pragma once

#include "report/inventory.h"

/* "resident" of summary.json. Appends the findings that follow from it. */
json_t *resident_summarise(const struct inventory *inventory, int64_t start_ns, json_t *findings);
/* NULL for a summary without that. The caller frees it. */
char *resident_verdict(const json_t *summary);
