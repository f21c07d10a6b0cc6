/* The command line of `podprof run`. */
#pragma once

#include "api/watch.h"

#include <stdio.h>
#include <sys/types.h>

struct run_flags {
    struct options options;
    struct watch_options watch;
    const char *output;
    char **command; /* or else */
    pid_t pid;
    bool wants_help;
};

int run_flags_parse(int argc, char **argv, struct run_flags *flags, struct error *err);
void run_flags_print_help(FILE *to);
