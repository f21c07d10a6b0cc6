#pragma once

#include "api/options.h"
#include "cli/cluster_flags.h"
#include "cli/stretch_flags.h"

enum opening {
    OPEN_IF_WANTED,
    OPEN_ALWAYS,
    OPEN_NEVER,
};

struct profile_flags {
    struct cluster_flags cluster;
    struct options options;
    const char *workload; /* KIND/NAME; this, the next or both are set */
    char *labels;
    json_t *selector; /* `labels`, parsed */
    const char *max_pods;
    struct stretch_flags stretch_flags;
    struct stretch stretch;  /* zero for a new window */
    const char *window_flag; /* the last one given that only a new window takes */
    enum opening opening;
    char *help;
};

/* Returns KEEP_PARSING if all is well, and otherwise the exit code. Free `flags` in both cases. */
int profile_flags_parse(int argc, char **argv, struct profile_flags *flags);
void profile_flags_free(struct profile_flags *flags);
