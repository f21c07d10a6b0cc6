/* What the workload's processes say about an order. None of it is trusted. */
#pragma once

#include "base/json.h"

/* In the order in which a process goes through them. */
enum torch_phase {
    TORCH_WAITING, /* it has shown no work, and may be a launcher */
    TORCH_PLANNED,
    TORCH_PREPARED,
    TORCH_OPENING,
    TORCH_RECORDING,
    TORCH_WRITING,
    TORCH_ENDED,
    TORCH_PHASE_COUNT,
};

struct torch_census {
    unsigned living[TORCH_PHASE_COUNT], dead[TORCH_PHASE_COUNT];
    unsigned concluded; /* those that have opened a window and are done, or have failed */
};

/* `states` is an object, by the files' names without their ending. This brings it up to date. */
struct torch_census torch_processes_read(int folder, json_t *states);
enum torch_phase torch_phase_of(const json_t *state);
/* Appends what the processes have found, and what follows from their states. */
void torch_processes_explain(json_t *states, json_t *findings);
