/* Reads speedscope's JSON, with sampled or evented profiles. */
#pragma once

#include "formats/stacks.h"

int speedscope_read_stacks(const char *path, struct stacks *stacks, struct error *err);
