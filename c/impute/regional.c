/* The regional model's emissions, and the expected counts of its E-step. */
#include <math.h>

#include "impute/regional_cells.h"

#define MANY_MOLECULES 20.0 /* at this depth, half as much of a site's evidence is shared */

/* How much a row counts towards its region's type. */
static inline double evidence(const cell_table *cells, int64_t row) {
    uint64_t key = cells->rows[row];
    int reads = field(key, MS_REGIONAL_PLUS_TOTAL) + field(key, MS_REGIONAL_MINUS_TOTAL);
    return 1 - cells->model->shared_evidence / (1 + reads / MANY_MOLECULES);
}

static int emit_batch(const cell_table *cells, int64_t first, void *emissions) {
    by_type *out = (by_type *)emissions + first;
    for (int64_t row = 0; row < cells->row_count; row++) {
        unit u = unit_of(cells, row);
        double power = evidence(cells, row);
        EACH_DUO {
            duo emission = u.tied.part[i] + u.apart.part[i];
            out[row].part[i] = power * (duo){log(emission[0]), log(emission[1])};
        }
    }
    return MS_OK;
}

int ms_regional_emissions(const ms_regional_model *model, const uint64_t *rows, int64_t row_count, double *emissions) {
    return each_batch(model, rows, row_count, emit_batch, emissions);
}

/* A cell's use, times a level's weight and likelihood, is how often the cell's sites drew that level. */
static void count_row(const cell_table *cells, int64_t row, const by_type *visits, by_type *uses, by_type *pairs) {
    unit u = unit_of(cells, row);
    by_type share;
    EACH_DUO share.part[i] = visits->part[i] * evidence(cells, row) / (u.tied.part[i] + u.apart.part[i]);
    for (int which = 0; which < CELLS_OF_A_ROW; which++) {
        by_type use, *sum = uses + cells->of_row[row][which];
        EACH_DUO use.part[i] = share.part[i] * u.slope[which].part[i];
        if (which == MINUS) use = mirrored(cells, use);
        EACH_DUO sum->part[i] += use.part[i];
    }
    uint64_t key = cells->rows[row];
    if (!field(key, MS_REGIONAL_PLUS_TOTAL) || !field(key, MS_REGIONAL_MINUS_TOTAL)) return;
    pairs += 2 * field(key, MS_REGIONAL_CONTEXT);
    EACH_DUO pairs[0].part[i] += share.part[i] * u.tied.part[i];
    EACH_DUO pairs[1].part[i] += share.part[i] * u.apart.part[i];
}

static void count_cell(const cell_table *cells, cell c, by_type use, const ms_regional_sums *sums) {
    const by_type *weights = weights_of(cells, c);
    by_type *draws = (by_type *)sums->draws + c.context * LEVELS;
    double likelihood[LEVELS];
    likelihoods(cells, c, likelihood);
    EACH_LEVEL EACH_DUO draws[level].part[i] += use.part[i] * likelihood[level] * weights[level].part[i];
    duo at_zero = {0};
    EACH_DUO at_zero += use.part[i] * likelihood[0] * weights[0].part[i];
    sums->zero_reads[0] += (at_zero[0] + at_zero[1]) * c.methylated;
    sums->zero_reads[1] += (at_zero[0] + at_zero[1]) * (c.total - c.methylated);
}

static int count_batch(const cell_table *cells, int64_t first, void *data) {
    const ms_regional_sums *sums = data;
    const by_type *visits = (const by_type *)sums->visits + first;
    by_type *uses = calloc((size_t)cells->count, sizeof *uses);
    if (!uses) return MS_NO_MEMORY;
    for (int64_t row = 0; row < cells->row_count; row++) {
        count_row(cells, row, visits + row, uses, (by_type *)sums->pairs);
    }
    for (int64_t index = 0; index < cells->count; index++) {
        cell c = cell_of_key(cells->keys[index]);
        if (c.total) count_cell(cells, c, uses[index], sums);
    }
    free(uses);
    return MS_OK;
}

int ms_regional_count(const ms_regional_model *model, const uint64_t *rows, int64_t row_count, ms_regional_sums *sums) {
    return each_batch(model, rows, row_count, count_batch, sums);
}
