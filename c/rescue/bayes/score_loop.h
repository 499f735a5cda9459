/* The likelihood of a read's methylation calls: the chain's likelihood with the read, over that without it.
 * For one LANES and TARGET. The order of the sums does not depend on them, so every processor rounds alike. */
#include <math.h>
#include <string.h>

#include "rescue/bayes/score.h"

#define INLINE static inline __attribute__((always_inline)) TARGET
#define PARTS (MS_BAYES_STATES / LANES)
#define EACH_PART for (int p = 0; p < PARTS; p++)
/* A site shrinks a message by at most about 1e-8, so the product of two messages stays within the range of a float. */
#define RESCALE_BELOW 0x1p-20f
#define RESCALE 0x1p40f
#define LOG_OF_RESCALE 27.725887222397812

typedef float lanes __attribute__((vector_size(LANES * sizeof(float))));

typedef struct {
    lanes part[PARTS];
} states;

INLINE states load(const float *values) {
    states a;
    EACH_PART memcpy(&a.part[p], values + LANES * p, sizeof(lanes));
    return a;
}

INLINE void store(float *values, states a) { EACH_PART memcpy(values + LANES * p, &a.part[p], sizeof(lanes)); }

INLINE states times(states a, states b) {
    EACH_PART a.part[p] *= b.part[p];
    return a;
}

INLINE states plus(states a, states b) {
    EACH_PART a.part[p] += b.part[p];
    return a;
}

INLINE states scaled(states a, lanes factor) {
    EACH_PART a.part[p] *= factor;
    return a;
}

/* The sum, in every lane. */
INLINE lanes total(states a) {
#if LANES == 8
    lanes v = a.part[0];
    v += (lanes){v[4], v[5], v[6], v[7], v[0], v[1], v[2], v[3]};
    v += (lanes){v[2], v[3], v[0], v[1], v[6], v[7], v[4], v[5]};
    return v + (lanes){v[1], v[0], v[3], v[2], v[5], v[4], v[7], v[6]};
#else
    lanes v = a.part[0] + a.part[1];
    v += (lanes){v[2], v[3], v[0], v[1]};
    return v + (lanes){v[1], v[0], v[3], v[2]};
#endif
}

/* Keep a message and a sum of it in range. A power of two scales them exactly. */
INLINE void rescale(states *a, lanes *sum, int32_t *rescalings) {
    while (__builtin_expect((*sum)[0] < RESCALE_BELOW, 0) && (*sum)[0] > 0) {
        *a = scaled(*a, (lanes){0} + RESCALE);
        *sum *= RESCALE;
        ++*rescalings;
    }
}

/* One site on. The weights go in first, so that little waits for the sum. */
INLINE states advanced(const ms_bayes_model *model, states a, const ms_bayes_by_gap *gap, states weights,
                       int32_t *rescalings) {
    lanes leaving = total(times(a, load(gap->leave)));
    rescale(&a, &leaving, rescalings);
    states drawn_anew = scaled(times(load(model->jump), weights), leaving);
    return plus(times(a, times(load(gap->stay), weights)), drawn_anew);
}

/* From behind a site to behind the one before. */
INLINE states retreated(const ms_bayes_model *model, states b, ms_site site) {
    const ms_bayes_by_gap *gap = &model->by_gap[site.gap];
    states emission = load(model->by_row[site.row].emission);
    lanes arriving = total(times(b, times(load(model->jump), emission)));
    rescale(&b, &arriving, &(int32_t){0});
    return plus(times(b, times(load(gap->stay), emission)), scaled(load(gap->leave), arriving));
}

