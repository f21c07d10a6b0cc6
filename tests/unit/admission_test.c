#include "admission/certificate.h"
#include "admission/review.h"
#include "api/annotations.h"
#include "base/clock.h"
#include "collector/ticket.h"
#include "controller/pod_plan.h"
#include "support/documents.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

static json_t *pod_with(const char *annotations, const char *changes)
{
    return amended(
        document("{'metadata':{'name':'p','namespace':'ml','uid':'u','annotations':{%s},"
                 "'ownerReferences':[{'kind':'Job','uid':'j','name':'j','controller':true}]},"
                 "'spec':{'restartPolicy':'Never','containers':[{'name':'log'},"
                 "{'name':'train','resources':{'limits':{'nvidia.com/gpu':'1'}}}]}}",
                 annotations),
        changes);
}

#define CPU "'podprof.dev/profile':'cpu'"

static void annotations_mean_what_people_type(void **state)
{
    (void)state;
    static const struct {
        const char *profile, *duration;
        enum profiler profiler;
        int64_t duration_ms;
    } cases[] = {
        { "True", "30", PROFILER_CPU, 30000 },
        { " CPU ", "30S", PROFILER_CPU, 30000 },
        { "yes", "1.5m", PROFILER_CPU, 90000 },
        { "Wall\\n", "1m30s\\n", PROFILER_WALL, 90000 },
        { "false", "Until-Exit", PROFILER_NONE, DURATION_UNTIL_EXIT },
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        AUTO_FREE char *annotations =
            xasprintf("'podprof.dev/profile':'%s','podprof.dev/duration':'%s'", cases[i].profile,
                      cases[i].duration);
        json_auto_t *pod = pod_with(annotations, NULL);
        AUTO_REQUEST struct pod_request request = pod_request_read(pod);
        assert_int_equal(json_array_size(request.problems), 0);
        assert_int_equal(request.options.profiler, cases[i].profiler);
        assert_int_equal(request.options.duration_ms, cases[i].duration_ms);
    }
}

static struct admission_verdict review(json_t *pod, const char *level, bool blocked)
{
    json_auto_t *resources = document("{'limits':{'cpu':'1','memory':'64Mi'}}");
    struct agent_settings settings = { "image",     "Always", resources, 1 << 26,
                                       "https://c", NULL,     "CA" };
    struct namespace_facts facts = { "ml", .image_blocked = blocked };
    snprintf(facts.pod_security, sizeof facts.pod_security, "%s", level);
    json_auto_t *request =
        json_pack("{ss s{ss} so}", "operation", "CREATE", "kind", "kind", "Pod", "object", pod);
    return admission_decide(request, &facts, &settings);
}

static void a_sidecar_is_added_only_where_it_is_needed_and_sure_to_be_admitted(void **state)
{
    (void)state;
    static const struct {
        const char *annotations, *changes, *level;
        bool blocked, injected;
        const char *warning;
    } cases[] = {
        { CPU, NULL, "privileged", false, true },
        { CPU, "{'spec':{'restartPolicy':'Always'}}", "privileged", false, false },
        { CPU ",'podprof.dev/delay':'10m'", NULL, "privileged", false, false },
        { CPU ",'podprof.dev/inject':'sidecar'", "{'spec':{'restartPolicy':'Always'}}",
          "privileged", false, true },
        { CPU, NULL, "baseline", false, false, "baseline" },
        { CPU, NULL, "", false, false, "not known" },
        { CPU, NULL, "privileged", true, false, "could not be pulled" },
        { CPU, "{'spec':{'hostPID':true}}", "privileged", false, false, "hostPID" },
        { CPU, "{'spec':{'shareProcessNamespace':false}}", "privileged", false, false,
          "shareProcessNamespace" },
        { CPU, "{'spec':{'volumes':[{'name':'podprof-shared'}]}}", "privileged", false, false,
          "already uses" },
        { CPU ",'podprof.dev/frequency':'9\\n9'", NULL, "privileged", false, false, "\"9 9\"" },
        { CPU ",'podprof.dev/durration':'1s'", NULL, "privileged", false, true,
          "did you mean podprof.dev/duration" },
        { "'podprof.dev/duration':'1s'", NULL, "privileged", false, false, "no effect without" },
        { "'podprof.dev/profle':'cpu'", NULL, "privileged", false, false,
          "mean podprof.dev/profile" },
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        AUTO(admission_verdict_free)
        struct admission_verdict verdict = review(pod_with(cases[i].annotations, cases[i].changes),
                                                  cases[i].level, cases[i].blocked);
        const char *warning = json_string_value(json_array_get(verdict.warnings, 0));
        if ((json_array_size(verdict.patch) > 0) != cases[i].injected ||
            !warning != !cases[i].warning || (warning && !strstr(warning, cases[i].warning)))
            fail_msg("case %zu: %zu changes, and %s", i, json_array_size(verdict.patch), warning);
    }
}

