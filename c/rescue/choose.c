/* From the scores of a fragment's candidates to its outcome. */
#include <math.h>

#include "rescue/fragment.h"

typedef struct {
    int best;
    double posterior, lead;
} best_place;

/* Ties go by `seed`, so that no copy of a repeat is favoured. A missing place counts as an average listed one. */
static best_place find_best(const float *scores, int count, int missing, int are_posteriors, uint64_t seed) {
    best_place found = {.best = -1};
    double best = -INFINITY, second = -INFINITY, sum = 0;
    uint64_t ties = 0;
    for (int i = 0; i < count; i++) {
        if (scores[i] > second) second = fmin(scores[i], best);
        if (scores[i] > best) ties = 0;
        best = fmax(best, scores[i]);
        ties += scores[i] == best;
    }
    if (!isfinite(best)) return found;
    uint64_t pick = (seed >> 16) % ties;
    for (int i = 0; i < count; i++) {
        if (scores[i] == best && pick-- == 0) found.best = i;
        if (isfinite(scores[i])) sum += exp(scores[i] - best);
    }
    if (are_posteriors) sum = fmax(sum, exp(-best));
    found.posterior = count / (sum * (count + missing));
    found.lead = missing ? 0 : best - second;
    return found;
}

/* NULL if what is left of the buffer does not start with a whole one. */
static const ms_listed *next_listed(const ms_buffer *buffer) {
    const ms_listed *listed = (const ms_listed *)ms_cursor(buffer);
    if (ms_remaining(buffer) < (int64_t)sizeof *listed || listed->item.size > ms_remaining(buffer)) return NULL;
    return listed->item.size >= ms_listed_bytes(listed->record_count, listed->stretch_count) ? listed : NULL;
}

int ms_choose_places(const ms_placing_rules *rules, ms_placing_tally *tally, ms_buffer *scores, ms_buffer *fragments,
                     ms_buffer *choices, ms_buffer *dropped) {
    while (ms_remaining(fragments)) {
        const ms_listed *listed = next_listed(fragments);
        if (!listed) return MS_BAD_ARGUMENT;
        int64_t score_bytes = listed->is_scored ? listed->places * (int64_t)sizeof(float) : 0;
        if (score_bytes > ms_remaining(scores)) break;
        const ms_item *extents = (const ms_item *)(listed + 1);
        const uint32_t *stretches = (const uint32_t *)(extents + listed->record_count);
        int missing = ms_any_crowded(stretches, listed->stretch_count, rules) ? listed->places : listed->missing;
        int outcome = listed->has_adapter ? MS_LEFT_ADAPTER : missing ? MS_LEFT_CUT_LIST : MS_LEFT_UNCERTAIN;
        best_place found = {.best = -1};
        if (listed->is_scored && !listed->has_adapter) {
            const float *own = (const float *)ms_cursor(scores);
            found = find_best(own, listed->places, missing, rules->scores_are_posteriors, listed->item.key);
            if (found.best < 0) outcome = MS_LEFT_NO_EVIDENCE;
            else if (found.posterior >= rules->min_posterior && found.lead >= rules->min_lead) outcome = MS_PLACED;
        }
        int is_doubted = listed->is_near_tie && found.best >= 0;
        if (outcome == MS_PLACED || listed->is_realigned || is_doubted) {
            if (ms_remaining(choices) < (int64_t)sizeof(ms_choice)) return MS_BUFFER_FULL;
            if (ms_append(dropped, (const uint8_t *)extents, (const uint8_t *)stretches) < 0) return MS_BUFFER_FULL;
            ms_choice *choice = (ms_choice *)ms_new_item(choices, listed->item.key, sizeof *choice, 0);
            choice->place = outcome == MS_PLACED ? found.best : -1;
            choice->posterior = found.posterior;
        }
        if (is_doubted) tally->doubted += listed->multireads;
        if (is_doubted || !listed->is_near_tie) tally->outcomes[outcome] += listed->multireads;
        scores->used += score_bytes;
        fragments->used += listed->item.size;
    }
    return MS_OK;
}
