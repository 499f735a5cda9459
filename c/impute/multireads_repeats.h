/* Where the repeats of a block lie, and which are tandem arrays. */
#pragma once

#include "sites.h"
#include "status.h"

#define MS_WINDOW_BASES 32 /* short beside a read, so that an edge has a few windows of its own */

/* A window has multireads, and takes in the break that follows it. Its calls leave out those of the break. */
typedef struct {
    int64_t start, end;   /* rows */
    double step;          /* in windows, from the one before; infinite at the start of a repeat */
    double unit_length;   /* the bases to the nearest place in its repeat that looks like it, or infinite */
    double multi, unique; /* its calls */
    double from_here;     /* the calls of multireads, each weighted by the chance that it is from here */
} ms_repeat_window;

/* Write the windows and return their number, which is at most that of the rows with multireads.
 * A repeat runs across up to `longest_gap` bases that have no reads at all. */
int64_t ms_find_repeats(const ms_sites *sites, int64_t bin_size, double longest_gap, ms_repeat_window *windows,
                        int64_t capacity);
