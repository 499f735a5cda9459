/* Mix the explanations of each place's calls into its score, and keep what comparing a read's places needs. */
#include "dispatch.h"
#include "logarithms.h"
#include "rescue/bayes/bayes.h"
#include "rescue/bayes/half.h"

enum { BATCH = 32 };
#define EACH_PLACE for (int p = 0; p < BATCH; p++)

/* Places side by side, so that each step is a loop over all of them, which is vectorised. */
typedef struct {
    float logs[MS_BAYES_EXPLANATIONS][BATCH], types[MS_BAYES_STATES][BATCH];
    float greatest[BATCH];                  /* of the logs */
    float like_genome[BATCH], mixed[BATCH]; /* likelihoods against that */
    float mixedness[BATCH], partialness[BATCH];
} batch;

static void mix(const ms_bayes_mixture *mixture, batch *restrict some) {
    float likelihoods[MS_BAYES_EXPLANATIONS][BATCH];
    EACH_PLACE some->greatest[p] = some->logs[0][p];
    for (int i = 1; i < MS_BAYES_EXPLANATIONS; i++)
        EACH_PLACE some->greatest[p] = some->logs[i][p] > some->greatest[p] ? some->logs[i][p] : some->greatest[p];
    for (int i = 0; i < MS_BAYES_EXPLANATIONS; i++) {
        EACH_PLACE {
            float relative = some->logs[i][p] - some->greatest[p];
            likelihoods[i][p] = relative > MS_BAYES_NEGLIGIBLE ? relative : MS_BAYES_NEGLIGIBLE;
        }
    }
    for (int i = 0; i < MS_BAYES_EXPLANATIONS; i++) EACH_PLACE likelihoods[i][p] = ms_single_exp(likelihoods[i][p]);
    EACH_PLACE some->like_genome[p] = likelihoods[MS_BAYES_LIKE_GENOME][p];
    EACH_PLACE some->mixed[p] = some->mixedness[p] = some->partialness[p] = 0;
    for (int type = 0; type < MS_BAYES_STATES; type++) {
        EACH_PLACE {
            float given_type = 0;
            for (int i = 0; i < MS_BAYES_EXPLANATIONS; i++) given_type += likelihoods[i][p] * mixture->weights[i][type];
            some->mixed[p] += some->types[type][p] * given_type;
            some->mixedness[p] += some->types[type][p] * mixture->mixedness[type];
            some->partialness[p] += some->types[type][p] * mixture->partialness[type];
        }
    }
}

static uint8_t in_steps(float starts) {
    float steps = MS_BAYES_STARTS_STEPS * logf(starts) + 0.5f;
    return steps > UINT8_MAX ? UINT8_MAX : steps > 1 ? (uint8_t)steps : 1;
}

static uint8_t in_hundredths(float share) { return share > 0 ? (uint8_t)(100 * (share < 1 ? share : 1) + 0.5f) : 0; }

static void write_scored(const ms_bayes_mixture *mixture, const ms_bayes_place *place, float methylation,
                         const ms_bayes_around *around, ms_bayes_scored *restrict scored) {
    scored->score = place->fixed + methylation;
    scored->blind = place->blind;
    for (int i = 0; i < MS_BAYES_PATTERNS; i++)
        scored->patterns[i] = ms_to_half(place->log_likelihoods[MS_BAYES_LIKE_PATTERNS + i] - methylation);
    scored->support = ms_to_half(methylation - place->log_likelihoods[MS_BAYES_LIKE_GENOME]);
    scored->diverged =
        ms_to_half(place->mismatches * mixture->diverged_mismatch + place->bases * mixture->diverged_base);
    scored->depth = ms_to_half(around->is_masked ? 0 : place->depth);
    scored->starts = ms_to_half((float)around->starts - place->share);
    scored->read = (uint8_t)place->fragment;
    scored->repeat_starts = place->missing ? 0 : in_steps(around->repeat_starts);
}

static int weigh(const ms_bayes_mixture *mixture, const ms_bayes_around *around, int64_t bin_count,
                 const ms_bayes_place *places, int64_t count, ms_bayes_scored *restrict scored) {
    batch some = {0};
    for (int64_t first = 0; first < count; first += BATCH) {
        int size = count - first < BATCH ? (int)(count - first) : BATCH;
        for (int p = 0; p < size; p++) {
            for (int i = 0; i < MS_BAYES_EXPLANATIONS; i++) some.logs[i][p] = places[first + p].log_likelihoods[i];
            for (int type = 0; type < MS_BAYES_STATES; type++) some.types[type][p] = places[first + p].types[type];
        }
        mix(mixture, &some);
        for (int p = 0; p < size; p++) {
            const ms_bayes_place *place = &places[first + p];
            if (place->bin >= bin_count) return MS_BAD_ARGUMENT;
            const ms_bayes_around *own = &around[place->bin];
            /* Methylation often changes at a repeat's edge, so the flank alone has an even chance of saying nothing. */
            float likelihood = own->is_anchored ? some.mixed[p] : (some.mixed[p] + some.like_genome[p]) / 2;
            float methylation = some.greatest[p] + logf(likelihood);
            write_scored(mixture, place, methylation, own, &scored[first + p]);
            scored[first + p].mixedness = own->is_masked ? MS_BAYES_MASKED : in_hundredths(some.mixedness[p]);
            scored[first + p].partialness = in_hundredths(some.partialness[p]);
        }
    }
    return MS_OK;
}

MS_DISPATCHED(int, ms_bayes_weigh, weigh,
              (const ms_bayes_mixture *mixture, const ms_bayes_around *around, int64_t bin_count,
               const ms_bayes_place *places, int64_t count, ms_bayes_scored *scored),
              (mixture, around, bin_count, places, count, scored))
