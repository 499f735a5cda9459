/* From a window's bases and pileup to its sites. The bases cannot be predicted, so tables stand in for branches. */
#include "rescue/bayes/chain.h"

#include <stdlib.h>

#include "context.h"
#include "rescue/stored_read.h"

enum { DEPTHS = MS_BAYES_MAX_DEPTH + 1 };

static uint8_t context_of(int second, int third) {
    int weak = second == MS_A || second == MS_T;
    if (second == MS_G) return MS_BAYES_CG;
    if (second == MS_C && third == MS_G) return MS_BAYES_CCG;
    if (weak && third == MS_G) return MS_BAYES_CWG;
    return weak && third == MS_A ? MS_BAYES_CWA : MS_BAYES_CHH;
}

void ms_chain_pileup(const ms_chain *chain, int64_t at, uint32_t *pileup) {
    ms_bayes_column column = chain->window->columns[at];
    uint8_t base = chain->window->reference.bases[at];
    ms_bayes_mismatches found = {{0}};
    if (column.mismatches) found = chain->window->mismatches[column.mismatches - 1];
    memcpy(pileup, found.bases, sizeof found.bases);
    for (int strand = 0; strand < 2; strand++)
        pileup[4 * strand + ms_converted_base(base, strand)] += chain->converted[at][strand];
    pileup[base == MS_C ? MS_C : 4 + MS_G] += column.kept;
}

static void find_sites(ms_chain *chain, int32_t length) {
    const uint8_t *bases = chain->window->reference.bases;
    int32_t *restrict rank = chain->rank, *restrict positions = chain->positions[MS_PLUS], count = 0;
    uint8_t *restrict begins = chain->plain; /* which is free until its own turn */
    for (int32_t at = 0, tied = chain->tied; at < length; at++)
        begins[at] = ((bases[at] == MS_C) | (bases[at] == MS_G)) & !ms_continues_site(bases, at, tied);
    for (int32_t at = 0; at < length; at++) {
        rank[at] = count;
        positions[count] = at;
        count += begins[at];
    }
    rank[length] = chain->site_count = count;
}

static void sum_steps(const ms_chain *chain, int32_t length) {
    uint8_t fitting[MS_N + 1] = {0}; /* the bits of `plain`, by reference base, if no allele is disputed */
    for (int base = 0; base < MS_N; base++)
        for (int i = 0; i < 8; i++) fitting[base] |= (uint8_t)(ms_bayes_fits(i / 4, base, i % 4) << i);
    const ms_bayes_column *columns = chain->window->columns;
    const uint8_t *bases = chain->window->reference.bases;
    uint32_t(*converted)[2] = chain->converted, top = 0, bottom = 0, pileup[8];
    uint8_t *plain = chain->plain;
    for (int32_t at = 0; at <= length; at++) {
        converted[at][MS_PLUS] = top += columns[at].steps[MS_PLUS];
        converted[at][MS_MINUS] = bottom += columns[at].steps[MS_MINUS];
        plain[at] = fitting[bases[at]];
        if (!columns[at].mismatches) continue;
        ms_chain_pileup(chain, at, pileup);
        if (ms_bayes_disputed(pileup, bases[at])) plain[at] = 0;
    }
}

typedef struct {
    int64_t methylated, total;
} reads;

static inline reads reads_at(const ms_chain *chain, int64_t at, int strand) {
    int64_t kept = chain->window->columns[at].kept;
    return (reads){kept, kept + chain->converted[at][strand]};
}

static void compare_strands(reads top, reads bottom, ms_bayes_strands *strands) {
    if (top.total < 2 || bottom.total < 2) return;
    double a = (double)top.methylated / (double)top.total, b = (double)bottom.methylated / (double)bottom.total;
    double of_top = a * (1 - a) / (double)(top.total - 1), of_bottom = b * (1 - b) / (double)(bottom.total - 1);
    strands->discordance += (a - b) * (a - b) - of_top - of_bottom;
    strands->compared++;
}

