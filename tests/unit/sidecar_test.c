#include "admission/pid1.h"
#include "admission/review.h"
#include "api/admission_note.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "controller/offers.h"
#include "support/documents.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

static json_t *pod_with(const char *container, const char *changes)
{
    return amended(
        document("{'metadata':{'name':'p','namespace':'ml','annotations':{"
                 "'podprof.dev/profile':'cpu'},'ownerReferences':[{'kind':'Job','uid':"
                 "'j','name':'j','controller':true}]},'spec':{'restartPolicy':'Never','containers':"
                 "[{'name':'main'%s}"
                 "]}}",
                 container ?: ""),
        changes);
}

static void a_script_shows_whether_it_relies_on_pid_1(void **state)
{
    (void)state;
    static const char *const relying[] = {
        "echo x >/proc/1/fd/1",
        "cat </proc/1/environ",
        "train; kill -TERM 1",
        "/bin/kill -s INT 1",
        "import os; os.kill(1, 15)",
        "[ \"$$\" -eq 1 ] || exit 100",
        "test $$$$ != 1 && exit",
        "assert os.getpid() == 1",
        "kill -SEGV $$",
        "exec /init",
        "/lib/systemd/systemd --system",
        "ps -p 1",
    };
    static const char *const others[] = {
        "python train.py --epochs 1",
        "cat /proc/12/stat /proc/self/stat",
        "kill -TERM -1",
        "kill $pid; sleep 1",
        "kill %1 2>&1",
        "echo $$ >/tmp/pid; exit 1",
        "python /init/run.py --a /init",
        "apt-get install systemd",
        "pkill -f 'rank 1'",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(relying) + ARRAY_LENGTH(others); i++) {
        bool relies = i < ARRAY_LENGTH(relying);
        const char *script = relies ? relying[i] : others[i - ARRAY_LENGTH(relying)];
        json_auto_t *pod = json_pack("{s{s[{s[ss] s[s]}]}}", "spec", "containers", "command", "sh",
                                     "-c", "args", script);
        if (!pid1_reliance(pod) == relies)
            fail_msg("%s", script);
    }
}

#define BURSTABLE                                                                                  \
    ",'resources':{'requests':{'cpu':'100m','memory':'1Mi'},'limits':{'cpu':'200m','memory':'2Mi'" \
    "}}"
#define GUARANTEED                                                                                 \
    ",'resources':{'requests':{'cpu':'200m','memory':'2Mi'},'limits':{'cpu':'200m','memory':'2Mi'" \
    "}}"
#define SIZED(cpu, memory, cpu_limit, memory_limit)                                                \
    "{'resources':{'requests':{'cpu':'" cpu "','memory':'" memory "'},'limits':{'cpu':'" cpu_limit \
    "','memory':'" memory_limit "'}}}"
#define RANGE(limits) "[[{'type':'Container'," limits "}]]"
#define INSISTS "{'metadata':{'annotations':{'podprof.dev/inject':'sidecar'}}}"
#define LABELLED(label, inject)                                                                    \
    "{'metadata':{'labels':{'" label "':'x'},'annotations':{'podprof.dev/inject':'" inject "'}}}"
#define ADDS(names) "{'securityContext':{'capabilities':{'add':[" names "]}}}"

