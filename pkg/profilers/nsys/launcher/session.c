#include "profilers/nsys/launcher/session.h"

#include "api/duration.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "profilers/nsys/launcher/injection.h"
#include "profilers/nsys/launcher/preload/shim.h"
#include "profilers/nsys/launcher/program.h"

#include <fcntl.h>
#include <fts.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define POLL_MS 10
#define LAUNCH_ATTEMPTS 3
#define RELAUNCH_PAUSE_MS 200
#define LONGEST_STOP_MS (5 * MINUTE_MS)
#define MAX_SAID_BYTES (1 << 20)
#define QUOTED_BYTES 500
/* Clock ticks. An idle agent uses a few as well. */
#define WORK_TICKS 50

struct command {
    const char *name;
    pid_t pid;
    int output;
};

/* nsys looks for the driver, which some nodes provide by LD_LIBRARY_PATH alone. */
static char *driver_folders(void)
{
    AUTO_FREE char *folders = xstrdup(getenv("LD_LIBRARY_PATH") ? getenv("LD_LIBRARY_PATH") : "");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *driver = xasprintf("%s/libcuda.so.1", folder);
        if (access(driver, F_OK) == 0)
            return xasprintf("LD_LIBRARY_PATH=%s", folder);
    }
    return NULL;
}

/* nsys stores its environment in every capture, so it gets none of the pod's. */
static char **bare_environment(const char *temporary)
{
    AUTO_FREE char *shim = file_beside_program(SHIM_NAME);
    char **entries = xcalloc(6, sizeof *entries);
    entries[0] = xasprintf("TMPDIR=%s", temporary);
    entries[1] = xasprintf("HOME=%s", temporary);
    entries[2] = xasprintf("LD_PRELOAD=%s", shim);
    entries[3] = xstrdup("PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    entries[4] = driver_folders();
    return entries;
}

static __attribute__((noreturn)) void
become_nsys(const struct session *session, const struct buffer *words, int output, bool is_traced)
{
    char **argv = xcalloc(words->size + 2, sizeof *argv);
    size_t count = 0;
    argv[count++] = (char *)session->nsys;
    for (char *word = words->data; word < words->data + words->size; word += strlen(word) + 1)
        argv[count++] = word;
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setpgid(0, 0);
    environ = session->environment;
    struct error err;
    if (is_traced) {
        unsetenv("LD_PRELOAD");
        injection_join(session->folder, &err);
        unsetenv(ENV_SESSION); /* or the hook would take them out again, as we are not ready */
    }
    if (chdir(session->temporary) < 0)
        _exit(EXIT_CANNOT_RUN);
    program_exec(&(struct program){ session->nsys, argv });
}

static int spawn(const struct session *session, const struct buffer *words, bool is_traced,
                 struct command *command, struct error *err)
{
    *command = (struct command){ .name = words->data, .output = memfd_create("nsys", MFD_CLOEXEC) };
    if (command->output < 0 || (command->pid = fork()) < 0)
        return error_errno(err, errno, "start nsys %s", command->name);
    if (command->pid == 0)
        become_nsys(session, words, command->output, is_traced);
    return 0;
}

static void command_free(struct command *command)
{
    cleanup_close(&command->output);
}

static void read_output(const struct command *command, struct buffer *said)
{
    struct error ignored;
    lseek(command->output, 0, SEEK_SET);
    file_read_fd(command->output, MAX_SAID_BYTES, said, &ignored);
}

static int explain_exit(const struct command *command, int status, struct error *err)
{
    AUTO_BUFFER struct buffer said = { 0 };
    read_output(command, &said);
    AUTO_FREE char *last = text_trimmed(buffer_text(&said) +
                                        (said.size > QUOTED_BYTES ? said.size - QUOTED_BYTES : 0));
    for (char *at = last; (at = strpbrk(at, "\r\n\t"));)
        *at = ' ';
    return error_set(err, ERROR_CRASHED, "`nsys %s` %s %d%s%s", command->name,
                     WIFEXITED(status) ? "exited with" : "died of signal",
                     WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status), *last ? ": " : "",
                     last);
}

static uint64_t cpu_ticks(pid_t pid)
{
    AUTO_BUFFER struct buffer stat = { 0 };
    char *field = proc_read(pid, "stat", &stat) ? strrchr(buffer_text(&stat), ')') : NULL;
    for (int i = 0; field && i < 12; i++)
        field = strchr(field + 1, ' ');
    uint64_t user = field ? strtoull(field, &field, 10) : 0;
    return field ? user + strtoull(field, NULL, 10) : 0;
}

/* Saving a large slice takes minutes, so `stop` is waited for as long as nsys is at work. */
static uint64_t work_done(const struct session *session, const struct command *command)
{
    uint64_t ticks = cpu_ticks(command->pid);
    for (size_t i = 0; i < session->processes.count; i++)
        ticks += cpu_ticks(session->processes.ids[i]);
    return ticks;
}

