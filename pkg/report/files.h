/* The names of a report's files. */
#pragma once

#include <stdbool.h>

#define REPORT_FORMAT_VERSION 1
#define REPORT_MANIFEST "manifest.json"
#define REPORT_SUMMARY "summary.json"
#define REPORT_PAGE "report.html"
#define REPORT_HISTORY "history.json" /* only a fleet's */
/* In a report of another tool's files of several ranks: a folder of each rank's own report. */
#define REPORT_MEMBERS_FOLDER "ranks"
/* The key in "source" that names another tool's file, if the report was made of one. */
#define REPORT_SOURCE_FILE "file"
/* The report's folder for what it was made from: the segments and the context. */
#define REPORT_RAW_FOLDER "raw"

/* What the samples cannot tell. The file and each of its fields are optional:
 *
 *   {"formatVersion": 1,
 *    "source": {"namespace", "workload", "pod", "podUID", "container", "image", "imageID", "node",
 *               "capture"} or {"command": [...], "host", "exitCode"},
 *    "options": {"profile": "cpu", ...},
 *    "versions": {"agent", "kernel", ...},
 *    "findings": [...],
 *    "partial": true,
 *    "exit": {"code": 137, "reason": "OOMKilled"},
 *    "endReason": "target-exited"}
 *
 * Missing or damaged segments make a report partial. So does having no last segment, unless
 * "endReason" accounts for that. "exit" is there only if the workload ended in the window; its
 * "reason" is optional, and profile/exit.h has the values.
 */
#define REPORT_CONTEXT "context.json"

/* Whether a name from outside is fit for a file of a report, or of its raw folder. */
bool report_is_file_name(const char *name);
/* So that a browser shows a report straight from the bucket. */
const char *report_content_type(const char *name);
