/* Hang, in one process and its children: the loop stays at one wait, and nothing works on. */
#include "causes/rules.h"

#include "base/buffer.h"
#include "causes/standstill.h"

#include <math.h>

/* A wait with a timeout, such as a DataLoader's, wakes to wait again. */
#define MOST_WAKES_PER_SECOND 1.0

#define DELEGATING_STATES (BIT(STATE_QUEUE) | BIT(STATE_RESULT) | BIT(STATE_CHILD))
#define SERVER_ROLES (BIT(ROLE_EVENT_LOOP) | BIT(ROLE_HANDLER))

struct stuck {
    uint32_t thread;
    struct standstill still;
    const struct site *site; /* NULL if there is none */
};

/* The rest of the job, while the loop stands still. */
struct others {
    bool work, move, serve;
    struct stuck stuck;
};

/* How much a stuck thread says: many wait for an event or a queue all their lives. */
static int interest(const struct stuck *stuck)
{
    if (!stuck->site)
        return -1;
    enum state state = stuck->site->state;
    return state == STATE_LOCK                            ? 4
           : stuck->site->role == ROLE_LOADER_WORKER      ? 3
           : state == STATE_SOCKET || state == STATE_FILE ? 2
                                                          : state == STATE_SLEEP;
}

static struct stuck find_stuck(const struct inquiry *inquiry, uint32_t thread)
{
    struct standstill still = standstill_find(inquiry->of, thread, inquiry->exit);
    const struct site *site = still.is_seen ? observations_site(inquiry->of, still.site) : NULL;
    double least_s = fmax(standstill_least_seconds(inquiry->of->seconds), 2 * still.earlier_s);
    if (!site || !still.is_certain || !site->path || site->state == STATE_IDLE ||
        site->state == STATE_STOPPED)
        return (struct stuck){ 0 };
    bool polls = site->activity == ACTIVITY_LOADING && site->flags & SITE_WAITING &&
                 BIT(site->state) & DELEGATING_STATES &&
                 still.seconds >= standstill_least_seconds(inquiry->of->seconds) &&
                 still.wakes <= MOST_WAKES_PER_SECOND * still.seconds;
    return (struct stuck){ thread, still, still.stuck_s >= least_s || polls ? site : NULL };
}

static bool is_woken(const struct observations *of, uint32_t thread, const struct standstill *still)
{
    /* In the first interval it may be on its way there. */
    for (uint32_t i = still->from + 1; i < still->until; i++)
        if (observations_reading(of, thread, METRIC_TIME_SLICES, i) > 0)
            return true;
    return false;
}

static struct others look_at_others(const struct inquiry *inquiry, const struct stuck *loop)
{
    const struct observations *of = inquiry->of;
    struct others others = { 0 };
    struct filter then = { .from = loop->still.from, .until = loop->still.until };
    for (uint32_t id = 0; id < of->thread_count && !others.work; id++) {
        struct selection all = selection_of_thread(of, id);
        AUTO_SELECTION struct selection own = selection_where(&all, then);
        uint32_t pid = of->threads[id].pid, loop_pid = of->threads[loop->thread].pid;
        bool is_below = observations_descends(of, pid, loop_pid);
        if (id == loop->thread || own.count == 0 ||
            (inquiry->is_of_one_rank && pid != loop_pid && !is_below))
            continue;
        others.work = standstill_sees_work(of, &loop->still, id);
        others.serve |=
            selection_seconds(&own, FILTER(.roles = SERVER_ROLES)) > 0 ||
            selection_seconds(&own, FILTER(.states = BIT(STATE_IDLE), .in_own_code = true)) > 0;
        bool is_own = selection_seconds(&own, FILTER(.in_own_code = true)) > 0;
        bool is_command = selection_seconds(&own, FILTER(.with = SITE_PYTHON)) == 0 &&
                          of->threads[id].tid == pid && is_below;
        others.move |= (is_own || is_command) && is_woken(of, id, &loop->still);
        struct stuck stuck = is_own ? find_stuck(inquiry, id) : (struct stuck){ 0 };
        if (interest(&stuck) > interest(&others.stuck))
            others.stuck = stuck;
    }
    return others;
}

