#include "cohort/spectrum.h"

#include <math.h>
#include <string.h>

#define RESCALE_EVERY 8    /* samples; each shrinks the largest value by no more than the number of samples */
#define NEGLIGIBLE 1e-150  /* beside the largest value */
#define SMALL_SCALE 1e-100 /* a running product moves into its logarithm here */
#define LANES 8

/* The counts from `low` to `high` are the only ones that are not 0. */
typedef struct {
    int low, high;
} band;

/* With k of `seen` samples methylated, the newest is one of them with the chance k / seen. */
static void add_sample(double *by_count, band *live, int seen, double unmethylated, double methylated)
{
    unmethylated /= seen;
    methylated /= seen;
    live->high++;
    for (int k = live->high; k > live->low; k--)
        by_count[k] = (seen - k) * unmethylated * by_count[k] + k * methylated * by_count[k - 1];
    by_count[live->low] *= (seen - live->low) * unmethylated;
}

/* Divide by the largest value, which is returned, and drop the negligible ends. */
static double rescale(double *by_count, band *live)
{
    double largest = 0;
    for (int k = live->low; k <= live->high; k++)
        largest = by_count[k] > largest ? by_count[k] : largest;
    for (int k = live->low; k <= live->high; k++)
        by_count[k] /= largest;
    while (live->low < live->high && by_count[live->low] < NEGLIGIBLE)
        by_count[live->low++] = 0;
    while (live->high > live->low && by_count[live->high] < NEGLIGIBLE)
        by_count[live->high--] = 0;
    return largest;
}

static double site_likelihoods(const double *unmethylated, const double *methylated, int samples, double *by_count)
{
    band live = {0, 0};
    double scale = 1, log_scale = 0;
    memset(by_count, 0, ((size_t)samples + 1) * sizeof *by_count);
    by_count[0] = 1;
    for (int sample = 0; sample < samples; sample++) {
        double larger = unmethylated[sample] > methylated[sample] ? unmethylated[sample] : methylated[sample];
        add_sample(by_count, &live, sample + 1, unmethylated[sample] / larger, methylated[sample] / larger);
        scale *= larger;
        if ((sample + 1) % RESCALE_EVERY == 0)
            scale *= rescale(by_count, &live);
        if (scale < SMALL_SCALE) {
            log_scale += log(scale);
            scale = 1;
        }
    }
    return log_scale + log(scale * rescale(by_count, &live));
}

int ms_spectrum_likelihoods(const double *unmethylated, const double *methylated, int64_t sites, int samples,
                            double *by_count, double *log_scale)
{
    if (sites < 0 || samples < 1)
        return MS_BAD_ARGUMENT;
    for (int64_t site = 0; site < sites; site++) {
        int64_t first = site * samples;
        log_scale[site] = site_likelihoods(unmethylated + first, methylated + first, samples, by_count + first + site);
    }
    return MS_OK;
}

/* In lanes, which the compiler can vectorise without changing the order of the sum. */
static double weighted_sum(const float *values, const double *weights, int count)
{
    double lanes[LANES] = {0}, sum = 0;
    int index = 0;
    for (; index + LANES <= count; index += LANES)
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] += values[index + lane] * weights[index + lane];
    for (; index < count; index++)
        sum += values[index] * weights[index];
    for (int lane = 0; lane < LANES; lane++)
        sum += lanes[lane];
    return sum;
}

int ms_spectrum_expect(const float *likelihoods, int64_t sites, const double *weights, int components,
                       double *expected, double *log_likelihood)
{
    if (sites < 0 || components < 1)
        return MS_BAD_ARGUMENT;
    memset(expected, 0, (size_t)components * sizeof *expected);
    *log_likelihood = 0;
    for (int64_t site = 0; site < sites; site++) {
        const float *row = likelihoods + site * components;
        double likelihood = weighted_sum(row, weights, components);
        if (!(likelihood > 0))
            return MS_BAD_ARGUMENT;
        *log_likelihood += log(likelihood);
        double inverse = 1 / likelihood;
        for (int component = 0; component < components; component++)
            expected[component] += row[component] * inverse;
    }
    for (int component = 0; component < components; component++)
        expected[component] *= weights[component];
    return MS_OK;
}
