/* Requests to a cloud's store, tried again until they succeed or plainly cannot. */
#pragma once

#include "http/client.h"
#include "store/backend.h"
#include "store/bucket.h"
#include "store/credentials.h"
#include "store/xml.h"

#include <pthread.h>
#include <stdatomic.h>

struct remote {
    const struct dialect *dialect;
    struct store_config config;
    struct bucket bucket;
    struct credentials *credentials;
    const char *secret_query; /* goes in every URL, unless NULL */
    struct http_client *client;
    struct part_pool *parts;
    const struct cancel *cancel;

    /* What replies have taught. */
    pthread_mutex_t region_lock;
    struct region region;
    _Atomic bool wants_md5;          /* as a bucket with Object Lock does */
    _Atomic int64_t clock_offset_ms; /* that requests use */
    _Atomic int64_t seen_offset_ms;
    atomic_bool lacks_conditions;
};

struct remote_request {
    const char *method;
    const char *key;   /* NULL for the bucket */
    const char *query; /* as s3_sign takes it; NULL for none */
    const char *content_type;
    const char *upload_tag;
    bool only_if_absent;
    const void *body;
    size_t body_size;
    bool unsigned_body;

    const char *expect;            /* the root element that a good reply has, if any */
    const struct store_sink *sink; /* takes the body, each byte once */
    const struct cancel *cancel;
    int64_t limit_ms; /* for all tries together; 0 is no limit while data moves */
    int64_t stall_ms;
};

struct remote_response {
    struct http_reply reply;
    struct xml *document;
    bool uncertain; /* a try that failed may have taken effect all the same */
};

/* Fails unless the store did what was asked. The caller frees `response` in every case. */
int remote_send(struct remote *remote, const struct remote_request *request,
                struct remote_response *response, struct error *err);
void remote_response_free(struct remote_response *response);

#define AUTO_RESPONSE AUTO(remote_response_free)
