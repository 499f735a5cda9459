/* The window, and the way of a read through it. */
#include <stdlib.h>

#include "aligners/adapters.h"
#include "count/private.h"

struct ms_carried_read {
    ms_carried_read *next;
    ms_count_read read;
    uint8_t bytes[]; /* the record that `read` points to */
};

/* Past this many held reads, the earliest are judged and counted without waiting. So deep a place has shown enough. */
enum { MOST_HELD = 8192 };

static ms_counter *new_counter(const ms_count_rules *rules, const ms_count_layout *layout, ms_count_tally *tally) {
    ms_counter *counter = calloc(1, sizeof *counter);
    if (!counter) return NULL;
    counter->rules = *rules;
    counter->layout = *layout;
    counter->tally = tally;
    counter->delay = rules->counts_multireads || !rules->keeps_unconverted ? MS_COUNT_DELAY : 0;
    counter->start = -layout->window;
    counter->span = layout->window + counter->delay + layout->reach;
    counter->place = -1;
    ms_count_list_set_bits(counter);
    counter->own.calls = counter->call_space[0];
    counter->opposite.calls = counter->call_space[1];
    counter->carried_end = &counter->carried;
    counter->checks_variants = rules->max_variant_share < 1;
    return counter;
}

static int add_multiread_counter(ms_counter *counter) {
    ms_count_rules rules = counter->rules;
    rules.wants_mbias = 0;
    rules.max_variant_share = 1;
    ms_counter *added = counter->multireads = new_counter(&rules, &counter->layout, NULL);
    if (!added) return MS_NO_MEMORY;
    added->unique = counter;
    added->tally = calloc(1, sizeof *added->tally);
    added->chances = calloc(MS_COUNT_CAPACITY, sizeof *added->chances);
    return added->tally && added->chances ? MS_OK : MS_NO_MEMORY;
}

ms_counter *ms_counter_new(const ms_count_rules *rules, const ms_count_layout *layout, ms_count_tally *tally) {
    if (layout->contig_count < 1 || layout->window < 1 || layout->reach < 1) return NULL;
    if (layout->window > MS_COUNT_WINDOW || layout->reach > MS_COUNT_REACH) return NULL;
    ms_counter *counter = new_counter(rules, layout, tally);
    if (counter && rules->counts_multireads && add_multiread_counter(counter) < 0) {
        ms_counter_free(counter);
        return NULL;
    }
    return counter;
}

int64_t ms_counter_span(const ms_counter *counter) { return counter->span; }

void ms_counter_free(ms_counter *counter) {
    for (ms_carried_read *next; counter->carried; counter->carried = next) {
        next = counter->carried->next;
        free(counter->carried);
    }
    ms_count_free_mates(&counter->waiting);
    ms_free_held(&counter->held);
    if (counter->multireads) ms_counter_free(counter->multireads);
    if (counter->unique) free(counter->tally);
    free(counter->chances);
    free(counter->reversed);
    free(counter);
}

static void add_votes(ms_votes *restrict votes, const ms_call_list *list) {
    const ms_call *calls = list->calls;
    for (int i = 0, count = list->count; i < count; i++) votes[ms_call_offset(calls[i])] += ms_call_vote(calls[i]);
}

/* Called with minus a read's chance before it votes and with plus after, this adds it for each vote that stays. */
static void add_chances(ms_counter *counter, const ms_call_list *list, int64_t chance) {
    for (int i = 0; i < list->count; i++) {
        int64_t offset = ms_call_offset(list->calls[i]);
        counter->chances[offset] += chance * (int64_t)(counter->votes[offset] >> 32);
    }
}

/* `list` holds the read's calls from `from` to the end of the span. */
static int vote(ms_counter *counter, const ms_count_read *read, const ms_call_list *list, int64_t from) {
    counter->tally->bases += list->count;
    counter->tally->low_quality_bases += list->low_quality;
    counter->tally->converted_bases += list->converted;
    counter->tally->mismatched_bases += list->mismatches;
    if (counter->rules.wants_mbias) ms_count_add_to_mbias(counter, read, list);
    if (counter->chances) add_chances(counter, list, -(int64_t)read->chance);
    add_votes(counter->votes, list);
    int status = ms_resolve_mate_overlap(counter, read, read->strand, list);
    if (counter->chances) add_chances(counter, list, read->chance);
    if (status < 0 || !counter->checks_variants) return status;
    ms_count_gather(counter, read, !read->strand, from, read->end, &counter->opposite);
    add_votes(counter->opposite_votes, &counter->opposite);
    return ms_resolve_mate_overlap(counter, read, !read->strand, &counter->opposite);
}

