/* From sites to the units of the regional model. */
#include "context.h"
#include "impute/regional.h"

enum { EXACT_GAPS = 8, RESTART_BIN = MS_REGIONAL_GAP_BINS - 1, SPACINGS = 61 };
#define ENDLESS_GAP ((int64_t)1 << 24) /* the first gap past the last bin */

static inline uint64_t gap_bin(int64_t gap) {
    if (gap < 0 || gap >= ENDLESS_GAP) return RESTART_BIN;
    int dropped_bits = 61 - __builtin_clzll((uint64_t)gap | EXACT_GAPS / 2);
    return (uint64_t)(4 * dropped_bits + (gap >> dropped_bits));
}

/* Look-up tables, since a branch on the context cannot be predicted. */
typedef struct {
    uint8_t context[256];
    uint8_t partner_gap[256]; /* 0 if there can be no partner */
    uint8_t is_cg[256];
    uint8_t cg_context[SPACINGS];
} context_tables;

static context_tables make_tables(void) {
    context_tables tables;
    for (int code = 0; code < 256; code++) {
        int class = ms_context_class((uint8_t)code), context = MS_REGIONAL_OTHER_CHH;
        if (class == MS_CG) context = MS_REGIONAL_CG_DENSE;
        if (class == MS_CHG) context = code == ms_context(MS_C, MS_G) ? MS_REGIONAL_CCG : MS_REGIONAL_CWG;
        if (code == ms_context(MS_A, MS_A)) context = MS_REGIONAL_CAA;
        if (code == ms_context(MS_T, MS_A)) context = MS_REGIONAL_CTA;
        if (code == ms_context(MS_A, MS_T)) context = MS_REGIONAL_CAT;
        if (code == ms_context(MS_T, MS_T)) context = MS_REGIONAL_CTT;
        if (code == ms_context(MS_A, MS_C)) context = MS_REGIONAL_CAC;
        if (code == ms_context(MS_T, MS_C)) context = MS_REGIONAL_CTC;
        if (code == ms_context(MS_C, MS_A)) context = MS_REGIONAL_CCA;
        tables.context[code] = (uint8_t)context;
        tables.is_cg[code] = class == MS_CG;
        tables.partner_gap[code] = class == MS_CG ? 1 : context == MS_REGIONAL_CWG ? 2 : 0;
    }
    for (int gap = 0; gap < SPACINGS; gap++) tables.cg_context[gap] = (uint8_t)((gap >= 8) + (gap >= 20) + (gap >= 60));
    return tables;
}

static inline uint64_t packed_counts(const ms_sites *sites, int64_t site) {
    uint64_t methylated = sites->methylated[site], total = sites->total[site];
    if (methylated > total) methylated = total;
    if (total > MS_REGIONAL_DEPTH) {
        methylated = (methylated * MS_REGIONAL_DEPTH + total / 2) / total;
        total = MS_REGIONAL_DEPTH;
    }
    return (methylated | total << 8) << (sites->strand[site] == MS_MINUS ? 8 * MS_REGIONAL_MINUS_METHYLATED : 0);
}

static inline int64_t gap_before(const ms_sites *sites, int64_t site) {
    return sites->contig[site] == sites->contig[site - 1] ? sites->position[site] - sites->position[site - 1] : -1;
}

static inline uint64_t lone_key(const context_tables *tables, const ms_sites *sites, int64_t site, int64_t gap) {
    uint8_t code = sites->context[site];
    uint64_t spacing = (uint64_t)gap < SPACINGS ? (uint64_t)gap : SPACINGS - 1;
    uint64_t context = tables->context[code] + (uint64_t)tables->is_cg[code] * tables->cg_context[spacing];
    return context << 8 * MS_REGIONAL_CONTEXT | packed_counts(sites, site);
}

void ms_regional_keys(const ms_sites *chunk, int64_t first_gap, uint64_t *rows, uint64_t *entries) {
    const ms_sites copy = *chunk, *sites = &copy; /* which the stores below cannot alias */
    if (sites->count <= 0) return;
    context_tables tables = make_tables();
    uint64_t last_key = lone_key(&tables, sites, 0, first_gap);
    entries[0] = gap_bin(first_gap);
    for (int64_t site = 1; site < sites->count; site++) {
        int64_t gap = gap_before(sites, site);
        int wanted = tables.partner_gap[sites->context[site - 1]];
        int in_place = (wanted != 0) & (gap == wanted) & (tables.partner_gap[sites->context[site]] == wanted);
        int facing = (sites->strand[site - 1] == MS_PLUS) & (sites->strand[site] == MS_MINUS);
        uint64_t partner = -(uint64_t)(in_place & facing); /* all ones for a partner, which spares a branch */
        uint64_t key = lone_key(&tables, sites, site, gap);
        rows[site - 1] = last_key | (key & partner & UINT32_MAX);
        last_key = (key & ~partner) | (MS_REGIONAL_PARTNER & partner);
        entries[site] = gap_bin(gap) & ~partner;
    }
    rows[sites->count - 1] = last_key;
}

void ms_regional_gap_bins(const int64_t *gaps, int64_t count, uint64_t *entries) {
    for (int64_t i = 0; i < count; i++) entries[i] = gap_bin(gaps[i]);
}
