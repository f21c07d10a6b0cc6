/* Reads the summary tables of a report back, so that they need no capture and no nsys. */
#pragma once

#include "gpu/stats.h"

/* The request's path is the report's folder. */
int stats_read_report(const struct stats_request *request, struct error *err);
