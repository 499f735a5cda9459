/* A set of stretches of the genome, each about as long as a read, in MS_STRETCH_SET_BYTES whatever its size.
 * Contigs start at scattered bits, so two stretches may share one. */
#pragma once

#include "rescue/candidate.h"

enum { MS_STRETCH_BASES = 128 };

static inline uint32_t ms_stretch(int32_t contig, uint32_t position) {
    return (uint32_t)contig * 0x9E3779B1u + position / MS_STRETCH_BASES;
}

static inline void ms_add_stretch(uint8_t *set, uint32_t stretch) {
    set[stretch / 8 % MS_STRETCH_SET_BYTES] |= (uint8_t)(1 << stretch % 8);
}

/* The same where other threads may add too. */
static inline void ms_add_shared_stretch(uint8_t *set, uint32_t stretch) {
    uint8_t *byte = set + stretch / 8 % MS_STRETCH_SET_BYTES, bit = (uint8_t)(1 << stretch % 8);
    if (!(__atomic_load_n(byte, __ATOMIC_RELAXED) & bit)) __atomic_fetch_or(byte, bit, __ATOMIC_RELAXED);
}

static inline int ms_has_stretch(const uint8_t *set, uint32_t stretch) {
    return set[stretch / 8 % MS_STRETCH_SET_BYTES] >> stretch % 8 & 1;
}
