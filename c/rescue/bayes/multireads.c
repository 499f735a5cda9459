/* The bases that the multireads show at each position of a tile, whichever of their places they are from. */
#include "dispatch.h"
#include "rescue/bayes/base.h"
#include "rescue/byte_vectors.h"
#include "rescue/items.h"

static inline void add_calls(const ms_bayes_multireads *tile, int strand, int64_t at, const uint8_t *restrict calls,
                             int64_t count) {
    count = ms_min64(count, tile->length - at);
    for (uint8_t base = 0; count > 0 && base < 4; base++) {
        uint8_t *restrict reads = tile->reads + (4 * strand + base) * tile->length + at;
        for (int64_t i = 0; i < count; i++)
            reads[i] += ((calls[i] & 3) == base) & (calls[i] >= MS_GOOD_QUALITY << 2) & (reads[i] < UINT8_MAX);
    }
}

static int pile(ms_buffer *candidates, const ms_bayes_multireads *tile) {
    uint8_t calls[MS_MAX_CANDIDATE_SPAN + MS_VECTOR_BYTES];
    for (const ms_candidate *next; ms_remaining(candidates); candidates->used += next->size) {
        if (!(next = ms_next_candidate(candidates))) return MS_BAD_ARGUMENT;
        if (ms_is_unscored(next) || next->duplicate) continue;
        int64_t at = next->position - tile->start, first = next->first_length;
        if (at < 0 || next->strand > MS_MINUS || ms_candidate_span(next) > MS_MAX_CANDIDATE_SPAN)
            return MS_BAD_ARGUMENT;
        ms_load_calls(next, calls);
        add_calls(tile, next->strand, at, calls, first);
        add_calls(tile, next->strand, at + first + next->gap, calls + first, next->second_length);
    }
    return MS_OK;
}

MS_DISPATCHED(int, ms_bayes_pile_multireads, pile, (ms_buffer *candidates, const ms_bayes_multireads *tile),
              (candidates, tile))
