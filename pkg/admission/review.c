#include "admission/review.h"

#include "admission/agent_spec.h"
#include "admission/injector.h"
#include "admission/mesh.h"
#include "admission/owner.h"
#include "admission/patch.h"
#include "admission/privilege.h"
#include "admission/sidecar_resources.h"
#include "api/admission_note.h"
#include "api/agent_status.h"
#include "api/annotations.h"
#include "api/launcher.h"
#include "api/pod.h"
#include "api/protocol.h"
#include "api/watch_request.h"
#include "base/digest.h"
#include "base/text.h"

#include <string.h>

/* With this set, tini reaps as it does as PID 1, and does not warn. */
#define TINI_SUBREAPER "TINI_SUBREAPER"

struct pod_review {
    const json_t *pod;
    const struct options *options;
    const struct namespace_facts *facts;
    const struct agent_settings *settings;
    struct admission_verdict *verdict;
};

static bool needs_launcher(const struct pod_review *review)
{
    return !profiler_describe(review->options->profiler)->attaches;
}

/* The annotation that a warning is about. */
static const char *asking_key(const struct pod_review *review)
{
    return review->options->profiler == PROFILER_NONE ? ANNOTATION_WATCH : ANNOTATION_PROFILE;
}

/* The API server drops a warning that holds a control character. */
static void warn(struct admission_verdict *verdict, json_t *sentence)
{
    AUTO_FREE char *line = xstrdup(json_string_value(sentence));
    for (char *at = line; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '\x7f')
            *at = ' ';
    json_array_append_new(verdict->warnings, json_text(line));
    json_decref(sentence);
}

static void append_to_spec(const struct pod_review *review, const char *list, json_t *items)
{
    AUTO_FREE char *path = xasprintf("/spec/%s", list);
    patch_append(review->verdict->patch, path, json_at(review->pod, "spec", list), items);
}

/* A webhook that ran after us may have added a mesh's proxy. An old one drops restartPolicy, and
 * the pod would never leave its init. */
static void mend_sidecars(json_t *patch, const json_t *pod)
{
    int64_t user = mesh_exempt_user(pod);
    size_t index;
    json_t *container;
    json_array_foreach(json_at(pod, "spec", "initContainers"), index, container) {
        const char *name = json_text_at(container, "name");
        if (!(text_equal(name, AGENT_SIDECAR_NAME) || launcher_is_sidecar(name)) ||
            !json_find(json_at(container, "volumeMounts"), "name", AGENT_IDENTITY_VOLUME))
            continue;
        AUTO_FREE char *policy = xasprintf("/spec/initContainers/%zu/restartPolicy", index);
        if (!json_at(container, "restartPolicy"))
            patch_add(patch, policy, json_string("Always"));
        AUTO_FREE char *id = xasprintf("/spec/initContainers/%zu/securityContext/runAsUser", index);
        int64_t own = json_integer_at(container, "securityContext", "runAsUser");
        if (user && own && own != user)
            patch_add(patch, id, json_integer(user));
    }
}

/* Any image may have it as its entry point. */
static void quiet_tini(json_t *patch, const json_t *pod, const char *list)
{
    size_t index;
    json_t *container;
    json_array_foreach(json_at(pod, "spec", list), index, container) {
        const json_t *variables = json_at(container, "env");
        AUTO_FREE char *path = xasprintf("/spec/%s/%zu/env", list, index);
        if (!json_find(variables, "name", TINI_SUBREAPER))
            patch_append(patch, path, variables,
                         json_pack("[{ss ss}]", "name", TINI_SUBREAPER, "value", "1"));
    }
}

static void share_processes(json_t *patch, const json_t *pod)
{
    if (json_true_at(pod, "spec", "shareProcessNamespace"))
        return;
    patch_add(patch, "/spec/shareProcessNamespace", json_true());
    quiet_tini(patch, pod, "containers");
    quiet_tini(patch, pod, "initContainers");
}

static void add_note(const struct pod_review *review, const char *withheld)
{
    const struct creation_facts *facts = &review->facts->creation;
    struct admission_note note = { .offered_ms = facts->now_ms, .refusals = facts->refusals };
    snprintf(note.withheld, sizeof note.withheld, "%s", withheld ?: "");
    patch_metadata(review->verdict->patch, review->pod, "annotations", ANNOTATION_ADMISSION,
                   admission_note_text(&note));
}

