/* From sites to the units of the regional model. No loop has a branch on a site, which could not be predicted. */
#include <string.h>

#include "context.h"
#include "dispatch.h"
#include "impute/regional.h"

enum { EXACT_GAPS = 8, RESTART_BIN = MS_REGIONAL_GAP_BINS - 1 };
enum { ENDLESS_GAP = 1 << 24 }; /* the first gap past the last bin; it stands for a restart too */
enum { BATCH_SITES = 512 };

static inline int32_t bounded_gap(int64_t gap) { return (uint64_t)gap < ENDLESS_GAP ? (int32_t)gap : ENDLESS_GAP; }

/* A float's exponent and its first two bits count four for each doubling. */
static inline uint32_t gap_bin(int32_t gap) {
    enum { DROPPED_BITS = 21, BIAS = 512 };
    _Static_assert(4 * (127 + 24) - BIAS == RESTART_BIN, "an endless gap must fall into the last bin");
    float rounded = (float)gap;
    uint32_t bits;
    memcpy(&bits, &rounded, sizeof bits);
    uint32_t is_exact = -(uint32_t)(gap < EXACT_GAPS);
    return ((uint32_t)gap & is_exact) | (((bits >> DROPPED_BITS) - BIAS) & ~is_exact);
}

static uint8_t regional_context(uint8_t code) {
    int class = ms_context_class(code);
    if (class == MS_CG) return MS_REGIONAL_CG_DENSE;
    if (class == MS_CHG) return code == ms_context(MS_C, MS_G) ? MS_REGIONAL_CCG : MS_REGIONAL_CWG;
    if (code == ms_context(MS_A, MS_A)) return MS_REGIONAL_CAA;
    if (code == ms_context(MS_T, MS_A)) return MS_REGIONAL_CTA;
    if (code == ms_context(MS_A, MS_T)) return MS_REGIONAL_CAT;
    if (code == ms_context(MS_T, MS_T)) return MS_REGIONAL_CTT;
    if (code == ms_context(MS_A, MS_C)) return MS_REGIONAL_CAC;
    if (code == ms_context(MS_T, MS_C)) return MS_REGIONAL_CTC;
    return code == ms_context(MS_C, MS_A) ? MS_REGIONAL_CCA : MS_REGIONAL_OTHER_CHH;
}

/* Some sites as if each were alone, and the one after them, which may be the last one's partner. */
typedef struct {
    int32_t gap[BATCH_SITES + 1];
    uint32_t counts[BATCH_SITES + 1]; /* the low half of the key */
    uint8_t context[BATCH_SITES + 1];
    uint32_t is_partner[BATCH_SITES + 1]; /* all ones or zero */
} batch;

static inline uint32_t packed_counts(uint32_t methylated, uint32_t total, uint8_t strand) {
    uint32_t counts = (methylated < total ? methylated : total) | total << 8;
    return strand == MS_MINUS ? counts << 8 * MS_REGIONAL_MINUS_METHYLATED : counts;
}

static void read_counts(const ms_sites *sites, int64_t first, int64_t count, uint32_t *restrict counts) {
    const uint32_t *methylated = sites->methylated + first, *total = sites->total + first;
    const uint8_t *strand = sites->strand + first;
    uint32_t deepest = 0;
    for (int64_t at = 0; at < count; at++) {
        counts[at] = packed_counts(methylated[at], total[at], strand[at]);
        deepest = total[at] > deepest ? total[at] : deepest;
    }
    for (int64_t at = 0; deepest > MS_REGIONAL_DEPTH && at < count; at++) {
        if (total[at] <= MS_REGIONAL_DEPTH) continue;
        uint64_t scaled = ((uint64_t)methylated[at] * MS_REGIONAL_DEPTH + total[at] / 2) / total[at];
        counts[at] = packed_counts((uint32_t)scaled, MS_REGIONAL_DEPTH, strand[at]);
    }
}