static bool hangs(const struct stuck *loop, const struct others *others)
{
    enum state state = loop->site->state;
    bool has_deadlock = others->stuck.site && others->stuck.site->state == STATE_LOCK;
    if (others->work)
        return false;
    if (state == STATE_LOCK || state == STATE_GIL || site_awaits_ranks(loop->site))
        return true;
    /* A server may wait for anything, for any time. But its event loop must not. */
    if (loop->site->role != ROLE_EVENT_LOOP && !loop->site->activity && !has_deadlock &&
        (others->serve || loop->site->role == ROLE_HANDLER))
        return false;
    if (BIT(state) & DELEGATING_STATES && !has_deadlock &&
        (others->move || (loop->still.wakes > 0 && !others->stuck.site && !loop->still.stuck_s)))
        return false;
    /* A sleep or a command ends by itself. It is a hang only if the loop did move before. */
    return loop->still.from > 0 || (state != STATE_SLEEP && state != STATE_CHILD);
}

static struct blame blame_of(const struct observations *of, const struct stuck *stuck)
{
    const struct path *path = places_path(&of->places, stuck->site->path);
    return (struct blame){ of, path->function, path->line, .thread = stuck->thread };
}

static void append_place(struct buffer *text, const struct observations *of,
                         const struct stuck *stuck, uint32_t pid)
{
    struct blame blame = blame_of(of, stuck);
    AUTO_FREE char *title = thread_title(of, stuck->thread, pid), *place = blame_place(&blame);
    const struct site *site = stuck->site;
    buffer_printf(text, "%s %s in %s", title,
                  site->collective                      ? "waits for other ranks"
                  : site->activity == ACTIVITY_GPU_SYNC ? "waits for the GPU"
                  : site->activity == ACTIVITY_LOADING && BIT(site->state) & DELEGATING_STATES
                      ? "waits for its loader"
                      : state_verb(site->state),
                  place);
}

void judge_hang(struct inquiry *inquiry)
{
    const struct observations *of = inquiry->of;
    if (exit_is_success(inquiry->exit) || json_find(inquiry->causes, "code", "Hang") ||
        json_find(inquiry->causes, "code", "CollectiveMismatch") ||
        json_find(inquiry->causes, "code", "Straggler"))
        return;
    struct stuck loop = { 0 };
    for (size_t i = 0; i < inquiry->loop.count; i++) {
        struct stuck stuck = find_stuck(inquiry, inquiry->loop.threads[i]);
        loop = interest(&stuck) > interest(&loop) ? stuck : loop;
    }
    if (!loop.site)
        return;
    struct others others = look_at_others(inquiry, &loop);
    for (size_t i = 0; i < inquiry->loop.count; i++)
        others.work |= inquiry->loop.threads[i] != loop.thread &&
                       is_woken(of, inquiry->loop.threads[i], &loop.still);
    if (!hangs(&loop, &others))
        return;

    enum state state = loop.site->state;
    bool delegates =
        BIT(state) & DELEGATING_STATES && others.stuck.site && interest(&others.stuck) > 0;
    bool is_deadlock = state == STATE_LOCK && others.stuck.site;
    double seconds = loop.still.stuck_s >= standstill_least_seconds(of->seconds)
                         ? loop.still.stuck_s
                         : loop.still.seconds;
    uint32_t pid = of->threads[loop.thread].pid;
    AUTO_BUFFER struct buffer text = { 0 };
    append_place(&text, of, &loop, pid);
    if (delegates || is_deadlock) {
        buffer_append_text(&text, ", and ");
        append_place(&text, of, &others.stuck, pid);
    }
    const struct stuck *blamed = delegates ? &others.stuck : &loop;
    struct blame blame = blame_of(of, blamed);
    json_t *cause = cause_add(
        inquiry->causes, "Hang", seconds / of->seconds, &blame,
        is_deadlock && others.stuck.site->state == STATE_LOCK
            ? "That looks like a deadlock: take the locks in the same order everywhere."
        : loop.site->collective ? "Capture all ranks, to see which one it waits for."
                                : "Find why that wait does not end, and give it a timeout.",
        "The job has not moved for %.0f s: %s.", seconds, text.data);
    cause_set_thread(cause, of, blamed->thread);
}
