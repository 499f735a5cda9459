/* What the writers of batches share. */
#pragma once

#include "tables/write_private.h"

enum { PREFIX_BYTES = 48 }; /* the name, a tab and up to 15 digits */

/* How every row of a batch starts: all before the last four digits of its position. */
typedef struct {
    uint8_t text[PREFIX_BYTES + sizeof(uint64_t)];
    size_t length;
} row_prefix;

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
    return !is_far && !is_over && !has_odd_code;
}

/* Split the rows' positions. Returns whether their places and counts are all of the ordinary kind. */
INLINE bool start_batch(const writer *w, int64_t first, int64_t count, row_prefix *prefix,
                        uint32_t *restrict last_digits) {
    const ms_sites sites = w->sites;
    int64_t high = sites.position[first] / 10000;
    if (count > BATCH_ROWS || high < 1 || w->name_length > MS_TABLE_FIELD_BYTES) return false;
    if (w->format.zero_based || !w->format.keeps_uncovered) return false;
    if (!are_ordinary(&sites, first, count, (uint64_t)high * 10000)) return false;
    *prefix = (row_prefix){0};
    memcpy(prefix->text, w->padded_name, MS_TABLE_FIELD_BYTES);
    prefix->length = (size_t)(ms_put_number(tab(prefix->text + w->name_length), (uint64_t)high) - prefix->text);
    for (int64_t at = 0; at < count; at++) last_digits[at] = (uint32_t)(sites.position[first + at] - high * 10000);
    return true;
}

INLINE uint8_t *put_prefix(uint8_t *out, const row_prefix *prefix) {
    memcpy(out, prefix->text, 16);
    if (prefix->length > 16) memcpy(out + 16, prefix->text + 16, PREFIX_BYTES - 16);
    return out + prefix->length;
}
