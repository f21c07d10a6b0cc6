#include "profilers/nsys/inject.h"

#include "admission/agent_spec.h"
#include "admission/collisions.h"
#include "admission/container.h"
#include "api/node_facts.h"
#include "api/pod.h"
#include "api/protocol.h"
#include "base/memory.h"
#include "base/text.h"
#include "diagnose/finding.h"
#include "profilers/nsys/options.h"
#include "profilers/nsys/record_volume.h"

#include <inttypes.h>
#include <string.h>

#define HOOK_PATH AGENT_VOLUME_PATH "/" VOLUME_HOOK
#define LAUNCHER_PATH AGENT_VOLUME_PATH "/" VOLUME_LAUNCHER
#define LAUNCH_IF_STAGED "[ -x \"$0\" ] && exec \"$0\" -- \"$@\"; exec \"$@\""
#define MIN_VOLUME_BYTES (1 << 20)
#define MIN_JOB_BYTES (16 << 20)

static const struct grant {
    enum trace trace;
    const char *trace_name;
    const char *capability;
    const char *chart_value;
} grants[] = {
    /* nsys samples the CPU with perf events. */
    { TRACE_CPU, "cpu", "PERFMON", "perfmonNamespaces" },
    /* The driver keeps its counters to administrators. */
    { TRACE_GPU_METRICS, "gpu-metrics", "SYS_ADMIN", "sysAdminNamespaces" },
};

static const char *stager_name(void)
{
    return profiler_describe(PROFILER_NSYS)->launcher->sidecar;
}

static const json_t *chart_values(const struct agent_settings *settings)
{
    return settings->profiler_values[PROFILER_NSYS];
}

static int check_values(const json_t *nsys, struct error *err)
{
    if (text_is_empty(json_text_at(nsys, "image")))
        return 0;
    const json_t *conversion = json_at(nsys, "conversion");
    double base = quantity_value(json_at(conversion, "baseMemory"));
    if (quantity_value(json_at(nsys, "volumeSize")) < MIN_VOLUME_BYTES)
        return error_invalid(err, "nsys.volumeSize must be a size such as 8Gi");
    if (base < MIN_JOB_BYTES || base > quantity_value(json_at(conversion, "maxMemory")))
        return error_invalid(err, "nsys.conversion.baseMemory must be from 16Mi to maxMemory");
    if (json_integer_at(conversion, "parallelism") < 1)
        return error_invalid(err, "nsys.conversion.parallelism must be at least 1");
    return 0;
}

static bool refuses(const json_t *pod, const struct options *options,
                    const struct namespace_facts *facts, const struct agent_settings *settings,
                    json_t *findings)
{
    if (text_is_empty(json_text_at(chart_values(settings), "image"))) {
        findings_add(findings, "NsysImageUnavailable", "the chart's nsys.image is not set");
        return true;
    }
    const char *reason = injector_obstacle(pod, options, facts);
    if (!reason && collides_with_container(pod, stager_name()))
        reason = INJECTOR_COLLISION;
    if (reason)
        findings_add(findings, "NsysUnavailable", "the pod cannot get the launcher, as %s", reason);
    return reason != NULL;
}

static bool has_text(const json_t *list, const char *text)
{
    size_t index;
    json_t *item;
    json_array_foreach(list, index, item)
        if (text_equal(json_string_value(item), text))
            return true;
    return false;
}

static uint64_t launcher_bytes(const struct agent_settings *settings)
{
    return (uint64_t)quantity_value(json_at(chart_values(settings), "volumeSize"));
}

static void share_volume(json_t *container, const struct options *options,
                         const struct agent_settings *settings)
{
    container_add_variable(container, LAUNCH_ENV_ORDER, agent_spec_order_variable(options));
    container_add_variable(container, LAUNCH_ENV_LIMIT,
                           json_textf("%" PRIu64, launcher_bytes(settings)));
    container_mount_shared_volume(container);
}

/* A sidecar with no command, as the agent is, so that a pause image can stand in for it. An
 * ordinary init container that failed would take a pod that is never restarted with it. */
