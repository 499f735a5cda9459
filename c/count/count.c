/* The window, and the way of a read through it. */
#include <stdlib.h>

#include "count/private.h"

struct ms_carried_read {
    ms_carried_read *next;
    ms_count_read read;
    uint8_t bytes[]; /* the record that `read` points to */
};

ms_counter *ms_counter_new(const ms_count_rules *rules, const ms_count_layout *layout, ms_count_tally *tally) {
    if (layout->contig_count < 1 || layout->window < 1 || layout->reach < 1) return NULL;
    if (layout->window > MS_COUNT_WINDOW || layout->reach > MS_COUNT_REACH) return NULL;
    ms_counter *counter = calloc(1, sizeof *counter);
    if (!counter) return NULL;
    counter->rules = *rules;
    counter->layout = *layout;
    counter->tally = tally;
    counter->start = -layout->window;
    counter->span = layout->window + layout->reach;
    counter->place = -1;
    counter->carried_end = &counter->carried;
    counter->checks_variants = rules->max_variant_share < 1;
    return counter;
}

void ms_counter_free(ms_counter *counter) {
    for (ms_carried_read *next; counter->carried; counter->carried = next) {
        next = counter->carried->next;
        free(counter->carried);
    }
    ms_count_free_mates(&counter->waiting);
    free(counter->reversed);
    free(counter);
}

static void add_votes(ms_votes *restrict votes, const ms_call_list *list) {
    for (int i = 0; i < list->count; i++) votes[ms_call_offset(list->calls[i])] += ms_call_vote(list->calls[i]);
}

/* Vote with counter->own, which holds the read's calls from `from` to the end of the reach. */
static int vote(ms_counter *counter, const ms_count_read *read, int64_t from) {
    counter->tally->bases += counter->own.count;
    counter->tally->low_quality_bases += counter->own.low_quality;
    counter->tally->converted_bases += counter->own.converted;
    counter->tally->mismatched_bases += counter->own.mismatches;
    if (counter->rules.wants_mbias) ms_count_add_to_mbias(counter, read);
    add_votes(counter->votes, &counter->own);
    int status = ms_resolve_mate_overlap(counter, read, read->strand, &counter->own);
    if (status < 0 || !counter->checks_variants) return status;
    ms_count_gather(counter, read, !read->strand, from, read->end, &counter->opposite);
    add_votes(counter->opposite_votes, &counter->opposite);
    return ms_resolve_mate_overlap(counter, read, !read->strand, &counter->opposite);
}

static int carry(ms_counter *counter, const ms_count_read *read) {
    size_t size = (size_t)(read->record.end - read->record.start);
    ms_carried_read *carried = malloc(sizeof *carried + size);
    if (!carried) return MS_NO_MEMORY;
    *carried = (ms_carried_read){.read = *read};
    carried->read.tags.other_places = carried->read.tags.read_group = NULL;
    ms_record *copy = &carried->read.record;
    ms_record_parse(memcpy(carried->bytes, read->record.start, size), carried->bytes + size, copy);
    /* SEQ and QUAL may have been reversed, outside the record. */
    memcpy((uint8_t *)copy->sequence, read->record.sequence, (size_t)(copy->tags - copy->sequence));
    *counter->carried_end = carried;
    counter->carried_end = &carried->next;
    return MS_OK;
}

static int resume_carried(ms_counter *counter) {
    int64_t from = counter->start + counter->layout.reach;
    ms_carried_read **link = &counter->carried;
    for (ms_carried_read *carried; (carried = *link);) {
        ms_count_gather(counter, &carried->read, carried->read.strand, from, carried->read.end, &counter->own);
        int status = vote(counter, &carried->read, from);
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

static void slide(ms_votes *votes, const ms_count_layout *layout) {
    memmove(votes, votes + layout->window, (size_t)layout->reach * sizeof *votes);
    memset(votes + layout->reach, 0, (size_t)layout->window * sizeof *votes);
}

int ms_counter_advance(ms_counter *counter, const uint8_t *bases, int64_t size) {
    if (size != counter->span + 2 * MS_COUNT_FLANK) return MS_BAD_ARGUMENT;
    counter->start += counter->layout.window;
    counter->place = ms_max64(counter->place, counter->start - 1);
    memcpy(counter->bases, bases, (size_t)size);
    ms_count_mark_cytosines(counter);
    slide(counter->votes, &counter->layout);
    if (counter->checks_variants) slide(counter->opposite_votes, &counter->layout);
    return resume_carried(counter);
}

static int count_read(ms_counter *counter, const ms_count_read *read) {
    counter->tally->counted++;
    counter->tally->rescued += read->tags.is_rescued;
    counter->tally->unknown_mates += read->may_be_swapped;
    if (read->end > read->start + counter->layout.reach)
        ms_count_gather(counter, read, read->strand, read->start, read->end, &counter->own);
    int status = vote(counter, read, read->start);
    return status == MS_OK && read->end > counter->start + counter->span ? carry(counter, read) : status;
}

static int take_record(ms_counter *counter, ms_count_read *read) {
    int outcome = ms_count_filter(counter, read);
    if (outcome == MS_COUNT_KEEP) {
        if (read->start < counter->place) return MS_BAM_UNSORTED;
        /* The base after the window is finished too, since a merged CG at its end needs it. */
        if (counter->start < 0 || read->start > counter->start + counter->layout.window) return MS_COUNT_WINDOW_DONE;
        outcome = ms_count_check_bases(counter, read);
        counter->place = read->start;
    }
    if (outcome < 0) return outcome;
    if (outcome == MS_COUNT_KEEP) return count_read(counter, read);
    counter->tally->dropped[outcome]++;
    return MS_OK;
}

int ms_counter_take(ms_counter *counter, ms_buffer *records) {
    for (ms_count_read read; records->used < records->size; records->used = read.record.end - records->data) {
        int status = ms_record_parse(records->data + records->used, records->data + records->size, &read.record);
        if (status == MS_OK) status = take_record(counter, &read);
        if (status != MS_OK) return status;
    }
    return MS_OK;
}
