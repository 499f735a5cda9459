/* The one decoder of aligned reads, for counting and for rescue: flags, tags and aligned blocks. */
#pragma once

#include "aligners/strand.h"

enum { MS_NOT_STATED = -1 };

/* What a record's tags say. The texts point into the record, and are NULL if absent. */
typedef struct {
    ms_strand_evidence evidence;
    const char *other_places; /* XA, if it is a list */
    const char *mate_cigar;   /* MC */
    const char *read_group;
    int64_t stated_places;  /* NH, or 0 */
    int64_t counted_others; /* BISCUIT's XB, or 0 */
    int64_t edits;          /* NM, or 0 */
    int64_t score, next_score; /* AS and XS:i, or MS_NOT_STATED */
    /* A complementary read (CTOT, CTOB) shows its conversions as G to A. Either may be MS_NOT_STATED. */
    int8_t is_complementary, read1_is_complementary;
    uint8_t is_rescued, is_chimeric, has_long_cigar;
    uint8_t has_read_conversion;  /* XR:Z:CT or GA */
    uint8_t has_call_string;      /* XM:Z */
    uint8_t is_undecided;         /* BISCUIT's YD:A:u */
    uint8_t has_prefixed_contigs; /* in XA, as bwa-meth writes it */
    uint8_t is_by_bsbolt;         /* YS:Z gives a strand and a conversion */
    uint8_t runs_against_flag;    /* BSBolt's 0x10 gives the strand, and a complementary read runs against it */
    uint8_t has_gap_count;        /* Bowtie 2's XG:i */
    uint8_t has_pair_type;        /* Bowtie 2's YT:Z */
    uint8_t has_modifications;    /* MM:Z, or Mm:Z as it was first named */
} ms_read_tags;

/* Returns MS_OK or MS_BAM_BAD_TAGS. */
int ms_decode_tags(const ms_record *record, ms_read_tags *tags);

/* Whether a read of bwa-meth or BISCUIT owes its MAPQ to chance. A read from a repeat copy that the reference lacks
 * matches every listed copy up to its end, and goes to the one whose flank happens to match a few more bases. */
int ms_has_doubtful_mapq(const ms_record *record, const ms_read_tags *tags);

/* Write SEQ reverse-complemented and QUAL reversed, in as many bytes as they take in the record. */
void ms_reverse_bases(const ms_record *record, uint8_t *out);

/* The flags that keep a record from counting by default. MS_FLAG_PROPER_PAIR stands for a pair that lacks it. */
static inline uint16_t ms_barring_flags(uint16_t flag) {
    uint16_t barring = MS_FLAG_UNMAPPED | MS_FLAG_SECONDARY | MS_FLAG_SUPPLEMENTARY;
    barring |= MS_FLAG_DUPLICATE | MS_FLAG_QC_FAIL;
    int is_improper = (flag & (MS_FLAG_PAIRED | MS_FLAG_PROPER_PAIR)) == MS_FLAG_PAIRED;
    return (flag & barring) | (is_improper ? MS_FLAG_PROPER_PAIR : 0);
}

/* Whether a read was sequenced from right to left. Bismark's and BS-Seeker2's flags do not always show it. */
static inline int ms_runs_leftward(const ms_record *record, const ms_read_tags *tags) {
    return ((record->flag & MS_FLAG_REVERSE) != 0) != tags->runs_against_flag;
}

static inline int ms_has_mapped_mate(const ms_record *record) {
    return (record->flag & (MS_FLAG_PAIRED | MS_FLAG_MATE_UNMAPPED)) == MS_FLAG_PAIRED;
}

/* BS-Seeker2 marks a missing QUAL in its first byte alone, which is also all that htslib looks at. */
static inline int ms_has_qualities(const ms_record *record) { return record->quality[0] != MS_NO_QUALITY; }

/* samtools calmd -e writes "=" for a base that matches, which holds at that place alone. */
static inline int ms_spells_out_bases(const ms_record *record) {
    int spelt = record->length > 0;
    const uint64_t ones = 0x1111111111111111u;
    int32_t i = 0;
    for (uint64_t word; i + 8 <= record->length / 2; i += 8) {
        memcpy(&word, record->sequence + i, sizeof word);
        spelt &= !((word - ones) & ~word & 8 * ones); /* only a nibble of 0 borrows into a top bit that was clear */
    }
    for (; i < record->length / 2; i++) spelt &= record->sequence[i] > 15 && record->sequence[i] & 15;
    return spelt && ms_record_nibble(record, record->length - 1);
}