static json_t *stager_like(const json_t *agent, const struct options *options,
                           const struct agent_settings *settings)
{
    json_t *stager =
        json_pack("{ss sO ss ss sO sO ss}", "name", stager_name(), "image",
                  json_at(chart_values(settings), "image"), "imagePullPolicy",
                  settings->pull_policy, "restartPolicy", "Always", "securityContext",
                  json_at(agent, "securityContext"), "resources", json_at(agent, "resources"),
                  "terminationMessagePolicy", "FallbackToLogsOnError");
    share_volume(stager, options, settings);
    container_add_variable(stager, LAUNCH_ENV_SIDECAR, json_string("true"));
    /* As for the agent, a mount here keeps the pod's API token out. */
    json_array_append(json_at(stager, "volumeMounts"),
                      json_find(json_at(agent, "volumeMounts"), "name", AGENT_IDENTITY_VOLUME));
    return stager;
}

/* A command cannot be changed later, so it must work even if the launcher is never staged. */
static void put_launcher_first(json_t *container)
{
    json_t *command = json_at(container, "command");
    const char *program = json_string_value(json_array_get(command, 0));
    if (program && text_equal(basename(program), "sh")) {
        /* It may be busybox's static one, which no hook can enter. */
        json_t *guarded = json_pack("[ssss]", program, "-c", LAUNCH_IF_STAGED, LAUNCHER_PATH);
        json_array_extend(guarded, command);
        json_object_set_new(container, "command", guarded);
    } else {
        container_load_library(container, HOOK_PATH);
    }
}

static void grant(struct injection *spec, const struct grant *row,
                  const struct namespace_facts *facts, const struct agent_settings *settings)
{
    const json_t *security = json_at(spec->workload, "securityContext");
    const json_t *allowed = json_at(chart_values(settings), row->chart_value);
    if (json_true_at(security, "privileged") ||
        has_text(json_at(security, "capabilities", "add"), row->capability))
        return;
    if (text_equal(facts->pod_security, "privileged") && !facts->creation.refusals &&
        namespace_is_listed(allowed, facts->name)) {
        json_t *context = container_member(spec->workload, "securityContext", json_object());
        json_t *capabilities = container_member(context, "capabilities", json_object());
        json_array_append_new(container_member(capabilities, "add", json_array()),
                              json_string(row->capability));
        return;
    }
    json_array_append_new(spec->warnings,
                          json_textf(ANNOTATION_PREFIX "trace: %s may need %s, which is added only "
                                                       "in privileged namespaces that the chart's "
                                                       "nsys.%s lists",
                                     row->trace_name, row->capability, row->chart_value));
}

/* After a refusal of its owner's last pod, the workload gains no capability. */
static struct injection inject(const json_t *pod, const struct options *options, json_t *resources,
                               const struct namespace_facts *facts,
                               const struct agent_settings *settings)
{
    /* This agent only reads files of the shared volume. */
    json_t *agent = agent_spec_sidecar(pod, options, resources, facts, settings);

    /* A full volume gets the pod evicted, so it holds the launcher's limit and the agent's. */
    struct agent_settings enlarged = *settings;
    enlarged.volume_bytes += launcher_bytes(settings);
    struct injection spec = {
        .init_containers = json_pack("[oo]", stager_like(agent, options, settings), agent),
        .volumes = agent_spec_volumes(&enlarged),
        .warnings = json_array(),
    };

    injection_copy_workload(&spec, pod, options->container);
    share_volume(spec.workload, options, settings);
    put_launcher_first(spec.workload);
    for (size_t i = 0; i < ARRAY_LENGTH(grants); i++)
        if (nsys_options(options)->traces & grants[i].trace)
            grant(&spec, &grants[i], facts, settings);
    return spec;
}

static bool samples_cpu(const struct options *options)
{
    return nsys_options(options)->traces & TRACE_CPU;
}

const struct injector nsys_injector = {
    .check_values = check_values,
    .refuses = refuses,
    .inject = inject,
    .sidecars = 2,
    .tries = 2, /* with the workload's capabilities, and without */
    .uses_perf = samples_cpu,
};
