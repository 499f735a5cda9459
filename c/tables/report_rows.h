/* From the fields of a report's rows to their values, for several rows at once. Included once for each VECTOR_BYTES.
 * Text is held in words of four bytes, the first letter in the lowest. Whatever does not fit the shape of a row leaves
 * its mark in the row's faults. */
#pragma once

#include "tables/parse_fast.h"

typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));
typedef uint16_t pairs __attribute__((vector_size(VECTOR_BYTES)));
typedef uint8_t letters __attribute__((vector_size(VECTOR_BYTES)));

enum { LANES = VECTOR_BYTES / sizeof(uint32_t), MOST_ROWS = 128 };

#define TEXT(a, b, c, d) ((uint32_t)(a) | (uint32_t)(b) << 8 | (uint32_t)(c) << 16 | (uint32_t)(d) << 24)
#define AS_WORDS(array) (*(words *)(array))

/* Of rows such as "chr1\t1234\t+\t3\t5\tCHG\tCAG". Their fields are all after the position. */
typedef struct {
    uint32_t position[LANES];                                 /* ends where the fields start */
    uint32_t strand[LANES], methylated[LANES];                /* start with the first tab, and after the second */
    uint32_t unmethylated[LANES], class[LANES], bases[LANES]; /* the last twelve bytes */
    uint32_t length[LANES];                                   /* of the fields */
} __attribute__((aligned(8 * VECTOR_BYTES))) row_text;

typedef struct {
    uint32_t last_digits[MOST_ROWS], methylated[MOST_ROWS], total[MOST_ROWS];
    uint32_t codes[MOST_ROWS]; /* the strand, and above it the context */
    uint32_t faults[MOST_ROWS];
} row_values;

INLINE void copy_text(const uint8_t *fields, const uint8_t *end, row_text *rows, size_t lane) {
    rows->position[lane] = (uint32_t)load_word(fields - 4);
    rows->strand[lane] = (uint32_t)load_word(fields);
    rows->methylated[lane] = (uint32_t)load_word(fields + 3);
    rows->unmethylated[lane] = (uint32_t)load_word(end - 12);
    rows->class[lane] = (uint32_t)load_word(end - 8);
    rows->bases[lane] = (uint32_t)load_word(end - 4);
    rows->length[lane] = (uint32_t)(end - fields);
}

INLINE TARGET words choose(words mask, words if_set, words otherwise) { return (if_set & mask) | (otherwise & ~mask); }

/* The number in the last 1 to 4 bytes of each word. */
INLINE TARGET words read_digits(words text, words length, words *faults) {
    letters digits = (letters)((text ^ TEXT('0', '0', '0', '0')) & ~0u << (-8 * length & 31));
    *faults |= (words)(digits > 9);
    pairs values = (pairs)digits * (1 + (10 << 8)) >> 8;
    words weighted = (words)(values * (pairs)((words){0} + (100 | 1 << 16)));
    return (weighted & 0xFFFF) + (weighted >> 16);
}

/* From words such as "\tCHG" and "\tCAG". Sets every bit of `is_cg` or none. */
INLINE TARGET words read_contexts(words class, words bases, words *is_cg, words *faults) {
    letters text = (letters)bases, is_g = (letters)(text == 'G'), is_n = (letters)(text == 'N');
    letters codes = ((letters)(text == 'C') & MS_C) | (is_g & MS_G) | ((letters)(text == 'T') & MS_T) | (is_n & MS_N) |
                    ((letters)(text == 'H') & MS_H);
    *faults |= (words)((codes == 0) & (text != 'A')) >> 16 | (bases << 16 ^ TEXT(0, 0, '\t', 'C'));
    *is_cg = ~(words)(((words)is_g & TEXT(0, 0, 255, 0)) == 0);
    words of_ch = TEXT('\t', 'C', 'H', 'H') ^ ((words)is_g & TEXT(0, 0, 0, 'H' ^ 'G'));
    *faults |= choose(*is_cg, class >> 8 ^ TEXT('\t', 'C', 'G', 0), (class ^ of_ch) | (words)is_n);
    return MS_BASE_CODES * ((words)codes >> 16 & 255) + ((words)codes >> 24);
}

/* Fill the values from row `first` on, with the last `digits` of each position. The first count may have three digits,
 * and the second four. */
INLINE TARGET void read_rows(const row_text *rows, uint32_t digits, row_values *values, int64_t first) {
    words sign = (AS_WORDS(rows->strand) & 0xFFFFFF) - TEXT('\t', '+', '\t', 0); /* '-' is '+' and 2 */
    words faults = sign & ~0x200u, is_cg, class = AS_WORDS(rows->class);
    AS_WORDS(values->last_digits + first) = read_digits(AS_WORDS(rows->position), (words){0} + digits, &faults);
    AS_WORDS(values->codes + first) = sign >> 9 | read_contexts(class, AS_WORDS(rows->bases), &is_cg, &faults) << 8;

    /* The two counts. */
    words one = AS_WORDS(rows->methylated), tabs = (words)((letters)one == '\t') >> 8;
    words one_length = 1 + ((words)((tabs & 0xFF) == 0) & 1) + ((words)((tabs & 0xFFFF) == 0) & 1);
    words methylated = read_digits(one << (32 - 8 * one_length), one_length, &faults);
    words other = choose(is_cg, AS_WORDS(rows->unmethylated) >> 8 | class << 24, AS_WORDS(rows->unmethylated));
    words other_length = AS_WORDS(rows->length) - one_length - (uint32_t)strlen("\t+\t\t\tCHG\tCAG") + (is_cg & 1);
    faults |= (words)(tabs == 0) | (other_length - 1) >> 2;
    AS_WORDS(values->methylated + first) = methylated;
    AS_WORDS(values->total + first) = methylated + read_digits(other, other_length, &faults);
    AS_WORDS(values->faults + first) = faults;
}
