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

/* A table, since a branch on the class could not be predicted. */
static inline int ms_context_class(uint8_t context) {
    static const uint8_t classes[MS_CONTEXT_CODES] = {
        MS_CHH,      MS_CHH,      MS_CHG,      MS_CHH,      MS_NO_CLASS, MS_CHH,      /* CAA, CAC, CAG, CAT, CAN, CAH */
        MS_CHH,      MS_CHH,      MS_CHG,      MS_CHH,      MS_NO_CLASS, MS_CHH,      /* CC */
        MS_CG,       MS_CG,       MS_CG,       MS_CG,       MS_CG,       MS_CG,       /* CG */
        MS_CHH,      MS_CHH,      MS_CHG,      MS_CHH,      MS_NO_CLASS, MS_CHH,      /* CT */
        MS_NO_CLASS, MS_NO_CLASS, MS_NO_CLASS, MS_NO_CLASS, MS_NO_CLASS, MS_NO_CLASS, /* CN */
        MS_CHH,      MS_CHH,      MS_CHG,      MS_CHH,      MS_NO_CLASS, MS_CHH};     /* CH */
    return context < MS_CONTEXT_CODES ? classes[context] : MS_NO_CLASS;
}

/* 1 if ms_context_class(context) is `class`, which is not MS_NO_CLASS. It needs no table, so loops vectorise. */
static inline uint8_t ms_is_of_class(uint8_t context, int class) {
    uint8_t second = (uint8_t)(context / MS_BASE_CODES), third = (uint8_t)(context - MS_BASE_CODES * second);
    if (class == MS_CG) return second == MS_G;
    uint8_t is_ch = (second != MS_G) & (second != MS_N) & (second < MS_BASE_CODES);
    return is_ch & (class == MS_CHG ? third == MS_G : (third != MS_G) & (third != MS_N));
}
