/* What the bases of a read say: its strand, whether it was converted, and whether the reference is the right one.
 * Only the bases within reach of the read's start are used, so no outcome depends on where a window ends. */
#include <stdlib.h>

#include "count/private.h"

enum {
    PLAIN_CONVERSIONS = 4,      /* more than errors and variants give a read */
    MIN_RETAINED_CHH = 3,       /* one or two may well be methylated */
    MIN_READS_FOR_LIBRARY = 20, /* a non-directional library passes for another kind in 1 of 2,500 such samples */
    FIRST_READS = 1024,         /* all of these are sampled for their chemistry, and then one in SAMPLING_STEP */
    SAMPLING_STEP = 61,
    RECENT_BASES = 4000         /* about a hundred reads, so that a few misaligned ones do not stop the run */
};

static void gather_within_reach(ms_counter *counter, const ms_count_read *read, int strand, ms_call_list *list) {
    ms_count_gather(counter, read, strand, read->start, read->start + counter->layout.reach, list);
}

static int count_mismatches(ms_counter *counter, const ms_count_read *read) {
    gather_within_reach(counter, read, read->strand, &counter->own);
    gather_within_reach(counter, read, !read->strand, &counter->opposite);
    return counter->own.mismatches + counter->opposite.mismatches + counter->opposite.converted;
}

static int is_learning(const ms_counter *counter) {
    return !counter->unique && counter->tally->learnt_from < MS_COUNT_LEARNING_READS;
}

/* Take the read the way round that fits the reference better, or in a tie as most of the first reads. */
static int reverse_if_better(ms_counter *counter, ms_count_read *read) {
    size_t length = (size_t)read->record.length, packed_bytes = (length + 1) / 2;
    free(counter->reversed);
    if (!(counter->reversed = malloc(packed_bytes + length))) return MS_NO_MEMORY;
    ms_reverse_bases(&read->record, counter->reversed);
    ms_count_read reversed = *read;
    reversed.record.sequence = counter->reversed;
    reversed.record.quality = counter->reversed + packed_bytes;
    int gain = count_mismatches(counter, read) - count_mismatches(counter, &reversed);
    if (is_learning(counter)) counter->first_reads.reversed_lead += (gain > 0) - (gain < 0);
    if (gain ? gain > 0 : counter->first_reads.reversed_lead > 0) *read = reversed;
    return MS_OK;
}

/* For a read that BISCUIT left undecided, the first reads that it decided show what the flags are worth. */
static int library_for(const ms_counter *counter, const ms_count_read *read) {
    if (counter->rules.library != MS_LIBRARY_NOT_GIVEN) return counter->rules.library;
    ms_strand_check seen = counter->first_reads.flags_by_yd;
    int is_shown = read->tags.is_undecided && seen.agreeing + seen.opposing >= MIN_READS_FOR_LIBRARY;
    return is_shown ? ms_infer_library(seen) : MS_LIBRARY_DIRECTIONAL;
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
static int gather_and_check_strand(ms_counter *counter, const ms_count_read *read, ms_strand_check *check) {
    gather_within_reach(counter, read, read->strand, &counter->own);
    int own = counter->own.converted, opposite = 0;
    /* A read with many conversions on its own strand is spared the look at the other. */
    if (4 * own <= counter->own.count || own < PLAIN_CONVERSIONS) {
        gather_within_reach(counter, read, !read->strand, &counter->opposite);
        opposite = counter->opposite.converted;
    }
    int opposes = opposite >= PLAIN_CONVERSIONS * (own + 1);
    check->agreeing += own > opposite;
    check->opposing += opposes;
    return opposes;
}

static int infer_strand(ms_counter *counter, ms_count_read *read, int *opposes) {
    if (read->strand != MS_NO_STRAND) {
        if (read->tags.evidence.source == MS_BY_YD && is_learning(counter))
            ms_compare_with_flags(&counter->first_reads.flags_by_yd, read->strand, read->record.flag);
        *opposes = gather_and_check_strand(counter, read, &counter->tally->tagged);
        /* On the strand of its tag, such a read would pass for wholly methylated. */
        return *opposes && !counter->rules.keeps_unconverted ? MS_DROP_OTHER_STRAND : MS_COUNT_KEEP;
    }
    read->strand = ms_strand_by_flags(library_for(counter, read), read->record.flag);
    if (read->strand == MS_NO_STRAND) return take_strand_from_conversions(counter, read);
    *opposes = gather_and_check_strand(counter, read, &counter->tally->untagged);
    return *opposes ? MS_DROP_OTHER_STRAND : MS_COUNT_KEEP;
}

/* A read is taken on the strand of its conversions, so that a wrong library does not pass for another chemistry. */
static void sample_chemistry(ms_counter *counter, const ms_count_read *read, int opposes) {
    counter->tally->starts += read->start != counter->place;
    counter->tally->with_modifications += read->tags.has_modifications;
    int weight = ++counter->checked_reads > FIRST_READS ? SAMPLING_STEP : 1;
    if (weight > 1 && counter->checked_reads % SAMPLING_STEP) return;
    const ms_call_list *list = opposes ? &counter->opposite : &counter->own;
    int strand = (read->strand == MS_MINUS) != opposes ? MS_MINUS : MS_PLUS;
    for (int i = 0; i < list->count; i++) {
        int context_class = ms_count_class_at(counter, list->calls[i], strand), shows = ms_call_shows(list->calls[i]);
        if (context_class != MS_NO_CLASS && shows <= MS_SHOWS_CONVERTED)
            counter->tally->sampled_calls[context_class][shows] += weight;
    }
}

/* Against a foreign sequence, half of the bases at cytosines are mismatches. One read for each start is sampled,
 * so that a pile of badly aligned reads cannot stop the run. */
static int reference_fits(ms_counter *counter, const ms_count_read *read) {
    if (read->start == counter->place) return 1;
    counter->tally->sampled_bases += counter->own.count;
    counter->tally->sampled_mismatches += counter->own.mismatches;
    counter->recent_bases += counter->own.count;
    counter->recent_mismatches += counter->own.mismatches;
    if (counter->recent_bases < RECENT_BASES) return 1;
    int fits = 3 * counter->recent_mismatches < counter->recent_bases;
    counter->recent_bases = counter->recent_mismatches = 0;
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

int ms_count_check_bases(ms_counter *counter, ms_count_read *read) {
    if (ms_may_be_unreversed(&read->record, &read->tags) && reverse_if_better(counter, read) < 0) return MS_NO_MEMORY;
    if (!counter->rules.keeps_unconverted) read->adapter_bases = (int32_t)ms_count_adapter_bases(counter, read);
    int opposes = 0, outcome = infer_strand(counter, read, &opposes);
    counter->tally->learnt_from += is_learning(counter) && !read->tags.is_undecided;
    sample_chemistry(counter, read, opposes);
    if (!counter->unique && !reference_fits(counter, read)) return MS_COUNT_WRONG_REFERENCE;
    if (outcome == MS_COUNT_KEEP && counter->rules.min_conversion > 0 && is_unconverted(counter, read))
        return MS_DROP_UNCONVERTED;
    return outcome;
}
