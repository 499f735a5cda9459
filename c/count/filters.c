/* What the flags and tags of a record say: whether it counts, and how it was sequenced. */
#include "count/private.h"

enum { NOT_SAID = -1 };

typedef struct {
    int64_t hits;
    /* A complementary read (CTOT, CTOB) shows its conversions as G to A. */
    int read_is_complementary, read1_is_complementary;
    int has_gap_count, has_pair_type, has_long_cigar;
} tag_facts;

static int drops(const ms_count_rules *rules, int reason) { return !(rules->kept_reasons >> reason & 1); }

static int reason_in_flags(const ms_count_rules *rules, uint16_t flag) {
    static const struct {
        uint16_t mask, value;
    } tests[] = {
        [MS_DROP_UNMAPPED] = {MS_FLAG_UNMAPPED, MS_FLAG_UNMAPPED},
        [MS_DROP_SECONDARY] = {MS_FLAG_SECONDARY, MS_FLAG_SECONDARY},
        [MS_DROP_SUPPLEMENTARY] = {MS_FLAG_SUPPLEMENTARY, MS_FLAG_SUPPLEMENTARY},
        [MS_DROP_DUPLICATE] = {MS_FLAG_DUPLICATE, MS_FLAG_DUPLICATE},
        [MS_DROP_QC_FAIL] = {MS_FLAG_QC_FAIL, MS_FLAG_QC_FAIL},
        [MS_DROP_IMPROPER] = {MS_FLAG_PAIRED | MS_FLAG_PROPER_PAIR, MS_FLAG_PAIRED},
    };
    for (int reason = 0; reason <= MS_DROP_IMPROPER; reason++)
        if ((flag & tests[reason].mask) == tests[reason].value && drops(rules, reason)) return reason;
    return MS_COUNT_KEEP;
}

static int has_text(const ms_tag *tag, const char *text) {
    return tag->type == 'Z' && tag->size == strlen(text) + 1 && memcmp(tag->value, text, tag->size) == 0;
}

static void note_tag(const ms_tag *tag, ms_count_read *read, tag_facts *facts) {
    int64_t number;
    if (ms_tag_is(tag, "XR")) { /* Bismark, DRAGEN */
        if (has_text(tag, "CT") || has_text(tag, "GA")) facts->read_is_complementary = tag->value[0] == 'G';
    } else if (ms_tag_is(tag, "YS")) { /* BSBolt, then Bismark's --strandID */
        if (has_text(tag, "W_C2T") || has_text(tag, "C_C2T")) facts->read_is_complementary = 0;
        else if (has_text(tag, "W_G2A") || has_text(tag, "C_G2A")) facts->read_is_complementary = 1;
        else if (has_text(tag, "OT") || has_text(tag, "OB")) facts->read1_is_complementary = 0;
        else if (has_text(tag, "CTOT") || has_text(tag, "CTOB")) facts->read1_is_complementary = 1;
    } else if (ms_tag_is(tag, "XO")) { /* BS-Seeker2: FW or RC for a single read, FR or RF for a pair */
        if (tag->type == 'Z' && tag->size == 4)
            facts->read_is_complementary = (tag->value[1] == 'R') != read->is_second;
    } else if (ms_tag_is(tag, "YD")) {
        read->is_undecided = tag->value[0] == 'u';
    } else if (ms_tag_is(tag, "NH")) {
        ms_tag_integer(tag, &facts->hits);
    } else if (ms_tag_is(tag, "rp")) {
        read->is_rescued = tag->type == 'f';
    } else if (ms_tag_is(tag, "XG")) {
        facts->has_gap_count = ms_tag_integer(tag, &number);
    } else if (ms_tag_is(tag, "YT")) {
        facts->has_pair_type = tag->type == 'Z';
    } else if (ms_tag_is(tag, "CG")) {
        facts->has_long_cigar = tag->type == 'B';
    }
}

/* In Bismark's single reads and in BS-Seeker2 and BSBolt, 0x10 means the bottom strand and not the direction.
 * Bismark also swaps 0x40 and 0x80 in a pair whose read 1 is complementary. */
