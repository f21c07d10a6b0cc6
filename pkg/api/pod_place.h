/* A pod's place among its workload's pods, from what each operator writes on the pod. The webhook
 * has nothing else to go by. pod_groups.h gives the same numbers from the owner's spec. */
#pragma once

#include "base/json.h"

#include <stdbool.h>

/* The workload's pods are not numbered, so the option `pods` does not apply. */
#define INDEX_NONE (-1)
/* They are, but this one only serves them, as an MPI launcher does. `pods` never selects it. */
#define INDEX_OUTSIDE (-2)

/* Kubeflow Trainer's name for the replicated Job that trains. Its pods are numbered from 0. */
#define TRAINER_ROLE "node"

#define JOB_SET_ROLE_LABEL "jobset.sigs.k8s.io/replicatedjob-name"
#define LEADER_WORKER_GROUP_LABEL "leaderworkerset.sigs.k8s.io/group-index"

struct pod_place {
    int64_t index; /* what `pods` selects by */
    int64_t rank;  /* negative if there is none, or it is not known */
    /* Within its group of like pods. */
    int64_t copy, offset;
};

/* From any label of the usual ones, for an indexed Job, a StatefulSet or an unknown kind. */
struct pod_place place_plain(const json_t *pod);
struct pod_place place_in_job_set(const json_t *pod);
struct pod_place place_in_leader_worker_set(const json_t *pod);
struct pod_place place_after_master(const json_t *pod);
struct pod_place place_in_tf_job(const json_t *pod);
struct pod_place place_in_mpi_job(const json_t *pod);
struct pod_place place_in_volcano_job(const json_t *pod);

/* The RANK that a container's spec sets, or INDEX_NONE. */
int64_t place_rank_variable(const json_t *container);
