/* Sums over the neighbours of each site, which fade with distance. */
#pragma once

#include <stdint.h>

/* sums[row][i] is the sum over every j but i of values[row][j], times each decay on the way from j to i.
 * decays[i] lies between sites i - 1 and i. */
void ms_nearby_sums(const float *values, int64_t rows, int64_t count, const float *decays, float *sums);
