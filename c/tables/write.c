#include "tables/write.h"

#include <math.h>
#include <stdbool.h>

#include "context.h"
#include "digits.h"
#include "tables/fast_formats.h"
#include "tables/write_private.h"

/* The put_ functions write a field and the tab after it. A row's last tab then becomes its line end. */

/* Neighbouring rows share all but the last four digits of their positions. */
typedef struct {
    uint64_t position; /* less those digits */
    uint64_t text;
    int length;
} leading_digits;

#define NO_LEADING_DIGITS ((leading_digits){.position = (uint64_t)1 << 63})

/* What decides where a row's fields lie, loaded before any is written. A load may have to wait for the address of
 * every store before it, and then each field would wait for the last. */
typedef struct {
    int64_t row, position;
    size_t name_length, class_length, status_length;
    uint32_t methylated, total;
    uint8_t strand, context;
} site;

static const ms_table_word CLASS_NAMES[] = {WORD("CG"), WORD("CHG"), WORD("CHH"), WORD("--")};
static const ms_table_word MOTIFS[] = {WORD("m,CG,0"), WORD("m,CHG,0"), WORD("m,CHH,0"), WORD("m")};
static const ms_table_word STATUS_LETTERS[] = {WORD("U"), WORD("I"), WORD("M"), WORD("NA")};
static const ms_table_word NOT_KNOWN = WORD("NA");
static const char LETTERS[] = "ACGTNH";
static const uint32_t POWERS_OF_TEN[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};

INLINE uint8_t *put_word_of_length(uint8_t *out, const ms_table_word *entry, size_t length) {
    memcpy(out, entry, sizeof *entry);
    return out + length;
}

INLINE uint8_t *put_word(uint8_t *out, const ms_table_word *entry) {
    return put_word_of_length(out, entry, entry->length);
}

INLINE uint8_t *put_letter(uint8_t *out, char letter) {
    *out = (uint8_t)letter;
    return tab(out + 1);
}

INLINE uint8_t *put_name(uint8_t *out, const writer *w, size_t length) {
    if (__builtin_expect(length <= MS_TABLE_FIELD_BYTES, 1)) memcpy(out, w->padded_name, MS_TABLE_FIELD_BYTES);
    else memcpy(out, w->name, length);
    return tab(out + length);
}

INLINE uint8_t *put_position(uint8_t *out, int64_t position) { return tab(ms_put_number(out, (uint64_t)position)); }

INLINE uint8_t *put_nearby_position(uint8_t *out, int64_t position, leading_digits *leading) {
    if (__builtin_expect((uint64_t)position - leading->position >= 10000, 0)) {
        int64_t high = position / 10000;
        if (high < 1 || high >= POWERS_OF_TEN[8]) return put_position(out, position);
        uint8_t text[sizeof leading->text];
        leading->position = (uint64_t)high * 10000;
        leading->length = (int)(ms_put_below_1e8(text, (uint32_t)high) - text);
        memcpy(&leading->text, text, sizeof text);
    }
    out = ms_put_word(out, leading->text, leading->length);
    return ms_put_word(out, ms_four_digits((uint32_t)((uint64_t)position - leading->position)) | 0x0930303030u, 5);
}

/* `rounding` is 0.5 for the nearest value, and 0 to cut the decimals off. */
INLINE uint8_t *put_probability(uint8_t *out, float value, int decimals, double rounding) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (__builtin_expect(bits > 0x3F800000u, 0)) { /* the floats from 0 to 1 are in order as integers too */
        if (isnan(value)) return put_word(out, &NOT_KNOWN);
        value = value > 0;
    }
    uint32_t units = (uint32_t)((double)value * POWERS_OF_TEN[decimals] + rounding);
    if (decimals != 4) return tab(ms_put_fraction(out, units, decimals));
    uint64_t whole = units >= 10000, fraction = ms_four_digits(units - 10000 * (uint32_t)whole);
    return ms_put_word(out, 0x09303030302E30u | whole | fraction << 16, 7); /* over "0.0000" and the tab */
}

