/* What the own reports of a workload's pods say together: their images, their causes, and their use
 * of CPU and memory against their requests and limits. */
#pragma once

#include "report/merge/job.h"

#define FLEET_MAX_IMAGES 4
/* The keys of a workload's "use". */
#define USE_CPU "cpu"       /* a resource, not a profiler */
#define USE_MEMORY "memory" /* a resource, not a profiler */

struct resource_use {
    size_t pods, requesting_pods, limited_pods;
    double sum, peak;
    double requests, use_of_requesting;
    double limits, most_of_limit;
};

/* A zeroed one has no pods. */
struct fleet_pods {
    struct resource_use cpu, memory;
    double most_throttled_percent;
    bool sums_processes;
    json_t *images, *causes;
};

void fleet_pods_add(struct fleet_pods *pods, const struct member *member);
/* Sets "images", "use" and "causes" of a workload in summary.json. */
void fleet_pods_describe(const struct fleet_pods *pods, json_t *workload);
void fleet_pods_free(struct fleet_pods *pods);

/* A copy of the object's "image" and "imageID", or NULL if it names no image. */
json_t *fleet_image(const json_t *object);
/* The object's percentage of that name, from 0 to 1. */
double fleet_share_at(const json_t *object, const char *key);
/* Keeps the list in order of `weight`, highest first. Takes the item. */
void fleet_insert_by(json_t *list, json_t *item, double (*weight)(const json_t *));
