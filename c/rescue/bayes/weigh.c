/* Mix the explanations of each place's calls into its score, and keep what comparing a read's places needs. */
#include "dispatch.h"
#include "logarithms.h"
#include "rescue/bayes/bayes.h"
#include "rescue/bayes/half.h"

#define NEGLIGIBLE (-40.0f) /* a log likelihood against the best one, at any fitted weight */
enum { ROOM = 16 };         /* for the explanations, in whole vectors */

static float methylation_score(const ms_bayes_mixture *mixture, const ms_bayes_place *place, int is_anchored) {
    const float *logs = place->log_likelihoods;
    float likelihoods[ROOM] = {0}, by_type[MS_BAYES_STATES] = {0}, greatest = logs[0], sum = 0;
    for (int i = 1; i < MS_BAYES_EXPLANATIONS; i++) greatest = logs[i] > greatest ? logs[i] : greatest;
    for (int i = 0; i < MS_BAYES_EXPLANATIONS; i++)
        likelihoods[i] = logs[i] - greatest > NEGLIGIBLE ? logs[i] - greatest : NEGLIGIBLE;
#pragma GCC unroll 1
    for (int i = 0; i < ROOM; i++) likelihoods[i] = ms_single_exp(likelihoods[i]);
    for (int i = 0; i < MS_BAYES_EXPLANATIONS; i++) {
#pragma GCC unroll 1
        for (int type = 0; type < MS_BAYES_STATES; type++) by_type[type] += likelihoods[i] * mixture->weights[i][type];
    }
    for (int type = 0; type < MS_BAYES_STATES; type++) sum += place->types[type] * by_type[type];
    /* Methylation often changes at a repeat's edge, so the flank alone has an even chance of saying nothing. */
    return greatest + logf(is_anchored ? sum : (sum + likelihoods[MS_BAYES_LIKE_GENOME]) / 2);
}

static int weigh(const ms_bayes_mixture *mixture, const double *starts, const uint8_t *is_anchored, int64_t bin_count,
                 const ms_bayes_place *places, int64_t count, ms_bayes_scored *restrict scored) {
    for (const ms_bayes_place *place = places; place < places + count; place++, scored++) {
        if (place->bin >= bin_count) return MS_BAD_ARGUMENT;
        float methylation = methylation_score(mixture, place, is_anchored[place->bin]), mixedness = 0;
        for (int type = 0; type < MS_BAYES_STATES; type++) mixedness += place->types[type] * mixture->mixedness[type];
        scored->score = place->fixed + methylation;
        for (int i = 0; i < MS_BAYES_PATTERNS; i++)
            scored->patterns[i] = ms_to_half(place->log_likelihoods[MS_BAYES_LIKE_PATTERNS + i] - methylation);
        scored->support = ms_to_half(methylation - place->log_likelihoods[MS_BAYES_LIKE_GENOME]);
        scored->mixedness = ms_to_half(mixedness);
        scored->diverged =
            ms_to_half(place->mismatches * mixture->diverged_mismatch + place->bases * mixture->diverged_base);
        scored->depth = ms_to_half(place->depth);
        scored->starts = ms_to_half((float)starts[place->bin] - place->share);
        scored->read = (uint8_t)place->fragment;
        scored->is_cut = place->missing > 0;
    }
    return MS_OK;
}

MS_DISPATCHED(int, ms_bayes_weigh, weigh,
              (const ms_bayes_mixture *mixture, const double *starts, const uint8_t *is_anchored, int64_t bin_count,
               const ms_bayes_place *places, int64_t count, ms_bayes_scored *scored),
              (mixture, starts, is_anchored, bin_count, places, count, scored))
