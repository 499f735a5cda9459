/* The cells behind the regional model's rows.
 *
 * A unit's emission is tie * S(both strands' counts) + (1 - tie) * S(plus counts) * S(minus counts), where S sums the
 * binomial likelihood over the levels. Many units share such a cell of context and counts, so the sums over levels are
 * taken once for each distinct cell. */
#pragma once

#include <stdlib.h>

#include "hmm/hmm.h"
#include "impute/regional.h"

#define TYPES MS_REGIONAL_TYPES
#define LEVELS MS_REGIONAL_LEVELS

/* Values by type are held in vectors of VECTOR_BYTES, on which no result depends. The patches are the last two. */
typedef double lanes __attribute__((vector_size(VECTOR_BYTES), aligned(8), may_alias));
enum { LANES = VECTOR_BYTES / sizeof(double), PARTS = TYPES / LANES };
#define EACH_PART _Pragma("GCC unroll 4") for (int i = 0; i < PARTS; i++)
#define EACH_LEVEL for (int level = 0; level < LEVELS; level++)

typedef struct {
    lanes part[PARTS];
} by_type;

/* In deep data nearly every unit is a row of its own. Batches keep the cells small. */
enum { BATCH_ROWS = 8192 };

enum { PLUS = MS_PLUS, MINUS = MS_MINUS, BOTH, CELLS_OF_A_ROW };

/* Powers of a chance at each level, for the low and the high digit of an exponent. */
enum { RADIX = 23 };
_Static_assert(RADIX * RADIX > 2 * MS_REGIONAL_DEPTH, "two digits must hold the reads of both strands");
typedef struct {
    double low[RADIX][LEVELS], high[RADIX][LEVELS];
} powers;

typedef struct {
    int context, methylated, total;
} cell;

typedef struct {
    const ms_regional_model *model;
    powers shows_c, shows_t;
    const uint64_t *rows; /* of the batch */
    int64_t row_count, count;
    uint32_t of_row[BATCH_ROWS][CELLS_OF_A_ROW];
    uint64_t keys_of_row[BATCH_ROWS][CELLS_OF_A_ROW];
    uint64_t keys[BATCH_ROWS * CELLS_OF_A_ROW];
    by_type sums[BATCH_ROWS * CELLS_OF_A_ROW]; /* S of each cell */
} cell_table;

static inline int field(uint64_t key, int byte) { return (int)(key >> 8 * byte & 255); }

static inline uint64_t cell_key(int context, int methylated, int total) {
    return (uint64_t)(methylated | total << 9 | context << 18);
}

static inline cell cell_of_key(uint64_t key) {
    return (cell){(int)(key >> 18), (int)(key & 511), (int)(key >> 9 & 511)};
}

static inline const by_type *weights_of(const cell_table *cells, cell c) {
    return (const by_type *)cells->model->weights + c.context * LEVELS;
}

/* Turn values of the plus strand into those of the minus strand, or back. */
static inline by_type mirrored(const cell_table *cells, by_type values) {
    lanes last = values.part[PARTS - 1], swapped = last;
    swapped[LANES - 2] = last[LANES - 1];
    swapped[LANES - 1] = last[LANES - 2];
    if (cells->model->has_patches) values.part[PARTS - 1] = swapped;
    return values;
}

static inline void fill_powers(powers *table, const double *chances) {
    EACH_LEVEL table->low[0][level] = table->high[0][level] = 1;
    for (int digit = 1; digit < RADIX; digit++) {
        EACH_LEVEL table->low[digit][level] = table->low[digit - 1][level] * chances[level];
    }
    for (int digit = 1; digit < RADIX; digit++) {
        const double *lower = table->high[digit - 1];
        EACH_LEVEL table->high[digit][level] = lower[level] * table->low[RADIX - 1][level] * chances[level];
    }
}

static inline void likelihoods(const cell_table *cells, cell c, double *restrict out) {
    unsigned cs = (unsigned)c.methylated, ts = (unsigned)(c.total - c.methylated);
    const double *low_c = cells->shows_c.low[cs % RADIX], *low_t = cells->shows_t.low[ts % RADIX];
    const double *high_c = cells->shows_c.high[cs / RADIX], *high_t = cells->shows_t.high[ts / RADIX];
    EACH_LEVEL out[level] = (low_c[level] * high_c[level]) * (low_t[level] * high_t[level]);
}

