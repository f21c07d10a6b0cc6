#include "report/report.h"

#include "base/file.h"
#include "base/json.h"
#include "causes/cause.h"
#include "profile/label.h"
#include "report/merge/print.h"
#include "report/weight.h"

enum {
    MAX_SUMMARY_SIZE = 64 << 20,
    MAX_NAME = 100,
    MAX_SENTENCE = 2000,
    SHOWN_FUNCTIONS = 5,
};

static void print_functions(const json_t *summary, FILE *to)
{
    const json_t *functions = json_at(summary, "topSelf");
    bool has_sizes = weight_of_summary(summary) == WEIGHT_BYTES;
    double period = (double)weight_period_of_summary(summary);
    for (size_t i = 0; i < json_array_size(functions) && i < SHOWN_FUNCTIONS; i++) {
        const json_t *function = json_array_get(functions, i);
        AUTO_FREE char *name = label_short(json_text_at(function, "name"), MAX_NAME);
        if (i == 0)
            fprintf(to, "\n   Self   Total  %sFunction\n", has_sizes ? "Self size  " : "");
        fprintf(to, "%6.1f%% %6.1f%%  ", json_number_value(json_at(function, "selfPercent")),
                json_number_value(json_at(function, "totalPercent")));
        if (has_sizes)
            fprintf(
                to, "%9s  ",
                weight_format_bytes(period * json_number_value(json_at(function, "self"))).text);
        fprintf(to, "%s\n", name);
    }
}

static void print_places(const json_t *places, FILE *to)
{
    for (size_t i = 0; i < json_array_size(places) && i < SHOWN_FUNCTIONS; i++) {
        const json_t *place = json_array_get(places, i);
        AUTO_FREE char *where = cause_place_text(place);
        fprintf(to, "%s%9s %6.1f%% %8lld  %s\n",
                i ? "" : "\n    Added   Share  Process  First touched in\n",
                weight_format_bytes((double)json_integer_at(place, "bytes")).text,
                json_number_value(json_at(place, "percent")),
                (long long)json_integer_at(place, "pid"), where);
    }
}

static void print_field(const json_t *object, const char *key, const char *before,
                        const char *after, FILE *to)
{
    AUTO_FREE char *text = label_short(json_text_at(object, key), MAX_SENTENCE);
    if (*text)
        fprintf(to, "%s%s%s", before, text, after);
}

void report_print_findings(const json_t *findings, FILE *to)
{
    size_t index;
    json_t *finding;
    json_array_foreach(findings, index, finding) {
        print_field(finding, "severity", "\n", " ", to);
        print_field(finding, "code", "", ": ", to);
        print_field(finding, "message", "", "\n", to);
        print_field(finding, "remedy", "  Fix: ", "\n", to);
    }
}

/* The verdict is the first. */
static void print_further_causes(const json_t *causes, FILE *to)
{
    for (size_t i = 1; i < json_array_size(causes); i++) {
        print_field(json_array_get(causes, i), "message", "Also: ", " ", to);
        print_field(json_array_get(causes, i), "remedy", "", "\n", to);
    }
}

void report_print_summary(const json_t *summary, FILE *to)
{
    print_field(summary, "verdict", "", "\n", to);
    print_further_causes(json_at(summary, "causes"), to);
    for (size_t i = 0; i < json_array_size(json_at(summary, "evidence")); i++) {
        const json_t *sentence = json_array_get(json_at(summary, "evidence"), i);
        AUTO_FREE char *line = label_short(json_string_value(sentence), MAX_SENTENCE);
        fprintf(to, "  - %s\n", line);
    }
    if (json_at(summary, "kind"))
        merge_print(summary, to);
    else if (json_at(summary, "resident"))
        print_places(json_at(summary, "resident", "places"), to);
    else
        print_functions(summary, to);
    report_print_findings(json_at(summary, "findings"), to);
}

int report_print(const char *folder, FILE *to, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/" REPORT_SUMMARY, folder);
    AUTO_BUFFER struct buffer text = { 0 };
    json_auto_t *summary = NULL;
    if (file_read(path, MAX_SUMMARY_SIZE, &text, err) < 0)
        return -1;
    if (json_parse_object(buffer_text(&text), text.size, &summary, err) < 0)
        return error_wrap(err, "%s", path);

    report_print_summary(summary, to);
    fprintf(to, "\nReport: %s/" REPORT_PAGE "\n", folder);
    return 0;
}
