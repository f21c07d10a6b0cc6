#include "controller/capture/planner.h"

#include "admission/nsys_spec.h"
#include "api/admission_note.h"
#include "api/agent_status.h"
#include "api/annotations.h"
#include "api/capture.h"
#include "api/nsys_pod.h"
#include "base/text.h"
#include "diagnose/finding.h"

static bool explain_missing_launcher(struct planner *planner)
{
    struct admission_note note = admission_note_read(planner->pod);
    if (*note.withheld && capture_is_first_of(planner->view->capture, planner->pod)) {
        findings_add(planner->findings, "NsysWithheld", "the pod has no launcher, as %s",
                     note.withheld);
        return planner_conclude(planner, false);
    }
    struct options options = planner->options;
    snprintf(options.container, sizeof options.container, "%s", planner_target(planner));
    bool is_fit = !agent_sidecar_present(planner->pod) &&
                  !nsys_spec_refuses(planner->pod, &options, planner->view->facts,
                                     planner->view->settings, planner->findings);
    if (is_fit || !findings_have_error(planner->findings))
        findings_add(planner->findings, "NsysNeedsNewPod",
                     "container %s was not started under the launcher, so the pod must be "
                     "recreated with " ANNOTATION_PROFILE ": nsys",
                     planner_target(planner));
    return planner_conclude(planner, false);
}

bool plan_check_launcher(struct planner *planner)
{
    if (!planner->pod || !nsys_records_capture(planner->view->capture))
        return true;
    const char *removed =
        json_text_at(planner->pod, "metadata", "annotations", ANNOTATION_NSYS_REMOVED);
    /* Once nsys is staged, its sidecar is needed no more. */
    if (removed && !planner_recorded_ms(planner, "startedAt")) {
        findings_add(planner->findings, "NsysImageUnavailable", "%s", removed);
        return planner_conclude_when_freed(planner, NSYS_STAGER_NAME);
    }
    if (planner_agent(planner) || capture_embedded_order_is(planner->status, EMBEDDED_UNDECIDED))
        return true;
    return (agent_sidecar_present(planner->pod) &&
            text_equal(nsys_launched_container(planner->pod), planner_target(planner))) ||
           explain_missing_launcher(planner);
}
