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
/* Where the reference tells copies apart, its base at one of them is often a variant that the sample lacks. This is the
 * prior that the copy has its sisters' allele instead, on both chromosomes and again on one. */
#define SISTERS_ALLELE 0.05
/* Multireads cannot show which copies have an allele if several have the reference's. A large family shares
 * the prior of a few copies, or no base could place a read there. */
#define ANY_COPYS_ALLELE 0.01
#define FEW_COPIES 4.0

double ms_bayes_misread(int quality) {
    double error = fmin(HIDDEN_ERROR + pow(10, -quality / 10.0), 0.75);
    return error / 3 / (1 - error);
}

typedef struct {
    double with, against;
} votes;

static votes votes_on(const uint32_t *pileup, int reference, int allele) {
    uint64_t with = 0, against = 0;
    for (int i = 0; i < 8; i++) {
        int side = ms_bayes_fits(i / 4, allele, i % 4) - ms_bayes_fits(i / 4, reference, i % 4);
        with += (uint64_t)(side > 0) * pileup[i];
        against += (uint64_t)(side < 0) * pileup[i];
    }
    return (votes){(double)with, (double)against};
}

/* Against no chromosome having an allele, the odds that one has it, and that both have. */
typedef struct {
    double one, both;
} genotypes;

static double odds_from_reads(genotypes prior, votes unique) {
    if (unique.with + unique.against == 0) return (prior.both + prior.one / 2) / (1 + prior.one / 2);
    /* The log likelihoods of the pileup. */
    double none = unique.with * log(PILEUP_ERROR), both = unique.against * log(PILEUP_ERROR);
    double one = (unique.with + unique.against) * log(0.5);
    double most = fmax(none, fmax(one, both)), half = prior.one * exp(one - most) / 2;
    return (prior.both * exp(both - most) + half) / (exp(none - most) + half + 1e-30);
}

/* If the allele is that of the other copies, only this one's own share of the multireads can show the reference's.
 * So their lack speaks for the allele. It gets even odds at most, since the sample may lack the whole copy.
 * A shallow copy, as off a capture's target, shows little and gives few of the reads. */
static genotypes from_multireads(votes multireads, int places, double fair_share) {
    double own = fair_share / fmax(places, 2);
    double one = multireads.with * log((1 - own / 2) / (1 - own)) + multireads.against * log(0.5);
    double both = multireads.against * log(fmin(PILEUP_ERROR / own, 0.5)) - multireads.with * log(1 - own);
    double most = fmax(-log(SISTERS_ALLELE), fmax(one, both));
    double anywhere = ANY_COPYS_ALLELE * fmin(1, FEW_COPIES / fmax(places, 1)) * (multireads.with > 0);
    return (genotypes){fair_share * exp(one - most), fair_share * exp(both - most) + anywhere};
}

/* The odds that the next molecule has this allele rather than the reference's. Only one that the read shows in place of
 * the reference's can be another copy's. */
static double allele_odds(const ms_bayes_others *others, int reference, int allele, int is_shown,
                          ms_bayes_base_cache *cache) {
    votes unique = votes_on(others->unique, reference, allele);
    int is_transition = (allele ^ reference) == 2;
    double prior = is_transition ? TRANSITION : TRANSVERSION;
    if (is_shown) {
        votes multireads = votes_on(others->multireads, reference, allele);
        genotypes more = from_multireads(multireads, others->places, others->fair_share);
        return odds_from_reads((genotypes){prior + more.one, prior + more.both}, unique);
    }
    double uncached = 0, *odds = &uncached;
    if (unique.with < MS_BAYES_FEW_READS && unique.against < MS_BAYES_FEW_READS)
        odds = &cache->allele_odds[is_transition][(int)unique.with][(int)unique.against];
    if (*odds == 0) *odds = odds_from_reads((genotypes){prior, prior}, unique);
    return *odds;
}

double ms_bayes_base_score(const ms_bayes_others *others, int reference, int strand, uint8_t call,
                           ms_bayes_base_cache *cache) {
    /* A masked base is probably that of the other copies. At a chance of 1/4, each would drive reads to them. */
    if (reference == MS_N) return 0;
    int base = call & 3, cytosine = strand == MS_PLUS ? MS_C : MS_G;
    if (cache->misread[call >> 2] == 0) cache->misread[call >> 2] = ms_bayes_misread(call >> 2);
    double misread = cache->misread[call >> 2], likelihood = 0, total = 0;
    for (int allele = 0; allele < 4; allele++) {
        int is_shown = ms_bayes_fits(strand, allele, base) && !ms_bayes_fits(strand, reference, base);
        double odds = allele == reference ? 1 : allele_odds(others, reference, allele, is_shown, cache);
        /* A cytosine that the reference lacks has no site, and so no known level. */
        double shown = allele == cytosine && allele != reference ? 0.5 : 1;
        likelihood += odds * (ms_bayes_fits(strand, allele, base) ? shown : misread);
        total += odds;
    }
    return log(likelihood / total);
}
