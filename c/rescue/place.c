#include <math.h>

#include "rescue/fragment.h"

static const uint8_t *group_end(const ms_buffer *groups) {
    const uint8_t *at = ms_cursor(groups), *end = groups->data + groups->size;
    uint64_t key = ((const ms_item *)at)->key;
    while (at < end && ((const ms_item *)at)->key == key) at += ((const ms_item *)at)->size;
    return at;
}

static int write_candidates(const ms_fragment *fragment, const ms_placing_tally *tally, ms_buffer *out) {
    const ms_end *multiread = &fragment->ends[!fragment->ends[0].ambiguous];
    int64_t start = out->used;
    for (int i = 0; i < fragment->place_count; i++) {
        ms_candidate *candidate = ms_write_candidate(&fragment->places[i], out);
        if (!candidate) return MS_BUFFER_FULL;
        if (out->used - start > MS_MAX_GROUP_BYTES) return MS_LEFT_TOO_LARGE;
        candidate->fragment = (uint32_t)tally->fragments;
        candidate->serial = tally->candidates + i;
        candidate->places = (uint16_t)fragment->place_count;
        candidate->missing = (uint16_t)fragment->missing;
        candidate->duplicate = !!(ms_lead_member(multiread)->record.flag & MS_FLAG_DUPLICATE);
    }
    return MS_GO_ON;
}

/* Writes to all three outputs, or to none. */
static int list_fragment(const ms_fragment *fragment, const uint8_t *start, const uint8_t *end, ms_buffer *candidates,
                         ms_buffer *kept, ms_buffer *anchors, ms_placing_tally *tally) {
    if (ms_remaining(kept) < end - start || ms_remaining(anchors) < (int64_t)sizeof(ms_item)) return MS_BUFFER_FULL;
    int64_t before = candidates->used;
    int status = write_candidates(fragment, tally, candidates);
    if (status != MS_GO_ON) {
        candidates->used = before;
        return status;
    }
    ms_append(kept, start, end);
    for (const ms_end *read = fragment->ends; read < fragment->ends + 2; read++)
        if (read->primary && !read->ambiguous)
            ms_new_item(anchors, (uint64_t)read->primary->serial, sizeof(ms_item), 0);
    tally->fragments++;
    tally->candidates += fragment->place_count;
    return MS_GO_ON;
}

int ms_list_candidates(const ms_placing_rules *rules, ms_placing_tally *tally, ms_fragment *fragment, ms_buffer *groups,
                       ms_buffer *candidates, ms_buffer *kept, ms_buffer *anchors) {
    while (ms_remaining(groups)) {
        const uint8_t *start = ms_cursor(groups), *end = group_end(groups);
        if (end - start > MS_MAX_GROUP_BYTES) {
            int has_record = ((const ms_item *)start)->note != MS_NAME_ONLY;
            tally->faulty_record = has_record ? start + sizeof(ms_record_item) : NULL;
            return MS_RESCUE_TOO_MANY_PLACES;
        }
        if (end - start == ms_remaining(groups)) break;
        int status = ms_fragment_load(fragment, rules, start, end);
        if (status == MS_GO_ON && fragment->multireads)
            status = list_fragment(fragment, start, end, candidates, kept, anchors, tally);
        if (status < 0) {
            tally->faulty_record = fragment->faulty_record;
            return status;
        }
        ms_mark_crowded(fragment, rules);
        if (status != MS_GO_ON) tally->outcomes[status] += fragment->multireads;
        for (const ms_end *read = fragment->ends; read < fragment->ends + 2; read++)
            tally->without_primary += read->ambiguous && !read->primary;
        tally->repeated_reads += fragment->repeated_reads;
        groups->used += end - start;
    }
    return MS_OK;
}

typedef struct {
    int best;
    double posterior, lead;
} choice;

/* Ties go by `seed`, so that no copy of a repeat is favoured. A missing place counts as an average listed one. */
static choice choose(const float *scores, int count, int missing, uint64_t seed) {
    choice chosen = {.best = -1};
    double best = -INFINITY, second = -INFINITY, sum = 0;
    uint64_t ties = 0;
    for (int i = 0; i < count; i++) {
        if (scores[i] > second) second = fmin(scores[i], best);
        if (scores[i] > best) ties = 0;
        best = fmax(best, scores[i]);
        ties += scores[i] == best;
    }
    if (!isfinite(best)) return chosen;
    uint64_t pick = (seed >> 16) % ties;
    for (int i = 0; i < count; i++) {
        if (scores[i] == best && pick-- == 0) chosen.best = i;
        if (isfinite(scores[i])) sum += exp(scores[i] - best);
    }
    chosen.posterior = count / (sum * (count + missing));
    chosen.lead = missing ? 0 : best - second;
    return chosen;
}

static int drop_records(const ms_fragment *fragment, ms_buffer *dropped) {
    for (const ms_end *end = fragment->ends; end < fragment->ends + 2 && !fragment->is_realigned; end++)
        for (int i = 0; i < end->member_count; i++)
            if (!ms_new_item(dropped, (uint64_t)end->members[i].serial, sizeof(ms_item), 0)) return MS_BUFFER_FULL;
    return MS_OK;
}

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
    int64_t before = added->used;
    int status = ms_write_left(fragment, place, (int)ms_max64(ties, 2), added);
    if (status < 0) added->used = before;
    return status;
}

int ms_place_fragments(const ms_placing_rules *rules, ms_placing_tally *tally, ms_fragment *fragment, ms_buffer *scores,
                       ms_buffer *kept, ms_buffer *added, ms_buffer *dropped) {
    while (ms_remaining(kept)) {
        const uint8_t *start = ms_cursor(kept), *end = group_end(kept);
        if (ms_fragment_load(fragment, rules, start, end) != MS_GO_ON) return MS_BAD_ARGUMENT;
        int64_t score_bytes = fragment->place_count * (int64_t)sizeof(float);
        if (score_bytes > ms_remaining(scores)) break;
        if (fragment->missing < fragment->place_count && ms_is_crowded_pair(fragment, rules))
            fragment->missing = fragment->place_count;
        uint64_t name_hash = ((const ms_item *)start)->key;
        choice chosen = choose((const float *)ms_cursor(scores), fragment->place_count, fragment->missing, name_hash);
        int outcome = MS_PLACED;
        if (chosen.best < 0) {
            outcome = MS_LEFT_NO_EVIDENCE;
        } else if (chosen.posterior < rules->min_posterior || chosen.lead < rules->min_lead) {
            outcome = fragment->missing ? MS_LEFT_CUT_LIST : MS_LEFT_UNCERTAIN;
        } else {
            const ms_placement *place = &fragment->places[chosen.best];
            int64_t added_before = added->used, dropped_before = dropped->used;
            if (ms_write_placed(fragment, place, chosen.posterior, added) < 0 || drop_records(fragment, dropped) < 0) {
                added->used = added_before;
                dropped->used = dropped_before;
                return MS_BUFFER_FULL;
            }
            for (int i = 0; i < 2; i++) {
                const ms_member *primary = fragment->ends[i].primary;
                tally->moved += place->hits[i] && primary && place->hits[i]->own != primary;
            }
        }
        if (outcome != MS_PLACED && fragment->is_realigned && add_left_read(fragment, name_hash, added) < 0)
            return MS_BUFFER_FULL;
        tally->outcomes[outcome] += fragment->multireads;
        scores->used += score_bytes;
        kept->used += end - start;
    }
    return MS_OK;
}
