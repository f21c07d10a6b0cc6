#include "controller/queues.h"

#include "controller/controller.h"
#include "conversion/packer.h"

#define SYNC_RECHECK_MS 100
/* Whoever has a slot keeps a thread. The rest serve those that wait, and follow Jobs. */
#define CONVERSION_THREADS (REPORT_SLOTS + DUMP_SLOTS + 2)

static const struct queue_row {
    const char *name;
    size_t field;
    unsigned threads;
    int (*work)(void *context, const char *key, struct error *err);
} rows[] = {
    { "maintenance", offsetof(struct controller, maintenance), 2, maintenance_run },
    { "pods", offsetof(struct controller, pods), 6, pod_reconcile },
    { "owners", offsetof(struct controller, owners), 1, owners_reconcile },
    { "captures", offsetof(struct controller, captures), 4, capture_reconcile },
    { "ended_watches", offsetof(struct controller, ended_watches), 2, ended_watch_finish },
    { "sets", offsetof(struct controller, sets), 2, set_reconcile },
    { "schedules", offsetof(struct controller, schedules), 1, schedule_reconcile },
    { "incidents", offsetof(struct controller, incidents), 2, incident_reconcile },
    { "conversions", offsetof(struct controller, conversions), CONVERSION_THREADS, conversion_run },
    { "merges", offsetof(struct controller, merges), CONVERSION_THREADS, merge_run },
    { "pushes", offsetof(struct controller, pushes), 1, pyroscope_push },
    { "pruning", offsetof(struct controller, pruning), 1, prune_run },
};

struct queue_gate {
    struct controller *controller;
    const struct queue_row *row;
};

static struct work_queue **queue_of(struct controller *controller, const struct queue_row *row)
{
    return (struct work_queue **)(void *)((char *)controller + row->field);
}

/* A follower drops its keys, as it lists everything anew if it comes to lead. */
static int work_if_leading(void *context, const char *key, struct error *err)
{
    const struct queue_gate *gate = context;
    enum role role = atomic_load(&gate->controller->role);
    if (role == ROLE_LEADER || gate->row->work == maintenance_run)
        return gate->row->work(gate->controller, key, err);
    if (role == ROLE_CATCHING_UP)
        work_queue_add_after(*queue_of(gate->controller, gate->row), key, SYNC_RECHECK_MS);
    return 0;
}

void queues_start(struct controller *controller)
{
    controller->gates = xcalloc(ARRAY_LENGTH(rows), sizeof *controller->gates);
    for (size_t i = 0; i < ARRAY_LENGTH(rows); i++) {
        controller->gates[i] = (struct queue_gate){ controller, &rows[i] };
        struct work_queue_config config = { rows[i].name, rows[i].threads, work_if_leading,
                                            &controller->gates[i] };
        *queue_of(controller, &rows[i]) = work_queue_new(&config);
        work_queue_start(*queue_of(controller, &rows[i]));
    }
}

void queues_stop(struct controller *controller)
{
    for (size_t i = 0; i < ARRAY_LENGTH(rows); i++)
        work_queue_stop(*queue_of(controller, &rows[i]));
}

void queues_free(struct controller *controller)
{
    for (size_t i = 0; i < ARRAY_LENGTH(rows); i++)
        work_queue_free(*queue_of(controller, &rows[i]));
    free(controller->gates);
}

void queues_print_metrics(struct controller *controller, struct buffer *out)
{
    metrics_print_heading(out, "podprof_queue_depth", "gauge", "Keys that are due for work.");
    for (size_t i = 0; i < ARRAY_LENGTH(rows); i++)
        buffer_printf(out, "podprof_queue_depth{queue=\"%s\"} %zu\n", rows[i].name,
                      work_queue_depth(*queue_of(controller, &rows[i])));
    if (atomic_load(&controller->ready))
        buffer_printf(out, "podprof_queue_depth{queue=\"packing\"} %zu\n",
                      packer_depth(controller->collector.packer));
    metrics_print_heading(out, "podprof_conversions_waiting", "gauge",
                          "Captures and sets that wait their turn to be converted.");
    buffer_printf(out, "podprof_conversions_waiting %zu\n",
                  conversion_queue_waiting(controller->conversion_queue));
}
