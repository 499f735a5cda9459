/* Forward-backward for any hidden Markov model of up to 8 states. Each site names a row of the emission table and
 * the entry of the transition table that leads into it. A chain starts afresh at an entry whose rows are all alike. */
#ifndef MS_HMM_H
#define MS_HMM_H

#include <stdint.h>

#include "status.h"

#define MS_HMM_MAX_STATES 8

/* Both paths give the same bytes. */
enum { MS_HMM_FASTEST, MS_HMM_PORTABLE };

typedef struct {
    int states;
    int path;
    int64_t row_count, entry_count;
    const double *emission;   /* [row][state]; the largest of each row is 1 */
    const double *log_scale;  /* [row]: the log of what its emissions were divided by */
    const double *transition; /* [entry][from][to], in rows that sum to 1; 0 counts as 1e-9 */
} ms_hmm_tables;

typedef struct {
    int64_t count;
    const uint32_t *row, *entry;
} ms_hmm_steps;

/* In the next three, `before` is the forward message of the site before the first, and `after` is the backward message
 * of the last site. Their scale is free. */

/* Write the posterior, as [site][MS_HMM_MAX_STATES] with zeros in the unused states, and set the
 * log-likelihood of these sites given those before. */
int ms_hmm_posterior(const ms_hmm_tables *tables, const ms_hmm_steps *steps, const double *before, const double *after,
                     float *posterior, double *log_likelihood);

/* Write each site's forward message, which includes its emission, and its backward message, which does not. Both are
 * laid out like the posterior, and sum to 1. */
int ms_hmm_messages(const ms_hmm_tables *tables, const ms_hmm_steps *steps, const double *before, const double *after,
                    float *forward, float *backward);

/* The E-step. Add the expected visits to row_sums[row][state] and the expected moves to entry_sums[entry][from][to],
 * and set the log-likelihood as above. */
int ms_hmm_expect(const ms_hmm_tables *tables, const ms_hmm_steps *steps, const double *before, const double *after,
                  double *row_sums, double *entry_sums, double *log_likelihood);

/* Set `product`, [from][to] at a free scale, to the product of the steps' matrices, taken from the first site on or
 * from the last site back. Return 1 if it stopped because the chain had forgotten: the product then has rank one, and
 * what lies beyond cannot change the message at this end. */
int ms_hmm_span(const ms_hmm_tables *tables, const ms_hmm_steps *steps, int from_last, double *product);

/* Number the distinct keys in order of appearance. Write each key's number, and return how many `distinct` holds. */
int64_t ms_hmm_intern(const uint64_t *keys, int64_t count, uint32_t *numbers, uint64_t *distinct);

#endif
