#include "impute/gaps.h"

#include "status.h"

/* Whether the row belongs to the same run as the one before it. */
static inline int continues(const ms_sites *sites, int64_t row) {
    if (row <= 0 || row >= sites->count) return 0;
    return !sites->total[row] && !sites->total[row - 1] && sites->contig[row] == sites->contig[row - 1];
}

static int64_t span(const ms_sites *sites, int64_t first, int64_t end, int64_t longest_step) {
    int64_t bases = 0;
    for (int64_t row = first + 1; row < end; row++) {
        int64_t step = sites->position[row] - sites->position[row - 1];
        bases += step < longest_step ? step : longest_step;
    }
    return bases;
}

int64_t ms_long_gaps(const ms_sites *sites, int64_t longest, int64_t longest_step, int64_t *runs, int64_t room) {
    if (longest < 0 || longest_step < 1) return MS_BAD_ARGUMENT;
    /* A long run has more rows than this, so it holds one of the rows that are looked at. */
    int64_t stride = longest / longest_step + 1, count = 0;
    for (int64_t row = 0; row < sites->count; row += stride) {
        if (sites->total[row]) continue;
        int64_t first = row;
        while (continues(sites, first)) first--;
        while (continues(sites, row + 1)) row++;
        if (span(sites, first, row + 1, longest_step) <= longest) continue;
        if (count == room) return MS_BAD_ARGUMENT;
        runs[2 * count] = first;
        runs[2 * count++ + 1] = row + 1;
    }
    return count;
}
