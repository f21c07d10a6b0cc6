#include "collector/upload.h"

#include "api/capture.h"
#include "api/protocol.h"
#include "api/watch.h"
#include "base/digest.h"
#include "base/text.h"
#include "collector/conversion.h"
#include "collector/namespace_quota.h"
#include "collector/orders.h"
#include "collector/recording_status.h"
#include "collector/request.h"
#include "collector/session.h"
#include "collector/spool.h"
#include "conversion/manifest.h"
#include "conversion/packer.h"
#include "conversion/slices_table.h"
#include "profile/segment.h"
#include "report/report.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

/* A month at one a second. */
#define MAX_SEGMENT_NUMBER 2700000
/* What an object costs a store however small it is, so that the quota also bounds their number. */
#define MIN_CHARGE_BYTES 4096
/* The raw data and a report, which a Job that is retried may send more than once. */
#define QUOTAS_WITH_REPORT 8

enum upload_kind {
    UPLOAD_RAW,    /* from an agent to the store */
    UPLOAD_COPY,   /* from an agent to the spool */
    UPLOAD_REPORT, /* from a conversion Job to the store */
};

struct upload {
    enum upload_kind kind;
    const struct collector *collector;
    json_t *capture;
    struct store_writer *writer;
    struct digest_stream *checksum;
    int64_t reserved_bytes; /* of the quota; given back unless the segment is stored */
    char *name;
    uint64_t size;
    bool owes_spool; /* for room that holds no file yet */
};

/* Copies have a quota of their own, as the same files come the ordinary way too. */
static int64_t charge(const struct upload *upload, int64_t bytes)
{
    return capture_cache_note_traffic(
        upload->collector->cache, upload->capture,
        upload->kind == UPLOAD_COPY ? TRAFFIC_COPIED : TRAFFIC_ADMITTED, bytes);
}

static void upload_free(void *state)
{
    struct upload *upload = state;
    if (upload->capture)
        charge(upload, -upload->reserved_bytes);
    store_writer_free(upload->writer);
    if (upload->owes_spool)
        spool_release(upload->collector->spool,
                      json_text_at(upload->capture, "metadata", "namespace"), upload->size);
    digest_stream_free(upload->checksum);
    json_decref(upload->capture);
    free(upload->name);
    free(upload);
}

static void publish_problem(const struct upload *upload, struct status_part field,
                            const char *problem)
{
    if (upload->kind == UPLOAD_RAW)
        recording_status_problem(upload->collector, upload->capture, field, problem);
}

static void respond_stored(struct http_exchange *exchange, const struct upload *upload)
{
    publish_problem(upload, STATUS_PART(recording.store_error), NULL);
    json_auto_t *reply = json_object();
    if (upload->kind == UPLOAD_COPY)
        spool_keep(upload->collector->spool, upload->capture);
    if (upload->kind == UPLOAD_REPORT) {
        struct digest receipt =
            conversion_receipt(upload->collector, upload->capture, upload->name, upload->size,
                               http_exchange_header(exchange, HEADER_CHECKSUM));
        json_object_set_new(reply, "receipt", json_string(receipt.hex));
    }
    http_respond_json(exchange, 200, reply);
}

static void respond_store_failure(struct http_exchange *exchange, const struct upload *upload,
                                  const struct error *err)
{
    /* The agent missed our answer and sent it again. */
    if (err->kind == ERROR_EXISTS) {
        respond_stored(exchange, upload);
        return;
    }
    publish_problem(upload, STATUS_PART(recording.store_error), err->message);
    if (upload->kind == UPLOAD_COPY)
        recording_status_problem(upload->collector, upload->capture,
                                 STATUS_PART(recording.spool_error), err->message);
    http_respond_error(exchange, 503, "the %s did not take the file",
                       upload->kind == UPLOAD_COPY ? "spool" : "store");
}

