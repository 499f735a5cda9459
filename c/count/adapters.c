/* How much of a read is adapter. Where the fragment's end does not show it, the reference must rule out the genome. */
#include "aligners/adapters.h"
#include "count/private.h"

enum {
    FEWEST_DIFFERENCES = 2, /* with one, a SNP near the end of an amplicon could take all its methylated calls there */
    LONGEST_SPELT = 1024
};

/* The base under one of SEQ, or MS_N if there is none within reach. */
static uint8_t reference_under(const ms_counter *counter, const ms_count_read *read, int64_t index) {
    int64_t start = read->start - counter->start, known = ms_min64(start + counter->layout.reach, counter->span);
    ms_aligned_block block = ms_start_blocks(read->record.cigar, read->record.cigar_count, start);
    while (ms_next_block(&block) && block.index <= index) {
        int64_t offset = block.position + index - block.index;
        if (index < block.index + block.length && offset >= 0 && offset < known)
            return counter->bases[MS_COUNT_FLANK + offset];
    }
    return MS_N;
}

/* Write SEQ with the reference's base for each "=". */
static void spell_out(const ms_counter *counter, const ms_count_read *read, uint8_t *out) {
    memcpy(out, read->record.sequence, ((size_t)read->record.length + 1) / 2);
    for (int64_t i = 0; i < read->record.length; i++)
        if (!ms_record_nibble(&read->record, i))
            out[i / 2] |= (uint8_t)((1 << reference_under(counter, read, i) & 15) << (i % 2 ? 0 : 4));
}

/* Among those that were compared with the adapter, at the start of a 3' end of so many `bases`. */
static int count_differences(const ms_counter *counter, const ms_count_read *read, const ms_record *spelt,
                             int64_t bases) {
    int differences = 0;
    for (int64_t i = 0; i < ms_min64(bases, MS_COMPARED_ADAPTER_BASES); i++) {
        int64_t index = read->runs_leftward ? bases - 1 - i : spelt->length - bases + i;
        uint8_t base = ms_nibble_base(ms_record_nibble(spelt, index)), own = reference_under(counter, read, index);
        differences += base != own && !(own == MS_C && base == MS_T) && !(own == MS_G && base == MS_A);
    }
    return differences;
}

int64_t ms_count_adapter_bases(const ms_counter *counter, const ms_count_read *read) {
    int is_paired = read->record.flag & MS_FLAG_PAIRED;
    /* Mates that run into the adapter lie on each other, even if their 5' ends were trimmed. */
    int64_t to_mate = (int64_t)read->record.mate_position - read->record.position;
    int is_searched = !is_paired || llabs(to_mate) <= MS_MOST_ALIGNED_ADAPTER;
    if (!is_searched && !read->tags.is_by_bsbolt && !ms_is_beyond_tlen(&read->record)) return 0;

    ms_record spelt = read->record;
    uint8_t sequence[LONGEST_SPELT / 2];
    if (!ms_spells_out_bases(&spelt) && spelt.length <= LONGEST_SPELT) {
        spell_out(counter, read, sequence);
        spelt.sequence = sequence;
    }
    int64_t bases = is_paired ? ms_adapter_bases(&spelt, &read->tags, read->runs_leftward) : 0;
    if (bases || !is_searched) return bases;
    bases = ms_search_adapter(&spelt, read->runs_leftward, MS_BASES_TO_CYTOSINE);
    return count_differences(counter, read, &spelt, bases) >= FEWEST_DIFFERENCES ? bases : 0;
}
