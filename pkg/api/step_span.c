#include "api/step_span.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

#define MAX_STEP 1000000000

static bool read_step(const char *text, size_t length, uint64_t *step)
{
    AUTO_FREE char *part = xstrndup(text, length);
    AUTO_FREE char *digits = text_trimmed(part);
    return text_to_unsigned(digits, MAX_STEP, step) && *step > 0;
}

int step_span_parse(const char *value, uint32_t *first_step, uint32_t *last_step, struct error *err)
{
    const char *dash = strchr(value, '-');
    const char *second = dash ? dash + 1 : value;
    uint64_t first = 0, last = 0;
    if (!read_step(value, strcspn(value, "-"), &first) ||
        !read_step(second, strlen(second), &last) || last < first)
        return error_invalid(
            err, "\"%.40s\" is not a span of steps, counted from 1; use one such as 50-60", value);
    *first_step = (uint32_t)first;
    *last_step = (uint32_t)last;
    return 0;
}
