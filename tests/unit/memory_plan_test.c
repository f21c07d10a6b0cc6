#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "controller/capture/plan.h"
#include "controller/memory_room.h"
#include "support/documents.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define T0 "'1970-01-02T00:00:00Z'"
#define LIMIT(size) "'resources':{'limits':{'memory':'" size "'}}"
#define MAIN "{'name':'main'," LIMIT("200Mi") "}"
#define PROXY "{'name':'proxy'," LIMIT("100Mi") "}"

/* The container started at second 0. */
static json_t *at(int second)
{
    return json_string(clock_format(DAY_MS + second * SECOND_MS, 0).text);
}

static json_t *pod_with(const char *spec)
{
    return amended(
        document("{'metadata':{'name':'p','uid':'u'},'spec':{'nodeName':'n','containers':[" MAIN
                 "]},'status':{'startTime':'1970-01-02T00:00:00Z','containerStatuses':[{'name':"
                 "'main','state':{'running':{'startedAt':'1970-01-02T00:00:00Z'}}}]}}"),
        spec);
}

static json_t *figure(int second, int working_set_mib, int rss_mib)
{
    return json_pack("{so sI sI}", "time", at(second), "workingSetBytes",
                     (json_int_t)(working_set_mib * MIB), "rssBytes", (json_int_t)(rss_mib * MIB));
}

static void a_pods_limit_is_the_one_that_the_kubelet_sets(void **state)
{
    (void)state;
    static const struct {
        const char *spec;
        int limit, share;
    } cases[] = {
        { NULL, 200, 200 },
        { "{'spec':{'containers':[" MAIN ",{'name':'free'}]}}", 0, 0 },
        { "{'spec':{'initContainers':[{'name':'free'}]}}", 0, 0 },
        { "{'spec':{'containers':[" PROXY "," MAIN "]}}", 300, 200 },
        { "{'spec':{'initContainers':[{'name':'i'," LIMIT("1Gi") "}]}}", 1024, 1024 },
        { "{'spec':{'initContainers':[{'name':'i','restartPolicy':'Always'," LIMIT("1Gi") "}]}}",
          1224, 200 },
        { "{'spec':{" LIMIT("250Mi") ",'containers':[{'name':'main'}," PROXY "]}}", 250, 250 },
        { "{'status':{'containerStatuses':[{'name':'main'," LIMIT("150Mi") "}]}}", 150, 150 },
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        json_auto_t *pod = pod_with(cases[i].spec);
        assert_int_equal(pod_memory_limit(pod) / MIB, cases[i].limit);
        assert_int_equal(pod_memory_share(pod, "main") / MIB, cases[i].share);
    }
}

static void the_share_leaves_out_what_the_agent_cannot_see(void **state)
{
    (void)state;
    json_auto_t *figures = json_pack("{so s{so so}}", "pod", figure(60, 110, 80), "containers",
                                     "main", figure(60, 50, 50), "proxy", figure(60, 30, 30));
    json_auto_t *separate = pod_with("{'spec':{'containers':[" MAIN "," PROXY "]}}");
    struct memory_room room = memory_room_of(separate, "main", figures);
    assert_int_equal(room.share_bytes / MIB, 170);
    assert_int_equal(room.free_bytes / MIB, 120);
    json_auto_t *shared =
        pod_with("{'spec':{" LIMIT("200Mi") ",'containers':[" MAIN "," PROXY "]}}");
    assert_int_equal(memory_room_of(shared, "main", figures).free_bytes / MIB, 90);
}

