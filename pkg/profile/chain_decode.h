/* Reads the body of one chunk. */
#pragma once

#include "profile/chain.h"
#include "profile/chunk.h"

/* Adds to the chain what the body defines, and to `into`, unless NULL, its samples. The caller owns
 * info->findings, also after a failure, which leaves the chain of no further use. */
int chain_decode(struct chain *chain, const struct chunk *chunk, const struct buffer *body,
                 struct segment_info *info, struct profile *into, struct error *err);
