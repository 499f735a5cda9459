/* Half-precision floats, as their bits. Sizes under 2^-14 become zero, and none is over 60,000. */
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

enum { MS_EXPONENT_SHIFT = (127 - 15) << 10 };

/* In integers, whose order is that of the sizes, so that it needs no branch. */
static inline uint16_t ms_to_half(float value) {
    enum { LEAST = 1 << 10, MOST = 0x7B53 };
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    int32_t size = (int32_t)(((bits & 0x7FFFFFFF) + 0xFFF + (bits >> 13 & 1)) >> 13) - MS_EXPONENT_SHIFT;
    size = size < MOST ? size : MOST;
    return (uint16_t)((uint32_t)(size & -(size >= LEAST)) | (bits >> 16 & 0x8000));
}

static inline float ms_from_half(uint16_t half) {
    uint32_t size = half & 0x7FFFu, bits = (size >> 10 ? (size + MS_EXPONENT_SHIFT) << 13 : 0) | (half & 0x8000u) << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}
