/* From the posterior of a window to that of each of its sites. */
#include <string.h>

#include "dispatch.h"
#include "impute/multireads_units.h"

enum { QUADS = MS_FAMILY_LEVELS / 4, MEANS = MS_FAMILY_MEANS, OUTCOMES = 3, SHALLOW = MS_FAMILY_SHALLOW_COUNTS };
#define EACH_QUAD _Pragma("GCC unroll 3") for (int i = 0; i < QUADS; i++)
#define EACH_MEAN for (int mean = 0; mean < MEANS; mean++)

typedef quad by_level[QUADS];
typedef by_level site_chances[MEANS];

#define LEAST_POSTERIOR 0.0005f /* a state with less is not worth its time */
#define MOST_RIVAL_READS 12     /* more multireads than this say little more of one copy */

/* What a window's posterior says of any site in it. A context's prior is made when it is first needed. */
typedef struct {
    const site_chances *joint; /* [context][state] */
    int count, states[STATES];
    float chances[STATES];
    bool has[CONTEXTS];
    site_chances priors[CONTEXTS];
} window_prior;

/* Up to 64 bytes that are 0 or 1, in whole words. */
static inline uint64_t as_bits(const uint8_t *flags, int count) {
    uint64_t bits = 0, word;
    for (int first = 0; first < count; first += 8) {
        memcpy(&word, flags + first, sizeof word);
        bits |= word * 0x0102040810204080u >> 56 << first;
    }
    return bits;
}

static inline void start_window(window_prior *window, const float *joint, int size, const float *posterior) {
    window->joint = (const site_chances *)joint + size * CONTEXTS * STATES;
    uint8_t is_likely[STATES];
    for (int state = 0; state < STATES; state++) is_likely[state] = posterior[state] >= LEAST_POSTERIOR;
    int count = 0;
    for (int first = 0; first < STATES; first += STATES / 3)
        for (uint64_t bits = as_bits(is_likely + first, STATES / 3); bits; bits &= bits - 1) {
            int state = first + __builtin_ctzll(bits);
            window->states[count] = state;
            window->chances[count++] = posterior[state];
        }
    window->count = count;
    memset(window->has, 0, sizeof window->has);
}

static inline const by_level *prior_in(window_prior *window, int context) {
    enum { AT_ONCE = 12 }; /* quads: as many sums as the registers hold */
    quad *prior = (quad *)window->priors[context];
    for (int at = 0; !window->has[context] && at < MEANS * QUADS; at += AT_ONCE) {
        quad sums[AT_ONCE] = {0};
        for (int k = 0; k < window->count; k++) {
            const quad *joint = (const quad *)window->joint[context * STATES + window->states[k]] + at;
#pragma GCC unroll 12
            for (int i = 0; i < AT_ONCE; i++) sums[i] += window->chances[k] * joint[i];
        }
        memcpy(prior + at, sums, sizeof sums);
    }
    window->has[context] = true;
    return (const by_level *)prior;
}

static inline float dot(const quad *a, const quad *b) {
    quad sums = {0};
    EACH_QUAD sums += a[i] * b[i];
    return sum_of(sums);
}

/* Write the chances of a site's level together with its multireads. */
static inline void weigh_levels(const ms_family_site_model *model, const by_level *prior, unit u, quad *levels) {
    const float *family = model->family + u.family * MEANS;
    by_level sums = {0};
#pragma GCC unroll 4
    EACH_MEAN EACH_QUAD sums[i] += family[mean] * prior[mean][i];
    EACH_QUAD levels[i] = sums[i];
}

/* `evidence` is the sum over the sites of a context of their likelihoods, each over the chance of its reads. */
static inline void add_to_states(const window_prior *window, int context, const by_level *evidence, by_level *seen) {
    for (int k = 0; k < window->count; k++) {
        int at = context * STATES + window->states[k];
        by_level sums = {0};
        EACH_MEAN EACH_QUAD sums[i] += window->joint[at][mean][i] * evidence[mean][i];
        EACH_QUAD seen[at][i] += window->chances[k] * sums[i];
    }
}

int ms_family_count(const ms_family_windows *windows, const ms_family_reading *reading,
                    const ms_family_site_model *model, const float *posterior, float *seen) {
    if (!are_valid(windows, reading)) return MS_BAD_ARGUMENT;
    const ms_sites sites = *windows->sites;
    window_prior window;
    for (int64_t w = 0; w < windows->count; w++) {
        start_window(&window, model->joint, windows->sizes[w], posterior + w * STATES);
        site_chances evidence[CONTEXTS] = {0};
        for (int64_t row = windows->starts[w], end = windows->ends[w]; row < end;) {
            unit u = unit_at(&sites, reading, row, end);
            row += u.rows;
            if (!u.own && !u.family) continue;
            by_level levels;
            weigh_levels(model, prior_in(&window, u.context), u, levels);
            const float *family = model->family + u.family * MEANS;
            const quad *own = (const quad *)model->own + u.own * QUADS;
            float scale = 1 / dot(levels, own);
            EACH_MEAN EACH_QUAD evidence[u.context][mean][i] += scale * family[mean] * own[i];
        }
        for (int context = 0; context < CONTEXTS; context++)
            if (window.has[context])
                add_to_states(&window, context, (const by_level *)evidence[context], (by_level *)seen);
    }
    return MS_OK;
}

