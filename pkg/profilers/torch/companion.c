#include "profilers/torch/companion.h"

#include "base/clock.h"
#include "base/file.h"
#include "privilege/recording.h"
#include "profilers/torch/volume.h"
#include "sampler/sampler.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>

/* An answer is a size and a segment. One of size 0 says that sampling has begun. */

struct child {
    int commands, answers;
    struct cancel *stop;
};

static bool read_all(int fd, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, (char *)bytes + done, size - done));
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

static int send_segment(void *context, uint32_t number, const void *bytes, size_t size,
                        const char *end_reason, struct error *err)
{
    (void)number, (void)end_reason;
    const struct child *child = context;
    return file_write_fd(child->answers, &size, sizeof size, err) < 0
               ? -1
               : file_write_fd(child->answers, bytes, size, err);
}

static void send_start(void *context)
{
    struct error ignored;
    send_segment(context, 0, NULL, 0, NULL, &ignored);
}

static void *await_stop(void *context)
{
    const struct child *child = context;
    read_all(child->commands, &(char){ 0 }, 1);
    cancel_set(child->stop);
    return NULL;
}

static _Noreturn void sample(const struct record_request *request, struct child child)
{
    child.stop = cancel_new();
    if (!request->pid)
        privilege_enter_sampler(false, child.stop);
    struct sampler_config config = {
        .options = options_default(),
        .target = { request->pid, request->pid ? NULL : request->options.container },
        .memory_limit_bytes = request->memory_limit_bytes,
        .stop = child.stop,
        .on_started = send_start,
        .on_segment = send_segment,
        .context = &child,
    };
    config.options.frequency_hz = request->options.frequency_hz;
    config.options.duration_ms = DURATION_UNTIL_EXIT;
    config.options.timeout_ms = SECOND_MS;
    pthread_t waiter;
    struct error ignored;
    if (read_all(child.commands, &(char){ 0 }, 1) &&
        pthread_create(&waiter, NULL, await_stop, &child) == 0)
        sampler_record(&config, &ignored);
    _exit(0);
}

static void close_pipe(int *fd)
{
    cleanup_close(&(int){ TAKE_FD(*fd) });
}

struct companion companion_fork(const struct record_request *request)
{
    int commands[2] = { -1, -1 }, answers[2] = { -1, -1 };
    pid_t pid = (request->pid || getenv(TORCH_ENV_SAMPLES)) && pipe2(commands, O_CLOEXEC) == 0 &&
                        pipe2(answers, O_CLOEXEC) == 0
                    ? fork()
                    : -1;
    struct companion companion = { commands[1], answers[0] };
    if (pid <= 0)
        companion_free(&companion);
    if (pid == 0)
        sample(request, (struct child){ commands[0], answers[1] });
    close_pipe(&commands[0]);
    close_pipe(&answers[1]);
    return companion;
}

void companion_start(struct companion *companion)
{
    struct error ignored;
    if (!TAKE_VALUE(companion->was_started, true) && companion->commands >= 0)
        file_write_fd(companion->commands, "", 1, &ignored);
}

void companion_stop(struct companion *companion)
{
    close_pipe(&companion->commands);
}

int companion_wait(struct companion *companion, const struct record_request *request,
                   int timeout_ms, struct error *err)
{
    if (poll(&(struct pollfd){ companion->answers, POLLIN }, 1, timeout_ms) <= 0)
        return 0;
    size_t size = 0;
    bool has_size = read_all(companion->answers, &size, sizeof size) && size <= SEGMENT_MAX_SIZE;
    AUTO_FREE char *bytes = xcalloc(has_size ? size + 1 : 1, 1);
    if (!has_size || !read_all(companion->answers, bytes, size)) {
        companion_free(companion);
        return 0;
    }
    companion->is_sampling = true;
    /* With no end reason, as the traces are still to come. */
    return size ? request->on_segment(request->context, companion->segments++, bytes, size, NULL,
                                      err)
                : 0;
}

void companion_free(struct companion *companion)
{
    close_pipe(&companion->commands);
    close_pipe(&companion->answers);
}
