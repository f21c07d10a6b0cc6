#include "api/selector.h"
#include "api/workload.h"
#include "api/workload_size.h"
#include "base/memory.h"
#include "controller/budgets.h"
#include "support/documents.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

static int never_run(void *context, const char *key, struct error *err)
{
    (void)context, (void)key, (void)err;
    return 0;
}

static struct budget_answer take(struct budgets *budgets, struct work_queue *queue, const char *key,
                                 const char *places)
{
    json_auto_t *wanted = document("%s", places);
    const char *name;
    json_t *node;
    json_object_foreach(wanted, name, node)
        if (json_is_string(node))
            json_object_set_new(wanted, name, json_pack("{sO ss}", "node", node, "agent", name));
    return budgets_take(budgets, wanted, queue, key);
}

static void each_scope_caps_and_a_set_takes_all_or_nothing(void **state)
{
    (void)state;
    struct work_queue *queue = work_queue_new(&(struct work_queue_config){ "test", 1, never_run });
    struct budgets *budgets = budgets_new("budgets", (int64_t[]){ 4, 3, 2 });
    assert_true(take(budgets, queue, "set", "{'a/1':'n','a/2':'n'}").granted);
    assert_true(take(budgets, queue, "again", "{'a/1':'n'}").granted);
    assert_non_null(strstr(take(budgets, queue, "node", "{'b/1':'n'}").reason, "budgets.node"));
    assert_non_null(
        strstr(take(budgets, queue, "pair", "{'a/3':'m','a/4':'m'}").reason, "budgets.namespace"));
    assert_true(take(budgets, queue, "room", "{'c/1':'m','c/2':'k'}").granted);
    assert_non_null(strstr(take(budgets, queue, "full", "{'d/1':'z'}").reason, "budgets.cluster"));
    assert_true(take(budgets, queue, "huge", "{'e/1':'y','e/2':'y','e/3':'y'}").hopeless);
    assert_int_equal(budgets_waiting(budgets), 3);

    budgets_release(budgets, "a/1");
    assert_int_equal(work_queue_depth(queue), 1);
    assert_true(take(budgets, queue, "node", "{'b/1':'n'}").granted);
    assert_false(take(budgets, queue, "full", "{'d/1':'z'}").granted);
    budgets_free(budgets);
    work_queue_free(queue);
}

static void one_that_waits_for_its_agent_holds_no_place(void **state)
{
    (void)state;
    struct work_queue *queue = work_queue_new(&(struct work_queue_config){ "test", 1, never_run });
    struct budgets *budgets = budgets_new("budgets", (int64_t[]){ 2, 2, 2 });
    assert_true(take(budgets, queue, "a/1", "{'a/1':{'agent':'p'}}").granted);
    struct budget_answer second = take(budgets, queue, "a/2", "{'a/2':{'agent':'p'}}");
    assert_true(second.queued && !second.granted);
    assert_string_equal(second.reason, "the agent is busy with 1");
    assert_true(take(budgets, queue, "set",
                     "{'a/3':{'agent':'p','optional':true},'a/4':{'agent':'q','optional':true}}")
                    .granted);
    assert_true(take(budgets, queue, "a/3", "{'a/3':{'agent':'p'}}").queued);

    budgets_release(budgets, "a/1");
    json_auto_t *holders = budgets_holders(budgets);
    json_auto_t *expected = document("['a/4','a/2']");
    assert_true(json_equal(holders, expected));
    budgets_free(budgets);
    work_queue_free(queue);
}

#define ASKS                                                                                       \
    "{'metadata':{'annotations':{'podprof.dev/"                                                    \
    "profile':'cpu'%s}},'spec':{'containers':[{'name':'c'}]}}"

static void a_workload_tells_how_many_of_its_pods_ask_to_be_profiled(void **state)
{
    (void)state;
    static const struct {
        const char *kind, *before, *options, *after;
        size_t pods;
    } cases[] = {
        { "Job", "{'completionMode':'Indexed','parallelism':8,'completions':8,'template':",
          ",'podprof.dev/pods':'0, 4-9,'", "}", 5 },
        { "Job", "{'parallelism':8,'completions':3,'template':", "", "}", 3 },
        { "PyTorchJob",
          "{'pytorchReplicaSpecs':{'Master':{'template':{}},'Worker':{'replicas':7,'template':", "",
          "}}}", 7 },
        { "JobSet",
          "{'replicatedJobs':[{'replicas':2,'template':{'spec':{'parallelism':4,'template':", "",
          "}}}]}", 8 },
        { "RayCluster", "{'workerGroupSpecs':[{'replicas':2,'numOfHosts':2,'template':", "", "}]}",
          4 },
        { "LeaderWorkerSet", "{'replicas':3,'leaderWorkerTemplate':{'size':4,'workerTemplate':",
          ",'podprof.dev/pods':'0'", "}}", 1 },
        { "StatefulSet", "{'replicas':2,'template':", ",'podprof.dev/trigger':'other'", "}", 0 },
    };
    struct options options = options_default();
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        json_auto_t *owner =
            document("{'spec':%s" ASKS "%s}", cases[i].before, cases[i].options, cases[i].after);
        json_auto_t *reference = document("{'kind':'%s'}", cases[i].kind);
        AUTO_WORKLOAD struct workload workload =
            workload_read(workload_kind_of_reference(reference), owner);
        assert_int_equal(workload_expected_pods(&workload, NULL, &options, true), cases[i].pods);
    }
}

static void a_selectors_text_cannot_add_requirements(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer text = { 0 };
    struct error err;
    json_auto_t *good =
        document("{'matchLabels':{'a.io/b':''},'matchExpressions':[{'key':'c','operator':'NotIn',"
                 "'values':['d','e']},{'key':'f','operator':'DoesNotExist'}]}");
    assert_int_equal(selector_append(&text, good, "selector", &err), 0);
    assert_string_equal(text.data, "a.io/b=,c notin (d,e),!f");
    json_auto_t *bad =
        document("{'matchExpressions':[{'key':'c','operator':'In','values':['d),x=(y']}]}");
    assert_int_equal(selector_append(&text, bad, "selector", &err), -1);
    assert_non_null(strstr(err.message, "selector.matchExpressions[0]"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_scope_caps_and_a_set_takes_all_or_nothing),
        cmocka_unit_test(one_that_waits_for_its_agent_holds_no_place),
        cmocka_unit_test(a_workload_tells_how_many_of_its_pods_ask_to_be_profiled),
        cmocka_unit_test(a_selectors_text_cannot_add_requirements),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
