/* Read the lines of a cytosine report, which are most of the text that we take in, a batch at a time. Finding the lines
 * first lets the processor work on many at once. Included once for each VECTOR_BYTES. */
#pragma once

#include "tables/report_rows.h"

enum {
    FEWEST_ROWS = 8, /* of a batch, which is what a try costs where the rows have another shape */
    SHORTEST_FIELDS = sizeof "\t+\t0\t0\tCG\tCGA" - 1,
    SCAN_BYTES = 64,
    LINES_TO_A_SCAN = 4,         /* rows are longer than 16 bytes */
    LOOKAHEAD = MAX_PREFIX + 128 /* more than a row, or a scan and what is read past a line's end */
};

INLINE TARGET uint64_t find_line_feeds(const uint8_t *text) {
    uint64_t found = 0;
    for (int i = 0; i < SCAN_BYTES; i += VECTOR_BYTES) {
#if VECTOR_BYTES == 32
        letters bytes;
        memcpy(&bytes, text + i, sizeof bytes);
        found |= (uint64_t)(uint32_t)_mm256_movemask_epi8((__m256i)(bytes == '\n')) << i;
#else
        found |= find(text + i, '\n') << i;
#endif
    }
    return found;
}

/* Write where up to `most` lines end, and return how many they are. `ends` needs room for a scan more. */
INLINE TARGET int64_t find_line_ends(const parser *p, int64_t most, const uint8_t **restrict ends) {
    int64_t size = p->end - p->at - LOOKAHEAD, count = 0;
    const uint8_t *stop = p->at + (size < most * LOOKAHEAD ? size : most * LOOKAHEAD);
    for (const uint8_t *text = p->at; count < most && text < stop; text += SCAN_BYTES) {
        uint64_t found = find_line_feeds(text);
        int lines = __builtin_popcountll(found);
        if (UNLIKELY(lines > LINES_TO_A_SCAN)) break;
        for (int i = 0; i < LINES_TO_A_SCAN; i++, found &= found - 1)
            ends[count + i] = text + first_bit(found | 1ull << 63);
        count += lines;
    }
    return count < most ? count : most;
}

/* A chance as "\td.dd", which stops before `end`. */
INLINE bool read_chance(const uint8_t *end, double *chance) {
    uint32_t start = (uint32_t)load_word(end - 5) & 0xFFFFFF, whole = start >> 8 & 1;
    uint32_t tenths = end[-2] - (uint32_t)'0', last = end[-1] - (uint32_t)'0';
    uint32_t hundredths = 100 * whole + 10 * tenths + last;
    *chance = hundredths / 100.0;
    return start - (whole << 8) == TEXT('\t', '0', '.', 0) && tenths < 10 && last < 10 && hundredths <= 100;
}

/* As in "\t2\t1\t0.50", after the four fields that start at `counts`. Returns where that starts, or NULL. */
INLINE const uint8_t *read_multireads(const uint8_t *counts, const uint8_t *end, table_row *row) {
    static const char none[] = "\t0\t0\t0.00";
    enum { CHANCE = 5, SHORTEST = sizeof none - 1 };
    if (!memcmp(end - SHORTEST, none, SHORTEST)) return end - SHORTEST; /* as most rows are, in long stretches */
    uint64_t tabs = find(counts, '\t') | find(counts + 16, '\t') << 16;
    for (int passed = 0; passed < 3; passed++) tabs &= tabs - 1;
    const uint8_t *tab = counts + first_bit(tabs | 1ull << 32);
    bool is_clean = end - tab >= SHORTEST && *tab == '\t' && read_chance(end, &row->multi_chance) &&
                    read_two_counts(tab + 1, end - CHANCE, &row->multi_methylated, &row->multi_unmethylated);
    return LIKELY(is_clean) ? tab : NULL;
}

/* Copy the text of the lines that go on with the prefix, and store their multireads. Returns how many they are. */
INLINE int64_t copy_lines(const parser *p, line_prefix prefix, const uint8_t *const *ends, int64_t count,
                          bool has_multireads, row_text *restrict text) {
    const ms_sites sites = p->sites;
    const uint8_t *at = p->at;
    for (int64_t line = 0, first = p->done.rows; line < count; at = ends[line++] + 1) {
        const uint8_t *fields = at + prefix.length + prefix.last_digits, *end = ends[line];
        if (UNLIKELY(end - fields < SHORTEST_FIELDS || !same_start(at, prefix.text, prefix.length))) return line;
        if (has_multireads) {
            table_row row = {0};
            if (!(end = read_multireads(fields + 3, end, &row)) || end - fields < SHORTEST_FIELDS) return line;
            store_multireads(&sites, first + line, &row);
        }
        copy_text(fields, end, &text[(size_t)line / LANES], (size_t)line % LANES);
    }
    return count;
}

/* Store one row or more, and return how many come before the first that has a fault or is out of order. */
INLINE int64_t store_rows(const parser *p, int64_t leading, const row_values *values, int64_t count) {
    const int64_t first = p->done.rows, last_position = p->sites.position[first - 1];
    int64_t *restrict position = p->sites.position + first;
    uint8_t *restrict strand = p->sites.strand + first, *restrict context = p->sites.context + first;
    const uint32_t *digits = values->last_digits;
    memcpy(p->sites.methylated + first, values->methylated, (size_t)count * sizeof *values->methylated);
    memcpy(p->sites.total + first, values->total, (size_t)count * sizeof *values->total);
    for (int64_t row = 0; row < count; row++) position[row] = leading + digits[row];
    for (int64_t row = 0; row < count; row++) {
        strand[row] = (uint8_t)values->codes[row];
        context[row] = (uint8_t)(values->codes[row] >> 8);
    }
    if (values->faults[0] || position[0] <= last_position) return 0;
    uint32_t faults = 0;
    for (int64_t row = 1; row < count; row++) faults |= values->faults[row] | (digits[row] <= digits[row - 1]);
    int64_t clean = faults ? 1 : count;
    while (clean < count && !values->faults[clean] && digits[clean] > digits[clean - 1]) clean++;
    return clean;
}

static TARGET void read_report_lines(parser *p, bool has_multireads) {
    row_text text[MOST_ROWS / LANES] = {0};
    line_prefix prefix;
    for (int64_t most = FEWEST_ROWS; p->end - p->at > LOOKAHEAD && find_prefix(p, &prefix);) {
        const uint8_t *ends[MOST_ROWS + LINES_TO_A_SCAN];
        int64_t room = p->sites.count - p->done.rows, count = find_line_ends(p, most < room ? most : room, ends);
        /* Each form has a loop of its own. */
        if (has_multireads) count = copy_lines(p, prefix, ends, count, true, text);
        else count = copy_lines(p, prefix, ends, count, false, text);
        row_values values;
        for (int64_t first = 0; first < count; first += LANES)
            read_rows(&text[first / LANES], (uint32_t)prefix.last_digits, &values, first);
        if (!count || !(count = store_rows(p, (int64_t)prefix.position, &values, count))) return;
        advance(p, ends[count - 1] + 1, p->done.rows + count);
        most = 2 * count + FEWEST_ROWS < MOST_ROWS ? 2 * count + FEWEST_ROWS : MOST_ROWS;
    }
}
