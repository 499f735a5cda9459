/* What the flags and tags of a record say: whether it counts, and how it was sequenced. */
#include "count/private.h"

static int drops(const ms_count_rules *rules, int reason) { return !(rules->kept_reasons >> reason & 1); }

static int reason_in_flags(const ms_count_rules *rules, uint16_t flag) {
    static const uint16_t flags[] = {
        [MS_DROP_UNMAPPED] = MS_FLAG_UNMAPPED,           [MS_DROP_SECONDARY] = MS_FLAG_SECONDARY,
        [MS_DROP_SUPPLEMENTARY] = MS_FLAG_SUPPLEMENTARY, [MS_DROP_DUPLICATE] = MS_FLAG_DUPLICATE,
        [MS_DROP_QC_FAIL] = MS_FLAG_QC_FAIL,             [MS_DROP_IMPROPER] = MS_FLAG_PROPER_PAIR,
    };
    uint16_t barring = ms_barring_flags(flag);
    for (int reason = 0; barring && reason <= MS_DROP_IMPROPER; reason++)
        if (barring & flags[reason] && drops(rules, reason)) return reason;
    return MS_COUNT_KEEP;
}

/* In Bismark's single reads and in BS-Seeker2 and BSBolt, 0x10 means the bottom strand and not the direction.
 * Bismark also swaps 0x40 and 0x80 in a pair whose read 1 is complementary. */
static void restore_sequencing(const ms_count_rules *rules, ms_count_read *read) {
    const ms_read_tags *tags = &read->tags;
    read->is_second = ms_is_flagged_second(read->record.flag);
    read->may_be_swapped = 0;
    read->runs_leftward = (read->record.flag & MS_FLAG_REVERSE) != 0;
    if (tags->is_complementary == MS_NOT_STATED || read->strand == MS_NO_STRAND) return;
    read->runs_leftward = (read->strand == MS_MINUS) != tags->is_complementary;
    int read1 = tags->read1_is_complementary;
    if (read1 == MS_NOT_STATED && rules->library == MS_LIBRARY_PBAT) read1 = 1;
    if (!(read->record.flag & MS_FLAG_PAIRED)) return;
    if (read1 != MS_NOT_STATED) read->is_second = tags->is_complementary != read1;
    else read->may_be_swapped = rules->has_bismark && rules->library == MS_LIBRARY_NON_DIRECTIONAL;
}

static int trims_mates_alike(const ms_count_rules *rules) {
    return rules->trim_5prime[0] == rules->trim_5prime[1] && rules->trim_3prime[0] == rules->trim_3prime[1];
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
    read->end = read->start + ms_min64(span, layout->lengths[record->contig] - record->position);
    read->left_clip = (int32_t)ms_hard_clip(record, 0);
    read->right_clip = (int32_t)ms_hard_clip(record, 1);
    read->adapter_bases = 0;
    return MS_COUNT_KEEP;
}

/* With --multireads, a primary record is set aside for its ambiguity, where otherwise it is dropped. */
static int set_aside(const ms_count_rules *rules, ms_count_read *read, int reason) {
    if (read->ambiguity != MS_COUNT_KEEP) return 1;
    read->ambiguity = reason;
    uint16_t not_primary = MS_FLAG_SECONDARY | MS_FLAG_SUPPLEMENTARY | MS_FLAG_UNMAPPED;
    return rules->counts_multireads && !(read->record.flag & not_primary);
}

int ms_count_filter(const ms_counter *counter, ms_count_read *read) {
    const ms_count_rules *rules = &counter->rules;
    const ms_record *record = &read->record;
    int outcome = reason_in_flags(rules, record->flag);
    int may_lack_primary = outcome == MS_DROP_SECONDARY && rules->counts_multireads &&
                           reason_in_flags(rules, record->flag & ~MS_FLAG_SECONDARY) == MS_COUNT_KEEP;
    read->ambiguity = outcome;
    if (outcome != MS_COUNT_KEEP && !may_lack_primary) return outcome;

    const ms_read_tags *tags = &read->tags;
    int status = ms_decode_tags(record, &read->tags);
    if (status < 0) return status;
    if (may_lack_primary && !ms_lacks_primary(tags)) return MS_DROP_SECONDARY;
    if (rules->has_bismark && ms_is_raw_bowtie2(tags)) return MS_COUNT_AMBIG_BAM;
    if (tags->has_long_cigar) return MS_COUNT_LONG_CIGAR;
    if (tags->is_rescued && drops(rules, MS_DROP_RESCUED)) return MS_DROP_RESCUED;
    if (tags->stated_places > 1 && drops(rules, MS_DROP_MULTIMAPPED) && !set_aside(rules, read, MS_DROP_MULTIMAPPED))
        return MS_DROP_MULTIMAPPED;
    int is_known_unique = tags->is_rescued || (rules->has_bismark && ms_has_bismark_tags(tags));
    int min_mapq = is_known_unique ? rules->given_min_mapq : rules->min_mapq;
    if (record->mapq < min_mapq && !set_aside(rules, read, MS_DROP_LOW_MAPQ)) return MS_DROP_LOW_MAPQ;
    int counts_by_mapq = read->ambiguity == MS_COUNT_KEEP && !is_known_unique;
    if (rules->doubts_mapq && counts_by_mapq && ms_has_doubtful_mapq(record, tags)) return MS_DROP_DOUBTFUL_MAPQ;

    read->strand = tags->evidence.strand;
    restore_sequencing(rules, read);
    if (read->may_be_swapped && !trims_mates_alike(rules)) return MS_COUNT_MATES_UNKNOWN;
    return locate(&counter->layout, read);
}
