/* How much of a read is adapter. Where the fragment's end does not show it, the reference must rule out the genome. */
#include <stdlib.h>

#include "aligners/adapters.h"
#include "count/private.h"

/* Whether the bases of SEQ from `first` up to `end` are known to be those of the reference, converted or not. */
static int matches_reference(const ms_counter *counter, const ms_count_read *read, int64_t first, int64_t end) {
    const ms_record *record = &read->record;
    int64_t start = read->start - counter->start, known = ms_min64(start + counter->layout.reach, counter->span);
    int64_t matching = 0;
    ms_aligned_block block = ms_start_blocks(record->cigar, record->cigar_count, start);
    while (ms_next_block(&block))
        for (int64_t i = ms_max64(first, block.index); i < ms_min64(end, block.index + block.length); i++) {
            int64_t offset = block.position + i - block.index;
            if (offset < 0 || offset >= known) return 0;
            uint8_t base = ms_nibble_base(ms_record_nibble(record, i)), own = counter->bases[MS_COUNT_FLANK + offset];
            matching += base == own || (own == MS_C && base == MS_T) || (own == MS_G && base == MS_A);
        }
    return matching == end - first;
}

int64_t ms_count_adapter_bases(const ms_counter *counter, const ms_count_read *read) {
    const ms_record *record = &read->record;
    if (record->flag & MS_FLAG_PAIRED) {
        int64_t bases = ms_adapter_bases(record, &read->tags, read->runs_leftward);
        /* Mates that run into the adapter lie on each other, even if their 5' ends were trimmed. */
        if (bases || llabs((int64_t)record->mate_position - record->position) > MS_MOST_ALIGNED_ADAPTER) return bases;
    }
    int64_t bases = ms_search_adapter(record, read->runs_leftward, MS_BASES_TO_CYTOSINE);
    int64_t first = read->runs_leftward ? 0 : record->length - bases;
    return bases && !matches_reference(counter, read, first, first + bases) ? bases : 0;
}
