#include "controller/capture/plan.h"

#include "api/capture.h"
#include "controller/capture/agent.h"
#include "controller/capture/follow.h"
#include "controller/capture/launcher.h"
#include "controller/capture/memory.h"
#include "controller/capture/order.h"
#include "controller/capture/privilege.h"
#include "controller/capture/sidecar.h"
#include "controller/capture/start.h"
#include "controller/capture/target.h"
#include "controller/capture/watch.h"
#include "controller/status.h"

/* Each returns whether the next should run. */
typedef bool (*plan_step)(struct planner *);

static const plan_step capture_steps[] = {
    plan_read_options,     plan_heed_stop,          plan_bind_to_pod,      plan_describe_target,
    plan_note_admission,   plan_note_target_start,  plan_check_launcher,   plan_note_sidecar_wait,
    plan_check_entry,      plan_note_limits,        plan_note_memory,      plan_check_agent_start,
    plan_await_target,     plan_await_budget,       plan_choose_privilege, plan_choose_agent,
    plan_follow_recording, plan_check_agent_memory, plan_check_agent_end,  plan_await_node,
    plan_give_order,       plan_await_acceptance,   plan_check_deadline,   NULL,
};

static const plan_step watch_steps[] = {
    plan_read_options,
    plan_await_naming,
    plan_bind_to_pod,
    plan_describe_target,
    plan_end_watch,
    plan_note_admission,
    plan_note_target_start,
    plan_note_sidecar_wait,
    plan_replace_old_agent,
    plan_check_entry,
    plan_note_limits,
    plan_note_memory,
    plan_check_agent_start,
    plan_await_target,
    plan_await_budget,
    plan_choose_privilege,
    plan_choose_agent,
    plan_follow_watch,
    plan_check_agent_memory,
    plan_check_agent_end,
    plan_await_node,
    plan_give_order,
    plan_await_acceptance,
    plan_note_silence,
    NULL,
};

struct capture_plan capture_plan(const struct capture_view *view)
{
    struct planner planner = { .view = view,
                               .pod = view->pod,
                               .set = status_of(view->set),
                               .profiler = capture_profiler(view->capture),
                               .plan.status = status_draft(view->capture) };
    planner.status = &planner.plan.status;
    planner.findings = planner.status->findings;
    for (const plan_step *step = planner_is_watch(&planner) ? watch_steps : capture_steps; *step;
         step++) {
        bool goes_on = (*step)(&planner);
        if (!plan_check_memory(&planner) || !goes_on)
            break;
    }
    status_recall_kept(planner.status);
    return planner.plan;
}
