#include "report/merge/job.h"

#include "base/text.h"
#include "profile/label.h"
#include "report/merge/input.h"
#include "report/report.h"

#include <stdarg.h>
#include <string.h>

enum {
    MAX_NAME = 253,
    MAX_URL = 1024,
    MAX_REASON = 200,
};

void member_leave_out(struct member *member, const char *format, ...)
{
    char reason[2 * MAX_REASON];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    AUTO_FREE char *shortened = label_short(reason, MAX_REASON);
    json_object_set_new(member->entry, "leftOut", json_text(shortened));
    free(TAKE(member->folder));
}

struct rank_source member_source(const struct job *job, const struct member *member)
{
    return (struct rank_source){ member->pod, json_text_at(member->entry, "node"), member->rank,
                                 (size_t)(member - job->members) };
}

static void copy_text(json_t *to, const json_t *from, const char *key, size_t limit)
{
    AUTO_FREE char *text = label_short(json_text_at(from, key), limit);
    if (*text)
        json_object_set_new(to, key, json_text(text));
}

static void describe_member(struct member *member, const json_t *from, size_t index)
{
    json_t *entry = member->entry = json_pack("{so}", "pod", json_textf("member %zu", index));
    const char *const names[] = { "pod", "namespace", "node", "workload", "finding" };
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        copy_text(entry, from, names[i], MAX_NAME);
    copy_text(entry, from, "report", MAX_URL);
    member->pod = json_text_at(entry, "pod");

    int64_t rank = json_integer_at(from, "rank");
    bool has_rank = json_is_integer(json_at(from, "rank")) && rank >= 0 && rank <= INT32_MAX;
    member->rank = has_rank ? rank : NO_RANK;
    if (has_rank)
        json_object_set_new(entry, "rank", json_integer(rank));

    const char *space = json_text_at(entry, "namespace"), *name = json_text_at(entry, "workload");
    member->workload =
        xasprintf("%s%s%s", space ? space : "", space ? "/" : "", name ? name : member->pod);
}

static int describe_members(struct job *job, struct error *err)
{
    const json_t *members = json_at(job->description, "members");
    if (!json_is_array(members))
        return error_invalid(err, MERGE_JOB " has no list of members");
    if (json_array_size(members) > MERGE_MAX_MEMBERS)
        return error_set(err, ERROR_TOO_LARGE,
                         "there are %zu reports to merge, and the limit is %d",
                         json_array_size(members), MERGE_MAX_MEMBERS);
    job->member_count = json_array_size(members);
    job->members = xcalloc(job->member_count + 1, sizeof *job->members);
    for (size_t i = 0; i < job->member_count; i++)
        describe_member(&job->members[i], json_array_get(members, i), i);
    return 0;
}

/* Whether the path, if it exists, still lies below `root` once ".." and links are followed. */
static bool stays_within(const char *root, const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    return !real || text_after(text_after(real, root), "/");
}

static char *folder_within(const char *root, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", root, name);
    AUTO_FREE char *raw = xasprintf("%s/" REPORT_RAW_FOLDER, path);
    return stays_within(root, path) && stays_within(root, raw) ? TAKE(path) : NULL;
}

static int find_previous(const char *root, struct job *job, struct error *err)
{
    const json_t *previous = json_at(job->description, "previous");
    for (size_t i = 0; i < MERGE_MAX_PREVIOUS; i++) {
        const char *name = json_string_value(
            i == 0 && !json_is_array(previous) ? previous : json_array_get(previous, i));
        if (name && !(job->previous[job->previous_count++] = folder_within(root, name)))
            return error_invalid(err, MERGE_JOB ": the previous run's folder is outside the job's");
    }
    return 0;
}

int job_read(const char *folder, struct job *job, struct error *err)
{
    AUTO_FREE char *root = realpath(folder, NULL);
    if (!root)
        return error_errno(err, errno, "open %s", folder);
    if (input_json(root, MERGE_JOB, &job->description, err) < 0 || describe_members(job, err) < 0)
        return -1;
    for (size_t i = 0; i < job->member_count; i++) {
        struct member *member = &job->members[i];
        const char *name =
            json_text_at(json_array_get(json_at(job->description, "members"), i), "folder");
        const char *finding = json_text_at(member->entry, "finding");
        if (!name)
            member_leave_out(member, "%s", finding ? finding : "no report");
        else if (!(member->folder = folder_within(root, name)))
            member_leave_out(member, "its folder is outside the job's");
    }
    return find_previous(root, job, err);
}

/* A report of `podprof run` has no pod, so its folder stands for one, and its host for a node.
 * One of another tool's file goes by that. */
static json_t *member_of_report(const char *folder, const json_t *summary)
{
    const json_t *source = json_at(summary, "source");
    json_t *member = json_pack("{so so}", "pod", json_text(folder), "report", json_text(folder));
    json_object_set(member, "node", json_at(source, "host"));
    if (json_text_at(source, REPORT_SOURCE_FILE)) {
        json_object_set(member, "pod", json_at(source, REPORT_SOURCE_FILE));
        json_object_set(member, "rank", json_at(source, "rank"));
    }
    if (!json_at(source, "pod"))
        json_object_set_new(member, "workload", json_string("local"));
    const char *const keys[] = { "namespace", "workload", "pod", "node" };
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++)
        copy_text(member, source, keys[i], MAX_NAME);
    return member;
}

int job_from_request(const struct merge_request *request, struct job *job, struct error *err)
{
    job->description = json_pack("{s[] s{}}", "members", "source");
    for (size_t i = 0; i < request->folder_count; i++) {
        json_auto_t *summary = NULL;
        if (input_json(request->folders[i], REPORT_SUMMARY, &summary, err) < 0)
            return error_wrap(err, "%s is not a report", request->folders[i]);
        json_array_append_new(json_at(job->description, "members"),
                              member_of_report(request->folders[i], summary));
    }
    if (describe_members(job, err) < 0)
        return -1;
    bool one_workload = job->member_count > 0;
    for (size_t i = 0; i < job->member_count; i++) {
        job->members[i].folder = xstrdup(request->folders[i]);
        one_workload &= text_equal(job->members[i].workload, job->members[0].workload);
    }
    if (one_workload) {
        json_t *source = json_at(job->description, "source");
        copy_text(source, job->members[0].entry, "namespace", MAX_NAME);
        copy_text(source, job->members[0].entry, "workload", MAX_NAME);
    }
    const char *usual = one_workload && !request->previous_count ? "ranks" : "fleet";
    json_object_set_new(job->description, "kind", json_text(request->kind ? request->kind : usual));
    for (size_t i = 0; i < request->previous_count; i++)
        job->previous[job->previous_count++] = xstrdup(request->previous[i]);
    return 0;
}

void job_free(struct job *job)
{
    for (size_t i = 0; i < job->member_count; i++) {
        free(job->members[i].folder);
        free(job->members[i].workload);
        json_decref(job->members[i].entry);
        json_decref(job->members[i].exit);
    }
    free(job->members);
    for (size_t i = 0; i < job->previous_count; i++)
        free(job->previous[i]);
    json_decref(job->description);
}