/* Last among the init containers, ours start just before the workload, and are stopped before any
 * sidecar that their network may depend on. Takes both lists. */
static void add_sidecars(const struct pod_review *review, json_t *containers, json_t *volumes)
{
    json_t *patch = review->verdict->patch;
    append_to_spec(review, "initContainers", containers);
    append_to_spec(review, "volumes", volumes);
    /* Copied from another pod, they would make the controller disown the new containers. */
    patch_metadata(patch, review->pod, "annotations", ANNOTATION_AGENT_REMOVED, NULL);
    for (const struct profiler_descriptor *each = NULL; (each = launcher_after(each));)
        if (each->launcher->sidecar)
            patch_metadata(patch, review->pod, "annotations", each->launcher->removed_annotation,
                           NULL);
    patch_metadata(patch, review->pod, "labels", LABEL_SIDECAR, json_string("true"));
    add_note(review, NULL);
    review->verdict->adds_sidecar = true;
    /* Nobody tries a bare pod again, and a refusal of it will not say whose the container is. */
    if (!object_controller(review->pod))
        warn(review->verdict,
             json_textf("%s: added the sidecar " AGENT_SIDECAR_NAME
                        ". If the pod is refused for it, %s",
                        asking_key(review),
                        needs_launcher(review) ? "remove this annotation"
                                               : "set " ANNOTATION_PREFIX "inject: ephemeral"));
}

static void warn_of_no_sidecar(const struct pod_review *review, const char *reason)
{
    warn(review->verdict, json_textf("%s: no sidecar, as %s. %s", asking_key(review), reason,
                                     needs_launcher(review) ? "The pod runs unprofiled"
                                                            : "The pod's start may be missed"));
}

/* The sidecars' resources. NULL if the pod is better left without any, which it is then told. */
static json_t *make_room(const struct pod_review *review, unsigned count, bool is_worth_trying)
{
    const struct creation_facts *facts = &review->facts->creation;
    AUTO_FREE char *hazard = policy_sidecar_hazard(review->pod, review->options, facts);
    const char *reason = hazard;
    if (!reason && !is_worth_trying)
        reason = "an earlier request with a sidecar made no pod";
    json_t *resources = reason ? NULL
                               : sidecar_resources(review->pod, review->options, count, facts,
                                                   review->settings, &reason);
    if (!resources) {
        warn_of_no_sidecar(review, reason);
        add_note(review, reason);
    }
    return resources;
}

static void inject(const struct pod_review *review)
{
    const json_t *pod = review->pod;
    const char *target = review->options->container;
    const char *level = privilege_for_sidecar(review->facts, review->settings);
    json_auto_t *resources = make_room(review, 1, level);
    if (!resources)
        return;
    json_t *agent =
        agent_spec_sidecar(pod, review->options, resources, review->facts, review->settings);
    struct status_privilege privilege =
        privilege_new(level, pod, target, review->facts, review->settings);
    agent_spec_grant(agent, pod_container_spec(pod, target), &privilege);
    add_sidecars(review, json_pack("[o]", agent), agent_spec_volumes(review->settings));
    share_processes(review->verdict->patch, pod);
}

static void warn_of_problems(struct admission_verdict *verdict, const json_t *problems)
{
    size_t index;
    json_t *problem;
    json_array_foreach(problems, index, problem)
        warn(verdict, json_incref(problem));
}

static void warn_of_refusals(const struct pod_review *review, const json_t *refusals)
{
    size_t index;
    json_t *item;
    json_array_foreach(refusals, index, item)
        warn(review->verdict, json_textf("%s: %s. The pod runs unprofiled", asking_key(review),
                                         json_text_at(item, "message")));
}

