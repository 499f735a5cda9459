/* What the loops of score_loop.h work from. */
#pragma once

#include "rescue/bayes/chain.h"

typedef struct {
    ms_bayes_model model;
    const ms_site *sites;
    /* By site. The forward message into a site lacks its emission, and has been rescaled so many times.
     * The backward message is scaled so that its product with the next forward one is the site's posterior. */
    float (*forward)[MS_BAYES_STATES], (*backward)[MS_BAYES_STATES];
    int32_t *rescalings;
} ms_bayes_messages;

typedef struct {
    void (*send_messages)(const ms_bayes_messages *messages, int32_t site_count);
    /* Two at once, since each alone would wait on its own last step. They may be the same. */
    void (*score_runs)(const ms_bayes_messages *messages, const ms_site_run *one, const ms_site_run *other);
} ms_bayes_loops;

/* Only for an x86-64 processor that has AVX2. */
extern const ms_bayes_loops ms_bayes_avx2_loops;
