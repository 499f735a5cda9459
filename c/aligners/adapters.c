#include "aligners/adapters.h"

enum { FEWEST_BASES = 2, SURE_BASES = 8, COMPARED = 12, BASES_FOR_A_MISMATCH = 6 };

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

static int64_t span_of(const char *cigar) {
    int64_t span = 0;
    for (int64_t length; (length = ms_read_number(&cigar)) >= 0 && *cigar; cigar++)
        if (strchr("MDN=X", *cigar)) span += length;
    return span;
}

/* In a rightward read whose mate's end is unknown. What the mate aligned before its start hints at a short adapter. */
static int64_t search_adapter(const ms_record *record, int64_t mate_overhang) {
    int64_t fewest = mate_overhang < FEWEST_BASES ? SURE_BASES : ms_min64(mate_overhang, SURE_BASES);
    for (int64_t bases = record->length - 1; bases >= fewest; bases--)
        if (ends_in_adapter(record, 0, bases)) return bases;
    return 0;
}

int64_t ms_adapter_beyond_mate(const ms_record *record, int runs_leftward, const char *mate_cigar) {
    if (!record->template_length || record->mate_contig != record->contig) return 0;
    int64_t to_mate = (int64_t)record->mate_position - record->position;
    if (!runs_leftward && !mate_cigar) return to_mate <= 0 ? search_adapter(record, -to_mate) : 0;
    int64_t length = runs_leftward ? ms_record_span(record) - to_mate : to_mate + span_of(mate_cigar);
    return length > 0 && length < record->length ? ms_adapter_beyond(record, runs_leftward, length) : 0;
}
