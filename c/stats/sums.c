#include "stats/sums.h"

#include <stdbool.h>
#include <string.h>

#include "context.h"
#include "dispatch.h"

enum { BATCH_ROWS = 256, DEEPEST_IN_BATCH = 4095 };

#define CONFIDENT_FROM 0.9f

static inline int coverage_class(uint32_t total) { return (total > 0) + (total > 2); }

static inline int32_t level_units(float level) { return (int32_t)((double)level * MS_STATS_LEVEL_UNITS + 0.5); }

static inline void add_calls(int64_t *restrict cell, const ms_sites *sites, int64_t row, int64_t total) {
    uint8_t status = sites->status[row];
    float posterior = sites->posterior_max[row], level = sites->level[row];
    if (status == MS_UNDEFINED && posterior >= 0 && !total) return; /* as in Sites.is_off_target */
    cell[MS_STATS_CALLED] += status < MS_UNDEFINED;
    cell[MS_STATS_METHYLATED] += status == MS_METHYLATED;
    cell[MS_STATS_INTERMEDIATE] += status == MS_INTERMEDIATE;
    cell[MS_STATS_WITH_POSTERIOR] += posterior >= 0;
    cell[MS_STATS_CONFIDENT] += posterior >= CONFIDENT_FROM;
    if (!(level >= 0)) return;
    int64_t units = level < 1 ? level_units(level) : MS_STATS_LEVEL_UNITS;
    cell[MS_STATS_WITH_LEVEL]++;
    cell[MS_STATS_LEVEL] += units;
    cell[MS_STATS_READS_WITH_LEVEL] += total;
    cell[MS_STATS_WEIGHTED_LOW] += units * total & ((1 << MS_STATS_LOW_BITS) - 1);
    cell[MS_STATS_WEIGHTED_HIGH] += units * total >> MS_STATS_LOW_BITS;
}

static int add_rows(const ms_sites *sites, int64_t first, int64_t end, const uint8_t *class_of, int64_t *cells,
                    int coverage_classes) {
    const ms_sites rows = *sites;
    const int by_coverage = coverage_classes > 1;
    for (int64_t row = first; row < end; row++) {
        if (rows.context[row] >= MS_CONTEXT_CODES) return MS_BAD_ARGUMENT;
        int context_class = class_of[rows.context[row]];
        if (context_class == MS_NO_CLASS) continue;
        int64_t total = rows.total[row];
        int coverage = by_coverage * coverage_class(rows.total[row]);
        int64_t *cell = cells + (context_class * coverage_classes + coverage) * MS_STATS_SUMS;
        cell[MS_STATS_SITES]++;
        cell[MS_STATS_COVERED] += total > 0;
        cell[MS_STATS_READS_METHYLATED] += rows.methylated[row];
        cell[MS_STATS_READS_TOTAL] += total;
        if (rows.level) add_calls(cell, &rows, row, total);
    }
    return MS_OK;
}

/* The floats from 0 to 1 are in order as integers too, and all others are above them. */
static inline uint32_t is_not_a_share(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits > 0x3F800000u;
}

/* Whether every row of a batch has a whole call, and counts whose sums stay small. */
static inline bool is_ordinary(const ms_sites *sites, int64_t first) {
    uint8_t has_odd_code = 0;
    uint32_t has_odd_number = 0;
    for (int64_t at = 0, row = first; at < BATCH_ROWS; at++, row++) {
        has_odd_code |= (sites->context[row] >= MS_CONTEXT_CODES) | (sites->status[row] >= MS_UNDEFINED);
        has_odd_number |= (sites->methylated[row] | sites->total[row]) > DEEPEST_IN_BATCH;
        has_odd_number |= is_not_a_share(sites->posterior_max[row]) | is_not_a_share(sites->level[row]);
    }
    return !has_odd_code && !has_odd_number;
}

/* What a batch adds to a cell. Several sums share each field, so that a row is three additions. */
typedef struct {
    uint64_t reads, levels, rest;
} packed_sums;

enum { STATUS_BITS = 10, HIGH_BITS = 20 }; /* enough for a batch's number of rows, and for its reads */

static inline void add_packed(int64_t *cell, packed_sums sums, bool is_covered) {
    const uint64_t status_mask = (1 << STATUS_BITS) - 1;
    int64_t sites = (int64_t)(sums.rest >> (32 + HIGH_BITS)), total = (int64_t)(sums.reads >> 32);
    cell[MS_STATS_SITES] += sites;
    cell[MS_STATS_COVERED] += is_covered * sites;
    cell[MS_STATS_READS_METHYLATED] += (uint32_t)sums.reads;
    cell[MS_STATS_READS_TOTAL] += total;
    cell[MS_STATS_CALLED] += sites;
    cell[MS_STATS_METHYLATED] += sums.rest & status_mask;
    cell[MS_STATS_INTERMEDIATE] += sums.rest >> STATUS_BITS & status_mask;
    cell[MS_STATS_WITH_POSTERIOR] += sites;
    cell[MS_STATS_CONFIDENT] += sums.rest >> 2 * STATUS_BITS & status_mask;
    cell[MS_STATS_WITH_LEVEL] += sites;
    cell[MS_STATS_LEVEL] += (uint32_t)sums.levels;
    cell[MS_STATS_READS_WITH_LEVEL] += total;
    cell[MS_STATS_WEIGHTED_LOW] += sums.levels >> 32;
    cell[MS_STATS_WEIGHTED_HIGH] += sums.rest >> 32 & ((1 << HIGH_BITS) - 1);
}

