/* Numbers as text, without printf. Each function returns the end of what it wrote, and may scribble 8 bytes past it. */
#pragma once

#include <stdint.h>
#include <string.h>

#define MS_ASCII_ZEROS 0x3030303030303030u

/* f(digits) for each value below 10^4 in turn. The digits are one to a byte, the first in the lowest. */
#define MS_EACH_FOUR_DIGITS(f) MS_EACH_3(f, 0), MS_EACH_3(f, 1), MS_EACH_3(f, 2), MS_EACH_3(f, 3), MS_EACH_3(f, 4), \
    MS_EACH_3(f, 5), MS_EACH_3(f, 6), MS_EACH_3(f, 7), MS_EACH_3(f, 8), MS_EACH_3(f, 9)
#define MS_EACH_3(f, n) MS_EACH_2(f, 00##n), MS_EACH_2(f, 10##n), MS_EACH_2(f, 20##n), MS_EACH_2(f, 30##n), \
    MS_EACH_2(f, 40##n), MS_EACH_2(f, 50##n), MS_EACH_2(f, 60##n), MS_EACH_2(f, 70##n), MS_EACH_2(f, 80##n), \
    MS_EACH_2(f, 90##n)
#define MS_EACH_2(f, n) MS_EACH_1(f, 00##n), MS_EACH_1(f, 10##n), MS_EACH_1(f, 20##n), MS_EACH_1(f, 30##n), \
    MS_EACH_1(f, 40##n), MS_EACH_1(f, 50##n), MS_EACH_1(f, 60##n), MS_EACH_1(f, 70##n), MS_EACH_1(f, 80##n), \
    MS_EACH_1(f, 90##n)
#define MS_EACH_1(f, n) f(0x00##n), f(0x10##n), f(0x20##n), f(0x30##n), f(0x40##n), f(0x50##n), f(0x60##n), \
    f(0x70##n), f(0x80##n), f(0x90##n)

static inline uint32_t ms_four_digits(uint32_t value) {
    static const uint32_t digits[10000] = {MS_EACH_FOUR_DIGITS((uint32_t))};
    return digits[value];
}

static inline uint64_t ms_eight_digits(uint32_t value) {
    return ms_four_digits(value / 10000) | (uint64_t)ms_four_digits(value % 10000) << 32;
}

static inline uint8_t *ms_put_bytes(uint8_t *out, const void *bytes, size_t size) {
    return (uint8_t *)memcpy(out, bytes, size) + size;
}

static inline uint8_t *ms_put_word(uint8_t *out, uint64_t word, int length) {
    memcpy(out, &word, sizeof word);
    return out + length;
}

/* The last `width` (1 to 8) digits of a value below 10^8. */
static inline uint8_t *ms_put_padded(uint8_t *out, uint32_t value, int width) {
    return ms_put_word(out, (ms_eight_digits(value) | MS_ASCII_ZEROS) >> 8 * (8 - width), width);
}

static inline uint8_t *ms_put_below_1e8(uint8_t *out, uint32_t value) {
    uint64_t digits = ms_eight_digits(value);
    int zeros = __builtin_ctzll(digits | (uint64_t)1 << 56) / 8;
    return ms_put_word(out, (digits | MS_ASCII_ZEROS) >> 8 * zeros, 8 - zeros);
}

static inline uint8_t *ms_put_number(uint8_t *out, uint64_t value) {
    const uint64_t eight = 100000000;
    if (value < eight) return ms_put_below_1e8(out, (uint32_t)value);
    uint64_t high = value / eight;
    if (high < eight) out = ms_put_below_1e8(out, (uint32_t)high);
    else out = ms_put_padded(ms_put_below_1e8(out, (uint32_t)(high / eight)), (uint32_t)(high % eight), 8);
    return ms_put_padded(out, (uint32_t)(value % eight), 8);
}

/* value / 10, exact up to 100. */
static inline uint32_t ms_tens(uint32_t value) { return value * 103 >> 10; }

/* As ms_put_number, for a count, which nearly always has one digit or two. A branch on which would mispredict. */
static inline uint8_t *ms_put_count(uint8_t *out, uint32_t value) {
    if (value >= 100) return ms_put_number(out, value);
    uint32_t tens = ms_tens(value), single = value < 10;
    return ms_put_word(out, (0x3030u | tens | (value - 10 * tens) << 8) >> 8 * single, 2 - (int)single);
}

/* units / 10^decimals, for 1 to 6 decimals and a value below 10. */
static inline uint8_t *ms_put_fraction(uint8_t *out, uint32_t units, int decimals) {
    uint64_t digits = (ms_eight_digits(units) | MS_ASCII_ZEROS) >> 8 * (7 - decimals);
    return ms_put_word(out, (digits & 0xFF) | (uint64_t)'.' << 8 | digits >> 8 << 16, decimals + 2);
}
