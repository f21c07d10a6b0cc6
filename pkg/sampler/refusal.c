#include "sampler/refusal.h"

#include "base/file.h"
#include "base/text.h"
#include "diagnose/finding.h"

#include <inttypes.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/resource.h>

/* The highest level at which a process may sample its own user's code. */
enum {
    USABLE_PARANOID_LEVEL = 2,
};

static uint64_t status_number(const struct buffer *status, const char *label, int base)
{
    const char *line = strstr(buffer_text(status), label);
    return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

struct refusal_facts refusal_observe(const struct perf_failure *failure, bool in_pod)
{
    AUTO_BUFFER struct buffer level = { 0 };
    AUTO_BUFFER struct buffer status = { 0 };
    struct error ignored;
    struct rlimit locked = { 0 };
    file_read("/proc/sys/kernel/perf_event_paranoid", 32, &level, &ignored);
    proc_read(getpid(), "status", &status);
    getrlimit(RLIMIT_MEMLOCK, &locked);
    return (struct refusal_facts){
        .failure = *failure,
        .in_pod = in_pod,
        .paranoid_level = (int)strtol(buffer_text(&level), NULL, 10),
        .has_seccomp_filter = status_number(&status, "\nSeccomp:", 10) == SECCOMP_MODE_FILTER,
        .capabilities = status_number(&status, "\nCapEff:", 16),
        .locked_limit_bytes = locked.rlim_cur,
    };
}

static bool has(const struct refusal_facts *facts, unsigned capability)
{
    return facts->capabilities >> capability & 1;
}

/* The rules' remedies are for a pod. */
static json_t *with_local_remedy(const struct refusal_facts *facts, json_t *finding,
                                 const char *remedy)
{
    if (!facts->in_pod)
        json_object_set_new(finding, "remedy", json_string(remedy));
    return finding;
}

static json_t *explain_permission(const struct refusal_facts *facts, json_t *findings)
{
    const char *reason = strerror(facts->failure.code);
    if (facts->failure.code == EPERM && facts->has_seccomp_filter && !facts->failure.is_target)
        return with_local_remedy(
            facts,
            findings_add(findings, "PerfBlockedBySeccomp",
                         "A seccomp filter refused perf_event_open (%s).", reason),
            "Start the container with the PERFMON capability (docker run --cap-add PERFMON), or "
            "with a seccomp profile that allows perf_event_open.");
    if (facts->paranoid_level > USABLE_PARANOID_LEVEL && !facts->failure.is_target)
        return with_local_remedy(
            facts,
            findings_add(findings, "ParanoidTooHigh",
                         "perf_event_open was refused (%s): kernel.perf_event_paranoid is %d.",
                         reason, facts->paranoid_level),
            "Run `sudo sysctl kernel.perf_event_paranoid=2`, or run podprof as root.");
    return with_local_remedy(
        facts,
        findings_add(findings, "CapabilityMissing",
                     "perf_event_open%s was refused (%s). The sampler runs as UID %u %s PERFMON "
                     "and %s SYS_PTRACE; kernel.perf_event_paranoid is %d.",
                     facts->failure.is_target ? " on the target" : "", reason, geteuid(),
                     has(facts, CAP_PERFMON) ? "with" : "without",
                     has(facts, CAP_SYS_PTRACE) ? "with" : "without", facts->paranoid_level),
        "Run podprof as root, or as the user of the process if that is not a setuid program.");
}

json_t *refusal_explain(const struct refusal_facts *facts, json_t *findings)
{
    int code = facts->failure.code;
    if (facts->failure.is_mmap)
        return with_local_remedy(
            facts,
            findings_add(findings, "LockedMemoryLimit",
                         "Even the smallest sample buffers were refused (%s): other profilers of "
                         "UID %u have used its share, and RLIMIT_MEMLOCK is %" PRIu64 " KiB.",
                         strerror(code), geteuid(), facts->locked_limit_bytes / 1024),
            "Raise `ulimit -l`, or run `sudo sysctl kernel.perf_event_mlock_kb=4096`.");
    if (code == EACCES || code == EPERM)
        return explain_permission(facts, findings);
    if (code == EMFILE || code == ENFILE || code == ENOMEM)
        return findings_add(findings, "SamplerOutOfResources", "perf_event_open failed: %s.",
                            strerror(code));
    return findings_add(findings, "PerfUnavailable", "perf_event_open failed: %s.%s",
                        strerror(code),
                        code == ENOSYS && facts->has_seccomp_filter
                            ? " A seccomp filter is active, and may be what hides the call."
                            : "");
}

/* The profile or context that the kernel's security module gives a process; "" if it has none. */
static char *security_label(pid_t pid)
{
    char label[256];
    if (!proc_read_thread_file(pid, pid, "attr/apparmor/current", label, sizeof label))
        proc_read_thread_file(pid, pid, "attr/current", label, sizeof label);
    return text_trimmed(label);
}

void refusal_explain_labels(pid_t pid, bool in_pod, json_t *findings)
{
    AUTO_CLOSE int root = proc_open_root(pid);
    if (root >= 0 || (errno != EACCES && errno != EPERM))
        return;
    /* Without SYS_PTRACE, another user or more capabilities would explain it as well. */
    struct refusal_facts facts = refusal_observe(&(struct perf_failure){ 0 }, in_pod);
    AUTO_FREE char *ours = security_label(getpid());
    AUTO_FREE char *theirs = security_label(pid);
    if (!has(&facts, CAP_SYS_PTRACE) || !*ours || !*theirs || text_equal(ours, theirs) ||
        text_equal(ours, "unconfined") || strstr(ours, "(complain)"))
        return;
    with_local_remedy(
        &facts,
        findings_add(findings, "AgentConfined",
                     "The target's files and memory were refused to the sampler, though it has "
                     "SYS_PTRACE, so frames have no names and Python is not seen. Its security "
                     "label is \"%s\", and the target's is \"%s\".",
                     ours, theirs),
        "Run podprof unconfined, or under the target's AppArmor profile or SELinux type.");
}
