/* A watch's recording in the store: where it lies, and how to have all of it brought there.
 *
 *     NAMESPACE/~recordings/WORKLOAD/TIME-POD-ID/context.json
 *     NAMESPACE/~recordings/WORKLOAD/TIME-POD-ID/PACK
 *
 * TIME-POD-ID is one run of a container, named as its watch's Capture would name a report.
 * profile/recording_pack.h reads a PACK's name. */
#pragma once

#include "api/status.h"
#include "kube/client.h"

/* It sorts after every workload, so a listing of reports can stop there. */
#define RECORDINGS_FOLDER "~recordings"

/* Of one workload, as status.target.workload names it, or with NULL of all. */
char *recordings_folder(const char *namespace_name, const char *workload);
/* Of the run that this watch records. */
char *recording_folder(const json_t *watch);
/* The length of a run's folder at the start of `key`, or 0 for any other key. */
size_t recording_folder_of_key(const char *key);

enum flush_state {
    FLUSH_DONE,       /* the store has all that was recorded until then */
    FLUSH_WAITING,    /* ask again when the watch's Capture has changed, or in a second */
    FLUSH_UNANSWERED, /* no replica has more: the agent is gone or cut off */
};

/* Asks the replicas, if that is still needed, to store what the watch has recorded up to
 * `until_ms`. Call it until the state is not FLUSH_WAITING. That takes a second or two, and at most
 * ten unless the store fails. */
int recording_flush(struct kube *kube, const json_t *watch, int64_t until_ms,
                    enum flush_state *state, struct error *err);
