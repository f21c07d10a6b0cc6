/* What is known of each namespace: its Pod Security level, UID range, LimitRanges and quotas, and
 * whether our image can be pulled there. All follow watches, so the webhook asks nobody. Safe from
 * any thread. */
#pragma once

#include "controller/config.h"
#include "kube/client.h"

struct namespaces;

struct namespaces *namespaces_start(struct kube *kube, const struct controller_config *config);
bool namespaces_synced(struct namespaces *namespaces);
void namespaces_stop(struct namespaces *namespaces);

/* A namespace's first pod can arrive before the watch has told of it. */
bool namespaces_knows(struct namespaces *namespaces, const char *name);
/* An unknown one is read with `kube`, unless that is NULL. */
struct namespace_facts namespaces_facts(struct namespaces *namespaces, const char *name,
                                        struct kube *kube);
/* New arrays, as in struct creation_facts. */
json_t *namespaces_limit_ranges(struct namespaces *namespaces, const char *name);
json_t *namespaces_quotas(struct namespaces *namespaces, const char *name);

/* The level of namespaces with no label. Until it is set, their level is not known. */
void namespaces_set_default_level(struct namespaces *namespaces, const char *level);
/* Notes the level that a refusal has shown a namespace with no label to have, until the namespace
 * next changes. Returns whether that is news. `level` may be NULL. */
bool namespaces_learn_level(struct namespaces *namespaces, const char *name, const char *level);

int namespaces_block_image(struct namespaces *namespaces, const char *name, struct error *err);
/* Lifts the block if an agent started there after it was set. */
int namespaces_note_agent_start(struct namespaces *namespaces, const char *name, int64_t started_ms,
                                struct error *err);

/* The level that a refusal by Pod Security names, or NULL for another message. */
const char *pod_security_refusal(const char *message);

#define POD_SECURITY_LABEL "pod-security.kubernetes.io/enforce"