/* For all but the first site of the batch. */
static void find_partners(const ms_sites *sites, int64_t first, int64_t count, batch *restrict b) {
    const int64_t *position = sites->position + first;
    const int32_t *contig = sites->contig + first;
    const uint8_t *strand = sites->strand + first;
    for (int64_t at = 1; at < count; at++) {
        int32_t gap = bounded_gap(position[at] - position[at - 1]);
        b->gap[at] = contig[at] == contig[at - 1] ? gap : ENDLESS_GAP;
    }
    for (int64_t at = 1; at < count; at++) {
        int in_cg = (b->context[at] == MS_REGIONAL_CG_DENSE) & (b->gap[at] == 1);
        int in_cwg = (b->context[at] == MS_REGIONAL_CWG) & (b->gap[at] == 2);
        int facing = (strand[at - 1] == MS_PLUS) & (strand[at] == MS_MINUS) & (b->context[at - 1] == b->context[at]);
        b->is_partner[at] = -(uint32_t)((in_cg | in_cwg) & facing);
    }
}

static void write_keys(const batch *b, int64_t count, uint64_t *restrict rows, uint64_t *restrict entries) {
    const uint32_t partner_context = (uint32_t)(MS_REGIONAL_PARTNER >> 8 * MS_REGIONAL_CONTEXT);
    for (int64_t at = 0; at < count; at++) {
        int32_t gap = b->gap[at];
        uint32_t is_partner = b->is_partner[at], is_cg = -(uint32_t)(b->context[at] == MS_REGIONAL_CG_DENSE);
        uint32_t context = b->context[at] + (is_cg & (uint32_t)((gap >= 8) + (gap >= 20) + (gap >= 60)));
        uint32_t counts = (b->counts[at] & ~is_partner) | (b->counts[at + 1] & b->is_partner[at + 1]);
        context = (context & ~is_partner) | (partner_context & is_partner);
        rows[at] = (uint64_t)context << 8 * MS_REGIONAL_CONTEXT | counts;
        entries[at] = gap_bin(gap) & ~is_partner;
    }
}

static int find_keys(const ms_sites *sites, int64_t first_gap, uint64_t *rows, uint64_t *entries) {
    uint8_t contexts[256];
    for (int code = 0; code < 256; code++) contexts[code] = regional_context((uint8_t)code);
    batch b = {.gap = {bounded_gap(first_gap)}};
    for (int64_t first = 0; first < sites->count; first += BATCH_SITES) {
        int64_t left = sites->count - first, count = left > BATCH_SITES ? BATCH_SITES + 1 : left;
        const uint8_t *codes = sites->context + first;
        for (int64_t at = 0; at < count; at++) b.context[at] = contexts[codes[at]];
        read_counts(sites, first, count, b.counts);
        find_partners(sites, first, count, &b);
        if (left <= BATCH_SITES) b.is_partner[left] = 0;
        write_keys(&b, left < BATCH_SITES ? left : BATCH_SITES, rows + first, entries + first);
        b.gap[0] = b.gap[BATCH_SITES];
        b.is_partner[0] = b.is_partner[BATCH_SITES];
    }
    return MS_OK;
}

MS_DISPATCHED(int, ms_regional_keys, find_keys,
              (const ms_sites *sites, int64_t first_gap, uint64_t *rows, uint64_t *entries),
              (sites, first_gap, rows, entries))

int64_t ms_regional_covered_units(const ms_sites *given, const uint64_t *rows, int64_t contig_span,
                                  const ms_regional_units *units) {
    const ms_sites sites = *given;
    const ms_regional_units out = *units;
    int64_t count = 0;
    for (int64_t site = 0; site < sites.count; site++) {
        int64_t last = site + 1 < sites.count ? site + (rows[site + 1] == MS_REGIONAL_PARTNER) : site;
        uint32_t depth = sites.total[site] > sites.total[last] ? sites.total[site] : sites.total[last];
        out.keys[count] = rows[site];
        out.positions[count] = (int64_t)((uint64_t)sites.contig[site] * contig_span + sites.position[site]);
        out.depths[count] = depth < UINT16_MAX ? (uint16_t)depth : UINT16_MAX;
        count += (uint32_t)rows[site] != 0; /* else the next unit takes its place */
    }
    return count;
}

void ms_regional_gap_bins(const int64_t *gaps, int64_t count, uint64_t *entries) {
    for (int64_t i = 0; i < count; i++) entries[i] = gap_bin(bounded_gap(gaps[i]));
}
