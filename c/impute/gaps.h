/* Runs of rows without reads. */
#pragma once

#include "sites.h"

/* Write the first row, and the row after the last, of each such run that spans over `longest` bases. A row adds at
 * most `longest_step` to its run. Return the number of runs, or an error if `runs` has room for fewer. */
int64_t ms_long_gaps(const ms_sites *sites, int64_t longest, int64_t longest_step, int64_t *runs, int64_t room);
