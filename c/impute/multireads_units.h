/* The sites of a window, as the loops of multireads.h read them. */
#pragma once

#include <stdbool.h>

#include "impute/multireads.h"

enum {
    SHARES = MS_FAMILY_SHARES,
    FAMILIES = SHARES + 2,
    RELATIONS = MS_FAMILY_RELATIONS,
    PAIRS = MS_FAMILY_PAIRS,
    STATES = RELATIONS * PAIRS,
    CONTEXTS = MS_FAMILY_CONTEXTS,
    COUNTS = (MS_FAMILY_DEPTH + 1) * (MS_FAMILY_DEPTH + 2) / 2
};

static inline int is_high(int relation) { return relation > SHARES; }

static inline int family_of(int relation) {
    int share = relation % (SHARES + 1);
    return share < SHARES ? share : SHARES + is_high(relation);
}

static inline float most(float a, float b) { return a > b ? a : b; }

/* Every processor has vectors of four. */
typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));

static inline float sum_of(quad values) { return (values[0] + values[2]) + (values[1] + values[3]); }

/* A lone cytosine, or both strands of a symmetric site. */
typedef struct {
    int rows, context;
    int own, family; /* the numbers of its counts, of unique reads and of multireads; 0 if it has none */
} unit;

static inline uint64_t sum_over(const uint32_t *column, int64_t row, int rows) {
    return column[row] + (uint64_t)(rows - 1) * column[row + rows - 1];
}

static inline int counts_at(const uint32_t *methylated_column, const uint32_t *total_column, int64_t row, int rows) {
    uint64_t methylated = sum_over(methylated_column, row, rows), total = sum_over(total_column, row, rows);
    if (methylated > total) methylated = total;
    if (total > MS_FAMILY_DEPTH) {
        methylated = (methylated * MS_FAMILY_DEPTH + total / 2) / total;
        total = MS_FAMILY_DEPTH;
    }
    return (int)(total * (total + 1) / 2 + methylated);
}

static inline unit unit_at(const ms_sites *sites, const ms_family_reading *reading, int64_t row, int64_t end) {
    uint8_t code = sites->context[row];
    int64_t next = row + (row + 1 < end);
    int facing = (sites->strand[row] == MS_PLUS) & (sites->strand[next] == MS_MINUS);
    int gap = reading->partner_gaps[code];
    int rows = 1 + (facing & (gap > 0) & (sites->position[next] - gap == sites->position[row]));
    return (unit){rows, reading->contexts[code], counts_at(sites->methylated, sites->total, row, rows),
                  counts_at(sites->multi_methylated, sites->multi_total, row, rows)};
}

static inline bool are_sizes(const uint8_t *sizes, int64_t count) {
    for (int64_t w = 0; w < count; w++)
        if (sizes[w] >= MS_FAMILY_SIZES) return false;
    return true;
}

static inline bool are_valid(const ms_family_windows *windows, const ms_family_reading *reading) {
    for (int64_t w = 0; w < windows->count; w++)
        if (windows->starts[w] < 0 || windows->ends[w] > windows->sites->count) return false;
    for (int code = 0; code <= UINT8_MAX; code++)
        if (reading->contexts[code] >= CONTEXTS) return false;
    return windows->sites->multi_total && are_sizes(windows->sizes, windows->count);
}
