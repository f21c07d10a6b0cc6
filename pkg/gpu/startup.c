#include "gpu/startup.h"

#include "base/clock.h"

#include <sys/param.h>

#define LEAST_WINDOW_SHARE 0.1
#define MOST_KERNEL_SHARE 0.1 /* of all kernel time */
#define LEAST_BUSIER 5        /* how many times as busy the GPUs are afterwards */
/* A loop that waits for its data has gaps too, but they come again. */
#define LEAST_LONGER 2

enum {
    LEAST_STARTUP_NS = SECOND_NS / 4,
    LEAST_LATER_OPERATIONS = 10,
    BINS = 4096,
};

/* A part of the window. Its gaps are shorter than any that matter, so events need no order. */
struct bin {
    int64_t first_start_ns, last_end_ns; /* of the operations that start in it */
    double kernel_ns;
    uint64_t operations;
};

static void fill_bins(const struct trace *trace, struct bin *bins)
{
    int64_t bin_ns = (trace->end_ns - trace->start_ns) / BINS + 1;
    for (const struct gpu_event *event = trace->gpu; event < trace->gpu + trace->gpu_count;
         event++) {
        struct bin *bin = &bins[(event->start_ns - trace->start_ns) / bin_ns];
        bool is_first = bin->operations++ == 0;
        bin->first_start_ns =
            is_first ? event->start_ns : MIN(bin->first_start_ns, event->start_ns);
        bin->last_end_ns = is_first ? event->end_ns : MAX(bin->last_end_ns, event->end_ns);
        bin->kernel_ns += event->kind <= GPU_GRAPH ? (double)(event->end_ns - event->start_ns) : 0;
    }
}

int64_t startup_end_ns(const struct trace *trace)
{
    if (trace->gpu_count == 0)
        return trace->start_ns;
    AUTO_FREE struct bin *bins = xcalloc(BINS, sizeof *bins);
    AUTO_FREE int64_t *gaps_ns = xcalloc(BINS, sizeof *gaps_ns); /* before each bin's first */
    fill_bins(trace, bins);
    int64_t busy_until_ns = trace->start_ns;
    double all_ns = 0;
    for (size_t i = 0; i < BINS; i++) {
        if (bins[i].operations == 0)
            continue;
        gaps_ns[i] = bins[i].first_start_ns - busy_until_ns;
        busy_until_ns = MAX(busy_until_ns, bins[i].last_end_ns);
        all_ns += bins[i].kernel_ns;
    }

    struct bin later = { 0 };
    double longest_later_ns = 0, window_ns = (double)(trace->end_ns - trace->start_ns);
    for (size_t i = BINS; i-- > 0;) {
        later.kernel_ns += bins[i].kernel_ns;
        later.operations += bins[i].operations;
        if (gaps_ns[i] <= 0)
            continue;
        double length_ns = (double)(bins[i].first_start_ns - trace->start_ns);
        double early_ns = all_ns - later.kernel_ns;
        bool ends_a_phase = (double)gaps_ns[i] > LEAST_LONGER * longest_later_ns ||
                            (early_ns < 1 && length_ns > LEAST_LONGER * longest_later_ns);
        if (ends_a_phase && length_ns >= MAX(LEAST_STARTUP_NS, LEAST_WINDOW_SHARE * window_ns) &&
            later.operations >= LEAST_LATER_OPERATIONS && early_ns < MOST_KERNEL_SHARE * all_ns &&
            later.kernel_ns / (window_ns - length_ns) > LEAST_BUSIER * early_ns / length_ns)
            return bins[i].first_start_ns;
        longest_later_ns = MAX(longest_later_ns, (double)gaps_ns[i]);
    }
    return trace->start_ns;
}
