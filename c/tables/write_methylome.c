/* The rows of a methylome, which are most of the text that we write. A batch's values are checked and rounded a column
 * at a time, in loops that are vectorised, and its rows are then put together from ready words. */
#include <stdbool.h>

#include "digits.h"
#include "dispatch.h"
#include "tables/write_batch.h"

enum { POSTERIORS = 3 };

/* Indexes into the tables of words. */
typedef struct {
    uint32_t last_digits[BATCH_ROWS];
    uint8_t kind[BATCH_ROWS], status[BATCH_ROWS];
    int32_t posterior[POSTERIORS][BATCH_ROWS], level[BATCH_ROWS];
} batch;

/* The text of 0.0000 to 1.0000 with its tab, the first letter in the lowest byte. */
#define FRACTION(digits) (0x09303030302E30u | (uint64_t)(digits) << 16)
static const uint64_t FRACTIONS[10001] = {MS_EACH_FOUR_DIGITS(FRACTION), FRACTION(0) + 1};

INLINE bool has_ordinary_calls(const ms_sites *sites, int64_t first, int64_t count) {
    return are_probabilities(sites->posterior_max + first, count) &&
           are_probabilities(sites->posterior_meth + first, count) &&
           are_probabilities(sites->posterior_unmeth + first, count) && are_probabilities(sites->level + first, count);
}

INLINE void round_to_units(const float *values, int64_t count, double scale, int32_t *restrict units) {
    for (int64_t row = 0; row < count; row++) units[row] = (int32_t)((double)values[row] * scale + 0.5);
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
    round_to_units(sites.posterior_max + first, count, 1e4, b.posterior[0]);
    round_to_units(sites.posterior_meth + first, count, 1e4, b.posterior[1]);
    round_to_units(sites.posterior_unmeth + first, count, 1e4, b.posterior[2]);
    round_to_units(sites.level + first, count, 1e6, b.level);

    for (int64_t at = 0; at < count; at++) {
        /* What decides where the fields lie is loaded first, or it might wait for the stores. */
        const ms_table_word *kind = &w->strand_and_class[b.kind[at]], *status = &STATUSES[b.status[at]];
        size_t kind_length = kind->length, status_length = status->length;
        uint32_t methylated = sites.methylated[first + at], total = sites.total[first + at];
        out = ms_put_word(put_prefix(out, &prefix), ms_four_digits(b.last_digits[at]) | 0x0930303030u, 5);
        memcpy(out, kind->text, 8);
        out = put_counts(out + kind_length, w, methylated, total);
        for (int column = 0; column < POSTERIORS; column++) {
            out = ms_put_word(out, FRACTIONS[b.posterior[column][at]], 7);
        }
        memcpy(out, status, sizeof *status);
        uint32_t level = (uint32_t)b.level[at];
        out = ms_put_word(out + status_length, FRACTIONS[level / 100], 6);
        uint32_t ending = ms_four_digits(level % 100) >> 16 | 0x0A3030u; /* two more digits, and the line end */
        memcpy(out, &ending, sizeof ending);
        out += 3;
    }
    return out;
}

MS_DISPATCHED(uint8_t *, ms_put_methylome_batch, put_batch,
              (uint8_t *out, const writer *w, int64_t first, int64_t count), (out, w, first, count))
