/* What the bases of a read say: its strand, whether it was converted, and whether the reference is the right one.
 * Only the bases within reach of the read's start are heard, so no verdict depends on where a window ends. */
#include <stdlib.h>

#include "count/private.h"

enum {
    PLAIN_CONVERSIONS = 4, /* more than errors and variants give a read */
    MIN_RETAINED_CHH = 3,
    MIN_READS_FOR_LIBRARY = 20,
    STRETCH_BASES = 4000
};

static void gather_within_reach(ms_counter *counter, const ms_count_read *read, int strand, ms_call_list *list) {
    ms_count_gather(counter, read, strand, read->start, read->start + counter->layout.reach, list);
}

static int count_mismatches(ms_counter *counter, const ms_count_read *read) {
    gather_within_reach(counter, read, read->strand, &counter->own);
    gather_within_reach(counter, read, !read->strand, &counter->opposite);
    return counter->own.misfits + counter->opposite.misfits + counter->opposite.converted;
}

/* abismal up to 3.3.0 leaves the SEQ of a reverse read as sequenced, and its header does not settle which it did. */
static int turn_if_better(ms_counter *counter, ms_count_read *read) {
    static const uint8_t complement[16] = {0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15};
    int64_t length = read->record.length, packed_bytes = (length + 1) / 2;
    free(counter->turned);
    uint8_t *sequence = counter->turned = calloc((size_t)(packed_bytes + length), 1);
    if (!sequence) return MS_NO_MEMORY;
    uint8_t *quality = sequence + packed_bytes;
    for (int64_t i = 0; i < length; i++) {
        sequence[i >> 1] |= (uint8_t)(complement[ms_record_nibble(&read->record, length - 1 - i)] << 4 * (~i & 1));
        quality[i] = read->record.quality[length - 1 - i];
    }
    if (read->record.quality[0] == MS_NO_QUALITY) quality[0] = MS_NO_QUALITY;
    ms_count_read turned = *read;
    turned.record.sequence = sequence;
    turned.record.quality = quality;
    int gain = count_mismatches(counter, read) - count_mismatches(counter, &turned);
    if (gain) counter->last_was_turned = gain > 0;
    if (counter->last_was_turned) *read = turned;
    return MS_OK;
}

/* For a read that BISCUIT left undecided, the reads that it has decided so far show what the flags are worth. */
static int library_for(const ms_counter *counter, const ms_count_read *read) {
    if (counter->rules.library != MS_LIBRARY_NOT_GIVEN) return counter->rules.library;
    ms_count_strand_check seen = counter->flags_by_yd;
    if (!read->is_undecided || seen.agreeing + seen.opposing < MIN_READS_FOR_LIBRARY) return MS_LIBRARY_DIRECTIONAL;
    if (seen.agreeing >= 9 * seen.opposing) return MS_LIBRARY_DIRECTIONAL;
    return seen.opposing >= 9 * seen.agreeing ? MS_LIBRARY_PBAT : MS_LIBRARY_NON_DIRECTIONAL;
}

static int take_strand_from_conversions(ms_counter *counter, ms_count_read *read) {
    gather_within_reach(counter, read, MS_PLUS, &counter->own);
    gather_within_reach(counter, read, MS_MINUS, &counter->opposite);
    if (counter->own.converted == counter->opposite.converted) return MS_DROP_NO_STRAND;
    read->strand = counter->own.converted > counter->opposite.converted ? MS_PLUS : MS_MINUS;
    if (read->strand == MS_MINUS) gather_within_reach(counter, read, MS_MINUS, &counter->own);
    return MS_COUNT_KEEP;
}

/* Gather the calls for read->strand, and return whether the conversions plainly lie on the other one. */
static int gather_and_check_strand(ms_counter *counter, const ms_count_read *read, ms_count_strand_check *check) {
    gather_within_reach(counter, read, read->strand, &counter->own);
    int own = counter->own.converted, opposite = 0;
    if (4 * own <= counter->own.count || own < PLAIN_CONVERSIONS) {
        gather_within_reach(counter, read, !read->strand, &counter->opposite);
        opposite = counter->opposite.converted;
    }
    int opposes = opposite >= PLAIN_CONVERSIONS * (own + 1);
    check->agreeing += own > opposite;
    check->opposing += opposes;
    return opposes;
}

static int settle_strand(ms_counter *counter, ms_count_read *read) {
    int by_flags = ms_strand_by_flags(read->record.flag);
    if (read->strand != MS_NO_STRAND) {
        if (read->evidence.source == MS_BY_YD) {
            counter->flags_by_yd.agreeing += read->strand == by_flags;
            counter->flags_by_yd.opposing += read->strand != by_flags;
        }
        gather_and_check_strand(counter, read, &counter->tally->tagged);
        return MS_COUNT_KEEP;
    }
    int library = library_for(counter, read);
    if (library == MS_LIBRARY_NON_DIRECTIONAL) return take_strand_from_conversions(counter, read);
    read->strand = library == MS_LIBRARY_PBAT ? !by_flags : by_flags;
    return gather_and_check_strand(counter, read, &counter->tally->untagged) ? MS_DROP_OTHER_STRAND : MS_COUNT_KEEP;
}

/* Against a foreign sequence, half of the bases at cytosines are misfits. One read for each start is heard,
 * so that a pile of badly aligned reads cannot fill a stretch. */
static int reference_fits(ms_counter *counter, const ms_count_read *read) {
    if (read->start == counter->place) return 1;
    counter->tally->sampled_bases += counter->own.count;
    counter->tally->sampled_misfits += counter->own.misfits;
    counter->stretch_bases += counter->own.count;
    counter->stretch_misfits += counter->own.misfits;
    if (counter->stretch_bases < STRETCH_BASES) return 1;
    int fits = 3 * counter->stretch_misfits < counter->stretch_bases;
    counter->stretch_bases = counter->stretch_misfits = 0;
    return fits;
}

static int is_unconverted(const ms_counter *counter, const ms_count_read *read) {
    int shown[MS_SHOWS_NOTHING] = {0};
    for (int i = 0; i < counter->own.count; i++) {
        ms_call call = counter->own.calls[i];
        shown[ms_call_shows(call)] += ms_count_class_at(counter, call, read->strand) == MS_CHH;
    }
    int retained = shown[MS_SHOWS_RETAINED], converted = shown[MS_SHOWS_CONVERTED];
    return retained >= MIN_RETAINED_CHH && (double)converted / (converted + retained) < counter->rules.min_conversion;
}

int ms_count_judge(ms_counter *counter, ms_count_read *read) {
    if (read->evidence.source == MS_BY_CV && read->record.flag & MS_FLAG_REVERSE && turn_if_better(counter, read) < 0)
        return MS_NO_MEMORY;
    int verdict = settle_strand(counter, read);
    if (!reference_fits(counter, read)) return MS_COUNT_WRONG_REFERENCE;
    if (verdict == MS_COUNT_KEEP && counter->rules.min_conversion > 0 && is_unconverted(counter, read))
        return MS_DROP_UNCONVERTED;
    return verdict;
}
