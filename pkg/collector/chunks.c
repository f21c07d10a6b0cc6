#include "collector/chunks.h"

#include "api/watch.h"
#include "base/clock.h"
#include "base/text.h"
#include "collector/open_packs.h"
#include "collector/orders.h"
#include "collector/request.h"
#include "collector/session.h"

#include <string.h>

/* The agent's poll for orders renews its session. Doing so here would ask the API server each
 * second until then. */
static int check_session(const struct collector *collector, const struct http_exchange *exchange,
                         struct ticket *session, struct error *err)
{
    if (request_ticket(collector, exchange, TICKET_SESSION, session, err) < 0)
        return -1;
    return clock_wall_ms() < session->expires_ms ? 0
                                                 : session_check(collector, exchange, session, err);
}

static int read_offer(const struct http_exchange *exchange, struct chunk_offer *offer,
                      struct error *err)
{
    *offer = (struct chunk_offer){
        .stream = http_exchange_query(exchange, "stream"),
        .is_urgent = text_equal(http_exchange_query(exchange, "flush"), "true"),
        .chunks = http_exchange_body(exchange),
    };
    if (text_is_empty(offer->stream) || strlen(offer->stream) >= STREAM_ID_SIZE ||
        !text_to_unsigned(http_exchange_query(exchange, "first"), UINT32_MAX, &offer->first) ||
        !text_to_unsigned(http_exchange_query(exchange, "kept"), offer->first, &offer->kept))
        return error_invalid(err,
                             "the query needs a stream of under %d characters, and the numbers "
                             "kept and first, in that order of size",
                             STREAM_ID_SIZE);
    return 0;
}

static int receive(const struct collector *collector, const struct http_exchange *exchange,
                   struct chunk_receipt *receipt, struct error *err)
{
    struct ticket session;
    struct chunk_offer offer;
    json_auto_t *capture = NULL;
    if (check_session(collector, exchange, &session, err) < 0 ||
        read_offer(exchange, &offer, err) < 0 ||
        order_find(collector, &session, http_exchange_wildcard(exchange, 0), &capture, err) < 0)
        return -1;
    if (!capture_is_watch(capture))
        return error_invalid(err, "only a watch has a recording");
    capture_cache_note_heard(collector->cache, capture);
    atomic_fetch_add(collector->received_bytes, offer.chunks->size);
    return open_packs_add(collector->open_packs, capture, &offer, receipt, err);
}

void chunks_receive(struct http_exchange *exchange, void *context)
{
    struct chunk_receipt receipt = { 0 };
    struct error err;
    if (receive(context, exchange, &receipt, &err) < 0) {
        respond_failure(exchange, &err);
        return;
    }
    json_auto_t *reply = json_pack("{sI sI}", "next", (json_int_t)receipt.next, "stored",
                                   (json_int_t)receipt.stored);
    http_respond_json(exchange, 200, reply);
}
