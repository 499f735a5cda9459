/* What the general writer shares with the quicker ones for methylomes and reports. */
#pragma once

#include <stdbool.h>

#include "digits.h"
#include "tables/write.h"

#define INLINE static inline __attribute__((always_inline))

#define WORD(text) {text "\t", sizeof text}

enum { SMALL_COUNTS = 100 };

/* What stays the same through a run of one contig. */
typedef struct {
    ms_table_output format;
    ms_sites sites;
    const int64_t *ends;
    const uint8_t *name;
    size_t name_length;
    uint8_t padded_name[MS_TABLE_FIELD_BYTES]; /* a copy of fixed size costs one instruction */
    ms_table_word trinucleotide[MS_CONTEXT_CODES], class_name[MS_CONTEXT_CODES];
    ms_table_word class_and_bases[MS_CONTEXT_CODES];
    uint64_t strand_and_class[(MS_NO_STRAND + 1) * MS_CONTEXT_CODES]; /* between tabs; the top byte is the length */
    uint32_t small_count[SMALL_COUNTS]; /* each as spell_count gives it */
} writer;

static const ms_table_word STATUSES[] = {WORD("Unmethylated"), WORD("Intermediate"), WORD("Methylated"),
                                         WORD("Undefined")};

INLINE uint8_t *tab(uint8_t *out) {
    *out = '\t';
    return out + 1;
}

/* A count under SMALL_COUNTS with its tab, the first letter in the lowest byte and the length in the highest. */
INLINE uint32_t spell_count(uint32_t count) {
    uint32_t tens = ms_tens(count), ones = count - 10 * tens;
    return tens ? 0x03093030u + tens + (ones << 8) : 0x02000930u + ones;
}

INLINE uint8_t *put_four(uint8_t *out, uint32_t text) { return ms_put_bytes(out, &text, sizeof text); }

INLINE uint8_t *put_spelled(uint8_t *out, uint32_t text) {
    put_four(out, text);
    return out + (text >> 24);
}

INLINE uint8_t *put_count(uint8_t *out, const writer *w, uint32_t count) {
    if (__builtin_expect(count >= SMALL_COUNTS, 0)) return tab(ms_put_number(out, count));
    return put_spelled(out, w->small_count[count]);
}

enum { BATCH_ROWS = 256 };

/* Write up to BATCH_ROWS rows of one contig as METHYLOME_FIELDS, and return the end of the text. Their positions must
 * differ only in the last four digits. Returns NULL, and writes nothing, unless every row is of the ordinary kind. */
uint8_t *ms_put_methylome_batch(uint8_t *out, const writer *w, int64_t first, int64_t count);
/* The same as CX_FIELDS or MULTIREAD_CX_FIELDS. */
uint8_t *ms_put_report_batch(uint8_t *out, const writer *w, int64_t first, int64_t count, bool has_multireads);
