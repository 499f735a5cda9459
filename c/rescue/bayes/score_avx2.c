/* The loops on 32-byte vectors. */
#include "rescue/bayes/score.h"

#ifdef __x86_64__
#define LANES 8
#define TARGET __attribute__((target("avx2")))
#include "rescue/bayes/score_loop.h"

const ms_bayes_loops ms_bayes_avx2_loops = {send_messages, score_runs};
#endif
