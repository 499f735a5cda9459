#include <math.h>

#include "rescue/bayes/base.h"

/* Errors that a base's quality does not show, such as those of amplification. */
#define HIDDEN_ERROR 0.0005
/* The chance that a unique read shows one given wrong base. */
#define PILE_ERROR 0.003
/* The prior of each other allele, on both chromosomes and again on one. */
#define TRANSITION 0.0004
#define TRANSVERSION 0.0002
#define DISPUTED_ONE_IN 6

double ms_bayes_error(int quality) { return HIDDEN_ERROR + pow(10, -quality / 10.0); }

int ms_bayes_disputed(const uint32_t *pile, int reference) {
    if (reference == MS_N) return 1;
    uint64_t all = 0;
    for (int i = 0; i < 8; i++) all += pile[i];
    uint64_t fitting = (uint64_t)pile[reference] + pile[4 + reference];
    fitting += (reference == MS_C ? pile[MS_T] : 0) + (reference == MS_G ? pile[4 + MS_A] : 0);
    return (all - fitting) * DISPUTED_ONE_IN > all;
}

/* The odds that the next molecule has this allele rather than the reference's. */
static double allele_odds(const uint32_t *pile, int reference, int allele) {
    double with = 0, against = 0;
    for (int i = 0; i < 8; i++) {
        int side = ms_bayes_fits(i / 4, allele, i % 4) - ms_bayes_fits(i / 4, reference, i % 4);
        if (side > 0) with += pile[i];
        if (side < 0) against += pile[i];
    }
    double prior = (allele ^ reference) == 2 ? TRANSITION : TRANSVERSION;
    if (with + against == 0) return 1.5 * prior / (1 + prior / 2);
    double none = with * log(PILE_ERROR), one = (with + against) * log(0.5), both = against * log(PILE_ERROR);
    double most = fmax(none, fmax(one, both)), half = prior * exp(one - most) / 2;
    return (prior * exp(both - most) + half) / (exp(none - most) + half + 1e-30);
}

double ms_bayes_base_score(const uint32_t *pile, int reference, int strand, uint8_t call) {
    if (reference == MS_N) return log(0.25);
    int base = call & 3, cytosine = strand == MS_PLUS ? MS_C : MS_G;
    double error = ms_bayes_error(call >> 2), misread = error / 3 / (1 - error), likelihood = 0, total = 0;
    for (int allele = 0; allele < 4; allele++) {
        double odds = allele == reference ? 1 : allele_odds(pile, reference, allele);
        /* A cytosine that the reference lacks has no site, and so no known level. */
        double shown = allele == cytosine && allele != reference ? 0.5 : 1;
        likelihood += odds * (ms_bayes_fits(strand, allele, base) ? shown : misread);
        total += odds;
    }
    return log(likelihood / total);
}
