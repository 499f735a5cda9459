/* The loops on 16-byte vectors, which SSE2 and NEON both have. */
#define VECTOR_BYTES 16
#define TARGET
#include "hmm/shapes.h"

int ms_hmm_run_portable(const ms_hmm_job *job) { return run(job); }
