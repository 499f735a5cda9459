/* From the posterior over region types to each site's level and status. */
#include <math.h>

#include "context.h"
#include "impute/regional_cells.h"
#include "impute/regional_dense.h"

enum { RATE, METHYLATED, OUTPUTS };
enum { FEWEST_DEEP_READS = 64 }; /* with fewer, a site's own level is much coarser than the grid */

typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));

/* The expected outputs at one strand of a row, given the type. */
typedef struct {
    float given[OUTPUTS][TYPES];
} means;

typedef struct {
    const ms_regional_report *report;
    means *by_row; /* [row][strand] */
} weighing;

/* A cell's sum with each level's term multiplied by its rate, and by its chance to count as methylated. */
static void weigh_cell(const cell_table *cells, const ms_regional_report *report, cell c, by_type *out) {
    const by_type *weights = weights_of(cells, c), *shown = (const by_type *)report->shown + c.context * LEVELS;
    const by_type *methylated = (const by_type *)report->methylated + c.context * LEVELS;
    by_type rate = {0}, counted = {0};
    double likelihood[LEVELS];
    likelihoods(cells, c, likelihood);
    EACH_LEVEL EACH_DUO {
        duo term = likelihood[level] * weights[level].part[i];
        rate.part[i] += term * shown[level].part[i];
        counted.part[i] += term * methylated[level].part[i];
    }
    out[RATE] = rate;
    out[METHYLATED] = counted;
}

static void weigh_row(const cell_table *cells, const by_type *weighed, int64_t row, means *by_strand) {
    unit u = unit_of(cells, row);
    const uint32_t *index = cells->of_row[row];
    by_type inverse;
    EACH_DUO inverse.part[i] = 1 / (u.tied.part[i] + u.apart.part[i]);
    for (int output = 0; output < OUTPUTS; output++) {
        by_type tied = weighed[(size_t)index[BOTH] * OUTPUTS + output];
        by_type plus = weighed[(size_t)index[PLUS] * OUTPUTS + output];
        by_type minus = mirrored(cells, weighed[(size_t)index[MINUS] * OUTPUTS + output]);
        double sums[2][TYPES];
        EACH_DUO {
            duo shared = u.slope[BOTH].part[i] * tied.part[i];
            ((duo *)sums[PLUS])[i] = (shared + u.slope[PLUS].part[i] * plus.part[i]) * inverse.part[i];
            ((duo *)sums[MINUS])[i] = (shared + u.slope[MINUS].part[i] * minus.part[i]) * inverse.part[i];
        }
        for (int type = 0; type < TYPES; type++) by_strand[PLUS].given[output][type] = (float)sums[PLUS][type];
        for (int type = 0; type < TYPES; type++) by_strand[MINUS].given[output][type] = (float)sums[MINUS][type];
    }
}

static int weigh_batch(const cell_table *cells, int64_t first, void *data) {
    const weighing *job = data;
    means *out = job->by_row + 2 * first;
    by_type *weighed = malloc((size_t)cells->count * OUTPUTS * sizeof *weighed);
    if (!weighed) return MS_NO_MEMORY;
    for (int64_t index = 0; index < cells->count; index++) {
        weigh_cell(cells, job->report, cell_of_key(cells->keys[index]), weighed + index * OUTPUTS);
    }
    for (int64_t row = 0; row < cells->row_count; row++) weigh_row(cells, weighed, row, out + 2 * row);
    free(weighed);
    return MS_OK;
}

static inline float expected(const float *posterior, const float *given) {
    const quad *chances = (const quad *)posterior, *values = (const quad *)given;
    quad sums = chances[0] * values[0] + chances[1] * values[1];
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

static int write_means(const means *by_row, const uint64_t *rows, int64_t row_count, const uint32_t *row_of,
                       const float *posterior, const float *class_ceilings, ms_sites sites) {
    /* All the evidence at a shallow site may be of one molecule, which may have escaped conversion unseen. */
    float ceilings[2][256]; /* [is shallow][context] */
    for (int code = 0; code < 256; code++) {
        int class = ms_context_class((uint8_t)code);
        ceilings[0][code] = 1;
        ceilings[1][code] = class == MS_NO_CLASS ? 1 : class_ceilings[class];
    }
    for (int64_t site = 0; site < sites.count; site++) {
        if (row_of[site] >= row_count) return MS_BAD_ARGUMENT;
        int64_t first = site - ((rows[row_of[site]] == MS_REGIONAL_PARTNER) & (site > 0));
        const means *own = by_row + 2 * (size_t)row_of[first] + (sites.strand[site] == MS_MINUS);
        float chance = expected(posterior + first * TYPES, own->given[METHYLATED]);
        float ceiling = ceilings[sites.total[site] <= 1][sites.context[site]];
        sites.level[site] = expected(posterior + first * TYPES, own->given[RATE]);
        sites.posterior_meth[site] = chance < ceiling ? chance : ceiling;
    }
    return MS_OK;
}

/* Most blocks have none, and the compiler can vectorise this loop. */
static int has_deep_sites(ms_sites sites) {
    uint32_t is_deep = 0;
    for (int64_t site = 0; site < sites.count; site++) is_deep |= sites.total[site] >= FEWEST_DEEP_READS;
    return is_deep != 0;
}

/* Deep reads place a level more finely than the grid does, and those past the key's depth were not used at all. */
static void refine_deep_sites(const ms_regional_report *report, const uint64_t *rows, const uint32_t *row_of,
                              ms_sites sites) {
    for (int64_t site = 0; site < sites.count; site++) {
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

int ms_regional_calls(const ms_regional_model *model, const ms_regional_report *report, const uint64_t *rows,
                      int64_t row_count, const uint32_t *row_of, const float *posterior, const ms_sites *sites) {
    means *by_row = malloc((size_t)(row_count + 1) * 2 * sizeof *by_row);
    int status = by_row ? each_batch(model, rows, row_count, weigh_batch, &(weighing){report, by_row}) : MS_NO_MEMORY;
    if (status == MS_OK) status = write_means(by_row, rows, row_count, row_of, posterior, report->ceilings, *sites);
    if (status == MS_OK) {
        if (report->dense_from > 0) raise_dense_stretches(report->dense_from, rows, row_of, *sites);
        if (has_deep_sites(*sites)) refine_deep_sites(report, rows, row_of, *sites);
        write_status(sites->count, sites->posterior_meth, sites->posterior_unmeth, sites->posterior_max, sites->status);
    }
    free(by_row);
    return status;
}
