/* Where fragments start, in bins. */
#include <stdlib.h>

#include "rescue/bayes/chain.h"

int ms_bayes_add_shares(ms_buffer *candidates, int64_t start, double *bins, int64_t bin_count) {
    for (const ms_candidate *next; ms_remaining(candidates); candidates->used += next->size) {
        if (!(next = ms_next_candidate(candidates))) return MS_BAD_ARGUMENT;
        int64_t at = next->position - start;
        if (at < 0 || at >= bin_count * MS_BAYES_BIN_BASES) return MS_BAD_ARGUMENT;
        bins[at / MS_BAYES_BIN_BASES] += ms_share_of(next) * (ms_is_unscored(next) ? next->fragment : 1);
    }
    return MS_OK;
}

/* A repeat's ends are found to within 3 bins, and a stray multiread among unique ones makes none. */
enum { REPEAT_REACH = 3, STARTS_FOR_EACH_MULTIREAD = 5 };
enum { USUAL_READ_BASES = 100 }; /* no read starts so near before a gap or the end of a contig */
/* In bins: a usual fragment's middle from its start, and how far those that overlap it reach from there. */
enum { FRAGMENT_MIDDLE = 6, OVERLAP_REACH = 18 };

/* Over the bins before one. */
typedef struct {
    double starts, shared;
    int32_t anchors, with_multireads, with_room, masked;
} sums;

static sums sums_around(const sums *before, int64_t count, int64_t bin, int64_t reach) {
    sums low = before[ms_max64(bin - reach, 0)], high = before[ms_min64(bin + reach + 1, count)];
    return (sums){high.starts - low.starts, high.shared - low.shared, high.anchors - low.anchors,
                  high.with_multireads - low.with_multireads, high.with_room - low.with_room,
                  high.masked - low.masked};
}

static int is_repeat(sums some) { return STARTS_FOR_EACH_MULTIREAD * some.shared > some.starts; }

/* Whether a run of N ends in a bin. Those that pad the contig's end never do. */
static int is_masked(const uint8_t *bases) {
    uint8_t ends = 0;
    for (int i = 0; i < MS_BAYES_BIN_BASES; i++) ends |= (bases[i] == MS_N) & (bases[i + 1] != MS_N);
    return ends;
}

static void average_over_repeats(const sums *before, int64_t count, ms_bayes_reaches reaches, ms_bayes_around *around) {
    int64_t reach = reaches.coverage_bins, flank = reaches.flank_bins;
    for (int64_t bin = 0; bin < count;) {
        int64_t start = bin, end = bin;
        while (end < count && is_repeat(sums_around(before, count, end, REPEAT_REACH))) end++;
        do {
            int64_t low = ms_max64(ms_min64(ms_max64(start, bin - flank), bin - reach), 0);
            int64_t high = ms_min64(ms_max64(ms_min64(end, bin + flank + 1), bin + reach + 1), count);
            double starts = before[high].starts - before[low].starts;
            int64_t bins = ms_max64(before[high].with_room - before[low].with_room, 1);
            around[bin].repeat_starts = (float)starts * (float)(2 * reach + 1) / (float)bins;
        } while (++bin < end);
    }
}

/* A flank this much shallower than its repeat may be so by chance. With no flank, a few bins are like the repeat. */
#define CHANCE_DEPTH_RATIO 1.5
enum { PRIOR_FLANK_BINS = 2 };

/* It writes over `before`. */
static void compare_with_flanks(sums *before, int64_t count, ms_bayes_reaches reaches, ms_bayes_around *around) {
    sums last = before[0], in_flanks = {0};
    for (int64_t bin = 0; bin < count; bin++) {
        sums next = before[bin + 1];
        int is_flank = around[bin].is_unique && next.with_room > last.with_room;
        in_flanks.starts += is_flank * (next.starts - last.starts);
        in_flanks.with_room += is_flank;
        before[bin + 1] = in_flanks;
        last = next;
    }
    for (int64_t bin = 0; bin < count; bin++) {
        sums flanks = sums_around(before, count, bin, reaches.flank_bins);
        double rate = around[bin].starts / (double)(2 * reaches.coverage_bins + 1), prior = PRIOR_FLANK_BINS * rate + 1;
        double ratio = (flanks.starts + prior) / (flanks.with_room * rate + prior);
        around[bin].fair_share = (float)(CHANCE_DEPTH_RATIO * ratio < 1 ? CHANCE_DEPTH_RATIO * ratio : 1);
    }
}

int ms_bayes_survey(const ms_bayes_window *window, const double *shared, ms_bayes_reaches reaches,
                    ms_bayes_around *around) {
    int64_t count = ms_window_length(window) / MS_BAYES_BIN_BASES, reach = reaches.coverage_bins;
    if (count < 0 || reach < 0 || reaches.flank_bins < reach) return MS_BAD_ARGUMENT;
    sums *before = malloc((size_t)(count + 1) * sizeof *before), so_far = {0};
    if (!before) return MS_NO_MEMORY;
    const uint8_t *bases = window->reference.bases;
    for (int64_t bin = 0; bin < count; bin++) {
        before[bin] = so_far;
        so_far.starts += window->starts[bin] + shared[bin];
        so_far.shared += shared[bin];
        /* The bin where a multiread starts may begin in the flank, but the next one lies in the repeat. */
        so_far.anchors += window->reached[bin] & (bin && shared[bin - 1] > 0);
        so_far.with_multireads += shared[bin] > 0;
        const uint8_t *first = bases + bin * MS_BAYES_BIN_BASES;
        so_far.with_room += first[0] != MS_N && first[USUAL_READ_BASES] != MS_N;
        so_far.masked += window->reference.start + bin * MS_BAYES_BIN_BASES >= 0 && is_masked(first);
    }
    before[count] = so_far;
    for (int64_t bin = 0; bin < count; bin++) {
        sums near = sums_around(before, count, bin, reach), far = sums_around(before, count, bin, reaches.flank_bins);
        around[bin].starts = near.starts;
        around[bin].is_unique = !is_repeat(near);
        around[bin].is_anchored = far.anchors > 0;
        around[bin].is_masked = sums_around(before, count, bin + FRAGMENT_MIDDLE, OVERLAP_REACH).masked > 0;
        around[bin].is_sampled = far.with_multireads && bin >= reach && bin + reach < count &&
                                 bases[(bin - reach) * MS_BAYES_BIN_BASES] != MS_N &&
                                 bases[(bin + reach + 1) * MS_BAYES_BIN_BASES - 1] != MS_N;
    }
    average_over_repeats(before, count, reaches, around);
    compare_with_flanks(before, count, reaches, around);
    free(before);
    return MS_OK;
}