INLINE uint8_t *put_ratio(uint8_t *out, uint32_t part, uint32_t whole, uint32_t scale, int decimals) {
    uint64_t unit = POWERS_OF_TEN[decimals];
    uint64_t units = whole ? (uint64_t)((double)part * scale * (double)unit / whole + 0.5) : 0;
    if (scale == 1) return tab(ms_put_fraction(out, (uint32_t)units, decimals));
    out = ms_put_count(out, (uint32_t)(units / unit));
    *out = '.';
    return tab(ms_put_padded(out + 1, (uint32_t)(units % unit), decimals));
}

/* Readers recover the count from the percentage, so a deep site gets the decimals that this takes. */
INLINE uint8_t *put_percent(uint8_t *out, uint32_t part, uint32_t whole) {
    return whole < 10000 ? put_ratio(out, part, whole, 100, 2) : put_ratio(out, part, whole, 100, 8);
}

INLINE site load_site(const writer *w, int64_t row) {
    const ms_sites *sites = &w->sites;
    return (site){.row = row,
                  .position = sites->position[row] - w->format.zero_based,
                  .name_length = w->name_length,
                  .class_length = w->class_name[sites->context[row]].length,
                  .status_length = sites->status ? STATUSES[sites->status[row] & 3].length : 0,
                  .methylated = sites->methylated[row],
                  .total = sites->total[row],
                  .strand = sites->strand[row],
                  .context = sites->context[row]};
}

INLINE uint8_t *put_field(uint8_t *out, const writer *w, leading_digits *leading, uint8_t kind, int column, site s) {
    const ms_sites *sites = &w->sites;
    uint32_t methylated = s.methylated, total = s.total;
    int64_t row = s.row;
    switch (kind) {
    case MS_FIELD_CONTIG: return put_name(out, w, s.name_length);
    case MS_FIELD_POSITION: return put_nearby_position(out, s.position, leading);
    case MS_FIELD_END: return put_position(out, w->ends[row]);
    case MS_FIELD_SITE_NAME:
        out = put_name(out, w, s.name_length);
        out[-1] = '.';
        return put_position(out, sites->position[row]);
    case MS_FIELD_STRAND: return put_letter(out, w->format.strands[s.strand]);
    case MS_FIELD_BASE: return put_letter(out, "CGC"[s.strand]);
    case MS_FIELD_CONTEXT: return put_word_of_length(out, &w->class_name[s.context], s.class_length);
    case MS_FIELD_BASES: return put_word_of_length(out, &w->trinucleotide[s.context], 4);
    case MS_FIELD_DINUCLEOTIDE: return tab(put_word(out, &w->trinucleotide[s.context]) - 2);
    case MS_FIELD_MODIFICATION: return put_word(out, &MOTIFS[ms_context_class(s.context)]);
    case MS_FIELD_METHYLATED: return put_count(out, w, methylated);
    case MS_FIELD_UNMETHYLATED: return put_count(out, w, total - methylated);
    case MS_FIELD_TOTAL: return put_count(out, w, total);
    case MS_FIELD_FRACTION: return put_ratio(out, methylated, total, 1, 2);
    case MS_FIELD_PERCENT: return put_percent(out, methylated, total);
    case MS_FIELD_PERCENT_UNMETHYLATED: return put_percent(out, total - methylated, total);
    case MS_FIELD_MULTI_METHYLATED: return put_count(out, w, sites->multi_methylated[row]);
    case MS_FIELD_MULTI_UNMETHYLATED:
        return put_count(out, w, sites->multi_total[row] - sites->multi_methylated[row]);
    case MS_FIELD_MULTI_CHANCE: return put_probability(out, sites->multi_chance[row], 2, 0.5);
    case MS_FIELD_POSTERIOR_MAX: return put_probability(out, sites->posterior_max[row], 4, 0.5);
    case MS_FIELD_POSTERIOR_MAX_CUT: return put_probability(out, sites->posterior_max[row], 4, 0);
    case MS_FIELD_POSTERIOR_METH: return put_probability(out, sites->posterior_meth[row], 4, 0.5);
    case MS_FIELD_POSTERIOR_UNMETH: return put_probability(out, sites->posterior_unmeth[row], 4, 0.5);
    case MS_FIELD_STATUS: return put_word_of_length(out, &STATUSES[sites->status[row] & 3], s.status_length);
    case MS_FIELD_STATUS_LETTER: return put_word(out, &STATUS_LETTERS[sites->status[row] & 3]);
    case MS_FIELD_LEVEL:
        if (!sites->level) return put_ratio(out, methylated, total, 1, 6);
        return put_probability(out, sites->level[row], 6, 0.5);
    case MS_FIELD_SKIP: return put_word(out, &w->format.constants[column]);
    default: return put_word(out, &NOT_KNOWN); /* a field that is only read */
    }
}

