/* The sites of a window, and a candidate as a run of them. */
#pragma once

#include "rescue/bayes/base.h"
#include "rescue/items.h"

typedef struct {
    uint16_t row;
    uint8_t gap; /* bases from the site before */
    uint8_t context;
} ms_site;

/* Positions count from the window's start. */
typedef struct {
    const ms_bayes_window *window;
    const ms_bayes_multireads *multireads; /* this and the next are only for laying candidates on it */
    const ms_bayes_around *around;
    int tied;
    int32_t site_count; /* one more follows, with no reads, for a place that has no site from there on */
    /* For each position: */
    int32_t *rank;           /* the sites that begin before it */
    uint32_t (*converted)[2]; /* by strand, the reads that show the converted reference */
    uint8_t *plain;          /* bit 4 * strand + base is set if that base is a plain match */
    /* For each site: */
    ms_site *sites;
    int32_t *positions[2];  /* by strand; they differ for a tied CG */
    uint32_t *reads_before; /* counting at most 255 at a site */
} ms_chain;

/* Returns MS_OK or a fault. After MS_OK, the chain must be freed. `strands` may be NULL. */
int ms_chain_build(ms_chain *chain, const ms_bayes_window *window, int tied, ms_bayes_strands *strands);
void ms_chain_free(ms_chain *chain);

/* The reads at a position, as [strand][base]. */
void ms_chain_pileup(const ms_chain *chain, int64_t at, uint32_t *pileup);

typedef struct {
    int32_t first_site, site_count;
    ms_bayes_place *place;
    uint8_t calls[MS_MAX_CANDIDATE_SPAN + 1];
} ms_site_run;

/* Fill the run and its place, but for what depends on methylation and on the fragment's length. */
int ms_lay_on_chain(const ms_chain *chain, const ms_candidate *candidate, ms_bayes_base_cache *cache, ms_site_run *run);

static inline int64_t ms_window_length(const ms_bayes_window *window) {
    return window->reference.end - window->reference.start;
}

/* Whether a position is the second of a tied CG. */
static inline int ms_continues_site(const uint8_t *bases, int64_t at, int tied) {
    return tied & (bases[at] == MS_G) & (bases[at - 1] == MS_C);
}

/* What a place has of its read. A multiread counts equally at each of its places, whatever it looks like. */
static inline double ms_share_of(const ms_candidate *candidate) {
    return !candidate->duplicate / (double)ms_max64(candidate->places + candidate->missing, 1);
}