static const struct room_case {
    const char *name;
    int created, now;   /* the Capture is admitted when it is created */
    int measured, used; /* no figure if nothing is used */
    const char *findings;
    bool adds, fails;
    const char *error, *pod, *level;
} cases[] = {
    { "ample room needs no new figure", 60, 60, 50, 20, "", true },
    { "doubtful room does", 60, 60, 50, 140, "WaitingForKubelet" },
    { "and then goes ahead", 60, 65, 64, 140, "", true },
    { "an old figure refuses nothing", 60, 60, 50, 188, "WaitingForKubelet" },
    { "a new one does", 60, 65, 64, 188, "NoMemoryRoom", .fails = true },
    { "as does an old one at last", 60, 96, 50, 188, "NoMemoryRoom", .fails = true },
    { "a figure from the start says little", 3, 3, 0, 1, "WaitingForKubelet" },
    { "nor does none", 3, 3, 0, 0, "WaitingForKubelet" },
    { "which is not awaited for ever", 3, 39, 0, 0, "MemoryRoomUnknown", true },
    { "a Job's start does not wait", -1, 2, 0, 0, "", true },
    { "unless it is known to be full", -1, 2, 1, 188, "NoMemoryRoom", .fails = true },
    { "the same second may have been too late", 0, 2, 0, 0, "WaitingForKubelet" },
    { "a kubelet that fails is asked again", 60, 60, 0, 0, "WaitingForKubelet",
      .error = "timed out" },
    { "but not for ever", 60, 96, 0, 0, "MemoryRoomUnknown", true, .error = "403" },
    { "does not hide a full pod", 60, 60, 50, 188, "WaitingForKubelet", .error = "timed out" },
    { "a tiny limit", 0, 1, 0, 0, "NoMemoryRoom", .fails = true,
      .pod = "{'spec':{'containers':[{'name':'main'," LIMIT("32Mi") "}]}}" },
    { "a scout needs room too", 60, 60, 50, 188, "PodSecurityLimited WaitingForKubelet",
      .level = "restricted" },
    { "and gets it", 60, 60, 50, 20, "PodSecurityLimited", true, .level = "restricted" },
};

static struct capture_plan plan_for(const struct room_case *row, bool has_answer)
{
    json_auto_t *capture =
        json_pack("{s{ss ss so} s{ss} s{so}}", "metadata", "name", "c", "namespace", "ml",
                  "creationTimestamp", at(row->created), "spec", "podName", "p", "status",
                  "admittedAt", at(row->created));
    json_auto_t *pod = pod_with(row->pod);
    json_auto_t *figures = json_pack("{s{so*} ss*}", "containers", "main",
                                     row->used ? figure(row->measured, row->used, row->used) : NULL,
                                     "error", row->error);
    struct namespace_facts facts = { "ml" };
    snprintf(facts.pod_security, sizeof facts.pod_security, "%s",
             row->level ? row->level : "privileged");
    struct capture_view view = {
        .capture = capture,
        .pod = pod,
        .facts = &facts,
        .settings = &(struct agent_settings){ 0 },
        .memory = has_answer ? figures : NULL,
        .now_ms = DAY_MS + row->now * SECOND_MS,
    };
    return capture_plan(&view);
}

static void a_container_is_added_only_where_it_fits(void **state)
{
    (void)state;
    for (const struct room_case *row = cases; row < cases + ARRAY_LENGTH(cases); row++) {
        struct capture_plan plan = plan_for(row, true);
        json_auto_t *status = stored_status(plan.status);
        if (!text_equal(json_text_at(status, "phase"), row->fails ? "Failed" : "Pending") ||
            !text_equal(finding_codes(status), row->findings) ||
            (plan.add_agent || plan.add_scout) != row->adds ||
            (!row->adds && (json_at(status, "agent") || (!row->fails && !plan.wake_ms))))
            fail_msg("%s: %s", row->name, json_dumps(status, 0));
    }
}

static void the_kubelet_is_asked_only_about_a_pod_with_a_limit(void **state)
{
    (void)state;
    struct capture_plan limited = plan_for(&cases[0], false);
    assert_true(limited.asks_memory && !limited.add_agent && limited.wake_ms);
    status_free(&limited.status);
    struct capture_plan unlimited =
        plan_for(&(struct room_case){ .pod = "{'spec':{'containers':[{'name':'main'}]}}" }, false);
    assert_true(!unlimited.asks_memory && unlimited.add_agent);
    status_free(&unlimited.status);
}

