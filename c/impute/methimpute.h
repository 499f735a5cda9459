/* The per-site work of METHimpute's model (Taudt et al. 2018), apart from forward-backward. */
#pragma once

#include "sites.h"
#include "status.h"

#define MS_METHIMPUTE_MAX_GROUPS 6   /* of contexts */
#define MS_METHIMPUTE_MAX_READS 500  /* a deeper site is scaled down to this, METHimpute's cut-off */
#define MS_METHIMPUTE_DISTANCES 51   /* correlations are kept for 0 to 50 bases between neighbours */
#define MS_METHIMPUTE_PAIR_SHIFT 56  /* the top byte of an entry key */

/* A site's context has no group, as CHH has none among six contexts. */
enum { MS_METHIMPUTE_NO_GROUP = -20 };

typedef struct {
    int64_t contig; /* -1 before the first site */
    int64_t position;
    int group;
    double level; /* negative without reads */
} ms_methimpute_neighbour;

/* `group_of` maps each context code to a group, or to MS_METHIMPUTE_MAX_GROUPS or more for none. */

/* A row key is group << 32 | methylated << 16 | total. An entry key is pair << MS_METHIMPUTE_PAIR_SHIFT | distance,
 * where pair is groups * the last site's group + this site's; at the start of a contig it is all ones. The distance
 * stops at farthest[pair]. */
int ms_methimpute_keys(const ms_sites *sites, const uint8_t *group_of, int groups, const uint64_t *farthest,
                       const ms_methimpute_neighbour *before, uint64_t *row_keys, uint64_t *entry_keys);

/* Add each pair of covered neighbours to sums[first group][second group][distance][n, x, y, xx, yy, xy] of their
 * levels. `last` holds the last site of the chain, or with `separate` of each group's chain, and is kept up to date. */
int ms_methimpute_correlate(const ms_sites *sites, const uint8_t *group_of, int separate, ms_methimpute_neighbour *last,
                            double *sums);

/* Fill the calls from the posterior, [site][8], of 2 or 3 states, and from rates[row[site]][state]. */
int ms_methimpute_calls(const float *posterior, const uint32_t *row, const float *rates, int64_t row_count, int states,
                        ms_sites *sites);
