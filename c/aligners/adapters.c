#include "aligners/adapters.h"

enum {
    FEWEST_BASES = 2,
    BASES_FOR_A_MISMATCH = 6,
    SEARCHED_BASES_FOR_A_MISMATCH = 10 /* a search has many places to match by chance */
};

/* As a read goes on: Illumina's TruSeq and Nextera, and MGI's for reads 1 and 2. */
static const char ADAPTERS[][MS_COMPARED_ADAPTER_BASES + 1] = {
    "AGATCGGAAGAG", "CTGTCTCTTATA", "AAGTCGGAGGCC", "AAGTCGGATCGT"};

/* The first of the last `bases` that were sequenced, as a letter. */
static char base_from_end(const ms_record *record, int runs_leftward, int64_t bases) {
    uint8_t nibble = ms_record_nibble(record, runs_leftward ? bases - 1 : record->length - bases);
    return (runs_leftward ? "TGCAN" : "ACGTN")[ms_nibble_base(nibble)];
}

static int ends_in_adapter(const ms_record *record, int runs_leftward, int64_t bases, int bases_for_a_mismatch) {
    if (bases < FEWEST_BASES) return 0;
    int64_t compared = ms_min64(bases, MS_COMPARED_ADAPTER_BASES);
    for (size_t kind = 0; kind < sizeof ADAPTERS / sizeof *ADAPTERS; kind++) {
        int mismatches = 0;
        for (int64_t i = 0; i < compared; i++)
            mismatches += base_from_end(record, runs_leftward, bases - i) != ADAPTERS[kind][i];
        if (mismatches <= compared / bases_for_a_mismatch) return 1;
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
    if (ends_in_adapter(record, runs_leftward, by_cigar, BASES_FOR_A_MISMATCH)) return by_cigar;
    /* An aligner may open a gap before the fragment's end, to fit the adapter to the reference. */
    int64_t without_gaps = record->length - length;
    return ends_in_adapter(record, runs_leftward, without_gaps, BASES_FOR_A_MISMATCH) ? without_gaps : 0;
}

int64_t ms_search_adapter(const ms_record *record, int runs_leftward, int64_t fewest) {
    int64_t most = ms_min64(ms_soft_clip(record, !runs_leftward) + MS_MOST_ALIGNED_ADAPTER, record->length - 1);
    for (int64_t bases = most; bases >= fewest; bases--) {
        /* Each adapter's fifth base is a C, which a converted read seldom has. */
        if (bases >= MS_BASES_TO_CYTOSINE && base_from_end(record, runs_leftward, bases - 4) != 'C') continue;
        if (ends_in_adapter(record, runs_leftward, bases, SEARCHED_BASES_FOR_A_MISMATCH)) return bases;
    }
    return 0;
}

static int64_t span_of(const char *cigar) {
    int64_t span = 0;
    for (int64_t length; (length = ms_read_number(&cigar)) >= 0 && *cigar; cigar++)
        if (strchr("MDN=X", *cigar)) span += length;
    return span;
}

int64_t ms_adapter_beyond_mate(const ms_record *record, int runs_leftward, const char *mate_cigar) {
    if (!ms_has_mapped_mate(record) || record->mate_contig != record->contig) return 0;
    int64_t to_mate = (int64_t)record->mate_position - record->position;
    if (!runs_leftward && !mate_cigar) {
        /* The mate's end is unknown, but what it aligned before this read's start hints at a short adapter. */
        int64_t fewest = -to_mate < FEWEST_BASES ? MS_SURE_ADAPTER_BASES : ms_min64(-to_mate, MS_SURE_ADAPTER_BASES);
        return to_mate <= 0 ? ms_search_adapter(record, 0, fewest) : 0;
    }
    int64_t length = runs_leftward ? ms_record_span(record) - to_mate : to_mate + span_of(mate_cigar);
    return length > 0 && length < record->length ? ms_adapter_beyond(record, runs_leftward, length) : 0;
}
