/* summary.json. docs/reports.md describes each field. */
#include "report/formats.h"

#include "base/clock.h"
#include "causes/causes.h"
#include "diagnose/finding.h"
#include "profile/label.h"
#include "report/files.h"
#include "report/resident.h"
#include "report/resources.h"
#include "report/stretch/judge.h"
#include "report/weight.h"

#include <math.h>

enum {
    TOP_FUNCTIONS = 20,
    MAX_LISTED_THREADS = 256,
    MAX_HEADLINE_NAME = 200,
};

struct ranked {
    uint64_t samples;
    uint32_t id;
};

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    if (a->samples != b->samples)
        return a->samples > b->samples ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static json_t *share(const struct tally *tally, uint64_t samples)
{
    return summary_percent((double)samples, (double)tally->samples);
}

static json_t *seconds(double value)
{
    return json_real(round(1000 * value) / 1000);
}

static json_t *count(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static json_t *text_or_null(const char *text)
{
    return *text ? json_text(text) : json_null();
}

static json_t *function_entry(const struct tally *tally, uint32_t id, uint64_t self)
{
    const struct frame *frame = profile_frame(tally->names, id);
    uint64_t total = tally->frames[id].total;
    AUTO_FREE char *name = label_frame(tally->names, id);
    return json_pack("{so ss ss so so so so}", "name", json_text(name), "kind",
                     label_kind(frame->kind), "file", profile_string(tally->names, frame->file),
                     "self", count(self), "selfPercent", share(tally, self), "total", count(total),
                     "totalPercent", share(tally, total));
}

enum order {
    BY_SELF,
    BY_TOTAL,
    BY_PYTHON_SELF,
};

static json_t *top_functions(const struct tally *tally, enum order order)
{
    size_t frame_count = profile_frame_count(tally->names), used = 0;
    AUTO_FREE struct ranked *ranking = xcalloc(frame_count, sizeof *ranking);
    for (uint32_t id = 0; id < frame_count; id++) {
        const struct frame_tally *function = &tally->frames[id];
        const uint64_t samples[] = { function->self, function->total, function->python_self };
        if (samples[order] > 0)
            ranking[used++] = (struct ranked){ samples[order], id };
    }
    qsort(ranking, used, sizeof *ranking, compare_ranked);
    json_t *list = json_array();
    for (size_t i = 0; i < used && i < TOP_FUNCTIONS; i++) {
        uint32_t id = ranking[i].id;
        uint64_t self = order == BY_TOTAL ? tally->frames[id].self : ranking[i].samples;
        json_array_append_new(list, function_entry(tally, id, self));
    }
    return list;
}

/* One entry for each pid, or each tid, busiest first. A thread that took a new name, as exec gives
 * it, goes by the name under which it was sampled most. Its Python name is the last that it had. */
static json_t *list_tasks(const struct tally *tally, bool threads, size_t *task_count)
{
    size_t known = profile_thread_count(tally->names);
    AUTO_FREE struct ranked *named = xcalloc(known + 1, sizeof *named);
    AUTO_FREE struct ranked *tasks = xcalloc(known + 1, sizeof *tasks);
    for (uint32_t id = 0; id < known; id++)
        named[id] = (struct ranked){ tally->thread_samples[id], id };
    qsort(named, known, sizeof *named, compare_ranked);
    AUTO_INTERN struct intern keys = { 0 };
    AUTO_FREE uint32_t *last_named = xcalloc(known + 1, sizeof *last_named); /* ids plus one */
    for (size_t i = 0; i < known; i++) {
        const struct thread *thread = profile_thread(tally->names, named[i].id);
        const uint32_t key[] = { thread->pid, threads ? thread->tid : 0 };
        struct ranked *task = &tasks[intern_add(&keys, key, sizeof key)];
        if (task->samples == 0)
            task->id = named[i].id;
        task->samples += named[i].samples;
        if (threads && thread->runtime_name && named[i].id >= last_named[task->id])
            last_named[task->id] = named[i].id + 1;
    }
    qsort(tasks, keys.count, sizeof *tasks, compare_ranked);

    json_t *list = json_array();
    for (size_t i = 0; i < keys.count && i < MAX_LISTED_THREADS; i++) {
        const struct thread *thread = profile_thread(tally->names, tasks[i].id);
        uint32_t name = threads ? thread->thread_name : thread->process_name;
        uint32_t last = last_named[tasks[i].id];
        uint32_t runtime_name = last ? profile_thread(tally->names, last - 1)->runtime_name : 0;
        json_array_append_new(
            list,
            json_pack("{so so* ss ss* so so so}", "pid", count(thread->pid), "tid",
                      threads ? count(thread->tid) : NULL, "name",
                      profile_string(tally->names, name), "pythonName",
                      runtime_name ? profile_string(tally->names, runtime_name) : NULL, "rank",
                      text_or_null(profile_string(tally->names, thread->rank)), "samples",
                      count(tasks[i].samples), "percent", share(tally, tasks[i].samples)));
    }
    *task_count = keys.count;
    return list;
}

/* The processes by name, for a job that runs many short ones. */
static json_t *list_commands(const struct tally *tally)
{
    size_t known = profile_string_count(tally->names);
    AUTO_FREE struct ranked *commands = xcalloc(known, sizeof *commands);
    for (uint32_t id = 0; id < profile_thread_count(tally->names); id++) {
        uint32_t name = profile_thread(tally->names, id)->process_name;
        commands[name] =
            (struct ranked){ commands[name].samples + tally->thread_samples[id], name };
    }
    qsort(commands, known, sizeof *commands, compare_ranked);
    json_t *list = json_array();
    for (size_t i = 0; i < known && i < MAX_LISTED_THREADS && commands[i].samples > 0; i++)
        json_array_append_new(list, json_pack("{ss so so}", "name",
                                              profile_string(tally->names, commands[i].id),
                                              "samples", count(commands[i].samples), "percent",
                                              share(tally, commands[i].samples)));
    return list;
}

static json_t *moment(int64_t wall_ns)
{
    return wall_ns ? json_string(clock_format(wall_ns / MILLISECOND_NS, 3).text) : json_null();
}

static json_t *window(const struct recording *recording)
{
    const struct segment_info *whole = &recording->whole;
    double sampled = recording_sampled_seconds(recording, recording->tally.samples);
    return json_pack("{so so so so so}", "start", moment(whole->start_ns), "end",
                     moment(whole->end_ns), "durationSeconds",
                     seconds(recording_seconds(recording)), "sampledSeconds", seconds(sampled),
                     "periodNanoseconds",
                     json_integer(whole->weight == WEIGHT_BYTES ? 0 : whole->period));
}

static json_t *quality(const struct recording *recording)
{
    const struct tally *tally = &recording->tally;
    const struct segment_info *whole = &recording->whole;
    json_t *to = json_object();
    json_object_set_new(to, "samples", count(tally->samples));
    json_object_set_new(to, "lostSamples", count(whole->lost_samples));
    const struct cpu_check *check = &recording->cpu_check;
    if (check->has_account) {
        double sampled = recording_sampled_seconds(recording, tally->samples);
        json_object_set_new(to, "cpuSeconds", seconds(check->used_seconds));
        json_object_set_new(to, "sampledCpuPercent", summary_percent(sampled, check->used_seconds));
        json_object_set_new(to, "stolenSeconds", seconds(check->stolen_seconds));
    }
    json_object_set_new(to, "tornReads", count(whole->torn_reads));
    json_object_set_new(to, "completeStacksPercent", share(tally, tally->complete_samples));
    json_object_set_new(to, "namedFramesPercent",
                        summary_percent(tally->named_frames, tally->code_frames));
    json_object_set_new(to, "samplerCpuSeconds",
                        seconds((double)whole->sampler_cpu_ns / SECOND_NS));
    json_object_set_new(to, "samplerPeakMemoryBytes", count(whole->sampler_memory_bytes));
    json_object_set_new(to, "segments", count(recording->segments_read));
    json_object_set_new(to, "missingSegments", count(recording->missing.count));
    json_object_set_new(to, "damagedSegments", count(recording->damaged.count));
    return to;
}

static json_t *headline(const json_t *summary)
{
    json_t *to = json_pack("{sO sO}", "samples", json_at(summary, "quality", "samples"),
                           "durationSeconds", json_at(summary, "window", "durationSeconds"));
    const json_t *top = json_array_get(json_at(summary, "topSelf"), 0);
    if (top) {
        AUTO_FREE char *name = label_short(json_text_at(top, "name"), MAX_HEADLINE_NAME);
        json_object_set_new(to, "topFunction", json_text(name));
        json_object_set(to, "topFunctionPercent", json_at(top, "selfPercent"));
    }
    const json_t *cause = json_array_get(json_at(summary, "causes"), 0);
    if (cause)
        json_object_set(to, "cause", json_at(cause, "code"));
    return to;
}

json_t *summary_new(const struct recording *recording)
{
    const struct tally *tally = &recording->tally;
    size_t processes, threads;
    /* The two nulls hold places at the top for what is made from the rest. */
    json_t *to =
        json_pack("{si sn sn}", "formatVersion", REPORT_FORMAT_VERSION, "verdict", "headline");
    const struct observations *observations = recording->observations;
    json_auto_t *exit = observations ? ending_summarise(&recording->ending, observations) : NULL;
    if (observations && recording->whole.weight != WEIGHT_BYTES)
        json_object_update_new(
            to, causes_find(recording->parts ? &recording->parts->judged : observations, exit));
    json_object_set(to, "findings", recording->findings);
    json_object_set_new(to, "partial", json_boolean(recording_is_partial(recording)));
    json_object_set_new(to, "endReason", text_or_null(recording->whole.end_reason));
    json_object_set_new(to, "profiler", text_or_null(recording->whole.profiler));
    json_object_set(to, "source", recording->source);
    json_object_set(to, "options", recording->options);
    json_object_set_new(to, "window", window(recording));
    json_object_set_new(
        to, "weight",
        weight_to_json(recording->whole.weight, recording->whole.period, tally->samples));
    json_object_set_new(to, "quality", quality(recording));
    json_object_set_new(to, "waitingPercent", share(tally, tally->waiting_samples));
    json_object_set_new(to, "topSelf", top_functions(tally, BY_SELF));
    json_object_set_new(to, "topTotal", top_functions(tally, BY_TOTAL));
    json_object_set_new(to, "topPython", top_functions(tally, BY_PYTHON_SELF));
    json_object_set_new(to, "commands", list_commands(tally));
    json_object_set_new(to, "processes", list_tasks(tally, false, &processes));
    json_object_set_new(to, "threads", list_tasks(tally, true, &threads));
    json_object_set_new(to, "processCount", count(processes));
    json_object_set_new(to, "threadCount", count(threads));
    if (observations) {
        json_object_set(to, "exit", exit ? exit : json_null());
        json_object_set_new(to, "resources", resources_summarise(observations));
        resources_amend_findings(json_at(to, "resources"), recording->findings);
    }
    if (recording->inventory && !findings_have_error(recording->findings))
        json_object_set_new(to, "resident",
                            resident_summarise(recording->inventory, recording->whole.start_ns,
                                               recording->findings));
    AUTO_FREE char *verdict = summary_verdict(to);
    json_object_set_new(to, "verdict", json_text(verdict));
    if (recording->parts && recording->segments_read > 0)
        stretch_summarise(&recording->stretch, recording->parts, recording->has_last_segment, to);
    json_object_set_new(to, "headline", headline(to));
    return to;
}

void summary_write(const struct report *report, struct output *output)
{
    AUTO_FREE char *text = json_dumps(report->summary, JSON_INDENT(2) | REPORT_JSON_REALS);
    buffer_printf(&output->pending, "%s\n", text);
}
