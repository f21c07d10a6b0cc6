/* Reads stacks.folded back. Lines and addresses are dropped, since they differ between builds. */
#pragma once

#include "profile/profile.h"

/* Hands over the stacks in pieces of bounded size. Their samples are of thread 0, which `take` may
 * add. Each count is divided by `step`, which is at least 1. */
int folded_read(const char *folder, uint64_t step,
                int (*take)(void *context, struct profile *piece, struct error *err), void *context,
                struct error *err);

struct folded_line {
    uint32_t stack;
    uint64_t count; /* 0 for a blank line */
};

/* Cuts the text up. `frames` is room for PROFILE_MAX_DEPTH. Returns false if it has no count. */
bool folded_read_line(struct profile *profile, char *text, bool keeps_places, uint32_t *frames,
                      struct folded_line *line);
