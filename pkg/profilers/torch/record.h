/* torch's row in the table of recorders. It leaves an order for the workload's processes, samples
 * while they trace, and passes their traces on. */
#pragma once

#include "agent/recorder_table.h"

extern const struct recorder_ops torch_recorder;
