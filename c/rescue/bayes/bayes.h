/* The likelihood of a multiread at each of its places. docs/methods/rescue-model.md describes the model.
 *
 * The cytosines of a window of the genome make a chain of sites. A candidate is a run of that chain, with a call for
 * each site. */
#pragma once

#include "rescue/differences.h"

/* Two vectors of four floats. */
#define MS_BAYES_STATES 8
/* A site with more reads is scaled down to this many, which keeps the tables by counts small. */
#define MS_BAYES_MAX_DEPTH 31
/* The gap that starts the chain afresh; no gap is larger. Real sequence seldom goes so far without C or G. */
#define MS_BAYES_RESTART 127
/* Fine enough for a window of coverage. */
#define MS_BAYES_BIN_BASES 20

/* What unique reads show at one position. */
typedef struct {
    uint32_t steps[2];   /* by strand, modulo 2^32: they add up to the reads that show the converted reference */
    uint32_t kept;       /* reads that show the reference's cytosine */
    uint32_t mismatches; /* its number in the window's list, from 1; or 0 if it has none */
} ms_bayes_column;

typedef struct {
    uint32_t bases[8]; /* [strand][base] */
} ms_bayes_mismatches;

/* A range of whole bins, which may overhang the ends of its contig. The arrays cover one base more than
 * MS_EVIDENCE_REACH beyond it. They start at zero. */
typedef struct {
    ms_bases reference;
    ms_bayes_column *columns;
    ms_bayes_mismatches *mismatches; /* from malloc; it grows as need be */
    uint32_t mismatch_count, mismatch_capacity;
    uint32_t *starts; /* for each bin, the unique fragments whose leftmost base is in it */
    uint8_t *reached; /* and whether a unique read covers any of it */
} ms_bayes_window;

void ms_bayes_free_mismatches(ms_bayes_window *window);

/* Give a new window what the last one holds of it. Neither end of the new one may lie before the last one's. */
int ms_bayes_carry_over(const ms_bayes_window *last, ms_bayes_window *window);

/* Step past the reads that start before the window's end, and add them to it. PCR copies and molecules that escaped
 * conversion are left out. `recent` holds MS_RECENT_MOLECULES hashes, zero at first. */
int ms_bayes_pile(ms_read_cursor *cursor, uint64_t *recent, ms_buffer *reads, ms_bayes_window *window);

/* Add what each candidate has of its read to the bin where it starts. The bins begin at position `start`. */
int ms_bayes_add_shares(ms_buffer *candidates, int64_t start, double *bins, int64_t bin_count);

/* The good calls of the candidates that start in a tile, without PCR copies. */
typedef struct {
    int64_t start, length;
    uint8_t *reads; /* [strand][base][position], zero at first; a count stops at 255, which is proof enough */
} ms_bayes_multireads;

int ms_bayes_pile_multireads(ms_buffer *candidates, const ms_bayes_multireads *tile);

typedef struct {
    int64_t coverage_bins, flank_bins; /* to each side */
} ms_bayes_reaches;

/* An N hides a site, and makes the aligner give the fragments over it to another copy, as unique. So a masked place's
 * methylation cannot be compared with that of the others. It has this as its mixedness. */
#define MS_BAYES_MASKED 255

/* What lies around a bin. A repeat is a run of bins around which over a fifth of the starts are multireads. */
typedef struct {
    double starts;       /* of fragments, in the window of coverage */
    float repeat_starts; /* the mean for such a window, over that one and as much of its repeat as the flank holds */
    float fair_share;    /* the part of an equal share of the multireads that the flanks' depth lets a copy give */
    uint8_t is_anchored; /* unique reads reach into a repeat within the flank, and so show more than the flank */
    uint8_t is_sampled;  /* its window is near multireads, and not cut short by an N */
    uint8_t is_unique;   /* its window lies outside repeats */
    uint8_t is_masked;   /* a fragment that starts here is near an N */
} ms_bayes_around;

/* For each of the window's bins, given the multireads that start in each. */
int ms_bayes_survey(const ms_bayes_window *window, const double *shared, ms_bayes_reaches reaches,
                    ms_bayes_around *around);

/* Plants methylate these differently. The last is the rest of CHH, and any context with an N. */
enum { MS_BAYES_CG, MS_BAYES_CWG, MS_BAYES_CCG, MS_BAYES_CWA, MS_BAYES_CHH };

/* Over the CGs with two reads on each strand: how much more often two reads differ across strands than on one. */
typedef struct {
    int64_t compared;
    double discordance;
} ms_bayes_strands;

/* Write each site's gap, and its row of the tables below, whose shape is [context][methylated][unmethylated]. There
 * must be room for one at each base. With `tied`, the two strands of a CG are one site, and they are compared.
 * Returns the number of sites. */
int64_t ms_bayes_list_sites(const ms_bayes_window *window, int tied, uint32_t *rows, uint32_t *gaps,
                            ms_bayes_strands *strands);

/* The odds that a base of this quality is one given wrong base, against the right one. */
double ms_bayes_misread(int quality);

