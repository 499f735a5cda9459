#include "impute/gaps.h"

#include "status.h"

enum { LEAP = 32 }; /* in rows */

/* Whether the row belongs to the same run as the one before it. */
static inline int continues(const ms_sites *sites, int64_t row) {
    if (row <= 0 || row >= sites->count) return 0;
    return !sites->total[row] && !sites->total[row - 1] && sites->contig[row] == sites->contig[row - 1];
}

/* Whether the row a leap ahead has reads, and is too near for a long run to lie between. */
static inline int can_leap(const ms_sites *sites, int64_t row, int64_t longest) {
    int64_t ahead = row + LEAP;
    if (ahead >= sites->count || !sites->total[ahead] || sites->contig[ahead] != sites->contig[row]) return 0;
    return sites->position[ahead] - sites->position[row] <= longest;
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
    int64_t count = 0;
    for (int64_t row = 0; row < sites->count; row++) {
        while (can_leap(sites, row, longest)) row += LEAP;
        if (sites->total[row]) continue;
        int64_t first = row;
        while (continues(sites, row + 1)) row++;
        if (span(sites, first, row + 1, longest_step) <= longest) continue;
        if (count == room) return MS_BAD_ARGUMENT;
        runs[2 * count] = first;
        runs[2 * count++ + 1] = row + 1;
    }
    return count;
}
