/* From a model's log emissions to the kernel's table. */
#include "dispatch.h"
#include "hmm/hmm.h"
#include "logarithms.h"

#define LEAST_LOG (-700.0) /* far below the least emission that the kernel allows */

static inline void subtract_largest(const double *restrict logs, int64_t row_count, int states, double *restrict out,
                                    double *restrict largest) {
    for (int64_t row = 0; row < row_count; row++, logs += states, out += states) {
        double most = logs[0];
        for (int state = 1; state < states; state++) most = logs[state] > most ? logs[state] : most;
        for (int state = 0; state < states; state++) out[state] = logs[state] - most;
        largest[row] = most;
    }
}

static int scale(const double *logs, int64_t row_count, int states, double *emission, double *log_scale) {
    if (row_count < 0 || states < 1 || states > MS_HMM_MAX_STATES) return MS_BAD_ARGUMENT;
    if (states == MS_HMM_MAX_STATES) subtract_largest(logs, row_count, MS_HMM_MAX_STATES, emission, log_scale);
    else subtract_largest(logs, row_count, states, emission, log_scale);
    for (int64_t at = 0; at < row_count * states; at++) {
        emission[at] = emission[at] > LEAST_LOG ? emission[at] : LEAST_LOG;
    }
    for (int64_t at = 0; at < row_count * states; at++) emission[at] = ms_exp(emission[at]);
    return MS_OK;
}

MS_DISPATCHED(int, ms_hmm_scale_emissions, scale,
              (const double *logs, int64_t row_count, int states, double *emission, double *log_scale),
              (logs, row_count, states, emission, log_scale))
