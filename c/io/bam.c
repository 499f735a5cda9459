#include "io/bam_record.h"

static int check_place(const ms_bam_checker *checker, const ms_record *record) {
    if (record->contig < -1 || record->contig >= checker->contig_count) return MS_BAM_BAD_POSITION;
    if (record->mate_contig < -1 || record->mate_contig >= checker->contig_count) return MS_BAM_BAD_POSITION;
    if (record->position < -1 || record->mate_position < -1) return MS_BAM_BAD_POSITION;
    if (!(record->flag & MS_FLAG_UNMAPPED)) {
        if (record->contig < 0 || record->position < 0) return MS_BAM_BAD_POSITION;
        if (record->position >= checker->contig_lengths[record->contig]) return MS_BAM_BAD_POSITION;
    }
    return ms_place(record->contig, record->position) < checker->last_place ? MS_BAM_UNSORTED : MS_OK;
}

int ms_bam_check(ms_bam_checker *checker, const uint8_t *data, int64_t size) {
    checker->checked_bytes = 0;
    while (size - checker->checked_bytes >= 4) {
        const uint8_t *start = data + checker->checked_bytes;
        ms_prefetch_records(start);
        int64_t length = (int64_t)ms_load32(start) + 4;
        if (length > MS_BAM_MAX_RECORD) return MS_BAM_TOO_LONG;
        if (length > size - checker->checked_bytes) break;
        ms_record record;
        int status = ms_record_parse(start, start + length, &record);
        if (status == MS_OK) status = check_place(checker, &record);
        if (status != MS_OK) return status;
        checker->last_place = ms_place(record.contig, record.position);
        checker->checked_bytes += length;
        checker->records++;
    }
    return MS_OK;
}

int64_t ms_bam_bytes_through(const uint8_t *data, int64_t size, uint64_t place) {
    int64_t used = 0;
    for (ms_record record; ms_record_parse(data + used, data + size, &record) == MS_OK; used = record.end - data)
        if (ms_place(record.contig, record.position) > place) break;
    return used;
}
