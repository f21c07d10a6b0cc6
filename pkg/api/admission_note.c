#include "api/admission_note.h"

#include "api/annotations.h"

#include <sys/param.h>

#define MAX_REFUSALS 100

struct admission_note admission_note_read(const json_t *pod)
{
    const char *text = json_text_at(pod, "metadata", "annotations", ANNOTATION_ADMISSION);
    json_auto_t *fields = json_loads(text ?: "", 0, NULL);
    struct admission_note note = {
        .offered_ms = json_integer_at(fields, "offeredAt"),
        .refusals = (unsigned)MIN((uint64_t)json_integer_at(fields, "refusals"), MAX_REFUSALS),
    };
    snprintf(note.withheld, sizeof note.withheld, "%s", json_text_at(fields, "withheld") ?: "");
    return note;
}

json_t *admission_note_text(const struct admission_note *note)
{
    json_auto_t *fields = json_pack("{si}", "refusals", (int)note->refusals);
    if (*note->withheld)
        json_object_set_new(fields, "withheld", json_text(note->withheld));
    else
        json_object_set_new(fields, "offeredAt", json_integer(note->offered_ms));
    AUTO_FREE char *text = json_dumps(fields, JSON_COMPACT);
    return json_text(text);
}
