/* Runs of rows without reads, and what they do to the calls. */
#pragma once

#include "sites.h"

#define MS_EDGE_ROWS 4   /* enough to see both strands */
#define MS_EDGE_BASES 10
#define MS_DEEP_EDGE 32  /* in reads; deeper edges count alike */

typedef struct {
    int64_t first, end; /* its first row, and the row after its last */
    double unseen;      /* from 0 to 1: how little the reads around it say of it */
    int64_t is_contig;  /* its contig has no reads */
} ms_gap;

/* Write the depth of an edge at each of these rows: the most reads in the few rows from it on. */
int ms_edge_depths(const ms_sites *sites, const int64_t *rows, int64_t count, int64_t *depths);

/* Find each such run that spans over `longest` bases. A row adds at most `longest_step` to its run. abrupt_odds[depth]
 * are the odds that an edge's reads are cut off. Return the number of gaps, or an error if there is room for fewer.
 * `is_contig` is set as far as these sites show. */
int64_t ms_long_gaps(const ms_sites *sites, int64_t longest, int64_t longest_step, const double *abrupt_odds,
                     ms_gap *gaps, int64_t room);

/* In posterior[site][type], move `chance` times a gap's `unseen` to one type. */
int ms_favour_in_gaps(const ms_gap *gaps, int64_t gap_count, float *posterior, int64_t site_count, int type,
                      double chance);

/* Leave each site of a gap at least `chance` to be unmethylated, or in a whole contig `either_way` for each status. */
int ms_doubt_in_gaps(const ms_gap *gaps, int64_t gap_count, const ms_sites *sites, double chance, double either_way);
