/* The posterior of the chain over windows. */
#include <string.h>

#include "dispatch.h"
#include "impute/multireads_units.h"

enum { QUADS = PAIRS / 4, MOVES = MS_FAMILY_MOVES };
#define EACH_QUAD _Pragma("GCC unroll 3") for (int i = 0; i < QUADS; i++)
#define EACH_RELATION _Pragma("GCC unroll 12") for (int r = 0; r < RELATIONS; r++)

typedef quad by_pair[QUADS];

enum { MOSTLY_LOW, HALF_HIGH, MOSTLY_HIGH, ALIKE, MAJORITIES, KINDS_OF_COPY = 2 * MAJORITIES };

static inline int copy_of(int relation) {
    static const int majorities[SHARES + 1] = {MOSTLY_LOW, MOSTLY_LOW, HALF_HIGH, MOSTLY_HIGH, MOSTLY_HIGH, ALIKE};
    return MAJORITIES * is_high(relation) + majorities[relation % (SHARES + 1)];
}

/* The chance that a move draws a relation, if it may. */
typedef struct {
    float among_all[RELATIONS], in_family[RELATIONS], in_copy[RELATIONS];
} draws;

static draws draws_of(const float *chances) {
    draws found;
    float any = 0, of_family[FAMILIES] = {0}, of_copy[KINDS_OF_COPY] = {0};
    for (int r = 0; r < RELATIONS; r++) {
        any += chances[r];
        of_family[family_of(r)] += chances[r];
        of_copy[copy_of(r)] += chances[r];
    }
    for (int r = 0; r < RELATIONS; r++) {
        found.among_all[r] = chances[r] / any;
        found.in_family[r] = chances[r] / of_family[family_of(r)];
        found.in_copy[r] = chances[r] / of_copy[copy_of(r)];
    }
    return found;
}

/* The chances on the way into a window. */
typedef struct {
    float keep_relation, keep_nothing, keep_family, keep_copy, keep_pair;
    const draws *draw;
    const quad *pairs;
} step;

static inline step step_into(const ms_family_chain *chain, const draws *by_size, int64_t w) {
    const float *moves = chain->moves + w * MOVES;
    return (step){moves[MS_KEEP_RELATION], moves[MS_KEEP_NOTHING], moves[MS_KEEP_FAMILY], moves[MS_KEEP_COPY],
                  chain->pair_lasts[w],    &by_size[chain->sizes[w]], (const quad *)chain->pairs};
}

static inline float sum_over_pairs(const quad *values) { return sum_of(values[0] + values[1] + values[2]); }

static inline void step_forward(step s, const by_pair *restrict before, const by_pair *restrict emissions,
                                by_pair *restrict after) {
    by_pair of_pair = {0}, moved[RELATIONS];
    EACH_RELATION EACH_QUAD of_pair[i] += before[r][i];
    /* Each message is scaled by the sum of the one before, which spares a pass. */
    float scale = 1 / sum_over_pairs(of_pair), stays = s.keep_relation * scale;
    if (s.keep_family + s.keep_copy > 0) { /* only in tandem arrays and near edges */
        by_pair of_family[FAMILIES] = {0}, of_copy[KINDS_OF_COPY] = {0};
        EACH_RELATION EACH_QUAD of_family[family_of(r)][i] += before[r][i];
        EACH_RELATION EACH_QUAD of_copy[copy_of(r)][i] += before[r][i];
        EACH_RELATION EACH_QUAD moved[r][i] =
            stays * before[r][i] + s.keep_family * scale * s.draw->in_family[r] * of_family[family_of(r)][i] +
            s.keep_copy * scale * s.draw->in_copy[r] * of_copy[copy_of(r)][i];
        before = (const by_pair *)moved;
        stays = 1;
    }
    by_pair drawn, new_pair;
    EACH_QUAD {
        quad redrawn = (1 - s.keep_pair) * s.pairs[i];
        drawn[i] = s.keep_nothing * (s.keep_pair * scale * of_pair[i] + redrawn);
        new_pair[i] = stays * redrawn;
    }
    stays *= s.keep_pair;
    EACH_RELATION {
        float any_pair = sum_over_pairs(before[r]);
        EACH_QUAD after[r][i] =
            emissions[r][i] * (stays * before[r][i] + any_pair * new_pair[i] + s.draw->among_all[r] * drawn[i]);
    }
}

