/* How a copy of a repeat stands to its family. docs/methods/multireads.md explains the model.
 *
 * Counts are numbered total (total + 1) / 2 + methylated.
 * A copy is low or high. A relation is that of a low copy or, after those, of a high one: first to a family with each
 * of five shares of high copies, then to one whose copies are alike site by site.
 * A family is what multireads can show of a relation: one of the five shares, alike and low, or alike and high.
 * A pair is a type for the low copies and one for the high. */
#pragma once

#include "sites.h"
#include "status.h"

#define MS_FAMILY_SHARES 5
#define MS_FAMILY_RELATIONS 12
#define MS_FAMILY_PAIRS 12
#define MS_FAMILY_SIZES 4 /* classes of families, by their number of copies */
#define MS_FAMILY_CONTEXTS 5
#define MS_FAMILY_LEVELS 12 /* of a site in one copy */
#define MS_FAMILY_MEANS 16  /* of its levels over the copies */
#define MS_FAMILY_DEPTH 31  /* deeper counts are scaled down to this */
#define MS_FAMILY_SHALLOW_COUNTS 36 /* those of up to 7 reads */

/* Window w holds the rows from starts[w] up to ends[w]. */
typedef struct {
    const ms_sites *sites;
    int64_t count;
    const int64_t *starts, *ends;
    const uint8_t *sizes;
} ms_family_windows;

/* Both are tables of 256, by the context code of a row. */
typedef struct {
    const uint8_t *contexts;
    const uint8_t *partner_gaps; /* the bases to a cytosine on the minus strand that is read as the same site, or 0 */
} ms_family_reading;

/* Write emissions[window][relation][pair], with a greatest of 1 in each window. Their logarithms are sums from
 * own[context][counts][low or high][pair] for unique reads, and family[size][context][counts][family][pair]. */
int ms_family_emissions(const ms_family_windows *windows, const ms_family_reading *reading, const float *own,
                        const float *family, float *emissions);

/* On the way into a window the relation makes one move, which draws it anew among those that keep something.
 * What is kept of a copy is whether it is high, and whether its family is mostly low, mostly high, half or alike. */
enum { MS_KEEP_RELATION, MS_KEEP_NOTHING, MS_KEEP_FAMILY, MS_KEEP_COPY, MS_FAMILY_MOVES };

typedef struct {
    int64_t count;
    const uint8_t *sizes;    /* [window] */
    const float *emissions;  /* [window][relation][pair] */
    const float *pairs;      /* [pair]: the chance to be drawn */
    const float *pair_lasts; /* [window]: the chance that it is not drawn anew on the way in */
    const float *relations;  /* [size][relation]: the chance to be drawn */
    const float *moves;      /* [window][move]: their chances */
} ms_family_chain;

/* Write posterior[window][relation][pair], and that of MS_KEEP_NOTHING to changed[window], which may be NULL. */
int ms_family_decode(const ms_family_chain *chain, float *posterior, float *changed);

typedef struct {
    const float *joint;  /* [size][context][relation][pair][mean][level]: the chances for a site */
    const float *own;    /* [counts][level]: the likelihood of unique reads */
    const float *family; /* [counts][mean]: the likelihood of multireads */
} ms_family_site_model;

/* Add the posterior of each site that has reads to seen[context][relation][pair][level]. */
int ms_family_count(const ms_family_windows *windows, const ms_family_reading *reading,
                    const ms_family_site_model *model, const float *posterior, float *seen);

/* The sites come called from their unique reads, and these calls take in the family's.
 * shallow[size][context][counts][relation][pair][level] is the model's joint times its family, summed over the means.
 * outcomes[context][3][level] is what a level means for the columns of the level, of the chance to be methylated and
 * of that to be unmethylated.
 * least_unique[window] is the part of the unique reads' call in the result, at a site that has none of them. */
int ms_family_call(const ms_family_windows *windows, const ms_family_reading *reading,
                   const ms_family_site_model *model, const float *posterior, const float *shallow,
                   const float *outcomes, const float *least_unique);
