#include "controller/capture/launcher.h"

#include "admission/injector.h"
#include "api/admission_note.h"
#include "api/agent_status.h"
#include "api/annotations.h"
#include "api/capture.h"
#include "api/launcher.h"
#include "base/text.h"
#include "controller/capture/ending.h"
#include "controller/capture/sidecar.h"
#include "diagnose/finding.h"

static bool explain_missing_launcher(struct planner *planner)
{
    const struct launcher_descriptor *launcher = planner->profiler->launcher;
    struct admission_note note = admission_note_read(planner->pod);
    if (*note.withheld && capture_is_first_of(planner->view->capture, planner->pod)) {
        findings_add(planner->findings, launcher->withheld_code, "the pod has no launcher, as %s",
                     note.withheld);
        return planner_conclude(planner, false);
    }
    struct options options = planner->options;
    snprintf(options.container, sizeof options.container, "%s", planner_target(planner));
    bool is_fit = !agent_sidecar_present(planner->pod) &&
                  !injector_refuses(planner->pod, &options, planner->view->facts,
                                    planner->view->settings, planner->findings);
    if (is_fit || !findings_have_error(planner->findings))
        findings_add(planner->findings, launcher->needs_new_pod_code,
                     "container %s was not started under the launcher, so the pod must be "
                     "recreated with " ANNOTATION_PROFILE ": %s",
                     planner_target(planner), planner->profiler->name);
    return planner_conclude(planner, false);
}

bool plan_check_launcher(struct planner *planner)
{
    if (!planner->pod || planner->profiler->attaches)
        return true;
    const struct launcher_descriptor *launcher = planner->profiler->launcher;
    const char *removed = pod_launcher_removal(planner->pod, launcher);
    /* Once the launcher is in place, its sidecar is needed no more. */
    if (removed && !planner->status->recording.started_ms) {
        findings_add(planner->findings, launcher->no_image_code, "%s", removed);
        return planner_conclude_when_freed(planner, launcher->sidecar);
    }
    if (planner_agent(planner) || planner->status->embedded_order == EMBEDDED_ORDER_UNDECIDED)
        return true;
    return (agent_sidecar_present(planner->pod) &&
            pod_launcher(planner->pod) == planner->profiler &&
            text_equal(pod_launched_container(planner->pod), planner_target(planner))) ||
           explain_missing_launcher(planner);
}
