/* The bases that unique reads show at each position. */
#include "rescue/bayes/bayes.h"
#include "rescue/items.h"

/* Mates are one molecule: the leftmost counts as its start, and leaves the bases that they share to the other. */
static void add_read(const ms_record *record, const ms_bayes_window *window) {
    int64_t position = record->position, until = position + MS_BAYES_REACH;
    int mated = (record->flag & MS_FLAG_PROPER_PAIR) && record->mate_contig == record->contig;
    int leftmost = position == record->mate_position ? record->flag & MS_FLAG_READ2 : position < record->mate_position;
    if (mated && leftmost && record->mate_position < until) until = record->mate_position;
    if ((!mated || leftmost) && position >= window->start) window->pile[position - window->start].starts++;

    int strand = ms_evidence_strand(record);
    int least_quality = ms_has_qualities(record) ? MS_BAYES_MIN_QUALITY : 0;
    ms_aligned_block block = ms_start_blocks(record->cigar, record->cigar_count, position);
    while (ms_next_block(&block)) {
        int64_t offset = block.position - window->start, stop = ms_min64(block.length, until - block.position);
        for (int64_t k = ms_max64(-offset, 0); k < stop; k++) {
            uint8_t base = ms_nibble_base(ms_record_nibble(record, block.index + k));
            int counts = (base < MS_N) & (record->quality[block.index + k] >= least_quality);
            window->pile[offset + k].bases[4 * strand + (base & 3)] += counts;
        }
    }
}

int64_t ms_bayes_pile(const uint8_t *records, int64_t size, const ms_bayes_window *window) {
    const uint8_t *cursor = records;
    while (cursor < records + size) {
        ms_record record;
        int status = ms_record_parse(cursor, records + size, &record);
        if (status < 0) return status;
        int here = record.contig == window->contig;
        if (here ? record.position >= window->end : record.contig > window->contig) break;
        if (here && record.length) {
            int64_t span = ms_record_span(&record);
            if (span < 0) return span;
            if (record.position + span > window->start) add_read(&record, window);
        }
        cursor = record.end;
    }
    return cursor - records;
}
