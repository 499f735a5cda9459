/* The quick posterior of a long chain, as part of loops.h. Each step waits on the one before, so the chain is cut where
 * it forgets, and both halves are worked in one loop, each from both ends. */

/* Set the message that leaves the sites on one side of the cut, if they forget. */
static TARGET bool NAME(forgets_at)(const ms_hmm_job *job, int64_t cut, ms_hmm_task side, message *out) {
    int states = job->tables.states;
    int64_t first = side == MS_HMM_TAIL ? cut - SITES_TO_FORGET : cut;
    double product[MS_HMM_MAX_STATES * MS_HMM_MAX_STATES], sums[MS_HMM_MAX_STATES] = {0}, total = 0;
    ms_hmm_job span = *job;
    span.task = side, span.count = SITES_TO_FORGET, span.row += first, span.entry += first, span.product = product;
    if (run(&span) != 1) return false;
    for (int at = 0; at < states * states; at++) {
        sums[side == MS_HMM_TAIL ? at % states : at / states] += product[at];
        total += product[at];
    }
    for (int i = 0; i < states; i++) sums[i] /= total;
    *out = NAME(from_doubles)(sums, states, LEAST_EMISSION);
    return true;
}

/* Turn the message stored at a site into its posterior, and return the factor by which the moving one was balanced.
 * As in the E-step, their product keeps its sum from site to site, but for a fall where the stored one was rescaled. */
INLINE REAL NAME(to_posterior)(float *stored, message *moving, bool needs_balance) {
    message product = NAME(times)(*moving, NAME(load)(stored));
    lanes factor = (lanes){0} + 1;
    if (__builtin_expect(needs_balance || NAME(is_below)(product, (REAL)0.5 / WIDTH), 0)) {
        factor = 1 / NAME(total)(product);
        *moving = NAME(scaled)(*moving, factor);
        product = NAME(scaled)(product, factor);
    }
    NAME(store)(stored, product);
    return factor[0];
}

/* Returns false, and writes nothing, if the chain cannot be cut. */
static TARGET bool NAME(posterior_in_halves)(model m, const ms_hmm_job *job, message before, message after) {
    const int64_t quarter = m.count / 4, cut = 2 * quarter, middle[2] = {quarter, m.count - quarter};
    message alpha[2] = {before}, beta[2] = {[1] = after};
    if (cut < SITES_TO_FORGET || !NAME(forgets_at)(job, cut, MS_HMM_TAIL, &alpha[1])) return false;
    if (!NAME(forgets_at)(job, cut, MS_HMM_HEAD, &beta[0])) return false;

    float(*out)[MS_HMM_MAX_STATES] = (float(*)[MS_HMM_MAX_STATES])job->posterior;
    const int64_t odd_end = middle[1] - quarter; /* of the few sites that make the second half longer */
    int64_t rescalings = 0;
    for (int64_t site = cut; site < odd_end; site++) {
        NAME(store)(out[site], alpha[1] = NAME(advance)(m, site, alpha[1], &rescalings));
    }
    for (int64_t left = quarter; left > 0; left--) {
        UNROLLED for (int half = 0; half < 2; half++) {
            int64_t ahead = middle[half] - left, back = middle[half] + left - 1;
            NAME(store)(out[ahead], alpha[half] = NAME(advance)(m, ahead, alpha[half], &rescalings));
            NAME(store)(out[back], beta[half]);
            beta[half] = NAME(retreat)(m, back, beta[half]);
        }
    }
    double log_scale = 0; /* of the forward messages, besides their rescalings */
    for (int64_t steps = 0; steps < quarter; steps++) {
        bool needs_balance = steps % STEPS_TO_A_WHOLE_POSTERIOR == 0;
        UNROLLED for (int half = 0; half < 2; half++) {
            int64_t ahead = middle[half] + steps, back = middle[half] - steps - 1;
            alpha[half] = NAME(step_forward)(m, ahead, alpha[half]);
            REAL factor = NAME(to_posterior)(out[ahead], &alpha[half], needs_balance);
            if (factor != 1) log_scale += ms_log(factor);
            NAME(to_posterior)(out[back], &beta[half], needs_balance);
            beta[half] = NAME(step_back)(m, back, beta[half]);
        }
    }
    for (int64_t site = odd_end - 1; site >= cut; site--) {
        NAME(to_posterior)(out[site], &beta[1], true);
        beta[1] = NAME(step_back)(m, site, beta[1]);
    }
    double total = (double)NAME(total)(alpha[0])[0] * NAME(total)(alpha[1])[0];
    *job->log_likelihood = log_likelihood(job, total, rescalings) - log_scale;
    return true;
}
