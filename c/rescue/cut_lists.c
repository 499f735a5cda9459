/* How many places a fragment's lists lack. */
#include "rescue/fragment.h"

enum { RIVAL_EDITS = 2 }; /* a place with more edits than this beyond the best one's is no rival to it */
enum { CLIPPED_PER_EDIT = 5 }; /* bases, as bwa scores them */

static int matches(const ms_list_limit *limit, const ms_member *member) {
    static const char *const strand_tags[] = {[MS_BY_XG] = "XG", [MS_BY_YD] = "YD", [MS_BY_ZS] = "ZS",
                                              [MS_BY_XO] = "XO", [MS_BY_YZ] = "YZ", [MS_BY_XB] = "XB",
                                              [MS_BY_CV] = "CV", [MS_BY_NO_TAG] = ""};
    if (!*limit->tag) return 1;
    if (!*limit->value) return !strcmp(limit->tag, strand_tags[member->tags.evidence.source]);
    ms_tag tag;
    for (const uint8_t *cursor = member->record.tags; ms_tag_next(&cursor, member->record.end, &tag) > 0;)
        if (ms_tag_is(&tag, limit->tag) && tag.type == 'Z') return !strcmp((const char *)tag.value, limit->value);
    return 0;
}

static int limit_of(const ms_fragment *fragment, const ms_placing_rules *rules) {
    if (fragment->is_realigned) return 0; /* its NH tells */
    const ms_member *member = ms_lead_member(&fragment->ends[!fragment->ends[0].ambiguous]);
    const ms_list_limit *limit = rules->list_limits;
    while (!matches(limit, member)) limit++;
    return member->record.flag & MS_FLAG_PAIRED ? limit->pairs : limit->places;
}

/* GEM lists in order of edits, so its list lacks no rival once they have risen. */
static int reaches_limit(const ms_fragment *fragment, const ms_placing_rules *rules) {
    int64_t limit = limit_of(fragment, rules), longest = 0, extra_edits = 0;
    for (const ms_end *end = fragment->ends; end < fragment->ends + 2; end++) {
        if (!end->ambiguous) continue;
        longest = ms_max64(longest, ms_max64(end->listed, ms_lead_member(end)->tags.stated_places));
        if (end->from_gem) extra_edits += end->extra_edits;
    }
    return limit && longest >= limit && extra_edits <= RIVAL_EDITS;
}

/* Stretches that share a bit can only make a list look cut. */
static uint32_t stretch_of(const ms_hit *hit) {
    return ms_stretch(hit->contig, (uint32_t)hit->position + (uint32_t)hit->span / 2);
}

void ms_mark_crowded(const ms_fragment *fragment, const ms_placing_rules *rules) {
    if (!fragment->multireads || !reaches_limit(fragment, rules)) return;
    for (const ms_end *end = fragment->ends; end < fragment->ends + 2; end++)
        for (int i = 0; end->ambiguous && i < end->hit_count; i++)
            ms_add_shared_stretch(rules->crowded, stretch_of(&end->hits[i]));
}

int ms_may_be_crowded(const ms_fragment *fragment, const ms_placing_rules *rules) {
    return fragment->multireads == 2 && fragment->missing < fragment->place_count && limit_of(fragment, rules);
}

void ms_list_stretches(const ms_fragment *fragment, uint32_t *stretches) {
    for (const ms_end *end = fragment->ends; end < fragment->ends + 2; end++)
        for (int i = 0; i < end->hit_count; i++) *stretches++ = stretch_of(&end->hits[i]);
}

int ms_any_crowded(const uint32_t *stretches, int count, const ms_placing_rules *rules) {
    for (int i = 0; i < count; i++)
        if (ms_has_stretch(rules->crowded, stretches[i])) return 1;
    return 0;
}

static int64_t soft_clip(const ms_hit *hit, int on_right) {
    return ms_cigar_soft_clip((const uint8_t *)hit->cigar, hit->cigar_count, on_right);
}

static int64_t room_beside(const ms_hit *hit, int on_right, const ms_placing_rules *rules) {
    return on_right ? rules->contig_lengths[hit->contig] - ms_hit_end(hit) : hit->position;
}

/* Bases that lie beyond the contig say nothing against a hit. */
static int64_t edits_with_clips(const ms_hit *hit, const ms_placing_rules *rules) {
    int64_t clipped = 0;
    for (int side = 0; side < 2; side++) clipped += ms_min64(soft_clip(hit, side), room_beside(hit, side, rules));
    return (hit->own ? hit->own->tags.edits : hit->edits) + clipped / CLIPPED_PER_EDIT;
}

/* Whether the read overhangs its contig here, or lacks a partner that would lie beyond the contig's end. */
static int runs_off_contig(const ms_hit *hit, const ms_placing_rules *rules) {
    if (!hit->has_place) return hit->span + room_beside(hit, !ms_runs_backward(hit), rules) < rules->usual_fragment;
    return soft_clip(hit, 0) > room_beside(hit, 0, rules) || soft_clip(hit, 1) > room_beside(hit, 1, rules);
}

/* A copy that a contig's end cuts through cannot be scored whole, so an intact one would take its reads. */
static int64_t count_broken_copies(const ms_end *end, const ms_placing_rules *rules) {
    const ms_hit *beyond = end->hits + end->hit_count, *first = end->hits;
    while (first < beyond && !runs_off_contig(first, rules)) first++;
    if (first == beyond) return 0;
    int64_t fewest_edits = INT32_MAX, count = 0;
    for (const ms_hit *hit = end->hits; hit < beyond; hit++)
        if (hit->has_place) fewest_edits = ms_min64(fewest_edits, edits_with_clips(hit, rules));
    for (const ms_hit *hit = first; hit < beyond; hit++)
        count += runs_off_contig(hit, rules) && edits_with_clips(hit, rules) <= fewest_edits + RIVAL_EDITS;
    return count;
}

int ms_count_missing(const ms_fragment *fragment, const ms_placing_rules *rules) {
    int64_t places = fragment->place_count, missing = reaches_limit(fragment, rules) ? places : 0;
    int64_t listed = ms_max64(fragment->ends[0].listed, fragment->ends[1].listed);
    for (const ms_end *end = fragment->ends; end < fragment->ends + 2; end++) {
        if (!end->ambiguous) continue;
        const ms_read_tags *tags = &ms_lead_member(end)->tags;
        int64_t lacking = tags->stated_places - ms_max64(listed, places);
        lacking = ms_max64(tags->counted_others + 1 - end->listed, lacking);
        /* NH counts pairs, and a mate that they share is written once. Without it, bwa's list is all or nothing. */
        if (!fragment->is_realigned && end->listed == 1 && !tags->stated_places)
            lacking = ms_max64(ms_max64(listed - places, places), lacking);
        missing = ms_max64(missing, ms_max64(lacking, 0) + end->lost + count_broken_copies(end, rules));
    }
    return (int)ms_min64(missing, UINT16_MAX);
}
