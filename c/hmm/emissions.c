/* From a model's log emissions to the kernel's table. */
#include "dispatch.h"
#include "hmm/hmm.h"
#include "logarithms.h"

#define LEAST_LOG (-700.0) /* far below the least emission that the kernel allows */

#define NOT_UNROLLED _Pragma("GCC unroll 1") /* or the compiler vectorises across rows, by shuffling them */

enum { BATCH_ROWS = 128 }; /* so that each of the loops finds them in the cache */

static inline double larger(double a, double b) { return a > b ? a : b; }

static inline void scale_batch(const double *restrict logs, int64_t row_count, int states, double *restrict out,
                               double *restrict largest) {
    for (int64_t row = 0; row < row_count; row++) {
        largest[row] = logs[row * states];
        for (int state = 1; state < states; state++) largest[row] = larger(logs[row * states + state], largest[row]);
    }
    for (int64_t row = 0; row < row_count; row++) {
        double most = largest[row];
        NOT_UNROLLED for (int state = 0; state < states; state++) {
            out[row * states + state] = larger(logs[row * states + state] - most, LEAST_LOG);
        }
    }
    for (int64_t at = 0; at < row_count * states; at++) out[at] = ms_exp(out[at]);
}

static int scale(const double *logs, int64_t row_count, int states, double *emission, double *log_scale) {
    if (row_count < 0 || states < 1 || states > MS_HMM_MAX_STATES) return MS_BAD_ARGUMENT;
    for (int64_t row = 0; row < row_count; row += BATCH_ROWS) {
        int64_t count = row_count - row < BATCH_ROWS ? row_count - row : BATCH_ROWS, at = row * states;
        if (states < MS_HMM_MAX_STATES) scale_batch(logs + at, count, states, emission + at, log_scale + row);
        else scale_batch(logs + at, count, MS_HMM_MAX_STATES, emission + at, log_scale + row);
    }
    return MS_OK;
}

MS_DISPATCHED(int, ms_hmm_scale_emissions, scale,
              (const double *logs, int64_t row_count, int states, double *emission, double *log_scale),
              (logs, row_count, states, emission, log_scale))
