/* Sixteen calls or bases at a time, which every processor can hold in a register. */
#pragma once

#include <stdint.h>
#include <string.h>

enum { MS_VECTOR_BYTES = 16 };

typedef uint8_t ms_bytes __attribute__((vector_size(MS_VECTOR_BYTES)));
typedef uint16_t ms_byte_pairs __attribute__((vector_size(MS_VECTOR_BYTES)));
typedef uint8_t ms_half_vector __attribute__((vector_size(MS_VECTOR_BYTES / 2)));

static inline ms_bytes ms_load_bytes(const uint8_t *bytes) {
    ms_bytes vector;
    memcpy(&vector, bytes, sizeof vector);
    return vector;
}

/* From half as many bytes, the high half of each first. */
static inline ms_bytes ms_load_nibbles(const uint8_t *bytes) {
    ms_half_vector packed;
    memcpy(&packed, bytes, sizeof packed);
    ms_byte_pairs pairs = __builtin_convertvector(packed, ms_byte_pairs);
    return (ms_bytes)(pairs >> 4 | (pairs & 15) << 8);
}

static inline void ms_store_bytes(uint8_t *bytes, ms_bytes vector) { memcpy(bytes, &vector, sizeof vector); }

/* A bit for each byte that a comparison has set, the first byte lowest. */
static inline uint64_t ms_bits_of(ms_bytes truths) {
    uint64_t halves[2];
    truths &= (ms_bytes){1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    memcpy(halves, &truths, sizeof halves);
    return halves[0] * 0x0101010101010101u >> 56 | halves[1] * 0x0101010101010101u >> 56 << 8;
}

/* How many bytes a comparison has set. */
static inline int ms_count_of(ms_bytes truths) {
    uint64_t halves[2];
    truths &= 1;
    memcpy(halves, &truths, sizeof halves);
    return (int)((halves[0] + halves[1]) * 0x0101010101010101u >> 56);
}