static const struct row {
    const char *name, *container, *pod;
    const char *sidecar; /* some of its fields; or, if it does not open with a brace, why not */
    const char *ranges, *quotas, *values, *failed_pod;
    unsigned pods_per_node, refusals;
    int64_t user;
} rows[] = {
    { "the chart's", BURSTABLE, NULL, SIZED("50m", "64Mi", "500m", "256Mi") },
    { "a minimum", BURSTABLE, NULL, SIZED("100m", "64Mi", "500m", "256Mi"),
      RANGE("'min':{'cpu':'100m'}") },
    { "a maximum", BURSTABLE, NULL, SIZED("50m", "64Mi", "400m", "134217728"),
      RANGE("'max':{'cpu':'400m','memory':'128Mi'}") },
    { "a ratio", BURSTABLE, NULL, SIZED("251m", "64Mi", "500m", "256Mi"),
      RANGE("'maxLimitRequestRatio':{'cpu':'2'}") },
    { "a pod's maximum", BURSTABLE, NULL, SIZED("50m", "64Mi", "100m", "256Mi"),
      "[[{'type':'Pod','max':{'cpu':'300m'}}]]" },
    { "too small a one", BURSTABLE, NULL, "too little", RANGE("'max':{'memory':'16Mi'}") },
    { "a quota is left alone", BURSTABLE, NULL, SIZED("0m", "0", "0m", "256Mi"),
      .quotas = "[{'hard':{'limits.cpu':'200m','memory':'1Mi'}}]" },
    { "a full one", GUARANTEED, INSISTS, "no room", .quotas = "[{'hard':{'cpu':'600m'}}]" },
    { "one that other pods may need", GUARANTEED, NULL, "other pods",
      .quotas = "[{'hard':{'cpu':'8'}}]" },
    { "unless the user insists", GUARANTEED, INSISTS, SIZED("500m", "256Mi", "500m", "256Mi"),
      .quotas = "[{'hard':{'cpu':'8'}}]" },
    { "a large pod", BURSTABLE, NULL, SIZED("0m", "0", "500m", "256Mi"), .pods_per_node = 8 },
    { "a queued one", BURSTABLE, LABELLED("kueue.x-k8s.io/podset", "auto"),
      SIZED("0m", "0", "500m", "256Mi") },
    { "a whole node's", GUARANTEED, NULL, "off its node", .pods_per_node = 1 },
    { "one on its node", GUARANTEED, "{'spec':{'nodeName':'n'}}", "off its node" },
    { "a UID range", NULL, NULL, "{'securityContext':{'runAsUser':5000}}", .user = 5000 },
    { "a mesh", "},{'name':'linkerd-proxy','securityContext':{'runAsUser':2102}",
      LABELLED("linkerd.io/control-plane-ns", "auto"), "{'securityContext':{'runAsUser':2102}}" },
    { "one refusal", NULL, NULL, ADDS("'SYS_PTRACE'"), .refusals = 1 },
    { "two", NULL, NULL, "made no pod", .refusals = 2 },
    { "Argo", NULL, LABELLED("workflows.argoproj.io/workflow", "sidecar"), "Argo" },
    { "s6", ",'env':[{'name':'S6_KEEP_ENV'}]", NULL, "s6" },
    { "a hook", ",'lifecycle':{'preStop':{'exec':{'command':['kill','1']}}}", NULL, "PID 1" },
    { "shared already", ",'args':['kill 1']", "{'spec':{'shareProcessNamespace':true}}", "{}" },
    { "a retry", NULL, NULL, "earlier pod p-1 failed", .failed_pod = "p-1" },
    { "that insists", NULL, INSISTS, "{}", .failed_pod = "p-1" },
    { "Kueue's own pod", NULL, LABELLED("kueue.x-k8s.io/managed", "sidecar"), "Kueue" },
    { "a group", NULL, LABELLED("leaderworkerset.sigs.k8s.io/name", "sidecar"), "whole group" },
    { "a privileged target", ",'securityContext':{'privileged':true}", NULL,
      "{'securityContext':{'appArmorProfile':{'type':'Unconfined'}}}",
      .values = "{'privilegedTargetNamespaces':['ml']}" },
    { "in another namespace", ",'securityContext':{'privileged':true}", NULL, "{}",
      .values = "{'privilegedTargetNamespaces':['web']}" },
    { "and an ordinary one", NULL, NULL, "{}", .values = "{'privilegedTargetNamespaces':['*']}" },
};

static struct admission_verdict review(const struct row *row)
{
    json_auto_t *resources = document(
        "{'requests':{'cpu':'50m','memory':'64Mi'},'limits':{'cpu':'500m','memory':'256Mi'}}");
    json_auto_t *values = document("%s", row->values ?: "{}");
    json_auto_t *ranges = document("%s", row->ranges ?: "[]");
    json_auto_t *quotas = document("%s", row->quotas ?: "[]");
    struct agent_settings settings = { "image",     "Always", resources, 1 << 26,
                                       "https://c", NULL,     "CA",      .values = values };
    struct namespace_facts facts = { "ml", "privileged", .user = row->user,
                                     .creation = { ranges, quotas, row->pods_per_node,
                                                   row->refusals } };
    snprintf(facts.creation.failed_pod, sizeof facts.creation.failed_pod, "%s",
             row->failed_pod ?: "");
    json_auto_t *request = json_pack("{ss s{ss} so}", "operation", "CREATE", "kind", "kind", "Pod",
                                     "object", pod_with(row->container, row->pod));
    return admission_decide(request, &facts, &settings);
}

