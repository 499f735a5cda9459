#include "aligners/adapters.h"

enum { FEWEST_BASES = 2, COMPARED = 12, BASES_FOR_A_MISMATCH = 6 };

/* As a read goes on: Illumina's TruSeq and Nextera, and MGI's for reads 1 and 2. */
static const char ADAPTERS[][COMPARED + 1] = {"AGATCGGAAGAG", "CTGTCTCTTATA", "AAGTCGGAGGCC", "AAGTCGGATCGT"};

static int ends_in_adapter(const ms_record *record, int runs_leftward, int64_t bases) {
    if (bases < FEWEST_BASES) return 0;
    int64_t compared = ms_min64(bases, COMPARED);
    for (size_t kind = 0; kind < sizeof ADAPTERS / sizeof *ADAPTERS; kind++) {
        int mismatches = 0;
        for (int64_t i = 0; i < compared; i++) {
            int64_t index = runs_leftward ? bases - 1 - i : record->length - bases + i;
            uint8_t base = ms_nibble_base(ms_record_nibble(record, index));
            mismatches += (runs_leftward ? "TGCAN" : "ACGTN")[base] != ADAPTERS[kind][i];
        }
        if (mismatches <= compared / BASES_FOR_A_MISMATCH) return 1;
    }
    return 0;
}

/* The bases of SEQ that come before an offset of the alignment on the reference. */
static int64_t bases_before(const ms_record *record, int64_t offset) {
    ms_aligned_block block = ms_start_blocks(record->cigar, record->cigar_count, 0);
    while (ms_next_block(&block))
        if (offset < block.position + block.length) return block.index + ms_max64(offset - block.position, 0);
    return block.index;
}

int64_t ms_adapter_beyond(const ms_record *record, int runs_leftward, int64_t length) {
    int64_t span = ms_record_span(record);
    if (span <= 0) return 0;
    int64_t by_cigar = runs_leftward ? bases_before(record, span - length)
                                     : record->length - bases_before(record, length - 1) - 1;
    if (ends_in_adapter(record, runs_leftward, by_cigar)) return by_cigar;
    /* An aligner may open a gap before the fragment's end, to fit the adapter to the reference. */
    int64_t without_gaps = record->length - length;
    return ends_in_adapter(record, runs_leftward, without_gaps) ? without_gaps : 0;
}
