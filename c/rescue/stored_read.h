/* One read of differences.h: a byte of flags, numbers of seven bits to a byte, and a byte for each difference. */
#pragma once

#include "rescue/byte_vectors.h"
#include "rescue/differences.h"
#include "rescue/items.h"

enum {
    MS_READ_BOTTOM = 1,
    MS_READ_STARTS_FRAGMENT = 2,
    MS_READ_UNCONVERTED = 4,
    MS_READ_ODD_HALF = 8, /* by the place of its fragment, so that mates and PCR copies stay together */
    MS_READ_LEFT_OUT = 16,
    MS_READ_RESTARTS = 32 /* its contig comes first, and its position and offset count from 0 */
};

/* A difference is (bases from the last one, or from the read's start) << MS_KIND_BITS | its kind.
 * The first four kinds are mismatches of good quality, by their base. */
enum { MS_KEPT_CYTOSINE = 4, MS_POOR_CYTOSINE, MS_NO_CALL, MS_NO_DIFFERENCE };
enum { MS_KIND_BITS = 3, MS_KIND_MASK = 7, MS_LONGEST_STEP = 31 };

typedef struct {
    ms_read_cursor place;
    int flags;
    int64_t length, difference_count;
    const uint8_t *differences;
    int64_t size; /* as it is stored */
} ms_stored_read;

static inline uint8_t ms_cytosine_of(int strand) { return strand == MS_PLUS ? MS_C : MS_G; }

/* What a converted read shows at a reference base. At an N, any base would do. */
static inline uint8_t ms_converted_base(uint8_t base, int strand) {
    return (base == ms_cytosine_of(strand) ? base ^ 2 : base) & 3;
}

static inline int ms_take_number(const uint8_t **at, const uint8_t *end, int64_t *number) {
    *number = 0;
    for (int shift = 0; *at < end && shift < 56; shift += 7) {
        uint8_t byte = *(*at)++;
        *number |= (int64_t)(byte & 127) << shift;
        if (byte < 128) return 1;
    }
    return 0;
}

/* Look at the next read. Its differences are the caller's to keep within its length. */
static inline int ms_peek_read(const ms_read_cursor *cursor, const ms_buffer *reads, ms_stored_read *read) {
    const uint8_t *at = ms_cursor(reads), *end = reads->data + reads->size;
    int64_t position_step, offset_step;
    read->flags = *at++;
    read->place = read->flags & MS_READ_RESTARTS ? (ms_read_cursor){0} : *cursor;
    if (read->flags & MS_READ_RESTARTS && !ms_take_number(&at, end, &read->place.contig)) return MS_BAD_ARGUMENT;
    if (!ms_take_number(&at, end, &position_step) || !ms_take_number(&at, end, &offset_step) ||
        !ms_take_number(&at, end, &read->length) || !ms_take_number(&at, end, &read->difference_count))
        return MS_BAD_ARGUMENT;
    read->place.position += position_step;
    read->place.offset += offset_step;
    if (read->length > MS_EVIDENCE_REACH || read->difference_count > end - at) return MS_BAD_ARGUMENT;
    if (read->place.position > INT32_MAX || read->place.offset >> 62) return MS_BAD_ARGUMENT;
    read->differences = at;
    read->size = at + read->difference_count - ms_cursor(reads);
    return MS_OK;
}

static inline void ms_pass_read(ms_read_cursor *cursor, ms_buffer *reads, const ms_stored_read *read) {
    *cursor = read->place;
    reads->used += read->size;
}
