/* Numbers in a table's fields. Eight bytes must be readable at the start of any field. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define EACH_BYTE(byte) (0x0101010101010101u * (byte))

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "text is read as little-endian words");

typedef struct {
    const uint8_t *text;
    size_t length;
} field;

INLINE uint64_t load_word(const uint8_t *text) {
    uint64_t word;
    memcpy(&word, text, sizeof word);
    return word;
}

INLINE bool is_digit(uint8_t letter) { return (uint8_t)(letter - '0') < 10; }

/* Whether a field is `word`, which is in lower case, in any case. */
static inline bool is_word(field f, const char *word) {
    if (f.length != strlen(word)) return false;
    for (size_t i = 0; i < f.length; i++)
        if ((f.text[i] >= 'A' && f.text[i] <= 'Z' ? f.text[i] | 32 : f.text[i]) != word[i]) return false;
    return true;
}

static inline bool is_missing(field f) {
    return !f.length || is_word(f, "na") || is_word(f, "n/a") || is_word(f, "nan") || is_word(f, ".");
}

/* The value of the first 1 to 8 bytes of a word, without a branch on their number. */
INLINE bool eight_digits(uint64_t word, size_t length, uint64_t *value) {
    word = (word ^ EACH_BYTE('0')) << (64 - 8 * length);
    if (UNLIKELY(((word + EACH_BYTE(0x76)) | word) & EACH_BYTE(0x80))) return false;
    word = (word * (1 + (10 << 8)) >> 8) & 0x00FF00FF00FF00FF;
    word = (word * (1 + (100 << 16)) >> 16) & 0x0000FFFF0000FFFF;
    *value = word * (1 + (10000ull << 32)) >> 32;
    return true;
}

/* The same for 1 to 4 bytes, which is all that most counts need. */
INLINE bool four_digits(uint32_t word, size_t length, uint64_t *value) {
    word = (word ^ 0x30303030u) << (32 - 8 * length);
    if (UNLIKELY(((word + 0x76767676u) | word) & 0x80808080u)) return false;
    word = (word * (1 + (10 << 8)) >> 8) & 0x00FF00FF;
    *value = word * (1 + (100 << 16)) >> 16;
    return true;
}

/* Digits, perhaps with a point or a decimal comma and an exponent; else NaN. strtod would follow the locale. */
static inline double any_number(field f) {
    const uint8_t *at = f.text, *end = at + f.length;
    uint64_t digits = 0;
    int exponent = 0;
    bool seen = false, after_point = false;
    for (at += at < end && *at == '+'; at < end; at++) {
        if (is_digit(*at)) {
            bool fits = digits < 100000000000000000;
            if (fits) digits = 10 * digits + (*at - '0');
            exponent += !fits - after_point;
            seen = true;
        } else if ((*at == '.' || *at == ',') && !after_point) {
            after_point = true;
        } else {
            break;
        }
    }
    if (end - at > 1 && (*at | 32) == 'e') {
        int sign = *++at == '-' ? -1 : 1, power = 0;
        for (at += end - at > 1 && (*at == '-' || *at == '+'); at < end && is_digit(*at) && power < 1000; at++)
            power = 10 * power + (*at - '0');
        exponent += sign * power;
    }
    if (!seen || at < end) return NAN;
    double scale = 1;
    for (int left = exponent < 0 ? -exponent : exponent; left && scale < 1e300; left--) scale *= 10;
    return exponent < 0 ? (double)digits / scale : (double)digits * scale;
}

/* A whole number written as a real one, as in 1e+05 or 12.0; else -1. A huge one is held at 1e18. */
static inline int64_t any_whole_number(field f) {
    const uint8_t *end = f.text + f.length;
    /* 2.000 and 2,000 may be two or two thousand. */
    if (f.length > 4 && f.text[0] != '0' && (end[-4] == '.' || end[-4] == ',') && is_digit(end[-2])) return -1;
    double value = any_number(f);
    return value != floor(value) ? -1 : (int64_t)fmin(value, 1e18);
}

INLINE bool read_position(field f, uint64_t *value) {
    uint64_t high, low;
    if (LIKELY(f.length - 1 < 8 && eight_digits(load_word(f.text), f.length, value))) return true;
    if (f.length - 9 < 8 && eight_digits(load_word(f.text), f.length - 8, &high) &&
        eight_digits(load_word(f.text + f.length - 8), 8, &low)) {
        *value = high * 100000000 + low;
        return true;
    }
    return (*value = (uint64_t)any_whole_number(f)) != UINT64_MAX;
}

INLINE bool read_count(field f, uint64_t *value) {
    if (LIKELY(f.length - 1 < 4 && four_digits((uint32_t)load_word(f.text), f.length, value))) return true;
    return (*value = (uint64_t)any_whole_number(f)) != UINT64_MAX;
}

/* One digit, a point, and one to six more. */
INLINE bool read_fixed_point(field f, double *value) {
    static const double scales[] = {1e1, 1e2, 1e3, 1e4, 1e5, 1e6};
    uint64_t word = load_word(f.text), digits;
    if (UNLIKELY(f.length - 3 >= 6 || f.text[1] != '.')) return false;
    if (UNLIKELY(!eight_digits((word >> 8 & ~(uint64_t)0xFF) | (word & 0xFF), f.length - 1, &digits))) return false;
    *value = (double)(int64_t)digits / scales[f.length - 3];
    return true;
}

/* A number from 0 to `most`, or NaN where the field says that it is missing. */
INLINE bool read_share(field f, double most, double *value) {
    if (!read_fixed_point(f, value) && isnan(*value = any_number(f))) return is_missing(f);
    return *value <= most * (1 + 1e-6); /* sums of posteriors overshoot by rounding */
}
