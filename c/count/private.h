/* What the parts of the counter share. */
#pragma once

#include "aligners/read.h"
#include "count/count.h"

#define MS_COUNT_KEEP MS_DROP_REASONS
#define MS_COUNT_CAPACITY (MS_COUNT_WINDOW + MS_COUNT_REACH + 64) /* bases and bitmaps are read 8 bytes at a time */

/* A record and what its tags say of it. */
typedef struct {
    ms_record record;
    ms_read_tags tags;
    int64_t start, end; /* in the concatenated contigs */
    int strand;
    /* As sequenced, whatever the flags say. */
    int is_second, runs_leftward;
    int may_be_swapped;            /* nothing says which mate was sequenced first */
    int64_t left_clip, right_clip; /* hard clips */
} ms_count_read;

/* What a read shows at a cytosine. */
enum { MS_SHOWS_RETAINED, MS_SHOWS_CONVERTED, MS_SHOWS_MISMATCH, MS_SHOWS_OTHER_MISMATCH, MS_SHOWS_NOTHING };

/* 22 bits of offset in the window, 8 of base quality and 2 of MS_SHOWS_. */
typedef uint32_t ms_call;

static inline int64_t ms_call_offset(ms_call call) { return call >> 10; }
static inline int ms_call_quality(ms_call call) { return call >> 2 & 255; }
static inline int ms_call_shows(ms_call call) { return call & 3; }

/* One read's calls at the cytosines of one strand, from left to right. */
typedef struct {
    int count, converted, mismatches, low_quality;
    ms_call calls[MS_COUNT_CAPACITY];
} ms_call_list;

/* A site's votes: the total in the high half and the retained in the low, so that a vote is one addition. */
typedef uint64_t ms_votes;

static inline ms_votes ms_call_vote(ms_call call) {
    static const ms_votes votes[4] = {(ms_votes)1 << 32 | 1, (ms_votes)1 << 32, 0, 0};
    return votes[ms_call_shows(call)];
}

typedef struct ms_waiting_mate ms_waiting_mate;
typedef struct ms_carried_read ms_carried_read;

typedef struct {
    ms_waiting_mate *first, *last;
} ms_mate_queue;

typedef struct {
    ms_mate_queue *queues;
    size_t queue_count, mates;
} ms_mate_table;

struct ms_counter {
    ms_count_rules rules;
    ms_count_layout layout;
    ms_count_tally *tally;

    int64_t start, span;                         /* where the window starts, and its size with the reach */
    uint8_t bases[MS_COUNT_CAPACITY];            /* bases[MS_COUNT_FLANK] is at `start` */
    uint8_t cytosines[2][MS_COUNT_CAPACITY / 8]; /* for each strand, a bit for each offset */
    ms_votes votes[MS_COUNT_CAPACITY];
    ms_votes opposite_votes[MS_COUNT_CAPACITY]; /* by reads of the other strand */
    int checks_variants;                        /* else those are not gathered */
    int32_t row_contig;

    int64_t place; /* no read that is yet to come starts before it */
    ms_call_list own, opposite;
    ms_mate_table waiting;
    ms_carried_read *carried, **carried_end;

    int64_t recent_bases, recent_mismatches;
    ms_strand_check flags_by_yd;
    uint8_t *reversed; /* one SEQ and QUAL, for abismal */
    int last_was_reversed;
};

/* filters.c: fill `read` from read->record. Returns MS_COUNT_KEEP, a reason to drop it or an error. */
int ms_count_filter(const ms_counter *counter, ms_count_read *read);

/* read_checks.c: infer the strand, and leave in counter->own the calls within reach of the read's start.
 * Returns as ms_count_filter does. */
int ms_count_check_bases(ms_counter *counter, ms_count_read *read);

/* calls.c */
void ms_count_mark_cytosines(ms_counter *counter);
void ms_count_gather(const ms_counter *counter, const ms_count_read *read, int strand, int64_t from, int64_t to,
                     ms_call_list *list);
int ms_count_class_at(const ms_counter *counter, ms_call call, int strand);
void ms_count_add_to_mbias(ms_counter *counter, const ms_count_read *read); /* the calls in counter->own */

/* mates.c: after a read has voted at the cytosines of `strand`, leave its fragment one vote at each. */
int ms_resolve_mate_overlap(ms_counter *counter, const ms_count_read *read, int strand, const ms_call_list *list);
void ms_count_free_mates(ms_mate_table *table);