static int carry(ms_counter *counter, const ms_count_read *read) {
    ms_carried_read *carried = malloc(sizeof *carried + ms_count_read_bytes(read, 1));
    if (!carried) return MS_NO_MEMORY;
    carried->next = NULL;
    ms_count_copy_read(&carried->read, carried->bytes, read, 1);
    *counter->carried_end = carried;
    counter->carried_end = &carried->next;
    return MS_OK;
}

static int resume_carried(ms_counter *counter) {
    int64_t from = counter->start + counter->span - counter->layout.window;
    ms_carried_read **link = &counter->carried;
    for (ms_carried_read *carried; (carried = *link);) {
        ms_count_gather(counter, &carried->read, carried->read.strand, from, carried->read.end, &counter->own);
        int status = vote(counter, &carried->read, &counter->own, from);
        if (status < 0) return status;
        if (carried->read.end > counter->start + counter->span) {
            link = &carried->next;
            continue;
        }
        *link = carried->next;
        free(carried);
    }
    counter->carried_end = link;
    return MS_OK;
}

/* Votes and chances alike take eight bytes for each site. */
static void slide(const ms_counter *counter, uint64_t *sums) {
    size_t window = (size_t)counter->layout.window, beyond = (size_t)counter->span - window;
    memmove(sums, sums + window, beyond * sizeof *sums);
    memset(sums + beyond, 0, window * sizeof *sums);
}

int ms_counter_advance(ms_counter *counter, const uint8_t *bases, int64_t size) {
    if (size != counter->span + 2 * MS_COUNT_FLANK) return MS_BAD_ARGUMENT;
    counter->start += counter->layout.window;
    counter->place = ms_max64(counter->place, counter->start - 1);
    counter->voting_place = ms_max64(counter->voting_place, counter->start - 1);
    memcpy(counter->bases, bases, (size_t)size);
    if (counter->unique) {
        memcpy(counter->cytosines, counter->unique->cytosines, sizeof counter->cytosines);
        memcpy(counter->chh, counter->unique->chh, sizeof counter->chh);
    } else {
        ms_count_mark_cytosines(counter);
    }
    slide(counter, counter->votes);
    if (counter->checks_variants) slide(counter, counter->opposite_votes);
    if (counter->chances) slide(counter, (uint64_t *)counter->chances);
    ms_shift_held_calls(&counter->held, counter->layout.window);
    int status = resume_carried(counter);
    return status == MS_OK && counter->multireads ? ms_counter_advance(counter->multireads, bases, size) : status;
}

static int is_idle(const ms_counter *counter) {
    return counter->held.first == counter->held.end && !counter->carried;
}

/* Clear the sums that the next slide would keep, which belong to the bases that are passed over. */
static void jump(ms_counter *counter, int64_t start) {
    size_t window = (size_t)counter->layout.window, bytes = ((size_t)counter->span - window) * sizeof(ms_votes);
    memset(counter->votes + window, 0, bytes);
    if (counter->checks_variants) memset(counter->opposite_votes + window, 0, bytes);
    if (counter->chances) memset(counter->chances + window, 0, bytes);
    counter->start = start - counter->layout.window;
    if (counter->multireads) jump(counter->multireads, start);
}

int64_t ms_counter_skip(ms_counter *counter, int64_t wanted) {
    int64_t window = counter->layout.window, start = ms_min64(wanted, counter->next_start - counter->delay - 1);
    start -= start % window;
    int is_busy = !is_idle(counter) || (counter->multireads && !is_idle(counter->multireads));
    if (!is_busy && start >= counter->start + counter->span) jump(counter, start);
    return counter->start + window;
}

static int is_beyond_reach(const ms_counter *counter, const ms_count_read *read) {
    return read->end > read->start + counter->layout.reach;
}

/* `list` holds the calls within reach of the read's start. */
static int count_read(ms_counter *counter, const ms_count_read *read, const ms_call_list *list) {
    counter->tally->counted++;
    counter->tally->rescued += read->tags.is_rescued;
    counter->tally->with_adapter += read->adapter_bases >= MS_PLAIN_ADAPTER_BASES;
    counter->tally->unknown_mates += read->may_be_swapped;
    if (counter->unique) counter->unique->tally->multireads++;
    counter->voting_place = read->start;
    if (is_beyond_reach(counter, read)) {
        ms_count_gather(counter, read, read->strand, read->start, read->end, &counter->own);
        list = &counter->own;
    }
    int status = vote(counter, read, list, read->start);
    return status == MS_OK && read->end > counter->start + counter->span ? carry(counter, read) : status;
}

