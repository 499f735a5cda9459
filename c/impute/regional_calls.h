/* From the posterior over region types to each site's level and status. */
#pragma once

#include <math.h>

#include "context.h"
#include "impute/regional_cells.h"
#include "impute/regional_dense.h"

enum { RATE, METHYLATED, OUTPUTS };
enum { FEWEST_DEEP_READS = 64 }; /* with fewer, a site's own level is much coarser than the grid */
enum { STRETCH_SITES = 256 };

typedef float float_lanes __attribute__((vector_size(VECTOR_BYTES / 2), aligned(4), may_alias));
typedef float four_floats __attribute__((vector_size(16), aligned(4), may_alias));

/* The expected outputs at one strand of a row, given the type. */
typedef struct {
    float given[OUTPUTS][TYPES];
} means;

/* A cell's sum with each level's term multiplied by its rate, and by its chance to count as methylated. */
static void weigh_cell(const cell_table *cells, const ms_regional_report *report, cell c, by_type *out) {
    const by_type *shown = (const by_type *)report->shown + c.context * LEVELS;
    const by_type *methylated = (const by_type *)report->methylated + c.context * LEVELS;
    by_type rate = {0}, counted = {0};
    double likelihood[LEVELS];
    likelihoods(cells, c, likelihood);
    EACH_LEVEL EACH_PART {
        rate.part[i] += likelihood[level] * shown[level].part[i];
        counted.part[i] += likelihood[level] * methylated[level].part[i];
    }
    out[RATE] = rate;
    out[METHYLATED] = counted;
}

enum { SHALLOW_READS = 24, CELLS_OF_A_CONTEXT = SHALLOW_READS * (SHALLOW_READS + 1) / 2 };

typedef struct {
    by_type sum, weighed[OUTPUTS];
} shallow_cell;
_Static_assert(MS_REGIONAL_SHALLOW_SUMS * sizeof(double) ==
                   MS_REGIONAL_CONTEXTS * CELLS_OF_A_CONTEXT * sizeof(shallow_cell),
               "each context has a cell for every count");

static inline shallow_cell *shallow(const ms_regional_report *report, cell c) {
    int index = c.context * CELLS_OF_A_CONTEXT + c.total * (c.total + 1) / 2 + c.methylated;
    return (shallow_cell *)report->shallow_sums + index;
}

static inline int sum_shallow_cells(const ms_regional_model *model, const ms_regional_report *report) {
    cell_table *cells = new_cell_table(model);
    if (!cells) return MS_NO_MEMORY;
    for (cell c = {0}; c.context < MS_REGIONAL_CONTEXTS; c.context++) {
        for (c.total = 0; c.total < SHALLOW_READS; c.total++) {
            for (c.methylated = 0; c.methylated <= c.total; c.methylated++) {
                shallow(report, c)->sum = sum_cell(cells, c);
                weigh_cell(cells, report, c, shallow(report, c)->weighed);
            }
        }
    }
    free(cells);
    return MS_OK;
}

static void weigh_row(const cell_table *cells, const by_type *weighed, int64_t row, means *by_strand) {
    unit u = unit_of(cells, row);
    const uint32_t *index = cells->of_row[row];
    by_type inverse;
    EACH_PART inverse.part[i] = 1 / (u.tied.part[i] + u.apart.part[i]);
    for (int output = 0; output < OUTPUTS; output++) {
        by_type tied = weighed[(size_t)index[BOTH] * OUTPUTS + output];
        by_type plus = weighed[(size_t)index[PLUS] * OUTPUTS + output];
        by_type minus = mirrored(cells, weighed[(size_t)index[MINUS] * OUTPUTS + output]);
        float_lanes *on_plus = (float_lanes *)by_strand[PLUS].given[output];
        float_lanes *on_minus = (float_lanes *)by_strand[MINUS].given[output];
        EACH_PART {
            lanes shared = u.slope[BOTH].part[i] * tied.part[i];
            lanes plus_mean = (shared + u.slope[PLUS].part[i] * plus.part[i]) * inverse.part[i];
            lanes minus_mean = (shared + u.slope[MINUS].part[i] * minus.part[i]) * inverse.part[i];
            on_plus[i] = __builtin_convertvector(plus_mean, float_lanes);
            on_minus[i] = __builtin_convertvector(minus_mean, float_lanes);
        }
    }
}

