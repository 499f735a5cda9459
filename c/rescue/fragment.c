/* From the records of one name to the places where the fragment may belong. */
#include <stdlib.h>

#include "rescue/fragment.h"

ms_fragment *ms_fragment_new(void) { return malloc(sizeof(ms_fragment)); }
void ms_fragment_free(ms_fragment *fragment) { free(fragment); }

static void clear(ms_fragment *fragment) {
    for (ms_end *end = fragment->ends; end < fragment->ends + 2; end++) {
        end->member_count = end->hit_count = end->ambiguous = end->listed = end->lost = end->from_gem = 0;
        end->primary = NULL;
        end->extra_edits = 0;
    }
    fragment->is_realigned = fragment->name_shared = fragment->multireads = fragment->repeated_reads = 0;
    fragment->is_near_tie = fragment->place_count = fragment->missing = fragment->cigars_used = 0;
    fragment->molecules[0].place = fragment->molecules[1].place = (ms_placement){0};
}

static int add_member(ms_fragment *fragment, ms_member member, uint32_t note) {
    const ms_record *record = &member.record;
    int status = ms_decode_tags(record, &member.tags);
    if (status < 0) return status;
    int realigned = note == MS_REALIGNED;
    int counts[2] = {fragment->ends[0].member_count, fragment->ends[1].member_count};
    if (counts[0] || counts[1]) {
        const ms_record *first = &fragment->ends[!counts[0]].members->record;
        fragment->name_shared |= strcmp(first->name, record->name) || (first->flag ^ record->flag) & MS_FLAG_PAIRED;
    }
    /* Realigned mates alternate, since Bismark swaps their flags on some strands. */
    int second = record->flag & MS_FLAG_PAIRED && (realigned ? counts[0] > counts[1] : record->flag & MS_FLAG_READ2);
    ms_end *end = &fragment->ends[second];
    if (end->member_count == MS_MAX_PLACES) return MS_RESCUE_TOO_MANY_PLACES;
    end->members[end->member_count++] = member;
    if (realigned) {
        fragment->name_shared |= end->ambiguous && ms_is_primary(record);
        fragment->is_realigned = end->ambiguous = 1;
    } else if (ms_is_primary(record)) {
        end->ambiguous = note == MS_OF_MULTIREAD || (end->primary && end->ambiguous);
        if (end->primary) fragment->name_shared = 1;
        end->primary = &end->members[end->member_count - 1];
    } else if (!end->primary && ms_lacks_primary(&member.tags)) {
        end->ambiguous = 1;
    }
    return MS_GO_ON;
}

static int is_mapped(const ms_end *end) { return end->member_count && !(end->members->record.flag & MS_FLAG_UNMAPPED); }

/* Its aligned part may be adapter or a piece from elsewhere, which would count once the pair was flagged proper. */
static int is_improper_and_clipped(const ms_record *record) {
    if (!ms_has_mapped_mate(record) || record->flag & (MS_FLAG_PROPER_PAIR | MS_FLAG_UNMAPPED)) return 0;
    int64_t aligned = 0, length = record->length + ms_hard_clip(record, 0) + ms_hard_clip(record, 1);
    for (ms_aligned_block block = ms_start_blocks(record->cigar, record->cigar_count, 0); ms_next_block(&block);)
        aligned += block.length;
    return 3 * aligned <= 2 * length;
}