static void review_launched_pod(const struct pod_review *review, bool created)
{
    struct admission_verdict *verdict = review->verdict;
    const struct profiler_descriptor *profiler = profiler_describe(review->options->profiler);
    if (!created) {
        if (pod_launcher(review->pod) != profiler)
            warn(verdict, json_textf(ANNOTATION_PROFILE ": %s cannot attach to a running pod; "
                                                        "recreate it with the annotation",
                                     profiler->name));
        return;
    }
    json_auto_t *refusals = json_array();
    if (injector_refuses(review->pod, review->options, review->facts, review->settings, refusals)) {
        warn_of_refusals(review, refusals);
        return;
    }
    const struct injector *injector = injectors[profiler->id];
    json_auto_t *resources =
        make_room(review, injector->sidecars, review->facts->creation.refusals < injector->tries);
    if (!resources)
        return;
    struct injection spec =
        injector->inject(review->pod, review->options, resources, review->facts, review->settings);
    add_sidecars(review, spec.init_containers, spec.volumes);
    json_auto_t *changed = json_deep_copy(review->pod);
    json_array_set(json_at(changed, "spec", "containers"), spec.workload_index, spec.workload);
    json_array_append_new(verdict->patch,
                          json_pack("{ss so so}", "op", "replace", "path",
                                    json_textf("/spec/containers/%zu", spec.workload_index),
                                    "value", spec.workload));
    if (spec.shares_processes)
        share_processes(verdict->patch, changed);
    json_array_extend(verdict->warnings, spec.warnings);
    json_decref(spec.warnings);
}

static void review_pod(const json_t *pod, bool created, const struct namespace_facts *facts,
                       const struct agent_settings *settings, struct admission_verdict *verdict)
{
    AUTO_REQUEST struct pod_request request = pod_request_read(pod);
    AUTO_WATCH_REQUEST struct watch_request watch = watch_request_read(pod, NULL);
    bool is_profiled = !request.invalid && request.options.profiler != PROFILER_NONE;
    bool is_watched = !watch.invalid && watch.watch.is_on;
    const struct options *options = is_profiled ? &request.options : &watch.options;
    const struct pod_review review = { pod, options, facts, settings, verdict };
    warn_of_problems(verdict, request.problems);
    warn_of_problems(verdict, watch.problems);
    if (created && agent_sidecar_present(pod)) {
        mend_sidecars(verdict->patch, pod);
        return;
    }
    if (!is_profiled && !is_watched)
        return;
    if (facts->creation.lacks_crds) {
        warn(verdict,
             json_textf(
                 "%s: podprof's CRDs are not installed; upgrade its chart. The pod runs unprofiled",
                 asking_key(&review)));
        return;
    }
    if (needs_launcher(&review)) {
        /* Whoever applies a bare pod again still wants the trace, and has been told the way out. */
        struct namespace_facts own = *facts;
        own.creation.refusals = object_controller(pod) ? own.creation.refusals : 0;
        review_launched_pod(&(struct pod_review){ pod, options, &own, settings, verdict }, created);
        return;
    }

    json_auto_t *refusals = json_array();
    if (policy_refuses(pod, facts, settings, refusals)) {
        warn_of_refusals(&review, refusals);
        return;
    }
    if (!created || !policy_prefers_sidecar(pod, options))
        return;
    const char *obstacle = policy_sidecar_obstacle(pod, options, facts);
    if (obstacle)
        warn_of_no_sidecar(&review, obstacle);
    else
        inject(&review);
}

struct admission_verdict admission_decide(const json_t *request,
                                          const struct namespace_facts *facts,
                                          const struct agent_settings *settings)
{
    struct admission_verdict verdict = { .patch = json_array(), .warnings = json_array() };
    const json_t *object = json_at(request, "object");
    const char *kind = json_text_at(request, "kind", "kind");
    if (text_equal(kind, "Pod")) {
        review_pod(object, text_equal(json_text_at(request, "operation"), "CREATE"), facts,
                   settings, &verdict);
    } else {
        json_auto_t *problems = owner_problems(object, kind);
        warn_of_problems(&verdict, problems);
    }
    return verdict;
}

void admission_verdict_free(struct admission_verdict *verdict)
{
    json_decref(verdict->patch);
    json_decref(verdict->warnings);
}

json_t *admission_reply(const json_t *request, const struct admission_verdict *verdict)
{
    json_t *response = json_pack("{sO? sb}", "uid", json_at(request, "uid"), "allowed", true);
    if (json_array_size(verdict->warnings))
        json_object_set(response, "warnings", verdict->warnings);
    AUTO_FREE char *patch = json_dumps(verdict->patch, JSON_COMPACT);
    if (patch && json_array_size(verdict->patch)) {
        AUTO_FREE char *encoded = base64_encode(patch, strlen(patch));
        json_object_set_new(response, "patchType", json_string("JSONPatch"));
        json_object_set_new(response, "patch", json_string(encoded));
    }
    return json_pack("{ss ss so}", "apiVersion", "admission.k8s.io/v1", "kind", "AdmissionReview",
                     "response", response);
}
