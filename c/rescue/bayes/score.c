/* The likelihood of a read's methylation calls: the chain's likelihood with the read, over that without it. */
#include <math.h>
#include <string.h>

#include "rescue/bayes/bayes.h"
#include "rescue/bayes/base.h"

#define DEPTHS (MS_BAYES_MAX_DEPTH + 1)
#define QUALITIES 64
/* A site shrinks a message by at most about 1e-8, so even its small states stay within the range of a float. */
#define RESCALE_BELOW 1e-15f

typedef float lanes __attribute__((vector_size(16)));

typedef struct {
    lanes low, high;
} states;

static inline states load(const float *table, int64_t row) {
    lanes low, high;
    memcpy(&low, table + MS_BAYES_STATES * row, sizeof low);
    memcpy(&high, table + MS_BAYES_STATES * row + 4, sizeof high);
    return (states){low, high};
}

static inline states times(states a, states b) { return (states){a.low * b.low, a.high * b.high}; }

static inline states scaled(states a, lanes factor) { return (states){a.low * factor, a.high * factor}; }

/* The sum, in every lane. */
static inline lanes total(states a) {
    lanes sum = a.low + a.high;
    sum += (lanes){sum[2], sum[3], sum[0], sum[1]};
    return sum + (lanes){sum[1], sum[0], sum[3], sum[2]};
}

/* One site on. The weights go in first, so that little waits for the sum. */
static inline states advanced(states a, states stay, states jump, states weights) {
    lanes leaving = total(times(a, (states){1 - stay.low, 1 - stay.high}));
    states stayed = times(a, times(stay, weights)), arrived = scaled(times(jump, weights), leaving);
    return (states){stayed.low + arrived.low, stayed.high + arrived.high};
}

static inline int is_vote(uint8_t call) { return call >> 1 >= MS_BAYES_MIN_QUALITY; }

static inline uint32_t row_of(ms_bayes_site site, int unmethylated_votes, int methylated_votes) {
    int methylated = site.methylated + methylated_votes, depth = methylated + site.unmethylated + unmethylated_votes;
    if (depth > MS_BAYES_MAX_DEPTH) {
        methylated = (methylated * MS_BAYES_MAX_DEPTH + depth / 2) / depth;
        depth = MS_BAYES_MAX_DEPTH;
    }
    return (uint32_t)((site.context * DEPTHS + methylated) * DEPTHS + depth - methylated);
}

static int holds_its_places(const ms_bayes_tile *tile) {
    int64_t calls = 0;
    for (int64_t i = 0; i < tile->place_count; i++) {
        const ms_bayes_place *place = tile->places + i;
        int64_t first = place->first_site - tile->first_site;
        if (first < 0 || first + place->site_count > tile->site_count) return 0;
        calls += place->site_count;
    }
    return calls == tile->call_count;
}

int ms_bayes_vote(const ms_bayes_tile *tile) {
    if (!holds_its_places(tile)) return MS_BAD_ARGUMENT;
    const uint8_t *calls = tile->calls;
    for (int64_t i = 0; i < tile->place_count; calls += tile->places[i++].site_count) {
        if (!tile->voting[i]) continue;
        uint8_t *votes = tile->votes + 2 * (tile->places[i].first_site - tile->first_site);
        for (int k = 0, count = tile->places[i].site_count; k < count; k++) {
            uint8_t *vote = votes + 2 * k + (calls[k] & 1);
            *vote += is_vote(calls[k]) & (*vote < UINT8_MAX);
        }
    }
    return MS_OK;
}

int ms_bayes_steps(const ms_bayes_site *sites, const uint8_t *votes, int64_t count, uint32_t *rows, uint32_t *gaps) {
    for (int64_t i = 0; i < count; i++) {
        if (sites[i].context > MS_BAYES_CHH || sites[i].gap > MS_BAYES_RESTART) return MS_BAD_ARGUMENT;
        rows[i] = row_of(sites[i], votes[2 * i], votes[2 * i + 1]);
        gaps[i] = sites[i].gap;
    }
    return MS_OK;
}

typedef struct {
    const ms_bayes_tile *tile;
    ms_bayes_model model;
    const ms_bayes_site *sites;
    const uint32_t *rows;
    const float *forward, *backward;
    /* A call's likelihood is its offset plus its slope times the site's level. */
    lanes offset[2 * QUALITIES], slope[2 * QUALITIES];
} scorer;

/* A site's row without the vote that this call cast. */
static inline uint32_t row_without(const scorer *s, int64_t site, uint8_t call) {
    int unmethylated = s->tile->votes[2 * site], methylated = s->tile->votes[2 * site + 1], own = is_vote(call);
    unmethylated -= own & ~call & (unmethylated > 0);
    methylated -= own & call & (methylated > 0);
    return row_of(s->sites[site], unmethylated, methylated);
}

/* The messages into a place's sites from either side hold nothing of its own calls. */
static double methylation_score(const scorer *s, int64_t first, int count, const uint8_t *calls, int voting) {
    states jump = load(s->model.jump, 0), without = first ? load(s->forward, first - 1) : jump, with = without;
    double score = 0;
    for (int k = 0; k < count; k++) {
        int64_t site = first + k;
        uint8_t call = calls[k] % (2 * QUALITIES);
        uint32_t row = voting ? row_without(s, site, call) : s->rows[site];
        states stay = load(s->model.stay, s->sites[site].gap), emission = load(s->model.emission, row);
        states level = scaled(load(s->model.level, row), s->slope[call]);
        states shown = {level.low + s->offset[call], level.high + s->offset[call]};
        without = advanced(without, stay, jump, emission);
        with = advanced(with, stay, jump, times(emission, shown));
        lanes least = total(with); /* no call has a likelihood above 1 */
        if (least[0] < RESCALE_BELOW) {
            lanes most = total(without);
            with = scaled(with, 1 / least);
            without = scaled(without, 1 / most);
            score += log((double)least[0] / most[0]);
        }
    }
    states after = load(s->backward, first + count - 1);
    return score + log((double)total(times(with, after))[0] / total(times(without, after))[0]);
}

int ms_bayes_score(const ms_bayes_tile *tile, const ms_bayes_model *model, const ms_bayes_site *sites,
                   const uint32_t *rows, const float *forward, const float *backward, float *scores) {
    if (!holds_its_places(tile)) return MS_BAD_ARGUMENT;
    scorer s = {tile, *model, sites, rows, forward, backward, {{1, 1, 1, 1}}, {{0}}};
    for (int quality = 1; quality < QUALITIES; quality++) {
        double error = fmin(ms_bayes_error(quality), 0.75);
        lanes misread = (lanes){0} + (float)(error / 3 / (1 - error));
        s.offset[2 * quality] = s.offset[0];
        s.slope[2 * quality] = misread - 1;
        s.offset[2 * quality + 1] = misread;
        s.slope[2 * quality + 1] = 1 - misread;
    }
    const uint8_t *calls = tile->calls;
    for (int64_t i = 0; i < tile->place_count; calls += tile->places[i++].site_count) {
        const ms_bayes_place *place = tile->places + i;
        int64_t first = place->first_site - tile->first_site;
        int matters = place->site_count && place->places > 1;
        scores[i] = matters ? (float)methylation_score(&s, first, place->site_count, calls, tile->voting[i]) : 0;
    }
    return MS_OK;
}
