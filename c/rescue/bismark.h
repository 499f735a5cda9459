/* From Bowtie 2's hits on Bismark's converted genomes to the records that Bismark would write. */
#pragma once

#include <stdint.h>

#include "status.h"

#define MS_BISMARK_MAX_READ 1000 /* keeps the buffers small, and is far beyond short reads */
#define MS_BISMARK_MAX_NAME 254  /* BAM's limit */
#define MS_BISMARK_LINES 3       /* for each mate: its name, its bases in upper case, and its qualities as Phred+33 */
/* The reference bases needed on each side of a hit, for contexts. */
#define MS_BISMARK_FLANK 2

enum { MS_BISMARK_BAD_SAM = -20, MS_BISMARK_OTHER_GENOME = -21 };

/* Strings laid end to end. `starts` has a last entry that marks the end. */
typedef struct {
    const uint8_t *bytes;
    const int64_t *starts;
    int64_t count;
} ms_bismark_strings;

/* One mate at one place. The two hits of a pair are adjacent, read 1 first. */
typedef struct {
    uint32_t read, cigar;          /* indexes into the batch */
    int32_t contig, position;      /* as in BAM; -1 if not aligned */
    int32_t span, edits;           /* reference bases; Bowtie 2's NM */
    int32_t places;                /* a value for NH, or 0 for no such tag */
    uint8_t is_best;               /* no place of the read has a higher score in Bowtie 2; it gives MAPQ 1 */
    uint8_t reverse, second;       /* from Bowtie 2's flag */
    uint8_t bottom, complementary; /* the converted strand, and whether read 1 is its complement */
} ms_bismark_hit;

typedef struct {
    int32_t mates;
    int32_t names_strand;             /* whether to add YS, as --strandID does */
    ms_bismark_strings reads, cigars; /* the lines of the mates in turn, as sequenced; CIGARs as in BAM */
    const uint8_t *reference;         /* the letters of each hit's span and flanks, in turn */
    int64_t reference_size;
    const uint8_t *last_tags; /* raw, for every record */
    int32_t last_tags_size;
    int64_t failed_hit; /* set on failure */
} ms_bismark_batch;

/* One BAM record for each hit. Returns the bytes written. */
int64_t ms_bismark_records(ms_bismark_batch *batch, const ms_bismark_hit *hits, int64_t count, uint8_t *out,
                           int64_t capacity);
