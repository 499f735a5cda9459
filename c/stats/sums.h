/* Sums over ranges of sites. They are all integers, so the order in which sites arrive cannot change them. */
#pragma once

#include "sites.h"
#include "status.h"

/* Levels are summed in millionths, which is all that a table prints of them. */
#define MS_STATS_LEVEL_UNITS 1000000
/* A sum of levels weighted by reads would overflow, so its bits are split here into two sums. */
#define MS_STATS_LOW_BITS 20

enum { MS_STATS_MISSING, MS_STATS_UNINFORMATIVE, MS_STATS_INFORMATIVE, MS_STATS_COVERAGE_CLASSES };

/* The sums of one cell. Those from MS_STATS_CALLED on stay 0 for a count table. */
enum {
    MS_STATS_SITES,
    MS_STATS_COVERED,
    MS_STATS_READS_METHYLATED,
    MS_STATS_READS_TOTAL,
    MS_STATS_CALLED,
    MS_STATS_METHYLATED,
    MS_STATS_INTERMEDIATE,
    MS_STATS_WITH_POSTERIOR,
    MS_STATS_CONFIDENT,
    MS_STATS_WITH_LEVEL,
    MS_STATS_LEVEL,
    MS_STATS_READS_WITH_LEVEL,
    MS_STATS_WEIGHTED_LOW,
    MS_STATS_WEIGHTED_HIGH,
    MS_STATS_SUMS
};

/* Add the rows from first[i] up to last[i] to cells[slot[i]][context class][coverage class][sum], for each range i.
 * `coverage_classes` is MS_STATS_COVERAGE_CLASSES, or 1 to pool them. Rows of no class are left out. */
int ms_stats_add_ranges(const ms_sites *sites, const int64_t *first, const int64_t *last, const int64_t *slot,
                        int64_t ranges, int64_t *cells, int64_t slots, int coverage_classes);
