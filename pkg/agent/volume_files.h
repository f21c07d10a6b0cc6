/* Files in the folder that the agent shares with the workload, which may change them at any time.
 */
#pragma once

#include "base/json.h"

#include <stdbool.h>

#define VOLUME_FORMAT_VERSION 1

/* Each of these takes one name in an open folder, follows no link, and never blocks. */

/* Makes it if need be, open to every UID. */
int volume_open_folder(int parent, const char *name, struct error *err);
/* For reading; -1 unless it is a regular file. */
int volume_open_file(int folder, const char *name);
/* NULL unless it is a JSON object of our format's version. */
json_t *volume_read(int folder, const char *name);
/* A reader sees all of it or none. */
int volume_write(int folder, const char *name, const json_t *value, struct error *err);
bool volume_has(int folder, const char *name);
