/* The rows of a methylome, which are most of the text that we write. A batch's values are checked and rounded a column
 * at a time, in loops that are vectorised, and its rows are then put together from ready words. */
#include <stdbool.h>

#include "digits.h"
#include "dispatch.h"
#include "tables/write_batch.h"

enum { POSTERIORS = 3 };

/* Indexes into the tables of words, but for the counts, which are spelled. */
typedef struct {
    uint32_t last_digits[BATCH_ROWS], methylated[BATCH_ROWS], total[BATCH_ROWS];
    uint8_t kind[BATCH_ROWS], status[BATCH_ROWS];
    uint32_t posterior[POSTERIORS][BATCH_ROWS], level[BATCH_ROWS], level_ending[BATCH_ROWS];
} batch;

/* The text of 0.0000 to 1.0000 with its tab, the first letter in the lowest byte. */
#define FRACTION(digits) (0x09303030302E30u | (uint64_t)(digits) << 16)
static const uint64_t FRACTIONS[10001] = {MS_EACH_FOUR_DIGITS(FRACTION), FRACTION(0) + 1};

INLINE bool has_ordinary_calls(const ms_sites *sites, int64_t first, int64_t count) {
    return are_probabilities(sites->posterior_max + first, count) &&
           are_probabilities(sites->posterior_meth + first, count) &&
           are_probabilities(sites->posterior_unmeth + first, count) && are_probabilities(sites->level + first, count);
}

INLINE void round_to_units(const float *values, int64_t count, double scale, uint32_t *restrict units) {
    for (int64_t row = 0; row < count; row++) units[row] = (uint32_t)(int32_t)((double)values[row] * scale + 0.5);
}

INLINE uint8_t *put_rows(uint8_t *restrict out, const writer *restrict w, const batch *restrict b,
                         const row_prefix *restrict prefix, int64_t first, int64_t count, bool is_small) {
    for (int64_t at = 0; at < count; at++) {
        /* What decides where the fields lie is loaded first, or it might wait for the stores. */
        uint64_t kind = w->strand_and_class[b->kind[at]];
        uint32_t methylated = b->methylated[at], total = b->total[at];
        ms_table_word status = STATUSES[b->status[at]];
        size_t status_length = STATUSES[b->status[at]].length;
        out = put_four(put_prefix(out, prefix), ms_four_digits(b->last_digits[at]) | 0x30303030u);
        out = ms_put_word(out, kind, (int)(kind >> 56));
        if (is_small) out = put_spelled(put_spelled(out, methylated), total);
        else out = put_count(put_count(out, w, w->sites.methylated[first + at]), w, w->sites.total[first + at]);
        for (int column = 0; column < POSTERIORS; column++) {
            out = ms_put_word(out, FRACTIONS[b->posterior[column][at]], 7);
        }
        memcpy(out, &status, sizeof status);
        out = ms_put_word(out + status_length, FRACTIONS[b->level[at]], 6);
        out = put_four(out, b->level_ending[at]) - 1;
    }
    return out;
}

static uint8_t *put_batch(uint8_t *restrict out, const writer *restrict w, int64_t first, int64_t count) {
    const ms_sites sites = w->sites;
    row_prefix prefix;
    batch b;
    if (!start_batch(w, first, count, &prefix, b.last_digits) || !has_ordinary_calls(&sites, first, count)) return NULL;
    for (int64_t at = 0, row = first; at < count; at++, row++) {
        b.kind[at] = (uint8_t)(sites.strand[row] * MS_CONTEXT_CODES + sites.context[row]);
        b.status[at] = sites.status[row] & 3;
    }
    uint32_t deepest = 0;
    for (int64_t at = 0, row = first; at < count; at++, row++) {
        b.methylated[at] = spell_count(sites.methylated[row]);
        b.total[at] = spell_count(sites.total[row]);
        deepest = larger(deepest, sites.total[row]);
    }
    round_to_units(sites.posterior_max + first, count, 1e4, b.posterior[0]);
    round_to_units(sites.posterior_meth + first, count, 1e4, b.posterior[1]);
    round_to_units(sites.posterior_unmeth + first, count, 1e4, b.posterior[2]);
    round_to_units(sites.level + first, count, 1e6, b.level);
    for (int64_t at = 0; at < count; at++) {
        uint32_t last_two = b.level[at] % 100, tens = ms_tens(last_two);
        b.level_ending[at] = 0x0A3030u + tens + ((last_two - 10 * tens) << 8); /* with the line end */
        b.level[at] /= 100;
    }
    if (deepest < SMALL_COUNTS) return put_rows(out, w, &b, &prefix, first, count, true);
    return put_rows(out, w, &b, &prefix, first, count, false);
}

MS_DISPATCHED(uint8_t *, ms_put_methylome_batch, put_batch,
              (uint8_t *out, const writer *w, int64_t first, int64_t count), (out, w, first, count))