static inline by_type sum_over_levels(const double *likelihood, const by_type *weights) {
    by_type even = {0}, odd = {0}; /* two sums, so that neither waits on the other */
    for (int level = 0; level < LEVELS; level += 2) {
        EACH_PART even.part[i] += likelihood[level] * weights[level].part[i];
        EACH_PART odd.part[i] += likelihood[level + 1] * weights[level + 1].part[i];
    }
    EACH_PART even.part[i] += odd.part[i];
    return even;
}

/* Number the distinct cells of a batch's rows. Return how many there are. */
static inline int64_t find_cells(cell_table *cells) {
    uint64_t(*keys)[CELLS_OF_A_ROW] = cells->keys_of_row;
    for (int64_t row = 0; row < cells->row_count; row++) {
        uint64_t key = cells->rows[row];
        int context = field(key, MS_REGIONAL_CONTEXT);
        int plus_c = field(key, MS_REGIONAL_PLUS_METHYLATED), plus = field(key, MS_REGIONAL_PLUS_TOTAL);
        int minus_c = field(key, MS_REGIONAL_MINUS_METHYLATED), minus = field(key, MS_REGIONAL_MINUS_TOTAL);
        if (context >= MS_REGIONAL_CONTEXTS || plus_c > plus || minus_c > minus) return MS_BAD_ARGUMENT;
        keys[row][PLUS] = cell_key(context, plus_c, plus);
        keys[row][MINUS] = cell_key(context, minus_c, minus);
        keys[row][BOTH] = cell_key(context, plus_c + minus_c, plus + minus);
    }
    return ms_hmm_intern((uint64_t *)keys, cells->row_count * CELLS_OF_A_ROW, (uint32_t *)cells->of_row, cells->keys);
}

/* The caller frees it. NULL if there is no memory. */
static inline cell_table *new_cell_table(const ms_regional_model *model) {
    cell_table *cells = malloc(sizeof *cells);
    if (!cells) return NULL;
    cells->model = model;
    double converted[LEVELS];
    EACH_LEVEL converted[level] = 1 - model->rates[level];
    fill_powers(&cells->shows_c, model->rates);
    fill_powers(&cells->shows_t, converted);
    return cells;
}

static inline by_type sum_cell(const cell_table *cells, cell c) {
    double likelihood[LEVELS];
    likelihoods(cells, c, likelihood);
    return sum_over_levels(likelihood, weights_of(cells, c));
}

/* Find the cells of the first BATCH_ROWS of these rows. */
static inline int find_batch(cell_table *cells, const uint64_t *rows, int64_t row_count) {
    cells->rows = rows;
    cells->row_count = row_count < BATCH_ROWS ? row_count : BATCH_ROWS;
    cells->count = find_cells(cells);
    return cells->count < 0 ? (int)cells->count : MS_OK;
}

/* Find and sum them. */
static inline int load_batch(cell_table *cells, const uint64_t *rows, int64_t row_count) {
    int status = find_batch(cells, rows, row_count);
    for (int64_t at = 0; at < cells->count; at++) cells->sums[at] = sum_cell(cells, cell_of_key(cells->keys[at]));
    return status;
}

/* A row's emission in its two parts, and the emission's derivative with respect to the sum of each of its cells. */
typedef struct {
    by_type tied, apart, slope[CELLS_OF_A_ROW];
} unit;

static inline unit unit_of(const cell_table *cells, int64_t row) {
    const by_type *ties = (const by_type *)cells->model->ties + field(cells->rows[row], MS_REGIONAL_CONTEXT);
    const uint32_t *index = cells->of_row[row];
    by_type plus = cells->sums[index[PLUS]], minus = mirrored(cells, cells->sums[index[MINUS]]);
    unit u;
    EACH_PART {
        u.slope[BOTH].part[i] = ties->part[i];
        u.slope[PLUS].part[i] = (1 - ties->part[i]) * minus.part[i];
        u.slope[MINUS].part[i] = (1 - ties->part[i]) * plus.part[i];
        u.tied.part[i] = ties->part[i] * cells->sums[index[BOTH]].part[i];
        u.apart.part[i] = u.slope[PLUS].part[i] * plus.part[i];
    }
    return u;
}
