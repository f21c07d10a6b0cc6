/* Finds what has been recorded of some pods in a stretch, though the pods and their owner be gone.
 */
#pragma once

#include "controller/controller.h"
#include "report/stretch.h"

/* On a Capture of a stretch: the folders of the runs that it is cut from, parted by spaces. */
#define ANNOTATION_RUNS ANNOTATION_PREFIX "runs"
/* On a set's member: "source" of the last of them. */
#define ANNOTATION_SOURCE ANNOTATION_PREFIX "source"

/* One run of a container, as a watch or an ordinary capture recorded it. */
struct container_run {
    char *folder;    /* in the store */
    json_t *source;  /* as in a context */
    json_t *capture; /* NULL if it is gone */
    struct time_range time;
    bool is_watched;
};

struct runs {
    struct container_run *list;
    size_t count, capacity;
};

/* All is borrowed, and what is NULL lets every run through. */
struct run_query {
    const char *namespace_name;
    const char *pod, *container;
    const json_t *reference; /* a workloadRef */
    const json_t *pods;      /* the names of those selected, as keys */
    struct stretch_spec spec;
};

/* Adds those whose Capture is still there. */
int runs_find_in_cluster(struct controller *controller, const struct run_query *query,
                         struct runs *runs, struct error *err);
/* Adds the other watches'. */
int runs_find_in_store(struct controller *controller, const struct run_query *query,
                       struct runs *runs, struct error *err);
/* Keeps for each pod those that make one report, and orders them by pod and then by time. */
void runs_settle(struct runs *runs, const struct stretch_spec *spec);
const char *run_pod(const struct container_run *run);
void runs_free(struct runs *runs);

/* The stretch of a Capture or a set, and the incident that it was made for. An error names the
 * field. */
int stretch_spec_of(const json_t *object, struct stretch_spec *spec, struct error *err);
/* The context that lies in `folder` of the store. */
int run_read_context(struct store *store, const char *folder, json_t **context, struct error *err);
