#include "controller/conversion/context.h"

#include "conversion/capture_context.h"
#include "report/report.h"

#include <string.h>

int context_store(const struct conversion_task *task, struct file_list *files, struct error *err)
{
    if (file_list_has(files, REPORT_CONTEXT))
        return 0;
    AUTO_FREE char *text = capture_context(task->object, &task->status);
    if (!text)
        return error_set(err, ERROR_CORRUPT, "the Capture's status lacks its pod");
    AUTO_FREE char *key = xasprintf("%s/" REPORT_RAW_FOLDER "/" REPORT_CONTEXT, task->folder);
    /* The same input gives the same files, so a late write of an earlier try spoils no manifest. */
    struct store_object object = { key, "application/json", strlen(text), .write_once = true };
    if (store_put(task->controller->store, &object, text, err) < 0 && err->kind != ERROR_EXISTS)
        return -1;
    file_list_add(files, REPORT_CONTEXT, object.size);
    return 0;
}
