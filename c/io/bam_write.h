/* Write the parts of a raw BAM record (SAM specification, section 4.2). The caller makes sure that they fit.
 * Each ms_put function returns the end of what it wrote. */
#pragma once

#include "digits.h"
#include "io/bam_record.h"

/* The fixed fields, as they lie in a record. */
typedef struct {
    int32_t block_size, contig, position;
    uint8_t name_length, mapq;
    uint16_t bin, cigar_count, flag;
    int32_t length, mate_contig, mate_position, template_length;
} ms_bam_fields;

_Static_assert(sizeof(ms_bam_fields) == MS_BAM_FIXED_BYTES, "the fields must have no padding");

/* For 0-based `start` up to `end` (section 5.3). Past 2^29 only CSI indexes work, and they ignore the field. */
static inline uint16_t ms_index_bin(int64_t start, int64_t end) {
    for (int shift = 14, offset = 4681; offset; shift += 3, offset >>= 3)
        if (start >> shift == (end - 1) >> shift) return (uint16_t)(offset + (start >> shift));
    return 0;
}

/* Fill in the fixed fields of the record from `start` up to `end`, which spans so many reference bases.
 * The size and the bin are worked out here. */
static inline void ms_finish_record(uint8_t *start, const uint8_t *end, ms_bam_fields fields, int64_t span) {
    fields.block_size = (int32_t)(end - start - 4);
    fields.bin = ms_index_bin(fields.position, fields.position + span);
    memcpy(start, &fields, sizeof fields);
}

static inline uint8_t *ms_put_tag(uint8_t *out, const char name[2], char type, const void *value, size_t size) {
    out = ms_put_bytes(out, name, 2);
    *out++ = (uint8_t)type;
    return ms_put_bytes(out, value, size);
}

static inline uint8_t *ms_put_string_tag(uint8_t *out, const char name[2], const char *value) {
    return ms_put_tag(out, name, 'Z', value, strlen(value) + 1);
}
