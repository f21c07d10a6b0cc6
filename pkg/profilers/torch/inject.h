/* Prepares a pod for torch: the agent as a sidecar, and the hook in the workload's environment. */
#pragma once

#include "admission/injector.h"

extern const struct injector torch_injector;
