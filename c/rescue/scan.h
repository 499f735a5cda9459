/* Passes over the sorted records: pick out the multireads and their mates, the evidence, and the placed reads.
 * Each function advances its buffers, and returns MS_BUFFER_FULL when an output is full. After a fault, the input's
 * `used` is at the record that caused it.
 *
 * A record's extent is an item whose key is its offset among the bytes of all records, and whose note is its size.
 * Sorted extents end with an item of the highest key. *offset is how far a pass has come. */
#pragma once

#include "aligners/library.h"
#include "rescue/candidate.h"

enum { MS_RESCUE_CONVERTED_READS = -20 }; /* Bismark's --ambig_bam */

#define MS_WAITING_MATES 8192
#define MS_WAITING_BYTES 524288 /* of records, and not a batch, since where batches end depends on the source */

/* A paired read with one place, whose mate may still come within MS_WAITING_BYTES. */
typedef struct {
    uint64_t name_key;
    int64_t offset;
    const uint8_t *record; /* NULL for none */
} ms_waiting_mate;

/* Zero it, then set the first seven fields. */
typedef struct {
    int32_t unique_mapq; /* a lower MAPQ marks a multiread */
    uint8_t has_bismark; /* among the header's aligners */
    uint8_t checks_near_ties;
    uint8_t list_names; /* with realigned reads, every name is needed so that no read is added twice */
    int32_t library;    /* gives the strand of evidence with no tag */
    int32_t contig_count;
    uint8_t *has_records; /* of each contig, zero at first */
    int64_t offset, reads, unique_reads, unaligned_reads;
    ms_strand_check tags_against_flags; /* of the unique reads */
    int64_t untagged_reads;             /* unique, and with no strand tag */
    /* Of a sample of those: how their bases compare with a directional library's flags,
     * and the sums of the rarer and of the commoner of C and G in each, outside CG. */
    ms_strand_check bases_against_flags;
    int64_t rarer_bases, commoner_bases;
    int64_t fragment_lengths[MS_MAX_CANDIDATE_SPAN];
    uint8_t covered[MS_STRETCH_SET_BYTES]; /* where unique reads start and end */
    ms_waiting_mate waiting[MS_WAITING_MATES];
    int32_t waiting_count;
} ms_scanner;

/* Write the records that may belong to a multiread as items keyed by name. Which reads are their mates is not known
 * yet, so those are all paired reads but the ones that lie near a mate with one place.
 * The last MS_WAITING_BYTES of the records must stay where they are until the next call, or ms_scan_finish. */
int ms_scan_records(ms_scanner *scanner, ms_buffer *records, ms_buffer *by_name);
int ms_scan_finish(ms_scanner *scanner, ms_buffer *by_name);

/* Write all records as items keyed by name: realigned ones, or some of those that ms_scan_records wrote. */
int ms_scan_realigned(const ms_scanner *scanner, ms_buffer *records, ms_buffer *by_name);
int ms_scan_picked(const ms_scanner *scanner, ms_buffer *records, ms_buffer *by_name);

/* Copy the records that are evidence of the methylation on a known strand, but for those of the extents `left_out`. So
 * that no scorer need decode them again, the copies have no tags, and their flag 0x10 means the bottom strand.
 * Returns when either input is used up. */
int ms_scan_unique(const ms_scanner *scanner, int64_t *offset, ms_buffer *records, ms_buffer *left_out, ms_buffer *out);

/* Step past the extents that end by `offset`. Returns where the next one starts, or -1 if they are used up. */
int64_t ms_next_wanted(ms_buffer *extents, int64_t offset);

/* Copy what the extents cover of `bytes`, which may be cut anywhere. Returns when either input is used up. */
int ms_pick_bytes(int64_t *offset, ms_buffer *bytes, ms_buffer *extents, ms_buffer *out);
