#include "report/merge/fleet_pods.h"

#include "base/text.h"
#include "profile/label.h"
#include "report/formats.h"
#include "report/merge/input.h"
#include "report/report.h"

#include <math.h>

enum {
    MAX_CAUSES = 3,
    MAX_CAUSES_OF_POD = 12,
    MAX_IMAGE = 300,
    MAX_NAME = 160,
    MAX_SENTENCES = 500,
};

#define MAX_AMOUNT 1e15

static json_t *short_text(const json_t *object, const char *key, size_t limit)
{
    AUTO_FREE char *text = label_short(json_text_at(object, key), limit);
    return *text ? json_text(text) : NULL;
}

json_t *fleet_image(const json_t *object)
{
    return json_pack("{so so*}", "image", short_text(object, "image", MAX_IMAGE), "imageID",
                     short_text(object, "imageID", MAX_IMAGE));
}

double fleet_share_at(const json_t *object, const char *key)
{
    return input_number(json_at(object, key), 100) / 100;
}

void fleet_insert_by(json_t *list, json_t *item, double (*weight)(const json_t *))
{
    size_t at = json_array_size(list);
    while (at > 0 && weight(json_array_get(list, at - 1)) < weight(item))
        at--;
    json_array_insert_new(list, at, item);
}

/* `figure` is its name in "resources", and the other two are in "source". */
static void add_use(struct resource_use *use, const json_t *summary, const char *figure,
                    const char *request_key, const char *limit_key)
{
    const json_t *resources = json_at(summary, "resources");
    if (!json_is_number(json_at(resources, "overall", figure)))
        return;
    double used = input_number(json_at(resources, "overall", figure), MAX_AMOUNT);
    use->pods++;
    use->sum += used;
    use->peak = fmax(use->peak, used);
    size_t index;
    json_t *value;
    json_array_foreach(json_at(resources, "series", figure), index, value)
        use->peak = fmax(use->peak, input_number(value, MAX_AMOUNT));

    double request = input_number(json_at(summary, "source", request_key), MAX_AMOUNT);
    if (request >= 0.001) {
        use->requesting_pods++;
        use->requests += request;
        use->use_of_requesting += used;
    }
    /* The cgroup's may be that of all pods on the node, so the pod's own word counts first. */
    double limit = input_number(
        json_at(summary, "source", limit_key) ?: json_at(resources, "limits", figure), MAX_AMOUNT);
    if (limit >= 0.001) {
        use->limited_pods++;
        use->limits += limit;
        use->most_of_limit = fmax(use->most_of_limit, used / limit);
    }
}

/* Counts one more pod for the item of that key, which is `first` if there is none. Takes both. */
static json_t *count_pod(json_t **items, char *key, json_t *first)
{
    *items = *items ?: json_object();
    if (!json_at(*items, key))
        json_object_set(*items, key, first);
    json_t *item = json_at(*items, key);
    json_object_set_new(item, "pods", json_integer(json_integer_at(item, "pods") + 1));
    json_decref(first);
    free(key);
    return item;
}

static void add_cause(struct fleet_pods *pods, const json_t *own, const char *pod)
{
    json_t *cause = json_pack(
        "{so so* so* so* ss so* so*}", "code", short_text(own, "code", MAX_NAME), "function",
        short_text(own, "function", MAX_NAME), "file", short_text(own, "file", MAX_NAME), "line",
        json_is_integer(json_at(own, "line")) ? json_integer(json_integer_at(own, "line")) : NULL,
        "pod", pod, "message", short_text(own, "message", MAX_SENTENCES), "remedy",
        short_text(own, "remedy", MAX_SENTENCES));
    if (!cause)
        return;
    char *key =
        xasprintf("%s\n%s", json_text_at(cause, "code"), json_text_at(cause, "function") ?: "");
    /* A pod may have the same cause in several threads, and has the largest first. */
    if (text_equal(json_text_at(pods->causes, key, "lastPod"), pod)) {
        json_decref(cause);
        free(key);
        return;
    }
    cause = count_pod(&pods->causes, key, cause);
    json_object_set_new(cause, "lastPod", json_string(pod));
    if (json_is_number(json_at(own, "percent")))
        json_object_set_new(cause, "percent",
                            json_real(json_number_value(json_at(cause, "percent")) +
                                      input_number(json_at(own, "percent"), 100)));
}

