/* The bases that unique reads show at each position. */
#include "rescue/bayes/bayes.h"
#include "aligners/strand.h"

static int strand_of(const ms_record *record) {
    ms_strand_evidence evidence = MS_NO_STRAND_EVIDENCE;
    const uint8_t *cursor = record->tags;
    ms_tag tag;
    while (ms_tag_next(&cursor, record->end, &tag) > 0) ms_strand_consider(&evidence, &tag, record->flag);
    return evidence.strand == MS_NO_STRAND ? ms_strand_by_flags(record->flag) : evidence.strand;
}

/* Mates are one molecule: the leftmost counts as its start, and leaves the bases that they share to the other. */
static void add_read(const ms_record *record, const ms_bayes_window *window) {
    int64_t position = record->position, until = position + MS_BAYES_REACH, index = 0;
    int mated = (record->flag & MS_FLAG_PROPER_PAIR) && record->mate_contig == record->contig;
    int leftmost = position == record->mate_position ? record->flag & MS_FLAG_READ2 : position < record->mate_position;
    if (mated && leftmost && record->mate_position < until) until = record->mate_position;
    if ((!mated || leftmost) && position >= window->start) window->pile[position - window->start].starts++;

    int strand = strand_of(record);
    int least_quality = record->quality[0] == MS_NO_QUALITY ? 0 : MS_BAYES_MIN_QUALITY;
    for (int i = 0; i < record->cigar_count; i++) {
        uint32_t entry = ms_load32(record->cigar + 4 * i), operation = entry & 15;
        int64_t length = entry >> 4;
        if (ms_cigar_takes_read(operation) && ms_cigar_takes_reference(operation)) {
            int64_t offset = position - window->start, stop = until - position < length ? until - position : length;
            for (int64_t k = offset < 0 ? -offset : 0; k < stop; k++) {
                uint8_t base = ms_nibble_base(ms_record_nibble(record, index + k));
                int counts = (base < MS_N) & (record->quality[index + k] >= least_quality);
                window->pile[offset + k].bases[4 * strand + (base & 3)] += counts;
            }
        }
        if (ms_cigar_takes_read(operation)) index += length;
        if (ms_cigar_takes_reference(operation)) position += length;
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
