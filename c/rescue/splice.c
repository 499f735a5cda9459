#include "rescue/splice.h"

#include "rescue/items.h"

static int64_t record_bytes(const ms_item *item) { return 4 + (int64_t)ms_load32((const uint8_t *)(item + 1)); }

int ms_find_edits(int64_t *offset, ms_buffer *records, ms_buffer *dropped, ms_buffer *added, ms_buffer *edits) {
    while (ms_remaining(added) && (!records || (ms_remaining(records) && ms_remaining(dropped)))) {
        ms_record record;
        int status = records ? ms_next_record(records, &record) : MS_OK;
        if (status < 0) return status;
        const ms_item *new = ms_next_item(added), *old = ms_next_item(dropped);
        if (new->key < (records ? ms_place(record.contig, record.position) : UINT64_MAX)) {
            ms_item *edit = ms_new_item(edits, (uint64_t)*offset, new->size, 0);
            if (!edit) return MS_BUFFER_FULL;
            memcpy(edit + 1, new + 1, new->size - sizeof *new);
            added->used += new->size;
            continue;
        }
        if (!records) break;
        if (old->key == (uint64_t)*offset) {
            uint32_t size = (uint32_t)(record.end - record.start);
            if (!ms_new_item(edits, old->key, sizeof *old, size)) return MS_BUFFER_FULL;
            dropped->used += old->size;
        }
        *offset += record.end - record.start;
        records->used = record.end - records->data;
    }
    return MS_OK;
}

int ms_apply_edits(int64_t *offset, int64_t settled, ms_buffer *bytes, ms_buffer *edits, ms_buffer *out) {
    for (;;) {
        const ms_item *edit = ms_remaining(edits) ? ms_next_item(edits) : NULL;
        int64_t start = edit ? (int64_t)edit->key : settled, end = edit ? start + edit->note : settled;
        if (edit && *offset >= end) {
            const uint8_t *record = (const uint8_t *)(edit + 1);
            if (!edit->note && ms_append(out, record, record + record_bytes(edit)) < 0) return MS_BUFFER_FULL;
            edits->used += edit->size;
            continue;
        }
        int is_kept = *offset < start;
        int64_t size = ms_min64((is_kept ? start : end) - *offset, ms_remaining(bytes));
        if (size <= 0) return MS_OK;
        if (is_kept) {
            if (!(size = ms_min64(size, ms_remaining(out)))) return MS_BUFFER_FULL;
            ms_append(out, ms_cursor(bytes), ms_cursor(bytes) + size);
        }
        *offset += size;
        bytes->used += size;
    }
}
