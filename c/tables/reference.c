#include "tables/reference.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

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

/* Whether a base is a C or a G cannot be predicted, so tables stand in for branches. */
typedef struct {
    uint8_t strand[8], context[MS_NO_STRAND + 1][8][8], class_of[256];
} lookup;

static void fill_lookup(lookup *table) {
    memset(table->strand, MS_NO_STRAND, sizeof table->strand);
    table->strand[MS_C] = MS_PLUS;
    table->strand[MS_G] = MS_MINUS;
    memset(table->context, ms_context(MS_N, MS_N), sizeof table->context);
    for (uint8_t second = 0; second <= MS_N; second++)
        for (uint8_t third = 0; third <= MS_N; third++) {
            table->context[MS_PLUS][second][third] = ms_context(second, third);
            table->context[MS_MINUS][second][third] = ms_context(ms_complement(second), ms_complement(third));
        }
    for (int context = 0; context < 256; context++)
        table->class_of[context] = (uint8_t)ms_context_class((uint8_t)context);
}

static inline bool agrees_with_reference(const lookup *table, const uint8_t *base, uint8_t *strand, uint8_t *context) {
    uint8_t true_strand = table->strand[*base & 7];
    if (true_strand == MS_NO_STRAND || (*strand != MS_NO_STRAND && *strand != true_strand)) return false;
    int step = 1 - 2 * true_strand;
    uint8_t true_context = table->context[true_strand][base[step] & 7][base[2 * step] & 7];
    uint8_t in_table = table->class_of[*context], found = table->class_of[true_context];
    *strand = true_strand;
    if (found == MS_NO_CLASS) return true;
    if (in_table != MS_NO_CLASS && in_table != found) return false;
    *context = true_context;
    return true;
}

int ms_table_check_rows(ms_sites *rows, const ms_reference_window *windows, int64_t count, const uint8_t *bases,
                        int64_t size, int merged_chg, uint8_t *disagrees) {
    if (count < 0 || size < 0 || !windows_are_valid(rows, windows, count, size)) return MS_BAD_ARGUMENT;
    lookup table;
    fill_lookup(&table);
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
                disagrees[row] = !agrees_with_reference(&table, base, &sites.strand[row], &sites.context[row]);
                /* Kept, such a row could be out of order with one that has moved. */
                if (merged_chg && disagrees[row]) sites.context[row] = ms_context(MS_N, MS_N);
            }
        }
        bases += s.end - s.start + 2 * MARGIN;
    }
    return MS_OK;
}

static int64_t keep_wanted(const ms_sites listed, int64_t count, const uint8_t *wanted) {
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++) {
        uint8_t strand = listed.strand[i], context = listed.context[i];
        listed.position[kept] = listed.position[i];
        listed.strand[kept] = strand;
        listed.context[kept] = context;
        kept += wanted[strand * MS_CONTEXT_CODES + context] != 0;
    }
    return kept;
}

static inline void put_cytosine(const ms_sites *out, int64_t to, const ms_sites *listed, int64_t from) {
    out->position[to] = listed->position[from];
    out->strand[to] = listed->strand[from];
    out->context[to] = listed->context[from];
    out->methylated[to] = out->total[to] = 0;
    if (!out->level) return;
    out->posterior_max[to] = out->posterior_meth[to] = out->posterior_unmeth[to] = out->level[to] = NAN;
    out->status[to] = MS_UNDEFINED;
}

static inline void put_row(const ms_sites *out, int64_t to, const ms_sites *rows, int64_t from) {
    out->position[to] = rows->position[from];
    out->strand[to] = rows->strand[from];
    out->context[to] = rows->context[from];
    out->methylated[to] = rows->methylated[from];
    out->total[to] = rows->total[from];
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
    if (out->level && !rows->level) return MS_BAD_ARGUMENT;
    const ms_sites table = *rows, cytosines = *listed, merged = *out;
    int64_t written = 0;
    for (int64_t index = 0, row = 0; index < count; index++) {
        const ms_reference_window s = windows[index];
        int64_t length = s.end - s.start + 2 * MARGIN, first = written, next = 0;
        int64_t found = ms_list_cytosines(bases, length, s.start + 1, listed);
        if (found < 0) return found;
        found = keep_wanted(cytosines, found, wanted);
        if (found + s.rows > merged.count - written) return MS_BUFFER_FULL;
        for (int64_t last = row + s.rows; row < last; row++) {
            while (next < found && cytosines.position[next] < table.position[row])
                put_cytosine(&merged, written++, &cytosines, next++);
            next += next < found && cytosines.position[next] == table.position[row];
            put_row(&merged, written++, &table, row);
        }
        while (next < found) put_cytosine(&merged, written++, &cytosines, next++);
        while (first < written) merged.contig[first++] = (int32_t)s.contig;
        bases += length;
    }
    return written;
}
