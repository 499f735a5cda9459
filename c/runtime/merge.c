/* The merge of sort.h. */
#include <stdlib.h>
#include <string.h>

#include "runtime/sort.h"

/* The items of a run's piece, with their heads put together again. */
typedef struct {
    uint8_t *memory;
    int64_t capacity;
    const uint8_t *head, *heads_end, *rest, *rest_end;
} run;

typedef struct {
    uint64_t key;
    uint32_t run;
} entry;

struct ms_merge {
    int64_t head_bytes;
    int run_count, started, heap_size;
    int wanted; /* the run that needs a piece, or -1. Once all have started, it is at the top of the heap */
    run runs[MS_MAX_MERGED_RUNS];
    entry heap[MS_MAX_MERGED_RUNS];
};

ms_merge *ms_merge_new(int run_count, int64_t head_bytes) {
    if (head_bytes < (int64_t)sizeof(ms_item) || head_bytes > MS_MAX_HEAD_BYTES || head_bytes % 8) return NULL;
    if (run_count < 0 || run_count > MS_MAX_MERGED_RUNS) return NULL;
    ms_merge *merge = calloc(1, sizeof *merge);
    if (!merge) return NULL;
    merge->head_bytes = head_bytes;
    merge->run_count = run_count;
    merge->wanted = run_count ? 0 : -1;
    return merge;
}

void ms_merge_free(ms_merge *merge) {
    for (int i = 0; merge && i < merge->run_count; i++) free(merge->runs[i].memory);
    free(merge);
}

static int precedes(entry a, entry b) { return (a.key < b.key) | ((a.key == b.key) & (a.run < b.run)); }

static void sift_down(entry *heap, int count, int at) {
    entry moving = heap[at];
    for (int child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && precedes(heap[child + 1], heap[child]);
        if (!precedes(heap[child], moving)) break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

static const ms_item *next_item(const run *source) { return (const ms_item *)source->head; }

static int load_piece(run *source, const uint8_t *restrict bytes, int64_t size, int64_t head_bytes) {
    enum { ROUNDING = 1024 }; /* so that pieces of about the same size take the same memory */
    ms_piece piece;
    if (size < (int64_t)sizeof piece || size > UINT32_MAX) return MS_BAD_ARGUMENT;
    memcpy(&piece, bytes, sizeof piece);
    bytes += sizeof piece;
    if (!piece.count || piece.count > (uint64_t)size || !piece.columns) return MS_BAD_ARGUMENT;
    int64_t count = (int64_t)piece.count, heads_bytes = count * head_bytes;
    int64_t rest_bytes = size - (int64_t)sizeof piece - count * __builtin_popcountll(piece.columns);
    if (rest_bytes < 0 || 63 - __builtin_clzll(piece.columns) >= head_bytes) return MS_BAD_ARGUMENT;
    int64_t needed = heads_bytes + rest_bytes;
    if (needed > source->capacity || needed + ROUNDING < source->capacity / 2) {
        free(source->memory);
        source->capacity = (needed / ROUNDING + 1) * ROUNDING;
        if (!(source->memory = malloc((size_t)source->capacity))) return MS_NO_MEMORY;
    }
    uint8_t *restrict heads = memset(source->memory, 0, (size_t)heads_bytes), *rest = heads + heads_bytes;
    for (uint64_t columns = piece.columns; columns; columns &= columns - 1)
        for (int64_t at = __builtin_ctzll(columns); at < heads_bytes; at += head_bytes) heads[at] = *bytes++;
    memcpy(rest, bytes, (size_t)rest_bytes);
    *source = (run){heads, source->capacity, heads, rest, rest, rest + rest_bytes};
    return MS_OK;
}

int ms_merge_take_piece(ms_merge *merge, const uint8_t *piece, int64_t size) {
    if (merge->wanted < 0) return MS_BAD_ARGUMENT;
    run *source = &merge->runs[merge->wanted];
    int status = size ? load_piece(source, piece, size, merge->head_bytes) : MS_OK;
    if (status < 0) return status;
    entry first = {size ? next_item(source)->key : 0, (uint32_t)merge->wanted};
    merge->wanted = -1;
    if (merge->started == merge->run_count) {
        merge->heap[0] = size ? first : merge->heap[--merge->heap_size];
        sift_down(merge->heap, merge->heap_size, 0);
        return MS_OK;
    }
    if (size) merge->heap[merge->heap_size++] = first;
    if (++merge->started < merge->run_count) merge->wanted = merge->started;
    else
        for (int i = merge->heap_size / 2 - 1; i >= 0; i--) sift_down(merge->heap, merge->heap_size, i);
    return MS_OK;
}

int ms_merge_items(ms_merge *merge, ms_buffer *out) {
    while (merge->wanted < 0 && merge->heap_size) {
        run *source = &merge->runs[merge->heap[0].run];
        int64_t size = next_item(source)->size, rest_bytes = size - merge->head_bytes;
        if (rest_bytes < 0 || rest_bytes > source->rest_end - source->rest) return MS_BAD_ARGUMENT;
        if (size > out->size - out->used) return MS_BUFFER_FULL;
        memcpy(out->data + out->used, source->head, (size_t)merge->head_bytes);
        memcpy(out->data + out->used + merge->head_bytes, source->rest, (size_t)rest_bytes);
        out->used += size;
        source->head += merge->head_bytes;
        source->rest += rest_bytes;
        if (source->head == source->heads_end) {
            merge->wanted = (int)merge->heap[0].run;
            break;
        }
        merge->heap[0].key = next_item(source)->key;
        sift_down(merge->heap, merge->heap_size, 0);
    }
    return merge->wanted < 0 ? merge->run_count : merge->wanted;
}
