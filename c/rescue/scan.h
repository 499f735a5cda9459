/* Passes over the sorted records: pick out the multireads and their mates, and later splice the placed ones back in.
 * Each function advances its buffers, and returns MS_BUFFER_FULL when an output is full. After a fault, the input's
 * `used` is at the record that caused it. */
#pragma once

#include "aligners/library.h"
#include "rescue/candidate.h"

enum { MS_RESCUE_CONVERTED_READS = -20 }; /* Bismark's --ambig_bam */

/* Zero it, then set the first three fields. */
typedef struct {
    int32_t unique_mapq; /* a lower MAPQ marks a multiread */
    uint8_t has_bismark; /* among the header's aligners */
    uint8_t list_names; /* with realigned reads, every name is needed so that no read is added twice */
    int32_t library;    /* gives the strand of evidence with no tag; set it once all records are scanned */
    int64_t records, reads, unique_reads, unaligned_reads;
    ms_strand_check tags_against_flags; /* of the unique reads */
    int64_t untagged_reads;             /* unique, and with no strand tag */
    /* Of a sample of those: how their bases compare with a directional library's flags,
     * and the sums of the rarer and of the commoner of C and G in each, outside CG. */
    ms_strand_check bases_against_flags;
    int64_t rarer_bases, commoner_bases;
    int64_t fragment_lengths[MS_MAX_CANDIDATE_SPAN];
} ms_scanner;

/* Write the records that may belong to a multiread as items keyed by name, and their mates' places as bare keys. */
int ms_scan_records(ms_scanner *scanner, ms_buffer *records, ms_buffer *by_name, ms_buffer *mate_places);

/* Write realigned records as items keyed by name. */
int ms_scan_realigned(const ms_scanner *scanner, ms_buffer *records, ms_buffer *by_name);

/* Write the other paired records that lie at `mate_places`. *serial numbers the records of the stream.
 * Returns when either input is used up. */
int ms_scan_mates(const ms_scanner *scanner, int64_t *serial, ms_buffer *records, ms_buffer *mate_places,
                  ms_buffer *by_name);

/* Copy the records that are evidence of the methylation where they lie. So that no scorer need decode
 * them again, the copies have no tags, and their flag 0x10 means the bottom strand. */
int ms_scan_unique(const ms_scanner *scanner, ms_buffer *records, ms_buffer *out);

/* Copy records, leaving out those whose serials are the keys of `dropped`, and merging in those held by `added`.
 * Both must end with an item of the highest key. Returns when any input is used up; or, if `records` is NULL,
 * when `added` is used up or at that item. */
int ms_splice_records(int64_t *serial, ms_buffer *records, ms_buffer *dropped, ms_buffer *added, ms_buffer *out);
