/* Count methylation calls from sorted BAM records, over a window that slides along the genome.
 *
 * The contigs are concatenated, so that a window may hold many of them. A read is taken while it starts in
 * the window or just beyond, and is held until its neighbours have come. The reference is known for `reach` bases
 * beyond that, and a read that runs further is carried over.
 */
#pragma once

#include "aligners/library.h"
#include "io/bam.h"
#include "runtime/sort.h"
#include "sites.h"

enum {
    MS_COUNT_WINDOW_DONE = 1, /* the next record starts beyond the window */
    MS_COUNT_WRONG_REFERENCE = -20,
    MS_COUNT_AMBIG_BAM = -21,
    MS_COUNT_LONG_CIGAR = -22,
    MS_COUNT_MATES_UNKNOWN = -23 /* the mates are to be trimmed differently, but cannot be told apart */
};

/* Why a record is not counted. The first reason that applies is given. */
enum {
    MS_DROP_UNMAPPED,
    MS_DROP_SECONDARY,
    MS_DROP_SUPPLEMENTARY,
    MS_DROP_DUPLICATE,
    MS_DROP_QC_FAIL,
    MS_DROP_IMPROPER,
    MS_DROP_RESCUED,
    MS_DROP_MULTIMAPPED,
    MS_DROP_LOW_MAPQ,
    MS_DROP_DOUBTFUL_MAPQ,
    MS_DROP_NO_BASES,
    MS_DROP_NO_STRAND,
    MS_DROP_OTHER_STRAND,
    MS_DROP_UNCONVERTED,
    MS_DROP_REASONS
};

#define MS_COUNT_FLANK 2 /* the bases that a context needs: at each end of a window, and as N between contigs */
#define MS_COUNT_WINDOW 131072 /* at most; its votes take 1 MiB, so they stay in the processor's cache */
#define MS_COUNT_REACH 4096 /* at most; more than any short read spans, so that few are carried over */
#define MS_COUNT_MARGIN 4096 /* a read's votes depend on no read that starts further from it, but for the first: */
#define MS_COUNT_LEARNING_READS 2048 /* these show the library, and which way round abismal wrote its reads */
#define MS_MBIAS_POSITIONS 1000 /* beyond any short read */
#define MS_MBIAS_DISTANCES 200 /* from the nearer end: beyond the middle of any short read */

typedef struct {
    uint32_t kept_reasons; /* a bit for each reason up to MS_DROP_MULTIMAPPED that is switched off */
    int32_t min_mapq, min_base_quality;
    int32_t given_min_mapq; /* the user's, or 0: for rescued reads and Bismark's, which have one best place */
    int32_t doubts_mapq;    /* unless the user gave a threshold */
    int32_t library;
    int32_t has_bismark; /* among the header's aligners */
    int64_t trim_5prime[2], trim_3prime[2]; /* for read 1 and read 2 */
    double min_conversion;                  /* 0 keeps every read */
    double max_variant_share;               /* 1 keeps every site */
    int64_t min_opposite_depth;
    int32_t keeps_unconverted, counts_multireads;
    int32_t wants_mbias;
    int32_t merges_cg;
    uint32_t classes; /* a bit for each context class that gets rows */
    int64_t min_depth;
} ms_count_rules;

/* The BAM header's contigs come first, in its order. The arrays must outlive the counter. */
typedef struct {
    int32_t contig_count;
    const int64_t *starts, *lengths;
    const int32_t *labels; /* what a row gives as its contig */
    int64_t window, reach;
} ms_count_layout;

typedef struct {
    int64_t counted, rescued, dropped[MS_DROP_REASONS];
    int64_t with_adapter; /* among the counted */
    int64_t multireads;   /* among the dropped, and counted in their own columns */
    /* Bases at cytosines. A mismatch is neither the cytosine nor its converted form. */
    int64_t bases, low_quality_bases, converted_bases, mismatched_bases, overlap_bases, disputed_bases;
    int64_t sampled_bases, sampled_mismatches; /* of one read for each start */
    /* Estimated from a sample of the reads: calls by context class, retained and then converted. */
    int64_t sampled_calls[3][2];
    int64_t starts, with_modifications; /* the places at which reads start, and the reads with an MM tag */
    int64_t learnt_from;                /* up to MS_COUNT_LEARNING_READS */
    int64_t variant_sites, unknown_mates;
    ms_strand_check tagged, untagged; /* where the conversions lie, against the strand that was taken */
    int64_t mbias[2][3][MS_MBIAS_POSITIONS][2]; /* read, context class, position; methylated, then unmethylated */
    int64_t mbias_by_end[2][2][3][MS_MBIAS_DISTANCES][2]; /* likewise, with the nearer end (5', 3') after the read */
} ms_count_tally;

typedef struct ms_counter ms_counter;

/* NULL if memory is short or the layout is not valid. The tally must outlive the counter. */
ms_counter *ms_counter_new(const ms_count_rules *rules, const ms_count_layout *layout, ms_count_tally *tally);
void ms_counter_free(ms_counter *counter);

/* The bases from a window's start that the counter needs to know. */
int64_t ms_counter_span(const ms_counter *counter);

/* Move to the next window, or the first. `bases` holds codes for the span, with both flanks. */
int ms_counter_advance(ms_counter *counter, const uint8_t *bases, int64_t size);

/* After a finished window, pass over those with no read that lie before `wanted`. Returns the next one's start. */
int64_t ms_counter_skip(ms_counter *counter, int64_t wanted);

/* Count whole records. Unless it returns MS_OK, records->used is at the one that stopped it. */
int ms_counter_take(ms_counter *counter, ms_buffer *records);

/* After the last record, count the reads that are still held. */
int ms_counter_finish(ms_counter *counter);

/* Write the rows of a finished window, and return their number. sites->count is the capacity, at least the window. */
int64_t ms_counter_rows(ms_counter *counter, ms_sites *sites);

typedef struct {
    int64_t covered, methylated, total;
} ms_row_sums;

ms_row_sums ms_count_sum_rows(const ms_sites *sites);
