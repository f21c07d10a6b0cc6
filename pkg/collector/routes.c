#include "collector/collector.h"

#include "api/protocol.h"
#include "base/memory.h"
#include "collector/chunks.h"
#include "collector/conversion.h"
#include "collector/handover_receiver.h"
#include "collector/orders.h"
#include "collector/progress.h"
#include "collector/request.h"
#include "collector/session.h"
#include "collector/upload.h"
#include "profile/chunk.h"

/* The largest is a service account's token, of which an agent reads 16 KiB. */
#define MAX_JSON_BYTES (20 << 10)
#define MAX_MANIFEST_BYTES (2 << 20)

static void admit_agent(struct http_exchange *exchange, void *context)
{
    const struct collector *collector = context;
    struct ticket session;
    struct error err;
    if (request_ticket(collector, exchange, TICKET_SESSION, &session, &err) < 0 ||
        guard_admit_agent(collector->guard, exchange, &session, &err) < 0)
        respond_failure(exchange, &err);
}

/* Only for a body that waits in memory for the store. One that goes to disk takes admit_agent, so
 * that uploads which hang with the store do not keep it out. */
static void admit_store_upload(struct http_exchange *exchange, void *context)
{
    const struct collector *collector = context;
    struct ticket session;
    struct error err;
    if (request_ticket(collector, exchange, TICKET_SESSION, &session, &err) < 0 ||
        guard_admit_agent(collector->guard, exchange, &session, &err) < 0 ||
        guard_hold_memory(collector->guard, exchange, &session, &err) < 0)
        respond_failure(exchange, &err);
}

/* One second must get through while other uploads hang with the store. A backlog can wait. */
static void admit_chunks(struct http_exchange *exchange, void *context)
{
    if (http_exchange_expected_size(exchange) > MAX_JSON_BYTES)
        admit_store_upload(exchange, context);
    else
        admit_agent(exchange, context);
}

static void admit_job(struct http_exchange *exchange, void *context)
{
    const struct collector *collector = context;
    struct ticket ticket;
    struct error err;
    if (request_ticket(collector, exchange, TICKET_CONVERSION, &ticket, &err) < 0) {
        respond_failure(exchange, &err);
    } else if (guard_admit_job(collector->guard, exchange, &ticket, &err) < 0) {
        /* A Job gives up on any status below 500. */
        as_transient(&err);
        respond_failure(exchange, &err);
    }
}

/* A body may be held back until its Capture has ended, so these two look again. If they cannot
 * tell, an agent's data is kept, and a file that may replace one of a report's is not. */
static void finish_raw_file(struct http_exchange *exchange, void *context)
{
    struct ticket session;
    json_auto_t *capture = NULL;
    struct error err;
    if (request_ticket(context, exchange, TICKET_SESSION, &session, &err) == 0 &&
        order_find(context, &session, http_exchange_wildcard(exchange, 0), &capture, &err) < 0 &&
        err.kind == ERROR_NOT_FOUND)
        respond_failure(exchange, &err);
    else
        upload_finish(exchange, context);
}

static void finish_report_file(struct http_exchange *exchange, void *context)
{
    json_auto_t *capture = NULL;
    struct error err;
    if (conversion_find(context, exchange, &capture, &err) < 0)
        respond_failure(exchange, &err);
    else
        upload_finish(exchange, context);
}

const struct http_route collector_routes[] = {
    { "POST", ROUTE_SESSION, MAX_JSON_BYTES, .handle = session_open },
    { "POST", ROUTE_ORDERS, MAX_JSON_BYTES, .handle = orders_serve, .admit = admit_agent },
    { "POST", ROUTE_CAPTURES "*" ROUTE_PROGRESS, MAX_JSON_BYTES, .handle = progress_record,
      .admit = admit_agent },
    { "PUT", ROUTE_CAPTURES "*" ROUTE_RECORDING, CHUNK_MAX_SIZE, .handle = chunks_receive,
      .admit = admit_chunks },
    /* The Capture's quota is the limit here. */
    { "PUT", ROUTE_CAPTURES "*/segments/*", INT64_MAX, upload_begin_segment, upload_add,
      finish_raw_file, admit_store_upload },
    { "PUT", ROUTE_CAPTURES "*/files/*", INT64_MAX, upload_begin_file, upload_add, finish_raw_file,
      admit_store_upload },
    { "PUT", ROUTE_CAPTURES "*" ROUTE_COPIES "/segments/*", INT64_MAX, upload_begin_segment_copy,
      upload_add, finish_raw_file, admit_agent },
    { "PUT", ROUTE_CAPTURES "*" ROUTE_COPIES "/files/*", INT64_MAX, upload_begin_file_copy,
      upload_add, finish_raw_file, admit_agent },
    { "GET", ROUTE_JOB_RAW, 0, .handle = conversion_list, .admit = admit_job },
    { "GET", ROUTE_JOB_RAW "/*", 0, .handle = conversion_download, .admit = admit_job },
    { "PUT", ROUTE_JOB_REPORT "/*", INT64_MAX, upload_begin_report_file, upload_add,
      finish_report_file, admit_job },
    { "POST", ROUTE_JOB_REPORT, MAX_MANIFEST_BYTES, .handle = conversion_finish,
      .admit = admit_job },
    /* The spool's size is the limit here. */
    { "PUT", ROUTE_SPOOL, INT64_MAX, handover_begin, handover_add, handover_finish },
};
const size_t collector_route_count = ARRAY_LENGTH(collector_routes);
