#include "cohort/nearby.h"

enum { LANES = 4 }; /* rows that go together, since each step of one waits for the step before */
static const float TINY = 1e-18f; /* keeps a fading sum from the subnormal numbers, which are slow */

static inline void sum_rows(const float *restrict values, int lanes, int64_t count, const float *restrict decays,
                            float *restrict sums) {
    float before[LANES] = {0}, after[LANES] = {0};
    for (int64_t site = 0; site < count; site++) {
        for (int lane = 0; lane < lanes; lane++) {
            float reached = before[lane] * decays[site];
            sums[lane * count + site] = reached;
            before[lane] = reached + (values[lane * count + site] + TINY);
        }
    }
    for (int64_t site = count - 1; site >= 0; site--) {
        for (int lane = 0; lane < lanes; lane++) {
            sums[lane * count + site] += after[lane];
            after[lane] = (after[lane] + (values[lane * count + site] + TINY)) * decays[site];
        }
    }
}

void ms_nearby_sums(const float *values, int64_t rows, int64_t count, const float *decays, float *sums) {
    int64_t row = 0;
    for (; row + LANES <= rows; row += LANES) sum_rows(values + row * count, LANES, count, decays, sums + row * count);
    for (; row < rows; row++) sum_rows(values + row * count, 1, count, decays, sums + row * count);
}
