/* Reads the packs of a watch that lie in a raw folder. */
#pragma once

#include "profile/recording.h"
#include "report/stretch/parts.h"

#include <dirent.h>

struct watch_packs_reader {
    /* A file of the folder, as a reader of hostile input opens it. */
    int (*read_file)(int folder, const char *name, size_t limit, struct buffer *out,
                     struct error *err);
    recording_visit *visit;
    void (*note_damage)(void *context, const char *name, const struct error *why);
    void *context;
};

/* Visits at least the seconds of `needed`. Of the packs that it passes over, `coverage` learns that
 * they lie earlier or later. Returns how many the folder has. */
size_t watch_packs_read(DIR *folder, struct time_range needed, struct watch_packs_reader reader,
                        struct coverage *coverage);
