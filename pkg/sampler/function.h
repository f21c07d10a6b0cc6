/* A piece of native, kernel or JIT code, as a frame shows it. */
#pragma once

#include "profile/profile.h"
#include "sampler/runtimes/table.h"

struct function {
    enum frame_kind kind;
    char *name;       /* NULL if it has none */
    const char *file; /* borrowed from whatever owns the function */
    uint64_t address;
    enum runtime_id eval_of;    /* the runtime whose evaluation loop it is, if any */
    enum runtime_id handler_of; /* the runtime whose loop may have jumped to it */
    bool switches_stacks;
    bool traverses; /* these two are learnt in collector.c */
    bool collects;
    /* Its id in the profile of one segment. Generations start at 1. */
    uint32_t generation;
    uint32_t frame;
};
