/* The rows of a finished window, a few columns at a time. Until the last step, a position is an offset in it. */
#include "count/private.h"
#include "dispatch.h"

/* A cytosine that is truly a T shows as T in reads of the other strand too, which conversion leaves alone there. */
static int is_variant(const ms_counter *counter, int64_t offset) {
    ms_votes votes = counter->opposite_votes[offset];
    int64_t total = (int64_t)(votes >> 32), changed = total - (uint32_t)votes;
    if (total == 0 || total < counter->rules.min_opposite_depth) return 0;
    return (double)changed / (double)total > counter->rules.max_variant_share;
}

static inline void put_multireads(const ms_sites *out, int64_t row, ms_votes votes, int64_t chances) {
    int64_t total = (int64_t)(votes >> 32), most = total * MS_CHANCE_PARTS;
    out->multi_methylated[row] = (uint32_t)votes;
    out->multi_total[row] = (uint32_t)total;
    /* Mates that did not find each other in a deep pile have two chances, and one may take back the other's vote. */
    out->multi_chance[row] = (float)ms_min64(ms_max64(chances, 0), most) / (float)(most + !total);
}

/* For each strand and the two bases of the reference that give a context on it: that of the row, or NO_ROW. */
enum { NO_ROW = 0xFF };
typedef uint8_t row_contexts[MS_NO_STRAND][8][8]; /* wide enough for MS_N, and quick to index */

static void list_row_contexts(const ms_count_rules *rules, row_contexts contexts) {
    for (uint8_t second = 0; second <= MS_N; second++)
        for (uint8_t third = 0; third <= MS_N; third++) {
            uint8_t context = ms_context(second, third);
            int context_class = ms_context_class(context), is_merged = rules->merges_cg && context_class == MS_CG;
            if (context_class == MS_NO_CLASS || !(rules->classes >> context_class & 1)) context = NO_ROW;
            contexts[MS_PLUS][second][third] = context;
            contexts[MS_MINUS][ms_complement(third)][ms_complement(second)] = is_merged ? NO_ROW : context;
        }
}

/* A bit for each cytosine of either strand among 64 bases of the window. */
static uint64_t cytosines_from(const ms_counter *counter, int64_t offset) {
    uint64_t plus, minus;
    memcpy(&plus, counter->cytosines[MS_PLUS] + offset / 8, sizeof plus);
    memcpy(&minus, counter->cytosines[MS_MINUS] + offset / 8, sizeof minus);
    return (plus | minus) & UINT64_MAX >> ms_max64(offset + 64 - counter->layout.window, 0);
}

/* Fill the positions, strands, contexts and counts of the cytosines that get a row, and return their number. */
static int64_t list_sites(const ms_counter *counter, ms_sites out) {
    row_contexts contexts;
    list_row_contexts(&counter->rules, contexts);
    int64_t rows = 0;
    for (int64_t first = 0, window = counter->layout.window; first < window; first += 64)
        for (uint64_t bits = cytosines_from(counter, first); bits; bits &= bits - 1) {
            int64_t offset = first + __builtin_ctzll(bits);
            const uint8_t *base = counter->bases + MS_COUNT_FLANK + offset;
            size_t strand = *base == MS_G;
            const uint8_t *beside = base + 1 - 3 * strand;
            uint8_t context = contexts[strand][beside[0]][beside[1]];
            if (context == NO_ROW) continue;
            ms_votes votes = counter->votes[offset];
            out.position[rows] = offset;
            out.strand[rows] = (uint8_t)strand;
            out.context[rows] = context;
            out.methylated[rows] = (uint32_t)votes;
            out.total[rows++] = (uint32_t)(votes >> 32);
        }
    return rows;
}

static void list_multireads(const ms_counter *multireads, ms_sites out) {
    const int64_t *chances = multireads->chances;
    for (int64_t row = 0; row < out.count; row++)
        put_multireads(&out, row, multireads->votes[out.position[row]], chances[out.position[row]]);
}

