#include "admission/owner.h"

#include "api/annotations.h"
#include "api/watch_request.h"
#include "api/workload.h"
#include "base/text.h"

#include <sys/param.h>

#define MAX_PROBLEMS 10
/* Later ones are checked only in their pods, as each may hold a pattern to compile. */
#define MAX_TEMPLATES 16

/* Templates are often alike. Takes `sentence`. */
static void add_once(json_t *problems, json_t *sentence)
{
    bool is_new = json_array_size(problems) < MAX_PROBLEMS;
    for (size_t i = 0; is_new && i < json_array_size(problems); i++)
        is_new = !json_equal(json_array_get(problems, i), sentence);
    if (is_new)
        json_array_append(problems, sentence);
    json_decref(sentence);
}

static void check_templates(const struct pod_groups *groups, json_t *problems)
{
    const struct pod_group *narrowed = NULL; /* the first whose template has `pods` */
    size_t selected = 0;
    for (size_t i = 0; i < groups->count && i < MAX_TEMPLATES; i++) {
        const struct pod_group *group = &groups->items[i];
        AUTO_REQUEST struct pod_request request = pod_template_read(group->template);
        for (size_t j = 0; j < json_array_size(request.problems); j++)
            add_once(problems, json_incref(json_array_get(request.problems, j)));
        if (request.options.profiler == PROFILER_NONE || !*request.options.pods || !group->size)
            continue;
        narrowed = narrowed ? narrowed : group;
        selected += pod_group_count(group, group->shown, -1, &request.options);
        if (!pod_group_shows_enough(group, &request.options))
            add_once(problems,
                     json_textf(ANNOTATION_PREFIX "pods selects other pods of \"%.63s\" than those "
                                                  "ranks, as the pods do not show theirs; to "
                                                  "choose by rank, use a CaptureSet",
                                group->role ? group->role : ""));
    }
    if (narrowed && !selected && narrowed->shown.first > 0)
        add_once(problems, json_textf(ANNOTATION_PREFIX "pods selects no pod; the indexes of that "
                                                        "template's pods start at %lld",
                                      (long long)narrowed->shown.first));
    else if (narrowed && !selected && narrowed->shown.first == INDEX_OUTSIDE)
        add_once(problems, json_string(ANNOTATION_PREFIX "pods selects no pod; a launcher has no "
                                                         "index"));
}

/* With what the templates inherit from the owner. An owner whose templates are elsewhere has only
 * its own values checked. */
static void check_watches(const json_t *owner, const char *kind_name,
                          const struct pod_groups *groups, json_t *problems)
{
    json_auto_t *owners = json_array();
    const json_t *parts[] = { json_at(owner, "spec", "jobTemplate"), owner };
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
        json_array_append_new(owners, json_pack("{ss ss so*}", "kind", kind_name, "name",
                                                json_text_at(owner, "metadata", "name") ?: "",
                                                "annotations", watch_annotations_of(parts[i])));
    for (size_t i = 0; i < MAX(groups->count, 1) && i < MAX_TEMPLATES; i++) {
        const json_t *template = groups->count ? groups->items[i].template : NULL;
        AUTO_WATCH_REQUEST struct watch_request request = watch_template_read(template, owners);
        for (size_t j = 0; j < json_array_size(request.problems); j++)
            add_once(problems, json_incref(json_array_get(request.problems, j)));
    }
}

/* Some tools copy a template's annotations to its owner, and Kubernetes gives a Job its labels. */
static bool is_in_any(const struct pod_groups *groups, const char *key)
{
    for (size_t i = 0; i < groups->count; i++) {
        const json_t *metadata = json_at(groups->items[i].template, "metadata");
        if (json_at(metadata, "annotations", key) || json_at(metadata, "labels", key))
            return true;
    }
    return false;
}

struct placement {
    const struct pod_groups *groups;
    const char *path;
    json_t *problems;
};

static void check_misplaced(const struct placement *right, const json_t *object, const char *what)
{
    const char *key = annotations_first_request(object);
    if (key && !is_in_any(right->groups, key))
        add_once(
            right->problems,
            json_textf("%.100s has no effect on the %s itself; put it in %s.metadata.annotations",
                       key, what, right->path));
}

json_t *owner_problems(const json_t *owner, const char *kind_name)
{
    json_t *problems = json_array();
    json_auto_t *reference =
        json_pack("{sO* ss*}", "apiVersion", json_at(owner, "apiVersion"), "kind", kind_name);
    const struct workload_kind *kind = workload_kind_of_reference(reference);
    if (!kind)
        return problems;
    AUTO(pod_groups_free) struct pod_groups groups = { 0 };
    kind->list_groups(owner, &groups);
    struct placement right = { &groups, kind->template_path, problems };
    check_misplaced(&right, owner, kind_name);
    check_misplaced(&right, json_at(owner, "spec", "jobTemplate"), "jobTemplate");
    /* A TrainJob's spec has labels and annotations for its JobSet. */
    json_auto_t *job_set = json_pack("{sO*}", "metadata", json_at(owner, "spec"));
    check_misplaced(&right, job_set, "JobSet");
    const json_t *jobs = json_at(owner, "spec", "replicatedJobs");
    for (size_t i = 0; i < json_array_size(jobs) && i < MAX_TEMPLATES; i++)
        check_misplaced(&right, json_at(json_array_get(jobs, i), "template"), "Job's template");
    check_templates(&groups, problems);
    check_watches(owner, kind_name, &groups, problems);
    return problems;
}
