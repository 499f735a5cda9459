/* What the tolerant and the quick paths of the parser share: how each kind of field adds to a row, and how a row is
 * stored. Eight bytes must be readable at the start of any field. */
#pragma once

#include "context.h"
#include "tables/parse.h"
#include "tables/numbers.h"

enum {
    UNKNOWN_CONTEXT = MS_BASE_CODES * MS_N + MS_N,
    ANY_CG = MS_BASE_CODES * MS_G + MS_N,
    ANY_CHG = MS_BASE_CODES * MS_H + MS_G,
    ANY_CHH = MS_BASE_CODES * MS_H + MS_H,
    NO_CODE = 0x80
};

typedef struct {
    uint8_t base[256], strand[256];
} code_tables;

typedef struct {
    uint32_t given; /* a bit for each kind of field read */
    bool ignored;
    uint8_t strand, context, bases, minus_bases, second_base, status;
    uint64_t position, end, methylated, unmethylated, minus_methylated, minus_unmethylated, total;
    double share, called_per_mille, posterior_max, posterior_meth, posterior_unmeth, level;
    uint64_t multi_methylated, multi_unmethylated;
    double multi_chance;
} table_row;

typedef struct {
    const ms_table_layout *layout;
    code_tables words;
    const uint8_t *text, *at, *end;
    field header, contig;
    ms_sites sites;
    ms_table_run *runs;
    ms_table_progress done;
} parser;

/* Read on while lines are clean rows that continue the last row's contig. No fault is reported from here. */
int ms_table_read_clean_lines(parser *p);

static inline void spell_letters(uint8_t codes[256], const char *letters, uint8_t code) {
    for (; *letters; letters++) codes[(int)*letters] = codes[*letters | 32] = code;
}

static inline void fill_code_tables(code_tables *words) {
    memset(words, NO_CODE, sizeof *words);
    static const char *const bases[MS_BASE_CODES] = {"A", "C", "G", "T", "NRYSKMBDV", "HWX"};
    static const char *const strands[] = {"+F", "-R", ".*"};
    for (uint8_t code = 0; code < MS_BASE_CODES; code++) spell_letters(words->base, bases[code], code);
    for (uint8_t code = 0; code <= MS_NO_STRAND; code++) spell_letters(words->strand, strands[code], code);
}

static inline uint8_t unusual_context(field f) {
    if (is_word(f, "cpg") || is_word(f, "cpgx")) return ANY_CG;
    if (is_word(f, "cca|chy")) return ANY_CHH; /* one of METHimpute's six */
    bool unknown = is_word(f, "--") || is_word(f, "na") || is_word(f, "unknown") || is_word(f, "c") || is_word(f, ".");
    return unknown ? UNKNOWN_CONTEXT : NO_CODE;
}

INLINE bool read_context(const code_tables *words, field f, uint8_t *context) {
    /* A word of two letters is given an N by arithmetic, since CG among CHG and CHH cannot be predicted. */
    uint8_t has_third = (uint8_t)-(f.length > 2);
    uint8_t second = words->base[f.text[1]], third = words->base[(f.text[2] & has_third) | ('N' & ~has_third)];
    if (LIKELY(f.length - 2 < 5 && (f.text[0] | 32) == 'c' && (second | third) < NO_CODE)) {
        *context = ms_context(second, third);
        return true;
    }
    return (*context = unusual_context(f)) != NO_CODE;
}

INLINE bool read_forward_bases(const code_tables *words, field f, table_row *row) {
    uint8_t bases[5];
    if (f.length != sizeof bases) return false;
    for (size_t i = 0; i < sizeof bases; i++)
        if ((bases[i] = words->base[f.text[i]]) == NO_CODE) return false;
    row->bases = ms_context_at(bases + 2, MS_PLUS);
    row->minus_bases = ms_context_at(bases + 2, MS_MINUS);
    return true;
}

/* As in "m", "h" or "m,CG,0". C stands for any modification of a cytosine. */
static inline bool is_methylation(field f) {
    const uint8_t *comma = memchr(f.text, ',', f.length);
    field code = {f.text, comma ? (size_t)(comma - f.text) : f.length};
    return is_word(code, "m") || is_word(code, "c") || is_word(code, "5mc");
}

static inline uint8_t motif_context(field f) {
    if (f.length < 2) return UNKNOWN_CONTEXT;
    field motif = {f.text + 1, f.length - 1};
    if (is_word(motif, ",cg,0")) return ANY_CG;
    return is_word(motif, ",chg,0") ? ANY_CHG : is_word(motif, ",chh,0") ? ANY_CHH : UNKNOWN_CONTEXT;
}

