#include <math.h>

#include "rescue/bayes/base.h"

/* Errors that a base's quality does not show, such as those of amplification: about Q33. */
#define HIDDEN_ERROR 0.0005
/* The chance that a unique read shows one given wrong base: a third of 1%, since quality is not kept. */
#define PILEUP_ERROR 0.003
/* The prior of each other allele, on both chromosomes and again on one. They add up to one or two variants in a
 * kilobase, half of them transitions. */
#define TRANSITION 0.0004
#define TRANSVERSION 0.0002

double ms_bayes_misread(int quality) {
    double error = fmin(HIDDEN_ERROR + pow(10, -quality / 10.0), 0.75);
    return error / 3 / (1 - error);
}

static double odds_from_reads(double prior, double with, double against) {
    if (with + against == 0) return 1.5 * prior / (1 + prior / 2);
    /* The log likelihoods of the pileup if no chromosome has the allele, one has, or both have. */
    double none = with * log(PILEUP_ERROR), one = (with + against) * log(0.5), both = against * log(PILEUP_ERROR);
    double most = fmax(none, fmax(one, both)), half = prior * exp(one - most) / 2;
    return (prior * exp(both - most) + half) / (exp(none - most) + half + 1e-30);
}

/* The odds that the next molecule has this allele rather than the reference's. */
static double allele_odds(const uint32_t *pileup, int reference, int allele, ms_bayes_base_cache *cache) {
    uint64_t with = 0, against = 0;
    for (int i = 0; i < 8; i++) {
        int side = ms_bayes_fits(i / 4, allele, i % 4) - ms_bayes_fits(i / 4, reference, i % 4);
        with += (uint64_t)(side > 0) * pileup[i];
        against += (uint64_t)(side < 0) * pileup[i];
    }
    int is_transition = (allele ^ reference) == 2, are_few = with < MS_BAYES_FEW_READS && against < MS_BAYES_FEW_READS;
    double uncached = 0, *odds = are_few ? &cache->allele_odds[is_transition][with][against] : &uncached;
    if (*odds == 0) *odds = odds_from_reads(is_transition ? TRANSITION : TRANSVERSION, (double)with, (double)against);
    return *odds;
}

double ms_bayes_base_score(const uint32_t *pileup, int reference, int strand, uint8_t call,
                           ms_bayes_base_cache *cache) {
    /* A masked base is probably that of the other copies. At a chance of 1/4, each would drive reads to them. */
    if (reference == MS_N) return 0;
    int base = call & 3, cytosine = strand == MS_PLUS ? MS_C : MS_G;
    if (cache->misread[call >> 2] == 0) cache->misread[call >> 2] = ms_bayes_misread(call >> 2);
    double misread = cache->misread[call >> 2], likelihood = 0, total = 0;
    for (int allele = 0; allele < 4; allele++) {
        double odds = allele == reference ? 1 : allele_odds(pileup, reference, allele, cache);
        /* A cytosine that the reference lacks has no site, and so no known level. */
        double shown = allele == cytosine && allele != reference ? 0.5 : 1;
        likelihood += odds * (ms_bayes_fits(strand, allele, base) ? shown : misread);
        total += odds;
    }
    return log(likelihood / total);
}
