#include "cli/report_input.h"

#include "base/digest.h"
#include "base/text.h"
#include "formats/convert.h"

char *report_input_scratch(void)
{
    const char *temporary = getenv("TMPDIR");
    return xasprintf("%s/podprof-%.16s", text_after(temporary, "/") ? temporary : "/tmp",
                     digest_random().hex);
}

const char *report_input_prepare(const char *input, const char *folder, struct error *err)
{
    if (!formats_needs_converting(input))
        return input;
    struct convert_request request = { input, folder };
    return formats_converter_for(input)->convert(&request, err) < 0 ? NULL : folder;
}
