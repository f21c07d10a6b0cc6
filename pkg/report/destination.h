/* Whether a report may be written into a folder. */
#pragma once

#include "base/error.h"

/* Fails if that would replace a file that is not a report's. */
int destination_check(const char *folder, struct error *err);
/* Also fails if the folder has the raw data of another capture than `input`, which may be NULL. The
 * report would not be of that data, and it may be the only copy. What was imported is no capture.
 */
int destination_check_raw(const char *folder, const char *input, struct error *err);
/* Removes raw data that was imported from another tool's file, unless it is the input. */
int destination_drop_import(const char *folder, const char *input, struct error *err);