static int weigh_batch(cell_table *cells, const ms_regional_report *report, means *out) {
    by_type *weighed = malloc((size_t)cells->count * OUTPUTS * sizeof *weighed);
    if (!weighed) return MS_NO_MEMORY;
    for (int64_t index = 0; index < cells->count; index++) {
        cell c = cell_of_key(cells->keys[index]);
        if (c.total < SHALLOW_READS) {
            cells->sums[index] = shallow(report, c)->sum;
            memcpy(weighed + index * OUTPUTS, shallow(report, c)->weighed, OUTPUTS * sizeof *weighed);
        } else {
            cells->sums[index] = sum_cell(cells, c);
            weigh_cell(cells, report, c, weighed + index * OUTPUTS);
        }
    }
    for (int64_t row = 0; row < cells->row_count; row++) weigh_row(cells, weighed, row, out + 2 * row);
    free(weighed);
    return MS_OK;
}

/* Fill by_row[row][strand]. */
static int weigh(const ms_regional_model *model, const ms_regional_report *report, const uint64_t *rows,
                 int64_t row_count, means *by_row) {
    cell_table *cells = new_cell_table(model);
    int status = cells ? MS_OK : MS_NO_MEMORY;
    for (int64_t first = 0; status == MS_OK && first < row_count; first += BATCH_ROWS) {
        status = find_batch(cells, rows + first, row_count - first);
        if (status == MS_OK) status = weigh_batch(cells, report, by_row + 2 * first);
    }
    free(cells);
    return status;
}

/* Both outputs' sums over the types, each in two halves: the rate's in the even lanes, the chance's in the odd. */
static inline four_floats half_sums(const float *posterior, const means *own) {
    const four_floats *chances = (const four_floats *)posterior, *values = (const four_floats *)own->given;
    four_floats rate = chances[0] * values[0] + chances[1] * values[1];
    four_floats counted = chances[0] * values[2] + chances[1] * values[3];
    return (four_floats){rate[0], counted[0], rate[1], counted[1]} +
           (four_floats){rate[2], counted[2], rate[3], counted[3]};
}

static int write_means(const means *by_row, const uint64_t *rows, int64_t row_count, const uint32_t *row_of,
                       const float *posterior, ms_sites sites) {
    uint32_t last_row = 0, partner = 0;
    for (int64_t site = 0; site < sites.count; site++) last_row = row_of[site] > last_row ? row_of[site] : last_row;
    if (sites.count && last_row >= row_count) return MS_BAD_ARGUMENT;
    while (partner < row_count && rows[partner] != MS_REGIONAL_PARTNER) partner++;
    /* In loops of their own, most of which are vectorised. */
    for (int64_t start = 0; start < sites.count; start += STRETCH_SITES) {
        int64_t count = sites.count - start < STRETCH_SITES ? sites.count - start : STRETCH_SITES;
        uint32_t own[STRETCH_SITES];
        int32_t first[STRETCH_SITES]; /* of the site's unit, from `start` */
        float halves[STRETCH_SITES][4];
        first[0] = 0, own[0] = 2 * row_of[start] + (sites.strand[start] == MS_MINUS);
        for (int64_t at = !start, site = start + at; at < count; at++, site++) {
            uint32_t row = row_of[site], row_before = row_of[site - 1];
            first[at] = (int32_t)at - (row == partner);
            own[at] = 2 * (row == partner ? row_before : row) + (sites.strand[site] == MS_MINUS);
        }
        for (int64_t at = 0; at < count; at++) {
            *(four_floats *)halves[at] = half_sums(posterior + (start + first[at]) * TYPES, by_row + own[at]);
        }
        for (int64_t at = 0; at < count; at++) {
            sites.level[start + at] = halves[at][RATE] + halves[at][OUTPUTS + RATE];
            sites.posterior_meth[start + at] = halves[at][METHYLATED] + halves[at][OUTPUTS + METHYLATED];
        }
    }
    return MS_OK;
}

