/* Which files a torch capture may store. */
#pragma once

#include "conversion/slices_table.h"

extern const struct slices_rules torch_slices_rules;
