/* The score of BAM-ABS (Tran et al. 2016), from a pile-up of the unique reads that slides with the candidates. */
#pragma once

#include "rescue/candidate.h"

/* Twice the longest candidate: one for it, and one for the reads that start inside it. */
#define MS_ABS_WINDOW 65536

typedef struct {
    double reads, trust; /* how many show a base, and the sum of their chances of being right */
} ms_abs_sums;

/* Zero it, then set the two tables. */
typedef struct {
    double priors[2][5][4]; /* by whether G follows, reference base and read base, all on the converted strand */
    double trust[64];       /* by quality */
    int32_t contig;
    int64_t end; /* of what the window holds */
    ms_abs_sums window[MS_ABS_WINDOW][2][4];
} ms_abs_scorer;

/* Append a float to `scores` for each candidate: the sum of the natural logs of its bases' posteriors, or minus
 * infinity where no unique read covers it and it has a rival. `reference` holds the bases of `extent`.
 * Returns early when `reads` is used up; pass NULL once there are no more. */
int ms_abs_score(ms_abs_scorer *scorer, ms_buffer *reads, ms_buffer *candidates, const uint8_t *reference,
                 const ms_extent *extent, ms_buffer *scores);
