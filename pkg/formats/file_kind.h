/* Tells what a file is from its first bytes. */
#pragma once

#include "base/error.h"

enum file_format {
    FORMAT_UNKNOWN,
    FORMAT_FOREIGN, /* known, and not one that we read */
    FORMAT_KINETO,
    FORMAT_PPROF,
    FORMAT_FOLDED,
    FORMAT_SPEEDSCOPE,
};

struct file_kind {
    enum file_format format;
    const char *name;   /* as in "it is a zip archive" */
    const char *advice; /* may be NULL */
};

struct file_kind file_kind_of(const char *path);
/* Says what the file is, that `reader` takes something else, and what to do. Returns -1. */
int file_kind_refuse(struct file_kind kind, const char *reader, struct error *err);
