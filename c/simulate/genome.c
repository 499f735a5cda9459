/* The simulated reference, the sample's mutations and its methylation. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "context.h"
#include "digits.h"
#include "simulate/private.h"

/* A context needs two bases beyond a cytosine. A neighbourhood is about one nucleosome. */
enum { MARGIN = 2, NEIGHBOURHOOD_BASES = 150, FASTA_WIDTH = 60 };

int32_t ms_sim_contig_at(const ms_sim *sim, int64_t place) {
    int32_t low = 0, high = sim->contig_count;
    while (high - low > 1) {
        int32_t middle = low + (high - low) / 2;
        if (sim->contig_starts[middle] <= place) low = middle;
        else high = middle;
    }
    return low;
}

const ms_sim_segment *ms_sim_segment_at(const ms_sim *sim, int64_t place) {
    int32_t low = 0, high = sim->segment_count;
    while (high - low > 1) {
        int32_t middle = low + (high - low) / 2;
        if (sim->segments[middle].start <= place) low = middle;
        else high = middle;
    }
    return sim->segments + low;
}

/* Where a place lies in the family's ancestor, as a number that no other family has. */
static uint64_t ancestral_place(const ms_sim *sim, const ms_sim_segment *segment, int64_t place) {
    int64_t offset = segment->reverse ? segment[1].start - 1 - place : place - segment->start;
    return (uint64_t)(sim->segments[segment->first_copy].start + offset);
}

/* Half of all changes are the transition, and a quarter each transversion. */
static uint8_t substituted(uint8_t base, uint64_t bits) { return base ^ (bits & 1 ? 2 : bits & 2 ? 1 : 3); }

/* The low byte picks G or C against A or T, and the next bit which of the two. */
static uint8_t drawn_base(uint64_t bits, unsigned gc) {
    return (uint8_t)(((bits & 255) < gc) ^ (bits >> 8 & 1 ? 3 : 0));
}

static void fill_segment(const ms_sim *sim, const ms_sim_segment *segment, int64_t start, int64_t count,
                         uint8_t *reference, uint8_t *sample) {
    const ms_sim_kind *kind = &sim->kinds[segment->kind];
    unsigned gc = (unsigned)(kind->gc * 256), loss = (unsigned)(kind->cg_loss * 256);
    uint64_t stream = ms_sim_stream(sim, MS_SIM_ANCESTOR_BASES);
    uint64_t first = ancestral_place(sim, segment, segment->reverse ? start + count - 1 : start);
    uint8_t base = drawn_base(ms_sim_at(stream, first - 1), gc), flip = segment->reverse ? 3 : 0;
    int64_t step = segment->reverse ? -1 : 1, at = segment->reverse ? count : -1;
    for (int64_t i = -1, was_decayed = 0; i < count; i++, at += step) {
        uint64_t bits = ms_sim_at(stream, first + (uint64_t)(i + 1));
        uint8_t next = drawn_base(bits, gc);
        int decays = (base == MS_C) & (next == MS_G) & ((bits >> 16 & 255) < loss), on_top = bits >> 9 & 1;
        int transition = (decays & on_top) | was_decayed; /* a CG decays to TG, or to CA one base later */
        if (i >= 0) reference[at] = (uint8_t)(base ^ transition << 1 ^ flip);
        was_decayed = decays & !on_top;
        base = next;
    }
    uint32_t diverged = (uint32_t)(segment->divergence * 0x1p28), mutated = (uint32_t)(sim->mutation_rate * 0x1p28);
    stream = ms_sim_stream(sim, MS_SIM_CHANGES);
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = ms_sim_at(stream, (uint64_t)(start + i));
        if ((uint32_t)bits >> 4 < diverged) reference[i] = substituted(reference[i], bits);
        sample[i] = bits >> 36 < mutated ? substituted(reference[i], bits >> 32) : reference[i];
    }
}

