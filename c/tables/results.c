#include "tables/results.h"

#include <math.h>

#include "digits.h"

enum { MILLION = 1000000 };

static inline uint8_t *put_missing(uint8_t *out) { return (uint8_t *)memcpy(out, "NA", 2) + 2; }

static inline uint8_t *put_real(uint8_t *out, double value) {
    if (isnan(value)) return put_missing(out);
    *out = '-';
    out += value * MILLION <= -0.5;
    if (fabs(value) >= 1e13) return (uint8_t *)memcpy(out, "Inf", 3) + 3;
    uint64_t units = (uint64_t)(fabs(value) * MILLION + 0.5);
    if (units < 10 * MILLION) return ms_put_fraction(out, (uint32_t)units, 6);
    out = ms_put_number(out, units / MILLION);
    *out = '.';
    return ms_put_padded(out + 1, (uint32_t)(units % MILLION), 6);
}

static inline uint8_t *put_integer(uint8_t *out, int64_t value) {
    *out = '-';
    return ms_put_number(out + (value < 0), (uint64_t)(value < 0 ? -value : value));
}

int64_t ms_format_results(const ms_result_column *columns, int64_t column_count, int64_t rows, uint8_t *out,
                          int64_t capacity) {
    if (column_count < 1 || columns[0].width < 1) return MS_BAD_ARGUMENT;
    uint8_t *end = out;
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t index = 0; index < column_count; index++) {
            const ms_result_column column = columns[index];
            for (int64_t field = row * column.width; field < (row + 1) * column.width; field++) {
                int64_t spare = capacity - (end - out) - MS_RESULT_FIELD_BYTES;
                if (spare < 0) return MS_BUFFER_FULL;
                if (column.reals) {
                    end = put_real(end, column.reals[field]);
                } else if (column.integers[field] == INT64_MIN) {
                    end = put_missing(end);
                } else if (!column.word_ends) {
                    end = put_integer(end, column.integers[field]);
                } else {
                    int64_t word = column.integers[field];
                    if (word < 0 || word >= column.word_count) return MS_BAD_ARGUMENT;
                    int64_t start = word ? column.word_ends[word - 1] : 0, length = column.word_ends[word] - start;
                    if (start < 0 || length < 0) return MS_BAD_ARGUMENT;
                    if (length > spare) return MS_BUFFER_FULL;
                    end = (uint8_t *)memcpy(end, column.words + start, (size_t)length) + length;
                }
                *end++ = '\t';
            }
        }
        end[-1] = '\n';
    }
    return end - out;
}