static int reserve_quota(struct upload *upload, uint64_t size, struct error *err)
{
    int64_t quota = upload->collector->capture_quota_bytes *
                    (upload->kind == UPLOAD_REPORT ? QUOTAS_WITH_REPORT : 1);
    upload->reserved_bytes = MAX((int64_t)MIN(size, (uint64_t)quota + 1), MIN_CHARGE_BYTES);
    if (charge(upload, upload->reserved_bytes) <= quota)
        return 0;
    error_format(err, ERROR_OVER_QUOTA, "the capture has reached its quota of %" PRId64 " bytes",
                 quota);
    publish_problem(upload, STATUS_PART(recording.quota_error), err->message);
    return -1;
}

/* A report is always stored, as its raw data is of little use without it. A copy does not wait for
 * the store to be measured, since it comes when the store is in trouble. */
static int check_namespace_quota(const struct upload *upload, struct error *err)
{
    if (upload->kind == UPLOAD_REPORT ||
        namespace_quota_check(upload->collector->namespace_quota,
                              json_text_at(upload->capture, "metadata", "namespace"), upload->size,
                              upload->kind == UPLOAD_RAW, err) == 0)
        return 0;
    publish_problem(upload, STATUS_PART(recording.namespace_quota_error), err->message);
    return -1;
}

static int find_order(struct upload *upload, const struct http_exchange *exchange,
                      struct error *err)
{
    struct ticket session;
    if (session_check(upload->collector, exchange, &session, err) < 0 ||
        order_find(upload->collector, &session, http_exchange_wildcard(exchange, 0),
                   &upload->capture, err) < 0)
        return -1;
    if (capture_is_watch(upload->capture))
        return error_invalid(err, "a watch has only its recording");
    recording_status_heartbeat(upload->collector, upload->capture);
    return 0;
}

/* Each of these three sets the upload's Capture and its name. */
static int admit_segment(struct upload *upload, const struct http_exchange *exchange,
                         struct error *err)
{
    uint64_t number = 0;
    if (find_order(upload, exchange, err) < 0)
        return -1;
    if (!text_to_unsigned(http_exchange_wildcard(exchange, 1), MAX_SEGMENT_NUMBER, &number))
        return error_invalid(err, "a segment's number is from 0 to %d", MAX_SEGMENT_NUMBER);
    upload->name = segment_file_name((uint32_t)number);
    return 0;
}

static int admit_file(struct upload *upload, const struct http_exchange *exchange,
                      struct error *err)
{
    const char *name = http_exchange_wildcard(exchange, 1);
    if (find_order(upload, exchange, err) < 0)
        return -1;
    const struct profiler_descriptor *profiler = capture_profiler(upload->capture);
    if (profiler->raw_form != RAW_SLICES)
        return error_invalid(err, "a %s capture has only segments", profiler->name);
    const struct slices_rules *rules = slices_rules_of(profiler, err);
    uint64_t size = 0;
    if (!text_to_unsigned(http_exchange_header(exchange, "Content-Length"), INT64_MAX, &size))
        size = UINT64_MAX;
    if (!rules || rules->admit_file(name, size, err) < 0) {
        err->kind = ERROR_INVALID;
        return -1;
    }
    upload->name = xstrdup(name);
    return 0;
}

static int admit_report_file(struct upload *upload, const struct http_exchange *exchange,
                             struct error *err)
{
    const char *name = http_exchange_wildcard(exchange, 0);
    if (conversion_find(upload->collector, exchange, &upload->capture, err) < 0)
        return -1;
    if (!manifest_allows_name(name))
        return error_invalid(err, "a report's file cannot have that name");
    upload->name = xstrdup(name);
    return 0;
}

static int read_headers(struct upload *upload, const struct http_exchange *exchange,
                        struct error *err)
{
    if (!text_to_unsigned(http_exchange_header(exchange, "Content-Length"), INT64_MAX,
                          &upload->size) ||
        !http_exchange_header(exchange, HEADER_CHECKSUM))
        return error_invalid(err, "an upload needs Content-Length and " HEADER_CHECKSUM);
    return 0;
}

static int open_writer(struct upload *upload, struct error *err)
{
    bool is_raw = upload->kind != UPLOAD_REPORT;
    AUTO_FREE char *folder = capture_folder(upload->capture);
    AUTO_FREE char *key =
        xasprintf("%s/%s%s", folder, is_raw ? REPORT_RAW_FOLDER "/" : "", upload->name);
    struct store_object object = { key, report_content_type(key), upload->size,
                                   .write_once = is_raw };
    if (upload->kind != UPLOAD_COPY)
        return store_writer_open(upload->collector->store, &object, &upload->writer, err);
    upload->owes_spool =
        spool_begin(upload->collector->spool, upload->capture, &object, &upload->writer, err) == 0;
    return upload->owes_spool ? 0 : -1;
}

