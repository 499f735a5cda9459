/* The rows of a methylome, which are most of the text that we write. A batch's values are checked and rounded a column
 * at a time, in loops that are vectorised, and its rows are then put together from ready words. */
#include <stdbool.h>

#include "digits.h"
#include "dispatch.h"
#include "tables/write_private.h"

enum { PREFIX_BYTES = 48 }; /* the name, a tab and up to 15 digits */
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

INLINE uint32_t larger(uint32_t a, uint32_t b) { return a > b ? a : b; }

/* The floats from 0 to 1 are in order as integers too, and all others are above them. */
INLINE bool are_probabilities(const float *values, int64_t count) {
    uint32_t highest = 0;
    for (int64_t row = 0; row < count; row++) {
        uint32_t bits;
        memcpy(&bits, &values[row], sizeof bits);
        highest = larger(highest, bits);
    }
    return highest <= 0x3F800000u;
}

INLINE bool are_ordinary(const ms_sites *sites, int64_t first, int64_t count, uint64_t leading) {
    uint64_t is_far = 0;
    uint32_t is_over = 0;
    uint8_t has_odd_code = 0;
    for (int64_t row = first; row < first + count; row++) is_far |= (uint64_t)sites->position[row] - leading >= 10000;
    for (int64_t row = first; row < first + count; row++) is_over |= sites->methylated[row] > sites->total[row];
    for (int64_t row = first; row < first + count; row++) {
        has_odd_code |= (sites->strand[row] > MS_NO_STRAND) | (sites->context[row] >= MS_CONTEXT_CODES);
    }
    return !is_far && !is_over && !has_odd_code && are_probabilities(sites->posterior_max + first, count) &&
           are_probabilities(sites->posterior_meth + first, count) &&
           are_probabilities(sites->posterior_unmeth + first, count) && are_probabilities(sites->level + first, count);
}

INLINE void round_to_units(const float *values, int64_t count, double scale, int32_t *restrict units) {
    for (int64_t row = 0; row < count; row++) units[row] = (int32_t)((double)values[row] * scale + 0.5);
}

/* Two counts, in one store if they are small. */
INLINE uint8_t *put_counts(uint8_t *out, const writer *w, uint32_t methylated, uint32_t total) {
    if (__builtin_expect(total >= SMALL_COUNTS, 0)) return put_count(put_count(out, w, methylated), w, total);
    int first_length = 2 + (methylated > 9);
    uint64_t text = w->small_count[methylated] | (uint64_t)w->small_count[total] << 8 * first_length;
    return ms_put_word(out, text, first_length + 2 + (total > 9));
}

static uint8_t *put_batch(uint8_t *restrict out, const writer *restrict w, int64_t first, int64_t count) {
    const ms_sites sites = w->sites;
    int64_t high = sites.position[first] / 10000;
    if (count > BATCH_ROWS || high < 1 || w->name_length > MS_TABLE_FIELD_BYTES) return NULL;
    if (w->format.zero_based || !w->format.keeps_uncovered) return NULL;
    if (!are_ordinary(&sites, first, count, (uint64_t)high * 10000)) return NULL;

    uint8_t prefix[PREFIX_BYTES + sizeof(uint64_t)] = {0};
    memcpy(prefix, w->padded_name, MS_TABLE_FIELD_BYTES);
    size_t prefix_length = (size_t)(ms_put_number(tab(prefix + w->name_length), (uint64_t)high) - prefix);
    batch b;
    for (int64_t at = 0; at < count; at++) b.last_digits[at] = (uint32_t)(sites.position[first + at] - high * 10000);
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
        memcpy(out, prefix, 16);
        if (prefix_length > 16) memcpy(out + 16, prefix + 16, PREFIX_BYTES - 16);
        out = ms_put_word(out + prefix_length, ms_four_digits(b.last_digits[at]) | 0x0930303030u, 5);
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