/* The same as weigh_levels from by_state[state], with no need of a prior. */
static inline void mix_states(const window_prior *window, const by_level *by_state, quad *levels) {
    by_level sums = {0};
    for (int k = 0; k < window->count; k++) EACH_QUAD sums[i] += window->chances[k] * by_state[window->states[k]][i];
    EACH_QUAD levels[i] = sums[i];
}

/* The outcomes of a site, from the chances of its level with its multireads and the likelihood of its unique reads. */
static inline quad call_of(const quad *levels, const quad *own, const by_level *meanings) {
    by_level weighed;
    EACH_QUAD weighed[i] = levels[i] * own[i];
    quad call = {dot(weighed, meanings[0]), dot(weighed, meanings[1]), dot(weighed, meanings[2]), dot(levels, own)};
    return call / call[OUTCOMES];
}

/* The part of the unique reads' call in the result. Their model has finer levels, and knows more of artefacts. */
static inline float unique_weight(const ms_sites *sites, int64_t row, unit u, float least) {
    if (!u.own) return least;
    float unique = (float)sum_over(sites->total, row, u.rows), multi = (float)sum_over(sites->multi_total, row, u.rows);
    float share = unique / (unique + (multi < MOST_RIVAL_READS ? multi : MOST_RIVAL_READS));
    return least + share * share * (1 - least);
}

/* Rounding could take it past 1. */
static inline float mixed(float from, float to, float weight) {
    float between = from + weight * (to - from);
    return between < 1 ? between : 1;
}

static inline void blend_call(const ms_sites *sites, int64_t row, quad call, float unique) {
    sites->level[row] = mixed(call[0], sites->level[row], unique);
    float meth = sites->posterior_meth[row] = mixed(call[1], sites->posterior_meth[row], unique);
    float unmeth = sites->posterior_unmeth[row] = mixed(call[2], sites->posterior_unmeth[row], unique);
    float larger = most(meth, unmeth), between = 1 - meth - unmeth; /* next to 0, unless there are three statuses */
    sites->posterior_max[row] = most(larger, between);
    sites->status[row] = between > larger ? MS_INTERMEDIATE : meth > unmeth ? MS_METHYLATED : MS_UNMETHYLATED;
}

static int call_windows(const ms_family_windows *windows, const ms_family_reading *reading,
                        const ms_family_site_model *model, const float *posterior, const float *shallow,
                        const float *outcomes, const float *least_unique) {
    if (!are_valid(windows, reading) || !windows->sites->level) return MS_BAD_ARGUMENT;
    const ms_sites sites = *windows->sites;
    window_prior window;
    for (int64_t w = 0; w < windows->count; w++) {
        start_window(&window, model->joint, windows->sizes[w], posterior + w * STATES);
        const by_level *by_state = (const by_level *)shallow + windows->sizes[w] * CONTEXTS * SHALLOW * STATES;
        /* Many sites of a window have the same context and multireads. */
        bool is_known[CONTEXTS * SHALLOW] = {0};
        by_level known[CONTEXTS * SHALLOW], deep;
        for (int64_t row = windows->starts[w], end = windows->ends[w]; row < end;) {
            unit u = unit_at(&sites, reading, row, end);
            if (u.own && !u.family) {
                row += u.rows;
                continue;
            }
            quad *levels = deep;
            if (u.family < SHALLOW) {
                int kind = u.context * SHALLOW + u.family;
                levels = known[kind];
                if (!is_known[kind]) mix_states(&window, by_state + kind * STATES, levels);
                is_known[kind] = true;
            } else {
                weigh_levels(model, prior_in(&window, u.context), u, levels);
            }
            const quad *own = (const quad *)model->own + u.own * QUADS;
            quad call = call_of(levels, own, (const by_level *)outcomes + u.context * OUTCOMES);
            float unique = unique_weight(&sites, row, u, least_unique[w]);
            for (; u.rows--; row++) blend_call(&sites, row, call, unique);
        }
    }
    return MS_OK;
}

MS_DISPATCHED(int, ms_family_call, call_windows,
              (const ms_family_windows *windows, const ms_family_reading *reading, const ms_family_site_model *model,
               const float *posterior, const float *shallow, const float *outcomes, const float *least_unique),
              (windows, reading, model, posterior, shallow, outcomes, least_unique))
