/* The unique reads as evidence, in about 15 bytes each: where each lies, and how it differs from a reference whose
 * cytosines on its strand are all converted. They are gathered while the input is first read.
 * Each block of them can be read by itself, and blocks can be joined. */
#pragma once

#include "rescue/scan.h"

/* A unique read counts for this many bases from its start, which covers any short read. */
#define MS_EVIDENCE_REACH 2048
/* Of bases to each side of a range, for contexts and for whole vectors. */
#define MS_BASES_MARGIN 32

/* The last read that was written or read. `offset` is that of its record. */
typedef struct {
    int64_t contig, position, offset;
} ms_read_cursor;

/* The reference for the reads that start in a range. It can be read from MS_BASES_MARGIN before `start` to
 * MS_BASES_MARGIN + MS_EVIDENCE_REACH beyond `end`. */
typedef struct {
    int32_t contig;
    int64_t start, end;
    const uint8_t *bases; /* at start */
} ms_bases;

/* The next two return early at a read that lies outside the reference, with its contig and start set to that read's
 * and its end the same as its start. */

/* *offset is that of the next record. */
int ms_find_differences(const ms_scanner *scanner, int64_t *offset, ms_read_cursor *written, ms_bases *reference,
                        ms_buffer *records, ms_buffer *out);

/* Write each read that is not left out as a candidate with one run of calls, which are of a usual quality or none. */
int ms_restore_calls(ms_read_cursor *cursor, ms_bases *reference, ms_buffer *reads, ms_buffer *out);

/* Mark the reads of the sorted extents as left out. Returns when either input is used up. */
int ms_leave_out_reads(ms_read_cursor *cursor, ms_buffer *reads, ms_buffer *extents);

/* Copy the first `run` reads of every `period` in a block, and share their fragments out between two halves. */
typedef struct {
    int64_t period, run, seen;
    ms_read_cursor cursor, written[2];
} ms_read_sampler;

int ms_sample_reads(ms_read_sampler *sampler, ms_buffer *reads, ms_buffer *even, ms_buffer *odd);
