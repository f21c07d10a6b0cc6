#include "cli/typed_time.h"

#include "api/duration.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/trim.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum {
    EPOCH_DIGITS = 10,
};

static void skip(const char **at, const char *characters)
{
    *at += strspn(*at, characters);
}

static bool take_word(const char **at, const char *word)
{
    const char *rest = text_after(*at, word);
    *at = rest ?: *at;
    return rest != NULL;
}

static bool take_number(const char **at, size_t least_digits, size_t most_digits, int *number)
{
    size_t digits = MIN(strspn(*at, "0123456789"), most_digits);
    if (digits < least_digits)
        return false;
    for (*number = 0; digits-- > 0; ++*at)
        *number = 10 * *number + **at - '0';
    return true;
}

static int64_t take_fraction_ms(const char **at)
{
    int64_t ms = 0;
    if (!**at || !strchr(".,", **at) || !isdigit((unsigned char)(*at)[1]))
        return 0;
    ++*at;
    for (int64_t unit = 100; isdigit((unsigned char)**at); unit /= 10, ++*at)
        ms += unit * (**at - '0');
    return ms;
}

/* The year comes first, since countries differ on the order of the rest otherwise. */
static bool take_date(const char **at, struct tm *fields)
{
    const char *next = *at;
    int year, month, day;
    if (!take_number(&next, 4, 4, &year))
        return false;
    char mark[2] = { *next && strchr("-/.", *next) ? *next++ : '\0' };
    if (!take_number(&next, mark[0] ? 1 : 2, 2, &month) || !take_word(&next, mark) ||
        !take_number(&next, mark[0] ? 1 : 2, 2, &day))
        return false;
    struct tm date = { .tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day };
    if (timegm(&date) < 0 || date.tm_mon != month - 1 || date.tm_mday != day)
        return false;
    *fields = date;
    *at = next;
    return true;
}

static bool take_named_day(const char **at, int64_t now_ms, struct tm *fields)
{
    bool is_yesterday = take_word(at, "yesterday");
    if (!is_yesterday && !take_word(at, "today"))
        return false;
    struct tm local;
    localtime_r(&(time_t){ now_ms / SECOND_MS }, &local);
    *fields = (struct tm){ .tm_year = local.tm_year,
                           .tm_mon = local.tm_mon,
                           .tm_mday = local.tm_mday - is_yesterday };
    timegm(fields);
    return true;
}

/* After a date, the colons may be left out, as in a report's name. */
static bool take_clock(const char **at, bool is_dated, struct typed_time *time)
{
    struct tm *fields = &time->fields;
    const char *mark = is_dated && strspn(*at, "0123456789") >= 4 ? "" : ":";
    if (!take_number(at, 1, 2, &fields->tm_hour))
        return false;
    bool has_minutes = take_word(at, mark);
    if (has_minutes && !take_number(at, 2, 2, &fields->tm_min))
        return false;
    if (has_minutes && take_word(at, mark) && !take_number(at, 2, 2, &fields->tm_sec) && *mark)
        return false;
    time->ms = take_fraction_ms(at);
    skip(at, " ");
    bool is_pm = take_word(at, "pm") || take_word(at, "p.m.");
    if (is_pm || take_word(at, "am") || take_word(at, "a.m.")) {
        if (fields->tm_hour < 1 || fields->tm_hour > 12)
            return false;
        fields->tm_hour = fields->tm_hour % 12 + (is_pm ? 12 : 0);
    } else if (!has_minutes) {
        return false;
    }
    return fields->tm_hour < 24 && fields->tm_min < 60 && fields->tm_sec < 60;
}

static bool take_zone(const char **at, struct typed_time *time)
{
    skip(at, " ");
    time->has_zone = take_word(at, "z") || take_word(at, "utc") || take_word(at, "gmt");
    bool is_west = take_word(at, "-");
    if (!is_west && !take_word(at, "+"))
        return true;
    int hours, minutes = 0;
    if (!take_number(at, 1, 2, &hours) ||
        ((take_word(at, ":") || **at) && !take_number(at, 2, 2, &minutes)))
        return false;
    time->has_zone = true;
    time->zone_s = (is_west ? -60L : 60L) * (60 * hours + minutes);
    return hours < 24 && minutes < 60;
}

