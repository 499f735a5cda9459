#include "runtime/sort.h"

#include <stdlib.h>
#include <string.h>

static int64_t list_items(const uint8_t *items, int64_t size, uint32_t *offsets, int64_t capacity) {
    if (size > UINT32_MAX || size % 8) return MS_BAD_ARGUMENT;
    int64_t count = 0;
    for (int64_t at = 0; at < size; count++) {
        const ms_item *item = (const ms_item *)(items + at);
        if (size - at < (int64_t)sizeof *item || item->size < sizeof *item) return MS_BAD_ARGUMENT;
        if (item->size % 8 || item->size > size - at) return MS_BAD_ARGUMENT;
        if (count == capacity) return MS_BUFFER_FULL;
        offsets[count] = (uint32_t)at;
        at += item->size;
    }
    return count;
}

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

typedef struct {
    uint64_t key;
    uint32_t number; /* an item's offset, or its run */
} entry;

static void sort_by_digit(const entry *from, entry *to, int64_t count, int shift) {
    uint32_t starts[DIGITS + 1] = {0};
    for (int64_t i = 0; i < count; i++) starts[(from[i].key >> shift) % DIGITS + 1]++;
    for (int digit = 0; digit < DIGITS; digit++) starts[digit + 1] += starts[digit];
    for (int64_t i = 0; i < count; i++) to[starts[(from[i].key >> shift) % DIGITS]++] = from[i];
}

/* A radix sort, which passes over the bits that all keys share. */
int64_t ms_items_order(const uint8_t *items, int64_t size, uint32_t *offsets, int64_t capacity) {
    int64_t count = list_items(items, size, offsets, capacity);
    if (count <= 0) return count;
    entry *entries = malloc(2 * (size_t)count * sizeof *entries);
    if (!entries) return MS_NO_MEMORY;
    entry *from = entries, *to = entries + count;
    uint64_t varying = 0;
    for (int64_t i = 0; i < count; i++) {
        from[i] = (entry){((const ms_item *)(items + offsets[i]))->key, offsets[i]};
        varying |= from[i].key ^ from[0].key;
    }
    while (varying) {
        int shift = __builtin_ctzll(varying);
        sort_by_digit(from, to, count, shift);
        varying &= ~((uint64_t)(DIGITS - 1) << shift);
        entry *sorted = to;
        to = from;
        from = sorted;
    }
    for (int64_t i = 0; i < count; i++) offsets[i] = from[i].number;
    free(entries);
    return count;
}

static const ms_item *item_at(const uint8_t *items, uint32_t offset) { return (const ms_item *)(items + offset); }

static uint64_t word_at(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* Returns its size. */
static int64_t write_piece(const uint8_t *items, const uint32_t *offsets, uint64_t count, int64_t head_bytes,
                           uint8_t *restrict out) {
    uint64_t used_bits[MS_MAX_HEAD_BYTES / 8] = {0};
    for (uint64_t i = 0; i < count; i++)
        for (int64_t word = 0; word < head_bytes / 8; word++) used_bits[word] |= word_at(items + offsets[i] + 8 * word);
    ms_piece piece = {count, 0};
    uint8_t *next = out + sizeof piece;
    for (int64_t column = 0; column < head_bytes; column++) {
        if (!(uint8_t)(used_bits[column / 8] >> 8 * (column % 8))) continue;
        piece.columns |= (uint64_t)1 << column;
        for (uint64_t i = 0; i < count; i++) *next++ = items[offsets[i] + column];
    }
    for (uint64_t i = 0; i < count; i++) {
        size_t rest_bytes = item_at(items, offsets[i])->size - (size_t)head_bytes;
        memcpy(next, items + offsets[i] + head_bytes, rest_bytes);
        next += rest_bytes;
    }
    memcpy(out, &piece, sizeof piece);
    return next - out;
}

int64_t ms_items_to_pieces(const uint8_t *items, const uint32_t *offsets, int64_t count, int64_t head_bytes,
                           int64_t piece_bytes, ms_buffer *out, uint32_t *ends, int64_t end_capacity) {
    enum { AHEAD = 8, LINE_BYTES = 64 };
    if (head_bytes < (int64_t)sizeof(ms_item) || head_bytes > MS_MAX_HEAD_BYTES || head_bytes % 8) return MS_BAD_ARGUMENT;
    if (end_capacity < 1 || out->size > UINT32_MAX) return MS_BAD_ARGUMENT;
    int64_t taken = 0;
    for (; taken < count && end_capacity > 1; end_capacity--) {
        int64_t end = taken, size = sizeof(ms_piece);
        for (; end < count && (end == taken || size < piece_bytes); end++) {
            for (int line = 0; end + AHEAD < count && line < 3; line++)
                __builtin_prefetch(items + offsets[end + AHEAD] + line * LINE_BYTES);
            if (item_at(items, offsets[end])->size < head_bytes) return MS_BAD_ARGUMENT;
            size += item_at(items, offsets[end])->size;
        }
        if (size > out->size - out->used) break;
        out->used += write_piece(items, offsets + taken, (uint64_t)(end - taken), head_bytes, out->data + out->used);
        *ends++ = (uint32_t)out->used;
        taken = end;
    }
    *ends = 0;
    return taken;
}
