/* From the posterior of a window to what the multireads say of each of its sites. */
#include "impute/multireads_units.h"

enum { LEVEL_QUADS = LEVELS / 4, MOST_ADDED = 255 };
#define EACH_QUAD for (int i = 0; i < LEVEL_QUADS; i++)
#define EACH_CASE for (int c = 0; c < CASES; c++)

typedef quad by_level[LEVEL_QUADS];

/* The variance of a site's level between methylated copies, as a share of the most that it could be. */
#define SITE_SPREAD 0.2f
/* From this chance of silence up, a site's multireads fade out, or they would speak for the sites around it. */
#define FADING_FROM 0.75f
#define LEAST_CHANCE 1e-8f /* of a relation, which keeps products clear of denormal numbers */

/* What a window's posterior says of any site in it. */
typedef struct {
    by_level levels[MS_NO_CLASS];    /* by class: the chances of its level, in the copies that are not silent */
    float cases[MS_NO_CLASS][CASES]; /* the chances of its cases */
    float alike[MS_NO_CLASS][CASES]; /* the part of those in which the copies are alike as regions */
} site_prior;

static inline site_prior prior_of(const float *posterior, const ms_family_site_model *model) {
    const by_level *weights = (const by_level *)model->weights;
    site_prior prior = {0};
    float regional[2][CASES] = {0};
    quad types[2] = {0};
    for (int r = 0; r < RELATIONS; r++) {
        const quad *chances = (const quad *)(posterior + r * TYPES);
        types[0] += chances[0], types[1] += chances[1];
        float chance = sum_of(chances[0] + chances[1]) + LEAST_CHANCE;
        for (int group = 0; group < 2; group++) regional[group][case_of(r, group)] += chance;
    }
    for (int class = 0; class < MS_NO_CLASS; class++) {
        const float *cases = regional[class != MS_CG];
        EACH_CASE prior.alike[class][c] = cases[ALIKE] * model->site_cases[class * CASES + c];
        EACH_CASE prior.cases[class][c] = prior.alike[class][c] + (c == ALIKE ? 0 : cases[c]);
        for (int type = 0; type < TYPES; type++)
            EACH_QUAD prior.levels[class][i] += types[type / 4][type % 4] * weights[class * TYPES + type][i];
    }
    return prior;
}

static inline float dot(const quad *a, const quad *b) {
    quad sums = {0};
    EACH_QUAD sums += a[i] * b[i];
    return sum_of(sums);
}

static inline void case_likelihoods(const ms_family_site_model *model, const quad *levels, unit u, float *likelihoods) {
    const by_level *family = (const by_level *)model->family + u.family * SHARES;
    by_level with_own;
    EACH_QUAD with_own[i] = levels[i] * ((const by_level *)model->own)[u.own][i];
    for (int share = 0; share < SHARES; share++) {
        likelihoods[share] = dot(levels, family[share]) * model->silent[u.class * COUNTS + u.own];
        likelihoods[SHARES + share] = dot(with_own, family[share]);
    }
}

/* A fraction of a call is rounded up or down by the site's position, so that the fractions even out. */
static inline uint32_t rounded(float calls, int64_t position) {
    return (uint32_t)(calls + (float)((uint32_t)position * 2654435769u >> 24) / 256);
}

/* Unless the site is silent, `share` of its family is like it. The calls of the silent rest are taken away. */
static inline void write_site(const ms_sites *sites, int64_t row, float silent, float share, const ms_sites *weighed) {
    float methylated = (float)sites->multi_methylated[row], total = share * (float)sites->multi_total[row];
    weighed->multi_chance[row] = silent;
    if (total < methylated) total = methylated;
    if (!(total > 0) || sites->total[row] > UINT32_MAX - MOST_ADDED) return;
    float worth = total / (1 + total * (1 - sites->multi_chance[row]) * SITE_SPREAD);
    if (silent > FADING_FROM) worth *= (1 - silent) / (1 - FADING_FROM);
    uint32_t added = worth > -1 && worth < MOST_ADDED ? (uint32_t)(worth + 0.5f) : MOST_ADDED;
    weighed->multi_total[row] = added;
    weighed->multi_methylated[row] = rounded((float)added * (methylated / total), sites->position[row]);
}

