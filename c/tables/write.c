#include "tables/write.h"

#include <math.h>

#include "context.h"
#include "digits.h"

/* The put_ functions write a field and the tab after it. A row's last tab then becomes its line end. */

#define INLINE static inline __attribute__((always_inline))

enum { SHORT_NAME = 32 };

typedef struct {
    const uint8_t *text;
    size_t length;
    uint8_t padded[SHORT_NAME]; /* a copy of fixed size costs one instruction */
} contig_name;

typedef struct {
    char text[15];
    uint8_t length;
} word;

#define WORD(text) {text "\t", sizeof text}

typedef struct {
    word trinucleotide[MS_CONTEXT_CODES], class_name[MS_CONTEXT_CODES];
} context_words;

typedef struct {
    uint64_t position;
    uint32_t methylated, total;
    uint8_t strand, context;
} site;

static const word CLASS_NAMES[] = {WORD("CG"), WORD("CHG"), WORD("CHH"), WORD("--")};
static const word MOTIFS[] = {WORD("m,CG,0"), WORD("m,CHG,0"), WORD("m,CHH,0"), WORD("m")};
static const word STATUSES[] = {WORD("Unmethylated"), WORD("Intermediate"), WORD("Methylated"), WORD("Undefined")};
static const word STATUS_LETTERS[] = {WORD("U"), WORD("I"), WORD("M"), WORD("NA")};
static const word NOT_KNOWN = WORD("NA"), RED = WORD("255,0,0"), NO_OTHER_CALLS = WORD("0\t0\t0\t0\t0");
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

INLINE uint8_t *put_count_row(uint8_t *out, int format, const contig_name *name, const context_words *words, site s) {
    uint32_t unmethylated = s.total - s.methylated;
    switch (format) {
    case MS_ROWS_CX:
        out = put_letter(put_position(out, s.position), "+-+"[s.strand]);
        out = put_count(put_count(out, s.methylated), unmethylated);
        return put_word(put_word(out, &words->class_name[s.context]), &words->trinucleotide[s.context]);
    case MS_ROWS_CGMAP:
        out = put_position(put_letter(out, "CGC"[s.strand]), s.position);
        out = put_word(out, &words->class_name[s.context]);
        out = tab(put_word(out, &words->trinucleotide[s.context]) - 2);
        return put_count(put_count(put_ratio(out, s.methylated, s.total, 1, 2), s.methylated), s.total);
    case MS_ROWS_ALLC:
        out = put_word(put_letter(put_position(out, s.position), "+-+"[s.strand]), &words->trinucleotide[s.context]);
        return put_letter(put_count(put_count(out, s.methylated), s.total), '1');
    case MS_ROWS_COVERAGE:
        out = put_percent(put_position(put_position(out, s.position), s.position), s.methylated, s.total);
        return put_count(put_count(out, s.methylated), unmethylated);
    case MS_ROWS_METHYLKIT:
        out[-1] = '.';
        out = put_position(put_name(put_position(out, s.position), name), s.position);
        out = put_count(put_letter(out, "FRF"[s.strand]), s.total);
        return put_percent(put_percent(out, s.methylated, s.total), unmethylated, s.total);
    case MS_ROWS_DSS:
        return put_count(put_count(put_position(out, s.position), s.total), s.methylated);
    default: /* bedMethyl */
        out = put_position(put_position(out, s.position - 1), s.position);
        out = put_count(put_word(out, &MOTIFS[ms_context_class(s.context)]), s.total);
        out = put_position(put_position(put_letter(out, "+-."[s.strand]), s.position - 1), s.position);
        out = put_percent(put_count(put_word(out, &RED), s.total), s.methylated, s.total);
        return put_word(put_count(put_count(out, s.methylated), unmethylated), &NO_OTHER_CALLS);
    }
}

