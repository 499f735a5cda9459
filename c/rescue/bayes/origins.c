/* Whether a read is from one of its places at all. */
#include "dispatch.h"
#include "logarithms.h"
#include "rescue/bayes/bayes.h"
#include "rescue/bayes/half.h"

#define NEGLIGIBLE (-60.0f) /* a log likelihood against the read's best one */
enum { UNLISTED = 2 * MS_BAYES_PATTERNS };
_Static_assert(MS_BAYES_ORIGINS == 1 + UNLISTED, "an unlisted copy has a pattern, and has diverged or not");

static float likelihood_of(float log) { return ms_single_exp(log > NEGLIGIBLE ? log : NEGLIGIBLE); }

/* What the place's score gains under each unlisted origin. */
static void list_gains(const ms_bayes_scored *place, float *gains) {
    float diverged = ms_from_half(place->diverged);
    for (int i = 0; i < MS_BAYES_PATTERNS; i++) gains[i] = ms_from_half(place->patterns[i]);
    for (int i = 0; i < MS_BAYES_PATTERNS; i++) gains[MS_BAYES_PATTERNS + i] = gains[i] + diverged;
}

static void sum_over_places(const ms_bayes_scored *places, int64_t count, double *origins) {
    float logs[UNLISTED], greatest = -INFINITY;
    for (const ms_bayes_scored *place = places; place < places + count; place++) {
        float best_gain = 0;
        list_gains(place, logs);
        for (int i = 0; i < UNLISTED; i++) best_gain = logs[i] > best_gain ? logs[i] : best_gain;
        greatest = place->score + best_gain > greatest ? place->score + best_gain : greatest;
    }
    for (int i = 0; i < MS_BAYES_ORIGINS; i++) origins[i] = 0;
    for (const ms_bayes_scored *place = places; place < places + count; place++) {
        float listed = place->score - greatest, unlisted[UNLISTED], of_patterns = 0;
        list_gains(place, logs);
        for (int i = 0; i < UNLISTED; i++) logs[i] = listed + logs[i] > NEGLIGIBLE ? listed + logs[i] : NEGLIGIBLE;
#pragma GCC unroll 1 /* or it is unrolled in place of being vectorised */
        for (int i = 0; i < UNLISTED; i++) unlisted[i] = ms_single_exp(logs[i]);
        for (int i = 0; i < UNLISTED; i++) origins[1 + i] += unlisted[i];
        for (int i = 0; i < MS_BAYES_PATTERNS; i++) of_patterns += unlisted[i] / MS_BAYES_PATTERNS;
        /* A place that no unique read shows may have any pattern. A site's depth counts one strand in two. */
        origins[0] += likelihood_of(listed) + likelihood_of(-2 * ms_from_half(place->depth)) * of_patterns;
    }
}

static int list_origins(const ms_bayes_scored *places, int64_t count, double *origins, int64_t read_capacity) {
    for (int64_t first = 0, end = 0, read = 0; first < count; first = end, read++) {
        if (read == read_capacity) return MS_BUFFER_FULL;
        while (end < count && places[end].read == places[first].read) end++;
        sum_over_places(places + first, end - first, origins + read * MS_BAYES_ORIGINS);
    }
    return MS_OK;
}

MS_DISPATCHED(int, ms_bayes_origins, list_origins,
              (const ms_bayes_scored *places, int64_t count, double *origins, int64_t read_capacity),
              (places, count, origins, read_capacity))
