/* --since, --from and --to. */
#pragma once

#include "api/stretch.h"

#include <getopt.h>

enum {
    FLAG_SINCE = 0x7000,
    FLAG_FROM,
    FLAG_TO,
};

/* clang-format off */
#define STRETCH_LONG_FLAGS                                                                         \
    { "since", required_argument, NULL, FLAG_SINCE },                                              \
    { "from", required_argument, NULL, FLAG_FROM },                                                \
    { "to", required_argument, NULL, FLAG_TO }
/* clang-format on */

/* As they were typed, or NULL. */
struct stretch_flags {
    const char *since, *from, *to;
};

/* What the times are seen from. In a cluster `end_ms` is now, and `start_ms` is 0. */
struct stretch_frame {
    int64_t now_ms;
    int64_t start_ms, end_ms; /* of the recording */
};

/* Takes optarg if the flag is one of them. */
bool stretch_flags_take(struct stretch_flags *flags, int flag);
bool stretch_flags_are_set(const struct stretch_flags *flags);
/* A time of day means the last one before the frame's end. An error names the flag. */
int stretch_flags_resolve(const struct stretch_flags *flags, struct stretch_frame frame,
                          struct stretch *stretch, struct error *err);
/* Tells on standard error how the times were understood. */
void stretch_flags_confirm(const struct stretch *stretch);