static int check_records(const ms_fragment *fragment) {
    if (fragment->name_shared) return MS_LEFT_NAME_SHARED;
    for (int i = 0; i < 2; i++) {
        const ms_end *end = &fragment->ends[i], *mate = &fragment->ends[!i];
        /* The other pieces would be left describing a place that the read no longer has. */
        if (end->primary && end->primary->tags.is_chimeric) return MS_LEFT_CHIMERIC;
        if (end->primary && is_improper_and_clipped(&end->primary->record)) return MS_LEFT_CHIMERIC;
        if (end->primary && end->primary->record.flag & MS_FLAG_QC_FAIL) return MS_LEFT_FAILED_QC;
        if (!end->ambiguous) continue;
        if (!is_mapped(end)) return MS_LEFT_UNALIGNED;
        int wants_mate = ms_has_mapped_mate(&ms_lead_member(end)->record);
        if ((wants_mate || mate->member_count) && !mate->primary && !mate->ambiguous) return MS_LEFT_MATE_ABSENT;
        if (wants_mate && !is_mapped(mate)) return MS_LEFT_MATE_ABSENT;
    }
    return MS_GO_ON;
}

static int compare_places(const ms_hit *a, const ms_hit *b) {
    if (a->contig != b->contig) return a->contig < b->contig ? -1 : 1;
    if (a->position != b->position) return a->position < b->position ? -1 : 1;
    return a->reverse != b->reverse ? a->reverse - b->reverse : a->strand - b->strand;
}

/* Of equal places, the primary record's comes first. */
static int compare_hits(const void *left, const void *right) {
    const ms_hit *a = left, *b = right;
    int order = compare_places(a, b);
    return order ? order : a->rank - b->rank;
}

static void sort_distinct(ms_end *end) {
    qsort(end->hits, (size_t)end->hit_count, sizeof *end->hits, compare_hits);
    int count = 0;
    for (int i = 0; i < end->hit_count; i++)
        if (!count || compare_places(&end->hits[count - 1], &end->hits[i])) end->hits[count++] = end->hits[i];
    end->hit_count = count;
}

static int add_place(ms_fragment *fragment, const ms_placing_rules *rules, const ms_hit *first, const ms_hit *second) {
    const ms_hit *lead = first ? first : second;
    int strand = lead->strand == MS_NO_STRAND && second ? second->strand : lead->strand;
    if (strand == MS_NO_STRAND) strand = ms_strand_in_library(rules->library, lead->reverse, lead == second);
    int strands = 1;
    if (strand == MS_NO_STRAND) { /* score both, the directional one first */
        strand = ms_strand_in_library(MS_LIBRARY_DIRECTIONAL, lead->reverse, lead == second);
        strands = 2;
    }
    if (fragment->place_count + strands > MS_MAX_PLACES) return MS_LEFT_TOO_LARGE;
    for (int i = 0; i < strands; i++)
        fragment->places[fragment->place_count++] = (ms_placement){{first, second}, strand ^ i};
    ms_end *ends = fragment->ends;
    if (first) ends[0].hits[first - ends[0].hits].has_place = 1;
    if (second) ends[1].hits[second - ends[1].hits].has_place = 1;
    return MS_GO_ON;
}

static int fits_one_candidate(const ms_hit *a, const ms_hit *b) {
    return a->contig == b->contig && ms_pair_length(a, b) <= MS_MAX_CANDIDATE_SPAN;
}

static int can_pair(const ms_placing_rules *rules, const ms_hit *a, const ms_hit *b) {
    if (!fits_one_candidate(a, b)) return 0;
    if (ms_paired_by_aligner(a, b)) return 1;
    if (a->strand != b->strand && a->strand != MS_NO_STRAND && b->strand != MS_NO_STRAND) return 0;
    if (ms_runs_backward(a) == ms_runs_backward(b) || ms_pair_length(a, b) > rules->longest_fragment) return 0;
    return ms_runs_backward(b) ? a->position < ms_hit_end(b) : b->position < ms_hit_end(a);
}

static const ms_hit *first_hit_from(const ms_end *end, int32_t contig, int64_t position) {
    const ms_hit *low = end->hits, *high = low + end->hit_count;
    while (low < high) {
        const ms_hit *middle = low + (high - low) / 2;
        if (middle->contig < contig || (middle->contig == contig && middle->position < position)) low = middle + 1;
        else high = middle;
    }
    return low;
}

