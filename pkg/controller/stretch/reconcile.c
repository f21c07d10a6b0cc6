#include "controller/stretch/reconcile.h"

#include "api/capture_set.h"
#include "api/recording.h"
#include "api/resources.h"
#include "api/selector.h"
#include "api/stretch.h"
#include "api/watch.h"
#include "base/clock.h"
#include "base/text.h"
#include "controller/events.h"
#include "controller/set/choice.h"
#include "controller/status.h"
#include "controller/stretch/runs.h"
#include "diagnose/finding.h"

#include <sys/param.h>

#define FLUSH_RECHECK_MS 400
#define SLOW_FLUSH_MS (15 * SECOND_MS)
#define SLOW_RECHECK_MS (5 * SECOND_MS)
/* For a watch whose container has ended to note how. */
#define EXIT_PATIENCE_MS (10 * SECOND_MS)
#define STORE_PATIENCE_MS HOUR_MS

/* One look at it. Each step returns 1 if the next should run, 0 if not, and -1 for an error. */
struct look {
    struct controller *controller;
    const char *key;
    json_t **object;
    struct status status; /* as it should be written */
    struct run_query query;
    struct options options;
    json_t *selected;
    struct runs runs;
    int64_t now_ms;
};

static void look_free(struct look *look)
{
    status_free(&look->status);
    json_decref(look->selected);
    runs_free(&look->runs);
}

static int fail(struct look *look)
{
    status_end(&look->status, STAGE_FAILED, look->now_ms);
    return 0;
}

static int refuse(struct look *look, const char *message)
{
    findings_add(look->status.findings, "InvalidOption", "%s", message);
    return fail(look);
}

static int look_again(const struct look *look, int64_t delay_ms)
{
    struct controller *controller = look->controller;
    work_queue_add_after(look->status.of_set ? controller->sets : controller->captures, look->key,
                         delay_ms);
    return 0;
}

static int64_t waited_ms(const struct look *look)
{
    int64_t created_ms = json_time_at(*look->object, "metadata", "creationTimestamp");
    return look->now_ms - MAX(created_ms, look->query.spec.to_ms);
}

static int read_spec(struct look *look, struct error *err)
{
    const json_t *spec = json_at(*look->object, "spec");
    const json_t *options = look->status.of_set ? json_at(spec, "template") : spec;
    struct run_query *query = &look->query;
    query->namespace_name = json_text_at(*look->object, "metadata", "namespace");
    query->pod = json_text_at(spec, "podName");
    query->reference = json_at(spec, "workloadRef");
    if (look->status.of_set)
        look->status.target.workload =
            status_text(&look->status, json_text_at(query->reference, "name")
                                           ?: json_text_at(*look->object, "metadata", "name"));
    if (stretch_spec_of(*look->object, &query->spec, err) < 0 ||
        options_from_spec(options, &look->options, err) < 0)
        return refuse(look, err->message);
    query->container = look->options.container[0] ? look->options.container : NULL;
    if (json_at(spec, "namespaceSelector"))
        return refuse(look, "spec.namespaceSelector: a stretch is of one namespace");
    if (json_true_at(options, "dump") ||
        profiler_describe(look->options.profiler)->raw_form != RAW_SEGMENTS)
        return refuse(look, "spec.from reads the samples that were recorded, and so takes no dump "
                            "and no other profile");
    if (!json_at(*look->object, "metadata", "deletionTimestamp"))
        return 1;
    findings_add(look->status.findings, "CaptureCancelled", "it was deleted before it began");
    return fail(look);
}

static void note_pod(void *names, json_t *pod)
{
    json_object_set(names, json_text_at(pod, "metadata", "name"), json_true());
}

/* A recording has no labels, so a selector finds only pods that are still there. */
static int select_pods(struct look *look, struct error *err)
{
    AUTO_BUFFER struct buffer labels = { 0 };
    if (selector_append(&labels, json_at(*look->object, "spec", "selector"), "spec.selector", err) <
        0)
        return refuse(look, err->message);
    if (!labels.size)
        return 1;
    look->query.pods = look->selected = json_object();
    struct resource_query pods = { &pod_resource, look->query.namespace_name, labels.data,
                                   .metadata_only = true };
    return resource_list(look->controller->kube, &pods, note_pod, look->selected, err) < 0 ? -1 : 1;
}