static int await_exit(struct session *session, const struct command *command, struct error *err)
{
    int64_t patience_ms = session->settings->patience_ms, began_ms = clock_monotonic_ms();
    int64_t deadline_ms = began_ms + patience_ms;
    uint64_t ticks = work_done(session, command);
    int status = 0;
    while (waitpid(command->pid, &status, WNOHANG) == 0) {
        int64_t now_ms = clock_monotonic_ms();
        if (now_ms >= deadline_ms) {
            uint64_t before = ticks;
            ticks = work_done(session, command);
            if (!text_equal(command->name, "stop") || ticks < before + WORK_TICKS ||
                now_ms - began_ms > LONGEST_STOP_MS) {
                kill(-command->pid, SIGKILL);
                waitpid(command->pid, NULL, 0);
                return error_set(err, ERROR_TIMEOUT, "`nsys %s` hung, and was ended after %s",
                                 command->name,
                                 duration_format((now_ms - began_ms) / SECOND_MS * SECOND_MS).text);
            }
            deadline_ms = now_ms + patience_ms;
        }
        session->pause(session->context, POLL_MS);
    }
    return status == 0 ? 0 : explain_exit(command, status, err);
}

static int run(struct session *session, const struct buffer *words, bool is_traced,
               struct buffer *said, struct error *err)
{
    AUTO(command_free) struct command command = { .output = -1 };
    if (spawn(session, words, is_traced, &command, err) < 0)
        return -1;
    int result = await_exit(session, &command, err);
    if (said)
        read_output(&command, said);
    return result;
}

/* The folder's random name keeps it apart from other ranks' and from those before a restart. */
static void add_session_name(const struct session *session, const char *flag, struct buffer *words)
{
    flags_add(words, "%s=podprof-%s-%u", flag, basename(session->folder), session->attempt);
}

int session_command(struct session *session, const char *command, const struct buffer *words,
                    struct buffer *said, struct error *err)
{
    AUTO_BUFFER struct buffer all = { 0 };
    flags_add(&all, "%s", command);
    if (!text_equal(command, "sessions"))
        add_session_name(session, "--session", &all);
    if (words && words->size)
        buffer_append(&all, words->data, words->size);
    return run(session, &all, false, said, err);
}

static int read_help(struct session *session, const char *command, struct buffer *help,
                     struct error *err)
{
    AUTO_BUFFER struct buffer words = { 0 };
    flags_add(&words, "%s", command);
    flags_add(&words, "--help");
    return run(session, &words, false, help, err);
}

bool session_owns(const char *folder, pid_t pid)
{
    AUTO_FREE char *mark = xasprintf("HOME=%s/" SESSION_TEMPORARY, folder);
    AUTO_BUFFER struct buffer environment = { 0 };
    return proc_read(pid, "environ", &environment) && environment.size > 0 &&
           memmem(environment.data, environment.size, mark, strlen(mark) + 1);
}

static void find_processes(const char *folder, struct pid_list *found)
{
    AUTO_PID_LIST struct pid_list all = { 0 };
    proc_list_processes(&all);
    for (size_t i = 0; i < all.count; i++)
        if (session_owns(folder, all.ids[i]))
            pid_list_add(found, all.ids[i]);
}

void session_kill_all(const char *folder)
{
    AUTO_PID_LIST struct pid_list found = { 0 };
    find_processes(folder, &found);
    for (size_t i = 0; i < found.count; i++)
        kill(found.ids[i], SIGKILL);
}

