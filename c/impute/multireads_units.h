/* The sites of a window, as the loops of multireads.h read them. */
#pragma once

#include <stdbool.h>

#include "context.h"
#include "impute/multireads.h"

enum {
    TYPES = MS_FAMILY_TYPES,
    SHARES = MS_FAMILY_SHARES,
    RELATIONS = MS_FAMILY_RELATIONS,
    LEVELS = MS_FAMILY_LEVELS,
    STATES = RELATIONS * TYPES,
    CASES = 2 * SHARES,
    HALF = SHARES / 2,
    ALIKE = CASES - 1,
    COUNTS = (MS_FAMILY_DEPTH + 1) * (MS_FAMILY_DEPTH + 2) / 2
};

/* Every processor has vectors of four. */
typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));

static inline float sum_of(quad values) { return (values[0] + values[2]) + (values[1] + values[3]); }

/* A lone cytosine or both strands of a CG. */
typedef struct {
    int rows, class;
    int own, family; /* the numbers of its counts, of unique reads and of multireads; 0 if it has none */
} unit;

static inline int number_of_counts(uint64_t methylated, uint64_t total) {
    if (methylated > total) methylated = total;
    if (total > MS_FAMILY_DEPTH) {
        methylated = (methylated * MS_FAMILY_DEPTH + total / 2) / total;
        total = MS_FAMILY_DEPTH;
    }
    return (int)(total * (total + 1) / 2 + methylated);
}

static inline int class_at(const ms_sites *sites, int64_t row) {
    int class = ms_context_class(sites->context[row]);
    return class < MS_CHH ? class : MS_CHH;
}

static inline int counts_at(const uint32_t *methylated, const uint32_t *total, int64_t row, int paired) {
    return number_of_counts(methylated[row] + (uint64_t)paired * methylated[row + paired],
                            total[row] + (uint64_t)paired * total[row + paired]);
}

static inline unit unit_at(const ms_sites *sites, int64_t row, int64_t end) {
    int class = class_at(sites, row);
    int64_t next = row + (row + 1 < end);
    int facing = (sites->strand[row] == MS_PLUS) & (sites->strand[next] == MS_MINUS);
    int paired = (class == MS_CG) & facing & (sites->position[next] - 1 == sites->position[row]);
    return (unit){1 + paired, class, counts_at(sites->methylated, sites->total, row, paired),
                  counts_at(sites->multi_methylated, sites->multi_total, row, paired)};
}

static inline bool are_valid(const ms_family_windows *windows) {
    for (int64_t w = 0; w < windows->count; w++)
        if (windows->starts[w] < 0 || windows->ends[w] > windows->sites->count) return false;
    return windows->sites->multi_total;
}

/* The case of a relation in CG (group 0) or in the other contexts (group 1). */
static inline int case_of(int relation, int group) {
    if (relation < CASES) return relation;
    return group ? (relation - CASES) * SHARES + HALF : ALIKE;
}
