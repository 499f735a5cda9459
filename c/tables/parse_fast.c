/* Quick paths for clean lines: single separators, no quotes, and the contig of the row before.
 *
 * One follows any layout. The other knows the exact shape of a methylome's rows, as report_lines.h does a report's.
 * None has a branch on a field's length or content, which could not be predicted. */
#include "dispatch.h"
#include "tables/call_numbers.h"
#include "tables/fast_formats.h"
#include "tables/parse_fast.h"

enum {
    SCAN_BYTES = 48, /* three vectors, which hold most rows whole */
    /* What the general path may read of a line: a scan for each field at most, and a word beyond. */
    GENERAL_LOOKAHEAD = (MS_TABLE_MAX_COLUMNS + 1) * SCAN_BYTES,
    ROWS_BETWEEN_TRIES = 16, /* of a shape, which one odd row should not end for good */
    METHYLOME_LOOKAHEAD = MAX_PREFIX + 128 /* more than the rest of a methylome's row */
};

/* Any layout */

INLINE uint64_t find_field_ends(const uint8_t *text, uint8_t separator) {
    uint64_t ends = 0;
    for (int i = 0; i < SCAN_BYTES; i += 16) {
        sixteen_bytes bytes = load_sixteen(text + i);
        ends |= top_bits((sixteen_bytes)((bytes <= ' ') | (bytes == separator))) << i;
    }
    return ends;
}

/* Returns the start of the next line, or NULL if this one is not clean. */
INLINE const uint8_t *read_general_line(const parser *p, const ms_table_layout *layout, const uint8_t *at,
                                        table_row *row) {
    const uint8_t *scanned = at;
    uint64_t ends = 0;
    if (*at == '#') return NULL;
    /* Unrolled, each column has a jump of its own to its kind of field, which is always predicted. */
#pragma GCC unroll 8
    for (int column = 0; column < layout->columns; column++) {
        if (!ends && !(ends = find_field_ends(scanned = at, layout->separator))) return NULL;
        const uint8_t *end = scanned + first_bit(ends);
        field f = {at, (size_t)(end - at)};
        ends &= ends - 1;
        uint8_t kind = layout->fields[column];
        if (column + 1 < layout->columns) {
            if (*end != layout->separator) return NULL;
        } else if (*(end += *end == '\r') != '\n') {
            return NULL;
        }
        if (kind == MS_FIELD_CONTIG && (f.length != p->contig.length || !same_start(at, p->contig.text, f.length)))
            return NULL;
        if (UNLIKELY(!f.length || !read_field(layout, &p->words, kind, f, row))) return NULL;
        at = end + 1;
    }
    return at;
}

__attribute__((noinline)) static void read_general_lines(parser *p, int64_t most) {
    const ms_table_layout layout = *p->layout;
    const ms_sites sites = p->sites;
    const uint8_t *at = p->at;
    int64_t rows = p->done.rows;
    while (p->end - at >= GENERAL_LOOKAHEAD && rows < sites.count && most--) {
        table_row row = blank_row(&layout);
        const uint8_t *next = read_general_line(p, &layout, at, &row);
        if (!next || row.ignored || resolve_row(&layout, &row)) break;
        if ((int64_t)row.position <= sites.position[rows - 1]) break;
        store_multireads(&sites, rows, &row);
        store_row(&sites, rows++, &row);
        p->done.unknown += ms_context_class(row.context) == MS_NO_CLASS;
        at = next;
    }
    advance(p, at, rows);
}

/* A methylome */

/* The contig, position and strand. Returns the start of the fourth field, or NULL. */
INLINE const uint8_t *read_site(const uint8_t *at, const line_prefix *prefix, table_row *row) {
    const uint8_t *digits = at + prefix->length, *after = digits + prefix->last_digits;
    if (UNLIKELY(!same_start(at, prefix->text, prefix->length))) return NULL;
    if (UNLIKELY(!four_digits((uint32_t)load_word(digits), prefix->last_digits, &row->position))) return NULL;
    row->position += prefix->position;
    /* '-' is '+' and 2. */
    uint32_t difference = ((uint32_t)load_word(after) & 0xFFFFFF) - ('\t' | '+' << 8 | '\t' << 16);
    row->strand = (uint8_t)(difference >> 9);
    return UNLIKELY(difference & ~0x200u) ? NULL : after + 3;
}