/* An entry point may change to another UID, and nsys aborts a process that cannot write here. */
static void open_to_every_uid(char *folder)
{
    FTS *walk = fts_open((char *[]){ folder, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return;
    for (const FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_D || entry->fts_info == FTS_F)
            chmod(entry->fts_path, entry->fts_info == FTS_D ? 0777 : 0666);
    fts_close(walk);
}

static int await_placeholder(struct session *session, const struct command *launch,
                             struct error *err)
{
    AUTO_FREE char *injection = xasprintf("%s/" INJECTION_FILE, session->folder);
    int64_t deadline_ms = clock_monotonic_ms() + session->settings->patience_ms;
    for (int status; access(injection, F_OK) < 0; session->pause(session->context, POLL_MS)) {
        if (waitpid(launch->pid, &status, WNOHANG) > 0)
            return explain_exit(launch, status, err);
        if (clock_monotonic_ms() > deadline_ms)
            return error_set(err, ERROR_TIMEOUT, "`nsys launch` hung for %s",
                             duration_format(session->settings->patience_ms).text);
    }
    /* Helpers that come and go are not the session's life. */
    AUTO_PID_LIST struct pid_list found = { 0 };
    find_processes(session->folder, &found);
    for (size_t i = 0; i < found.count; i++) {
        AUTO_FREE char *line = proc_command_line(found.ids[i]);
        if (line && strstr(line, " --start-agent"))
            session->control->agent_pid = found.ids[i];
        if (line && (found.ids[i] == launch->pid || strstr(line, " --start-agent") ||
                     strstr(line, "/nsys-launcher ") || strstr(line, " placeholder /")))
            pid_list_add(&session->processes, found.ids[i]);
    }
    return session->control->agent_pid ? 0
                                       : error_set(err, ERROR_OTHER, "nsys's agent is not running");
}

/* Libraries that this image cannot load must show in a process of ours, not in the application. */
static int try_injection(struct session *session, struct error *err)
{
    AUTO_BUFFER struct buffer words = { 0 };
    AUTO_BUFFER struct buffer said = { 0 };
    flags_add(&words, "--version");
    if (run(session, &words, true, &said, err) < 0)
        return error_wrap(err, "with its libraries preloaded");
    const char *complaint = strstr(buffer_text(&said), "ERROR: ld.so");
    return complaint ? error_set(err, ERROR_OTHER, "%.*s", (int)strcspn(complaint, "\n"), complaint)
                     : 0;
}

static int launch_placeholder(struct session *session, int placeholder_socket, json_t *findings,
                              struct error *err)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    AUTO_BUFFER struct buffer words = { 0 };
    flags_add(&words, "launch");
    add_session_name(session, "--session-new", &words);
    flags_for_launch(&session->help, &session->settings->options, &words, findings);
    AUTO_CLOSE int inherited = dup(placeholder_socket);
    flags_add(&words, "%s", self ? self : "");
    flags_add(&words, "placeholder");
    flags_add(&words, "%s", session->folder);
    flags_add(&words, "%d", inherited);
    AUTO(command_free) struct command launch = { .output = -1 };
    if (spawn(session, &words, false, &launch, err) < 0)
        return -1;
    session->launch = launch.pid;
    session->running_ms = clock_monotonic_ms();
    return await_placeholder(session, &launch, err);
}

int session_launch(struct session *session, int placeholder_socket, json_t *findings,
                   struct error *err)
{
    session->temporary = xasprintf("%s/" SESSION_TEMPORARY, session->folder);
    session->environment = bare_environment(session->temporary);
    if (file_make_folders(session->temporary, err) < 0 ||
        read_help(session, "launch", &session->help.launch, err) < 0 ||
        read_help(session, "start", &session->help.start, err) < 0)
        return -1;

    /* On a busy machine, 2022.4 now and then loses a race with its own helper and exits. */
    AUTO_FREE char *injection = xasprintf("%s/" INJECTION_FILE, session->folder);
    while (launch_placeholder(session, placeholder_socket, findings, err) < 0) {
        if (err->kind == ERROR_TIMEOUT || ++session->attempt == LAUNCH_ATTEMPTS)
            return -1;
        session_kill_all(session->folder);
        session->pause(session->context, RELAUNCH_PAUSE_MS);
        session->processes.count = 0;
        unlink(injection);
    }
    if (try_injection(session, err) < 0)
        return -1;
    open_to_every_uid(session->temporary);
    return 0;
}

int session_check(struct session *session, struct error *err)
{
    bool is_stopped = false;
    for (size_t i = 0; i < session->processes.count; i++) {
        pid_t pid = session->processes.ids[i];
        struct proc_stat stat;
        if (!proc_stat_living(pid, &stat))
            return error_set(err, ERROR_OTHER, "%s (process %d) was killed or crashed",
                             pid == session->control->agent_pid ? "nsys's agent"
                             : pid == session->launch           ? "`nsys launch`"
                                                                : "a helper of nsys",
                             pid);
        is_stopped |= stat.state == 'T';
    }
    if (!is_stopped)
        session->running_ms = clock_monotonic_ms();
    else if (clock_monotonic_ms() - session->running_ms > session->settings->patience_ms)
        return error_set(err, ERROR_TIMEOUT, "a process of nsys has been stopped by a signal");
    return 0;
}

void session_end(struct session *session)
{
    struct error ignored;
    bool is_sound =
        session->control->session == SESSION_READY && session_check(session, &ignored) == 0;
    session->control->session = SESSION_GONE;
    /* Asked to, the agent says goodbye to traced processes, and cleans up in /dev/shm. */
    if (is_sound) {
        AUTO_BUFFER struct buffer words = { 0 };
        flags_add(&words, "--kill=none");
        session_command(session, "shutdown", &words, NULL, &ignored);
    }
    session_kill_all(session->folder);
    if (session->launch)
        waitpid(TAKE_VALUE(session->launch, 0), NULL, WNOHANG);
    if (session->temporary)
        file_remove_tree(session->temporary, &ignored);
}
