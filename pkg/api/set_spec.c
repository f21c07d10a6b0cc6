#include "api/set_spec.h"

#include "api/stretch.h"

bool set_is_from_annotations(const json_t *set)
{
    return json_at(set, "metadata", "labels", LABEL_OWNER_UID);
}

bool set_is_scheduled(const json_t *set)
{
    return json_at(set, "metadata", "labels", LABEL_SCHEDULE);
}

bool set_is_dump(const json_t *set)
{
    return json_true_at(set, "spec", "template", "dump");
}

bool set_starts_together(const json_t *set)
{
    return !set_is_scheduled(set) && !set_is_dump(set) && !stretch_is_asked(set);
}