INLINE uint8_t *put_called_row(uint8_t *out, int format, const ms_sites *sites, int64_t row,
                               const context_words *words, site s) {
    out = put_word(put_letter(put_position(out, s.position), "+-*"[s.strand]), &words->class_name[s.context]);
    out = put_count(put_count(out, s.methylated), s.total);
    if (format == MS_ROWS_METHYLSTAR) {
        /* AlphaBeta keeps sites at 0.99 or more, so this posterior is never rounded up. */
        out = put_word(put_probability(out, sites->posterior_max[row], 4, 0), &STATUS_LETTERS[sites->status[row] & 3]);
        return put_word(put_probability(out, sites->level[row], 6, 0.5), &words->trinucleotide[s.context]);
    }
    out = put_probability(out, sites->posterior_max[row], 4, 0.5);
    out = put_probability(out, sites->posterior_meth[row], 4, 0.5);
    out = put_probability(out, sites->posterior_unmeth[row], 4, 0.5);
    return put_probability(put_word(out, &STATUSES[sites->status[row] & 3]), sites->level[row], 6, 0.5);
}

/* Rows `first` up to `last`, all of one contig. Returns NULL for a site that no reader could have made. */
INLINE uint8_t *put_run(uint8_t *restrict out, int format, ms_sites sites, const int64_t *ends, int64_t first,
                        int64_t last, contig_name name, const context_words *words) {
    for (int64_t row = first; row < last; row++) {
        site s = {(uint64_t)sites.position[row], sites.methylated[row], sites.total[row], sites.strand[row],
                  sites.context[row]};
        if (sites.position[row] < 1 || s.strand > MS_NO_STRAND || s.context >= MS_CONTEXT_CODES) return NULL;
        if (s.methylated > s.total) return NULL;
        out = put_name(out, &name);
        if (format == MS_ROWS_BEDGRAPH) {
            out = put_position(put_position(out, s.position - 1), (uint64_t)ends[row]);
            out = sites.level ? put_probability(out, sites.level[row], 6, 0.5)
                              : put_ratio(out, s.methylated, s.total, 1, 6);
        } else if (format >= MS_ROWS_METHIMPUTE) {
            out = put_called_row(out, format, &sites, row, words, s);
        } else {
            out = put_count_row(out, format, &name, words, s);
        }
        out[-1] = '\n';
    }
    return out;
}

static void spell_contexts(context_words *words) {
    for (uint8_t context = 0; context < MS_CONTEXT_CODES; context++) {
        words->class_name[context] = CLASS_NAMES[ms_context_class(context)];
        words->trinucleotide[context] =
            (word){{'C', LETTERS[context / MS_BASE_CODES], LETTERS[context % MS_BASE_CODES], '\t'}, 4};
    }
}

int64_t ms_format_rows(const ms_sites *sites, const int64_t *ends, int format, const uint8_t *names,
                       const int64_t *name_ends, int64_t runs, uint8_t *out, int64_t room) {
    if (format < 0 || format >= MS_ROWS_FORMATS) return MS_BAD_ARGUMENT;
    if (format >= MS_ROWS_METHIMPUTE && !sites->level) return MS_BAD_ARGUMENT;
    context_words words;
    spell_contexts(&words);
    uint8_t *end = out;
    for (int64_t first = 0, last, run = 0; first < sites->count; first = last, run++) {
        for (last = first + 1; last < sites->count && sites->contig[last] == sites->contig[first];) last++;
        if (run >= runs) return MS_BAD_ARGUMENT;
        int64_t name_start = run ? name_ends[run - 1] : 0, length = name_ends[run] - name_start;
        if (length < 0) return MS_BAD_ARGUMENT;
        if ((last - first) * (MS_ROW_ROOM + 2 * length) > room - (end - out)) return MS_BUFFER_FULL;
        contig_name name = {names + name_start, (size_t)length, {0}};
        if (length <= SHORT_NAME) memcpy(name.padded, name.text, name.length);
        /* The two default formats get loops of their own, with the choice of format compiled away. */
        if (format == MS_ROWS_CX) end = put_run(end, MS_ROWS_CX, *sites, ends, first, last, name, &words);
        else if (format == MS_ROWS_METHIMPUTE)
            end = put_run(end, MS_ROWS_METHIMPUTE, *sites, ends, first, last, name, &words);
        else end = put_run(end, format, *sites, ends, first, last, name, &words);
        if (!end) return MS_BAD_ARGUMENT;
    }
    return end - out;
}
