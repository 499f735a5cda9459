/* Reads of short fragments run on into the adapter. It is methylated, and aligners often align its first bases. */
#pragma once

#include <stdlib.h>

#include "aligners/read.h"

enum {
    MS_PLAIN_ADAPTER_BASES = 4, /* fewer often spell an adapter by chance, where the mate's 5' end was trimmed */
    MS_SURE_ADAPTER_BASES = 8,  /* the same, where nothing shows the fragment's end */
    MS_BASES_TO_CYTOSINE = 5,   /* in each adapter */
    MS_COMPARED_ADAPTER_BASES = 12,
    MS_MOST_ALIGNED_ADAPTER = 40
};

/* The most bases at the 3' end of SEQ that spell an adapter, if they are `fewest` or more. */
int64_t ms_search_adapter(const ms_record *record, int runs_leftward, int64_t fewest);

/* How many bases at the 3' end of SEQ lie beyond a fragment of `length` reference bases, if they spell an adapter. */
int64_t ms_adapter_beyond(const ms_record *record, int runs_leftward, int64_t length);

/* The same, by the mate's 5' end. This is for BSBolt, whose TLEN spans the adapters. `mate_cigar` may be NULL. */
int64_t ms_adapter_beyond_mate(const ms_record *record, int runs_leftward, const char *mate_cigar);

static inline int ms_is_beyond_tlen(const ms_record *record) {
    return record->template_length && llabs(record->template_length) < record->length;
}

/* TLEN only suggests where the fragment ends: the mate may have been trimmed, and HISAT-3N's stops at its start. */
static inline int64_t ms_adapter_bases(const ms_record *record, const ms_read_tags *tags, int runs_leftward) {
    if (tags->is_by_bsbolt) return ms_adapter_beyond_mate(record, runs_leftward, tags->mate_cigar);
    return ms_is_beyond_tlen(record) ? ms_adapter_beyond(record, runs_leftward, llabs(record->template_length)) : 0;
}