static void judge_next(ms_counter *counter) {
    ms_held_read *held = ms_held_at(&counter->held, counter->held.judged++);
    int is_suspect = !counter->rules.keeps_unconverted && held->list.retained_chh >= MS_FEWEST_RETAINED_CHH;
    if (is_suspect && ms_escaped_conversion(counter, held)) {
        held->is_unconverted = 1;
        ms_held_read *mate = ms_find_held_mate(&counter->held, &held->read);
        if (!mate && counter->multireads) mate = ms_find_held_mate(&counter->multireads->held, &held->read);
        if (mate) mate->is_unconverted = 1;
    }
    if (counter->unique) ms_join_multiread_mates(counter, held);
}

static int release_next(ms_counter *counter) {
    const ms_held_read *held = ms_held_at(&counter->held, counter->held.first++);
    if (!held->is_unconverted) return count_read(counter, &held->read, &held->list);
    counter->tally->dropped[MS_DROP_UNCONVERTED]++;
    return MS_OK;
}

static void judge_before(ms_counter *counter, int64_t place) {
    const ms_held_reads *held = &counter->held;
    while (held->judged < held->end && ms_held_at(held, held->judged)->read.start < place) judge_next(counter);
}

static int release_before(ms_counter *counter, int64_t place) {
    const ms_held_reads *held = &counter->held;
    int status = MS_OK;
    while (status == MS_OK && held->first < held->judged && ms_held_at(held, held->first)->read.start < place)
        status = release_next(counter);
    return status;
}

/* Judge and count the held reads that a read from `place` on cannot bear on. The window has no part in this. */
static inline int settle(ms_counter *counter, int64_t place) {
    place -= place % MS_COUNT_STEP;
    if (place == counter->settled_place) return MS_OK;
    counter->settled_place = place;
    judge_before(counter, place - MS_COUNT_NEARBY);
    if (counter->multireads) {
        judge_before(counter->multireads, place - MS_COUNT_NEARBY);
        int status = release_before(counter->multireads, place - 2 * MS_COUNT_NEARBY);
        if (status < 0) return status;
    }
    return release_before(counter, place - 2 * MS_COUNT_NEARBY);
}

int ms_counter_finish(ms_counter *counter) {
    counter->next_start = INT64_MAX;
    return settle(counter, INT64_MAX);
}

static int hold(ms_counter *counter, const ms_count_read *read) {
    ms_held_reads *held = &counter->held;
    int needs_bases = counter->checks_variants || is_beyond_reach(counter, read);
    if (ms_hold_read(held, read, &counter->own, needs_bases) < 0) return MS_NO_MEMORY;
    if (held->end - held->judged >= MOST_HELD / 2) judge_next(counter);
    return held->end - held->first >= MOST_HELD ? release_next(counter) : MS_OK;
}

/* Returns as ms_count_filter does. */
static int take_read(ms_counter *counter, ms_count_read *read) {
    int outcome = ms_count_check_bases(counter, read);
    counter->place = read->start;
    if (outcome != MS_COUNT_KEEP) return outcome;
    int status = counter->delay ? hold(counter, read) : count_read(counter, read, &counter->own);
    return status < 0 ? status : MS_COUNT_KEEP;
}

static int take_multiread(ms_counter *counter, ms_count_read *read) {
    ms_weigh_multiread(read);
    counter->multireads->first_reads = counter->first_reads;
    return take_read(counter->multireads, read);
}

static int take_record(ms_counter *counter, ms_count_read *read) {
    int outcome = ms_count_filter(counter, read);
    if (outcome == MS_COUNT_KEEP) {
        int is_unique = read->ambiguity == MS_COUNT_KEEP;
        if (read->start < (is_unique ? counter : counter->multireads)->place) return MS_BAM_UNSORTED;
        int status = settle(counter, read->start);
        if (status < 0) return status;
        /* The base after the window is finished too, since a merged CG at its end needs it. */
        int64_t last_start = counter->start + counter->layout.window + counter->delay;
        counter->next_start = read->start;
        if (counter->start < 0 || read->start > last_start) return MS_COUNT_WINDOW_DONE;
        outcome = is_unique ? take_read(counter, read) : take_multiread(counter, read);
    }
    if (outcome < 0) return outcome;
    if (read->ambiguity != MS_COUNT_KEEP) outcome = read->ambiguity;
    if (outcome != MS_COUNT_KEEP) counter->tally->dropped[outcome]++;
    return MS_OK;
}

int ms_counter_take(ms_counter *counter, ms_buffer *records) {
    for (ms_count_read read; records->used < records->size; records->used = read.record.end - records->data) {
        ms_prefetch_records(records->data + records->used);
        int status = ms_record_parse(records->data + records->used, records->data + records->size, &read.record);
        if (status == MS_OK) status = take_record(counter, &read);
        if (status != MS_OK) return status;
    }
    return MS_OK;
}