void fleet_pods_add(struct fleet_pods *pods, const struct member *member)
{
    json_auto_t *summary = NULL;
    struct error why;
    /* One that cannot be read has been left out already. */
    if (input_json(member->folder, REPORT_SUMMARY, &summary, &why) < 0)
        return;
    add_use(&pods->cpu, summary, "cpuCores", "cpuRequestCores", "cpuLimitCores");
    add_use(&pods->memory, summary, "memoryBytes", "memoryRequestBytes", "memoryLimitBytes");
    pods->most_throttled_percent =
        fmax(pods->most_throttled_percent,
             input_number(json_at(summary, "resources", "overall", "throttledPercent"), 100));
    pods->sums_processes |=
        text_equal(json_text_at(summary, "resources", "memoryScope"), "processes");
    json_t *image = fleet_image(json_at(summary, "source"));
    if (image)
        count_pod(&pods->images, json_dumps(image, JSON_COMPACT), image);
    for (size_t i = 0; i < MAX_CAUSES_OF_POD; i++)
        add_cause(pods, json_array_get(json_at(summary, "causes"), i), member->pod);
}

static json_t *cores(double value)
{
    return json_real(round(1000 * value) / 1000);
}

static json_t *bytes(double value)
{
    return json_integer(llround(value));
}

static json_t *describe_use(const struct resource_use *use, json_t *(*amount)(double))
{
    if (use->pods == 0)
        return NULL;
    json_t *to = json_pack("{so so}", "perPod", amount(use->sum / (double)use->pods), "peak",
                           amount(use->peak));
    if (use->requesting_pods > 0) {
        json_object_set_new(to, "request", amount(use->requests / (double)use->requesting_pods));
        json_object_set_new(to, "requestPercent",
                            summary_percent(use->use_of_requesting, use->requests));
    }
    if (use->limited_pods > 0) {
        json_object_set_new(to, "limit", amount(use->limits / (double)use->limited_pods));
        json_object_set_new(to, "limitPercent", summary_percent(use->most_of_limit, 1));
    }
    return to;
}

static double pods_of(const json_t *item)
{
    return (double)json_integer_at(item, "pods");
}

/* What stops a pod comes first. Then it is the time that a cause takes from all pods. */
static double cost_of(const json_t *cause)
{
    const char *code = json_text_at(cause, "code");
    bool stops = text_equal(code, "Crash") || text_equal(code, "Hang");
    double percent = json_at(cause, "percent") ? json_real_value(json_at(cause, "percent")) : 50;
    return pods_of(cause) * (stops ? 101.0 * MERGE_MAX_MEMBERS : percent);
}

static json_t *foremost(json_t *items, double (*weight)(const json_t *), size_t limit)
{
    json_t *list = json_array();
    const char *key;
    json_t *item;
    json_object_foreach(items, key, item) {
        fleet_insert_by(list, json_incref(item), weight);
        json_array_remove(list, limit);
    }
    return list;
}

void fleet_pods_describe(const struct fleet_pods *pods, json_t *workload)
{
    json_t *cpu = describe_use(&pods->cpu, cores), *memory = describe_use(&pods->memory, bytes);
    if (json_at(cpu, "limit"))
        json_object_set_new(cpu, "throttledPercent", json_real(pods->most_throttled_percent));
    json_object_set_new(memory, "scope",
                        json_string(pods->sums_processes ? "processes" : "container"));
    const char *key;
    json_t *cause;
    json_object_foreach(pods->causes, key, cause) {
        json_object_del(cause, "lastPod");
        if (json_at(cause, "percent"))
            json_object_set_new(
                cause, "percent",
                summary_percent(json_real_value(json_at(cause, "percent")), 100 * pods_of(cause)));
    }
    json_object_update_new(workload, json_pack("{so s{so* so*} so}", "images",
                                               foremost(pods->images, pods_of, FLEET_MAX_IMAGES),
                                               "use", USE_CPU, cpu, USE_MEMORY, memory, "causes",
                                               foremost(pods->causes, cost_of, MAX_CAUSES)));
}

void fleet_pods_free(struct fleet_pods *pods)
{
    json_decref(pods->images);
    json_decref(pods->causes);
}