/* All the evidence at a shallow site may be of one molecule, which may have escaped conversion unseen. */
static void cap_shallow_sites(const float *ceilings, ms_sites sites, float *restrict chance) {
    float of_cg = ceilings[MS_CG], of_chg = ceilings[MS_CHG], of_chh = ceilings[MS_CHH];
    for (int64_t site = 0; site < sites.count; site++) {
        uint8_t code = sites.context[site], is_shallow = sites.total[site] <= 1;
        float ceiling = 1;
        ceiling = is_shallow & ms_is_of_class(code, MS_CG) ? of_cg : ceiling;
        ceiling = is_shallow & ms_is_of_class(code, MS_CHG) ? of_chg : ceiling;
        ceiling = is_shallow & ms_is_of_class(code, MS_CHH) ? of_chh : ceiling;
        chance[site] = chance[site] < ceiling ? chance[site] : ceiling;
    }
}

/* Few stretches have any, and the compiler can vectorise this loop. */
static int has_deep_sites(const uint32_t *total, int64_t count) {
    uint32_t is_deep = 0;
    for (int64_t site = 0; site < count; site++) is_deep |= total[site] >= FEWEST_DEEP_READS;
    return is_deep != 0;
}

/* Deep reads place a level more finely than the grid does, and those past the key's depth were not used at all. */
static void refine_deep_sites(const ms_regional_report *report, const uint64_t *rows, const uint32_t *row_of,
                              ms_sites sites, int64_t start, int64_t end) {
    for (int64_t site = start; site < end; site++) {
        if (sites.total[site] < FEWEST_DEEP_READS) continue;
        double total = sites.total[site], own = sites.methylated[site] / total, scaled = total * report->grid_error;
        double trust = scaled * scaled / (1 + scaled * scaled);
        sites.level[site] += (float)(trust * (own - sites.level[site]));
        if (total <= MS_REGIONAL_DEPTH) continue;
        int64_t first = site - ((rows[row_of[site]] == MS_REGIONAL_PARTNER) & (site > 0));
        double threshold = report->thresholds[field(rows[row_of[first]], MS_REGIONAL_CONTEXT)];
        double above = erfc((threshold - own) / sqrt(2 * threshold * (1 - threshold) / total)) / 2;
        sites.posterior_meth[site] = (float)((1 - trust) * sites.posterior_meth[site] + trust * above);
    }
}

/* A loop of its own, which the compiler can vectorise. */
static void write_status(int64_t count, float *restrict meth, float *restrict unmeth, float *restrict larger,
                         uint8_t *restrict status) {
    for (int64_t site = 0; site < count; site++) {
        unmeth[site] = 1 - meth[site];
        larger[site] = meth[site] > unmeth[site] ? meth[site] : unmeth[site];
        status[site] = meth[site] > unmeth[site] ? MS_METHYLATED : MS_UNMETHYLATED;
    }
}

static int call_sites(const ms_regional_model *model, const ms_regional_report *report, const uint64_t *rows,
                      int64_t row_count, const uint32_t *row_of, const float *posterior, const ms_sites *sites) {
    means *by_row = malloc((size_t)(row_count + 1) * 2 * sizeof *by_row);
    int status = by_row ? weigh(model, report, rows, row_count, by_row) : MS_NO_MEMORY;
    if (status == MS_OK) status = write_means(by_row, rows, row_count, row_of, posterior, *sites);
    if (status == MS_OK) {
        cap_shallow_sites(report->ceilings, *sites, sites->posterior_meth);
        /* The statuses come last, so until then their column is free. */
        if (report->dense_from > 0) raise_dense_stretches(report->dense_from, rows, row_of, *sites, sites->status);
        for (int64_t start = 0; start < sites->count; start += STRETCH_SITES) {
            int64_t end = sites->count - start < STRETCH_SITES ? sites->count : start + STRETCH_SITES;
            if (!has_deep_sites(sites->total + start, end - start)) continue;
            refine_deep_sites(report, rows, row_of, *sites, start, end);
        }
        write_status(sites->count, sites->posterior_meth, sites->posterior_unmeth, sites->posterior_max, sites->status);
    }
    free(by_row);
    return status;
}
