/* The likelihood of a read's base, given the reference and the alleles that unique reads show there. */
#pragma once

#include "rescue/bayes/bayes.h"
#include "sites.h"

/* Whether a read of this strand shows this allele as this base, with or without conversion. */
static inline int ms_bayes_fits(int strand, int allele, int base) {
    /* A nibble for each allele, with a bit for each base. */
    return (strand == MS_PLUS ? 0x84A1 : 0x8521) >> (4 * allele + base) & 1;
}

#define MS_BAYES_FEW_READS 16

/* What base scores share, worked out when it is first needed. Zero it. */
typedef struct {
    double misread[64];                                            /* by quality */
    double allele_odds[2][MS_BAYES_FEW_READS][MS_BAYES_FEW_READS]; /* [is a transition][reads with][against] */
} ms_bayes_base_cache;

/* Whether enough of a position's pileup, [strand][base], mismatches the reference to matter to a base that fits. */
static inline int ms_bayes_disputed(const uint32_t *pileup, int reference) {
    enum { ONE_IN = 6 }; /* well above the rate of errors, and well below the half that a heterozygote shows */
    if (reference == MS_N) return 1;
    uint64_t all = 0;
    for (int i = 0; i < 8; i++) all += pileup[i];
    uint64_t fitting = (uint64_t)pileup[reference] + pileup[4 + reference];
    fitting += (uint64_t)(reference == MS_C) * pileup[MS_T] + (uint64_t)(reference == MS_G) * pileup[4 + MS_A];
    return (all - fitting) * ONE_IN > all;
}

/* What the other reads show at a position, as [strand][base]. */
typedef struct {
    uint32_t unique[8], multireads[8];
    int places;       /* of the read, and so of most of those multireads */
    double fair_share; /* of this place */
} ms_bayes_others;

/* The log likelihood of a call, less that of a plain match. At a reference cytosine it leaves methylation out. */
double ms_bayes_base_score(const ms_bayes_others *others, int reference, int strand, uint8_t call,
                           ms_bayes_base_cache *cache);
