/* Quick paths for clean lines: single separators, no quotes, and the contig of the row before.
 *
 * One follows any layout. The others know the exact shape of the rows that our own filters pass to each other.
 * None has a branch on a field's length or content, which could not be predicted. */
#include "dispatch.h"
#include "tables/call_numbers.h"
#include "tables/fast_formats.h"
#include "tables/parse_private.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum {
    SCAN_BYTES = 48, /* three vectors, which hold most rows whole */
    /* What the general path may read of a line: a scan for each field at most, and a word beyond. */
    GENERAL_LOOKAHEAD = (MS_TABLE_MAX_COLUMNS + 1) * SCAN_BYTES,
    ROWS_BETWEEN_TRIES = 16, /* of a shape, which one odd row should not end for good */
    MAX_PREFIX = 256,        /* rows with longer names take the general path */
    SHAPED_LOOKAHEAD = MAX_PREFIX + 128 /* more than the rest of a row of any shape */
};

typedef uint8_t sixteen_bytes __attribute__((vector_size(16)));

INLINE sixteen_bytes load_sixteen(const uint8_t *text) {
    sixteen_bytes bytes;
    memcpy(&bytes, text, sizeof bytes);
    return bytes;
}

INLINE uint64_t top_bits(sixteen_bytes bytes) {
#ifdef __SSE2__
    return (uint32_t)_mm_movemask_epi8((__m128i)bytes);
#else
    uint64_t halves[2];
    memcpy(halves, &bytes, sizeof halves);
    for (int i = 0; i < 2; i++) halves[i] = (halves[i] & EACH_BYTE(0x80)) * 0x0002040810204081 >> 56;
    return halves[0] | halves[1] << 8;
#endif
}

/* A bit for each of 16 bytes that is `letter`. */
INLINE uint64_t find(const uint8_t *text, uint8_t letter) {
    return top_bits((sixteen_bytes)(load_sixteen(text) == letter));
}

INLINE size_t first_bit(uint64_t bits) { return (size_t)(unsigned)__builtin_ctzll(bits); }

/* Whether `length` bytes are the same, where 16 more can be read. */
INLINE bool same_start(const uint8_t *a, const uint8_t *b, size_t length) {
    for (; UNLIKELY(length > 16); a += 16, b += 16, length -= 16)
        if (top_bits((sixteen_bytes)(load_sixteen(a) != load_sixteen(b)))) return false;
    return !(top_bits((sixteen_bytes)(load_sixteen(a) != load_sixteen(b))) & ((1u << length) - 1));
}

INLINE void advance(parser *p, const uint8_t *at, int64_t rows) {
    p->at = at;
    p->done.lines += rows - p->done.rows;
    p->done.rows = rows;
}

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

/* The shapes */

typedef enum { CX, MULTIREAD_CX, METHYLOME } row_shape;

/* How lines start until the position's last four digits overflow: the contig, a tab and the other digits. */
typedef struct {
    const uint8_t *text;
    size_t length, last_digits;
    uint64_t position; /* less those digits */
} line_prefix;

INLINE bool find_prefix(const parser *p, line_prefix *prefix) {
    size_t start = p->contig.length + 1;
    if (start + 16 > MAX_PREFIX || !same_start(p->at, p->contig.text, start - 1) || p->at[start - 1] != '\t')
        return false;
    size_t digits = first_bit(find(p->at + start, '\t') | 1 << 16), last_digits = digits < 4 ? digits : 4;
    uint64_t position = 0;
    for (const uint8_t *at = p->at + start; at < p->at + start + digits - last_digits; at++) {
        if (!is_digit(*at)) return false;
        position = 10 * position + (*at - '0');
    }
    *prefix = (line_prefix){p->at, start + digits - last_digits, last_digits, 10000 * position};
    return digits && digits < 16;
}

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

