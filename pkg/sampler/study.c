#include "sampler/study.h"

#include "base/clock.h"

#include <sched.h>
#include <sys/param.h>
#include <time.h>

enum {
    READS_PER_STUDY = 1200,
    SAMPLES_PER_STUDY = 6000,
    MAX_DEBT = 3 * SAMPLES_PER_STUDY,
    /* After the first, a study takes gaps at more than this rate, and a few beyond it. */
    SAMPLES_PER_GAP = 80,
    TOLERATED_GAPS = 2,
    /* A thread that has stood still for so many reads is in a long call, or asleep. */
    PATIENCE_READS = 12,
    PAUSE_NS = 200000,
};

void study_note_sample(struct study *study)
{
    study->debt -= study->debt > 0;
    study->quiet -= study->quiet > 0;
}

void study_note_gap(struct study *study, pid_t pid, pid_t tid, int cpu)
{
    if (study->reads_left)
        return;
    study->quiet = MIN(study->quiet + SAMPLES_PER_GAP, 2 * TOLERATED_GAPS * SAMPLES_PER_GAP);
    bool is_needed = study->debt == 0 || study->quiet > TOLERATED_GAPS * SAMPLES_PER_GAP;
    /* On its own CPU we would keep it from moving. */
    if (is_needed && study->debt + SAMPLES_PER_STUDY <= MAX_DEBT && cpu != sched_getcpu())
        *study =
            (struct study){ pid, tid, READS_PER_STUDY, .debt = study->debt + SAMPLES_PER_STUDY };
}

static void pause_unlocked(struct process_table *table)
{
    pthread_mutex_unlock(&table->lock);
    nanosleep(&(struct timespec){ .tv_nsec = PAUSE_NS }, NULL);
    pthread_mutex_lock(&table->lock);
}

void study_go_on(struct study *study, struct process_table *table, int64_t until_ns)
{
    const struct process *process = study->reads_left ? process_find(table, study->pid) : NULL;
    while (study->reads_left > 0 && clock_monotonic_ns() < until_ns) {
        enum runtime_lesson lesson =
            process && process->interpreter
                ? runtimes[process->runtime]->learn_callers(process->interpreter, study->tid)
                : LESSON_NONE;
        study->reads_left = lesson == LESSON_NONE ? 0 : study->reads_left - 1;
        study->still_reads = lesson == LESSON_STILL ? study->still_reads + 1 : 0;
        if (study->still_reads >= PATIENCE_READS)
            pause_unlocked(table);
    }
}
