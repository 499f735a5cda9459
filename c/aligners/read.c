#include "aligners/read.h"

#define TAG(first, second) ((first) | (second) << 8)

/* Nine reads in ten leave room for strays, and are far from the half that a non-directional library gives. */
enum { LIBRARY_ODDS = 9 };

int ms_infer_library(ms_strand_check seen) {
    if (seen.agreeing >= LIBRARY_ODDS * seen.opposing) return MS_LIBRARY_DIRECTIONAL;
    return seen.opposing >= LIBRARY_ODDS * seen.agreeing ? MS_LIBRARY_PBAT : MS_LIBRARY_NON_DIRECTIONAL;
}

/* BISCUIT's XB is two counts; other aligners' is something else. */
static int64_t counted_others(const char *text) {
    int64_t on_primary = ms_read_number(&text);
    if (on_primary < 0 || *text++ != ',') return 0;
    int64_t on_alternate = ms_read_number(&text);
    return on_alternate < 0 || *text ? 0 : on_primary + on_alternate;
}

static int is_either(const char *text, const char *one, const char *other) {
    return !strcmp(text, one) || !strcmp(text, other);
}

static void decode_text(const ms_tag *tag, uint16_t flag, ms_read_tags *tags) {
    const char *text = (const char *)tag->value;
    switch (ms_load16(tag->start)) {
    case TAG('M', 'C'): tags->mate_cigar = text; break;
    case TAG('M', 'M'):
    case TAG('M', 'm'): tags->has_modifications = 1; break;
    case TAG('R', 'G'): tags->read_group = text; break;
    case TAG('S', 'A'): tags->is_chimeric = 1; break;
    case TAG('X', 'A'): tags->other_places = strchr(text, ',') ? text : NULL; break;
    case TAG('X', 'B'): tags->counted_others = counted_others(text); break;
    case TAG('X', 'M'): tags->has_call_string = 1; break;
    case TAG('Y', 'D'): tags->has_prefixed_contigs = 1; break;
    case TAG('Y', 'T'): tags->has_pair_type = 1; break;
    case TAG('X', 'R'): /* Bismark, DRAGEN */
        tags->has_read_conversion = (uint8_t)is_either(text, "CT", "GA");
        if (tags->has_read_conversion) tags->is_complementary = text[0] == 'G';
        break;
    case TAG('X', 'O'): /* BS-Seeker2: FW or RC for a single read, FR or RF for a pair */
        if (tag->size == sizeof "+FW") tags->is_complementary = (text[1] == 'R') != ms_is_flagged_second(flag);
        break;
    case TAG('Y', 'S'): /* BSBolt, then Bismark's --strandID */
        tags->is_by_bsbolt = is_either(text, "W_C2T", "C_C2T") || is_either(text, "W_G2A", "C_G2A");
        if (tags->is_by_bsbolt) tags->is_complementary = tags->runs_against_flag = text[2] == 'G';
        else if (is_either(text, "OT", "OB")) tags->read1_is_complementary = 0;
        else if (is_either(text, "CTOT", "CTOB")) tags->read1_is_complementary = 1;
        break;
    }
}

static void decode_value(const ms_tag *tag, ms_read_tags *tags) {
    int64_t gaps;
    switch (ms_load16(tag->start)) {
    case TAG('A', 'S'): ms_tag_integer(tag, &tags->score); break;
    case TAG('C', 'G'): tags->has_long_cigar = tag->type == 'B'; break;
    case TAG('N', 'H'): ms_tag_integer(tag, &tags->stated_places); break;
    case TAG('N', 'M'): ms_tag_integer(tag, &tags->edits); break;
    case TAG('X', 'G'): tags->has_gap_count = (uint8_t)ms_tag_integer(tag, &gaps); break;
    case TAG('X', 'S'): ms_tag_integer(tag, &tags->next_score); break;
    case TAG('Y', 'D'): tags->is_undecided = tag->value[0] == 'u'; break;
    case TAG('r', 'p'): tags->is_rescued = tag->type == 'f'; break;
    }
}

int ms_decode_tags(const ms_record *record, ms_read_tags *tags) {
    /* A copy, which is quicker than the string instruction that gcc would clear the fields with. */
    static const ms_read_tags untagged = {.evidence = {MS_NO_STRAND, MS_BY_NO_TAG},
                                          .score = MS_NOT_STATED,
                                          .next_score = MS_NOT_STATED,
                                          .is_complementary = MS_NOT_STATED,
                                          .read1_is_complementary = MS_NOT_STATED};
    memcpy(tags, &untagged, sizeof *tags);
    ms_tag tag;
    int status;
    for (const uint8_t *cursor = record->tags; (status = ms_tag_next(&cursor, record->end, &tag)) > 0;) {
        ms_strand_consider(&tags->evidence, &tag, record->flag);
        if (tag.type == 'Z') decode_text(&tag, record->flag, tags);
        else decode_value(&tag, tags);
    }
    return status;
}

/* Both aligners score a match as 1. In three letters, unrelated flanks seldom lead by more than CHANCE_LEAD. A read
 * whose aligned bases lose over MOST_PENALTY is poor all along, and shows no point at which it leaves the reference. */
enum { CHANCE_LEAD = 10, MOST_PENALTY = 15, LONG_CLIP = 10 };

static int64_t aligned_bases(const ms_record *record) {
    int64_t bases = 0;
    for (ms_aligned_block block = ms_start_blocks(record->cigar, record->cigar_count, 0); ms_next_block(&block);)
        bases += block.length;
    return bases;
}

static int has_long_clip(const char *cigar) {
    for (int64_t length; (length = ms_read_number(&cigar)) >= 0 && *cigar; cigar++)
        if ((*cigar == 'S' || *cigar == 'H') && length >= LONG_CLIP) return 1;
    return 0;
}

int ms_has_doubtful_mapq(const ms_record *record, const ms_read_tags *tags) {
    if (!tags->other_places || tags->evidence.source != MS_BY_YD || tags->score < 0 || tags->next_score < 0) return 0;
    int64_t lead = tags->score - tags->next_score, shortfall = record->length - tags->score;
    /* A read that ties has its MAPQ from its mate. */
    if (lead <= 0) return tags->mate_cigar && has_long_clip(tags->mate_cigar);
    return lead <= CHANCE_LEAD && lead < shortfall && aligned_bases(record) - tags->score <= MOST_PENALTY;
}

void ms_reverse_bases(const ms_record *record, uint8_t *out) {
    /* Complementing a 4-bit code reverses its bits. */
    static const uint8_t complements[16] = {0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15};
    int64_t length = record->length, packed_bytes = (length + 1) / 2;
    uint8_t *quality = out + packed_bytes;
    memset(out, 0, (size_t)packed_bytes);
    for (int64_t i = 0; i < length; i++) {
        out[i / 2] |= (uint8_t)(complements[ms_record_nibble(record, length - 1 - i)] << (i & 1 ? 0 : 4));
        quality[i] = ms_has_qualities(record) ? record->quality[length - 1 - i] : MS_NO_QUALITY;
    }
}