/* A site's call is quality << 1 | methylated, or 0 where the read shows nothing. */
#define MS_BAYES_CALLS 128
/* Patterns are as many as states, so that they take the same two vectors. */
#define MS_BAYES_PATTERNS 8

/* What a step looks up by one index lies together, since a table for each would leave the loop short of registers. */
typedef struct {
    float emission[MS_BAYES_STATES]; /* from 1e-4 to 1 */
    float level[MS_BAYES_STATES];    /* the chance that one more read is methylated */
} ms_bayes_by_row;

typedef struct {
    float stay[MS_BAYES_STATES];  /* the chance that the state is not drawn anew */
    float leave[MS_BAYES_STATES]; /* and that it is */
} ms_bayes_by_gap;

typedef struct {
    float offset[MS_BAYES_STATES], slope[MS_BAYES_STATES]; /* its likelihood is offset + slope * the site's level */
    float unseen[MS_BAYES_STATES];                         /* that likelihood at a site with no reads */
    float pattern[MS_BAYES_PATTERNS];                      /* its log, in a molecule that follows each pattern */
} ms_bayes_by_call;

typedef struct {
    const ms_bayes_by_row *by_row;
    const ms_bayes_by_gap *by_gap;
    const ms_bayes_by_call *by_call; /* [context][call] */
    float jump[MS_BAYES_STATES];     /* what a state is drawn from */
    float shares[MS_BAYES_STATES];   /* of the genome */
    int tied;
} ms_bayes_model;

/* The molecule is like the unique reads at the place, like those of any place, or follows one pattern throughout. */
enum { MS_BAYES_LIKE_PLACE, MS_BAYES_LIKE_GENOME, MS_BAYES_LIKE_PATTERNS, MS_BAYES_EXPLANATIONS = 10 };

typedef struct {
    int64_t serial;
    float log_likelihoods[MS_BAYES_EXPLANATIONS]; /* of its calls */
    /* Means over its sites, or from the next site if it has none. */
    float types[MS_BAYES_STATES]; /* the posterior */
    float depth;
    float fixed; /* the log likelihood of its sequence, alignment and length */
    float blind; /* the same if every cytosine were converted, so that it cannot depend on methylation */
    float share; /* of its read */
    uint32_t bin;
    uint16_t fragment, missing; /* as in its candidate */
    uint16_t bases, mismatches; /* of good quality; a mismatch is one that conversion does not explain */
} ms_bayes_place;

/* Write a place for each candidate that is to be scored, and return how many. They must lie inside the window.
 * `around` has each of its bins. The last of the log likelihoods of fragment lengths serves all longer ones. */
int64_t ms_bayes_explain(const ms_bayes_window *window, const ms_bayes_multireads *multireads,
                         const ms_bayes_around *around, const ms_bayes_model *model, const double *length_scores,
                         int64_t length_count, ms_buffer *candidates, ms_bayes_place *places, int64_t capacity);

/* A log likelihood against the best one, at any fitted weight. Far smaller ones would be subnormal, and slow. */
#define MS_BAYES_NEGLIGIBLE -40

typedef struct {
    float weights[MS_BAYES_EXPLANATIONS][MS_BAYES_STATES];
    float mixedness[MS_BAYES_STATES], partialness[MS_BAYES_STATES];
    float diverged_mismatch, diverged_base; /* what each adds to the log odds of a diverged copy */
} ms_bayes_mixture;

/* To a factor of e. A byte then spans up to 40,000 starts. */
#define MS_BAYES_STARTS_STEPS 24

/* SCORED_PLACE of methstream/rescue/bayes/reads.py. Those of 16 bits are half-precision floats. */
typedef struct {
    float score, blind;
    uint16_t patterns[MS_BAYES_PATTERNS], support, diverged, depth, starts;
    uint8_t mixedness, partialness; /* in hundredths */
    uint8_t read;
    uint8_t repeat_starts; /* its log in steps, from 1; or 0 if the list is cut, and so its depth unknown */
} ms_bayes_scored;

int ms_bayes_weigh(const ms_bayes_mixture *mixture, const ms_bayes_around *around, int64_t bin_count,
                   const ms_bayes_place *places, int64_t count, ms_bayes_scored *scored);

/* How a read's places are compared. methstream/rescue/bayes/reads.py gives the reasons. */
typedef struct {
    double evidence_weight, alike_share, pooled_odds;
} ms_bayes_comparison;

/* Write each place's posterior among those of its read, and the greatest of them. */
void ms_bayes_compare_places(const ms_bayes_comparison *rules, const ms_bayes_scored *places, int64_t count,
                             double *posteriors, double *greatest);

/* A read is from a listed place; or from a copy that the reference lacks, which follows a pattern and has the
 * sequence of a listed place; or from such a copy that has diverged. */
#define MS_BAYES_ORIGINS 17

/* Write each read's likelihood of every origin, at a scale of its own. */
int ms_bayes_origins(const ms_bayes_scored *places, int64_t count, double *origins, int64_t read_capacity);
