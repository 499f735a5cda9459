/* What a window's chain says of the places in it. */
#include <stdlib.h>

#include "dispatch.h"

#define LANES 4
#define TARGET
#include "rescue/bayes/score_loop.h"

static const ms_bayes_loops portable_loops = {send_messages, score_runs};

static int64_t explain_all(const ms_chain *chain, const ms_bayes_messages *messages, const double *length_scores,
                           int64_t length_count, ms_buffer *candidates, ms_bayes_place *places, int64_t capacity) {
    ms_bayes_loops loops = MS_BEST(portable_loops, ms_bayes_avx2_loops);
    loops.send_messages(messages, chain->site_count + 1);
    ms_bayes_base_cache cache = {0};
    ms_site_run runs[2];
    int64_t count = 0;
    for (const ms_candidate *next; ms_remaining(candidates); candidates->used += next->size) {
        if (!(next = ms_next_candidate(candidates))) return MS_BAD_ARGUMENT;
        if (ms_is_unscored(next)) continue;
        if (count == capacity) return MS_BUFFER_FULL;
        ms_site_run *run = &runs[count % 2];
        run->place = places + count++;
        if (ms_lay_on_chain(chain, next, &cache, run) < 0) return MS_BAD_ARGUMENT;
        int64_t length = ms_min64(ms_candidate_span(next), length_count - 1);
        float by_length = next->paired ? (float)length_scores[length] : 0;
        run->place->fixed += by_length;
        run->place->blind += by_length;
        if (count % 2 == 0) loops.score_runs(messages, &runs[0], &runs[1]);
    }
    if (count % 2) loops.score_runs(messages, &runs[0], &runs[0]);
    return count;
}

int64_t ms_bayes_explain(const ms_bayes_window *window, const ms_bayes_multireads *multireads,
                         const ms_bayes_around *around, const ms_bayes_model *model, const double *length_scores,
                         int64_t length_count, ms_buffer *candidates, ms_bayes_place *places, int64_t capacity) {
    if (length_count < 1) return MS_BAD_ARGUMENT;
    ms_chain chain;
    int64_t status = ms_chain_build(&chain, window, model->tied, NULL);
    if (status < 0) return status;
    chain.multireads = multireads;
    chain.around = around;
    size_t room = (size_t)chain.site_count + 3;
    float *block = malloc(room * (2 * sizeof(states) + sizeof(int32_t)));
    status = MS_NO_MEMORY;
    if (block) {
        float(*forward)[MS_BAYES_STATES] = (void *)(block + -(uintptr_t)block % sizeof(states) / sizeof *block);
        int32_t *rescalings = (int32_t *)(block + 2 * room * MS_BAYES_STATES);
        ms_bayes_messages messages = {*model, chain.sites, forward, forward + room - 1, rescalings};
        status = explain_all(&chain, &messages, length_scores, length_count, candidates, places, capacity);
    }
    free(block);
    ms_chain_free(&chain);
    return status;
}
