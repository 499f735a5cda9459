/* Molecules that escaped conversion, as a count table shows them. docs/methods/models.md has the test. */
#pragma once

#include "sites.h"

/* Take each such molecule's call off `methylated` and `total`, in place. `prior` is the share of molecules that is
 * expected to be unconverted, over 0. Rows with no strand are left alone. */
int ms_drop_unconverted(const ms_sites *sites, double prior);

#define MS_CHH_WINDOW_ROWS 256 /* several reads long */

typedef struct {
    int64_t sites, calls, kept_calls, kept_methylated;
} ms_chh_window;

/* Sum the CHH sites of each window of rows, before and after the molecules were dropped. The last may be short. */
int ms_sum_chh_windows(const ms_sites *whole, const ms_sites *kept, ms_chh_window *windows, int64_t window_count);