/* The same as add_rows for an ordinary batch, a column at a time. */
static inline void add_batch(const ms_sites *sites, int64_t first, const uint8_t *class_of, int64_t *cells,
                             int coverage_classes) {
    uint64_t reads[BATCH_ROWS], levels[BATCH_ROWS], rest[BATCH_ROWS];
    uint8_t coverage[BATCH_ROWS];
    for (int64_t at = 0, row = first; at < BATCH_ROWS; at++, row++) {
        uint32_t total = sites->total[row], units = (uint32_t)level_units(sites->level[row]), weighted = units * total;
        uint8_t status = sites->status[row];
        uint32_t calls = (status == MS_METHYLATED) | (status == MS_INTERMEDIATE) << STATUS_BITS |
                         (sites->posterior_max[row] >= CONFIDENT_FROM) << 2 * STATUS_BITS;
        reads[at] = sites->methylated[row] | (uint64_t)total << 32;
        levels[at] = units | (uint64_t)(weighted & ((1 << MS_STATS_LOW_BITS) - 1)) << 32;
        rest[at] = calls | (uint64_t)(weighted >> MS_STATS_LOW_BITS | 1 << HIGH_BITS) << 32;
        coverage[at] = (uint8_t)coverage_class(total);
    }
    enum { CELLS = (MS_NO_CLASS + 1) * MS_STATS_COVERAGE_CLASSES };
    uint64_t sum_of_reads[CELLS] = {0}, sum_of_levels[CELLS] = {0}, sum_of_rest[CELLS] = {0};
    for (int at = 0; at < BATCH_ROWS; at++) {
        size_t cell = (size_t)class_of[sites->context[first + at]] * MS_STATS_COVERAGE_CLASSES + coverage[at];
        sum_of_reads[cell] += reads[at];
        sum_of_levels[cell] += levels[at];
        sum_of_rest[cell] += rest[at];
    }
    for (int cell = 0; cell < MS_NO_CLASS * MS_STATS_COVERAGE_CLASSES; cell++) {
        int into = coverage_classes > 1 ? cell : cell / MS_STATS_COVERAGE_CLASSES;
        packed_sums sums = {sum_of_reads[cell], sum_of_levels[cell], sum_of_rest[cell]};
        add_packed(cells + into * MS_STATS_SUMS, sums, cell % MS_STATS_COVERAGE_CLASSES != MS_STATS_MISSING);
    }
}

static int add_ranges(const ms_sites *sites, const int64_t *first, const int64_t *last, const int64_t *slot,
                      int64_t ranges, int64_t *cells, int64_t slots, int coverage_classes) {
    if (coverage_classes != 1 && coverage_classes != MS_STATS_COVERAGE_CLASSES) return MS_BAD_ARGUMENT;
    const ms_sites rows = *sites;
    uint8_t class_of[MS_CONTEXT_CODES];
    for (uint8_t context = 0; context < MS_CONTEXT_CODES; context++) class_of[context] = ms_context_class(context);
    for (int64_t range = 0; range < ranges; range++) {
        if (first[range] < 0 || last[range] > rows.count || slot[range] < 0 || slot[range] >= slots)
            return MS_BAD_ARGUMENT;
        int64_t *slot_cells = cells + slot[range] * MS_NO_CLASS * coverage_classes * MS_STATS_SUMS;
        for (int64_t row = first[range], end; row < last[range]; row = end) {
            bool is_batch = rows.level && last[range] - row >= BATCH_ROWS;
            end = is_batch ? row + BATCH_ROWS : last[range];
            if (is_batch && is_ordinary(&rows, row)) add_batch(&rows, row, class_of, slot_cells, coverage_classes);
            else if (add_rows(&rows, row, end, class_of, slot_cells, coverage_classes) < 0) return MS_BAD_ARGUMENT;
        }
    }
    return MS_OK;
}

MS_DISPATCHED(int, ms_stats_add_ranges, add_ranges,
              (const ms_sites *sites, const int64_t *first, const int64_t *last, const int64_t *slot, int64_t ranges,
               int64_t *cells, int64_t slots, int coverage_classes),
              (sites, first, last, slot, ranges, cells, slots, coverage_classes))
