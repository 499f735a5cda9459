/* Stretches of dense CHH methylation. They can be too rare for the fit to give them a type, so that the commoner types
 * would pull their levels down. */
#pragma once

#include <math.h>
#include <string.h>

#include "context.h"
#include "impute/regional_cells.h"

enum {
    DENSE_EXCESS = 8,      /* C reads above the threshold's share, which an ordinary region does not reach by chance */
    DENSE_DEPTH = 2,       /* reads for each site, since one molecule is not a region */
    DENSE_STEP = 100,      /* the most bases between two sites with reads */
    DENSE_PRIOR_READS = 10 /* for how many of a site's reads the stretch's level counts */
};
#define DENSE_POSTERIOR 0.99f
#define DENSE_HIGHEST_LEVEL 0.99

typedef struct {
    int64_t first, last, sites;
    double methylated, total, excess;
} stretch;

/* The counts in a key, which lack the unconverted molecules. The context is below 0 unless it is CHH. */
static inline cell chh_cell(uint64_t key) {
    return (cell){field(key, MS_REGIONAL_CONTEXT) - MS_REGIONAL_CAA,
                  field(key, MS_REGIONAL_PLUS_METHYLATED) + field(key, MS_REGIONAL_MINUS_METHYLATED),
                  field(key, MS_REGIONAL_PLUS_TOTAL) + field(key, MS_REGIONAL_MINUS_TOTAL)};
}

/* A site whose own reads are mostly T keeps its calls. */
static inline void raise_stretch(stretch s, const uint64_t *rows, const uint32_t *row_of, ms_sites sites) {
    if (s.excess < DENSE_EXCESS || s.total < (double)(DENSE_DEPTH * s.sites)) return;
    for (int64_t site = s.first; site <= s.last; site++) {
        cell c = chh_cell(rows[row_of[site]]);
        if (c.context < 0 || 2 * c.methylated < c.total) continue;
        double level = (DENSE_PRIOR_READS * s.methylated / s.total + c.methylated) / (DENSE_PRIOR_READS + c.total);
        sites.level[site] = (float)fmin(level, DENSE_HIGHEST_LEVEL);
        if (c.total) sites.posterior_meth[site] = fmaxf(sites.posterior_meth[site], DENSE_POSTERIOR);
    }
}

static inline int64_t next_marked(const uint8_t *marks, int64_t site, int64_t count) {
    const uint8_t *found = memchr(marks + site, 1, (size_t)(count - site));
    return found ? found - marks : count;
}

/* A stretch runs from where the excess of C reads starts to rise, to its peak. `marks` is room for a byte a site. */
static inline void raise_dense_stretches(double threshold, const uint64_t *rows, const uint32_t *row_of,
                                         ms_sites sites, uint8_t *restrict marks) {
    /* Most sites are passed over on their own counts, which are quicker to reach than their keys. */
    for (int64_t site = 0; site < sites.count; site++) {
        marks[site] = ms_is_of_class(sites.context[site], MS_CHH) & (sites.methylated[site] > sites.total[site] / 2);
    }
    for (int64_t first = 0; (first = next_marked(marks, first, sites.count)) < sites.count; first++) {
        cell c = chh_cell(rows[row_of[first]]);
        if (c.context < 0 || c.methylated <= threshold * c.total) continue;
        stretch s = {.first = first, .last = first}, best = s;
        for (int64_t site = first; site < sites.count && sites.contig[site] == sites.contig[first]; site++) {
            c = chh_cell(rows[row_of[site]]);
            if (sites.position[site] - sites.position[s.last] > DENSE_STEP) break;
            if (c.context < 0 || !c.total) continue;
            s = (stretch){first, site, s.sites + 1, s.methylated + c.methylated, s.total + c.total, 0};
            s.excess = s.methylated - threshold * s.total;
            if (s.excess > best.excess) best = s;
            if (s.excess <= 0 || s.excess < best.excess - DENSE_EXCESS) break;
        }
        raise_stretch(best, rows, row_of, sites);
        first = best.last;
    }
}