int ms_sim_region_make(const ms_sim *sim, int64_t start, int64_t end, ms_sim_region *region) {
    size_t size = (size_t)(end - start + 2 * MARGIN);
    float *level = malloc(size * (sizeof(float) + 2));
    *region = (ms_sim_region){start, end, NULL, NULL, level};
    if (!level) return MS_NO_MEMORY;
    for (size_t i = 0; i < size; i++) level[i] = -1;
    uint8_t *bases = memset(level + size, MS_N, 2 * size);
    region->reference = bases + MARGIN;
    region->sample = bases + size + MARGIN;
    int64_t place = ms_sim_max(start - MARGIN, 0),
            last = ms_sim_min(end + MARGIN, sim->contig_starts[sim->contig_count]);
    for (const ms_sim_segment *segment = ms_sim_segment_at(sim, place); place < last; segment++) {
        int64_t count = ms_sim_min(segment[1].start, last) - place;
        fill_segment(sim, segment, place, count, region->reference + (place - start),
                     region->sample + (place - start));
        place += count;
    }
    return MS_OK;
}

void ms_sim_region_free(ms_sim_region *region) { free(region->level); }

/* One score decides whether a site is methylated, and the other how much. */
float ms_sim_level(const ms_sim *sim, const ms_sim_segment *segment, const ms_sim_region *region, int64_t place) {
    const uint8_t *base = region->sample + (place - region->start);
    int strand = *base == MS_C ? MS_PLUS : MS_MINUS;
    uint8_t context = ms_context_at(base, strand);
    int class = ms_context_class(context);
    if (class == MS_NO_CLASS) return 0;
    while (segment[1].start <= place) segment++;
    int64_t pair = place - (class == MS_CG && strand == MS_MINUS);
    float scores[2] = {0, 0};
    ms_sim_add_smooth(sim, MS_SIM_NEIGHBOURHOOD_SCORES, pair, NEIGHBOURHOOD_BASES, sim->by_neighbourhood, scores);
    ms_sim_add_scores(sim, MS_SIM_SEGMENT_SCORES, (uint64_t)segment->start, sim->by_segment, scores);
    uint64_t ancestor = ancestral_place(sim, segment, pair + (class == MS_CG && segment->reverse));
    ms_sim_add_scores(sim, MS_SIM_ANCESTOR_SCORES, ancestor, sim->by_ancestor, scores);
    ms_sim_add_scores(sim, MS_SIM_PAIR_SCORES, (uint64_t)pair, sim->by_pair, scores);
    ms_sim_add_scores(sim, MS_SIM_STRAND_SCORES, (uint64_t)place, sim->by_strand, scores);
    const ms_sim_kind *kind = &sim->kinds[segment->kind];
    if (scores[0] >= kind->threshold[class]) return 0;
    return 1 / (1 + expf(-(kind->logit[class] + sim->context_shift[context] + sim->spread * scores[1])));
}

uint8_t *ms_sim_put_contig(int32_t contig, uint8_t *out) {
    return ms_put_number(ms_put_bytes(out, "chr", 3), (uint64_t)contig + 1);
}

int64_t ms_sim_fasta(const ms_sim *sim, int64_t start, int64_t end, uint8_t *out, int64_t capacity) {
    ms_sim_region region;
    if (ms_sim_region_make(sim, start, end, &region)) return MS_NO_MEMORY;
    uint8_t *cursor = out;
    int64_t place = start;
    for (int32_t contig = ms_sim_contig_at(sim, start);
         place < end && out + capacity - cursor >= MS_SIM_NAME_BYTES + FASTA_WIDTH;) {
        int64_t offset = place - sim->contig_starts[contig], contig_end = sim->contig_starts[contig + 1];
        if (offset == 0) {
            *cursor++ = '>';
            cursor = ms_sim_put_contig(contig, cursor);
            *cursor++ = '\n';
        }
        int64_t line_end = ms_sim_min(place + FASTA_WIDTH - offset % FASTA_WIDTH, contig_end);
        for (int64_t stop = ms_sim_min(line_end, end); place < stop; place++)
            *cursor++ = (uint8_t)"ACGT"[region.reference[place - start]];
        if (place == line_end) *cursor++ = '\n';
        contig += place == contig_end;
    }
    ms_sim_region_free(&region);
    return place < end ? MS_BUFFER_FULL : cursor - out;
}
