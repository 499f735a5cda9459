/* Columns of numbers and words as lines of tab-separated text. */
#pragma once

#include <stdint.h>

#include "status.h"

/* No number needs more bytes than this, and no word more than this and its length. */
#define MS_RESULT_FIELD_BYTES 40

/* `width` fields for each row, stored row by row. NaN and INT64_MIN print as NA. */
typedef struct {
    int64_t width;
    const double *reals;     /* printed with six decimals, or as Inf from 10^13; or NULL, and then: */
    const int64_t *integers; /* printed as they are if `word_ends` is NULL, else each picks a word */
    const uint8_t *words;
    const int64_t *word_ends;
    int64_t word_count;
} ms_result_column;

/* Returns the bytes written. */
int64_t ms_format_results(const ms_result_column *columns, int64_t column_count, int64_t rows, uint8_t *out,
                          int64_t capacity);