static void the_embedded_order_names_the_gpu_container_and_escapes_expansion(void **state)
{
    (void)state;
    AUTO(admission_verdict_free)
    struct admission_verdict verdict =
        review(pod_with(CPU ",'podprof.dev/process':'a$(HOME)$'", NULL), "privileged", false);
    const json_t *sidecar = json_array_get(json_at(json_array_get(verdict.patch, 0), "value"), 0);
    const char *text =
        json_text_at(json_find(json_at(sidecar, "env"), "name", "PODPROF_ORDER"), "value");
    assert_null(strchr(text, '$'));
    json_auto_t *order = json_loads(text, 0, NULL);
    assert_string_equal(json_text_at(order, "process"), "a$(HOME)$");
    assert_string_equal(json_text_at(order, "container"), "train");
}

/* Returns the name of the Capture that was asked for, or "". */
static json_t *serve(json_t *pod, const char *changes)
{
    AUTO_REQUEST struct pod_request request = pod_request_read(amended(pod, changes));
    struct pod_plan plan = pod_plan(pod, &request);
    json_auto_t *capture = plan.capture;
    json_object_update_new(json_at(pod, "metadata", "annotations"), plan.annotations);
    return json_incref(json_at(capture, "metadata", "name"));
}

static void each_request_gives_one_capture_and_a_copied_pod_its_own(void **state)
{
    (void)state;
    json_auto_t *pod = pod_with(CPU, NULL);
    json_auto_t *first = serve(pod, NULL);
    assert_non_null(first);
    assert_null(serve(pod, NULL));
    assert_null(serve(pod, "{'metadata':{'annotations':{'podprof.dev/duration':'1m'}}}"));
    json_auto_t *second = serve(pod, "{'metadata':{'annotations':{'podprof.dev/trigger':'2'}}}");
    json_auto_t *copy = serve(pod, "{'metadata':{'uid':'another'}}");
    assert_true(second && copy && !json_equal(first, second) && !json_equal(first, copy));
}

static void a_ticket_is_good_only_unchanged_for_its_purpose_and_key(void **state)
{
    (void)state;
    json_auto_t *pod = pod_with("", NULL);
    struct ticket ticket = ticket_for(pod, "agent", 5);
    AUTO_FREE char *sealed = ticket_seal(&ticket, TICKET_NONCE, "key");
    struct ticket opened;
    struct error err;
    assert_int_equal(ticket_open(sealed, TICKET_NONCE, "key", &opened, &err), 0);
    assert_string_equal(opened.pod_uid, "u");
    assert_int_equal(ticket_open(sealed, TICKET_SESSION, "key", &opened, &err), -1);
    assert_int_equal(ticket_open(sealed, TICKET_NONCE, "other", &opened, &err), -1);
    assert_int_equal(ticket_open(NULL, TICKET_NONCE, "key", &opened, &err), -1);
    for (char *at = sealed; *at; at++) {
        *at ^= 1;
        assert_int_equal(ticket_open(sealed, TICKET_NONCE, "key", &opened, &err), -1);
        *at ^= 1;
    }
}

static void a_certificate_is_due_after_two_thirds_and_outlasts_its_authoritys_renewal(void **state)
{
    (void)state;
    AUTO(key_pair_free) struct key_pair authority = { 0 };
    AUTO(key_pair_free) struct key_pair renewed = { 0 };
    AUTO(key_pair_free) struct key_pair stranger = { 0 };
    AUTO(key_pair_free) struct key_pair serving = { 0 };
    int64_t now_ms = clock_wall_ms();
    struct error err;
    assert_int_equal(certificate_make_authority(NULL, now_ms, &authority, &err), 0);
    assert_int_equal(certificate_make_authority(authority.key, now_ms, &renewed, &err), 0);
    assert_int_equal(certificate_make_authority(NULL, now_ms, &stranger, &err), 0);
    assert_int_equal(certificate_issue(&renewed, "a.svc", now_ms, 90 * DAY_MS, &serving, &err), 0);
    assert_in_range(certificate_renewal_time(&serving, &authority, "a.svc", 90 * DAY_MS) - now_ms,
                    59 * DAY_MS, 61 * DAY_MS);
    assert_int_equal(certificate_renewal_time(&serving, &authority, "b.svc", 90 * DAY_MS), 0);
    assert_int_equal(certificate_renewal_time(&serving, &stranger, "a.svc", 90 * DAY_MS), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(annotations_mean_what_people_type),
        cmocka_unit_test(a_sidecar_is_added_only_where_it_is_needed_and_sure_to_be_admitted),
        cmocka_unit_test(the_embedded_order_names_the_gpu_container_and_escapes_expansion),
        cmocka_unit_test(each_request_gives_one_capture_and_a_copied_pod_its_own),
        cmocka_unit_test(a_ticket_is_good_only_unchanged_for_its_purpose_and_key),
        cmocka_unit_test(a_certificate_is_due_after_two_thirds_and_outlasts_its_authoritys_renewal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
