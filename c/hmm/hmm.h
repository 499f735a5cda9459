/* Forward-backward for any hidden Markov model of up to 8 states. Each site names a row of the emission table and
 * the entry of the transition table that leads into it. A chain starts afresh at an entry whose rows are all alike. */
#pragma once

#include <stdint.h>

#include "status.h"

#define MS_HMM_MAX_STATES 8

typedef struct {
    int states;
    int64_t row_count, entry_count;
    const double *emission;   /* [row][state]; the largest of each row is 1 */
    const double *log_scale;  /* [row]: the log of what its emissions were divided by */
    const double *transition; /* [entry][from][to], in rows that sum to 1; 0 counts as 1e-9 */
} ms_hmm_tables;

/* Fill `emission` and `log_scale` of such tables from the log emissions, [row][state]. */
int ms_hmm_scale_emissions(const double *logs, int64_t row_count, int states, double *emission, double *log_scale);

typedef enum {
    /* Write `posterior`, as [site][MS_HMM_MAX_STATES] with zeros in the unused states, and set the log-likelihood of
     * these sites given those before. */
    MS_HMM_POSTERIOR,
    /* The same, but above 4 states in single precision. Its error reaches about 1e-5 over 20,000 sites that emit
     * nothing, and stays within a few millionths elsewhere. So a value may be a little over 1. */
    MS_HMM_QUICK_POSTERIOR,
    /* Write each site's `forward` message, which includes its emission, and its `backward` message, which does not.
     * Both are laid out like the posterior, and sum to 1. */
    MS_HMM_MESSAGES,
    /* The E-step. Add the expected visits to row_sums[row][state] and the expected moves to
     * entry_sums[entry][from][to], and set the log-likelihood as above. */
    MS_HMM_EXPECT,
    /* Set `product`, [from][to] at a free scale, to the product of the steps' matrices, taken from the first site on
     * or from the last site back. Return 1 if it stopped because the chain had forgotten: the product then has rank
     * one, and what lies beyond cannot change the message at this end. */
    MS_HMM_HEAD,
    MS_HMM_TAIL
} ms_hmm_task;

/* Only the outputs of its task need be set. */
typedef struct {
    ms_hmm_task task;
    ms_hmm_tables tables;
    int64_t count;
    const uint32_t *row, *entry; /* [site] */
    /* The forward message of the site before the first, and the backward message of the last. Their scale is free. */
    double before[MS_HMM_MAX_STATES], after[MS_HMM_MAX_STATES];
    float *posterior, *forward, *backward;
    double *row_sums, *entry_sums, *log_likelihood, *product;
} ms_hmm_job;

int ms_hmm_run(const ms_hmm_job *job);

/* Number the distinct keys in order of appearance. Write each key's number, and return how many `distinct` holds. */
int64_t ms_hmm_intern(const uint64_t *keys, int64_t count, uint32_t *numbers, uint64_t *distinct);
