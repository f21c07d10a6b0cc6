/* What each rank did in a stretch, reduced to a small record, so that one recording and those of
 * many pods are judged alike. A job with no ranks has one, which stands for its loop. */
#pragma once

#include "causes/ranks.h"
#include "report/stretch/parts.h"

struct suspect {
    json_t *causes;        /* of its own loop, in the judged part */
    json_t *before_causes; /* NULL if there is no time before */
    json_t *place;         /* a cause that says where it spent the judged part */
    json_t *grown;         /* one for the place whose share has grown most, or NULL */
    double growth;         /* of that share */
    double before_share;   /* that it waited for other ranks */

    json_t *exit;
    json_t *stacks;      /* the last of its threads */
    json_t *last_place;  /* in the user's code, as a cause has it */
    int64_t last_own_ms; /* when it was last seen there */
    int64_t last_ms;     /* and anywhere */
    int64_t doubt_ms;    /* how much of its end the recording may lack */
    bool last_awaited_ranks;
};

struct suspects {
    struct stretch_spec spec;
    struct suspect *list; /* by a rank's id */
    size_t count, capacity;
    json_t *pace; /* the fullest that any recording has, or NULL */
    double before_seconds;
};

/* After ranks_add has added one recording's judged part, from `first` on. `exit` may be NULL. */
void suspects_add(struct suspects *suspects, const struct ranks *ranks, size_t first,
                  const struct stretch_parts *parts, json_t *exit, bool has_end);
const struct suspect *suspect_of(const struct suspects *suspects, const struct rank *rank);
/* The rank whose process raised the alarm, or NULL. */
const struct rank *suspects_alarmed(const struct suspects *suspects, const struct ranks *ranks);
void suspects_free(struct suspects *suspects);
