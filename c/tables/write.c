#include "tables/write.h"

#include <math.h>
#include <stdbool.h>

#include "context.h"
#include "digits.h"
#include "tables/fast_formats.h"

/* The put_ functions write a field and the tab after it. A row's last tab then becomes its line end. */

#define INLINE static inline __attribute__((always_inline))

enum { SHORT_NAME = MS_TABLE_FIELD_BYTES };

typedef struct {
    const uint8_t *text;
    size_t length;
    uint8_t padded[SHORT_NAME]; /* a copy of fixed size costs one instruction */
} contig_name;

typedef ms_table_word word;

#define WORD(text) {text "\t", sizeof text}

typedef struct {
    uint64_t position;
    uint32_t methylated, total;
    uint8_t strand, context;
    int64_t row;
} site;

/* What stays the same through a run of one contig. */
typedef struct {
    ms_table_output format;
    ms_sites sites;
    const int64_t *ends;
    contig_name name;
    word trinucleotide[MS_CONTEXT_CODES], class_name[MS_CONTEXT_CODES];
} writer;

static const word CLASS_NAMES[] = {WORD("CG"), WORD("CHG"), WORD("CHH"), WORD("--")};
static const word MOTIFS[] = {WORD("m,CG,0"), WORD("m,CHG,0"), WORD("m,CHH,0"), WORD("m")};
static const word STATUSES[] = {WORD("Unmethylated"), WORD("Intermediate"), WORD("Methylated"), WORD("Undefined")};
static const word STATUS_LETTERS[] = {WORD("U"), WORD("I"), WORD("M"), WORD("NA")};
static const word NOT_KNOWN = WORD("NA");
static const char LETTERS[] = "ACGTNH";

INLINE uint8_t *tab(uint8_t *out) {
    *out = '\t';
    return out + 1;
}

INLINE uint8_t *put_word(uint8_t *out, const word *entry) {
    memcpy(out, entry, sizeof *entry);
    return out + entry->length;
}

INLINE uint8_t *put_letter(uint8_t *out, char letter) {
    *out = (uint8_t)letter;
    return tab(out + 1);
}

INLINE uint8_t *put_name(uint8_t *out, const contig_name *name) {
    if (name->length <= SHORT_NAME) memcpy(out, name->padded, SHORT_NAME);
    else memcpy(out, name->text, name->length);
    return tab(out + name->length);
}

INLINE uint8_t *put_position(uint8_t *out, uint64_t position) { return tab(ms_put_number(out, position)); }

INLINE uint8_t *put_count(uint8_t *out, uint32_t count) { return tab(ms_put_count(out, count)); }

INLINE uint32_t power_of_ten(int exponent) {
    uint32_t power = 1;
    while (exponent--) power *= 10;
    return power;
}

/* `rounding` is 0.5 for the nearest value, and 0 to cut the decimals off. */
INLINE uint8_t *put_probability(uint8_t *out, float value, int decimals, double rounding) {
    if (__builtin_expect(!(value >= 0 && value <= 1), 0)) {
        if (isnan(value)) return put_word(out, &NOT_KNOWN);
        value = value > 0;
    }
    return tab(ms_put_fraction(out, (uint32_t)((double)value * power_of_ten(decimals) + rounding), decimals));
}

INLINE uint8_t *put_ratio(uint8_t *out, uint32_t part, uint32_t whole, uint32_t scale, int decimals) {
    uint64_t unit = power_of_ten(decimals);
    uint64_t units = whole ? (uint64_t)((double)part * scale * (double)unit / whole + 0.5) : 0;
    out = ms_put_number(out, units / unit);
    *out = '.';
    return tab(ms_put_padded(out + 1, (uint32_t)(units % unit), decimals));
}

/* Readers recover the count from the percentage, so a deep site gets the decimals that this takes. */
INLINE uint8_t *put_percent(uint8_t *out, uint32_t part, uint32_t whole) {
    return whole < 10000 ? put_ratio(out, part, whole, 100, 2) : put_ratio(out, part, whole, 100, 8);
}

INLINE uint8_t *put_field(uint8_t *out, const writer *w, uint8_t kind, int column, site s) {
    const ms_sites *sites = &w->sites;
    switch (kind) {
    case MS_FIELD_CONTIG: return put_name(out, &w->name);
    case MS_FIELD_POSITION: return put_position(out, s.position - w->format.zero_based);
    case MS_FIELD_END: return put_position(out, (uint64_t)w->ends[s.row]);
    case MS_FIELD_SITE_NAME:
        out = put_name(out, &w->name);
        out[-1] = '.';
        return put_position(out, s.position);
    case MS_FIELD_STRAND: return put_letter(out, w->format.strands[s.strand]);
    case MS_FIELD_BASE: return put_letter(out, "CGC"[s.strand]);
    case MS_FIELD_CONTEXT: return put_word(out, &w->class_name[s.context]);
    case MS_FIELD_BASES: return put_word(out, &w->trinucleotide[s.context]);
    case MS_FIELD_DINUCLEOTIDE: return tab(put_word(out, &w->trinucleotide[s.context]) - 2);
    case MS_FIELD_MODIFICATION: return put_word(out, &MOTIFS[ms_context_class(s.context)]);
    case MS_FIELD_METHYLATED: return put_count(out, s.methylated);
    case MS_FIELD_UNMETHYLATED: return put_count(out, s.total - s.methylated);
    case MS_FIELD_TOTAL: return put_count(out, s.total);
    case MS_FIELD_FRACTION: return put_ratio(out, s.methylated, s.total, 1, 2);
    case MS_FIELD_PERCENT: return put_percent(out, s.methylated, s.total);
    case MS_FIELD_PERCENT_UNMETHYLATED: return put_percent(out, s.total - s.methylated, s.total);
    case MS_FIELD_POSTERIOR_MAX: return put_probability(out, sites->posterior_max[s.row], 4, 0.5);
    case MS_FIELD_POSTERIOR_MAX_CUT: return put_probability(out, sites->posterior_max[s.row], 4, 0);
    case MS_FIELD_POSTERIOR_METH: return put_probability(out, sites->posterior_meth[s.row], 4, 0.5);
    case MS_FIELD_POSTERIOR_UNMETH: return put_probability(out, sites->posterior_unmeth[s.row], 4, 0.5);
    case MS_FIELD_STATUS: return put_word(out, &STATUSES[sites->status[s.row] & 3]);
    case MS_FIELD_STATUS_LETTER: return put_word(out, &STATUS_LETTERS[sites->status[s.row] & 3]);
    case MS_FIELD_LEVEL:
        if (!sites->level) return put_ratio(out, s.methylated, s.total, 1, 6);
        return put_probability(out, sites->level[s.row], 6, 0.5);
    case MS_FIELD_SKIP: return put_word(out, &w->format.constants[column]);
    default: return put_word(out, &NOT_KNOWN); /* a field that is only read */
    }
}

