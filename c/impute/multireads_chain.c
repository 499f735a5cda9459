/* The chain over windows: its emissions and its posterior. */
#include <string.h>

#include "impute/multireads_units.h"

enum { QUADS = TYPES / 4 };
#define EACH_QUAD for (int i = 0; i < QUADS; i++)

typedef quad by_type[QUADS];

#define LEAST_LOG_EMISSION -30.0f /* keeps products of messages clear of denormal numbers, which are slow */

typedef struct {
    by_type own, family[SHARES];
} group_sums;

static inline void add_window(const ms_sites *sites, int64_t row, int64_t end, const by_type *own,
                              const by_type *family, group_sums sums[2]) {
    while (row < end) {
        unit u = unit_at(sites, row, end);
        group_sums *group = &sums[u.class != MS_CG];
        /* A site without multireads may lie beside the repeat, so its unique reads do not speak for the copy. */
        int own_row = u.class * COUNTS + (u.family ? u.own : 0), family_row = u.class * COUNTS + u.family;
        EACH_QUAD group->own[i] += own[own_row][i];
        for (int share = 0; share < SHARES; share++)
            EACH_QUAD group->family[share][i] += family[family_row * SHARES + share][i];
        row += u.rows;
    }
}

static inline void lower_to_zero(float *logs) {
    float greatest[TYPES], most = logs[0];
    memcpy(greatest, logs, sizeof greatest);
    for (const float *row = logs + TYPES; row < logs + STATES; row += TYPES)
        for (int type = 0; type < TYPES; type++)
            greatest[type] = row[type] > greatest[type] ? row[type] : greatest[type];
    for (int type = 0; type < TYPES; type++) most = greatest[type] > most ? greatest[type] : most;
    for (int state = 0; state < STATES; state++) {
        float lowered = logs[state] - most;
        logs[state] = lowered > LEAST_LOG_EMISSION ? lowered : LEAST_LOG_EMISSION;
    }
}

int ms_family_log_emissions(const ms_family_windows *windows, const float *own, const float *family, int silent_type,
                            float *logs) {
    if (!are_valid(windows) || silent_type < 0 || silent_type >= TYPES) return MS_BAD_ARGUMENT;
    const ms_sites sites = *windows->sites;
    for (int64_t w = 0; w < windows->count; w++, logs += STATES) {
        group_sums sums[2] = {0};
        add_window(&sites, windows->starts[w], windows->ends[w], (const by_type *)own, (const by_type *)family, sums);
        by_type by_case[2][CASES];
        for (int group = 0; group < 2; group++) {
            const group_sums *s = &sums[group];
            float silent = s->own[silent_type / 4][silent_type % 4];
            for (int share = 0; share < SHARES; share++) {
                EACH_QUAD by_case[group][share][i] = s->family[share][i] + silent;
                EACH_QUAD by_case[group][SHARES + share][i] = s->family[share][i] + s->own[i];
            }
        }
        for (int r = 0; r < RELATIONS; r++)
            EACH_QUAD((by_type *)logs)[r][i] = by_case[0][case_of(r, 0)][i] + by_case[1][case_of(r, 1)][i];
        lower_to_zero(logs);
    }
    return MS_OK;
}

void ms_family_blur(float *emissions, int64_t windows) {
    /* The chance of each neighbour. A family that is all of one kind has no such noise to speak of. */
    static const float strays[SHARES] = {0.02f, 0.2f, 0.2f, 0.2f, 0.02f};
    for (int64_t half = 0; half < 2 * windows; half++) {
        by_type *shares = (by_type *)emissions + half / 2 * RELATIONS + half % 2 * SHARES, sharp[SHARES];
        memcpy(sharp, shares, sizeof sharp);
        for (int share = 0; share < SHARES; share++) {
            const quad *below = sharp[share - (share > 0)], *above = sharp[share + (share + 1 < SHARES)];
            float stray = strays[share];
            EACH_QUAD shares[share][i] = (1 - 2 * stray) * sharp[share][i] + stray * (below[i] + above[i]);
        }
    }
}

/* Among `count` relations, one lasts or is drawn anew by `chances`. */
static inline void redraw_relation(by_type *message, int count, const float *chances, float lasts, bool backward) {
    by_type any = {0};
    for (int r = 0; r < count; r++) EACH_QUAD any[i] += message[r][i] * (backward ? chances[r] : 1);
    for (int r = 0; r < count; r++)
        EACH_QUAD message[r][i] = lasts * message[r][i] + (1 - lasts) * (backward ? 1 : chances[r]) * any[i];
}

static inline void redraw_type(by_type *message, const quad *chances, float lasts, bool backward) {
    const quad ones = {1, 1, 1, 1};
    for (int r = 0; r < RELATIONS; r++) {
        quad any = {0};
        EACH_QUAD any += message[r][i] * (backward ? chances[i] : ones);
        EACH_QUAD message[r][i] = lasts * message[r][i] + (1 - lasts) * sum_of(any) * (backward ? ones : chances[i]);
    }
}

/* The other copies change, and this one does not. Any share that allows for it is as likely as another. */
static inline void redraw_share(by_type *message, float lasts, bool backward) {
    static const float chances[SHARES + 1] = {0, 0.25f, 0.25f, 0.25f, 0.25f, 0};
    redraw_relation(message, SHARES, chances + 1, lasts, backward);
    redraw_relation(message + SHARES, SHARES, chances, lasts, backward);
}

/* Carry a message into window w, or back out of it. */
static inline __attribute__((always_inline)) void cross(const ms_family_chain *chain, int64_t w, bool backward,
                                                        by_type *message) {
    redraw_type(message, (const quad *)chain->types, chain->type_lasts[w], backward);
    if (!backward) redraw_share(message, chain->share_lasts[w], backward);
    redraw_relation(message, RELATIONS, chain->relations + w * RELATIONS, chain->relation_lasts[w], backward);
    if (backward) redraw_share(message, chain->share_lasts[w], backward);
}

/* Multiply, and scale the product to a sum of 1. Returns the sum that it had. */
static inline float multiply(quad *restrict message, const quad *restrict factors) {
    by_type sums = {0};
    for (int at = 0; at < STATES / 4; at += QUADS) EACH_QUAD sums[i] += message[at + i] *= factors[at + i];
    float sum = sum_of(sums[0] + sums[1]);
    for (int at = 0; at < STATES / 4; at++) message[at] *= 1 / sum;
    return sum;
}

void ms_family_decode(const ms_family_chain *chain, float *posterior, float *scales) {
    quad message[STATES / 4];
    for (int at = 0; at < STATES / 4; at++) message[at] = (quad){0} + 1.0f / STATES;
    for (int64_t w = 0; w < chain->count; w++) {
        cross(chain, w, false, (by_type *)message);
        scales[w] = multiply(message, (const quad *)(chain->emissions + w * STATES));
        if (posterior) memcpy(posterior + w * STATES, message, sizeof message);
    }
    for (int at = 0; at < STATES / 4; at++) message[at] = (quad){0} + 1;
    for (int64_t w = chain->count - 1; posterior && w >= 0; w--) {
        multiply((quad *)(posterior + w * STATES), message);
        multiply(message, (const quad *)(chain->emissions + w * STATES));
        cross(chain, w, true, (by_type *)message);
    }
}
