/* What one conversion reads, and where that is in the store: a Capture's raw folder, or for a
 * CaptureSet its members' reports and a description of them. It is the same for the converter
 * container and for a Job. */
#pragma once

#include "conversion/earlier_runs.h"
#include "conversion/file_list.h"
#include "kube/client.h"
#include "store/store.h"

/* Set the first three, which are borrowed, and leave the rest zero. */
struct conversion_input {
    struct kube *kube;
    struct store *store;
    const json_t *object;

    /* A Capture's are named as in its raw folder. */
    struct file_list files;
    bool has_data;  /* a Capture has a segment or a slice */
    bool is_packed; /* or is long enough to be */

    char *description; /* a set's MERGE_JOB */
    struct earlier_runs earlier;
};

/* Fills `files`. ERROR_BUSY if a Capture has too many segments, until they are packed. */
int conversion_input_list(struct conversion_input *input, struct error *err);
/* Where a file is, listed or not: sets `*key`, which the caller frees, or else `*text`.
 * ERROR_INVALID for a name that no file of this input can have. After conversion_input_list it is
 * safe from many threads. */
int conversion_input_locate(struct conversion_input *input, const char *name, char **key,
                            const char **text, struct error *err);
/* Copies `files` from the store. */
int conversion_input_fetch(struct conversion_input *input, int folder_fd, struct error *err);
void conversion_input_free(struct conversion_input *input);

#define AUTO_CONVERSION_INPUT AUTO(conversion_input_free)
