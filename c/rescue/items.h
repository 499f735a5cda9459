/* Which records are multireads, and the items that carry records through a sort. */
#pragma once

#include "aligners/read.h"
#include "rescue/scan.h"

static inline int ms_is_primary(const ms_record *record) {
    return !(record->flag & (MS_FLAG_SECONDARY | MS_FLAG_SUPPLEMENTARY));
}

/* The strand whose methylation a record shows where it lies, or MS_NO_STRAND if it is no evidence. */
typedef struct {
    int strand;
    int is_guessed; /* then only the reference can settle it */
    int32_t left_adapter, right_adapter; /* bases at either end of SEQ */
} ms_evidence;

int ms_judge_evidence(const ms_scanner *scanner, const ms_record *record, ms_evidence *evidence);

/* Of a record that ms_scan_unique wrote. */
static inline int ms_evidence_strand(const ms_record *record) {
    return record->flag & MS_FLAG_REVERSE ? MS_MINUS : MS_PLUS;
}

/* Illumina's lowest, a typical one for reads with no QUAL, and the most that six bits hold. */
enum { MS_LEAST_QUALITY = 2, MS_USUAL_QUALITY = 30, MS_MOST_QUALITY = 63 };

static inline uint8_t ms_bounded_quality(uint8_t quality) {
    uint8_t raised = quality < MS_LEAST_QUALITY ? MS_LEAST_QUALITY : quality;
    return raised > MS_MOST_QUALITY ? MS_MOST_QUALITY : raised;
}

/* The quality of a base as a call holds it. */
static inline uint8_t ms_call_quality(const ms_record *record, int64_t index) {
    return ms_has_qualities(record) ? ms_bounded_quality(record->quality[index]) : MS_USUAL_QUALITY;
}

static inline int ms_is_unscored(const ms_candidate *candidate) { return !candidate->first_length && candidate->gap; }

static inline int64_t ms_candidate_span(const ms_candidate *candidate) {
    return candidate->first_length + candidate->gap + candidate->second_length;
}

static inline uint64_t ms_mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15u;
    return hash ^ hash >> 32;
}

/* Whether a molecule's hash is among the recent ones, which it joins. */
static inline int ms_is_recent(uint64_t *recent, uint64_t hash) {
    int is_known = recent[hash % MS_RECENT_MOLECULES] == hash;
    recent[hash % MS_RECENT_MOLECULES] = hash;
    return is_known;
}

/* Write the calls of `count` bases of a record, from base `index` on. */
void ms_lay_calls(const ms_record *record, int64_t index, int64_t count, uint8_t *calls);

/* The calls must be followed by zeros up to a multiple of 16. */
void ms_bin_calls(const uint8_t *calls, int64_t count, uint8_t *binned);

/* An item keyed by name has one of these notes. The first two are for the first and second mate of
 * a read with one place or none, and hold nothing; the others hold a record.
 * MS_OF_MULTIREAD is for secondary records too, and MS_POSSIBLE_MATE for a read with one place or none. */
enum { MS_NAME_OF_FIRST, MS_NAME_OF_SECOND, MS_OF_MULTIREAD, MS_OF_NEAR_TIE, MS_POSSIBLE_MATE, MS_REALIGNED };

typedef struct {
    ms_item item;
    int64_t offset; /* of the record in the stream, or -1 */
} ms_record_item;

static inline int64_t ms_remaining(const ms_buffer *buffer) { return buffer->size - buffer->used; }
static inline uint8_t *ms_cursor(const ms_buffer *buffer) { return buffer->data + buffer->used; }
static inline const ms_item *ms_next_item(const ms_buffer *items) { return (const ms_item *)ms_cursor(items); }
static inline int64_t ms_padded(int64_t size) { return (size + 7) & ~(int64_t)7; }

static inline int64_t ms_candidate_size(int64_t calls, int is_binned) {
    return (int64_t)sizeof(ms_candidate) + ms_padded(is_binned ? (calls + 1) / 2 : calls);
}

/* NULL if what is left of the buffer does not start with a whole one. */
static inline ms_candidate *ms_next_candidate(const ms_buffer *candidates) {
    ms_candidate *next = (ms_candidate *)ms_cursor(candidates);
    if (ms_remaining(candidates) < (int64_t)sizeof *next || next->size > ms_remaining(candidates)) return NULL;
    int calls = next->first_length + next->second_length;
    return calls <= MS_MAX_CANDIDATE_SPAN && next->size >= ms_candidate_size(calls, next->binned) ? next : NULL;
}

/* Add an item of `size` bytes whose content is the caller's to write. Returns NULL if it does not fit. */
static inline ms_item *ms_new_item(ms_buffer *out, uint64_t key, int64_t size, uint32_t note) {
    size = ms_padded(size);
    if (size > ms_remaining(out)) return NULL;
    ms_item *item = (ms_item *)ms_cursor(out);
    memset(ms_cursor(out) + size - 8, 0, 8);
    *item = (ms_item){key, (uint32_t)size, note};
    out->used += size;
    return item;
}

static inline int ms_append(ms_buffer *out, const uint8_t *start, const uint8_t *end) {
    if (end - start > ms_remaining(out)) return MS_BUFFER_FULL;
    memcpy(ms_cursor(out), start, (size_t)(end - start));
    out->used += end - start;
    return MS_OK;
}

/* The end of the items that have the key of the next one. */
static inline const uint8_t *ms_group_end(const ms_buffer *groups) {
    const uint8_t *at = ms_cursor(groups), *end = groups->data + groups->size;
    uint64_t key = ((const ms_item *)at)->key;
    while (at < end && ((const ms_item *)at)->key == key) at += ((const ms_item *)at)->size;
    return at;
}

static inline int ms_next_record(const ms_buffer *records, ms_record *record) {
    return ms_record_parse(ms_cursor(records), records->data + records->size, record);
}
