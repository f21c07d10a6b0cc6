/* Makes one report of the traces of a container's processes, and of the samples beside them. */
#pragma once

#include "report/converter.h"

extern const struct converter torch_converter;