static void a_sidecar_fits_its_pod_and_namespace_or_is_withheld(void **state)
{
    (void)state;
    for (const struct row *row = rows; row < rows + ARRAY_LENGTH(rows); row++) {
        AUTO(admission_verdict_free) struct admission_verdict verdict = review(row);
        const json_t *sidecar = json_array_get(
            json_at(json_find(verdict.patch, "path", "/spec/initContainers"), "value"), 0);
        const char *note = json_text_at(
            json_find(verdict.patch, "path", "/metadata/annotations/podprof.dev~1admission"),
            "value");
        if (*row->sidecar != '{') {
            if (sidecar || !strstr(note, row->sidecar) || json_array_size(verdict.patch) != 1)
                fail_msg("%s: %s", row->name, json_dumps(verdict.patch, 0));
            continue;
        }
        json_auto_t *expected = amended(json_deep_copy(sidecar), row->sidecar);
        if (!json_equal(sidecar, expected) ||
            !json_at(sidecar, "securityContext", "seLinuxOptions") !=
                !strstr(row->sidecar, "Unconfined"))
            fail_msg("%s: %s", row->name, json_dumps(verdict.patch, 0));
    }
}

#define START_MS DAY_MS

/* Returns the refusals that the webhook is told of. */
static unsigned ask(struct offers *offers, int64_t after_ms, bool offers_sidecar)
{
    json_auto_t *pod = pod_with(NULL, NULL);
    struct creation_facts facts = { .now_ms = START_MS + after_ms };
    offers_recall(offers, "ml", pod, &facts);
    if (offers_sidecar)
        offers_note_made(offers, "ml", pod, &facts, "peer");
    return facts.refusals;
}

static void see_pod(struct offers *offers, int64_t offered_ms, unsigned refusals,
                    const char *changes)
{
    json_auto_t *pod = pod_with(NULL, changes);
    struct admission_note note = { START_MS + offered_ms, refusals };
    json_object_set_new(json_at(pod, "metadata", "annotations"), "podprof.dev/admission",
                        admission_note_text(&note));
    offers_note_pod(offers, pod, START_MS + offered_ms);
}

static void an_owner_that_asks_again_with_no_pod_made_gets_less(void **state)
{
    (void)state;
    struct offers *offers = offers_new();
    assert_int_equal(ask(offers, 0, true), 0);
    assert_int_equal(ask(offers, 10, true), 0);
    see_pod(offers, 0, 0, NULL);
    assert_int_equal(ask(offers, 2000, true), 0);
    /* A change to an older pod is no answer. */
    see_pod(offers, 0, 0, NULL);
    assert_int_equal(ask(offers, 3000, true), 1);
    see_pod(offers, 3000, 1, NULL);
    assert_int_equal(ask(offers, 60000, true), 1);
    assert_int_equal(ask(offers, 61000, false), 2);
    assert_int_equal(ask(offers, 90000, false), 2);
    assert_int_equal(ask(offers, HOUR_MS, true), 0);
    /* The other replicas had the tries between. */
    assert_int_equal(ask(offers, HOUR_MS + 7000, false), REFUSED_ALL);
    offers_free(offers);
}

static void only_a_pods_own_failure_is_held_against_the_sidecar(void **state)
{
    (void)state;
    static const struct {
        const char *status, *failed_pod;
    } cases[] = {
        { "{'phase':'Succeeded'}", "" },
        { "{'phase':'Failed','reason':'Evicted'}", "" },
        { "{'phase':'Failed'}", "p" },
        { "{'containerStatuses':[{'state':{'terminated':{'exitCode':100}}}]}", "p" },
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct offers *offers = offers_new();
        AUTO_FREE char *changes =
            xasprintf("{'spec':{'shareProcessNamespace':true},'status':%s}", cases[i].status);
        see_pod(offers, 0, 0, changes);
        json_auto_t *retry = pod_with(NULL, "{'metadata':{'name':'q'}}");
        struct creation_facts facts = { .now_ms = START_MS };
        offers_recall(offers, "other", retry, &facts);
        assert_string_equal(facts.failed_pod, "");
        offers_recall(offers, "ml", retry, &facts);
        assert_string_equal(facts.failed_pod, cases[i].failed_pod);
        offers_free(offers);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_script_shows_whether_it_relies_on_pid_1),
        cmocka_unit_test(a_sidecar_fits_its_pod_and_namespace_or_is_withheld),
        cmocka_unit_test(an_owner_that_asks_again_with_no_pod_made_gets_less),
        cmocka_unit_test(only_a_pods_own_failure_is_held_against_the_sidecar),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
