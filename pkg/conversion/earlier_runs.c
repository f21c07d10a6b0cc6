#include "conversion/earlier_runs.h"

#include "api/capture.h"
#include "api/resources.h"
#include "base/digest.h"
#include "base/text.h"
#include "conversion/listing.h"
#include "report/files.h"

#include <string.h>

/* A retention may have taken the report. */
static int add_run(struct store *store, const char *folder, struct earlier_runs *runs,
                   struct error *err)
{
    AUTO_LISTING struct listing listing = { 0 };
    if (listing_read(store, folder, &listing, err) < 0)
        return -1;
    if (!file_list_has(&listing.report, REPORT_SUMMARY))
        return 0;
    /* Not by its place in the list, which another run may shift while a Job fetches. */
    json_t *name = json_textf("previous/%.16s", digest_sha256(folder, strlen(folder)).hex);
    runs->folders = runs->folders ?: json_array();
    runs->files = runs->files ?: json_object();
    json_array_insert_new(runs->folders, 0, name);
    for (size_t i = 0; i < listing.report.count; i++) {
        const struct listed_file *file = &listing.report.files[i];
        if (!text_equal(file->name, REPORT_SUMMARY) && !text_equal(file->name, REPORT_HISTORY))
            continue;
        AUTO_FREE char *path = xasprintf("%s/%s", json_string_value(name), file->name);
        json_object_set_new(runs->files, path,
                            json_pack("{so sI}", "key", json_textf("%s/%s", folder, file->name),
                                      "size", (json_int_t)file->size));
    }
    return 0;
}

int earlier_runs_find(struct kube *kube, struct store *store, const json_t *set,
                      struct earlier_runs *out, struct error *err)
{
    json_auto_t *schedule = NULL;
    if (resource_find_schedule(kube, set, &schedule, err) < 0)
        return -1;
    /* Under the CRD of an earlier release, a schedule has only its last folder. */
    json_auto_t *folders = json_incref(json_at(schedule, "status", "recentFolders"))
                               ?: json_pack("[s*]", json_text_at(schedule, "status", "lastFolder"));
    AUTO_FREE char *own = capture_folder(set);
    earlier_runs_free(out);
    for (size_t i = 0; i < json_array_size(folders); i++) {
        const char *folder = json_string_value(json_array_get(folders, i));
        if (folder && !text_equal(folder, own) && add_run(store, folder, out, err) < 0)
            return -1;
    }
    return 0;
}

void earlier_runs_list(const struct earlier_runs *runs, struct file_list *files)
{
    const char *name;
    json_t *file;
    json_object_foreach(runs->files, name, file)
        file_list_add(files, name, (uint64_t)json_integer_at(file, "size"));
}

void earlier_runs_free(struct earlier_runs *runs)
{
    json_decref(TAKE(runs->folders));
    json_decref(TAKE(runs->files));
}
