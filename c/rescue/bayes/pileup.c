/* What the unique reads show at each position of a window. */
#include <stdlib.h>

#include "rescue/bayes/chain.h"
#include "rescue/stored_read.h"

static int64_t column_count(const ms_bayes_window *window) { return ms_window_length(window) + MS_EVIDENCE_REACH + 1; }

/* For so many more columns with mismatches. */
static int make_room(ms_bayes_window *window, int64_t more) {
    int64_t needed = window->mismatch_count + more;
    if (needed <= window->mismatch_capacity) return MS_OK;
    ms_bayes_mismatches *larger = realloc(window->mismatches, 2 * (size_t)needed * sizeof *larger);
    if (!larger) return MS_NO_MEMORY;
    window->mismatches = larger;
    window->mismatch_capacity = (uint32_t)(2 * needed);
    return MS_OK;
}

void ms_bayes_free_mismatches(ms_bayes_window *window) { free(window->mismatches); }

static uint32_t *mismatches_at(ms_bayes_window *window, ms_bayes_column *column) {
    if (!column->mismatches) {
        window->mismatches[window->mismatch_count] = (ms_bayes_mismatches){{0}};
        column->mismatches = ++window->mismatch_count;
    }
    return window->mismatches[column->mismatches - 1].bases;
}

int ms_bayes_carry_over(const ms_bayes_window *last, ms_bayes_window *window) {
    int64_t shift = window->reference.start - last->reference.start, count = column_count(last) - shift;
    if (shift < 0 || shift % MS_BAYES_BIN_BASES || window->reference.end < last->reference.end) return MS_BAD_ARGUMENT;
    if (make_room(window, last->mismatch_count) < 0) return MS_NO_MEMORY;
    for (int64_t i = 0; i < count; i++) {
        ms_bayes_column old = last->columns[shift + i], *column = window->columns + i;
        column->kept = old.kept;
        if (old.mismatches)
            memcpy(mismatches_at(window, column), &last->mismatches[old.mismatches - 1], sizeof *last->mismatches);
        /* Every read ends within the columns, so the depth before them is what their steps take away. */
        for (int strand = 0; strand < 2; strand++) {
            column->steps[strand] += old.steps[strand];
            window->columns->steps[strand] -= old.steps[strand];
        }
    }
    for (int64_t bin = 0; bin * MS_BAYES_BIN_BASES < count; bin++) {
        window->starts[bin] = last->starts[shift / MS_BAYES_BIN_BASES + bin];
        window->reached[bin] = last->reached[shift / MS_BAYES_BIN_BASES + bin];
    }
    return MS_OK;
}

/* PCR copies have the same ends and the same unconverted cytosines. Most of their errors lie at other bases. */
static int is_copy(const ms_stored_read *read, uint64_t *recent) {
    int strand = read->flags & MS_READ_BOTTOM;
    unsigned cytosines = 1u << ms_cytosine_of(strand) | 1u << MS_KEPT_CYTOSINE | 1u << MS_POOR_CYTOSINE;
    uint64_t hash = ms_mix(ms_place((int32_t)read->place.contig, (int32_t)read->place.position), 1), k = 0;
    hash = ms_mix(hash, (uint64_t)(read->length << 1 | strand));
    for (int64_t i = 0; i < read->difference_count; i++) {
        k += read->differences[i] >> MS_KIND_BITS;
        hash += ms_mix(k, 0xFFFFFFFF) * (k + 1) * (cytosines >> (read->differences[i] & MS_KIND_MASK) & 1);
    }
    return ms_is_recent(recent, hash);
}

static int add_read(const ms_stored_read *read, ms_bayes_window *window) {
    int64_t at = read->place.position - window->reference.start, first = ms_max64(at, 0), end = at + read->length;
    if (at >= 0) window->starts[at / MS_BAYES_BIN_BASES] += !!(read->flags & MS_READ_STARTS_FRAGMENT);
    if (read->flags & MS_READ_UNCONVERTED || end <= first) return MS_OK;
    if (make_room(window, read->difference_count) < 0) return MS_NO_MEMORY;
    int strand = read->flags & MS_READ_BOTTOM;
    window->columns[first].steps[strand]++;
    window->columns[end].steps[strand]--;
    int64_t first_bin = first / MS_BAYES_BIN_BASES;
    memset(window->reached + first_bin, 1, (size_t)((end - 1) / MS_BAYES_BIN_BASES - first_bin + 1));
    for (int64_t i = 0; i < read->difference_count; i++) {
        int kind = read->differences[i] & MS_KIND_MASK;
        if ((at += read->differences[i] >> MS_KIND_BITS) >= end) return MS_BAD_ARGUMENT;
        if (at < 0) continue;
        ms_bayes_column *column = window->columns + at;
        column[0].steps[strand] -= kind != MS_NO_DIFFERENCE;
        column[1].steps[strand] += kind != MS_NO_DIFFERENCE;
        column->kept += kind == MS_KEPT_CYTOSINE;
        if (kind < MS_KEPT_CYTOSINE) mismatches_at(window, column)[4 * strand + kind]++;
    }
    return MS_OK;
}

int ms_bayes_pile(ms_read_cursor *cursor, uint64_t *recent, ms_buffer *reads, ms_bayes_window *window) {
    const ms_bases *range = &window->reference;
    for (ms_stored_read read; ms_remaining(reads); ms_pass_read(cursor, reads, &read)) {
        if (ms_peek_read(cursor, reads, &read) < 0) return MS_BAD_ARGUMENT;
        int here = read.place.contig == range->contig;
        if (here ? read.place.position >= range->end : read.place.contig > range->contig) break;
        if (!here || read.flags & MS_READ_LEFT_OUT || read.place.position + read.length < range->start) continue;
        int status = is_copy(&read, recent) ? MS_OK : add_read(&read, window);
        if (status < 0) return status;
    }
    return MS_OK;
}
