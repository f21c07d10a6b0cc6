/* A cause is an object of summary.json. docs/causes.md has its codes and fields. */
#pragma once

#include "causes/blame.h"
#include "causes/loop.h"

/* A rule's least share of the loop's time, unless it has its own. */
#define LEAST_CAUSE_SHARE 0.2

/* What every rule is given. */
struct inquiry {
    const struct observations *of;
    struct loop loop;
    const json_t *exit; /* as in summary.json, or NULL */
    json_t *causes;
    unsigned judged_roles; /* a filter's: it leaves out event loops once they have been judged */
    bool is_of_one_rank;   /* the recording's other ranks are left aside */
};

/* `share` is from 0 to 1, or NAN where none applies. `blame` may be NULL. Returns the cause,
 * borrowed. */
json_t *cause_add(json_t *causes, const char *code, double share, const struct blame *blame,
                  const char *remedy, const char *format, ...) PRINTF_LIKE(6);

void cause_set_thread(json_t *cause, const struct observations *observations, uint32_t thread);
/* If the thread's process has one. */
void cause_set_rank(json_t *cause, const struct observations *observations, uint32_t thread);
/* Takes out those that only repeat what a hang or a straggler explains. */
void causes_drop_repeats(json_t *causes);
/* Puts them in the order of summary.json. */
void causes_sort(json_t *causes);

/* What a cause's sentences are made of, for a part of the loop's time. */
struct holdup {
    double share;
    struct blame blame;
    char *subject;  /* "The loop" */
    char *how_long; /* "89% of the time" */
    char *where;    /* " in load (data.py:12)", or "" */
};

struct holdup holdup_of(const struct loop *loop, const struct selection *part);
void holdup_free(struct holdup *holdup);

#define AUTO_HOLDUP AUTO(holdup_free)

/* "sleeps", "waits for a socket" and so on. */
const char *state_verb(enum state state);
/* An object's function, file and line, as "load (data.py:12)". The caller frees it. */
char *cause_place_text(const json_t *place);
