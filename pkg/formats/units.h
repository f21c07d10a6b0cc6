/* The units that pprof and speedscope name. */
#pragma once

#include <stdint.h>

/* 0 if it is no unit of time. */
int64_t unit_nanoseconds(const char *unit);