static inline uint8_t status_of(field f) {
    if (is_word(f, "u") || is_word(f, "unmethylated")) return MS_UNMETHYLATED;
    if (is_word(f, "i") || is_word(f, "intermediate")) return MS_INTERMEDIATE;
    if (is_word(f, "m") || is_word(f, "methylated")) return MS_METHYLATED;
    return is_missing(f) || is_word(f, "undefined") ? MS_UNDEFINED : NO_CODE;
}

/* The contig is the caller's. */
INLINE bool read_field(const ms_table_layout *layout, const code_tables *words, uint8_t kind, field f, table_row *row) {
    row->given |= 1u << kind;
    switch (kind) {
    case MS_FIELD_POSITION: return read_position(f, &row->position);
    case MS_FIELD_END: return read_position(f, &row->end);
    case MS_FIELD_STRAND: return f.length == 1 && (row->strand = words->strand[f.text[0]]) != NO_CODE;
    case MS_FIELD_BASE: {
        uint8_t base = words->base[f.text[0]];
        row->strand = base == MS_G;
        row->ignored |= (base != MS_C) & (base != MS_G);
        return f.length == 1 && base <= MS_N;
    }
    case MS_FIELD_CONTEXT: return read_context(words, f, &row->context);
    case MS_FIELD_BASES:
        if (LIKELY(!layout->upstream)) return read_context(words, f, &row->bases);
        if (f.length <= layout->upstream || layout->upstream > 4) return false;
        return read_context(words, (field){f.text + layout->upstream, f.length - layout->upstream}, &row->bases);
    case MS_FIELD_FORWARD_BASES: return read_forward_bases(words, f, row);
    case MS_FIELD_DINUCLEOTIDE: row->second_base = words->base[f.text[1]]; return f.length == 2;
    case MS_FIELD_MODIFICATION:
        row->ignored |= !is_methylation(f);
        row->context = motif_context(f);
        return f.length > 0;
    case MS_FIELD_METHYLATED: return read_count(f, &row->methylated);
    case MS_FIELD_UNMETHYLATED: return read_count(f, &row->unmethylated);
    case MS_FIELD_MINUS_METHYLATED: return read_count(f, &row->minus_methylated);
    case MS_FIELD_MINUS_UNMETHYLATED: return read_count(f, &row->minus_unmethylated);
    case MS_FIELD_TOTAL: return read_count(f, &row->total);
    case MS_FIELD_FRACTION: return read_share(f, 1, &row->share);
    case MS_FIELD_PERCENT: return read_share(f, 100, &row->share);
    case MS_FIELD_CALLED_PER_MILLE: return read_share(f, 1000, &row->called_per_mille) && row->called_per_mille >= 0;
    case MS_FIELD_MULTI_METHYLATED: return read_count(f, &row->multi_methylated);
    case MS_FIELD_MULTI_UNMETHYLATED: return read_count(f, &row->multi_unmethylated);
    case MS_FIELD_MULTI_CHANCE: return read_share(f, 1, &row->multi_chance) && !isnan(row->multi_chance);
    case MS_FIELD_POSTERIOR_MAX: return read_share(f, 1, &row->posterior_max);
    case MS_FIELD_POSTERIOR_METH: return read_share(f, 1, &row->posterior_meth);
    case MS_FIELD_POSTERIOR_UNMETH: return read_share(f, 1, &row->posterior_unmeth);
    case MS_FIELD_STATUS: return (row->status = status_of(f)) != NO_CODE;
    case MS_FIELD_LEVEL: return read_share(f, 1, &row->level);
    default: return true;
    }
}

INLINE table_row blank_row(const ms_table_layout *layout) {
    return (table_row){.strand = layout->strand, .context = layout->context, .status = MS_UNDEFINED, .share = NAN,
                       .posterior_max = NAN, .posterior_meth = NAN, .posterior_unmeth = NAN, .level = NAN};
}

INLINE bool gives(const table_row *row, int kind) { return row->given >> kind & 1; }

/* Bases refine a class. An N among them makes it unknown; where they contradict it, the class stands. */
INLINE void resolve_context(table_row *row) {
    if (gives(row, MS_FIELD_FORWARD_BASES) && row->strand == MS_MINUS) row->bases = row->minus_bases;
    if (gives(row, MS_FIELD_BASES) || gives(row, MS_FIELD_FORWARD_BASES)) {
        int in_table = ms_context_class(row->context), of_bases = ms_context_class(row->bases);
        if (LIKELY(in_table == of_bases) || in_table == MS_NO_CLASS || of_bases == MS_NO_CLASS)
            row->context = row->bases;
    } else if (gives(row, MS_FIELD_DINUCLEOTIDE)) {
        int refines = (row->context >= ms_context(MS_H, 0)) & (row->second_base < MS_N) & (row->second_base != MS_G);
        row->context = (uint8_t)(row->context - refines * MS_BASE_CODES * (MS_H - row->second_base));
    }
}

