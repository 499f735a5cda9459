/* Turn a candidate into a run of the chain of sites, and score what does not depend on methylation. */
#include "rescue/bayes/chain.h"
#include "rescue/stored_read.h"

/* Natural logs. */
#define UNALIGNED_BASE (-1.386) /* 1/4: a base that aligns to nothing is one of four */
#define INDEL_OPENED (-8.0)     /* about one in 3,000 bases, a little rarer than substitutions */
#define INDEL_BASE (-0.693)     /* 1/2: a geometric length, since most indels are short */
#define MATE_CONFLICT (-4.6)    /* 1/100: one of the two mates has an error */

static double alignment_score(const ms_candidate *candidate) {
    return UNALIGNED_BASE * (candidate->clipped + candidate->inserted) + INDEL_OPENED * candidate->indels +
           INDEL_BASE * (candidate->inserted + candidate->deleted) + MATE_CONFLICT * candidate->conflicts;
}

/* Each call as its site would hold it. */
static ms_bytes site_calls(ms_bytes calls, ms_bytes reference, uint8_t cytosine) {
    ms_bytes is_kept = (ms_bytes)((calls & 3) == cytosine);
    ms_bytes is_either = (ms_bytes)((calls & 1) == (uint8_t)(cytosine & 1)); /* the cytosine, or what it converts to */
    return (ms_bytes)(reference == cytosine) & is_either & ((calls >> 1 & 0x7E) | (is_kept & 1));
}

/* A bit for each call that is more than a plain match. */
static uint64_t odd_calls(ms_bytes calls, ms_bytes plain, int strand) {
    uint8_t bit_of_a = strand == MS_PLUS ? 1 : 16;
    ms_bytes bit = bit_of_a + ((ms_bytes)((calls & 1) != 0) & bit_of_a);
    bit += (ms_bytes)((calls & 2) != 0) & (bit + bit + bit);
    return ms_bits_of((ms_bytes)((calls != 0) & ((plain & bit) == 0)));
}

/* Without the read's own call. */
static void list_multireads(const ms_bayes_multireads *tile, int64_t position, uint8_t call, int strand,
                            uint32_t *reads) {
    int64_t at = position - tile->start;
    for (int i = 0; i < 8; i++) reads[i] = at >= 0 && at < tile->length ? tile->reads[i * tile->length + at] : 0;
    uint32_t *like_own = reads + 4 * strand + (call & 3);
    *like_own -= *like_own && call >> 2 >= MS_GOOD_QUALITY;
}

static void score_odd_call(const ms_chain *chain, int64_t at, uint8_t call, const ms_candidate *candidate,
                           ms_bayes_place *place, ms_bayes_base_cache *cache) {
    uint8_t reference = chain->window->reference.bases[at];
    int strand = candidate->strand;
    ms_bayes_others others = {.places = candidate->places + candidate->missing,
                              .fair_share = chain->around[place->bin].fair_share};
    ms_chain_pileup(chain, at, others.unique);
    list_multireads(chain->multireads, chain->window->reference.start + at, call, strand, others.multireads);
    if (call >> 2 >= MS_GOOD_QUALITY && reference != MS_N)
        place->mismatches += !ms_bayes_fits(strand, reference, call & 3);
    double score = ms_bayes_base_score(&others, reference, strand, call, cache);
    place->fixed += (float)score;
    uint8_t converted = (uint8_t)((call & ~3) | ms_converted_base(call & 3, strand));
    if (chain->plain[at] >> (4 * strand + (converted & 3)) & 1) return;
    if (converted != call) score = ms_bayes_base_score(&others, reference, strand, converted, cache);
    place->blind += (float)score;
}

int ms_lay_on_chain(const ms_chain *chain, const ms_candidate *candidate, ms_bayes_base_cache *cache,
                    ms_site_run *run) {
    const uint8_t *bases = chain->window->reference.bases;
    int64_t at = candidate->position - chain->window->reference.start, span = ms_candidate_span(candidate);
    int strand = candidate->strand;
    if (at < 1 || span > MS_MAX_CANDIDATE_SPAN || at + span > ms_window_length(chain->window) || strand > MS_MINUS)
        return MS_BAD_ARGUMENT;
    if (at / MS_BAYES_BIN_BASES >= ms_window_length(chain->window) / MS_BAYES_BIN_BASES) return MS_BAD_ARGUMENT;
    ms_bayes_place *place = run->place;
    *place = (ms_bayes_place){.serial = candidate->serial,
                              .share = (float)ms_share_of(candidate),
                              .fragment = (uint16_t)candidate->fragment,
                              .missing = candidate->missing,
                              .bin = (uint32_t)at / MS_BAYES_BIN_BASES};

    uint8_t calls[MS_MAX_CANDIDATE_SPAN + MS_VECTOR_BYTES], padded[sizeof calls + 1], *shown = padded + 1;
    ms_load_calls(candidate, calls);
    if (candidate->gap) {
        memmove(calls + span - candidate->second_length, calls + candidate->first_length, candidate->second_length);
        memset(calls + candidate->first_length, 0, candidate->gap);
    }
    memset(calls + span, 0, MS_VECTOR_BYTES);
    place->fixed = place->blind = (float)alignment_score(candidate);
    for (int64_t first = 0; first < span; first += MS_VECTOR_BYTES) {
        ms_bytes some = ms_load_bytes(calls + first);
        ms_store_bytes(shown + first, site_calls(some, ms_load_bytes(bases + at + first), ms_cytosine_of(strand)));
        place->bases += (uint16_t)ms_count_of((ms_bytes)(some >= MS_GOOD_QUALITY << 2));
        for (uint64_t odd = odd_calls(some, ms_load_bytes(chain->plain + at + first), strand); odd; odd &= odd - 1) {
            int64_t k = first + __builtin_ctzll(odd);
            score_odd_call(chain, at + k, calls[k], candidate, place, cache);
        }
    }

    shown[-1] = shown[span] = 0; /* for a tied CG that lies half outside */
    run->first_site = chain->rank[at] - ms_continues_site(bases, at, chain->tied);
    run->site_count = chain->rank[at + span] - run->first_site;
    const int32_t *positions = chain->positions[strand] + run->first_site;
    for (int32_t k = 0, count = run->site_count; k < count; k++) run->calls[k] = shown[positions[k] - at];
    int32_t averaged = run->site_count ? run->site_count : 1;
    const uint32_t *reads_before = chain->reads_before + run->first_site;
    place->depth = (float)(reads_before[averaged] - reads_before[0]) / (float)averaged;
    return MS_OK;
}
