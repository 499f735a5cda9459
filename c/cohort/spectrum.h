/* The inner loops of the site frequency spectrum. */
#pragma once

#include <stdint.h>

#include "status.h"

/* The likelihood of a site's reads if k of its samples are methylated, all choices of those k being equally likely.
 * `unmethylated` and `methylated` [site][sample] are the likelihoods of a sample's reads in each state; one of the two
 * must be over 1e-150. The result for k from 0 to `samples` is by_count[site][k] * exp(log_scale[site]). */
int ms_spectrum_likelihoods(const double *unmethylated, const double *methylated, int64_t sites, int samples,
                            double *by_count, double *log_scale);

/* The E-step of a mixture with likelihoods[site][component]: the sites expected in each component, and the
 * log-likelihood. */
int ms_spectrum_expect(const float *likelihoods, int64_t sites, const double *weights, int components,
                       double *expected, double *log_likelihood);
