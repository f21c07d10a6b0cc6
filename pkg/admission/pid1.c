#include "admission/pid1.h"

#include "base/buffer.h"
#include "base/text.h"

#include <string.h>

#define BETWEEN_WORDS " \t\r\"'`()[]{},<>="
#define BETWEEN_STATEMENTS ";&|\n"

/* Of one statement of a script, in any language. */
struct statement {
    const char *previous; /* word */
    bool names_processes; /* its later words may be PIDs */
    bool signals;
};

static bool is_among(const char *word, const char *const *words)
{
    while (*words && !text_equal(word, *words))
        words++;
    return *words;
}

#define IS_ONE_OF(word, ...) is_among(word, (const char *const[]){ __VA_ARGS__, NULL })

/* kill of /bin/kill and of os.kill. */
static const char *last_name(const char *word)
{
    const char *dot = strrchr(basename(word), '.');
    return dot ? dot + 1 : basename(word);
}

/* The kubelet turns $$ into $, so a script may have either. */
static bool is_own_pid(const char *word)
{
    return IS_ONE_OF(last_name(word), "$$", "$$$", "$$$$", "$BASHPID", "$PPID", "getpid",
                     "getppid");
}

static bool is_init_system(const char *word)
{
    return IS_ONE_OF(word, "/init", "/sbin/init", "/usr/sbin/init") ||
           IS_ONE_OF(basename(word), "systemd", "s6-svscan", "runit-init", "openrc-init");
}

static const char *judge_word(struct statement *statement, const char *word)
{
    const char *previous = statement->previous;
    if (strstr(word, "/proc/1/") || text_equal(word, "/proc/1"))
        return "the pod uses /proc/1, which a shared PID namespace would give to another process";
    if (is_init_system(word) && (!previous || IS_ONE_OF(previous, "exec", "-c", "--")))
        return "the pod runs an init system, which must be PID 1";
    if (text_equal(word, "1") && statement->names_processes)
        return "the pod names PID 1, which a shared PID namespace would give to another process";
    /* The kernel keeps from PID 1 the signals that it has no handler for. */
    if (is_own_pid(word) && statement->signals)
        return "the pod signals its own process, which acts otherwise as PID 1";
    if (previous && ((text_equal(word, "1") && is_own_pid(previous)) ||
                     (text_equal(previous, "1") && is_own_pid(word))))
        return "the pod checks whether it is PID 1";

    statement->signals |= text_equal(last_name(word), "kill");
    statement->names_processes |= IS_ONE_OF(last_name(word), "kill", "ps", "nsenter", "renice");
    if (!IS_ONE_OF(word, "-eq", "-ne", "-gt", "!"))
        statement->previous = word;
    return NULL;
}

/* Cuts `script` into its words. */
static const char *judge_script(char *script)
{
    const char *reliance = NULL;
    for (char *rest; !reliance && (rest = strsep(&script, BETWEEN_STATEMENTS));) {
        struct statement statement = { 0 };
        for (char *word; !reliance && (word = strsep(&rest, BETWEEN_WORDS));)
            reliance = *word ? judge_word(&statement, word) : NULL;
    }
    return reliance;
}

static void append_words(struct buffer *script, const json_t *words, const char *end)
{
    size_t index;
    json_t *word;
    json_array_foreach(words, index, word)
        buffer_printf(script, "%s ", json_string_value(word) ?: "");
    buffer_append_text(script, end);
}

static const char *judge_container(const json_t *container)
{
    static const char *const probes[] = { "livenessProbe", "readinessProbe", "startupProbe" };
    static const char *const hooks[] = { "postStart", "preStop" };
    AUTO_BUFFER struct buffer script = { 0 };
    append_words(&script, json_at(container, "command"), "");
    append_words(&script, json_at(container, "args"), "\n");
    for (size_t i = 0; i < ARRAY_LENGTH(probes); i++)
        append_words(&script, json_at(container, probes[i], "exec", "command"), "\n");
    for (size_t i = 0; i < ARRAY_LENGTH(hooks); i++)
        append_words(&script, json_at(container, "lifecycle", hooks[i], "exec", "command"), "\n");
    size_t index;
    json_t *variable;
    json_array_foreach(json_at(container, "env"), index, variable) {
        if (text_after(json_text_at(variable, "name"), "S6_"))
            return "the pod runs s6, which must be PID 1";
        buffer_printf(&script, "%s\n", json_text_at(variable, "value") ?: "");
    }
    return judge_script(script.data);
}

const char *pid1_reliance(const json_t *pod)
{
    static const char *const lists[] = { "containers", "initContainers" };
    if (json_at(pod, "metadata", "labels", "workflows.argoproj.io/workflow"))
        return "Argo Workflows ends the pod's containers by signalling PID 1";
    const char *reliance = NULL;
    for (size_t list = 0; list < ARRAY_LENGTH(lists); list++) {
        const json_t *containers = json_at(pod, "spec", lists[list]);
        for (size_t i = 0; !reliance && i < json_array_size(containers); i++)
            reliance = judge_container(json_array_get(containers, i));
    }
    return reliance;
}
