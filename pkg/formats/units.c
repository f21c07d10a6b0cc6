#include "formats/units.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

int64_t unit_nanoseconds(const char *unit)
{
    static const struct {
        const char *name;
        int64_t ns;
    } units[] = { { "nanoseconds", 1 },
                  { "microseconds", 1000 },
                  { "milliseconds", MILLISECOND_NS },
                  { "seconds", SECOND_NS } };
    for (size_t i = 0; i < ARRAY_LENGTH(units); i++)
        if (text_equal(unit, units[i].name))
            return units[i].ns;
    return 0;
}
