/* What hmm.c asks of the loops that are compiled for each instruction set. */
#ifndef MS_HMM_PRIVATE_H
#define MS_HMM_PRIVATE_H

#include "hmm/hmm.h"

typedef enum { MS_HMM_POSTERIOR, MS_HMM_MESSAGES, MS_HMM_EXPECT, MS_HMM_HEAD, MS_HMM_TAIL } ms_hmm_task;

/* Checked arguments. A task sets only the fields that its function in hmm.h has. */
typedef struct {
    ms_hmm_task task;
    ms_hmm_tables tables;
    ms_hmm_steps steps;
    const double *before, *after;
    float *posterior, *forward, *backward;
    double *row_sums, *entry_sums, *log_likelihood, *product;
} ms_hmm_job;

int ms_hmm_run_portable(const ms_hmm_job *job);
int ms_hmm_run_avx2(const ms_hmm_job *job); /* on x86-64 only */

#endif
