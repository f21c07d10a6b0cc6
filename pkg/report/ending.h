/* "exit" of summary.json: how the workload ended, and where its threads were last seen. */
#pragma once

#include "causes/observations.h"

struct ending {
    bool is_known;
    int code;
    bool was_stopped, was_out_of_memory; /* as far as the context tells */
    struct profile *segments[2];         /* the last that have stacks, the later one first */
};

void ending_free(struct ending *ending);
/* From "exit" of a context. */
void ending_describe(struct ending *ending, const json_t *exit);
/* Takes the segment if it may need it. */
void ending_keep(struct ending *ending, struct profile **segment);
/* The same, whether or not the workload ended. */
void ending_keep_any(struct ending *ending, struct profile **segment);
/* The last stacks of one thread, and then of the others of its process and those below it. */
json_t *ending_stacks_of(const struct ending *ending, const struct observations *observations,
                         uint32_t pid, uint32_t tid);
/* NULL unless the workload ended in the window. */
json_t *ending_summarise(const struct ending *ending, const struct observations *observations);
