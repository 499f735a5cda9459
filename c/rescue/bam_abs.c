#include "rescue/bam_abs.h"

#include <math.h>

#include "context.h"
#include "rescue/items.h"

static ms_abs_sums *sums_at(ms_abs_scorer *scorer, int64_t position, int strand) {
    return scorer->window[position & (MS_ABS_WINDOW - 1)][strand];
}

static void extend_window(ms_abs_scorer *scorer, int64_t start, int64_t end) {
    if (scorer->end < start) scorer->end = start;
    for (; scorer->end < end; scorer->end++) memset(sums_at(scorer, scorer->end, 0), 0, sizeof scorer->window[0]);
}

/* Add the bases from `start` on. What lies before it is behind every candidate to come.
 * The published method knows only single reads, so overlapping mates both count. */
static int add_read(ms_abs_scorer *scorer, const ms_record *read, int64_t start) {
    int64_t span = ms_record_span(read), position = read->position;
    if (span < 0 || !read->length) return MS_BAM_BAD_CIGAR;
    int64_t end = position + ms_min64(span, MS_MAX_CANDIDATE_SPAN);
    if (end <= start) return MS_OK;
    int strand = ms_evidence_strand(read);
    extend_window(scorer, start, end);
    for (ms_aligned_block block = ms_start_blocks(read->cigar, read->cigar_count, position); ms_next_block(&block);) {
        int64_t stop = ms_min64(block.length, end - block.position);
        for (int64_t k = ms_max64(start - block.position, 0); k < stop; k++) {
            uint8_t base = ms_nibble_base(ms_record_nibble(read, block.index + k));
            if (base == MS_N) continue;
            ms_abs_sums *sums = sums_at(scorer, block.position + k, strand) + base;
            sums->reads++;
            sums->trust += scorer->trust[ms_call_quality(read, block.index + k)];
        }
    }
    return MS_OK;
}

/* The mean, over the unique reads, of the chance that the two reads truly agree. */
static double agreement(const ms_abs_sums *sums, int base, double trust, double reads) {
    double other_trust = sums[0].trust + sums[1].trust + sums[2].trust + sums[3].trust - sums[base].trust;
    return (trust * (sums[base].trust - other_trust) + reads - sums[base].reads) / reads;
}

static double score_run(ms_abs_scorer *scorer, int strand, int64_t position, const uint8_t *calls, int length,
                        const uint8_t *reference, int *covered) {
    double score = 0, product = 1;
    for (int i = 0; i < length; i++) {
        const ms_abs_sums *sums = sums_at(scorer, position + i, strand);
        double reads = sums[0].reads + sums[1].reads + sums[2].reads + sums[3].reads;
        if (!calls[i] || reads == 0) continue;
        *covered = 1;
        uint8_t base = calls[i] & 3;
        double prior;
        if (strand == MS_PLUS) {
            prior = scorer->priors[i + 1 < length && (calls[i + 1] & 3) == MS_G][reference[i]][base];
        } else {
            int before_g = i > 0 && (calls[i - 1] & 3) == MS_C;
            prior = scorer->priors[before_g][ms_complement(reference[i])][ms_complement(base)];
        }
        double agreed = agreement(sums, base, scorer->trust[calls[i] >> 2], reads);
        product *= prior * agreed / (prior * agreed + (1 - prior) * (1 - agreed));
        if (product < 1e-200) { /* well before a double underflows */
            score += log(product);
            product = 1;
        }
    }
    return score + log(product);
}

int ms_abs_score(ms_abs_scorer *scorer, ms_buffer *reads, ms_buffer *candidates, const uint8_t *reference,
                 const ms_extent *extent, ms_buffer *scores) {
    if (scorer->contig != extent->contig) scorer->end = 0;
    scorer->contig = extent->contig;
    while (ms_remaining(candidates)) {
        const ms_candidate *next = (const ms_candidate *)ms_cursor(candidates);
        int64_t start = next->position, second = start + next->first_length + next->gap;
        int64_t end = second + next->second_length;
        if (start < extent->start || end > extent->end) return MS_BAD_ARGUMENT;
        while (reads) {
            if (!ms_remaining(reads)) return MS_OK;
            ms_record read;
            int status = ms_next_record(reads, &read);
            if (status < 0) return status;
            if (read.contig > next->contig || (read.contig == next->contig && read.position >= end)) break;
            if (read.contig == next->contig && (status = add_read(scorer, &read, start)) < 0) return status;
            reads->used = read.end - reads->data;
        }
        extend_window(scorer, start, end);
        const uint8_t *calls = (const uint8_t *)(next + 1);
        int covered = next->places == 1; /* as when a mate has fixed its place */
        double sum = score_run(scorer, next->strand, start, calls, next->first_length,
                               reference + (start - extent->start), &covered) +
                     score_run(scorer, next->strand, second, calls + next->first_length, next->second_length,
                               reference + (second - extent->start), &covered);
        float score = covered ? (float)sum : -INFINITY;
        if (ms_append(scores, (const uint8_t *)&score, (const uint8_t *)(&score + 1)) < 0) return MS_BUFFER_FULL;
        candidates->used += next->size;
    }
    return MS_OK;
}
