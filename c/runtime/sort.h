/* The in-memory steps of a stable external sort. */
#pragma once

#include <stdint.h>

#include "status.h"

/* The head of an item. Items lie end to end in 8-byte aligned buffers. */
typedef struct {
    uint64_t key;
    uint32_t size; /* with this head; a multiple of 8 */
    uint32_t note; /* the owner's to use */
} ms_item;

/* A buffer that is read or filled from `used` on. */
typedef struct {
    uint8_t *data;
    int64_t size, used;
} ms_buffer;

/* Write the offsets of the items in the stable order of their keys, and return how many there are. */
int64_t ms_items_order(const uint8_t *items, int64_t size, uint32_t *offsets, int64_t capacity);

/* A run is stored in pieces. A piece starts with this, and then holds the first byte of each item, the second of each,
 * and so on for `head_bytes`, and then the rest of each. Like bytes together compress better, and the compressor passes
 * quickly over the rest. */
typedef struct {
    uint64_t count;
    uint64_t columns; /* a bit for each byte of the head that is stored; the others are zero in all items */
} ms_piece;

#define MS_MAX_HEAD_BYTES 64

/* Make pieces of the items at `offsets`, each ending once its items have `piece_bytes`. Stop when `out` or `ends` is full, and
 * return how many items were taken. `ends` gets the end of each piece in `out`, and a zero after the last. */
int64_t ms_items_to_pieces(const uint8_t *items, const uint32_t *offsets, int64_t count, int64_t head_bytes,
                           int64_t piece_bytes, ms_buffer *out, uint32_t *ends, int64_t end_capacity);

#define MS_MAX_MERGED_RUNS 768 /* a merge holds a piece of each */

typedef struct ms_merge ms_merge;

/* Returns NULL if memory is short, or the runs are too many. */
ms_merge *ms_merge_new(int run_count, int64_t head_bytes);
void ms_merge_free(ms_merge *merge);

/* Merge until `out` is full, or a run needs its next piece: then return its index, or the number of runs at the end.
 * Of equal keys, the earlier run's go first. */
int ms_merge_items(ms_merge *merge, ms_buffer *out);

/* Give the piece that was asked for; an empty one if the run has ended. */
int ms_merge_take_piece(ms_merge *merge, const uint8_t *piece, int64_t size);
