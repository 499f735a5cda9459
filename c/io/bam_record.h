/* Bounds-checked views of one raw BAM record (SAM specification, section 4.2). */
#pragma once

#include <stddef.h>
#include <string.h>

#include "io/bam.h"
#include "sites.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "methstream needs a little-endian processor"
#endif

enum {
    MS_FLAG_PAIRED = 0x1,
    MS_FLAG_PROPER_PAIR = 0x2,
    MS_FLAG_UNMAPPED = 0x4,
    MS_FLAG_MATE_UNMAPPED = 0x8,
    MS_FLAG_REVERSE = 0x10,
    MS_FLAG_MATE_REVERSE = 0x20,
    MS_FLAG_READ1 = 0x40,
    MS_FLAG_READ2 = 0x80,
    MS_FLAG_SECONDARY = 0x100,
    MS_FLAG_QC_FAIL = 0x200,
    MS_FLAG_DUPLICATE = 0x400,
    MS_FLAG_SUPPLEMENTARY = 0x800
};

enum {
    MS_CIGAR_MATCH,
    MS_CIGAR_INSERT,
    MS_CIGAR_DELETE,
    MS_CIGAR_SKIP,
    MS_CIGAR_SOFT_CLIP,
    MS_CIGAR_HARD_CLIP,
    MS_CIGAR_PAD,
    MS_CIGAR_EQUAL,
    MS_CIGAR_DIFFERENT
};

#define MS_BAM_FIXED_BYTES 36
#define MS_NO_QUALITY 0xFF

typedef struct {
    /* The fixed fields, as they lie in a record. */
    uint32_t block_size;
    int32_t contig, position;  /* 0-based; -1 for none */
    uint8_t name_length, mapq; /* the name's length counts its NUL */
    uint16_t bin, cigar_count, flag;
    int32_t length; /* of SEQ; 0 for "*" */
    int32_t mate_contig, mate_position, template_length;
    const uint8_t *start, *end; /* the record with its length prefix */
    const char *name;
    const uint8_t *cigar, *sequence, *quality, *tags;
} ms_record;

typedef struct {
    const uint8_t *start; /* the two letters of its name */
    char type;
    const uint8_t *value;
    size_t size; /* of the value; a string's counts its NUL */
} ms_tag;

