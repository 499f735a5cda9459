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

static void fill_with_ancestor(const ms_sim *sim, const ms_sim_segment *segment, int64_t start, int64_t count,
                               uint8_t *reference) {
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
}

/* The low half of a place's bits changes the reference, and the high half the sample. */
static uint8_t diverged_base(uint8_t base, uint64_t bits, double divergence) {
    return (uint32_t)bits >> 4 < (uint32_t)(divergence * 0x1p28) ? substituted(base, bits) : base;
}

static void fill_segment(const ms_sim *sim, const ms_sim_segment *segment, int64_t start, int64_t count,
                         const ms_sim_region *region) {
    int64_t offset = start - region->start, shift = ms_sim_subgenome_shift(sim, start);
    uint8_t *reference = region->reference + offset;
    uint8_t *sample[2] = {region->sample[0] + offset, region->sample[1] + offset};
    uint64_t stream = ms_sim_stream(sim, MS_SIM_CHANGES);
    double divergence = segment->divergence;
    fill_with_ancestor(sim, segment, start, count, reference);
    if (shift) { /* the second subgenome descends from the first */
        for (int64_t i = 0; i < count; i++)
            reference[i] = diverged_base(reference[i], ms_sim_at(stream, (uint64_t)(start - shift + i)), divergence);
        divergence = sim->subgenome_distance;
    }
    uint32_t homozygous = (uint32_t)(sim->mutation_rate * 0x1p28);
    uint32_t mutated = homozygous + (uint32_t)(sim->heterozygosity * 0x1p28);
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = ms_sim_at(stream, (uint64_t)(start + i));
        uint8_t base = diverged_base(reference[i], bits, divergence);
        reference[i] = sample[0][i] = sample[1][i] = base;
        if (bits >> 36 >= mutated) continue;
        sample[0][i] = sample[1][i] = substituted(base, bits >> 32);
        if (bits >> 36 >= homozygous) sample[bits >> 34 & 1][i] = base;
    }
    double own_rate = sim->reference_mutation_rate;
    for (int64_t i = 0; own_rate > 0 && i < count; i++)
        reference[i] = diverged_base(reference[i], ms_sim_at(~stream, (uint64_t)(start + i)), own_rate);
}

int ms_sim_region_make(const ms_sim *sim, int64_t start, int64_t end, ms_sim_region *region) {
    size_t size = (size_t)(end - start + 2 * MARGIN);
    float *level = malloc(size * (2 * sizeof(float) + 3));
    *region = (ms_sim_region){.start = start, .end = end, .level = {level}};
    if (!level) return MS_NO_MEMORY;
    memset(level, 0xBF, 2 * size * sizeof(float)); /* the bytes of a negative number */
    region->level[1] = level + size;
    region->reference = (uint8_t *)memset(level + 2 * size, MS_N, 3 * size) + MARGIN;
    region->sample[0] = region->reference + size;
    region->sample[1] = region->reference + 2 * size;
    int64_t place = ms_sim_max(start - MARGIN, 0),
            last = ms_sim_min(end + MARGIN, sim->contig_starts[sim->contig_count]);
    for (const ms_sim_segment *segment = ms_sim_segment_at(sim, place); place < last; segment++) {
        int64_t count = ms_sim_min(segment[1].start, last) - place;
        fill_segment(sim, segment, place, count, region);
        place += count;
    }
    return MS_OK;
}

void ms_sim_region_free(ms_sim_region *region) { free(region->level[0]); }

/* 0, or bits that give a site scores of its own in this sample or subgenome. */
static uint64_t redrawn_site(const ms_sim *sim, int64_t place) {
    uint64_t redrawn = 0;
    if (sim->epigenetic_difference > 0) {
        uint64_t bits = ms_sim_sample_bits(sim, MS_SIM_REDRAWN_SITES, (uint64_t)place);
        if (ms_sim_uniform(&bits) < sim->epigenetic_difference) redrawn ^= bits;
    }
    if (ms_sim_subgenome_shift(sim, place)) {
        uint64_t bits = ms_sim_bits(sim, MS_SIM_REDRAWN_SITES, ~(uint64_t)place);
        if (ms_sim_uniform(&bits) < sim->subgenome_difference) redrawn ^= bits;
    }
    return redrawn;
}

/* One score decides whether a site is methylated, and the other how much. */
static float draw_level(const ms_sim *sim, const ms_sim_segment *segment, const uint8_t *base, int64_t place) {
    int strand = *base == MS_C ? MS_PLUS : MS_MINUS;
    uint8_t context = ms_context_at(base, strand);
    int class = ms_context_class(context);
    if (class == MS_NO_CLASS) return 0;
    int64_t pair = place - (class == MS_CG && strand == MS_MINUS), shift = ms_sim_subgenome_shift(sim, place);
    uint64_t ancestor = ancestral_place(sim, segment, pair + (class == MS_CG && segment->reverse));
    /* Sites share a score by drawing it with the same index. */
    int64_t redrawn = (int64_t)segment->redrawn << 30;
    int64_t segment_index = segment->alike ? sim->segments[segment->first_copy].start : segment->start - shift;
    int64_t pair_index = ms_sim_max(segment->alike ? (int64_t)ancestor : pair - shift, 0) + redrawn;
    uint64_t own = redrawn_site(sim, pair);
    float scores[2] = {0, 0};
    ms_sim_add_smooth(sim, MS_SIM_NEIGHBOURHOOD_SCORES, pair_index, NEIGHBOURHOOD_BASES, sim->by_neighbourhood, scores);
    ms_sim_add_scores(sim, MS_SIM_SEGMENT_SCORES, (uint64_t)(segment_index + redrawn), sim->by_segment, scores);
    ms_sim_add_scores(sim, MS_SIM_ANCESTOR_SCORES, ancestor, sim->by_ancestor, scores);
    ms_sim_add_scores(sim, MS_SIM_PAIR_SCORES, (uint64_t)pair_index ^ own, sim->by_pair, scores);
    ms_sim_add_scores(sim, MS_SIM_STRAND_SCORES, (uint64_t)(place - shift + redrawn) ^ own, sim->by_strand, scores);
    const ms_sim_kind *kind = &sim->kinds[segment->state];
    if (scores[0] >= kind->threshold[class]) return 0;
    return 1 / (1 + expf(-(kind->logit[class] + sim->context_shift[context] + sim->spread * scores[1])));
}

float ms_sim_level(const ms_sim *sim, const ms_sim_segment *segment, const ms_sim_region *region, int allele,
                   int64_t place) {
    int64_t offset = place - region->start;
    if (region->level[allele][offset] >= 0) return region->level[allele][offset];
    float level = region->level[allele][offset] = draw_level(sim, segment, region->sample[allele] + offset, place);
    if (!memcmp(region->sample[0] + offset - MARGIN, region->sample[1] + offset - MARGIN, 2 * MARGIN + 1))
        region->level[!allele][offset] = level;
    return level;
}

uint8_t *ms_sim_put_contig(const ms_sim *sim, int32_t contig, uint8_t *out) {
    if (contig == sim->contig_count - 1) return ms_put_bytes(out, "absent", 6);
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
            cursor = ms_sim_put_contig(sim, contig, cursor);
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
