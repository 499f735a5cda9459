/* Sequence contexts from base codes. */
#pragma once

#include "sites.h"

static inline uint8_t ms_complement(uint8_t base) { return base < MS_N ? (uint8_t)(MS_T - base) : MS_N; }

static inline uint8_t ms_context(uint8_t second, uint8_t third) { return (uint8_t)(MS_BASE_CODES * second + third); }

/* The context of the cytosine at *base. The two bases beyond it, on its strand, must be readable. */
static inline uint8_t ms_context_at(const uint8_t *base, int strand) {
    return strand == MS_PLUS ? ms_context(base[1], base[2])
                             : ms_context(ms_complement(base[-1]), ms_complement(base[-2]));
}

static inline int ms_context_class(uint8_t context) {
    int second = context / MS_BASE_CODES, third = context % MS_BASE_CODES;
    if (second == MS_G) return MS_CG;
    if (context >= MS_CONTEXT_CODES || second == MS_N || third == MS_N) return MS_NO_CLASS;
    return third == MS_G ? MS_CHG : MS_CHH;
}
