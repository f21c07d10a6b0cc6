/* Each of these puts first the cause that an incident of its kind is about. The detector has seen
 * more than the judged part, so where the rules do not find that cause, it is made from what each
 * rank did. */
#pragma once

#include "report/stretch/suspects.h"

struct inquest {
    const struct suspects *suspects;
    const struct ranks *ranks; /* settled */
    json_t *causes;            /* of the job, as the rules found them in the judged part */
};

void incident_lead_hang(const struct inquest *inquest);
void incident_lead_crash(const struct inquest *inquest);
void incident_lead_memory(const struct inquest *inquest);

/* Moves or inserts it. Takes a reference of its own. */
void causes_put_first(json_t *causes, json_t *cause);
/* Gives `to` the function, file, line and thread of `from`, and drops its own. */
void cause_take_place(json_t *to, const json_t *from);
/* Says in the cause's fields which rank it is of, if the job has several. */
void cause_name_rank(json_t *cause, const struct ranks *ranks, const struct rank *rank);
