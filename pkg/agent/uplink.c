#include "agent/uplink.h"

#include "base/clock.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#define MAX_TOKEN_BYTES 16384
#define MAX_REPLY_BYTES 65536
#define FIRST_PAUSE_MS 100
/* The controller tries the store a few times before it answers. */
#define PATIENCE_MS (15 * SECOND_MS)
#define SHORT_PATIENCE_MS (5 * SECOND_MS)

struct uplink {
    const struct agent_environment *environment;
    struct agent_memory *memory;
    pthread_mutex_t session_lock;
    /* By address, as a pod may have no cluster DNS; and by name, as the Service may be made anew
     * while the pod runs. A failure changes over to the other. */
    struct http_client *clients[2];
    struct http_client *own_clients[2]; /* the same, for calls that keep their replica */
    atomic_uint route;
};

struct uplink *uplink_new(const struct agent_environment *environment, struct agent_memory *memory)
{
    struct uplink *uplink = xcalloc(1, sizeof *uplink);
    uplink->environment = environment;
    uplink->memory = memory;
    pthread_mutex_init(&uplink->session_lock, NULL);
    /* A proxy that a policy has put in every container's environment is not for us. */
    struct http_client_config config = { .ca_pem = environment->ca_pem, .proxy = "" };
    uplink->clients[1] = http_client_new(&config);
    uplink->own_clients[1] = http_client_new(&config);
    config.connect_to = environment->controller_ip;
    uplink->clients[0] = http_client_new(&config);
    uplink->own_clients[0] = http_client_new(&config);
    if (!*memory->secret)
        snprintf(memory->secret, sizeof memory->secret, "%s", digest_random().hex);
    return uplink;
}

static enum error_kind kind_for(int status)
{
    if (status == 401)
        return ERROR_DENIED;
    return status == 400 || status == 410 || status == 413 ? ERROR_INVALID : ERROR_TRANSIENT;
}

static int exchange(struct uplink *uplink, const struct uplink_call *call, const char *session,
                    json_t **answer, struct error *err)
{
    AUTO_FREE char *url = xasprintf("%s%s", uplink->environment->controller_url, call->path);
    AUTO_FREE char *authorization = session ? xasprintf("Authorization: Bearer %s", session) : NULL;
    unsigned route = atomic_load(&uplink->route);
    struct http_request request = {
        .method = call->method,
        .url = url,
        .headers = (const char *const[]){ authorization, call->header, NULL },
        .body = call->body,
        .body_size = call->body_size,
        .read_body = call->file ? file_body_read : NULL,
        .body_source = call->file,
        .max_reply_size = MAX_REPLY_BYTES,
        /* A resolver that drops our questions should not hold up the way by address. */
        .stall_ms = call->wait_ms + (route || call->is_hurried ? SHORT_PATIENCE_MS : PATIENCE_MS),
        .cancel = call->cancel,
    };
    AUTO_REPLY struct http_reply reply = { 0 };
    struct http_client **clients = call->keeps_its_replica ? uplink->own_clients : uplink->clients;
    if (http_send(clients[route], &request, &reply, err) < 0) {
        if (err->kind != ERROR_CANCELED)
            atomic_store(&uplink->route, !route);
        /* A file that has shrunk will never match its checksum. */
        err->kind = err->kind == ERROR_EMPTY ? ERROR_INVALID : ERROR_TRANSIENT;
        return -1;
    }
    json_auto_t *body = json_loads(buffer_text(&reply.body), 0, NULL);
    const char *reason = json_text_at(body, "error");
    if (reply.status == 503 || reply.status == 429)
        atomic_store(&uplink->memory->put_off_ms, clock_monotonic_ms());
    if (reply.status != 200 || !body)
        return error_set(err, kind_for(reply.status), "the controller answered %d: %s",
                         reply.status, reason ? reason : "no reason given");
    *answer = TAKE(body);
    return 0;
}

static int read_credential(const struct uplink *uplink, json_t **credential, struct error *err)
{
    if (uplink->environment->nonce) {
        *credential = json_pack("{so so}", "nonce", json_text(uplink->environment->nonce), "secret",
                                json_text(uplink->memory->secret));
        return 0;
    }
    AUTO_BUFFER struct buffer token = { 0 };
    if (file_read(AGENT_TOKEN_FOLDER "/" AGENT_TOKEN_FILE, MAX_TOKEN_BYTES, &token, err) < 0)
        return -1;
    *credential = json_pack("{so}", "token", json_text(buffer_text(&token)));
    return 0;
}

static void keep_session(struct uplink *uplink, const char *session)
{
    if (session)
        snprintf(uplink->memory->session, sizeof uplink->memory->session, "%s", session);
}

static int open_session(struct uplink *uplink, struct error *err)
{
    json_auto_t *credential = NULL;
    json_auto_t *answer = NULL;
    if (read_credential(uplink, &credential, err) < 0)
        return -1;
    AUTO_FREE char *body = json_dumps(credential, JSON_COMPACT);
    struct uplink_call call = { "POST", ROUTE_SESSION, NULL, body, body ? strlen(body) : 0 };
    if (exchange(uplink, &call, NULL, &answer, err) < 0)
        return -1;
    keep_session(uplink, json_text_at(answer, "session"));
    return 0;
}

static char *current_session(struct uplink *uplink, struct error *err)
{
    pthread_mutex_lock(&uplink->session_lock);
    bool have = *uplink->memory->session || open_session(uplink, err) == 0;
    char *session = have ? xstrndup(uplink->memory->session, sizeof uplink->memory->session) : NULL;
    pthread_mutex_unlock(&uplink->session_lock);
    /* The call itself was not judged. */
    if (!have && err->kind == ERROR_INVALID)
        err->kind = ERROR_TRANSIENT;
    return session;
}

int uplink_send(struct uplink *uplink, const struct uplink_call *call, json_t **reply,
                struct error *err)
{
    AUTO_FREE char *session = current_session(uplink, err);
    if (!session)
        return error_wrap(err, "open a session");
    json_auto_t *answer = NULL;
    int result = exchange(uplink, call, session, &answer, err);
    bool expired = result < 0 && err->kind == ERROR_DENIED;
    if (expired)
        err->kind = ERROR_TRANSIENT;

    pthread_mutex_lock(&uplink->session_lock);
    if (text_equal(session, uplink->memory->session))
        keep_session(uplink, expired ? "" : json_text_at(answer, "session"));
    pthread_mutex_unlock(&uplink->session_lock);
    if (result == 0 && reply)
        *reply = TAKE(answer);
    return result;
}

void uplink_pause(const struct error *err, unsigned failures, int64_t longest_ms)
{
    /* The first tries often just come before the Capture. An outage should not fill the log. */
    if (failures >= 4 && (failures & (failures - 1)) == 0)
        log_warning("a call to the controller keeps failing", "error", err->message);
    cancel_sleep(NULL, backoff_ms(failures, FIRST_PAUSE_MS, longest_ms));
}
