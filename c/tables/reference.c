#include "tables/reference.h"

#include <math.h>
#include <stdbool.h>

#include "context.h"
#include "io/fasta.h"

enum { MARGIN = 2 }; /* the bases that a context takes beyond its cytosine */

static bool windows_are_valid(const ms_sites *rows, const ms_reference_window *windows, int64_t count, int64_t size) {
    int64_t rows_left = rows->count;
    for (const ms_reference_window *s = windows; s < windows + count; s++) {
        if (s->start < 0 || s->end < s->start || s->rows < 0 || s->rows > rows_left) return false;
        if (s->end - s->start > size - 2 * MARGIN) return false;
        size -= s->end - s->start + 2 * MARGIN;
        rows_left -= s->rows;
    }
    return !rows_left;
}

static inline bool agrees_with_reference(const uint8_t *base, uint8_t *strand, uint8_t *context) {
    /* Whether a base is a C or a G cannot be predicted, so tables stand in for branches. */
    static const uint8_t read_on[][8] = {{MS_A, MS_C, MS_G, MS_T, MS_N}, {MS_T, MS_G, MS_C, MS_A, MS_N}};
    uint8_t true_strand = *base == MS_G;
    if (read_on[true_strand][*base & 7] != MS_C || (*strand != MS_NO_STRAND && *strand != true_strand)) return false;
    int step = 1 - 2 * true_strand;
    uint8_t true_context = ms_context(read_on[true_strand][base[step] & 7], read_on[true_strand][base[2 * step] & 7]);
    int in_table = ms_context_class(*context), found = ms_context_class(true_context);
    *strand = true_strand;
    if (found == MS_NO_CLASS) return true;
    if (in_table != MS_NO_CLASS && in_table != found) return false;
    *context = true_context;
    return true;
}

int ms_table_check_rows(ms_sites *rows, const ms_reference_window *windows, int64_t count, const uint8_t *bases,
                        int64_t size, int merged_chg, uint8_t *disagrees) {
    if (count < 0 || size < 0 || !windows_are_valid(rows, windows, count, size)) return MS_BAD_ARGUMENT;
    const ms_sites sites = *rows;
    for (int64_t index = 0, row = 0; index < count; index++) {
        const ms_reference_window s = windows[index];
        for (int64_t last = row + s.rows; row < last; row++) {
            disagrees[row] = sites.position[row] <= s.start || sites.position[row] > s.end;
            if (disagrees[row]) continue;
            const uint8_t *base = bases + MARGIN + (sites.position[row] - 1 - s.start);
            if (merged_chg && base[0] == MS_C && base[1] == MS_G && base[2] == MS_G) {
                sites.position[row] += 2;
                sites.strand[row] = MS_MINUS;
                sites.context[row] = ms_context(MS_C, MS_G);
            } else {
                disagrees[row] = !agrees_with_reference(base, &sites.strand[row], &sites.context[row]);
                /* Kept, such a row could be out of order with one that has moved. */
                if (merged_chg && disagrees[row]) sites.context[row] = ms_context(MS_N, MS_N);
            }
        }
        bases += s.end - s.start + 2 * MARGIN;
    }
    return MS_OK;
}

/* Returns whether the cytosine is wanted. If it is not, the next site takes its place. */
static inline bool put_cytosine(const ms_sites *out, int64_t to, const ms_sites *listed, int64_t from,
                                const uint8_t *wanted) {
    out->position[to] = listed->position[from];
    out->strand[to] = listed->strand[from];
    out->context[to] = listed->context[from];
    out->methylated[to] = out->total[to] = 0;
    if (out->multi_total) {
        out->multi_methylated[to] = out->multi_total[to] = 0;
        out->multi_chance[to] = 0;
    }
    if (out->level) {
        out->posterior_max[to] = out->posterior_meth[to] = out->posterior_unmeth[to] = out->level[to] = NAN;
        out->status[to] = MS_UNDEFINED;
    }
    return wanted[listed->strand[from] * MS_CONTEXT_CODES + listed->context[from]];
}

static inline void put_row(const ms_sites *out, int64_t to, const ms_sites *rows, int64_t from) {
    out->position[to] = rows->position[from];
    out->strand[to] = rows->strand[from];
    out->context[to] = rows->context[from];
    out->methylated[to] = rows->methylated[from];
    out->total[to] = rows->total[from];
    if (out->multi_total) {
        out->multi_methylated[to] = rows->multi_methylated[from];
        out->multi_total[to] = rows->multi_total[from];
        out->multi_chance[to] = rows->multi_chance[from];
    }
    if (!out->level) return;
    out->posterior_max[to] = rows->posterior_max[from];
    out->posterior_meth[to] = rows->posterior_meth[from];
    out->posterior_unmeth[to] = rows->posterior_unmeth[from];
    out->status[to] = rows->status[from];
    out->level[to] = rows->level[from];
}

int64_t ms_table_complete(const ms_sites *rows, const ms_reference_window *windows, int64_t count, const uint8_t *bases,
                          int64_t size, const uint8_t *wanted, ms_sites *listed, ms_sites *out) {
    if (count < 0 || size < 0 || !windows_are_valid(rows, windows, count, size)) return MS_BAD_ARGUMENT;
    if ((out->level && !rows->level) || (out->multi_total && !rows->multi_total)) return MS_BAD_ARGUMENT;
    const ms_sites table = *rows, cytosines = *listed, merged = *out;
    int64_t written = 0;
    for (int64_t index = 0, row = 0; index < count; index++) {
        const ms_reference_window s = windows[index];
        int64_t length = s.end - s.start + 2 * MARGIN, first = written, next = 0;
        int64_t found = ms_list_cytosines(bases, length, s.start + 1, listed);
        if (found < 0) return found;
        if (found + s.rows > merged.count - written) return MS_BUFFER_FULL;
        for (int64_t last = row + s.rows; row < last; row++) {
            while (next < found && cytosines.position[next] < table.position[row])
                written += put_cytosine(&merged, written, &cytosines, next++, wanted);
            next += next < found && cytosines.position[next] == table.position[row];
            put_row(&merged, written++, &table, row);
        }
        while (next < found) written += put_cytosine(&merged, written, &cytosines, next++, wanted);
        while (first < written) merged.contig[first++] = (int32_t)s.contig;
        bases += length;
    }
    return written;
}
