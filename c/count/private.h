/* What the parts of the counter share. */
#pragma once

#include "aligners/read.h"
#include "context.h"
#include "count/count.h"

#define MS_COUNT_KEEP MS_DROP_REASONS
#define MS_COUNT_NEARBY 1000 /* how far a read looks for its mate and its neighbours; beyond nearly any fragment */
#define MS_COUNT_STEP 512    /* held reads are judged and counted a stretch at a time, which is quicker */
/* A read votes once all that look for it have been judged. */
#define MS_COUNT_DELAY (2 * MS_COUNT_NEARBY + MS_COUNT_STEP)
/* A multiread looks for its mate, that for its neighbours, and those for their mates. */
_Static_assert(MS_COUNT_MARGIN >= 3 * MS_COUNT_NEARBY + MS_COUNT_STEP, "a region needs the reads that bear on it");
/* Bases are read 64 at a time, with their flanks, and bitmaps 8 bytes at a time. */
#define MS_COUNT_CAPACITY (MS_COUNT_WINDOW + MS_COUNT_DELAY + MS_COUNT_REACH + 128)
#define MS_CHANCE_PARTS 65536 /* chances are whole numbers of these, so that their sums are exact */

/* A record and what its tags say of it. */
typedef struct {
    ms_record record;
    ms_read_tags tags;
    int64_t start, end; /* in the concatenated contigs */
    int strand;
    /* As sequenced, whatever the flags say. */
    int is_second, runs_leftward;
    int may_be_swapped;            /* nothing says which mate was sequenced first */
    int32_t left_clip, right_clip; /* hard clips */
    int32_t adapter_bases;         /* at the 3' end of SEQ */
    int ambiguity;                 /* for a multiread, why the usual counts drop it; else MS_COUNT_KEEP */
    uint32_t chance, chance_if_anchored; /* that a multiread is from here; the second if its mate is unique */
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
    int count, converted, mismatches, low_quality, retained_chh;
    ms_call *calls;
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

typedef struct {
    ms_count_read read;
    ms_call_list list; /* its calls start a block of `room` bytes, which holds the record too */
    size_t room;
    int64_t furthest_end; /* of this read and all before it */
    int is_unconverted;
} ms_held_read;

/* A ring. Reads are numbered as they come, and those before `judged` have been judged. */
typedef struct {
    ms_held_read *slots;
    int64_t slot_count, first, judged, end;
    int64_t furthest_end;
} ms_held_reads;

static inline ms_held_read *ms_held_at(const ms_held_reads *held, int64_t number) {
    return &held->slots[number & (held->slot_count - 1)];
}

/* What the first MS_COUNT_LEARNING_READS show. Later reads add nothing, so a region need not wait for them all. */
typedef struct {
    ms_strand_check flags_by_yd;
    int64_t reversed_lead; /* how many more of abismal's reverse reads fit turned round than as they are */
} ms_first_reads;

struct ms_counter {
    ms_count_rules rules;
    ms_count_layout layout;
    ms_count_tally *tally;

    /* Multireads have a counter and a tally of their own, so that they cannot change the usual counts. */
    ms_counter *multireads, *unique; /* each counter points to the other */
    int64_t *chances;                /* in that of multireads: for each site, the sum over its votes */

    int64_t delay;                               /* MS_COUNT_DELAY, or 0 if no read is held */
    int64_t start, span;                         /* where the window starts, and its size with delay and reach */
    uint8_t bases[MS_COUNT_CAPACITY];            /* bases[MS_COUNT_FLANK] is at `start` */
    uint8_t cytosines[2][MS_COUNT_CAPACITY / 8]; /* for each strand, a bit for each offset */
    uint8_t chh[MS_COUNT_CAPACITY / 8];          /* the same, for CHH of either strand */
    uint64_t set_bits[256];                      /* for each byte, the places of its bits, a byte each */
    ms_votes votes[MS_COUNT_CAPACITY];
    ms_votes opposite_votes[MS_COUNT_CAPACITY]; /* by reads of the other strand */
    int checks_variants;                        /* else those are not gathered */
    int32_t row_contig;

    int64_t place;        /* no read that is yet to come starts before it */
    int64_t next_start;   /* of the read that ended the last window; INT64_MAX after the last read */
    int64_t settled_place; /* the step at which held reads were last judged and counted */
    int64_t voting_place; /* nor one that is yet to vote before this */
    ms_call_list own, opposite;
    ms_call call_space[2][MS_COUNT_CAPACITY];
    ms_held_reads held;
    ms_mate_table waiting;
    ms_carried_read *carried, **carried_end;

    int64_t recent_bases, recent_mismatches, checked_reads;
    ms_first_reads first_reads;
    uint8_t *reversed; /* one SEQ and QUAL, for abismal */
};

static inline int ms_count_class_at(const ms_counter *counter, ms_call call, int strand) {
    return ms_context_class(ms_context_at(counter->bases + MS_COUNT_FLANK + ms_call_offset(call), strand));
}

static inline int ms_count_is_chh(const ms_counter *counter, int64_t offset) {
    return counter->chh[offset >> 3] >> (offset & 7) & 1;
}

/* filters.c: fill `read` from read->record. Returns MS_COUNT_KEEP, a reason to drop it or an error. */
int ms_count_filter(const ms_counter *counter, ms_count_read *read);

/* read_checks.c: infer the strand, and leave in counter->own the calls within reach of the read's start.
 * Returns as ms_count_filter does. */
int ms_count_check_bases(ms_counter *counter, ms_count_read *read);

/* adapters.c */
int64_t ms_count_adapter_bases(const ms_counter *counter, const ms_count_read *read);

/* calls.c */
extern const uint8_t MS_SHOWN_BY_NIBBLE[2][16];
void ms_count_list_set_bits(ms_counter *counter);
void ms_count_mark_cytosines(ms_counter *counter);
void ms_count_gather(const ms_counter *counter, const ms_count_read *read, int strand, int64_t from, int64_t to,
                     ms_call_list *list);
void ms_count_add_to_mbias(ms_counter *counter, const ms_count_read *read, const ms_call_list *list);

/* Append the calls at offsets `from` up to `to` of the window, where the read's base for an offset is at
 * offset + shift. calls_avx2.c needs a read of MS_VECTOR_BASES or more. */
typedef void ms_block_gatherer(const ms_counter *counter, const ms_record *record, int strand, int64_t from, int64_t to,
                               int64_t shift, ms_call_list *list);
enum { MS_VECTOR_BASES = 32 };
ms_block_gatherer ms_gather_block_avx2;

/* mates.c: after a read has voted at the cytosines of `strand`, leave its fragment one vote at each. */
int ms_resolve_mate_overlap(ms_counter *counter, const ms_count_read *read, int strand, const ms_call_list *list);
void ms_count_free_mates(ms_mate_table *table);
enum { MS_NOT_MATES, MS_MATES_BY_PLACES, MS_MATES_BY_NAME };
int ms_match_mates(const ms_count_read *one, const ms_count_read *other);

/* held.c. A copy of a read lacks the record's tags, and takes ms_count_read_bytes. */
size_t ms_count_read_bytes(const ms_count_read *read, int with_bases);
void ms_count_copy_read(ms_count_read *copy, uint8_t *bytes, const ms_count_read *read, int with_bases);
int ms_hold_read(ms_held_reads *held, const ms_count_read *read, const ms_call_list *list, int with_bases);
void ms_shift_held_calls(ms_held_reads *held, int64_t bases);
void ms_free_held(ms_held_reads *held);
int64_t ms_first_held_from(const ms_held_reads *held, int64_t place); /* its number, or held->end */
int64_t ms_first_held_over(const ms_held_reads *held, int64_t place); /* the same, of one that ends beyond it */
ms_held_read *ms_find_held_mate(const ms_held_reads *held, const ms_count_read *read); /* or NULL */

/* unconverted.c */
enum { MS_FEWEST_RETAINED_CHH = 4 }; /* one place in a plant may well have three */
int ms_escaped_conversion(const ms_counter *counter, const ms_held_read *held);

/* multireads.c: set a read's chances from its tags, and later settle them and its calls with its mate. */
void ms_weigh_multiread(ms_count_read *read);
void ms_join_multiread_mates(const ms_counter *counter, ms_held_read *held);