/* The two directions run in one loop, since each alone would wait on its own last step. */
static TARGET void send_messages(const ms_bayes_messages *given, int32_t site_count) {
    const ms_bayes_messages m = *given;
    states a = load(m.model.jump), b;
    EACH_PART b.part[p] = (lanes){0} + 1;
    int32_t rescalings = m.rescalings[0] = 0;
    store(m.forward[0], a);
    for (int32_t ahead = 0, back = site_count - 1; back >= 0; ahead++, back--) {
        ms_site site = m.sites[ahead];
        a = advanced(&m.model, a, &m.model.by_gap[site.gap], load(m.model.by_row[site.row].emission), &rescalings);
        store(m.forward[ahead + 1], a);
        m.rescalings[ahead + 1] = rescalings;
        store(m.backward[back], b);
        b = retreated(&m.model, b, m.sites[back]);
    }
    for (int32_t site = 0; site < site_count; site++) {
        b = load(m.backward[site]);
        store(m.backward[site], scaled(b, 1 / total(times(load(m.forward[site + 1]), b))));
    }
}

/* A run so far: the chain's forward message with the calls, and that of a place with no reads. */
typedef struct {
    states here, anywhere, patterns, types;
    int32_t rescalings_here, rescalings_anywhere;
} progress;

INLINE progress started(const ms_bayes_messages *m, const ms_site_run *run) {
    states anywhere = scaled(load(m->model.shares), (lanes){0} + RESCALE);
    states here = load(m->forward[run->first_site]), none = {{{0}}};
    return (progress){here, anywhere, none, none, m->rescalings[run->first_site], 1};
}

INLINE states posterior(const ms_bayes_messages *m, int64_t site) {
    return times(load(m->forward[site + 1]), load(m->backward[site]));
}

INLINE void take_call(const ms_bayes_messages *m, const ms_site_run *run, int64_t k, progress *so_far) {
    const ms_bayes_model *model = &m->model;
    ms_site site = m->sites[run->first_site + k];
    const ms_bayes_by_row *row = &model->by_row[site.row];
    const ms_bayes_by_gap *gap = &model->by_gap[site.gap];
    const ms_bayes_by_call *call = &model->by_call[site.context * MS_BAYES_CALLS + run->calls[k]];
    states weights = times(plus(times(load(row->level), load(call->slope)), load(call->offset)), load(row->emission));
    so_far->here = advanced(model, so_far->here, gap, weights, &so_far->rescalings_here);
    so_far->anywhere = advanced(model, so_far->anywhere, gap, load(call->unseen), &so_far->rescalings_anywhere);
    so_far->patterns = plus(so_far->patterns, load(call->pattern));
    so_far->types = plus(so_far->types, posterior(m, run->first_site + k));
}

INLINE void finish(const ms_bayes_messages *m, const ms_site_run *run, int32_t taken, progress so_far) {
    for (; taken < run->site_count; taken++) take_call(m, run, taken, &so_far);
    float *logs = run->place->log_likelihoods;
    int32_t end = run->first_site + run->site_count;
    if (run->site_count) {
        lanes sum = total(so_far.here);
        double ratio = (double)sum[0] * total(times(scaled(so_far.here, 1 / sum), load(m->backward[end - 1])))[0];
        int32_t rescalings = so_far.rescalings_here - m->rescalings[end];
        logs[MS_BAYES_LIKE_PLACE] = (float)(log(ratio) - LOG_OF_RESCALE * rescalings);
        store(run->place->types, scaled(so_far.types, (lanes){0} + 1 / (float)run->site_count));
    } else {
        store(run->place->types, posterior(m, end));
    }
    logs[MS_BAYES_LIKE_GENOME] = (float)(log(total(so_far.anywhere)[0]) - LOG_OF_RESCALE * so_far.rescalings_anywhere);
    store(logs + MS_BAYES_LIKE_PATTERNS, so_far.patterns);
}

static TARGET void score_runs(const ms_bayes_messages *given, const ms_site_run *one, const ms_site_run *other) {
    const ms_bayes_messages m = *given;
    progress of_one = started(&m, one), of_other = started(&m, other);
    int32_t both = (int32_t)ms_min64(one->site_count, other->site_count);
    for (int64_t k = 0; k < both; k++) {
        take_call(&m, one, k, &of_one);
        take_call(&m, other, k, &of_other);
    }
    finish(&m, one, both, of_one);
    finish(&m, other, both, of_other);
}
