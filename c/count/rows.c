/* The rows of a finished window. */
#include "count/private.h"

/* A cytosine that is truly a T shows as T in reads of the other strand too, which conversion leaves alone there. */
static int is_variant(const ms_counter *counter, int64_t offset) {
    ms_votes votes = counter->opposite_votes[offset];
    int64_t total = (int64_t)(votes >> 32), changed = total - (uint32_t)votes;
    if (total == 0 || total < counter->rules.min_opposite_depth) return 0;
    return (double)changed / (double)total > counter->rules.max_variant_share;
}

static void put_multireads(const ms_counter *multireads, int64_t from, int64_t to, const ms_sites *out, int64_t row) {
    ms_votes votes = 0;
    int64_t chances = 0;
    for (int64_t offset = from; offset < to; offset++) {
        votes += multireads->votes[offset];
        chances += multireads->chances[offset];
    }
    int64_t total = (int64_t)(votes >> 32), most = total * MS_CHANCE_PARTS;
    out->multi_methylated[row] = (uint32_t)votes;
    out->multi_total[row] = (uint32_t)total;
    /* Mates that did not find each other in a deep pile have two chances, and one may take back the other's vote. */
    out->multi_chance[row] = total ? (float)ms_min64(ms_max64(chances, 0), most) / (float)most : 0;
}

/* For each strand and the two bases that follow on it: the context of the row, or NO_ROW. */
enum { NO_ROW = 0xFF };
typedef uint8_t row_contexts[MS_NO_STRAND][MS_N + 1][MS_N + 1];

static void list_row_contexts(const ms_count_rules *rules, row_contexts contexts) {
    for (uint8_t second = 0; second <= MS_N; second++)
        for (uint8_t third = 0; third <= MS_N; third++) {
            uint8_t context = ms_context(second, third);
            int context_class = ms_context_class(context), is_merged = rules->merges_cg && context_class == MS_CG;
            if (context_class == MS_NO_CLASS || !(rules->classes >> context_class & 1)) context = NO_ROW;
            contexts[MS_PLUS][second][third] = context;
            contexts[MS_MINUS][ms_complement(second)][ms_complement(third)] = is_merged ? NO_ROW : context;
        }
}

/* A bit for each cytosine of either strand among 64 bases of the window. */
static uint64_t cytosines_from(const ms_counter *counter, int64_t offset) {
    uint64_t plus, minus;
    memcpy(&plus, counter->cytosines[MS_PLUS] + offset / 8, sizeof plus);
    memcpy(&minus, counter->cytosines[MS_MINUS] + offset / 8, sizeof minus);
    return (plus | minus) & UINT64_MAX >> ms_max64(offset + 64 - counter->layout.window, 0);
}

int64_t ms_counter_rows(ms_counter *counter, ms_sites *sites) {
    const ms_count_layout layout = counter->layout;
    const ms_count_rules rules = counter->rules;
    const ms_counter *multireads = counter->multireads;
    if (sites->count < layout.window) return MS_BUFFER_FULL;
    if (multireads && !sites->multi_total) return MS_BAD_ARGUMENT;
    row_contexts contexts;
    list_row_contexts(&rules, contexts);

    const ms_sites out = *sites;
    const int checks_variants = counter->checks_variants;
    int64_t rows = 0, start = counter->start;
    int32_t contig = counter->row_contig;
    for (int64_t first = 0; first < layout.window; first += 64)
        for (uint64_t bits = cytosines_from(counter, first); bits; bits &= bits - 1) {
            int64_t offset = first + __builtin_ctzll(bits);
            const uint8_t *base = counter->bases + MS_COUNT_FLANK + offset;
            int strand = *base == MS_G, step = 1 - 2 * strand;
            uint8_t context = contexts[strand][base[step]][base[2 * step]];
            if (context == NO_ROW) continue;
            int merged = rules.merges_cg && ms_context_class(context) == MS_CG, members = 1 + merged;
            ms_votes votes = counter->votes[offset] + (merged ? counter->votes[offset + 1] : 0);
            if (checks_variants && (is_variant(counter, offset) || (merged && is_variant(counter, offset + 1)))) {
                counter->tally->variant_sites++;
                votes = 0;
                members = 0;
            }
            if (multireads) put_multireads(multireads, offset, offset + members, &out, rows);
            while (contig + 1 < layout.contig_count && layout.starts[contig + 1] <= start + offset) contig++;
            out.contig[rows] = layout.labels[contig];
            out.position[rows] = start + offset - layout.starts[contig] + 1;
            out.strand[rows] = (uint8_t)(merged ? MS_NO_STRAND : strand);
            out.context[rows] = context;
            out.methylated[rows] = (uint32_t)votes;
            out.total[rows] = (uint32_t)(votes >> 32);
            rows += (int64_t)(votes >> 32) >= rules.min_depth;
        }
    counter->row_contig = contig;
    return rows;
}
