/* From Bowtie 2's hits on Bismark's converted genomes to the records that Bismark would write. */
#pragma once

#include <stdint.h>

#include "status.h"

/* The limits on a read and its span keep their buffers small, and are far beyond short reads. */
#define MS_BISMARK_MAX_READ 1000
#define MS_BISMARK_MAX_NAME 254 /* BAM's limit */
#define MS_BISMARK_MAX_SPAN 4000
/* The reference bases needed on each side of a hit, for contexts. */
#define MS_BISMARK_FLANK 2

enum { MS_BISMARK_BAD_SAM = -20, MS_BISMARK_OTHER_GENOME = -21 };

/* Strings laid end to end. `starts` has a last entry that marks the end. */
typedef struct {
    const uint8_t *bytes;
    const int64_t *starts;
    int64_t count;
} ms_bismark_strings;

/* One line of SAM. The two lines of a pair are adjacent, read 1 first. */
typedef struct {
    int64_t read;                  /* its name, which is a number */
    int64_t cigar;                 /* the offset of its CIGAR in the text */
    int32_t contig, position;      /* an index into the sorted names, or -1 if not aligned; 0-based */
    int32_t span, edits;           /* reference bases; Bowtie 2's NM */
    int32_t places;                /* the caller's: a value for NH, or 0 for no such tag */
    uint8_t reverse, second;       /* from the flag */
    uint8_t bottom, complementary; /* the caller's: the converted strand, and whether read 1 is its complement */
} ms_bismark_hit;

/* Parse whole lines of SAM. `contigs` are in byte order and lack the _CT_converted ending. Returns the hits. */
int64_t ms_bismark_parse(const uint8_t *text, int64_t size, const ms_bismark_strings *contigs, ms_bismark_hit *hits,
                         int64_t capacity);

typedef struct {
    int32_t mates;
    int32_t names_strand; /* whether to add YS, as --strandID does */
    ms_bismark_strings names, bases[2], qualities[2]; /* as sequenced, by hit->read; upper case and Phred+33 */
    const uint8_t *text, *reference;                  /* the SAM; the letters of each hit's span and flanks, in turn */
    int64_t text_size, reference_size;
    const uint8_t *last_tags; /* raw, for every record */
    int32_t last_tags_size;
    int64_t failed_hit; /* set on failure */
} ms_bismark_batch;

/* One BAM record for each hit, whose contig is now an index into the BAM header. Returns the bytes written. */
int64_t ms_bismark_records(ms_bismark_batch *batch, const ms_bismark_hit *hits, int64_t count, uint8_t *out,
                           int64_t capacity);
