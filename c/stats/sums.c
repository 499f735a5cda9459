#include "stats/sums.h"

#include "context.h"

static inline void add_calls(int64_t *restrict cell, const ms_sites *sites, int64_t row, int64_t total) {
    uint8_t status = sites->status[row];
    float posterior = sites->posterior_max[row], level = sites->level[row];
    cell[MS_STATS_CALLED] += status < MS_UNDEFINED;
    cell[MS_STATS_METHYLATED] += status == MS_METHYLATED;
    cell[MS_STATS_INTERMEDIATE] += status == MS_INTERMEDIATE;
    cell[MS_STATS_WITH_POSTERIOR] += posterior >= 0;
    cell[MS_STATS_CONFIDENT] += posterior >= 0.9f;
    if (!(level >= 0)) return;
    int64_t units = level < 1 ? (int64_t)((double)level * MS_STATS_LEVEL_UNITS + 0.5) : MS_STATS_LEVEL_UNITS;
    cell[MS_STATS_WITH_LEVEL]++;
    cell[MS_STATS_LEVEL] += units;
    cell[MS_STATS_READS_WITH_LEVEL] += total;
    cell[MS_STATS_WEIGHTED_LOW] += units * total & ((1 << MS_STATS_LOW_BITS) - 1);
    cell[MS_STATS_WEIGHTED_HIGH] += units * total >> MS_STATS_LOW_BITS;
}

int ms_stats_add_ranges(const ms_sites *sites, const int64_t *first, const int64_t *last, const int64_t *slot,
                        int64_t ranges, int64_t *cells, int64_t slots, int coverage_classes) {
    if (coverage_classes != 1 && coverage_classes != MS_STATS_COVERAGE_CLASSES) return MS_BAD_ARGUMENT;
    const ms_sites rows = *sites;
    const int by_coverage = coverage_classes > 1;
    uint8_t class_of[MS_CONTEXT_CODES];
    for (uint8_t context = 0; context < MS_CONTEXT_CODES; context++) class_of[context] = ms_context_class(context);
    for (int64_t range = 0; range < ranges; range++) {
        if (first[range] < 0 || last[range] > rows.count || slot[range] < 0 || slot[range] >= slots)
            return MS_BAD_ARGUMENT;
        int64_t *slot_cells = cells + slot[range] * MS_NO_CLASS * coverage_classes * MS_STATS_SUMS;
        for (int64_t row = first[range], end = last[range]; row < end; row++) {
            if (rows.context[row] >= MS_CONTEXT_CODES) return MS_BAD_ARGUMENT;
            int context_class = class_of[rows.context[row]];
            if (context_class == MS_NO_CLASS) continue;
            int64_t total = rows.total[row];
            int coverage = by_coverage * ((total > 0) + (total > 2));
            int64_t *cell = slot_cells + (context_class * coverage_classes + coverage) * MS_STATS_SUMS;
            cell[MS_STATS_SITES]++;
            cell[MS_STATS_COVERED] += total > 0;
            cell[MS_STATS_READS_METHYLATED] += rows.methylated[row];
            cell[MS_STATS_READS_TOTAL] += total;
            if (rows.level) add_calls(cell, &rows, row, total);
        }
    }
    return MS_OK;
}