/* DRAGEN writes the same three, so the header must name Bismark too. */
static inline int ms_has_bismark_tags(const ms_read_tags *tags) {
    return tags->evidence.source == MS_BY_XG && tags->has_read_conversion && tags->has_call_string;
}

/* Bismark's --ambig_bam holds Bowtie 2's own records. HISAT-3N has the same tags, but a strand tag too. */
static inline int ms_is_raw_bowtie2(const ms_read_tags *tags) {
    return tags->has_gap_count && tags->has_pair_type && tags->evidence.strand == MS_NO_STRAND;
}

/* BSMAP and abismal flag every record of a multiread as secondary. */
static inline int ms_lacks_primary(const ms_read_tags *tags) {
    return tags->evidence.source == MS_BY_ZS || tags->evidence.source == MS_BY_CV;
}

/* abismal up to 3.3.0 leaves the SEQ of a reverse read as sequenced, and its header does not say whether it did. */
static inline int ms_may_be_unreversed(const ms_record *record, const ms_read_tags *tags) {
    return tags->evidence.source == MS_BY_CV && record->flag & MS_FLAG_REVERSE;
}

/* The length of the entry so many `inward` from one end of a CIGAR, if it has this operation. */
static inline int64_t ms_outer_entry(const uint8_t *cigar, int count, int at_right, int inward, uint32_t operation) {
    if (count <= inward) return 0;
    uint32_t entry = ms_load32(cigar + 4 * (at_right ? count - 1 - inward : inward));
    return (entry & 15) == operation ? entry >> 4 : 0;
}

static inline int64_t ms_cigar_soft_clip(const uint8_t *cigar, int count, int at_right) {
    int inward = ms_outer_entry(cigar, count, at_right, 0, MS_CIGAR_HARD_CLIP) > 0;
    return ms_outer_entry(cigar, count, at_right, inward, MS_CIGAR_SOFT_CLIP);
}

static inline int64_t ms_hard_clip(const ms_record *record, int at_right) {
    return ms_outer_entry(record->cigar, record->cigar_count, at_right, 0, MS_CIGAR_HARD_CLIP);
}

static inline int64_t ms_soft_clip(const ms_record *record, int at_right) {
    return ms_cigar_soft_clip(record->cigar, record->cigar_count, at_right);
}

/* A run of bases that align without a gap, from `position` of the reference and `index` of SEQ. */
typedef struct {
    const uint8_t *cigar; /* the entries still to come */
    int entries_left;
    int64_t position, index, length;
} ms_aligned_block;

/* The empty block before the first. */
static inline ms_aligned_block ms_start_blocks(const void *cigar, int cigar_count, int64_t position) {
    return (ms_aligned_block){cigar, cigar_count, position, 0, 0};
}

/* Returns 0 after the last. */
static inline int ms_next_block(ms_aligned_block *block) {
    block->position += block->length;
    block->index += block->length;
    while (block->entries_left > 0) {
        uint32_t entry = ms_load32(block->cigar);
        block->cigar += 4;
        block->entries_left--;
        block->length = entry >> 4;
        int takes_read = ms_cigar_takes_read(entry & 15), takes_reference = ms_cigar_takes_reference(entry & 15);
        if (takes_read && takes_reference) return 1;
        if (takes_read) block->index += block->length;
        if (takes_reference) block->position += block->length;
    }
    return 0;
}

static inline int64_t ms_min64(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t ms_max64(int64_t a, int64_t b) { return a > b ? a : b; }

/* Read the digits at *text and step past them. Returns -1 if there are none, or if the number is over INT32_MAX. */
static inline int64_t ms_read_number(const char **text) {
    const char *start = *text;
    int64_t number = 0;
    for (; **text >= '0' && **text <= '9' && number <= INT32_MAX; ++*text) number = 10 * number + (**text - '0');
    return *text == start || number > INT32_MAX ? -1 : number;
}
