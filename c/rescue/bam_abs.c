#include "rescue/bam_abs.h"

#include <math.h>

#include "context.h"
#include "rescue/tags.h"

static ms_abs_sums *sums_at(ms_abs_scorer *scorer, int64_t position, int strand) {
    return scorer->window[position & (MS_ABS_WINDOW - 1)][strand];
}

static void extend_window(ms_abs_scorer *scorer, int64_t start, int64_t end) {
    if (scorer->end < start) scorer->end = start;
    for (; scorer->end < end; scorer->end++) memset(sums_at(scorer, scorer->end, 0), 0, sizeof scorer->window[0]);
}

/* Add the bases from `start` on. What lies before it is behind every candidate to come. */
static int add_read(ms_abs_scorer *scorer, const ms_record *read, int64_t start) {
    int64_t span = ms_record_span(read), position = read->position, index = 0;
    if (span < 0 || !read->length) return MS_BAM_BAD_CIGAR;
    int64_t end = position + (span < MS_MAX_CANDIDATE_SPAN ? span : MS_MAX_CANDIDATE_SPAN);
    if (end <= start) return MS_OK;
    ms_marks marks;
    if (ms_read_marks(read, &marks) < 0) return MS_BAM_BAD_TAGS;
    int strand = marks.strand.strand == MS_NO_STRAND ? ms_strand_by_flags(read->flag) : marks.strand.strand;
    extend_window(scorer, start, end);
    for (int i = 0; i < read->cigar_count; i++) {
        uint32_t entry = ms_load32(read->cigar + 4 * i), length = entry >> 4;
        int takes_read = ms_cigar_takes_read(entry & 15), takes_reference = ms_cigar_takes_reference(entry & 15);
        if (takes_read && takes_reference) {
            for (int64_t k = position < start ? start - position : 0; k < length && position + k < end; k++) {
                uint8_t base = ms_nibble_base(ms_record_nibble(read, index + k));
                if (base == MS_N) continue;
                ms_abs_sums *sums = sums_at(scorer, position + k, strand) + base;
                sums->reads++;
                sums->trust += scorer->trust[ms_call_quality(read, index + k)];
            }
        }
        if (takes_read) index += length;
        if (takes_reference) position += length;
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
        if (product < 1e-200) {
            score += log(product);
            product = 1;
        }
    }
    return score + log(product);
}

int ms_abs_score(ms_abs_scorer *scorer, ms_buffer *reads, ms_buffer *candidates, const uint8_t *reference,
                 const ms_extent *stretch, ms_buffer *scores) {
    if (scorer->contig != stretch->contig) scorer->end = 0;
    scorer->contig = stretch->contig;
    while (ms_room(candidates)) {
        const ms_candidate *next = (const ms_candidate *)ms_cursor(candidates);
        int64_t start = next->position, second = start + next->first_length + next->gap;
        int64_t end = second + next->second_length;
        if (start < stretch->start || end > stretch->end) return MS_BAD_ARGUMENT;
        while (reads) {
            if (!ms_room(reads)) return MS_OK;
            ms_record read;
            int status = ms_next_record(reads, &read);
            if (status < 0) return status;
            if (read.contig > next->contig || (read.contig == next->contig && read.position >= end)) break;
            if (read.contig == next->contig && (status = add_read(scorer, &read, start)) < 0) return status;
            reads->used = read.end - reads->data;
        }
        extend_window(scorer, start, end);
        const uint8_t *calls = (const uint8_t *)(next + 1);
        int covered = next->places == 1; /* as when a mate has settled it */
        double sum = score_run(scorer, next->strand, start, calls, next->first_length,
                               reference + (start - stretch->start), &covered) +
                     score_run(scorer, next->strand, second, calls + next->first_length, next->second_length,
                               reference + (second - stretch->start), &covered);
        float score = covered ? (float)sum : -INFINITY;
        if (ms_append(scores, (const uint8_t *)&score, (const uint8_t *)(&score + 1)) < 0) return MS_BUFFER_FULL;
        candidates->used += next->size;
    }
    return MS_OK;
}
