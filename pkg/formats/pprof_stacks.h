/* Reads pprof's profile.proto, gzipped or not. */
#pragma once

#include "formats/stacks.h"

int pprof_read_stacks(const char *path, struct stacks *stacks, struct error *err);
