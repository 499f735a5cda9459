/* What a record's flags and tags say of its other places, and the items that carry records through a sort. */
#ifndef MS_RESCUE_TAGS_H
#define MS_RESCUE_TAGS_H

#include "runtime/sort.h"
#include "aligners/strand.h"

typedef struct {
    ms_strand_evidence strand;
    const char *other_places; /* XA, if it is a list */
    const char *read_group;
    const char *bsbolt_strand; /* YS, such as W_C2T */
    int64_t stated_places;     /* NH, or 0 */
    int64_t counted_others;    /* BISCUIT's XB, or 0 */
    int64_t edits;             /* NM, or 0 */
    uint8_t chimeric, rescued, from_bwameth, from_bowtie;
} ms_marks;

int ms_read_marks(const ms_record *record, ms_marks *marks);

/* BSMAP and abismal flag every record of a multiread as secondary. */
static inline int ms_lacks_primary(const ms_marks *marks) {
    return marks->strand.source == MS_BY_ZS || marks->strand.source == MS_BY_CV;
}

static inline int ms_is_primary(const ms_record *record) {
    return !(record->flag & (MS_FLAG_SECONDARY | MS_FLAG_SUPPLEMENTARY));
}

/* Whether a primary record is that of a multiread. XA alone says nothing, since it lists worse places too. */
static inline int ms_is_ambiguous(const ms_record *record, const ms_marks *marks, int unique_mapq) {
    if (record->flag & MS_FLAG_UNMAPPED || marks->rescued) return 0;
    return record->mapq < unique_mapq || marks->stated_places > 1;
}

enum { MS_LEAST_QUALITY = 2, MS_USUAL_QUALITY = 30, MS_MOST_QUALITY = 63 };

/* The quality of a base as a call holds it. Some aligners mark a missing QUAL in its first byte alone. */
static inline uint8_t ms_call_quality(const ms_record *record, int64_t index) {
    uint8_t quality = record->quality[0] == MS_NO_QUALITY ? MS_USUAL_QUALITY : record->quality[index];
    return quality < MS_LEAST_QUALITY ? MS_LEAST_QUALITY : quality > MS_MOST_QUALITY ? MS_MOST_QUALITY : quality;
}

/* An item keyed by name has one of these notes. All but the first hold a record. */
enum { MS_NAME_ONLY, MS_FROM_STREAM, MS_FROM_OUTSIDE };

typedef struct {
    ms_item item;
    int64_t serial; /* the record's number in the stream */
} ms_record_item;

static inline int64_t ms_room(const ms_buffer *buffer) { return buffer->size - buffer->used; }
static inline uint8_t *ms_cursor(const ms_buffer *buffer) { return buffer->data + buffer->used; }
static inline int64_t ms_padded(int64_t size) { return (size + 7) & ~(int64_t)7; }

/* Add an item of `size` bytes whose content is the caller's to write. Returns NULL if it does not fit. */
static inline ms_item *ms_new_item(ms_buffer *out, uint64_t key, int64_t size, uint32_t note) {
    size = ms_padded(size);
    if (size > ms_room(out)) return NULL;
    ms_item *item = (ms_item *)ms_cursor(out);
    memset(ms_cursor(out) + size - 8, 0, 8);
    *item = (ms_item){key, (uint32_t)size, note};
    out->used += size;
    return item;
}

static inline int ms_append(ms_buffer *out, const uint8_t *start, const uint8_t *end) {
    if (end - start > ms_room(out)) return MS_BUFFER_FULL;
    memcpy(ms_cursor(out), start, (size_t)(end - start));
    out->used += end - start;
    return MS_OK;
}

static inline int ms_next_record(const ms_buffer *records, ms_record *record) {
    return ms_record_parse(ms_cursor(records), records->data + records->size, record);
}

/* Read the digits at *text and step past them. Returns -1 if there are none, or if the number is over INT32_MAX. */
static inline int64_t ms_read_number(const char **text) {
    const char *start = *text;
    int64_t number = 0;
    for (; **text >= '0' && **text <= '9' && number <= INT32_MAX; ++*text) number = 10 * number + (**text - '0');
    return *text == start || number > INT32_MAX ? -1 : number;
}

#endif