static void merge_cg(const ms_counter *counter, ms_sites out) {
    const ms_counter *multireads = counter->multireads;
    for (int64_t row = 0; row < out.count; row++) {
        if (ms_context_class(out.context[row]) != MS_CG) continue;
        int64_t offset = out.position[row];
        ms_votes votes = counter->votes[offset] + counter->votes[offset + 1];
        out.strand[row] = MS_NO_STRAND;
        out.methylated[row] = (uint32_t)votes;
        out.total[row] = (uint32_t)(votes >> 32);
        if (!multireads) continue;
        int64_t chances = multireads->chances[offset] + multireads->chances[offset + 1];
        put_multireads(&out, row, multireads->votes[offset] + multireads->votes[offset + 1], chances);
    }
}

static void clear_variants(ms_counter *counter, ms_sites out) {
    for (int64_t row = 0; row < out.count; row++) {
        int64_t offset = out.position[row];
        int is_merged = out.strand[row] == MS_NO_STRAND;
        if (!is_variant(counter, offset) && !(is_merged && is_variant(counter, offset + 1))) continue;
        counter->tally->variant_sites++;
        out.methylated[row] = out.total[row] = 0;
        if (counter->multireads) put_multireads(&out, row, 0, 0);
    }
}

/* Returns the number of rows that are left. */
static int64_t drop_shallow(const ms_counter *counter, ms_sites out) {
    int64_t kept = 0, min_depth = counter->rules.min_depth;
    for (int64_t row = 0; row < out.count; row++) {
        out.position[kept] = out.position[row];
        out.strand[kept] = out.strand[row];
        out.context[kept] = out.context[row];
        out.methylated[kept] = out.methylated[row];
        out.total[kept] = out.total[row];
        if (counter->multireads) {
            out.multi_methylated[kept] = out.multi_methylated[row];
            out.multi_total[kept] = out.multi_total[row];
            out.multi_chance[kept] = out.multi_chance[row];
        }
        kept += out.total[row] >= min_depth;
    }
    return kept;
}

static void place_on_contigs(ms_counter *counter, ms_sites out) {
    const ms_count_layout *layout = &counter->layout;
    for (int64_t row = 0; row < out.count; counter->row_contig += row < out.count) {
        int32_t contig = counter->row_contig, label = layout->labels[contig];
        int64_t next_start = contig + 1 < layout->contig_count ? layout->starts[contig + 1] : INT64_MAX;
        int64_t end = out.count, shift = counter->start - layout->starts[contig] + 1;
        if (counter->start + out.position[end - 1] >= next_start)
            for (end = row; counter->start + out.position[end] < next_start;) end++;
        for (; row < end; row++) {
            out.contig[row] = label;
            out.position[row] += shift;
        }
    }
}

int64_t ms_counter_rows(ms_counter *counter, ms_sites *sites) {
    if (sites->count < counter->layout.window) return MS_BUFFER_FULL;
    if (counter->multireads && !sites->multi_total) return MS_BAD_ARGUMENT;
    ms_sites out = *sites;
    out.count = list_sites(counter, out);
    if (counter->multireads) list_multireads(counter->multireads, out);
    if (counter->rules.merges_cg) merge_cg(counter, out);
    if (counter->checks_variants) clear_variants(counter, out);
    if (counter->rules.min_depth > 0) out.count = drop_shallow(counter, out);
    place_on_contigs(counter, out);
    return out.count;
}

static ms_row_sums sum_rows(const ms_sites *sites) {
    ms_row_sums sums = {0};
    for (int64_t row = 0; row < sites->count; row++) {
        sums.covered += sites->total[row] > 0;
        sums.methylated += sites->methylated[row];
        sums.total += sites->total[row];
    }
    return sums;
}

MS_DISPATCHED(ms_row_sums, ms_count_sum_rows, sum_rows, (const ms_sites *sites), (sites))