/* The two ends' lists come in unrelated orders, so they are paired by where they lie. */
static int pair_hits(ms_fragment *fragment, const ms_placing_rules *rules) {
    const ms_end *first = &fragment->ends[0], *second = &fragment->ends[1];
    for (const ms_hit *a = first->hits; a < first->hits + first->hit_count; a++) {
        int64_t reach = rules->longest_fragment;
        if (a->own && a->own->record.mate_contig == a->contig)
            reach = ms_max64(reach, llabs((int64_t)a->own->record.mate_position - a->position));
        const ms_hit *beyond = first_hit_from(second, a->contig, a->position + reach + 1);
        for (const ms_hit *b = first_hit_from(second, a->contig, a->position - reach); b < beyond; b++)
            if (can_pair(rules, a, b) && add_place(fragment, rules, a, b) != MS_GO_ON) return MS_LEFT_TOO_LARGE;
    }
    return MS_GO_ON;
}

static int pair_by_rank(ms_fragment *fragment, const ms_placing_rules *rules) {
    const ms_end *first = &fragment->ends[0], *second = &fragment->ends[1];
    const ms_hit *b = second->hits, *beyond = b + second->hit_count;
    for (const ms_hit *a = first->hits; a < first->hits + first->hit_count; a++) {
        while (b < beyond && b->rank < a->rank) b++;
        if (b == beyond || b->rank != a->rank || !fits_one_candidate(a, b)) continue;
        if (add_place(fragment, rules, a, b) != MS_GO_ON) return MS_LEFT_TOO_LARGE;
    }
    return MS_GO_ON;
}

static int find_places(ms_fragment *fragment, const ms_placing_rules *rules) {
    ms_end *ends = fragment->ends;
    if (is_mapped(&ends[0]) && is_mapped(&ends[1])) {
        int gem_pairs = ends[0].from_gem && ends[1].from_gem && ends[0].listed == ends[1].listed &&
                        ends[0].primary->record.flag & MS_FLAG_PROPER_PAIR;
        if (fragment->is_realigned || gem_pairs) return pair_by_rank(fragment, rules);
        sort_distinct(&ends[0]);
        sort_distinct(&ends[1]);
        return pair_hits(fragment, rules);
    }
    int second = !is_mapped(&ends[0]), status = MS_GO_ON;
    sort_distinct(&ends[second]);
    for (const ms_hit *hit = ends[second].hits; hit < ends[second].hits + ends[second].hit_count; hit++)
        if (status == MS_GO_ON) status = add_place(fragment, rules, second ? NULL : hit, second ? hit : NULL);
    return status;
}

static int is_named_as_mate(const ms_fragment *fragment, const ms_record *mate) {
    for (const ms_end *end = fragment->ends; end < fragment->ends + 2; end++)
        for (const ms_member *member = end->members; member < end->members + end->member_count; member++) {
            const ms_record *record = &member->record;
            if (record->flag & MS_FLAG_PAIRED && (ms_is_primary(record) || ms_lacks_primary(&member->tags)) &&
                ms_place(record->mate_contig, record->mate_position) == ms_place(mate->contig, mate->position))
                return 1;
        }
    return 0;
}

static int has_members(const ms_fragment *fragment) {
    return fragment->ends[0].member_count || fragment->ends[1].member_count;
}

/* Add the records that have this note. Beside a multiread, a near tie is like any other read with one place. */
static int add_members(ms_fragment *fragment, const uint8_t *start, const uint8_t *end, uint32_t note,
                       int is_repeated) {
    int must_be_mate = note == MS_POSSIBLE_MATE || (note == MS_OF_NEAR_TIE && has_members(fragment));
    for (const ms_item *item; start < end; start += item->size) {
        item = (const ms_item *)start;
        if (item->note != note) continue;
        ms_member member = {.offset = ((const ms_record_item *)item)->offset};
        fragment->faulty_record = start + sizeof(ms_record_item);
        int status = ms_record_parse(fragment->faulty_record, start + item->size, &member.record);
        if (status < 0) return status;
        if (is_repeated) fragment->repeated_reads += ms_is_primary(&member.record);
        else if (!must_be_mate || is_named_as_mate(fragment, &member.record))
            status = add_member(fragment, member, note);
        if (status < 0) return status;
    }
    return MS_GO_ON;
}

