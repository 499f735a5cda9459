/* The likelihood of a read's methylation calls: the chain's likelihood with the read, over that without it. */
#include <math.h>
#include <string.h>

#include "rescue/bayes/bayes.h"
#include "rescue/bayes/base.h"

#define DEPTHS (MS_BAYES_MAX_DEPTH + 1)
#define CALLS 128 /* 64 qualities, methylated or not */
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

static inline states plus(states a, states b) { return (states){a.low + b.low, a.high + b.high}; }

static inline uint32_t row_of(ms_bayes_site site) {
    int methylated = site.methylated, depth = methylated + site.unmethylated;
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

int ms_bayes_steps(const ms_bayes_site *sites, int64_t count, uint32_t *rows, uint32_t *gaps) {
    for (int64_t i = 0; i < count; i++) {
        if (sites[i].context > MS_BAYES_CHH || sites[i].gap > MS_BAYES_RESTART) return MS_BAD_ARGUMENT;
        rows[i] = row_of(sites[i]);
        gaps[i] = sites[i].gap;
    }
    return MS_OK;
}

typedef struct {
    ms_bayes_tile tile;
    ms_bayes_model model;
    /* A call's likelihood is its offset plus its slope times the site's level. */
    lanes offset[CALLS], slope[CALLS];
    states pattern_score[MS_BAYES_CHH + 1][CALLS];
} scorer;

static inline states call_likelihood(const scorer *s, uint8_t call, states level) {
    return plus(scaled(level, s->slope[call]), (states){s->offset[call], s->offset[call]});
}

/* Keep a message within the range of a float, and return the log of what it was divided by. */
static inline double rescale(states *message) {
    lanes sum = total(*message);
    if (sum[0] >= RESCALE_BELOW) return 0;
    *message = scaled(*message, 1 / sum);
    return log(sum[0]);
}

static ms_bayes_likelihoods score_place(const scorer *s, int64_t first, int count, const uint8_t *calls) {
    states jump = load(s->model.jump, 0), without = first ? load(s->tile.forward, first - 1) : jump, with = without;
    states anywhere = load(s->model.shares, 0), patterns = {{0}, {0}};
    double like_place = 0, like_genome = 0;
    for (int k = 0; k < count; k++) {
        ms_bayes_site site = s->tile.sites[first + k];
        uint32_t row = s->tile.rows[first + k], row_without_reads = site.context * DEPTHS * DEPTHS;
        uint8_t call = calls[k] % CALLS;
        states stay = load(s->model.stay, site.gap), emission = load(s->model.emission, row);
        without = advanced(without, stay, jump, emission);
        with = advanced(with, stay, jump, times(emission, call_likelihood(s, call, load(s->model.level, row))));
        anywhere = advanced(anywhere, stay, jump, call_likelihood(s, call, load(s->model.level, row_without_reads)));
        patterns = plus(patterns, s->pattern_score[site.context][call]);
        like_place += rescale(&with) - rescale(&without);
        like_genome += rescale(&anywhere);
    }
    if (count) {
        states after = load(s->tile.backward, first + count - 1);
        like_place += log((double)total(times(with, after))[0] / total(times(without, after))[0]);
    }
    ms_bayes_likelihoods found = {(float)like_place, (float)(like_genome + log(total(anywhere)[0])), {0}};
    memcpy(found.like_pattern, &patterns, sizeof found.like_pattern);
    return found;
}

static void fill_call_tables(scorer *s) {
    s->offset[0] = (lanes){1, 1, 1, 1};
    for (int call = 2; call < CALLS; call++) {
        double error = fmin(ms_bayes_error(call >> 1), 0.75);
        lanes misread = (lanes){0} + (float)(error / 3 / (1 - error));
        s->offset[call] = call & 1 ? misread : s->offset[0];
        s->slope[call] = call & 1 ? 1 - misread : misread - 1;
        for (int context = 0; context <= MS_BAYES_CHH; context++) {
            states likelihood = call_likelihood(s, (uint8_t)call, load(s->model.pattern, context));
            for (int lane = 0; lane < 4; lane++) {
                s->pattern_score[context][call].low[lane] = logf(likelihood.low[lane]);
                s->pattern_score[context][call].high[lane] = logf(likelihood.high[lane]);
            }
        }
    }
}

int ms_bayes_score(const ms_bayes_tile *tile, const ms_bayes_model *model, ms_bayes_likelihoods *likelihoods) {
    if (!holds_its_places(tile)) return MS_BAD_ARGUMENT;
    scorer s = {.tile = *tile, .model = *model};
    fill_call_tables(&s);
    const uint8_t *calls = tile->calls;
    for (int64_t i = 0; i < tile->place_count; calls += tile->places[i++].site_count) {
        const ms_bayes_place *place = tile->places + i;
        likelihoods[i] = score_place(&s, place->first_site - tile->first_site, place->site_count, calls);
    }
    return MS_OK;
}