int ms_family_weigh(const ms_family_windows *windows, const float *posterior, const ms_family_site_model *model,
                    const ms_sites *weighed, double *seen) {
    if (!are_valid(windows) || !weighed->multi_total || weighed->count != windows->sites->count) return MS_BAD_ARGUMENT;
    const ms_sites sites = *windows->sites, out = *weighed;
    for (int64_t w = 0; w < windows->count; w++) {
        const site_prior prior = prior_of(posterior + w * STATES, model);
        for (int64_t row = windows->starts[w], end = windows->ends[w]; row < end;) {
            unit u = unit_at(&sites, row, end);
            if (u.own && !u.family) { /* it may lie beside the repeat, and its own reads suffice */
                row += u.rows;
                continue;
            }
            float cases[CASES], in_alike_region[CASES] = {0};
            case_likelihoods(model, prior.levels[u.class], u, cases);
            if (seen) EACH_CASE in_alike_region[c] = prior.alike[u.class][c] * cases[c];
            EACH_CASE cases[c] *= prior.cases[u.class][c];
            float silent = 0, methylated = 1e-35f, share = 0;
            for (int c = 0; c < SHARES; c++) {
                silent += cases[c];
                methylated += cases[SHARES + c];
                share += cases[SHARES + c] * ((float)c / (SHARES - 1));
            }
            float scale = 1 / (silent + methylated);
            if (seen && u.own) EACH_CASE seen[u.class * CASES + c] += in_alike_region[c] * scale;
            for (; u.rows--; row++) write_site(&sites, row, silent * scale, share / methylated, &out);
        }
    }
    return MS_OK;
}

static inline float mixed(float from, float to, float weight) { return from + weight * (to - from); }

static inline float least(float a, float b) { return a < b ? a : b; }

static inline float most(float a, float b) { return a > b ? a : b; }

static inline void write_status(const ms_sites *sites, int64_t row, float meth, float unmeth) {
    float larger = most(meth, unmeth), between = 1 - meth - unmeth; /* next to 0, unless there are three statuses */
    sites->posterior_meth[row] = meth;
    sites->posterior_unmeth[row] = unmeth;
    sites->posterior_max[row] = most(larger, between);
    sites->status[row] = between > larger ? MS_INTERMEDIATE : meth > unmeth ? MS_METHYLATED : MS_UNMETHYLATED;
}

int ms_family_blend(const ms_family_windows *windows, const float *unique_weights, const ms_sites *pooled,
                    const float *silent) {
    const ms_sites sites = *windows->sites, family = *pooled;
    if (!are_valid(windows) || !sites.level) return MS_BAD_ARGUMENT;
    if (!family.level || !family.multi_chance || family.count != sites.count) return MS_BAD_ARGUMENT;
    for (int64_t w = 0; w < windows->count; w++) {
        for (int64_t row = windows->starts[w]; row < windows->ends[w]; row++) {
            int class = class_at(&sites, row), counts = number_of_counts(sites.methylated[row], sites.total[row]);
            const float *if_silent = silent + 2 * (class * COUNTS + counts);
            float is_silent = family.multi_chance[row], own = unique_weights[w * MS_NO_CLASS + class];
            float level = family.level[row], meth = family.posterior_meth[row], unmeth = family.posterior_unmeth[row];
            level = mixed(level, least(level, if_silent[0]), is_silent);
            meth = mixed(meth, least(meth, if_silent[1]), is_silent);
            unmeth = mixed(unmeth, most(unmeth, 1 - if_silent[1]), is_silent);
            sites.level[row] = mixed(level, sites.level[row], own);
            write_status(&sites, row, mixed(meth, sites.posterior_meth[row], own),
                         mixed(unmeth, sites.posterior_unmeth[row], own));
        }
    }
    return MS_OK;
}
