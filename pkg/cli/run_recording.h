/* The raw folder of `podprof run --watch`: the last minutes in files of their own, so that they can
 * be read at any time, and the rest in packs, as far back as they are to be kept. */
#pragma once

#include "profile/segment.h"

struct run_recording;

struct run_recording *run_recording_new(const char *folder, int64_t keep_ms);
void run_recording_free(struct run_recording *recording);
/* After a failure it goes on with the next segment. */
int run_recording_add(struct run_recording *recording, const struct segment_info *info,
                      const struct profile *profile, struct error *err);
