#include "controller/events.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/redact.h"
#include "kube/event.h"

/* The API server takes half of this, and kube_event_send marks where it cuts. */
#define MAX_NOTE_LENGTH 2048

void event_post(struct kube *kube, const json_t *object, bool warning, const char *reason,
                const char *note)
{
    AUTO_FREE char *shown = redact_for_display(note ?: "", MAX_NOTE_LENGTH);
    struct kube_event event = {
        .api_version = json_text_at(object, "apiVersion"),
        .kind = json_text_at(object, "kind"),
        .namespace_name = json_text_at(object, "metadata", "namespace"),
        .name = json_text_at(object, "metadata", "name"),
        .uid = json_text_at(object, "metadata", "uid"),
        .warning = warning,
        .reason = reason,
        .note = shown,
    };
    struct error err;
    if (kube_event_send(kube, &event, &err) < 0)
        log_warning("cannot write an Event", "namespace", event.namespace_name, "object",
                    event.name, "reason", reason, "note", note, "error", err.message);
}

void events_post_problems(struct kube *kube, const json_t *pod, const json_t *problems)
{
    size_t index;
    json_t *problem;
    json_array_foreach(problems, index, problem)
        event_post(kube, pod, true, "InvalidAnnotation", json_string_value(problem));
}
