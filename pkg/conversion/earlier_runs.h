/* The reports of a schedule's earlier runs, as files in the input of a merge. */
#pragma once

#include "conversion/file_list.h"
#include "kube/client.h"
#include "store/store.h"

/* Both are NULL if there is no such report. */
struct earlier_runs {
    json_t *folders; /* in the input, oldest first */
    json_t *files;   /* {"key", "size"} by the name in the input */
};

int earlier_runs_find(struct kube *kube, struct store *store, const json_t *set,
                      struct earlier_runs *out, struct error *err);
void earlier_runs_list(const struct earlier_runs *runs, struct file_list *files);
void earlier_runs_free(struct earlier_runs *runs);
