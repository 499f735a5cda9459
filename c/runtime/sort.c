#include "runtime/sort.h"

#include <string.h>

int64_t ms_items_list(const uint8_t *items, int64_t size, uint32_t *offsets, int64_t capacity) {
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

static int copy_item(const ms_item *item, ms_buffer *out) {
    if (item->size > out->size - out->used) return 0;
    memcpy(out->data + out->used, item, item->size);
    out->used += item->size;
    return 1;
}

int64_t ms_items_gather(const uint8_t *items, const uint32_t *offsets, int64_t count, ms_buffer *out) {
    for (int64_t i = 0; i < count; i++) {
        if (i + 8 < count) __builtin_prefetch(items + offsets[i + 8]);
        if (!copy_item((const ms_item *)(items + offsets[i]), out)) return i;
    }
    return count;
}

typedef struct {
    uint64_t key;
    uint32_t run;
} entry;

static int precedes(entry a, entry b) { return a.key < b.key || (a.key == b.key && a.run < b.run); }

static void sift_down(entry *heap, int count, int at) {
    entry moving = heap[at];
    for (int child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && precedes(heap[child + 1], heap[child]);
        if (!precedes(heap[child], moving)) break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

static const ms_item *next_item(const ms_buffer *run) { return (const ms_item *)(run->data + run->used); }

int ms_items_merge(ms_buffer *runs, int count, ms_buffer *out) {
    if (count > MS_MAX_MERGED_RUNS) return MS_BAD_ARGUMENT;
    entry heap[MS_MAX_MERGED_RUNS];
    int size = 0;
    for (int i = 0; i < count; i++)
        if (runs[i].used < runs[i].size) heap[size++] = (entry){next_item(&runs[i])->key, (uint32_t)i};
    for (int i = size / 2 - 1; i >= 0; i--) sift_down(heap, size, i);
    while (size) {
        ms_buffer *run = &runs[heap[0].run];
        if (!copy_item(next_item(run), out)) return MS_BUFFER_FULL;
        run->used += next_item(run)->size;
        if (run->used >= run->size) return (int)heap[0].run;
        heap[0].key = next_item(run)->key;
        sift_down(heap, size, 0);
    }
    return count;
}
