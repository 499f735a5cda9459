/* The rows of a finished window. */
#include "count/private.h"
#include "io/fasta.h"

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

int64_t ms_counter_rows(ms_counter *counter, ms_sites *sites) {
    const ms_counter *multireads = counter->multireads;
    if (multireads && !sites->multi_total) return MS_BAD_ARGUMENT;
    const ms_count_layout layout = counter->layout;
    const ms_count_rules rules = counter->rules;
    int64_t listed = ms_list_cytosines(counter->bases, layout.window + 2 * MS_COUNT_FLANK, 0, sites);
    if (listed < 0) return listed;
    uint8_t is_wanted[MS_NO_STRAND][MS_CONTEXT_CODES], is_merged[MS_CONTEXT_CODES];
    for (uint8_t context = 0; context < MS_CONTEXT_CODES; context++) {
        is_merged[context] = rules.merges_cg && ms_context_class(context) == MS_CG;
        is_wanted[MS_PLUS][context] = rules.classes >> ms_context_class(context) & 1;
        is_wanted[MS_MINUS][context] = is_wanted[MS_PLUS][context] && !is_merged[context];
    }

    const ms_sites out = *sites;
    int64_t rows = 0, start = counter->start;
    int32_t contig = counter->row_contig;
    for (int64_t i = 0; i < listed; i++) {
        int64_t offset = out.position[i];
        uint8_t strand = out.strand[i], context = out.context[i];
        if (!is_wanted[strand][context]) continue;
        int merged = is_merged[context], members = 1 + merged;
        ms_votes votes = counter->votes[offset] + (merged ? counter->votes[offset + 1] : 0);
        if (counter->checks_variants && (is_variant(counter, offset) || (merged && is_variant(counter, offset + 1)))) {
            counter->tally->variant_sites++;
            votes = 0;
            members = 0;
        }
        if (multireads) put_multireads(multireads, offset, offset + members, &out, rows);
        while (contig + 1 < layout.contig_count && layout.starts[contig + 1] <= start + offset) contig++;
        out.contig[rows] = layout.labels[contig];
        out.position[rows] = start + offset - layout.starts[contig] + 1;
        out.strand[rows] = merged ? MS_NO_STRAND : strand;
        out.context[rows] = context;
        out.methylated[rows] = (uint32_t)votes;
        out.total[rows] = (uint32_t)(votes >> 32);
        rows += (int64_t)(votes >> 32) >= rules.min_depth;
    }
    counter->row_contig = contig;
    return rows;
}