/* Whether an end that has only secondary records here has a primary one with one place elsewhere in the stream. */
static int has_primary_elsewhere(const ms_fragment *fragment, const uint8_t *start, const uint8_t *end) {
    for (const ms_item *item; start < end; start += item->size) {
        item = (const ms_item *)start;
        const ms_end *read = &fragment->ends[item->note == MS_NAME_OF_SECOND];
        if (item->note < MS_OF_MULTIREAD && read->ambiguous && !read->primary) return 1;
    }
    return 0;
}

/* A pair is a near tie if both of its mates are. */
static int add_near_ties(ms_fragment *fragment, const uint8_t *start, const uint8_t *end) {
    ms_end *ends = fragment->ends;
    int has_multiread = has_members(fragment);
    int status = add_members(fragment, start, end, MS_OF_NEAR_TIE, 0);
    fragment->is_near_tie = !has_multiread && ends[0].primary && ends[1].primary;
    if (fragment->is_near_tie) ends[0].ambiguous = ends[1].ambiguous = 1;
    return status;
}

static int put_aligners_place_first(ms_fragment *fragment) {
    ms_placement *first = fragment->places;
    for (ms_placement *place = first; place < first + fragment->place_count; place++) {
        if (!place->hits[0]->own || !place->hits[1]->own) continue;
        ms_placement own = *place;
        *place = *first;
        *first = own;
        return MS_GO_ON;
    }
    return MS_LEFT_MATES_APART;
}

int ms_fragment_load(ms_fragment *fragment, const ms_placing_rules *rules, const uint8_t *start, const uint8_t *end) {
    clear(fragment);
    /* The sort is stable, so the stream's items come first. A realigned read that it has already is no further read. */
    int name_in_stream = ((const ms_item *)start)->note != MS_REALIGNED;
    int status = add_members(fragment, start, end, MS_OF_MULTIREAD, 0);
    if (status == MS_GO_ON) status = add_members(fragment, start, end, MS_POSSIBLE_MATE, 0);
    if (status == MS_GO_ON) status = add_near_ties(fragment, start, end);
    if (status == MS_GO_ON) status = add_members(fragment, start, end, MS_REALIGNED, name_in_stream);
    if (status < 0) return status;
    ms_end *ends = fragment->ends;
    fragment->multireads = ends[0].ambiguous + ends[1].ambiguous;
    if (!fragment->multireads) return MS_GO_ON;
    fragment->name_shared |= has_primary_elsewhere(fragment, start, end);
    if ((status = check_records(fragment)) != MS_GO_ON) return status;
    for (int i = 0; i < 2; i++)
        if (is_mapped(&ends[i]) && (status = ms_find_hits(fragment, &ends[i], rules)) != MS_GO_ON) return status;
    if (!fragment->is_realigned && ends[0].listed < 2 && ends[1].listed < 2) {
        const ms_read_tags *tags = &ms_lead_member(&ends[!ends[0].ambiguous])->tags;
        return ms_has_bismark_tags(tags) && tags->stated_places > 1 ? MS_LEFT_EARLIER : MS_LEFT_NO_LIST;
    }
    if ((status = find_places(fragment, rules)) != MS_GO_ON) return status;
    if (!fragment->place_count) return ends[0].lost || ends[1].lost ? MS_LEFT_CUT_LIST : MS_LEFT_MATES_APART;
    fragment->missing = ms_count_missing(fragment, rules);
    return fragment->is_near_tie ? put_aligners_place_first(fragment) : MS_GO_ON;
}