static inline uint16_t ms_load16(const uint8_t *bytes) {
    uint16_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline uint32_t ms_load32(const uint8_t *bytes) {
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

/* View the record at `data`, which must end by `limit`. The next one starts at record->end. */
static inline int ms_record_parse(const uint8_t *data, const uint8_t *limit, ms_record *record) {
    if (limit - data < MS_BAM_FIXED_BYTES) return MS_BAM_BAD_LENGTH;
    memcpy(record, data, MS_BAM_FIXED_BYTES);
    int64_t size = (int64_t)record->block_size + 4, length = record->length;
    int64_t used = MS_BAM_FIXED_BYTES + record->name_length + 4 * record->cigar_count + (length + 1) / 2 + length;
    if (size > limit - data || used > size || length < 0 || record->name_length == 0) return MS_BAM_BAD_LENGTH;
    record->start = data;
    record->end = data + size;
    record->name = (const char *)data + MS_BAM_FIXED_BYTES;
    record->cigar = data + MS_BAM_FIXED_BYTES + record->name_length;
    record->sequence = record->cigar + 4 * record->cigar_count;
    record->quality = record->sequence + (length + 1) / 2;
    record->tags = record->quality + length;
    return record->name[record->name_length - 1] == 0 ? MS_OK : MS_BAM_BAD_LENGTH;
}

/* Ask for the records some way beyond this one. Their lengths are a chain, which the processor cannot run ahead of. */
static inline void ms_prefetch_records(const uint8_t *record) {
    enum { AHEAD = 2048, LINE = 64, LINES = 6 }; /* about a record's worth */
    for (uintptr_t line = 0; line < LINES; line++)
        __builtin_prefetch((const void *)((uintptr_t)record + AHEAD + line * LINE));
}

/* Coordinate order as one number: records without a contig come last. */
static inline uint64_t ms_place(int32_t contig, int32_t position) {
    return contig < 0 ? UINT64_MAX : (uint64_t)contig << 32 | ((uint32_t)position + 1u);
}

static inline int ms_cigar_takes_read(unsigned operation) { return 0x193 >> operation & 1; }      /* M I S = X */
static inline int ms_cigar_takes_reference(unsigned operation) { return 0x18D >> operation & 1; } /* M D N = X */

/* The reference bases that the alignment spans, or MS_BAM_BAD_CIGAR. After it, a walk stays inside a present SEQ. */
static inline int64_t ms_record_span(const ms_record *record) {
    int64_t read = 0, reference = 0;
    for (int i = 0; i < record->cigar_count; i++) {
        uint32_t entry = ms_load32(record->cigar + 4 * i), operation = entry & 15;
        if (operation > MS_CIGAR_DIFFERENT) return MS_BAM_BAD_CIGAR;
        if (ms_cigar_takes_read(operation)) read += entry >> 4;
        if (ms_cigar_takes_reference(operation)) reference += entry >> 4;
    }
    return record->length && record->cigar_count && read != record->length ? MS_BAM_BAD_CIGAR : reference;
}

/* BAM's code for base `index` of SEQ: 0 for "=" (the reference's base), then 1, 2, 4, 8 for A, C, G, T. */
static inline uint8_t ms_record_nibble(const ms_record *record, int64_t index) {
    return record->sequence[index >> 1] >> (index & 1 ? 0 : 4) & 15;
}

static inline uint8_t ms_nibble_base(uint8_t nibble) {
    static const uint8_t bases[16] = {MS_N, MS_A, MS_C, MS_N, MS_G, MS_N, MS_N, MS_N,
                                      MS_T, MS_N, MS_N, MS_N, MS_N, MS_N, MS_N, MS_N};
    return bases[nibble];
}

static inline size_t ms_tag_width(uint8_t type) {
    switch (type) {
    case 'A': case 'c': case 'C': return 1;
    case 's': case 'S': return 2;
    case 'i': case 'I': case 'f': return 4;
    default: return 0;
    }
}

/* Read the tag at *cursor and step past it. Returns 1, or 0 at `end`, or MS_BAM_BAD_TAGS. */
static inline int ms_tag_next(const uint8_t **cursor, const uint8_t *end, ms_tag *tag) {
    const uint8_t *start = *cursor;
    if (start == end) return 0;
    if (end - start < 4) return MS_BAM_BAD_TAGS;
    const uint8_t *value = start + 3;
    uint64_t remaining = (uint64_t)(end - value), size = ms_tag_width(start[2]);
    if (start[2] == 'Z' || start[2] == 'H') {
        /* The tags that give a strand have a letter or two, which are not worth a call. */
        int is_short = remaining > 2 && value[0] && !(value[1] && value[2]);
        const uint8_t *nul = is_short ? value + 1 + (value[1] != 0) : memchr(value, 0, remaining);
        size = nul ? (uint64_t)(nul - value) + 1 : 0;
    } else if (start[2] == 'B' && remaining >= 5 && ms_tag_width(value[0])) {
        size = 5 + (uint64_t)ms_tag_width(value[0]) * ms_load32(value + 1);
    }
    if (size == 0 || size > remaining) return MS_BAM_BAD_TAGS;
    *tag = (ms_tag){start, (char)start[2], value, size};
    *cursor = value + size;
    return 1;
}

static inline int ms_tag_is(const ms_tag *tag, const char name[2]) { return memcmp(tag->start, name, 2) == 0; }

/* Returns 1 and sets *number if the tag holds an integer. */
static inline int ms_tag_integer(const ms_tag *tag, int64_t *number) {
    switch (tag->type) {
    case 'c': *number = (int8_t)tag->value[0]; return 1;
    case 'C': *number = tag->value[0]; return 1;
    case 's': *number = (int16_t)ms_load16(tag->value); return 1;
    case 'S': *number = ms_load16(tag->value); return 1;
    case 'i': *number = (int32_t)ms_load32(tag->value); return 1;
    case 'I': *number = ms_load32(tag->value); return 1;
    default: return 0;
    }
}