static void restore_sequencing(const ms_count_rules *rules, const tag_facts *facts, ms_count_read *read) {
    read->runs_leftward = (read->record.flag & MS_FLAG_REVERSE) != 0;
    if (facts->read_is_complementary == NOT_SAID || read->strand == MS_NO_STRAND) return;
    read->runs_leftward = (read->strand == MS_MINUS) != facts->read_is_complementary;
    int read1 = facts->read1_is_complementary;
    if (read1 == NOT_SAID && rules->library == MS_LIBRARY_PBAT) read1 = 1;
    if (!(read->record.flag & MS_FLAG_PAIRED)) return;
    if (read1 != NOT_SAID) read->is_second = facts->read_is_complementary != read1;
    else read->may_be_swapped = rules->swaps_mate_flags && rules->library == MS_LIBRARY_NON_DIRECTIONAL;
}

static int trims_mates_alike(const ms_count_rules *rules) {
    return rules->trim_5prime[0] == rules->trim_5prime[1] && rules->trim_3prime[0] == rules->trim_3prime[1];
}

static int64_t hard_clip(const ms_record *record, int index) {
    uint32_t entry = ms_load32(record->cigar + 4 * index);
    return (entry & 15) == MS_CIGAR_HARD_CLIP ? entry >> 4 : 0;
}

static int locate(const ms_count_layout *layout, ms_count_read *read) {
    const ms_record *record = &read->record;
    int64_t span = ms_record_span(record);
    if (span < 0) return (int)span;
    int is_placed = record->contig >= 0 && record->contig < layout->contig_count && record->position >= 0 &&
                    record->position < layout->lengths[record->contig];
    if (record->flag & MS_FLAG_UNMAPPED && !(is_placed && span)) return MS_DROP_UNMAPPED;
    if (!is_placed) return MS_BAM_BAD_POSITION;
    if (span == 0 || record->length == 0) return MS_DROP_NO_BASES;
    read->start = layout->starts[record->contig] + record->position;
    read->end = read->start + ms_count_min(span, layout->lengths[record->contig] - record->position);
    read->left_clip = hard_clip(record, 0);
    read->right_clip = hard_clip(record, record->cigar_count - 1);
    return MS_COUNT_KEEP;
}

int ms_count_describe(const ms_counter *counter, ms_count_read *read) {
    const ms_count_rules *rules = &counter->rules;
    const ms_record *record = &read->record;
    int verdict = reason_in_flags(rules, record->flag);
    if (verdict != MS_COUNT_KEEP) return verdict;

    tag_facts facts = {.read_is_complementary = NOT_SAID, .read1_is_complementary = NOT_SAID};
    read->evidence = MS_NO_STRAND_EVIDENCE;
    read->is_rescued = read->is_undecided = read->may_be_swapped = 0;
    read->is_second = record->flag & MS_FLAG_PAIRED && record->flag & MS_FLAG_READ2;
    ms_tag tag;
    int status;
    for (const uint8_t *cursor = record->tags; (status = ms_tag_next(&cursor, record->end, &tag)) > 0;) {
        ms_strand_consider(&read->evidence, &tag, record->flag);
        note_tag(&tag, read, &facts);
    }
    if (status < 0) return status;
    if (rules->may_be_ambig_bam && facts.has_gap_count && facts.has_pair_type) return MS_COUNT_AMBIG_BAM;
    if (facts.has_long_cigar) return MS_COUNT_LONG_CIGAR;
    if (read->is_rescued && drops(rules, MS_DROP_RESCUED)) return MS_DROP_RESCUED;
    if (facts.hits > 1 && drops(rules, MS_DROP_MULTIMAPPED)) return MS_DROP_MULTIMAPPED;
    if (record->mapq < (read->is_rescued ? rules->min_rescued_mapq : rules->min_mapq)) return MS_DROP_LOW_MAPQ;

    read->strand = read->evidence.strand;
    restore_sequencing(rules, &facts, read);
    if (read->may_be_swapped && !trims_mates_alike(rules)) return MS_COUNT_MATES_UNKNOWN;
    return locate(&counter->layout, read);
}
