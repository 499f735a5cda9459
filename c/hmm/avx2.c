/* The loops on 32-byte vectors. hmm.c calls them only where the processor has AVX2. */
#include "hmm/hmm.h"

#ifdef __x86_64__
#define VECTOR_BYTES 32
/* Given AVX2 too, GCC swaps the halves of a vector by a slower instruction. */
#define TARGET __attribute__((target("avx")))
#include "hmm/shapes.h"

TARGET int ms_hmm_run_avx2(const ms_hmm_job *job) { return run(job); }
#endif