static bool parse_by_clock(const char *at, int64_t now_ms, struct typed_time *time)
{
    bool is_dated = take_date(&at, &time->fields) || take_named_day(&at, now_ms, &time->fields);
    time->form = is_dated ? TIME_DATED : TIME_OF_DAY;
    if (is_dated && !*at)
        return true;
    if (is_dated)
        skip(&at, " t_,");
    return take_clock(&at, is_dated, time) && take_zone(&at, time) && !*at;
}

static bool parse_epoch(const char *at, struct typed_time *time)
{
    take_word(&at, "@");
    if (strspn(at, "0123456789") != EPOCH_DIGITS)
        return false;
    *time = (struct typed_time){ TIME_EXACT, strtoll(at, NULL, 10) * SECOND_MS };
    at += EPOCH_DIGITS;
    time->ms += take_fraction_ms(&at);
    return !*at;
}

/* It must have a unit, or 3 could as well be an hour of the day. */
static bool parse_relative(char *text, struct typed_time *time)
{
    size_t length = strlen(text);
    bool is_ago = length > strlen("ago") && text_equal(text + length - strlen("ago"), "ago");
    if (is_ago)
        text[length -= strlen("ago")] = '\0';
    const char *at = text;
    is_ago |= take_word(&at, "-") || take_word(&at, "now-");
    if (!is_ago)
        take_word(&at, "+");
    AUTO_FREE char *duration = text_trimmed(at);
    *time = (struct typed_time){ is_ago ? TIME_AGO : TIME_OFFSET };
    return strpbrk(duration, "smhd") && duration_parse(duration, &time->ms) && time->ms >= 0;
}

bool typed_time_parse(const char *text, int64_t now_ms, struct typed_time *time)
{
    AUTO_FREE char *plain = trim_value(text);
    for (char *at = plain; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    tzset();
    *time = (struct typed_time){ TIME_AGO };
    return text_equal(plain, "now") || parse_by_clock(plain, now_ms, time) ||
           parse_epoch(plain, time) || parse_relative(plain, time);
}

static long offset_at(time_t time_s)
{
    struct tm local;
    return localtime_r(&time_s, &local) ? local.tm_gmtoff : 0;
}

bool typed_time_find(const struct typed_time *time, int64_t near_ms, int days,
                     struct occurrences *found)
{
    struct tm fields = time->fields;
    if (time->form == TIME_OF_DAY) {
        time_t near_s = near_ms / SECOND_MS;
        struct tm day;
        gmtime_r(&(time_t){ near_s + (time->has_zone ? time->zone_s : offset_at(near_s)) }, &day);
        fields.tm_year = day.tm_year;
        fields.tm_mon = day.tm_mon;
        fields.tm_mday = day.tm_mday + days;
    }
    time_t as_utc_s = timegm(&fields), day_s = DAY_MS / SECOND_MS;
    bool exists = false;
    *found = (struct occurrences){ INT64_MAX, INT64_MIN };
    /* Clocks are changed at most once in two days, so it has one of these two offsets. */
    for (time_t side_s = as_utc_s - day_s; side_s <= as_utc_s + day_s; side_s += 2 * day_s) {
        long offset_s = time->has_zone ? time->zone_s : offset_at(side_s);
        int64_t time_ms = (as_utc_s - offset_s) * SECOND_MS + time->ms;
        bool holds = time->has_zone || offset_at(as_utc_s - offset_s) == offset_s;
        if (!exists)
            *found = (struct occurrences){ time_ms, time_ms };
        else if (holds)
            *found =
                (struct occurrences){ MIN(found->first_ms, time_ms), MAX(found->last_ms, time_ms) };
        exists |= holds;
    }
    return exists;
}

struct local_time_text local_time_format(int64_t wall_ms)
{
    struct local_time_text result = { "" };
    struct tm local;
    if (localtime_r(&(time_t){ wall_ms / SECOND_MS }, &local))
        strftime(result.text, sizeof result.text, "%Y-%m-%d %H:%M:%S %Z", &local);
    return result;
}
