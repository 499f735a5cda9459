/* Reads that wait for their neighbours and their mates before they vote, in the order in which they came. */
#include <stdlib.h>

#include "count/private.h"

enum {
    FEWEST_SLOTS = 64,
    SLOT_BYTES = 320,       /* enough for the name and calls of a short read, so that a slot is allocated once */
    MOST_MATES_TRIED = 2048 /* keeps a deep pile of pairs at the same places from taking quadratic time */
};

static size_t head_bytes(const ms_record *record) {
    return (size_t)(record->cigar - record->start) + 4u * record->cigar_count;
}

size_t ms_count_read_bytes(const ms_count_read *read, int with_bases) {
    size_t length = with_bases ? (size_t)read->record.length : 0;
    return head_bytes(&read->record) + (length + 1) / 2 + length;
}

void ms_count_copy_read(ms_count_read *copy, uint8_t *bytes, const ms_count_read *read, int with_bases) {
    const ms_record *from = &read->record;
    size_t head = head_bytes(from), size = ms_count_read_bytes(read, with_bases);
    memcpy(bytes, from->start, head);
    if (with_bases) memcpy(bytes + head, from->sequence, size - head); /* which may lie reversed, outside the record */
    *copy = *read;
    copy->tags.other_places = copy->tags.read_group = NULL;
    ms_record *to = &copy->record;
    to->start = bytes;
    to->name = (const char *)bytes + MS_BAM_FIXED_BYTES;
    to->cigar = bytes + (from->cigar - from->start);
    to->sequence = with_bases ? bytes + head : NULL;
    to->quality = with_bases ? bytes + size - from->length : NULL;
    to->tags = to->end = bytes + size;
}

static int double_slots(ms_held_reads *held) {
    ms_held_reads wider = *held;
    wider.slot_count = held->slot_count ? 2 * held->slot_count : FEWEST_SLOTS;
    if (!(wider.slots = calloc((size_t)wider.slot_count, sizeof *wider.slots))) return MS_NO_MEMORY;
    for (int64_t i = held->first; i < held->end; i++) *ms_held_at(&wider, i) = *ms_held_at(held, i);
    free(held->slots);
    *held = wider;
    return MS_OK;
}

int ms_hold_read(ms_held_reads *held, const ms_count_read *read, const ms_call_list *list, int with_bases) {
    if (held->end - held->first == held->slot_count && double_slots(held) < 0) return MS_NO_MEMORY;
    ms_held_read *slot = ms_held_at(held, held->end);
    size_t call_bytes = (size_t)list->count * sizeof(ms_call);
    size_t room = (size_t)ms_max64((int64_t)(call_bytes + ms_count_read_bytes(read, with_bases)), SLOT_BYTES);
    if (room != slot->room) {
        free(slot->list.calls);
        slot->room = room;
        if (!(slot->list.calls = malloc(room))) return MS_NO_MEMORY;
    }
    ms_call *calls = memcpy(slot->list.calls, list->calls, call_bytes);
    slot->list = *list;
    slot->list.calls = calls;
    ms_count_copy_read(&slot->read, (uint8_t *)calls + call_bytes, read, with_bases);
    slot->is_unconverted = 0;
    slot->furthest_end = held->furthest_end = ms_max64(held->furthest_end, read->end);
    held->end++;
    return MS_OK;
}

void ms_shift_held_calls(ms_held_reads *held, int64_t bases) {
    for (int64_t i = held->first; i < held->end; i++) {
        ms_call_list *list = &ms_held_at(held, i)->list;
        for (int k = 0; k < list->count; k++) list->calls[k] -= (ms_call)bases << 10;
    }
}

void ms_free_held(ms_held_reads *held) {
    for (int64_t i = 0; i < held->slot_count; i++) free(held->slots[i].list.calls);
    free(held->slots);
}

static int64_t first_held(const ms_held_reads *held, int64_t place, int by_end) {
    int64_t low = held->first, high = held->end;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        const ms_held_read *slot = ms_held_at(held, middle);
        if ((by_end ? slot->furthest_end - 1 : slot->read.start) < place) low = middle + 1;
        else high = middle;
    }
    return low;
}

int64_t ms_first_held_from(const ms_held_reads *held, int64_t place) { return first_held(held, place, 0); }
int64_t ms_first_held_over(const ms_held_reads *held, int64_t place) { return first_held(held, place, 1); }

ms_held_read *ms_find_held_mate(const ms_held_reads *held, const ms_count_read *read) {
    const ms_record *record = &read->record;
    int64_t distance = (int64_t)record->mate_position - record->position, place = read->start + distance;
    if (!ms_has_mapped_mate(record) || record->mate_contig != record->contig) return NULL;
    if (llabs(distance) > MS_COUNT_NEARBY) return NULL;
    int64_t first = ms_first_held_from(held, place), end = ms_min64(held->end, first + MOST_MATES_TRIED);
    ms_held_read *by_places = NULL;
    int choices = 0;
    for (int64_t i = first; i < end && ms_held_at(held, i)->read.start == place; i++) {
        ms_held_read *other = ms_held_at(held, i);
        int match = ms_match_mates(read, &other->read);
        if (match == MS_MATES_BY_NAME) return other;
        if (match == MS_MATES_BY_PLACES) by_places = other, choices++;
    }
    return choices == 1 ? by_places : NULL;
}