/* Two counts of up to four digits, which with the tab between them fill `at` to `end`. */
INLINE bool read_two_counts(const uint8_t *at, const uint8_t *end, uint64_t *first, uint64_t *second) {
    size_t first_length = first_bit(find(at, '\t') | 1 << 16), second_length = (size_t)(end - at) - first_length - 1;
    return LIKELY(((first_length - 1) | (second_length - 1)) < 4) &&
           four_digits((uint32_t)load_word(at), first_length, first) &&
           four_digits((uint32_t)load_word(at + first_length + 1), second_length, second);
}

/* The word for a class of context, as it stands among eight bytes of a row. */
typedef struct {
    uint8_t text[8];
    uint64_t mask;
    uint8_t length;
} class_word;

INLINE bool matches(const uint8_t *at, const class_word *class) {
    return (load_word(at) & class->mask) == load_word(class->text);
}

/* A count of one digit or two, which moves `at` past them. */
INLINE bool read_small_count(const uint8_t **at, uint64_t *count) {
    uint32_t first = (*at)[0] - (uint32_t)'0', second = (*at)[1] - (uint32_t)'0', has_two = second < 10;
    *count = first + ((9 * first + second) & -has_two);
    *at += 1 + has_two;
    return first < 10;
}

/* As read_two_counts, but quicker where both are under 100. */
INLINE bool read_usual_counts(const uint8_t *start, const uint8_t *end, uint64_t *first, uint64_t *second) {
    const uint8_t *at = start;
    bool are_small = read_small_count(&at, first) && *at++ == '\t' && read_small_count(&at, second) && at == end;
    return LIKELY(are_small) || read_two_counts(start, end, first, second);
}

/* As in "3\t5\tCHG\tCAG", from `at` to `end`. */
INLINE bool read_cx_fields(const code_tables *words, const uint8_t *at, const uint8_t *end, table_row *row) {
    static const class_word endings[] = {{"\0\tCG\tC", 0xFFFFFFFFFF00, 7}, {"\tCHG\tC", 0xFFFFFFFFFFFF, 8},
                                         {"\tCHH\tC", 0xFFFFFFFFFFFF, 8}, {"none", 0, 0}};
    if (UNLIKELY(end - at < 10)) return false;
    unsigned context = MS_BASE_CODES * (unsigned)words->base[end[-2]] + words->base[end[-1]];
    if (UNLIKELY(context >= MS_CONTEXT_CODES)) return false;
    row->context = (uint8_t)context;
    const class_word *ending = &endings[ms_context_class(row->context)];
    if (UNLIKELY(!matches(end - 8, ending))) return false;
    end -= ending->length;
    if (UNLIKELY(!read_usual_counts(at, end, &row->methylated, &row->unmethylated))) return false;
    row->total = row->methylated + row->unmethylated;
    return true;
}

/* The first `letter` within 32 bytes, or the byte after them. */
INLINE const uint8_t *find_nearby(const uint8_t *text, uint8_t letter) {
    uint64_t found = find(text, letter);
    return text + first_bit(LIKELY(found) ? found : find(text + 16, letter) << 16 | 1ull << 32);
}

INLINE const uint8_t *read_cx_rest(const code_tables *words, const uint8_t *at, table_row *row) {
    const uint8_t *end = find_nearby(at, '\n');
    return LIKELY(*end == '\n' && read_cx_fields(words, at, end, row)) ? end + 1 : NULL;
}

/* A chance as "\td.dd", which stops before `end`. */
INLINE bool read_chance(const uint8_t *end, double *chance) {
    uint32_t start = (uint32_t)load_word(end - 5) & 0xFFFFFF, whole = start >> 8 & 1;
    uint32_t tenths = end[-2] - (uint32_t)'0', last = end[-1] - (uint32_t)'0';
    uint32_t hundredths = 100 * whole + 10 * tenths + last;
    *chance = hundredths / 100.0;
    return start - (whole << 8) == ('\t' | '0' << 8 | '.' << 16) && tenths < 10 && last < 10 && hundredths <= 100;
}