static inline uint16_t row_of(int context, reads seen) {
    if (seen.total > MS_BAYES_MAX_DEPTH)
        seen = (reads){(seen.methylated * MS_BAYES_MAX_DEPTH + seen.total / 2) / seen.total, MS_BAYES_MAX_DEPTH};
    return (uint16_t)((context * DEPTHS + seen.methylated) * DEPTHS + seen.total - seen.methylated);
}

static void describe_sites(const ms_chain *whole, ms_bayes_strands *strands) {
    uint8_t contexts[2][8][8]; /* by strand, and the next two bases on it as the reference has them */
    for (uint8_t second = 0; second <= MS_N; second++)
        for (uint8_t third = 0; third <= MS_N; third++) {
            contexts[MS_PLUS][second][third] = context_of(second, third);
            contexts[MS_MINUS][second][third] = context_of(ms_complement(second), ms_complement(third));
        }
    const ms_chain chain = *whole;
    const uint8_t *bases = chain.window->reference.bases;
    int64_t last = -MS_BAYES_RESTART;
    uint32_t reads_before = 0;
    for (int32_t site = 0; site < chain.site_count; site++) {
        int64_t at = chain.positions[MS_PLUS][site], is_tied = ms_continues_site(bases, at + 1, chain.tied);
        int strand = bases[at] == MS_G, step = 1 - 2 * strand;
        uint8_t context = contexts[strand][bases[at + step]][bases[at + 2 * step]];
        reads seen = reads_at(&chain, at, strand), partner = reads_at(&chain, at + 1, MS_MINUS);
        if (strands && is_tied) compare_strands(seen, partner, strands);
        seen = (reads){seen.methylated + (partner.methylated & -is_tied), seen.total + (partner.total & -is_tied)};
        chain.sites[site] = (ms_site){row_of(context, seen), (uint8_t)ms_min64(at - last, MS_BAYES_RESTART), context};
        chain.positions[MS_MINUS][site] = (int32_t)(at + is_tied);
        chain.reads_before[site] = reads_before;
        reads_before += (uint32_t)ms_min64(seen.total, UINT8_MAX);
        last = at;
    }
    chain.sites[chain.site_count] = (ms_site){row_of(MS_BAYES_CHH, (reads){0, 0}), MS_BAYES_RESTART, MS_BAYES_CHH};
    chain.reads_before[chain.site_count] = chain.reads_before[chain.site_count + 1] = reads_before;
}

int ms_chain_build(ms_chain *chain, const ms_bayes_window *window, int tied, ms_bayes_strands *strands) {
    enum { WORDS_OF_A_POSITION = 7, MOST_BASES = 1 << 24 };
    int64_t length = ms_window_length(window);
    if (length < 0 || length > MOST_BASES) return MS_BAD_ARGUMENT;
    size_t room = (size_t)length + MS_BASES_MARGIN;
    int32_t *words = malloc(room * (WORDS_OF_A_POSITION * sizeof *words + 1));
    if (!words) return MS_NO_MEMORY;
    *chain = (ms_chain){.window = window,
                        .tied = !!tied,
                        .rank = words,
                        .converted = (uint32_t(*)[2])(words + room),
                        .sites = (ms_site *)(words + 3 * room),
                        .positions = {words + 4 * room, words + 5 * room},
                        .reads_before = (uint32_t *)(words + 6 * room),
                        .plain = (uint8_t *)(words + WORDS_OF_A_POSITION * room)};
    find_sites(chain, (int32_t)length);
    memset(chain->plain + length, 0, MS_BASES_MARGIN);
    sum_steps(chain, (int32_t)length);
    describe_sites(chain, strands);
    return MS_OK;
}

void ms_chain_free(ms_chain *chain) { free(chain->rank); }

int64_t ms_bayes_list_sites(const ms_bayes_window *window, int tied, uint32_t *rows, uint32_t *gaps,
                            ms_bayes_strands *strands) {
    ms_chain chain;
    int status = ms_chain_build(&chain, window, tied, strands);
    if (status < 0) return status;
    for (int32_t site = 0; site < chain.site_count; site++) {
        rows[site] = chain.sites[site].row;
        gaps[site] = chain.sites[site].gap;
    }
    ms_chain_free(&chain);
    return chain.site_count;
}