static void begin(struct http_exchange *exchange, const struct collector *collector,
                  enum upload_kind kind,
                  int (*admit)(struct upload *, const struct http_exchange *, struct error *))
{
    struct upload *upload = xcalloc(1, sizeof *upload);
    upload->kind = kind;
    upload->collector = collector;
    http_exchange_attach(exchange, upload, upload_free);

    struct error err;
    if (admit(upload, exchange, &err) < 0 || read_headers(upload, exchange, &err) < 0 ||
        reserve_quota(upload, upload->size, &err) < 0 || check_namespace_quota(upload, &err) < 0) {
        respond_failure(exchange, &err);
        return;
    }
    upload->checksum = digest_stream_new();
    if (open_writer(upload, &err) < 0)
        respond_store_failure(exchange, upload, &err);
}

void upload_begin_segment(struct http_exchange *exchange, void *context)
{
    begin(exchange, context, UPLOAD_RAW, admit_segment);
}

void upload_begin_segment_copy(struct http_exchange *exchange, void *context)
{
    begin(exchange, context, UPLOAD_COPY, admit_segment);
}

void upload_begin_file(struct http_exchange *exchange, void *context)
{
    begin(exchange, context, UPLOAD_RAW, admit_file);
}

void upload_begin_file_copy(struct http_exchange *exchange, void *context)
{
    begin(exchange, context, UPLOAD_COPY, admit_file);
}

void upload_begin_report_file(struct http_exchange *exchange, void *context)
{
    begin(exchange, context, UPLOAD_REPORT, admit_report_file);
}

void upload_add(struct http_exchange *exchange, const char *bytes, size_t size)
{
    struct upload *upload = http_exchange_state(exchange);
    struct error err;
    digest_stream_add(upload->checksum, bytes, size);
    atomic_fetch_add(upload->collector->received_bytes, size);
    if (store_writer_write(upload->writer, bytes, size, &err) < 0)
        respond_store_failure(exchange, upload, &err);
}

/* During an upgrade the leader may still be of a release that would take a pack for a gap. Such a
 * leader stores no stage. */
static bool may_be_packed(const json_t *capture)
{
    struct status as_stored = { 0 };
    fields_read(status_fields, OF_CAPTURE, &as_stored, status_of(capture).stored);
    return as_stored.stage != STAGE_NEW && capture_profiler(capture)->raw_form == RAW_SEGMENTS;
}

static void settle(struct upload *upload)
{
    int64_t bytes = TAKE_VALUE(upload->reserved_bytes, 0);
    upload->owes_spool = false;
    if (upload->kind != UPLOAD_RAW)
        return;
    const struct collector *collector = upload->collector;
    recording_status_stored_bytes(
        collector, upload->capture,
        capture_cache_note_traffic(collector->cache, upload->capture, TRAFFIC_STORED, bytes));
    namespace_quota_note_stored(collector->namespace_quota,
                                json_text_at(upload->capture, "metadata", "namespace"),
                                upload->size);
    AUTO_FREE char *folder = capture_folder(upload->capture);
    uint32_t number = 0;
    if (segment_file_number(upload->name, &number) && may_be_packed(upload->capture))
        packer_note_segment(collector->packer, folder, number);
}

void upload_finish(struct http_exchange *exchange, void *context)
{
    (void)context;
    struct upload *upload = http_exchange_state(exchange);
    struct digest checksum = digest_stream_finish(upload->checksum);
    struct error err;
    if (!digest_matches(&checksum, http_exchange_header(exchange, HEADER_CHECKSUM))) {
        http_respond_error(exchange, 400, "the body does not match its " HEADER_CHECKSUM);
    } else if (store_writer_commit(upload->writer, &err) < 0) {
        respond_store_failure(exchange, upload, &err);
    } else {
        settle(upload);
        respond_stored(exchange, upload);
    }
}