/* Rows `first` up to `last`, all of one contig. Returns NULL for a site that no reader could have made. */
INLINE uint8_t *put_run(uint8_t *restrict out, const writer *restrict w, const uint8_t *fields, int columns,
                        int64_t first, int64_t last) {
    const ms_sites sites = w->sites;
    for (int64_t row = first; row < last; row++) {
        site s = {(uint64_t)sites.position[row], sites.methylated[row], sites.total[row], sites.strand[row],
                  sites.context[row], row};
        if (sites.position[row] < 1 || s.strand > MS_NO_STRAND || s.context >= MS_CONTEXT_CODES) return NULL;
        if (s.methylated > s.total) return NULL;
        if (__builtin_constant_p(columns)) {
#pragma GCC unroll 32
            for (int column = 0; column < columns; column++) out = put_field(out, w, fields[column], column, s);
        } else {
            for (int column = 0; column < columns; column++) out = put_field(out, w, fields[column], column, s);
        }
        out[-1] = '\n';
    }
    return out;
}

/* Choosing a field costs about a nanosecond, so the two default formats and the widest have it compiled away. */
static uint8_t *put_any_run(uint8_t *restrict out, const writer *restrict w, int64_t first, int64_t last) {
    if (HAS_FIELDS(&w->format, CX_FIELDS)) return put_run(out, w, CX_FIELDS, sizeof CX_FIELDS, first, last);
    if (HAS_FIELDS(&w->format, METHYLOME_FIELDS))
        return put_run(out, w, METHYLOME_FIELDS, sizeof METHYLOME_FIELDS, first, last);
    if (HAS_FIELDS(&w->format, BEDMETHYL_FIELDS))
        return put_run(out, w, BEDMETHYL_FIELDS, sizeof BEDMETHYL_FIELDS, first, last);
    return put_run(out, w, w->format.fields, w->format.columns, first, last);
}

static bool can_write(const ms_table_output *format, const ms_sites *sites) {
    if (!format->columns || format->columns > MS_TABLE_MAX_COLUMNS) return false;
    for (int column = 0; column < format->columns; column++) {
        uint8_t kind = format->fields[column];
        bool is_call = kind >= MS_FIELD_POSTERIOR_MAX && kind <= MS_FIELD_STATUS_LETTER;
        if ((is_call && !sites->level) || format->constants[column].length >= sizeof(word)) return false;
        if (kind == MS_FIELD_SKIP && !format->constants[column].length) return false;
    }
    return true;
}

int64_t ms_format_rows(const ms_sites *sites, const int64_t *ends, const ms_table_output *format, const uint8_t *names,
                       const int64_t *name_ends, int64_t runs, uint8_t *out, int64_t capacity) {
    if (!can_write(format, sites)) return MS_BAD_ARGUMENT;
    writer w = {.format = *format, .sites = *sites, .ends = ends};
    for (uint8_t context = 0; context < MS_CONTEXT_CODES; context++) {
        w.class_name[context] = CLASS_NAMES[ms_context_class(context)];
        w.trinucleotide[context] =
            (word){{'C', LETTERS[context / MS_BASE_CODES], LETTERS[context % MS_BASE_CODES], '\t'}, 4};
    }
    uint8_t *end = out;
    for (int64_t first = 0, last, run = 0; first < sites->count; first = last, run++) {
        for (last = first + 1; last < sites->count && sites->contig[last] == sites->contig[first];) last++;
        if (run >= runs) return MS_BAD_ARGUMENT;
        int64_t name_start = run ? name_ends[run - 1] : 0, length = name_ends[run] - name_start;
        if (length < 0) return MS_BAD_ARGUMENT;
        int64_t row_bytes = format->columns * (MS_TABLE_FIELD_BYTES + length);
        if ((last - first) * row_bytes > capacity - (end - out)) return MS_BUFFER_FULL;
        w.name = (contig_name){names + name_start, (size_t)length, {0}};
        if (length <= SHORT_NAME) memcpy(w.name.padded, w.name.text, w.name.length);
        if (!(end = put_any_run(end, &w, first, last))) return MS_BAD_ARGUMENT;
    }
    return end - out;
}