/* A level may be rounded, or cut down, to a whole percentage. */
#define LEVEL_ERROR 0.0101

/* Whether the level and the counts can both be right. A level that is missing contradicts nothing. */
INLINE bool level_fits(const table_row *row) {
    bool is_percent = gives(row, MS_FIELD_PERCENT);
    /* A percentage of 1 or less that is no whole read is a fraction. */
    if (!gives(row, MS_FIELD_METHYLATED))
        return !(is_percent & (row->share > 0) & (row->share <= 1) & !row->methylated & (row->total > 0));
    double total = (double)(int64_t)row->total, level = row->share * (is_percent ? 0.01 : 1);
    return !(fabs(level * total - (double)(int64_t)row->methylated) > LEVEL_ERROR * total);
}

INLINE int resolve_counts(table_row *row) {
    if (gives(row, MS_FIELD_MINUS_METHYLATED) && row->strand == MS_MINUS) {
        row->methylated = row->minus_methylated;
        row->unmethylated = row->minus_unmethylated;
    }
    if (!gives(row, MS_FIELD_TOTAL)) row->total = row->methylated + row->unmethylated;
    if (UNLIKELY((row->total | (row->multi_methylated + row->multi_unmethylated)) > UINT32_MAX))
        return MS_TABLE_HUGE_COUNT;
    if (gives(row, MS_FIELD_CALLED_PER_MILLE) && row->called_per_mille < 1000)
        row->total = (uint64_t)((row->called_per_mille + 0.5) * (double)row->total / 1000 + 0.5);
    if (!gives(row, MS_FIELD_METHYLATED) && row->total) {
        if (isnan(row->share)) return MS_TABLE_NO_LEVEL;
        row->methylated = (uint64_t)(row->share * (double)row->total / (gives(row, MS_FIELD_PERCENT) ? 100 : 1) + 0.5);
    }
    if (UNLIKELY(row->methylated > row->total)) return MS_TABLE_OVER_TOTAL;
    bool has_level = gives(row, MS_FIELD_PERCENT) || gives(row, MS_FIELD_FRACTION);
    return has_level && UNLIKELY(!level_fits(row)) ? MS_TABLE_WRONG_LEVEL : MS_OK;
}

/* Turn the fields as written into a site: 1-based, with one context, and with methylated and total reads. */
INLINE int resolve_row(const ms_table_layout *layout, table_row *row) {
    uint64_t width = row->end - row->position;
    if (gives(row, MS_FIELD_END) && (width < layout->min_width || width > layout->max_width)) return MS_TABLE_BAD_WIDTH;
    row->position += layout->zero_based;
    if (UNLIKELY(row->position - 1 >= MS_TABLE_MAX_POSITION)) return MS_TABLE_BAD_POSITION;
    resolve_context(row);
    /* Where rows may be one base wide or two, the wide ones are both strands of a CG. */
    if (layout->min_width == 1 && width == 2 && gives(row, MS_FIELD_END) && row->strand == MS_NO_STRAND) {
        row->strand = MS_PLUS;
        if (row->context == UNKNOWN_CONTEXT) row->context = ANY_CG;
    }
    return resolve_counts(row);
}

INLINE void store_multireads(const ms_sites *sites, int64_t index, const table_row *row) {
    if (!sites->multi_total) return;
    uint64_t total = row->multi_methylated + row->multi_unmethylated;
    sites->multi_methylated[index] = (uint32_t)row->multi_methylated;
    sites->multi_total[index] = (uint32_t)total;
    sites->multi_chance[index] = total ? (float)row->multi_chance : 0;
}

INLINE void store_row(const ms_sites *sites, int64_t index, const table_row *row) {
    sites->position[index] = (int64_t)row->position;
    sites->strand[index] = row->strand;
    sites->context[index] = row->context;
    sites->methylated[index] = (uint32_t)row->methylated;
    sites->total[index] = (uint32_t)row->total;
    if (!sites->level) return;
    sites->posterior_max[index] = (float)row->posterior_max;
    sites->posterior_meth[index] = (float)row->posterior_meth;
    sites->posterior_unmeth[index] = (float)row->posterior_unmeth;
    sites->status[index] = row->status;
    sites->level[index] = (float)row->level;
}
