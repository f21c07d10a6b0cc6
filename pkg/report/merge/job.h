/* What is to be merged, checked and tidied. */
#pragma once

#include "causes/ranks.h"
#include "profilers/profiler.h"
#include "report/merge.h"

#include <stdbool.h>

struct member {
    char *folder;   /* NULL if it gave no report, or has been left out */
    json_t *entry;  /* its place in summary.json's "members": pod, node and so on */
    char *workload; /* NAMESPACE/NAME, or as much of that as is known */
    const char *pod;
    int64_t rank;
    /* As its summary has them. */
    char profiler[16];
    enum weight weight;
    int64_t period;
    int64_t start_ms, end_ms; /* 0 if unknown */
    bool has_gpu_data;
    bool is_imported; /* from another tool's file */
    json_t *exit;     /* or NULL */
};

struct job {
    json_t *description; /* as in MERGE_JOB */
    struct member *members;
    size_t member_count;
    char *previous[MERGE_MAX_PREVIOUS]; /* folders */
    size_t previous_count;
};

/* Each of these fills a zeroed job, which the caller frees in every case. */
int job_read(const char *folder, struct job *job, struct error *err);
int job_from_request(const struct merge_request *request, struct job *job, struct error *err);
void job_free(struct job *job);

void member_leave_out(struct member *member, const char *format, ...) PRINTF_LIKE(2);
/* What its ranks are known by. */
struct rank_source member_source(const struct job *job, const struct member *member);
