/* The kinds of object that own pods: how to find their pods, and how many there will be. */
#pragma once

#include "api/options.h"
#include "base/buffer.h"
#include "kube/client.h"

struct workload_kind {
    const char *kind;
    struct kube_resource resource;
    /* Holds the owner's name on each of its pods. NULL if spec.selector finds them. */
    const char *name_label;
    /* Differs between the pods of two attempts that overlap. May be NULL. */
    const char *attempt_label;
    const char *template_path; /* where its pod templates are, for people to read */
    bool distributed;          /* its pods are ranks of one job */
    /* Appends {"template", "first", "size", "copies"} for each run of like pods. */
    void (*list_groups)(const json_t *spec, const json_t *status, json_t *groups);
};

/* NULL for a kind that is not known. */
const struct workload_kind *workload_kind_named(const char *kind);
/* By the kind and the API group of an ownerReference or a workloadRef. NULL if it is not known. */
const struct workload_kind *workload_kind_of_reference(const json_t *owner_reference);
/* The distributed job that a pod is a rank of, or NULL. `*name` is borrowed from the pod. */
const struct workload_kind *workload_of_rank(const json_t *pod, const char **name);

/* How many pods the owner wants at once, of those that `options` selects. With `as_annotated`,
 * only templates whose annotations make the same request count. */
size_t workload_expected_pods(const struct workload_kind *kind, const json_t *owner,
                              const struct options *options, bool as_annotated);
/* A new array of the owner's pod templates. */
json_t *workload_templates(const struct workload_kind *kind, const json_t *owner);
/* Appends the label selector of its pods. */
int workload_select_pods(const struct workload_kind *kind, const json_t *owner,
                         struct buffer *labels, struct error *err);
bool workload_is_suspended(const json_t *owner);
/* Whether it has completed or failed, and so will make no more pods. */
bool workload_has_ended(const json_t *owner);
