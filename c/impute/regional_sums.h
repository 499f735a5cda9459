/* The regional model's emissions, and the expected counts of its E-step. */
#pragma once

#include "impute/regional_cells.h"
#include "logarithms.h"

#define MANY_MOLECULES 20.0 /* at this depth, half as much of a site's evidence is shared */

/* How much a row counts towards its region's type. */
static inline double evidence(const cell_table *cells, int64_t row) {
    uint64_t key = cells->rows[row];
    int reads = field(key, MS_REGIONAL_PLUS_TOTAL) + field(key, MS_REGIONAL_MINUS_TOTAL);
    return 1 - cells->model->shared_evidence / (1 + reads / MANY_MOLECULES);
}

static void emit_batch(const cell_table *cells, double *emissions) {
    by_type *out = (by_type *)emissions;
    for (int64_t row = 0; row < cells->row_count; row++) {
        unit u = unit_of(cells, row);
        EACH_PART out[row].part[i] = u.tied.part[i] + u.apart.part[i];
    }
    for (int64_t at = 0; at < cells->row_count * TYPES; at++) emissions[at] = ms_log(emissions[at]);
    for (int64_t row = 0; row < cells->row_count; row++) {
        double power = evidence(cells, row);
        EACH_PART out[row].part[i] *= power;
    }
}

static int emit_rows(const ms_regional_model *model, const uint64_t *rows, int64_t row_count, double *emissions) {
    cell_table *cells = new_cell_table(model);
    int status = cells ? MS_OK : MS_NO_MEMORY;
    for (int64_t first = 0; status == MS_OK && first < row_count; first += BATCH_ROWS) {
        status = load_batch(cells, rows + first, row_count - first);
        if (status == MS_OK) emit_batch(cells, emissions + first * TYPES);
    }
    free(cells);
    return status;
}

/* A cell's use, times a level's weight and likelihood, is how often the cell's sites drew that level. */
static void count_row(const cell_table *cells, int64_t row, const by_type *visits, by_type *uses, by_type *pairs) {
    unit u = unit_of(cells, row);
    by_type share;
    double power = evidence(cells, row);
    EACH_PART share.part[i] = visits->part[i] * power / (u.tied.part[i] + u.apart.part[i]);
    for (int which = 0; which < CELLS_OF_A_ROW; which++) {
        by_type use, *sum = uses + cells->of_row[row][which];
        EACH_PART use.part[i] = share.part[i] * u.slope[which].part[i];
        if (which == MINUS) use = mirrored(cells, use);
        EACH_PART sum->part[i] += use.part[i];
    }
    uint64_t key = cells->rows[row];
    if (!field(key, MS_REGIONAL_PLUS_TOTAL) || !field(key, MS_REGIONAL_MINUS_TOTAL)) return;
    pairs += 2 * field(key, MS_REGIONAL_CONTEXT);
    EACH_PART pairs[0].part[i] += share.part[i] * u.tied.part[i];
    EACH_PART pairs[1].part[i] += share.part[i] * u.apart.part[i];
}

static void count_cell(const cell_table *cells, cell c, by_type use, const ms_regional_sums *sums) {
    const by_type *weights = weights_of(cells, c);
    by_type *draws = (by_type *)sums->draws + c.context * LEVELS;
    double likelihood[LEVELS];
    likelihoods(cells, c, likelihood);
    EACH_LEVEL EACH_PART draws[level].part[i] += use.part[i] * likelihood[level] * weights[level].part[i];
    EACH_PART use.part[i] *= weights[0].part[i];
    double at_zero = 0;
    for (int type = 0; type < TYPES; type++) at_zero += use.part[type / LANES][type % LANES];
    at_zero *= likelihood[0];
    sums->zero_reads[0] += at_zero * c.methylated;
    sums->zero_reads[1] += at_zero * (c.total - c.methylated);
}

static int count_batch(const cell_table *cells, int64_t first, const ms_regional_sums *sums) {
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

static int count_rows(const ms_regional_model *model, const uint64_t *rows, int64_t row_count, ms_regional_sums *sums) {
    cell_table *cells = new_cell_table(model);
    int status = cells ? MS_OK : MS_NO_MEMORY;
    for (int64_t first = 0; status == MS_OK && first < row_count; first += BATCH_ROWS) {
        status = load_batch(cells, rows + first, row_count - first);
        if (status == MS_OK) status = count_batch(cells, first, sums);
    }
    free(cells);
    return status;
}