/* As in "3\t5\tCHG\tCAG\t2\t1\t0.50". */
INLINE const uint8_t *read_multiread_cx_rest(const code_tables *words, const uint8_t *at, table_row *row) {
    static const char none[] = "\t0\t0\t0.00";
    enum { CHANCE = 5, SHORTEST = sizeof none - 1 };
    const uint8_t *end = find_nearby(at + 2 * SHORTEST, '\n'), *tab = end - SHORTEST;
    if (UNLIKELY(*end != '\n')) return NULL;
    if (!memcmp(tab, none, SHORTEST)) { /* as most rows are, in long stretches */
        row->multi_methylated = row->multi_unmethylated = 0;
        row->multi_chance = 0;
    } else {
        uint64_t tabs = find(at, '\t') | find(at + 16, '\t') << 16;
        for (int passed = 0; passed < 3; passed++) tabs &= tabs - 1;
        tab = at + first_bit(tabs | 1ull << 32);
        if (UNLIKELY(*tab != '\t' || end - tab < SHORTEST || !read_chance(end, &row->multi_chance))) return NULL;
        if (!read_usual_counts(tab + 1, end - CHANCE, &row->multi_methylated, &row->multi_unmethylated)) return NULL;
    }
    return LIKELY(read_cx_fields(words, at, tab, row)) ? end + 1 : NULL;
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
    static const class_word classes[] = {{"CG\t", 0xFFFFFF, 3}, {"CHG\t", 0xFFFFFFFF, 4}, {"CHH\t", 0xFFFFFFFF, 4}};
    static const uint8_t contexts[] = {ANY_CG, ANY_CHG, ANY_CHH};
    static const char statuses[][16] = {"\tUnmethylated\t", "\tIntermediate\t", "\tMethylated\t"};

    const uint8_t *end = at + SHORTEST + first_bit(find(at + SHORTEST, '\n') | 1 << 16);
    if (UNLIKELY(*end != '\n')) return NULL;
    int class = (at[1] == 'H') + (at[2] == 'H');
    if (UNLIKELY(!matches(at, &classes[class]))) return NULL;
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

INLINE void read_shaped_lines(parser *p, row_shape shape) {
    ms_sites sites = p->sites;
    if (shape != METHYLOME) sites.level = NULL; /* as it is, but now the compiler knows */
    line_prefix prefix;
    for (int64_t before = 0; before < p->done.rows && p->end - p->at >= SHAPED_LOOKAHEAD && find_prefix(p, &prefix);) {
        const uint8_t *at = p->at, *last_start = p->end - SHAPED_LOOKAHEAD;
        int64_t rows = before = p->done.rows;
        for (int64_t position = sites.position[rows - 1]; at <= last_start && rows < sites.count;) {
            table_row row;
            const uint8_t *next = read_site(at, &prefix, &row);
            if (UNLIKELY(!next || (int64_t)row.position <= position)) break;
            if (shape == CX) next = read_cx_rest(&p->words, next, &row);
            else if (shape == MULTIREAD_CX) next = read_multiread_cx_rest(&p->words, next, &row);
            else next = read_methylome_rest(next, &row);
            if (UNLIKELY(!next)) break;
            if (shape == MULTIREAD_CX) store_multireads(&sites, rows, &row);
            store_row(&sites, rows++, &row);
            position = (int64_t)row.position;
            at = next;
        }
        advance(p, at, rows);
    }
}

static int read_clean_lines(parser *p) {
    bool plain = p->layout->separator == '\t' && !p->layout->zero_based && !p->layout->upstream;
    int64_t before;
    do {
        before = p->done.rows;
        if (plain && !p->sites.level && HAS_FIELDS(p->layout, CX_FIELDS)) read_shaped_lines(p, CX);
        if (plain && !p->sites.level && HAS_FIELDS(p->layout, MULTIREAD_CX_FIELDS)) read_shaped_lines(p, MULTIREAD_CX);
        if (plain && p->sites.level && HAS_FIELDS(p->layout, METHYLOME_FIELDS)) read_shaped_lines(p, METHYLOME);
        read_general_lines(p, ROWS_BETWEEN_TRIES);
    } while (p->done.rows > before);
    return MS_OK;
}

MS_DISPATCHED(int, ms_table_read_clean_lines, read_clean_lines, (parser *p), (p))
