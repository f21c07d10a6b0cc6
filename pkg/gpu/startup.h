/* Finds where a program's start-up ends: the time at first in which its GPUs have next to no work.
 */
#pragma once

#include "gpu/trace.h"

/* The start of the first operation after it, or the window's start if there was none. */
int64_t startup_end_ns(const struct trace *trace);
