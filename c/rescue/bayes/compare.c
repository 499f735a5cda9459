/* From the scores of a read's places to their shares of it. */
#include "rescue/bayes/bayes.h"
#include "rescue/bayes/half.h"

/* A natural log, about that of four mismatches. */
#define RULED_OUT 30.0

static double greater(double a, double b) { return a > b ? a : b; }

static double unsupported_score(const ms_bayes_scored *place) { return place->score - ms_from_half(place->support); }

/* Among the places that the sequence allows. On the wrong strand a read looks unconverted, which gives it a great
 * support that says nothing of any copy. */
static double best_support_of(const ms_bayes_scored *places, int64_t count) {
    double best_unsupported = -INFINITY, best = -INFINITY;
    for (int64_t i = 0; i < count; i++) best_unsupported = greater(best_unsupported, unsupported_score(places + i));
    for (int64_t i = 0; i < count; i++)
        if (unsupported_score(places + i) >= best_unsupported - RULED_OUT)
            best = greater(best, ms_from_half(places[i].support));
    return best;
}

/* What a place gains from the chance that it is like the best supported one. Without this, the one copy that has
 * unique reads would draw the reads of all the copies that are like it. */
static double borrowed_support(const ms_bayes_scored *place, double best_support, double alike_share) {
    double support = ms_from_half(place->support), lead = best_support - support;
    if (lead == 0) return 0;
    /* A site's depth counts the reads of one strand in two, which gives the chance that no unique read lies there. */
    double log_chance = -2 * ms_from_half(place->depth) - greater(-support, 0);
    double shift = greater(log_chance + lead, 0);
    double unlike = 1 - alike_share * exp(log_chance), smaller = exp(-fabs(log_chance + lead));
    return shift + log(shift > 0 ? unlike * smaller + alike_share : unlike + alike_share * smaller);
}

/* The places that nearly tie with the best share their mean. A slight edge is usually one uncertain estimate of a
 * region, which all of its reads share. To follow it would send every methylated read to one copy, and make up a
 * difference between the copies. Returns that mean. */
static double compare_read(const ms_bayes_comparison *rules, const ms_bayes_scored *places, int64_t count,
                           double *odds) {
    double best_support = best_support_of(places, count), best = -INFINITY, total = 0, near_total = 0, near_count = 0;
    for (int64_t i = 0; i < count; i++) {
        odds[i] = places[i].score + borrowed_support(places + i, best_support, rules->alike_share);
        best = greater(best, odds[i]);
    }
    for (int64_t i = 0; i < count; i++) {
        odds[i] = exp(rules->evidence_weight * (odds[i] - best));
        int is_near = odds[i] * rules->pooled_odds >= 1;
        total += odds[i];
        near_total += odds[i] * is_near;
        near_count += is_near;
    }
    double mean = near_total / near_count;
    for (int64_t i = 0; i < count; i++) odds[i] = (odds[i] * rules->pooled_odds >= 1 ? mean : odds[i]) / total;
    return mean / total;
}

void ms_bayes_compare_places(const ms_bayes_comparison *rules, const ms_bayes_scored *places, int64_t count,
                             double *posteriors, double *greatest) {
    for (int64_t first = 0, end = 0; first < count;) {
        while (end < count && places[end].read == places[first].read) end++;
        double best = compare_read(rules, places + first, end - first, posteriors + first);
        for (; first < end; first++) greatest[first] = best;
    }
}
