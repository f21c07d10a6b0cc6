/* What the converter is told of a CaptureSet: the kind of merge, and its members. */
#pragma once

#include "api/status.h"

/* In a merge's input folder. A member's folder is named by its place in the set's status. */
#define MEMBERS_FOLDER "members"

struct store;

/* The member's folder in the store, or NULL if it has no report to merge. */
const char *merge_member_folder(const json_t *set, size_t index);
/* The text of MERGE_JOB. `previous` is its field of that name, or NULL. */
char *merge_describe(const json_t *set, const struct store *store, json_t *previous);
