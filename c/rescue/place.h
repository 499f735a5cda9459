/* Passes over the records grouped by name: list each fragment's candidates, choose once they are scored, and place it.
 * Buffers advance by whole groups, and MS_BUFFER_FULL means that an output is full. */
#pragma once

#include "rescue/candidate.h"

enum { MS_RESCUE_BAD_LIST = -21, MS_RESCUE_TOO_MANY_PLACES = -22 };

/* The most bytes that one read's records, or its candidates, may take. */
#define MS_MAX_GROUP_BYTES 16777216

/* Of a span of the genome that a scorer may sample: it holds several regions of methylation. */
#define MS_SPAN_BASES 10000

/* What became of a multiread. */
enum {
    MS_PLACED,
    MS_LEFT_UNCERTAIN,
    MS_LEFT_NO_EVIDENCE,
    MS_LEFT_NO_LIST,
    MS_LEFT_CUT_LIST,
    MS_LEFT_MATES_APART,
    MS_LEFT_MATE_ABSENT,
    MS_LEFT_CHIMERIC,
    MS_LEFT_ADAPTER,
    MS_LEFT_FAILED_QC,
    MS_LEFT_NO_BASES,
    MS_LEFT_NAME_SHARED,
    MS_LEFT_TOO_LARGE,
    MS_LEFT_UNALIGNED,
    MS_LEFT_EARLIER,
    MS_OUTCOMES
};

/* The length from which a list may have been cut, for the reads that match. 0 is no limit. */
typedef struct {
    const char *tag;   /* empty for any read */
    const char *value; /* empty if `tag` is the one that gives the read's strand */
    int32_t places, pairs;
} ms_list_limit;

typedef struct {
    int32_t contig_count;
    const int64_t *contig_lengths;
    const uint8_t *names;        /* each with a NUL */
    const int64_t *name_starts;  /* in the order of strcmp */
    const int32_t *name_contigs; /* likewise */
    int32_t longest_fragment; /* of a pair that the aligner did not make itself */
    int32_t usual_fragment;   /* what nearly all unique pairs stay under */
    int32_t library;          /* gives the strand of reads with no tag */
    const ms_list_limit *list_limits; /* the first that matches holds, and the last matches all */
    uint8_t *crowded;       /* the set of stretches that a full list names, empty at first */
    const uint8_t *covered; /* the set of those that unique reads reach */
    uint8_t *listed_spans;      /* set for each MS_SPAN_BASES of the genome in which a candidate starts */
    const int64_t *first_spans; /* of each contig */
    double min_posterior;
    double min_lead;       /* of the best score over the second */
    int32_t scores_are_posteriors; /* what they lack of 1 is the chance that the read is from none of its places */
    int32_t bins_qualities;
    int32_t skips_hopeless; /* a read that cannot be placed is not scored */
} ms_placing_rules;

/* Reads are counted, so a pair of multireads is two. */
typedef struct {
    int64_t outcomes[MS_OUTCOMES];
    int64_t without_primary; /* multireads with no primary record in the stream */
    int64_t repeated_reads;  /* realigned, and ignored since the stream has their names */
    int64_t moved;           /* placed elsewhere than at their primary record */
    int64_t doubted;         /* near ties that are among the outcomes, since their place did not hold */
    int64_t candidates;
    int64_t fragments, scored; /* those that are to be scored, and their candidates */
    const uint8_t *faulty_record;
} ms_placing_tally;

typedef struct ms_fragment ms_fragment;

/* Working space for one fragment at a time. Returns NULL if memory is short. */
ms_fragment *ms_fragment_new(void);
void ms_fragment_free(ms_fragment *fragment);

/* The bytes of all groups but the last, which may be incomplete; or of all, if that one is too large already. */
int64_t ms_whole_groups(const ms_buffer *groups);

/* Write the candidates, and to `listed` what ms_choose_places needs of each fragment that has any. The extent of a
 * unique mate that is part of a candidate goes to `anchors`. Threads may list at once, each with its own tally and
 * fragment. */
int ms_list_candidates(const ms_placing_rules *rules, ms_placing_tally *tally, ms_fragment *fragment, ms_buffer *groups,
                       ms_buffer *candidates, ms_buffer *listed, ms_buffer *anchors);

/* Add to the whole tally a part's, which started at zero, and number the part's candidates on from the whole's. */
int ms_join_listing(ms_placing_tally *whole, const ms_placing_tally *part, ms_buffer *candidates);

/* `scores` holds a float for each scored candidate of the listed fragments, and it returns when either runs out. For
 * each fragment that is placed, write a choice and the extents of its old records. A realigned one or a doubted near
 * tie gets a choice even if it is left. */
int ms_choose_places(const ms_placing_rules *rules, ms_placing_tally *tally, ms_buffer *scores, ms_buffer *listed,
                     ms_buffer *choices, ms_buffer *dropped);

/* Write the new records of the groups that have a choice, as items keyed by place. It returns when either input is
 * used up. */
int ms_place_fragments(const ms_placing_rules *rules, ms_placing_tally *tally, ms_fragment *fragment,
                       ms_buffer *choices, ms_buffer *groups, ms_buffer *added);
