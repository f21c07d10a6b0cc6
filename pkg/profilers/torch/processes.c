#include "profilers/torch/processes.h"

#include "agent/volume_files.h"
#include "base/memory.h"
#include "base/text.h"
#include "diagnose/finding.h"
#include "profilers/torch/volume.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_STATE_BYTES 4096

static const char *const phase_names[TORCH_PHASE_COUNT] = {
    "waiting", "planned", "prepared", "opening", "recording", "writing", "ended",
};

enum torch_phase torch_phase_of(const json_t *state)
{
    enum torch_phase phase = TORCH_ENDED;
    while (phase > TORCH_WAITING && !text_equal(json_text_at(state, "phase"), phase_names[phase]))
        phase--;
    return phase;
}

/* The lock is looked at first, so that a process seen to be gone has written its last word. A read
 * that meets a write leaves the state as it was. */
static void read_state(int folder, const char *name, json_t *states)
{
    AUTO_FREE char *stem = xstrndup(name, strlen(name) - strlen(TORCH_STATE_ENDING));
    AUTO_CLOSE int fd = volume_open_file(folder, name);
    struct flock lock = { .l_type = F_WRLCK };
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_size > MAX_STATE_BYTES ||
        fcntl(fd, F_GETLK, &lock) < 0)
        return;
    json_t *state = volume_read(folder, name);
    json_object_set_new(state, "isLiving", json_boolean(lock.l_type != F_UNLCK));
    if (state && (json_at(states, stem) || json_object_size(states) < TORCH_MAX_PROCESSES))
        json_object_set(states, stem, state);
    json_decref(state);
}

struct torch_census torch_processes_read(int folder, json_t *states)
{
    DIR *listing = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (text_equal(strrchr(entry->d_name, '.'), TORCH_STATE_ENDING))
            read_state(folder, entry->d_name, states);
    if (listing)
        closedir(listing);

    struct torch_census census = { 0 };
    const char *stem;
    json_t *state;
    json_object_foreach(states, stem, state) {
        enum torch_phase phase = torch_phase_of(state);
        bool is_living = json_true_at(state, "isLiving") && phase != TORCH_ENDED;
        (is_living ? census.living : census.dead)[phase]++;
        census.concluded += !is_living && (json_at(state, "firstStep") ||
                                           text_equal(json_text_at(state, "endReason"), "failed"));
    }
    return census;
}

static bool is_own_code(const char *code)
{
    static const char *const codes[] = { "StepsAlreadyRun", "CaptureLimitReached",
                                         "TorchProfilerInUse", "TorchProfilerFailed" };
    for (size_t i = 0; i < ARRAY_LENGTH(codes); i++)
        if (text_equal(code, codes[i]))
            return true;
    return false;
}

/* Each rank would say the same, in other figures. */
static void take_findings(const json_t *state, json_t *findings)
{
    size_t index;
    json_t *item;
    json_array_foreach(json_at(state, "findings"), index, item) {
        const char *code = json_text_at(item, "code");
        if (!is_own_code(code) || json_find(findings, "code", code))
            continue;
        json_t *finding = findings_add(findings, code, "%s", json_text_at(item, "message") ?: "");
        if (text_equal(code, "CaptureLimitReached"))
            json_object_set_new(finding, "remedy",
                                json_string("Trace fewer steps or a shorter time, leave `stack` "
                                            "out, or give the workload more memory or disk."));
    }
}

static void explain_unfinished(const json_t *state, json_t *findings)
{
    enum torch_phase phase = torch_phase_of(state);
    long long pid = json_integer_at(state, "pid");
    if (phase < TORCH_OPENING || phase == TORCH_ENDED)
        return;
    if (json_true_at(state, "isLiving"))
        findings_add(findings, "TorchWindowStuck",
                     "Process %lld did not come back to Python to write its trace.", pid);
    else
        json_object_set_new(
            findings_add(findings, "CaptureTruncated",
                         "Process %lld ended before it could write its trace.", pid),
            "remedy",
            json_string("A trace is in the program's memory until its window closes. Choose "
                        "earlier steps or a shorter duration."));
}

void torch_processes_explain(json_t *states, json_t *findings)
{
    const json_t *ranked = NULL;
    const char *stem;
    json_t *state;
    json_object_foreach(states, stem, state) {
        take_findings(state, findings);
        explain_unfinished(state, findings);
        if (!json_true_at(state, "startsAtStep") || !json_is_integer(json_at(state, "rank")))
            continue;
        ranked = ranked ?: state;
        long long first = json_integer_at(ranked, "firstStep");
        long long own = json_integer_at(state, "firstStep");
        if (own != first && !json_find(findings, "code", "ProcessJoinedLate"))
            findings_add(findings, "ProcessJoinedLate",
                         "Rank %lld began at step %lld, and rank %lld at step %lld.",
                         (long long)json_integer_at(state, "rank"), own,
                         (long long)json_integer_at(ranked, "rank"), first);
    }
}
