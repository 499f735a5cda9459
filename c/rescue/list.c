/* From the records of each name to its candidates, and to what must be known of it once they are scored. */
#include "aligners/adapters.h"
#include "rescue/fragment.h"

/* So many rivals that align as well as any place, and have no unique read to speak against them, cannot be outweighed:
 * by default that would take odds of over 400 against each. */
enum { HOPELESS_TIES = 50 };

static int64_t mismatch_of(const ms_hit *hit) {
    if (!hit) return 0;
    int64_t mismatch = hit->own ? ms_min64(ms_max64(hit->own->tags.edits, 0), INT32_MAX) : hit->edits;
    for (int i = 0; i < hit->cigar_count; i++)
        if ((hit->cigar[i] & 15) == MS_CIGAR_SOFT_CLIP) mismatch += hit->cigar[i] >> 4;
    return mismatch;
}

static int is_covered(const ms_hit *hit, const ms_placing_rules *rules) {
    if (!hit) return 0;
    uint32_t start = (uint32_t)hit->position;
    return ms_has_stretch(rules->covered, ms_stretch(hit->contig, start)) ||
           ms_has_stretch(rules->covered, ms_stretch(hit->contig, start + (uint32_t)hit->span));
}

/* Of the places with the fewest edits and clipped bases, those without unique reads. Both strands of one are one. */
static int count_bare_ties(const ms_fragment *fragment, const ms_placing_rules *rules) {
    int64_t least = INT64_MAX;
    int ties = 0;
    for (int i = 0; i < fragment->place_count; i++) {
        const ms_hit *const *hits = fragment->places[i].hits;
        if (i && !memcmp(hits, fragment->places[i - 1].hits, sizeof fragment->places[i].hits)) continue;
        int64_t mismatch = mismatch_of(hits[0]) + mismatch_of(hits[1]);
        if (mismatch < least) ties = 0;
        least = ms_min64(least, mismatch);
        ties += mismatch == least && !is_covered(hits[0], rules) && !is_covered(hits[1], rules);
    }
    return ties;
}

/* Its places would differ by how much of the adapter the aligner happened to fit to each. */
static int has_adapter(const ms_fragment *fragment) {
    for (const ms_end *end = fragment->ends; end < fragment->ends + 2; end++) {
        const ms_member *read = end->primary;
        if (!read) continue;
        int runs_leftward = ms_runs_leftward(&read->record, &read->tags);
        if (ms_adapter_bases(&read->record, &read->tags, runs_leftward) >= MS_PLAIN_ADAPTER_BASES) return 1;
        int fits_genome = !read->tags.edits && !ms_soft_clip(&read->record, !runs_leftward);
        if (!fits_genome && ms_search_adapter(&read->record, runs_leftward, MS_BASES_TO_CYTOSINE)) return 1;
    }
    return 0;
}

static int may_be_placed(const ms_fragment *fragment, const ms_placing_rules *rules) {
    int places = fragment->place_count;
    if ((double)places / (places + fragment->missing) < rules->min_posterior) return 0;
    return rules->min_posterior <= 0.5 || places < HOPELESS_TIES || count_bare_ties(fragment, rules) < HOPELESS_TIES;
}

static void describe_read(const ms_fragment *fragment, ms_candidate *candidate) {
    const ms_end *multiread = &fragment->ends[!fragment->ends[0].ambiguous];
    candidate->places = (uint16_t)fragment->place_count;
    candidate->missing = (uint16_t)fragment->missing;
    candidate->duplicate = !!(ms_lead_member(multiread)->record.flag & MS_FLAG_DUPLICATE);
}

static int write_scored(const ms_fragment *fragment, int is_binned, const ms_placing_tally *tally, ms_buffer *out) {
    for (int i = 0; i < fragment->place_count; i++) {
        ms_candidate *candidate = ms_write_candidate(&fragment->places[i], is_binned, out);
        if (!candidate) return MS_BUFFER_FULL;
        candidate->fragment = (uint32_t)tally->fragments % 2 | (fragment->is_near_tie ? MS_NEAR_TIE : 0);
        candidate->serial = tally->scored + i;
        describe_read(fragment, candidate);
    }
    return MS_OK;
}

