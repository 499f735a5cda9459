/* Reads of short fragments run on into the adapter. It is methylated, and aligners often align its first bases. */
#pragma once

#include "aligners/read.h"

/* How many bases at the 3' end of SEQ lie beyond a fragment of `length` reference bases, if they spell an adapter. */
int64_t ms_adapter_beyond(const ms_record *record, int runs_leftward, int64_t span, int64_t length);

/* The same, for a read that spans `span` bases. Its mate only suggests where the fragment ends: that may have been
 * trimmed, and HISAT-3N's TLEN is the distance between the two starts. */
static inline int64_t ms_adapter_bases(const ms_record *record, int runs_leftward, int64_t span) {
    int64_t stated = record->template_length;
    int64_t length = runs_leftward ? record->position + span - record->mate_position : ms_max64(stated, -stated);
    if (length <= 0 || length >= span || record->mate_contig != record->contig) return 0;
    return ms_adapter_beyond(record, runs_leftward, span, length);
}