static void an_agent_that_left_for_memory_is_not_called_lost(void **state)
{
    (void)state;
    static const struct {
        const char *exit, *recording, *findings;
    } ends[] = {
        { "'exitCode':75", "", "NoMemoryRoom" },
        { "'exitCode':75", "'acceptedAt':" T0 ",'startedAt':" T0, "AgentGaveWay" },
        { "'exitCode':137,'reason':'OOMKilled'", "'acceptedAt':" T0 ",'startedAt':" T0,
          "AgentGaveWay" },
        { "'exitCode':1", "'acceptedAt':" T0 ",'startedAt':" T0, "AgentLost" },
    };
    for (size_t i = 0; i < ARRAY_LENGTH(ends); i++) {
        json_auto_t *capture =
            document("{'metadata':{'name':'c','namespace':'ml'},'spec':{'podName':'p'},'status':{'"
                     "admittedAt':" T0 ",'orderedAt':" T0 ",'agentGoneAt':" T0
                     ",'agent':{'container':'a'},'recording':{%s}}}",
                     ends[i].recording);
        AUTO_FREE char *ended = xasprintf(
            "{'status':{'ephemeralContainerStatuses':[{'name':'a','state':{'terminated':{%s}}}]}}",
            ends[i].exit);
        json_auto_t *pod = pod_with(ended);
        struct capture_view view = {
            .capture = capture,
            .pod = pod,
            .facts = &(struct namespace_facts){ "ml", "privileged" },
            .settings = &(struct agent_settings){ 0 },
            .now_ms = DAY_MS + 10 * SECOND_MS,
        };
        json_auto_t *status = stored_status(capture_plan(&view).status);
        assert_string_equal(finding_codes(status), ends[i].findings);
    }
}

static void a_kill_that_follows_the_agents_giving_way_is_in_the_report(void **state)
{
    (void)state;
    static const struct {
        const char *pod;
        int now;
        const char *phase, *findings;
    } moments[] = {
        { NULL, 2, "Recording", "" },
        { NULL, 10, "Converting", "" },
        { "{'status':{'containerStatuses':[{'name':'main','state':{'terminated':{'exitCode':137,"
          "'reason':'OOMKilled','startedAt':" T0 "}}}]}}",
          2, "Converting", "TargetOutOfMemory" },
    };
    for (size_t i = 0; i < ARRAY_LENGTH(moments); i++) {
        json_auto_t *capture = document(
            "{'metadata':{'name':'c','namespace':'ml'},'spec':{'podName':'p'},'status':{'phase':"
            "'Recording','admittedAt':" T0 ",'orderedAt':" T0 ",'agent':{'container':'a'},"
            "'recording':{'acceptedAt':" T0 ",'startedAt':" T0 ",'endedAt':" T0
            ",'endReason':'failed'}}}");
        json_auto_t *pod = pod_with(moments[i].pod);
        struct capture_view view = {
            .capture = capture,
            .pod = pod,
            .facts = &(struct namespace_facts){ "ml", "privileged" },
            .settings = &(struct agent_settings){ 0 },
            .now_ms = DAY_MS + moments[i].now * SECOND_MS,
        };
        json_auto_t *status = stored_status(capture_plan(&view).status);
        assert_string_equal(json_text_at(status, "phase"), moments[i].phase);
        assert_string_equal(finding_codes(status), moments[i].findings);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pods_limit_is_the_one_that_the_kubelet_sets),
        cmocka_unit_test(the_share_leaves_out_what_the_agent_cannot_see),
        cmocka_unit_test(a_container_is_added_only_where_it_fits),
        cmocka_unit_test(the_kubelet_is_asked_only_about_a_pod_with_a_limit),
        cmocka_unit_test(an_agent_that_left_for_memory_is_not_called_lost),
        cmocka_unit_test(a_kill_that_follows_the_agents_giving_way_is_in_the_report),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
