/* The output is the input's records with some dropped and others added. Offsets and extents are those of scan.h.
 *
 * An edit is an item whose key is an offset. It is the extent of a record to drop, or holds a record to put there. */
#pragma once

#include "runtime/sort.h"

/* `added` holds records as items keyed by place. Like `dropped`, it ends with an item of the highest key. Returns when
 * any input is used up; or, if `records` is NULL, when `added` is used up or at that item. */
int ms_find_edits(int64_t *offset, ms_buffer *records, ms_buffer *dropped, ms_buffer *added, ms_buffer *edits);

/* Copy `bytes`, which may be cut anywhere, and make the edits. Stop at `settled`, where more edits may follow. */
int ms_apply_edits(int64_t *offset, int64_t settled, ms_buffer *bytes, ms_buffer *edits, ms_buffer *out);