/* Take a window's emissions into its backward message, and undo the draw of its pair. */
static inline void pair_backward(step s, const by_pair *restrict emissions, float scale, by_pair *restrict message) {
    EACH_RELATION {
        by_pair emitted, drawn;
        EACH_QUAD emitted[i] = scale * message[r][i] * emissions[r][i];
        EACH_QUAD drawn[i] = emitted[i] * s.pairs[i];
        float any_pair = (1 - s.keep_pair) * sum_over_pairs(drawn);
        EACH_QUAD message[r][i] = s.keep_pair * emitted[i] + any_pair;
    }
}

/* Undo the move. Returns the sum of the new message. */
static inline float move_backward(step s, by_pair *message) {
    by_pair drawn = {0}, sums = {0};
    EACH_RELATION EACH_QUAD drawn[i] += s.draw->among_all[r] * message[r][i];
    EACH_QUAD drawn[i] *= s.keep_nothing;
    if (s.keep_family + s.keep_copy > 0) {
        by_pair of_family[FAMILIES] = {0}, of_copy[KINDS_OF_COPY] = {0};
        EACH_RELATION EACH_QUAD of_family[family_of(r)][i] += s.keep_family * s.draw->in_family[r] * message[r][i];
        EACH_RELATION EACH_QUAD of_copy[copy_of(r)][i] += s.keep_copy * s.draw->in_copy[r] * message[r][i];
        EACH_RELATION EACH_QUAD sums[i] += message[r][i] =
            s.keep_relation * message[r][i] + drawn[i] + of_family[family_of(r)][i] + of_copy[copy_of(r)][i];
    } else {
        EACH_RELATION EACH_QUAD sums[i] += message[r][i] = s.keep_relation * message[r][i] + drawn[i];
    }
    return sum_over_pairs(sums);
}

/* Multiply, and scale the product to a sum of 1. */
static inline void multiply(by_pair *restrict message, const by_pair *restrict factors) {
    by_pair sums = {0};
    EACH_RELATION EACH_QUAD sums[i] += message[r][i] *= factors[r][i];
    float scale = 1 / sum_over_pairs(sums);
    EACH_RELATION EACH_QUAD message[r][i] *= scale;
}

/* The chance of the reads with these moves, from the messages on either side of them. */
static float chance_through(step s, const by_pair *forward, const by_pair *backward) {
    by_pair message[RELATIONS], sums = {0};
    memcpy(message, backward, sizeof message);
    move_backward(s, message);
    EACH_RELATION EACH_QUAD sums[i] += forward[r][i] * message[r][i];
    return sum_over_pairs(sums);
}

static float chance_of_change(step s, const by_pair *forward, const by_pair *backward) {
    step change = {.keep_nothing = s.keep_nothing, .draw = s.draw};
    return chance_through(change, forward, backward) / chance_through(s, forward, backward);
}

static int decode(const ms_family_chain *chain, float *posterior, float *changed) {
    if (!are_sizes(chain->sizes, chain->count)) return MS_BAD_ARGUMENT;
    draws by_size[MS_FAMILY_SIZES];
    for (int size = 0; size < MS_FAMILY_SIZES; size++) by_size[size] = draws_of(chain->relations + size * RELATIONS);
    by_pair even[RELATIONS], backward[RELATIONS];
    EACH_RELATION EACH_QUAD even[r][i] = backward[r][i] = (quad){0} + 1.0f / STATES;

    for (int64_t w = 0; w < chain->count; w++) {
        const float *before = w ? posterior + (w - 1) * STATES : (const float *)even;
        step_forward(step_into(chain, by_size, w), (const by_pair *)before,
                     (const by_pair *)(chain->emissions + w * STATES), (by_pair *)(posterior + w * STATES));
    }
    float sum = 1;
    for (int64_t w = chain->count - 1; w >= 0; w--) {
        const float *before = w ? posterior + (w - 1) * STATES : (const float *)even;
        step s = step_into(chain, by_size, w);
        multiply((by_pair *)(posterior + w * STATES), (const by_pair *)backward);
        pair_backward(s, (const by_pair *)(chain->emissions + w * STATES), 1 / sum, backward);
        if (changed) changed[w] = chance_of_change(s, (const by_pair *)before, (const by_pair *)backward);
        sum = move_backward(s, backward);
    }
    return MS_OK;
}

MS_DISPATCHED(int, ms_family_decode, decode, (const ms_family_chain *chain, float *posterior, float *changed),
              (chain, posterior, changed))