/* Rows `first` up to `last`, all of one contig. Returns NULL for a site that no reader could have made. */
INLINE uint8_t *put_run(uint8_t *restrict out, const writer *restrict w, const uint8_t *fields, int columns,
                        int64_t first, int64_t last) {
    const ms_sites sites = w->sites;
    bool keeps_uncovered = w->format.keeps_uncovered, needs_level = w->format.is_track && sites.level;
    leading_digits leading = NO_LEADING_DIGITS;
    for (int64_t row = first; row < last; row++) {
        if (sites.position[row] < 1 || sites.methylated[row] > sites.total[row]) return NULL;
        if (sites.strand[row] > MS_NO_STRAND || sites.context[row] >= MS_CONTEXT_CODES) return NULL;
        if (!keeps_uncovered && (needs_level ? isnan(sites.level[row]) : !sites.total[row])) continue;
        site s = load_site(w, row);
        if (__builtin_constant_p(columns)) {
#pragma GCC unroll 32
            for (int column = 0; column < columns; column++)
                out = put_field(out, w, &leading, fields[column], column, s);
        } else {
            for (int column = 0; column < columns; column++)
                out = put_field(out, w, &leading, fields[column], column, s);
        }
        out[-1] = '\n';
    }
    return out;
}

/* For the fields that have a writer of batches. */
INLINE uint8_t *put_batches(uint8_t *out, const writer *w, const uint8_t *fields, int columns, int64_t first,
                            int64_t last) {
    const int64_t *position = w->sites.position;
    for (int64_t end; out && first < last; first = end) {
        end = last - first < BATCH_ROWS ? last : first + BATCH_ROWS;
        /* Stop where the leading digits change, unless the rows are too sparse for batches to pay. */
        if (position[end - 1] / 10000 - position[first] / 10000 == 1) {
            int64_t change = position[end - 1] / 10000 * 10000;
            while (end - 1 > first && position[end - 1] >= change) end--;
        }
        uint8_t *written = fields == METHYLOME_FIELDS
                               ? ms_put_methylome_batch(out, w, first, end - first)
                               : ms_put_report_batch(out, w, first, end - first, fields == MULTIREAD_CX_FIELDS);
        out = written ? written : put_run(out, w, fields, columns, first, end);
    }
    return out;
}

/* Choosing a field costs about a nanosecond, so CX and the methylomes have it compiled away. */
static uint8_t *put_any_run(uint8_t *restrict out, const writer *restrict w, int64_t first, int64_t last) {
    if (HAS_FIELDS(&w->format, CX_FIELDS)) return put_batches(out, w, CX_FIELDS, sizeof CX_FIELDS, first, last);
    if (HAS_FIELDS(&w->format, MULTIREAD_CX_FIELDS))
        return put_batches(out, w, MULTIREAD_CX_FIELDS, sizeof MULTIREAD_CX_FIELDS, first, last);
    if (HAS_FIELDS(&w->format, METHYLOME_FIELDS))
        return put_batches(out, w, METHYLOME_FIELDS, sizeof METHYLOME_FIELDS, first, last);
    if (HAS_FIELDS(&w->format, METHYLSTAR_FIELDS))
        return put_run(out, w, METHYLSTAR_FIELDS, sizeof METHYLSTAR_FIELDS, first, last);
    return put_run(out, w, w->format.fields, w->format.columns, first, last);
}

