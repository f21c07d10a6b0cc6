#include "conversion/capture_context.h"

#include "api/recording.h"
#include "base/clock.h"
#include "conversion/report_findings.h"
#include "report/report.h"

#include <string.h>

char *capture_context(const json_t *capture, const struct status *status)
{
    const struct status_recording *recording = &status->recording;
    json_t *source =
        json_pack("{sO sO ss sO}", "namespace", json_at(capture, "metadata", "namespace"), "pod",
                  json_at(capture, "spec", "podName"), "podUID", status->pod_uid, "capture",
                  json_at(capture, "metadata", "name"));
    json_object_update_new(source, status_part_to_json(status, STATUS_PART(target)));
    json_t *options = json_deep_copy(json_at(capture, "spec"));
    json_object_del(options, "podName");
    /* An agent's own last segment tells how it ended. */
    const char *end_reason = recording->ended_ms ? NULL : recording->end_reason;
    struct time_text target_end = clock_format(recording->target_ended_ms, 0);
    json_auto_t *context =
        json_pack("{si so so s{ss ss* ss*} so sb ss* ss*}", "formatVersion", REPORT_FORMAT_VERSION,
                  "source", source, "options", options, "versions", "controller", PODPROF_VERSION,
                  "agent", recording->agent_version, "kernel", recording->kernel, "findings",
                  findings_for_report(status), "partial", status->partial, "endReason", end_reason,
                  "targetEndedAt", recording->target_ended_ms ? target_end.text : NULL);
    if (context && status->exit.reason)
        json_object_set_new(context, "exit", status_part_to_json(status, STATUS_PART(exit)));
    return json_dumps(context, JSON_INDENT(2));
}

int capture_context_store_for_watch(struct store *store, const json_t *watch,
                                    const struct status *status, struct error *err)
{
    AUTO_FREE char *text = capture_context(watch, status);
    AUTO_FREE char *folder = recording_folder(watch);
    AUTO_FREE char *key = xasprintf("%s/" REPORT_CONTEXT, folder);
    if (!text)
        return error_set(err, ERROR_CORRUPT, "the Capture's status lacks its pod");
    return store_put(store, &(struct store_object){ key, "application/json", strlen(text) }, text,
                     err);
}
