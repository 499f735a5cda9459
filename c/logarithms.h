/* log and exp without calls or branches, so that a loop over them is vectorised. In double precision both are within
 * 1e-15 of the truth, relatively. Unlike the library's, they round alike on every system. */
#pragma once

#include <stdint.h>
#include <string.h>

/* log 2 in two parts. The first is short enough that its product with any exponent is exact. */
#define MS_LOG_2_HIGH 0x1.62e42feep-1
#define MS_LOG_2_LOW 0x1.a39ef35793c76p-33

static inline uint64_t ms_bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double ms_double_of(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* For a positive, normal number. It is split into 2^k m with m near 1, and log m = 2 artanh((m - 1) / (m + 1)). */
static inline double ms_log(double x) {
    const uint64_t least_m = ms_bits_of(0.70710678118654752), fraction = ((uint64_t)1 << 52) - 1;
    uint64_t bits = ms_bits_of(x) + (ms_bits_of(1) - least_m);
    double k = ms_double_of(ms_bits_of(0x1p52) | bits >> 52) - (0x1p52 + 1023);
    double m = ms_double_of((bits & fraction) + least_m);
    double s = (m - 1) / (m + 1), s2 = s * s, s4 = s2 * s2, s8 = s4 * s4;
    /* The series is summed in groups, which need not wait for each other. */
    double first = (2. / 3 + s2 * (2. / 5)) + s4 * (2. / 7 + s2 * (2. / 9));
    double second = (2. / 11 + s2 * (2. / 13)) + s4 * (2. / 15 + s2 * (2. / 17));
    double series = first + s8 * (second + s8 * (2. / 19));
    return k * MS_LOG_2_HIGH + ((2 * s + k * MS_LOG_2_LOW) + s * s2 * series);
}

/* For x from -700 to 700. It is split into k log 2 + r with r near 0, and exp r is Taylor's series. */
static inline double ms_exp(double x) {
    const double rounder = 0x1.8p52; /* a sum with this holds the nearest integer in its last bits */
    double rounded = x * (1 / (MS_LOG_2_HIGH + MS_LOG_2_LOW)) + rounder, k = rounded - rounder;
    double r = (x - k * MS_LOG_2_HIGH) - k * MS_LOG_2_LOW, r2 = r * r, r4 = r2 * r2;
    double first = (1. / 2 + r * (1. / 6)) + r2 * (1. / 24 + r * (1. / 120));
    double second = (1. / 720 + r * (1. / 5040)) + r2 * (1. / 40320 + r * (1. / 362880));
    double third = (1. / 3628800 + r * (1. / 39916800)) + r2 * (1. / 479001600);
    double series = 1 + (r + r2 * (first + r4 * (second + r4 * third)));
    return ms_double_of(ms_bits_of(series) + (ms_bits_of(rounded) << 52));
}

/* The same in single precision, for x from -80 to 0, within a few millionths. */
static inline float ms_single_exp(float x) {
    const float rounder = 0x1.8p23f; /* a sum with this holds the nearest integer in its last bits */
    float rounded = x * 1.44269504f + rounder, r = x - (rounded - rounder) * 0.693147181f, r2 = r * r;
    float series = (1 + r) + r2 * ((1.f / 2 + r * (1.f / 6)) + r2 * ((1.f / 24 + r * (1.f / 120)) + r2 * (1.f / 720)));
    uint32_t bits, exponent;
    memcpy(&bits, &series, sizeof bits);
    memcpy(&exponent, &rounded, sizeof exponent);
    bits += exponent << 23;
    memcpy(&series, &bits, sizeof series);
    return series;
}
