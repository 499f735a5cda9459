/* Half-precision floats, as their bits. Sizes under 2^-14 become zero, and none is over 60,000. */
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

enum { MS_EXPONENT_SHIFT = (127 - 15) << 10 };

static inline uint16_t ms_to_half(float value) {
    float size = fabsf(value) < 60000 ? fabsf(value) : 60000;
    uint32_t bits;
    memcpy(&bits, &size, sizeof bits);
    bits = ((bits + 0xFFF + (bits >> 13 & 1)) >> 13) - MS_EXPONENT_SHIFT;
    return (uint16_t)((size < 0x1p-14f ? 0 : bits) | (uint32_t)(value < 0) << 15);
}

static inline float ms_from_half(uint16_t half) {
    uint32_t size = half & 0x7FFFu, bits = (size >> 10 ? (size + MS_EXPONENT_SHIFT) << 13 : 0) | (half & 0x8000u) << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}