static int64_t span_of(const ms_placement *place) {
    return place->hits[0] && place->hits[1] ? ms_pair_length(place->hits[0], place->hits[1]) : 0;
}

/* In a tandem array each hit pairs with many of the mate's. The widest pairing stands for all that start at a hit. */
static int write_unscored(ms_fragment *fragment, ms_buffer *out) {
    ms_end *ends = fragment->ends;
    for (int end = 0; end < 2; end++) memset(ends[end].starts, 0, (size_t)ends[end].hit_count * sizeof(ms_start));
    for (int i = 0; i < fragment->place_count; i++) {
        const ms_placement *place = &fragment->places[i];
        int end = ms_leftmost_end(place);
        ms_start *start = &ends[end].starts[place->hits[end] - ends[end].hits];
        if (!start->places++ || span_of(place) > span_of(&fragment->places[start->widest])) start->widest = (uint16_t)i;
    }
    for (const ms_end *end = ends; end < ends + 2; end++)
        for (const ms_start *start = end->starts; start < end->starts + end->hit_count; start++) {
            if (!start->places) continue;
            ms_candidate *candidate = ms_write_unscored(fragment, &fragment->places[start->widest], out);
            if (!candidate) return MS_BUFFER_FULL;
            candidate->fragment = start->places;
            describe_read(fragment, candidate);
        }
    return MS_OK;
}

static ms_item extent_of(const ms_member *member) {
    return (ms_item){(uint64_t)member->offset, sizeof(ms_item), (uint32_t)(member->record.end - member->record.start)};
}

static int write_listed(const ms_fragment *fragment, const ms_placing_rules *rules, uint64_t key, int is_scored,
                        int is_into_adapter, ms_buffer *out) {
    const ms_end *ends = fragment->ends;
    int records = is_scored && !fragment->is_realigned ? ends[0].member_count + ends[1].member_count : 0;
    int stretches = ms_may_be_crowded(fragment, rules) ? ends[0].hit_count + ends[1].hit_count : 0;
    ms_listed *listed = (ms_listed *)ms_new_item(out, key, ms_listed_bytes(records, stretches), 0);
    if (!listed) return MS_BUFFER_FULL;
    *listed = (ms_listed){.item = listed->item,
                          .places = (uint16_t)fragment->place_count,
                          .missing = (uint16_t)fragment->missing,
                          .record_count = (uint16_t)records,
                          .stretch_count = (uint16_t)stretches,
                          .multireads = (uint16_t)fragment->multireads,
                          .is_scored = (uint8_t)is_scored,
                          .is_realigned = (uint8_t)fragment->is_realigned,
                          .is_near_tie = (uint8_t)fragment->is_near_tie,
                          .has_adapter = (uint8_t)is_into_adapter};
    ms_item *extent = (ms_item *)(listed + 1);
    for (const ms_end *end = ends; records && end < ends + 2; end++)
        for (int i = 0; i < end->member_count; i++) *extent++ = extent_of(&end->members[i]);
    if (stretches) ms_list_stretches(fragment, (uint32_t *)extent);
    return MS_OK;
}