/* The usual two counts of a shallow library have one digit each. */
INLINE bool read_short_counts(const uint8_t *at, const uint8_t *end, uint64_t *first, uint64_t *second) {
    if (end - at != 3) return read_two_counts(at, end, first, second);
    *first = (uint8_t)(at[0] - '0');
    *second = (uint8_t)(at[2] - '0');
    return *first < 10 && at[1] == '\t' && *second < 10;
}

INLINE const uint8_t *read_methylome_rest(const uint8_t *at, table_row *row) {
    enum { SHORTEST = 47 };
    static const struct {
        uint8_t text[8];
        uint32_t mask, length;
    } classes[] = {{"CG\t", 0xFFFFFF, 3}, {"CHG\t", 0xFFFFFFFF, 4}, {"CHH\t", 0xFFFFFFFF, 4}};
    static const uint8_t contexts[] = {ANY_CG, ANY_CHG, ANY_CHH};
    static const char statuses[][16] = {"\tUnmethylated\t", "\tIntermediate\t", "\tMethylated\t"};

    const uint8_t *end = at + SHORTEST + first_bit(find(at + SHORTEST, '\n') | 1 << 16);
    if (UNLIKELY(*end != '\n')) return NULL;
    int class = (at[1] == 'H') + (at[2] == 'H');
    if (UNLIKELY((load_word(at) & classes[class].mask) != load_word(classes[class].text))) return NULL;
    row->context = contexts[class];

    const uint8_t *level = end - LEVEL_BYTES;
    row->status = (uint8_t)((level[-11] == 'M') * MS_METHYLATED + (level[-11] == 't') * MS_INTERMEDIATE);
    size_t status_length = 14 - (row->status & MS_METHYLATED);
    const uint8_t *status = level - status_length, *posteriors = status - 3 * POSTERIOR_BYTES;
    float_lanes numbers;
    bool clean = same_start(status, (const uint8_t *)statuses[row->status], status_length) &&
                 read_short_counts(at + classes[class].length, posteriors, &row->methylated, &row->total) &&
                 row->methylated <= row->total && read_call_numbers(posteriors, level, &numbers);
    if (UNLIKELY(!clean)) return NULL;
    row->posterior_max = numbers[0];
    row->posterior_meth = numbers[1];
    row->posterior_unmeth = numbers[2];
    row->level = numbers[3];
    return end + 1;
}

INLINE void read_methylome_lines(parser *p) {
    const ms_sites sites = p->sites;
    line_prefix prefix;
    for (int64_t before = 0; before < p->done.rows;) {
        if (p->end - p->at < METHYLOME_LOOKAHEAD || !find_prefix(p, &prefix)) return;
        const uint8_t *at = p->at, *last_start = p->end - METHYLOME_LOOKAHEAD;
        int64_t rows = before = p->done.rows;
        for (int64_t position = sites.position[rows - 1]; at <= last_start && rows < sites.count;) {
            table_row row;
            const uint8_t *next = read_site(at, &prefix, &row);
            if (UNLIKELY(!next || (int64_t)row.position <= position)) break;
            if (UNLIKELY(!(next = read_methylome_rest(next, &row)))) break;
            store_row(&sites, rows++, &row);
            position = (int64_t)row.position;
            at = next;
        }
        advance(p, at, rows);
    }
}

static int read_clean_lines(parser *p) {
    bool plain = p->layout->separator == '\t' && !p->layout->zero_based && !p->layout->upstream;
    bool has_multireads = HAS_FIELDS(p->layout, MULTIREAD_CX_FIELDS);
    bool is_report = has_multireads || HAS_FIELDS(p->layout, CX_FIELDS);
    int64_t before;
    do {
        before = p->done.rows;
        if (plain && !p->sites.level && is_report) ms_table_read_report_lines(p, has_multireads);
        if (plain && p->sites.level && HAS_FIELDS(p->layout, METHYLOME_FIELDS)) read_methylome_lines(p);
        read_general_lines(p, ROWS_BETWEEN_TRIES);
    } while (p->done.rows > before);
    return MS_OK;
}

MS_DISPATCHED(int, ms_table_read_clean_lines, read_clean_lines, (parser *p), (p))