static bool will_tell_exit(const struct look *look, const struct container_run *run)
{
    const struct stretch_spec *spec = &look->query.spec;
    struct status status = status_of(run->capture);
    bool has_crashed = spec->is_incident && spec->alarm.kind == ALARM_CRASH &&
                       run->time.from_ms < spec->alarm.since_ms &&
                       text_equal(run_pod(run), spec->pod);
    return !capture_has_ended(run->capture) && waited_ms(look) < EXIT_PATIENCE_MS &&
           (has_crashed || status.recording.ended_ms || status.recording.target_ended_ms ||
            status.target.exit_code.is_set);
}

static int await_spools(struct look *look, struct error *err)
{
    int64_t to_ms = look->query.spec.to_ms;
    if (look->now_ms < to_ms)
        return look_again(look, to_ms - look->now_ms);
    if (runs_find_in_cluster(look->controller, &look->query, &look->runs, err) < 0)
        return -1;
    bool waits = false;
    const char *store_error = NULL;
    for (const struct container_run *run = look->runs.list;
         run < look->runs.list + look->runs.count; run++) {
        enum flush_state state = FLUSH_DONE;
        if (!run->is_watched)
            continue;
        if (recording_flush(look->controller->kube, run->capture, to_ms, &state, err) < 0 &&
            err->kind != ERROR_NOT_FOUND)
            return -1;
        waits |= state == FLUSH_WAITING || will_tell_exit(look, run);
        if (state == FLUSH_WAITING)
            store_error = store_error ?: status_of(run->capture).recording.store_error;
    }
    if (!waits || waited_ms(look) >= STORE_PATIENCE_MS)
        return 1;
    if (store_error)
        findings_add(look->status.findings, "StoreUnavailable", "%s", store_error);
    return look_again(look, waited_ms(look) < SLOW_FLUSH_MS ? FLUSH_RECHECK_MS : SLOW_RECHECK_MS);
}

static int refuse_unrecorded(struct look *look)
{
    const struct run_query *query = &look->query;
    AUTO_FREE char *subject = query->pod ? xasprintf("pod %s", query->pod)
                              : query->reference
                                  ? xasprintf("%s %s", json_text_at(query->reference, "kind"),
                                              json_text_at(query->reference, "name"))
                                  : xstrdup("the pods selected");
    findings_add(look->status.findings, "StretchNotRecorded",
                 "nothing was recorded of %s%s%s in namespace %s from %s to %s", subject,
                 query->container ? ", container " : "", query->container ?: "",
                 query->namespace_name, clock_format(query->spec.from_ms, 0).text,
                 clock_format(query->spec.to_ms, 0).text);
    return fail(look);
}

static int find_runs(struct look *look, struct error *err)
{
    /* An incident has only just happened, and a large job's day takes long to list. */
    bool is_known = look->query.spec.is_incident && look->runs.count > 0;
    if (!is_known && runs_find_in_store(look->controller, &look->query, &look->runs, err) < 0) {
        json_t *finding =
            findings_add(look->status.findings, "StoreUnavailable", "%s", err->message);
        if (waited_ms(look) < STORE_PATIENCE_MS)
            return look_again(look, SLOW_RECHECK_MS);
        json_object_set_new(finding, "severity", json_string(SEVERITY_ERROR));
        return fail(look);
    }
    runs_settle(&look->runs, &look->query.spec);
    return look->runs.count ? 1 : refuse_unrecorded(look);
}

/* The runs of one pod from `*next` on, as the annotation has them. Moves `*next` past them. */
static json_t *name_runs(const struct runs *runs, size_t *next)
{
    AUTO_BUFFER struct buffer folders = { 0 };
    const char *pod = run_pod(&runs->list[*next]);
    for (; *next < runs->count && text_equal(run_pod(&runs->list[*next]), pod); ++*next)
        buffer_printf(&folders, "%s%s", folders.size ? " " : "", runs->list[*next].folder);
    return json_text(folders.data);
}

static void begin_conversion(struct look *look, const json_t *source)
{
    struct status *status = &look->status;
    status_part_from_json(status, STATUS_PART(target), source);
    status->pod_uid = status_text(status, json_text_at(source, "podUID"));
    status_end(status, STAGE_CONVERTING, look->now_ms);
}