/* Writes to all three outputs, or to none. */
static int list_fragment(ms_fragment *fragment, const ms_placing_rules *rules, uint64_t key, ms_placing_tally *tally,
                         ms_buffer *candidates, ms_buffer *listed, ms_buffer *anchors) {
    int64_t bytes = 0;
    for (int i = 0; i < fragment->place_count; i++) bytes += ms_candidate_bytes(&fragment->places[i]);
    if (bytes > MS_MAX_GROUP_BYTES) return MS_LEFT_TOO_LARGE;
    int is_into_adapter = has_adapter(fragment);
    int is_scored = !rules->skips_hopeless || (!is_into_adapter && may_be_placed(fragment, rules));
    int64_t before = candidates->used;
    if (ms_remaining(anchors) < (int64_t)sizeof(ms_item) ||
        (is_scored ? write_scored(fragment, rules->bins_qualities, tally, candidates)
                   : write_unscored(fragment, candidates)) < 0 ||
        write_listed(fragment, rules, key, is_scored, is_into_adapter, listed) < 0) {
        candidates->used = before;
        return MS_BUFFER_FULL;
    }
    for (const ms_end *read = fragment->ends; read < fragment->ends + 2; read++) {
        if (!read->primary || read->ambiguous) continue;
        ms_item extent = extent_of(read->primary);
        ms_new_item(anchors, extent.key, extent.size, extent.note);
    }
    for (const ms_placement *place = fragment->places; place < fragment->places + fragment->place_count; place++) {
        const ms_hit *left = place->hits[ms_leftmost_end(place)];
        uint8_t *span = rules->listed_spans + rules->first_spans[left->contig] + left->position / MS_SPAN_BASES;
        if (!__atomic_load_n(span, __ATOMIC_RELAXED)) __atomic_store_n(span, 1, __ATOMIC_RELAXED);
    }
    tally->candidates += fragment->place_count;
    tally->fragments += is_scored;
    tally->scored += is_scored ? fragment->place_count : 0;
    return MS_GO_ON;
}

int ms_list_candidates(const ms_placing_rules *rules, ms_placing_tally *tally, ms_fragment *fragment, ms_buffer *groups,
                       ms_buffer *candidates, ms_buffer *listed, ms_buffer *anchors) {
    while (ms_remaining(groups)) {
        const uint8_t *start = ms_cursor(groups), *end = ms_group_end(groups);
        const ms_item *first = (const ms_item *)start;
        if (end - start > MS_MAX_GROUP_BYTES) {
            tally->faulty_record = first->note >= MS_OF_MULTIREAD ? start + sizeof(ms_record_item) : NULL;
            return MS_RESCUE_TOO_MANY_PLACES;
        }
        int status = ms_fragment_load(fragment, rules, start, end);
        if (status == MS_GO_ON && fragment->multireads)
            status = list_fragment(fragment, rules, first->key, tally, candidates, listed, anchors);
        if (status < 0) {
            tally->faulty_record = fragment->faulty_record;
            return status;
        }
        ms_mark_crowded(fragment, rules);
        if (status != MS_GO_ON && !fragment->is_near_tie) tally->outcomes[status] += fragment->multireads;
        for (const ms_end *read = fragment->ends; read < fragment->ends + 2; read++)
            tally->without_primary += read->ambiguous && !read->primary;
        tally->repeated_reads += fragment->repeated_reads;
        groups->used += end - start;
    }
    return MS_OK;
}

int64_t ms_whole_groups(const ms_buffer *groups) {
    ms_buffer rest = *groups;
    for (int64_t end; ms_remaining(&rest); rest.used = end)
        if ((end = ms_group_end(&rest) - rest.data) == rest.size && ms_remaining(&rest) <= MS_MAX_GROUP_BYTES) break;
    return rest.used - groups->used;
}

int ms_join_listing(ms_placing_tally *whole, const ms_placing_tally *part, ms_buffer *candidates) {
    for (ms_candidate *next; ms_remaining(candidates); candidates->used += next->size) {
        if (!(next = ms_next_candidate(candidates))) return MS_BAD_ARGUMENT;
        if (ms_is_unscored(next)) continue;
        next->serial += whole->scored;
        next->fragment ^= (uint32_t)whole->fragments % 2;
    }
    for (int i = 0; i < MS_OUTCOMES; i++) whole->outcomes[i] += part->outcomes[i];
    whole->without_primary += part->without_primary;
    whole->repeated_reads += part->repeated_reads;
    whole->candidates += part->candidates;
    whole->fragments += part->fragments;
    whole->scored += part->scored;
    return MS_OK;
}
