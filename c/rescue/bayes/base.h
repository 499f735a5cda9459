/* The likelihood of a read's base, given the reference and the alleles that unique reads show there. */
#pragma once

#include "sites.h"

/* Whether a read of this strand shows this allele as this base, with or without conversion. */
static inline int ms_bayes_fits(int strand, int allele, int base) {
    /* A nibble for each allele, with a bit for each base. */
    return (strand == MS_PLUS ? 0x84A1 : 0x8521) >> (4 * allele + base) & 1;
}

/* The chance that a base of this quality is wrong. */
double ms_bayes_error(int quality);

/* Whether enough of a position's pileup, [strand][base], mismatches the reference to matter to a base that fits. */
int ms_bayes_disputed(const uint32_t *pileup, int reference);

/* The log likelihood of a call, less that of a plain match. At a reference cytosine it leaves methylation out. */
double ms_bayes_base_score(const uint32_t *pileup, int reference, int strand, uint8_t call);
