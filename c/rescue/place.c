/* Give each chosen fragment its new records. */
#include "rescue/fragment.h"

static int aligner_mapq(const ms_placement *place) { return place->hits[!place->hits[0]]->own->record.mapq; }

/* The stream has no record of a realigned read. Its scores play no part here: they would sort reads by methylation. */
static int add_left_read(const ms_fragment *fragment, uint64_t seed, ms_buffer *added) {
    const ms_placement *first = fragment->places, *beyond = first + fragment->place_count, *place;
    int best = 0, ties = 0;
    for (place = first; place < beyond; place++) best = (int)ms_max64(best, aligner_mapq(place));
    for (place = first; place < beyond; place++) ties += aligner_mapq(place) == best;
    uint64_t pick = (seed >> 16) % (uint64_t)ties;
    for (place = first; aligner_mapq(place) != best || pick--; place++) continue;
    ties += ties * fragment->missing / fragment->place_count;
    return ms_write_left(fragment, place, (int)ms_max64(ties, 2), added);
}

static int add_records(const ms_fragment *fragment, const ms_choice *choice, ms_placing_tally *tally,
                       ms_buffer *added) {
    if (choice->place < 0 && fragment->is_realigned) return add_left_read(fragment, choice->item.key, added);
    if (choice->place < 0 && fragment->is_near_tie) return ms_write_doubted(fragment, added);
    if (choice->place < 0 || choice->place >= fragment->place_count) return MS_BAD_ARGUMENT;
    const ms_placement *place = &fragment->places[choice->place];
    if (ms_write_placed(fragment, place, choice->posterior, added) < 0) return MS_BUFFER_FULL;
    for (int i = 0; i < 2; i++) {
        const ms_member *primary = fragment->ends[i].primary;
        tally->moved += place->hits[i] && primary && place->hits[i]->own != primary;
    }
    return MS_OK;
}

int ms_place_fragments(const ms_placing_rules *rules, ms_placing_tally *tally, ms_fragment *fragment,
                       ms_buffer *choices, ms_buffer *groups, ms_buffer *added) {
    while (ms_remaining(groups) && ms_remaining(choices) >= (int64_t)sizeof(ms_choice)) {
        const uint8_t *start = ms_cursor(groups), *end = ms_group_end(groups);
        const ms_choice *choice = (const ms_choice *)ms_cursor(choices);
        if (choice->item.key == ((const ms_item *)start)->key) {
            if (ms_fragment_load(fragment, rules, start, end) != MS_GO_ON || !fragment->place_count)
                return MS_BAD_ARGUMENT;
            int64_t before = added->used;
            int status = add_records(fragment, choice, tally, added);
            if (status < 0) {
                added->used = before;
                return status;
            }
            choices->used += (int64_t)sizeof *choice;
        }
        groups->used += end - start;
    }
    return MS_OK;
}
