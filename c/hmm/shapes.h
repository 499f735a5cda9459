/* The loops in each shape of message, for one VECTOR_BYTES and TARGET. */
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "hmm/hmm.h"
#include "logarithms.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

#define LEAST_TRANSITION 1e-9 /* these two keep every state reachable, so that no message becomes all zeros */
#define LEAST_EMISSION 1e-30
#define RESCALE 0x1p40f      /* rarely needed, yet the product of two messages fits single precision */
#define FORGOTTEN 1e-7       /* the relative change that anything beyond a span can still make to a message */
#define STEPS_TO_A_CHECK 16  /* too few for a span's product to underflow */
#define STEPS_TO_A_SUM 16384 /* before single-precision sums move into double precision */
#define STEPS_TO_A_BALANCE 256
#define STEPS_TO_A_WHOLE_POSTERIOR 64 /* few enough that it sums to 1 within a few millionths */
#define SITES_TO_FORGET 2048          /* on each side of a cut; to look further would cost more than the cut saves */
#define CACHE_LINE 64

#define INLINE static inline __attribute__((always_inline)) TARGET
#define UNROLLED _Pragma("GCC unroll 8")

/* Whether a comparison of vectors holds in no lane. */
INLINE bool all_zero(const void *mask, size_t size) {
#if VECTOR_BYTES == 32
    if (size == 32) return !_mm256_movemask_ps(_mm256_loadu_ps(mask));
#endif
#ifdef __SSE2__
    (void)size;
    return !_mm_movemask_ps(_mm_loadu_ps(mask));
#else
    uint64_t halves[2];
    memcpy(halves, mask, size);
    return !(halves[0] | halves[1]);
#endif
}

/* In a block from malloc with CACHE_LINE bytes to spare. glibc's aligned_alloc seldom reuses the blocks that it gave
 * before, so with it the heap grows at each E-step. */
static void *first_aligned(char *block) { return block + -(uintptr_t)block % CACHE_LINE; }

static bool is_span(const ms_hmm_job *job) { return job->task == MS_HMM_HEAD || job->task == MS_HMM_TAIL; }

/* From the total of the last forward message, and the number of times that it was rescaled. */
static double log_likelihood(const ms_hmm_job *job, double total, int64_t rescalings) {
    const uint32_t *row = job->row;
    double sums[4] = {0}; /* several, so that none waits on the last addition */
    int64_t site = 0;
    for (; site + 4 <= job->count; site += 4) {
        for (int i = 0; i < 4; i++) sums[i] += job->tables.log_scale[row[site + i]];
    }
    for (; site < job->count; site++) sums[0] += job->tables.log_scale[row[site]];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]) + log(total) - (double)rescalings * log(RESCALE);
}

static TARGET int run(const ms_hmm_job *job);

#define REAL double
#define REAL_BYTES 8

#define WIDTH 2
#define NAME(name) name##_2
#include "hmm/loops.h"

#define WIDTH 4
#define NAME(name) name##_4
#include "hmm/loops.h"

#define WIDTH 8
#define NAME(name) name##_8
#include "hmm/loops.h"

#undef REAL
#undef REAL_BYTES
#define REAL float
#define REAL_BYTES 4

#define WIDTH 8
#define NAME(name) name##_8_single
#include "hmm/loops.h"

INLINE int all_below(const uint32_t *indexes, int64_t count, int64_t limit) {
    uint32_t largest = 0;
    for (int64_t at = 0; at < count; at++) largest = indexes[at] > largest ? indexes[at] : largest;
    return !count || largest < limit;
}

static TARGET int run(const ms_hmm_job *job) {
    /* A span takes few of the steps, and checks them as it goes. */
    if (!is_span(job)) {
        if (!all_below(job->row, job->count, job->tables.row_count)) return MS_BAD_ARGUMENT;
        if (!all_below(job->entry, job->count, job->tables.entry_count)) return MS_BAD_ARGUMENT;
    }
    if (job->tables.states <= 2) return run_2(job);
    if (job->tables.states <= 4) return run_4(job);
    /* Single precision is nearly twice as fast, and its drift is nothing to the sums of an E-step. */
    return job->task == MS_HMM_EXPECT || job->task == MS_HMM_QUICK_POSTERIOR ? run_8_single(job) : run_8(job);
}
