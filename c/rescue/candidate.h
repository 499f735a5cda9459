/* What a scorer sees of one place where a multiread may belong: the read, or both mates, laid along the reference. */
#pragma once

#include "runtime/sort.h"

/* The most reference bases that a candidate covers, the gap between its mates included. */
#define MS_MAX_CANDIDATE_SPAN 32768
/* The most places listed for one read. */
#define MS_MAX_PLACES 10000
/* Bases below this quality are evidence for no other read: over 3% of them are wrong. */
#define MS_GOOD_QUALITY 15
/* Of a set of stretches.h: enough to tell those of 4 Gb apart. */
#define MS_STRETCH_SET_BYTES 4194304

/* A bit of `fragment`, for a pair that the aligner placed by a base or two. Its first candidate is the aligner's. A
 * scorer that rules out all of them leaves the pair as it is. */
#define MS_NEAR_TIE 2

/* The struct is followed by first_length + second_length calls, one for each reference base, and by padding up to a
 * multiple of 8 bytes. A call is quality << 2 | base, with the base on the forward strand and a quality of 2 to 63
 * (30 where QUAL is missing); or 0 for a deletion or an N. Where mates overlap they make one run of calls: two that
 * agree keep the higher quality, and of two that differ the better stays with the difference as its quality.
 *
 * A read that cannot be placed is not scored, but still counts in the coverage of its places. Its candidates have no
 * calls: `gap` is their whole span, `serial` holds the hash by which PCR copies are known, and `fragment` is how many
 * places with that start the candidate stands for. */
typedef struct {
    int32_t position, contig; /* of the first call, 0-based, numbered as in the BAM header */
    uint32_t size;            /* bytes from here to the next candidate */
    uint32_t fragment;        /* changes from one read or pair to the next */
    int64_t serial;           /* counts from 0 in read order, where a fragment's candidates are adjacent */
    uint16_t first_length, gap, second_length; /* the second run starts at position + first_length + gap */
    uint16_t places, missing;                  /* the fragment's candidates, and those that a cut list lacks */
    uint16_t clipped, inserted, deleted, indels; /* bases of each kind, and runs of the last two */
    uint16_t conflicts;                          /* bases at which overlapping mates differ */
    uint8_t strand;                              /* MS_PLUS for top, MS_MINUS for bottom */
    uint8_t paired;                              /* then the fragment's length is the span of the calls */
    uint8_t duplicate;                           /* so no evidence for other reads */
    uint8_t binned;                              /* then the calls take four bits each: see ms_load_calls */
} ms_candidate; /* also an ms_item, whose key is its first two fields */

typedef struct {
    int32_t contig;
    int64_t start, end;
} ms_extent;

/* Write the calls, and up to 15 bytes beyond them. If binned, their qualities are 8 (under 15), 20 or 32 (from 25). */
void ms_load_calls(const ms_candidate *candidate, uint8_t *calls);

#define MS_RECENT_MOLECULES 4096

/* Step past the candidates that start in the same tile of a contig as the first, and return how many they are.
 * One that copies an earlier one is marked as a duplicate, and one that is not scored gets a serial of -1.
 * `recent` holds MS_RECENT_MOLECULES hashes, zero at first. */
int ms_cut_candidates(ms_buffer *sorted, int64_t tile_bases, uint64_t *recent, int64_t *serials, int64_t capacity,
                      ms_extent *extent);
