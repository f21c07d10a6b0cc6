#include "controller/controller.h"

#include "collector/spool.h"
#include "controller/incident/index.h"
#include "controller/queues.h"

#include <string.h>

static void respond_text(struct http_exchange *exchange, int status, const char *text)
{
    http_respond(exchange, status, "text/plain; version=0.0.4", text, strlen(text));
}

static void serve_liveness(struct http_exchange *exchange, void *context)
{
    (void)context;
    respond_text(exchange, 200, "ok\n");
}

static void serve_readiness(struct http_exchange *exchange, void *context)
{
    struct controller *controller = context;
    if (atomic_load(&controller->ready))
        respond_text(exchange, 200, "ok\n");
    else
        respond_text(exchange, 503, "starting or stopping; see the log\n");
}

static void print_gauge(struct buffer *out, const char *name, const char *help, size_t value)
{
    metrics_print_heading(out, name, "gauge", help);
    buffer_printf(out, "%s %zu\n", name, value);
}

static void serve_metrics(struct http_exchange *exchange, void *context)
{
    struct controller *controller = context;
    AUTO_BUFFER struct buffer text = { 0 };
    metrics_print(controller->metrics, &text);
    queues_print_metrics(controller, &text);
    job_index_print_metrics(controller->jobs, &text);
    json_auto_t *holders = budgets_holders(controller->budgets);
    print_gauge(&text, "podprof_leader", "1 on the replica that reconciles.",
                atomic_load(&controller->role) == ROLE_LEADER);
    print_gauge(&text, "podprof_budget_used", "Captures that count against the budgets.",
                json_array_size(holders));
    print_gauge(&text, "podprof_budget_waiting", "Captures and sets that wait for a budget.",
                budgets_waiting(controller->budgets));
    json_auto_t *watches = budgets_holders(controller->watch_budgets);
    print_gauge(&text, "podprof_watch_budget_used", "Watches that count against their budgets.",
                json_array_size(watches));
    print_gauge(&text, "podprof_watch_budget_waiting", "Watches that wait for a budget.",
                budgets_waiting(controller->watch_budgets));
    if (atomic_load(&controller->ready))
        print_gauge(&text, "podprof_spool_bytes", "Raw data that waits here for the store.",
                    (size_t)spool_bytes(controller->collector.spool));
    respond_text(exchange, 200, buffer_text(&text));
}

const struct http_route health_routes[3] = {
    { "GET", "/healthz", 0, .handle = serve_liveness },
    { "GET", "/readyz", 0, .handle = serve_readiness },
    { "GET", "/metrics", 0, .handle = serve_metrics },
};