static bool can_write(const ms_table_output *format, const ms_sites *sites) {
    if (!format->columns || format->columns > MS_TABLE_MAX_COLUMNS) return false;
    for (int column = 0; column < format->columns; column++) {
        uint8_t kind = format->fields[column];
        bool is_call = kind >= MS_FIELD_POSTERIOR_MAX && kind <= MS_FIELD_STATUS_LETTER;
        if ((is_call && !sites->level) || format->constants[column].length >= sizeof(ms_table_word)) return false;
        if (kind == MS_FIELD_SKIP && !format->constants[column].length) return false;
        if (kind >= MS_FIELD_MULTI_METHYLATED && kind <= MS_FIELD_MULTI_CHANCE && !sites->multi_total) return false;
    }
    for (int64_t row = 0; sites->multi_total && row < sites->count; row++)
        if (sites->multi_methylated[row] > sites->multi_total[row]) return false;
    return true;
}

int64_t ms_format_rows(const ms_sites *sites, const int64_t *ends, const ms_table_output *format, const uint8_t *names,
                       const int64_t *name_ends, int64_t runs, uint8_t *out, int64_t capacity) {
    if (!can_write(format, sites)) return MS_BAD_ARGUMENT;
    writer w = {.format = *format, .sites = *sites, .ends = ends};
    for (uint32_t count = 0; count < SMALL_COUNTS; count++) w.small_count[count] = spell_count(count);
    for (uint8_t context = 0; context < MS_CONTEXT_CODES; context++) {
        w.class_name[context] = CLASS_NAMES[ms_context_class(context)];
        w.trinucleotide[context] =
            (ms_table_word){{'C', LETTERS[context / MS_BASE_CODES], LETTERS[context % MS_BASE_CODES], '\t'}, 4};
        ms_table_word *ending = &w.class_and_bases[context];
        *ending = w.class_name[context];
        memcpy(ending->text + ending->length, w.trinucleotide[context].text, w.trinucleotide[context].length);
        ending->length += w.trinucleotide[context].length;
        for (int strand = MS_PLUS; strand <= MS_NO_STRAND; strand++) {
            uint8_t text[8] = {'\t', (uint8_t)format->strands[strand], '\t'}, length = w.class_name[context].length;
            memcpy(text + 3, w.class_name[context].text, length);
            text[7] = 3 + length;
            memcpy(&w.strand_and_class[strand * MS_CONTEXT_CODES + context], text, sizeof text);
        }
    }
    uint8_t *end = out;
    for (int64_t first = 0, last, run = 0; first < sites->count; first = last, run++) {
        last = runs == 1 ? sites->count : first + 1;
        while (last < sites->count && sites->contig[last] == sites->contig[first]) last++;
        if (run >= runs) return MS_BAD_ARGUMENT;
        int64_t name_start = run ? name_ends[run - 1] : 0, length = name_ends[run] - name_start;
        if (length < 0) return MS_BAD_ARGUMENT;
        int64_t row_bytes = format->columns * (MS_TABLE_FIELD_BYTES + length);
        if ((last - first) * row_bytes > capacity - (end - out)) return MS_BUFFER_FULL;
        w.name = names + name_start;
        w.name_length = (size_t)length;
        if (length <= MS_TABLE_FIELD_BYTES) memcpy(w.padded_name, w.name, w.name_length);
        if (!(end = put_any_run(end, &w, first, last))) return MS_BAD_ARGUMENT;
    }
    return end - out;
}
