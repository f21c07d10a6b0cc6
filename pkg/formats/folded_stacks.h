/* Reads folded stacks: "root;caller;leaf COUNT" on each line. */
#pragma once

#include "formats/stacks.h"

int folded_read_stacks(const char *path, struct stacks *stacks, struct error *err);
