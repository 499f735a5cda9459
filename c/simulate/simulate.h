/* A simulated bisulfite experiment. Every base, level and read is a function of the seed and its place,
 * so any region can be made alone, in any order. Places count along all contigs laid end to end.
 * After the reference comes one more contig, of the repeat copies that only the sample has. */
#pragma once

#include <stdint.h>

#include "sites.h"
#include "status.h"

#define MS_SIM_QUANTILES 4096
#define MS_SIM_QUALITY_ROWS 1024
#define MS_SIM_MAX_READ 500
#define MS_SIM_MAX_FRAGMENT 2000
#define MS_SIM_MAX_COPIES 32
#define MS_SIM_BIN_BASES 64 /* fragments are drawn for this many places at a time */

enum {
    MS_SIM_SPACER,
    MS_SIM_PROMOTER,
    MS_SIM_GENE,
    MS_SIM_METHYLATED_GENE,
    MS_SIM_SILENT_REPEAT,
    MS_SIM_ACTIVE_REPEAT,
    MS_SIM_KINDS
};

typedef struct {
    int64_t start;
    int32_t first_copy, next_copy; /* a family's segments in rising order; -1 ends the list */
    float divergence;              /* from the family's ancestor */
    uint32_t redrawn;              /* if not 0, it gives the segment a methylation pattern of its own */
    uint8_t kind, state;           /* the kinds whose bases and whose methylation it has */
    uint8_t reverse;
    uint8_t units_after;         /* in its tandem array */
    uint8_t alike;               /* its methylation follows the family's pattern */
    uint8_t mixed;               /* some cells leave it unmethylated */
    uint8_t unmethylated_allele; /* 1 or 2, or 0 for neither */
} ms_sim_segment;

typedef struct {
    float gc, cg_loss;  /* base composition, and the share of CG that has decayed to TG or CA */
    float threshold[3]; /* by context: a site is methylated if its normal score is below this */
    float logit[3];     /* by context: the typical level of a methylated site */
} ms_sim_kind;

typedef struct {
    uint64_t seed, sample_seed;
    int32_t contig_count, segment_count; /* with the copies that the reference lacks */
    const int64_t *contig_starts; /* this and the next have a last entry that marks the end */
    const ms_sim_segment *segments;
    const float *normal; /* MS_SIM_QUANTILES quantiles of the standard normal */
    double mutation_rate, reference_mutation_rate, heterozygosity;
    int64_t subgenome_bases; /* 0, or the size of each of two subgenomes that lie one after the other */
    double subgenome_distance;

    ms_sim_kind kinds[MS_SIM_KINDS];
    /* A site's scores mix those of its segment, neighbourhood, ancestral site, CG pair and own strand. */
    float by_segment, by_neighbourhood, by_ancestor, by_pair, by_strand;
    float spread;                          /* of the logit among methylated sites */
    float context_shift[MS_CONTEXT_CODES]; /* added to the logit */
    double linkage;                        /* the chance that a molecule treats a cytosine as it did the last */
    double unmethylated_cells;             /* their share, in a mixed segment */
    double epigenetic_difference, subgenome_difference; /* the shares of sites whose scores are drawn anew */
    double non_conversion, over_conversion, unconverted_share;

    double molecules_per_base, depth_spread, complementary_share, duplicate_share;
    int32_t read_length, mates, fragment_mean, fragment_sd;
    int32_t adapters;   /* a fragment may be shorter than its reads, which then run into the adapter */
    int32_t end_repair; /* the bases at a strand's 3' end that were filled in with unmethylated C */
    const uint8_t *qualities; /* MS_SIM_QUALITY_ROWS rows of read_length */
    const double *error_free; /* for each of those, the chance of no error up to and at each base */
} ms_sim;

/* FASTA text for the places from `start` up to `end`. These three return the bytes written, or MS_BUFFER_FULL. */
int64_t ms_sim_fasta(const ms_sim *sim, int64_t start, int64_t end, uint8_t *out, int64_t capacity);

/* FASTQ text for one mate (0 or 1) of the fragments that start there. */
int64_t ms_sim_fastq(const ms_sim *sim, int64_t start, int64_t end, int mate, uint8_t *out, int64_t capacity);

/* The sorted BAM records that start there. A multiread has places within `margin` mismatches of its best. */
int64_t ms_sim_bam(const ms_sim *sim, int64_t start, int64_t end, int secondary, int margin, uint8_t *out,
                   int64_t capacity);

/* The reference's cytosines there, with true levels, and with counts if `counted`. Returns how many. */
int64_t ms_sim_sites(const ms_sim *sim, int64_t start, int64_t end, int counted, ms_sites *sites, float *level);