static int settle_capture(struct look *look, struct error *err)
{
    size_t next = 0;
    json_t *patch = json_pack("{s{s{so}}}", "metadata", "annotations", ANNOTATION_RUNS,
                              name_runs(&look->runs, &next));
    json_t *patched = NULL;
    if (resource_patch(look->controller->kube, &capture_resource, *look->object, NULL,
                       KUBE_MERGE_PATCH, patch_if_unchanged(patch, *look->object), &patched,
                       err) < 0)
        return -1;
    json_decref(TAKE_VALUE(*look->object, patched));
    begin_conversion(look, look->runs.list[next - 1].source);
    return 0;
}

/* A member's set has flushed and searched for it. */
static int take_named_runs(struct look *look, struct error *err)
{
    const char *text = json_text_at(*look->object, "metadata", "annotations", ANNOTATION_SOURCE);
    json_auto_t *source = text && !look->status.of_set ? json_loads(text, 0, NULL) : NULL;
    (void)err;
    if (!source)
        return 1;
    begin_conversion(look, source);
    return 0;
}

static json_t *member_for(const struct look *look, size_t *next)
{
    const json_t *set = *look->object;
    json_t *runs = name_runs(&look->runs, next);
    const struct container_run *last = &look->runs.list[*next - 1];
    json_t *spec = json_pack("{ss}", "podName", run_pod(last));
    stretch_to_spec(&(struct stretch){ look->query.spec.from_ms, look->query.spec.to_ms }, spec);
    AUTO_FREE char *seed = xasprintf("%s/%s", json_text_at(set, "metadata", "uid"), run_pod(last));
    AUTO_FREE char *name = capture_name_from(run_pod(last), seed);
    AUTO_FREE char *source = json_dumps(last->source, JSON_COMPACT);
    json_t *capture = capture_object_new(CAPTURE_KIND, look->query.namespace_name, name, spec);
    set_label_member(set, capture);
    json_object_update_new(json_at(capture, "metadata"),
                           json_pack("{so s{so ss sO*}}", "ownerReferences", owner_references(set),
                                     "annotations", ANNOTATION_RUNS, runs, ANNOTATION_SOURCE,
                                     source, ANNOTATION_ALARM,
                                     json_at(set, "metadata", "annotations", ANNOTATION_ALARM)));
    return capture;
}

static int settle_set(struct look *look, struct error *err)
{
    struct kube *kube = look->controller->kube;
    struct status *status = &look->status;
    size_t pods = 0;
    for (size_t next = 0; next < look->runs.count; pods++)
        json_decref(name_runs(&look->runs, &next));
    size_t wanted =
        MIN(pod_quota(json_at(*look->object, "spec", "maxPods"), pods, pods), MAX_SET_PODS);
    status->members = status_json(status, json_array());
    for (size_t next = 0;
         next < look->runs.count && json_array_size(status->members) < MAX(wanted, 1);) {
        json_auto_t *capture = member_for(look, &next);
        struct set_member member = { look->query.namespace_name,
                                     json_text_at(capture, "metadata", "name"),
                                     json_text_at(capture, "spec", "podName") };
        json_array_append_new(status->members, set_member_to_json(&member));
        if (resource_create(kube, capture, err) == 0)
            continue;
        if (!error_is_refusal(err) && err->kind != ERROR_NOT_FOUND)
            return -1;
        event_post(kube, *look->object, true, "CaptureNotCreated", err->message);
    }
    if (wanted == MAX_SET_PODS)
        status->missing_pods = (int64_t)(pods - wanted);
    status->members_created = true;
    status_enter(status, STAGE_GATHERED, look->now_ms);
    return look_again(look, 0);
}

static int settle(struct look *look, struct error *err)
{
    return look->status.of_set ? settle_set(look, err) : settle_capture(look, err);
}

int stretch_advance(struct controller *controller, const char *key, json_t **object,
                    struct error *err)
{
    static int (*const steps[])(struct look *, struct error *) = {
        read_spec, take_named_runs, select_pods, await_spools, find_runs, settle,
    };
    AUTO(look_free)
    struct look look = { controller, key, object, status_draft(*object),
                         .now_ms = clock_wall_ms() };
    int result = 1;
    for (size_t i = 0; i < ARRAY_LENGTH(steps) && result > 0; i++)
        result = steps[i](&look, err);
    if (result < 0)
        return -1;
    json_auto_t *status = status_to_json(&look.status);
    return status_publish(controller, object, status, NULL, err);
}
