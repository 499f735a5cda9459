/* A read or pair with all its records, the alignments of each end, and the places that they form together. */
#pragma once

#include "rescue/items.h"
#include "rescue/place.h"
#include "rescue/stretches.h"

#define MS_MAX_CIGAR_ENTRIES (1 << 20) /* in all alignments of a fragment */

typedef struct {
    ms_record record;
    ms_read_tags tags;
    int64_t offset; /* in the stream, or -1 */
} ms_member;

/* One alignment of one end. */
typedef struct {
    const ms_member *own;   /* its record; NULL for an entry of XA */
    const ms_member *bases; /* the record that holds its SEQ and QUAL */
    const uint32_t *cigar;  /* fitted to those bases */
    int32_t cigar_count, contig, position, span, edits;
    int32_t rank;    /* its number in the list of its end */
    uint8_t reverse; /* flag 0x10, which for BSBolt is not the orientation */
    uint8_t strand;
    uint8_t has_place; /* which a mate's hit lacks if it found no partner */
} ms_hit;

/* The places of a fragment that start at one hit: how many, and the number of the widest. */
typedef struct {
    uint16_t places, widest;
} ms_start;

typedef struct {
    ms_member members[MS_MAX_PLACES];
    ms_hit hits[MS_MAX_PLACES];
    ms_start starts[MS_MAX_PLACES]; /* for each hit, while a fragment that is not scored is listed */
    int member_count, hit_count;
    const ms_member *primary; /* NULL if the aligner chose none */
    const ms_member *fullest; /* the record with most of the read */
    int ambiguous;
    int listed; /* places named, usable or not */
    int lost;   /* of those, the ones that cannot be scored */
    int from_gem;       /* XA is in the dialect of gemBS, where the mates' lists pair up by rank, the best first */
    int64_t extra_edits; /* of the last entry of XA over the primary record */
} ms_end;

typedef struct {
    const ms_hit *hits[2]; /* NULL for an end that is absent or unmapped */
    int strand;
} ms_placement;

/* The calls of a candidate as bits, set for the cytosines that it keeps. They hold wherever the read lies alike. */
typedef struct {
    ms_placement place; /* with no hits if the bits are not yet made */
    int words;
    uint16_t kept[MS_MAX_CANDIDATE_SPAN / 16];
} ms_molecule;

struct ms_fragment {
    ms_end ends[2];
    int is_realigned, name_shared;
    int is_near_tie;    /* a pair that the aligner barely placed. Its first place is the aligner's */
    int multireads;     /* its ambiguous ends */
    int repeated_reads; /* realigned, with a name that the stream has */
    ms_placement places[MS_MAX_PLACES];
    int place_count, missing;
    uint32_t cigars[MS_MAX_CIGAR_ENTRIES];
    int cigars_used;
    const uint8_t *faulty_record;
    ms_molecule molecules[2]; /* the last on each strand */
};

/* What waits for the scores of a fragment's candidates, under the key of its name. The extents of its records follow,
 * and then its stretches as uint32_t. Either is left out where it cannot matter. */
typedef struct {
    ms_item item;
    uint16_t places, missing, record_count, stretch_count, multireads;
    uint8_t is_scored, is_realigned, is_near_tie, has_adapter;
} ms_listed;

static inline int64_t ms_listed_bytes(int records, int stretches) {
    return (int64_t)(sizeof(ms_listed) + (size_t)records * sizeof(ms_item) + (size_t)stretches * sizeof(uint32_t));
}

/* A fragment that gets new records, under the key of its name. */
typedef struct {
    ms_item item;
    int64_t place; /* its number among the fragment's, or -1 for a realigned fragment or a near tie that is left */
    double posterior;
} ms_choice;

/* Each step below returns MS_GO_ON, or the outcome of a read that it cannot take further, or a negative fault. */
#define MS_GO_ON MS_PLACED

/* Read the items from `start` to `end`, and find the places. No multiread is there if fragment->multireads is 0. */
int ms_fragment_load(ms_fragment *fragment, const ms_placing_rules *rules, const uint8_t *start, const uint8_t *end);

/* List the alignments of an end: all of them if it is ambiguous, else its primary one. */
int ms_find_hits(ms_fragment *fragment, ms_end *end, const ms_placing_rules *rules);

/* The places that the fragment's own lists show to be missing. A list at the aligner's limit lacks as many again.
 * A copy that the end of a contig cuts through counts as one. */
int ms_count_missing(const ms_fragment *fragment, const ms_placing_rules *rules);

/* Aligners cut each mate's hits before they pair them, so a cut list of pairs can have any length. It shows by lying
 * where the lists of other reads reach the limit. Mark every fragment before asking of any stretch. */
void ms_mark_crowded(const ms_fragment *fragment, const ms_placing_rules *rules);
int ms_may_be_crowded(const ms_fragment *fragment, const ms_placing_rules *rules);
void ms_list_stretches(const ms_fragment *fragment, uint32_t *stretches); /* one for each hit */
int ms_any_crowded(const uint32_t *stretches, int count, const ms_placing_rules *rules);

/* Write a place as a candidate, and return it with the fields that concern the whole fragment unset; or NULL. */
ms_candidate *ms_write_candidate(const ms_placement *place, int is_binned, ms_buffer *out);
ms_candidate *ms_write_unscored(ms_fragment *fragment, const ms_placement *place, ms_buffer *out);
int64_t ms_candidate_bytes(const ms_placement *place); /* if it is not binned */

/* Write the records of a fragment at one place. */
int ms_write_placed(const ms_fragment *fragment, const ms_placement *place, double posterior, ms_buffer *out);

/* Write the records of a near tie as they were, but as multireads. */
int ms_write_doubted(const ms_fragment *fragment, ms_buffer *out);

/* Write the records of a realigned fragment that stays ambiguous, at one of the `ties` places that align best. */
int ms_write_left(const ms_fragment *fragment, const ms_placement *place, int ties, ms_buffer *out);

static inline const ms_member *ms_lead_member(const ms_end *end) { return end->primary ? end->primary : end->members; }
static inline int ms_is_reverse(const ms_member *member) { return !!(member->record.flag & MS_FLAG_REVERSE); }

/* Whether the bases must be reverse-complemented to lie along the hit. */
static inline int ms_is_flipped(const ms_hit *hit) { return hit->reverse != ms_is_reverse(hit->bases); }

static inline int ms_runs_backward(const ms_hit *hit) { return hit->reverse ^ hit->bases->tags.runs_against_flag; }

/* Whether a hit's record names the other hit as its proper mate. */
static inline int ms_names_mate(const ms_hit *hit, const ms_hit *mate) {
    const ms_record *record = hit->own ? &hit->own->record : NULL;
    return record && record->flag & MS_FLAG_PROPER_PAIR && record->mate_contig == mate->contig &&
           record->mate_position == mate->position;
}

static inline int ms_paired_by_aligner(const ms_hit *a, const ms_hit *b) {
    return ms_names_mate(a, b) && ms_names_mate(b, a);
}

static inline int ms_leftmost_end(const ms_placement *place) {
    return !place->hits[0] || (place->hits[1] && place->hits[1]->position < place->hits[0]->position);
}

static inline int64_t ms_hit_end(const ms_hit *hit) { return (int64_t)hit->position + hit->span; }

static inline int64_t ms_pair_length(const ms_hit *a, const ms_hit *b) {
    return ms_max64(ms_hit_end(a), ms_hit_end(b)) - ms_min64(a->position, b->position);
}
