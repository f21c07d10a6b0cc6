#include "privilege/recording.h"

#include "api/protocol.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "privilege/capabilities.h"
#include "privilege/confine.h"

#include <linux/capability.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#define BIT(capability) (UINT64_C(1) << (capability))
/* PERFMON samples other users' processes and the kernel. SYS_PTRACE reads their memory and files.
 * SYS_ADMIN stands in for PERFMON where the kernel does not accept that. */
#define USUAL (BIT(CAP_PERFMON) | BIT(CAP_SYS_PTRACE))
#define NODE_PATIENCE_MS (10 * SECOND_MS)
#define RETRY_MS 20

/* Returns 0, or why perf refuses. */
static int try_perf(bool with_kernel)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .disabled = 1,
        .exclude_kernel = !with_kernel,
        .exclude_hv = 1,
    };
    AUTO_CLOSE int fd = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
    return fd < 0 ? errno : 0;
}

static int keep_needed_capabilities(struct error *err)
{
    uint64_t permitted = capabilities_permitted();
    /* It has none, or a root target's own, all of which it must hold to observe that target. */
    if (!(permitted & USUAL))
        return capabilities_use(permitted, permitted, err);
    /* SYS_NICE lets catchers displace the workload; the chart grants it only if asked to. */
    uint64_t needed = permitted & (USUAL | BIT(CAP_SYS_NICE));
    if (capabilities_use(needed, permitted, err) < 0)
        return -1;
    if (try_perf(true) != 0)
        needed |= permitted & BIT(CAP_SYS_ADMIN);
    return capabilities_use(needed, needed, err);
}

static void confine(enum confinement who)
{
    struct error err;
    if (confine_calls(who, &err) < 0)
        log_warning("recording unconfined", "error", err.message);
}

void privilege_enter_sampler(bool is_embedded_order, const struct cancel *stop)
{
    struct error err;
    if (keep_needed_capabilities(&err) < 0)
        log_warning("cannot choose capabilities", "error", err.message);
    confine(CONFINE_SAMPLER);
    if (!is_embedded_order || !getenv(AGENT_ENV_AWAITS_NODE))
        return;
    int64_t deadline_ms = clock_monotonic_ms() + NODE_PATIENCE_MS;
    while (clock_monotonic_ms() < deadline_ms && try_perf(false) == EACCES &&
           cancel_sleep(stop, RETRY_MS))
        continue;
}

void privilege_enter_relay(void)
{
    struct error err;
    if (capabilities_drop(&err) < 0)
        log_warning("cannot drop capabilities", "error", err.message);
    confine(CONFINE_RELAY);
}
