/* The regional model's side of the HMM: the keys of sites, and the tables and sums that hang on those keys.
 *
 * A unit is a lone cytosine, or the two cytosines of a CG or CWG. Its row key packs its context with the counts of each
 * strand. The second site of a unit has the key MS_REGIONAL_PARTNER, which emits nothing, and a gap of zero. */
#pragma once

#include "sites.h"
#include "status.h"

#define MS_REGIONAL_TYPES 8 /* the most that the HMM kernel takes */
#define MS_REGIONAL_LEVELS 24

/* Deeper counts are scaled down to this. A unit's likelihood is then about 2^-510 or more, and needs no scaling. */
#define MS_REGIONAL_DEPTH 255

/* CG sites are told apart by their distance from the site before. */
enum {
    MS_REGIONAL_CG_DENSE,
    MS_REGIONAL_CG_NEAR,
    MS_REGIONAL_CG_FAR,
    MS_REGIONAL_CG_ALONE,
    MS_REGIONAL_CCG,
    MS_REGIONAL_CWG,
    MS_REGIONAL_CAA, /* the first of CHH */
    MS_REGIONAL_CTA,
    MS_REGIONAL_OTHER_CHH, /* CCT, CCC, and any whose bases are not known */
    MS_REGIONAL_CAT,
    MS_REGIONAL_CTT,
    MS_REGIONAL_CAC,
    MS_REGIONAL_CTC,
    MS_REGIONAL_CCA,
    MS_REGIONAL_CONTEXTS
};

/* A row key has a byte for each of these, from the lowest up. */
enum {
    MS_REGIONAL_PLUS_METHYLATED,
    MS_REGIONAL_PLUS_TOTAL,
    MS_REGIONAL_MINUS_METHYLATED,
    MS_REGIONAL_MINUS_TOTAL,
    MS_REGIONAL_CONTEXT
};
#define MS_REGIONAL_PARTNER 0x10000000000

/* An entry key is a bin of gaps: one for each gap under 8, then four for each doubling. The last is a restart. */
#define MS_REGIONAL_GAP_BINS 93

/* Tables by type are those of the plus strand. With patches, the minus strand has the last two types swapped. */
typedef struct {
    int has_patches;
    const double *rates;   /* [level]: the chance that a read shows C */
    const double *weights; /* [context][level][type] */
    const double *ties;    /* [context][type]: the chance that both strands share one level; zero for a patch */
    double shared_evidence; /* how much of a shallow row's evidence of the type repeats that of its neighbours */
} ms_regional_model;

/* What is reported of a site, given its level and type. The first two are multiplied by the model's weights. */
typedef struct {
    const double *shown;      /* [context][level][type]: the chance that one more read shows C */
    const double *methylated; /* [context][level][type]: the chance that it counts as methylated */
    const double *thresholds; /* [context]: the share of C reads from which a very deep site counts so */
    double grid_error;        /* with the inverse of this many reads, a site's own level counts as much as the grid's */
    double dense_from;        /* the share of C reads from which a stretch of CHH sites has a level of its own, or 0 */
    const float *ceilings;    /* [class]: on the chance that a site with one read or none is methylated */
    double *shallow_sums;     /* room for MS_REGIONAL_SHALLOW_SUMS */
} ms_regional_report;

/* Most blocks need the same sums over the levels, those for few reads. Fill them in before any calls. */
#define MS_REGIONAL_SHALLOW_SUMS 100800
int ms_regional_sum_shallow(const ms_regional_model *model, const ms_regional_report *report);

/* Write each site's row and entry key. `first_gap` is that of the first site, or negative if it starts a contig. */
int ms_regional_keys(const ms_sites *sites, int64_t first_gap, uint64_t *rows, uint64_t *entries);

/* Units, in arrays with room for one at each site. */
typedef struct {
    uint64_t *keys;
    int64_t *positions; /* after contigs of `contig_span` bases each */
    uint16_t *depths;   /* the reads of the deeper strand. Keys alone would hide a pile-up, as they cap reads. */
} ms_regional_units;

/* List the units that have reads, from each site's row key. Return how many there are. */
int64_t ms_regional_covered_units(const ms_sites *sites, const uint64_t *rows, int64_t contig_span,
                                  const ms_regional_units *units);

/* Write the entry key of each gap. A negative one restarts the chain. */
void ms_regional_gap_bins(const int64_t *gaps, int64_t count, uint64_t *entries);

/* Write the logs of emissions[row][type], less their shared evidence and without the binomial coefficients. */
int ms_regional_emissions(const ms_regional_model *model, const uint64_t *rows, int64_t row_count, double *emissions);

typedef struct {
    const double *visits; /* [row][type]: given; the rest follow from it */
    double *draws;        /* [context][level][type]: how often each level was drawn for a site with reads */
    double *zero_reads;   /* [C, T]: the reads of sites at level zero */
    double *pairs;        /* [context][tied, apart][type]: the units with reads on both strands */
} ms_regional_sums;

/* Add the expected counts of these rows. */
int ms_regional_count(const ms_regional_model *model, const uint64_t *rows, int64_t row_count, ms_regional_sums *sums);

/* Fill in the calls of `sites`, given each site's index into the distinct `rows` and its posterior[site][type]. */
int ms_regional_calls(const ms_regional_model *model, const ms_regional_report *report, const uint64_t *rows,
                      int64_t row_count, const uint32_t *row_of, const float *posterior, const ms_sites *sites);
