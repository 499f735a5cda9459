/* What the quick paths for clean lines share. */
#pragma once

#include "tables/parse_private.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { MAX_PREFIX = 256 }; /* rows with longer names take the general path */

/* Read on while lines are exactly those of a cytosine report, with or without the columns of multireads. */
void ms_table_read_report_lines(parser *p, bool has_multireads);

typedef uint8_t sixteen_bytes __attribute__((vector_size(16)));

INLINE sixteen_bytes load_sixteen(const uint8_t *text) {
    sixteen_bytes bytes;
    memcpy(&bytes, text, sizeof bytes);
    return bytes;
}

INLINE uint64_t top_bits(sixteen_bytes bytes) {
#ifdef __SSE2__
    return (uint32_t)_mm_movemask_epi8((__m128i)bytes);
#else
    uint64_t halves[2];
    memcpy(halves, &bytes, sizeof halves);
    for (int i = 0; i < 2; i++) halves[i] = (halves[i] & EACH_BYTE(0x80)) * 0x0002040810204081 >> 56;
    return halves[0] | halves[1] << 8;
#endif
}

/* A bit for each of 16 bytes that is `letter`. */
INLINE uint64_t find(const uint8_t *text, uint8_t letter) {
    return top_bits((sixteen_bytes)(load_sixteen(text) == letter));
}

INLINE size_t first_bit(uint64_t bits) { return (size_t)(unsigned)__builtin_ctzll(bits); }

/* Whether `length` bytes are the same, where 16 more can be read. */
INLINE bool same_start(const uint8_t *a, const uint8_t *b, size_t length) {
    for (; UNLIKELY(length > 16); a += 16, b += 16, length -= 16)
        if (top_bits((sixteen_bytes)(load_sixteen(a) != load_sixteen(b)))) return false;
    return !(top_bits((sixteen_bytes)(load_sixteen(a) != load_sixteen(b))) & ((1u << length) - 1));
}

INLINE void advance(parser *p, const uint8_t *at, int64_t rows) {
    p->at = at;
    p->done.lines += rows - p->done.rows;
    p->done.rows = rows;
}

/* How lines start until the position's last four digits overflow: the contig, a tab and the other digits. */
typedef struct {
    const uint8_t *text;
    size_t length, last_digits;
    uint64_t position; /* less those digits */
} line_prefix;

INLINE bool find_prefix(const parser *p, line_prefix *prefix) {
    size_t start = p->contig.length + 1;
    if (start + 16 > MAX_PREFIX || !same_start(p->at, p->contig.text, start - 1) || p->at[start - 1] != '\t')
        return false;
    size_t digits = first_bit(find(p->at + start, '\t') | 1 << 16), last_digits = digits < 4 ? digits : 4;
    uint64_t position = 0;
    for (const uint8_t *at = p->at + start; at < p->at + start + digits - last_digits; at++) {
        if (!is_digit(*at)) return false;
        position = 10 * position + (*at - '0');
    }
    *prefix = (line_prefix){p->at, start + digits - last_digits, last_digits, 10000 * position};
    return digits && digits < 16;
}

/* Two counts of up to four digits, which with the tab between them fill `at` to `end`. */
INLINE bool read_two_counts(const uint8_t *at, const uint8_t *end, uint64_t *first, uint64_t *second) {
    size_t first_length = first_bit(find(at, '\t') | 1 << 16), second_length = (size_t)(end - at) - first_length - 1;
    return LIKELY(((first_length - 1) | (second_length - 1)) < 4) &&
           four_digits((uint32_t)load_word(at), first_length, first) &&
           four_digits((uint32_t)load_word(at + first_length + 1), second_length, second);
}
