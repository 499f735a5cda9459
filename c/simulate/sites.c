/* True levels, and counts of the molecules without making reads. */
#include <math.h>
#include <stdlib.h>

#include "context.h"
#include "simulate/private.h"

/* The chance that nothing tells a fragment from a place at this distance. Conversion hides a quarter of the changes. */
static double chance_of_tie(const ms_sim *sim, double distance) {
    return exp(-0.75 * distance * sim->read_length * sim->mates);
}

/* The same for all other copies of a repeat in the reference. */
static double ambiguity(const ms_sim *sim, const ms_sim_segment *segment) {
    double told_from_all = 1;
    int64_t shift = ms_sim_subgenome_shift(sim, segment->start);
    for (int32_t index = segment->first_copy; index >= 0; index = sim->segments[index].next_copy) {
        const ms_sim_segment *copy = sim->segments + index;
        if (copy == segment || ms_sim_is_absent(sim, copy->start)) continue;
        int64_t copy_shift = ms_sim_subgenome_shift(sim, copy->start);
        double distance = shift || copy_shift ? sim->subgenome_distance * (shift && copy_shift ? 2 : 1) : 0;
        if (copy->start - copy_shift != segment->start - shift) distance += segment->divergence + copy->divergence;
        told_from_all *= 1 - chance_of_tie(sim, distance);
    }
    return 1 - told_from_all;
}

/* What the unique fragments leave at one place. */
typedef struct {
    int32_t depth_step[2][2]; /* by strand and allele */
    uint32_t unconverted[2];  /* by strand */
} tally;

static void add_fragment(const ms_sim *sim, const ms_sim_region *region, const ms_sim_fragment *fragment, int64_t start,
                         int64_t end, tally *tallies) {
    int64_t left_end = fragment->start + sim->read_length, right_end = fragment->start + fragment->length;
    int64_t right_start = ms_sim_max(left_end, right_end - sim->read_length);
    int64_t edges[4] = {fragment->start, left_end, right_start, right_end};
    for (int i = 0; i < 2 * sim->mates; i++) {
        tally *at_edge = &tallies[ms_sim_min(ms_sim_max(edges[i], start), end) - start];
        at_edge->depth_step[fragment->bottom][fragment->allele] += i & 1 ? -1 : 1;
    }
    ms_sim_molecule molecule;
    ms_sim_treat(sim, region, fragment, &molecule);
    for (int i = 0; i < molecule.count; i++) {
        int64_t place = fragment->start + molecule.offset[i];
        if (place < start || place >= end || (place >= left_end && place < right_start)) continue;
        tallies[place - start].unconverted[fragment->bottom] += !molecule.converted[i];
    }
}

static void add_unique_fragments(const ms_sim *sim, const ms_sim_region *region, int64_t start, int64_t end,
                                 tally *tallies) {
    const ms_sim_segment *repeat = NULL;
    double lost_in_repeat = 0, lost_elsewhere = sim->subgenome_bases ? chance_of_tie(sim, sim->subgenome_distance) : 0;
    ms_sim_fragment fragment;
    for (ms_sim_walk walk = ms_sim_walk_over(sim, region->start, end); ms_sim_walk_next(sim, &walk, &fragment);) {
        if (fragment.start + fragment.length <= start) continue;
        int inside = ms_sim_inside_repeat(&fragment);
        if (inside && repeat != fragment.segment) lost_in_repeat = ambiguity(sim, repeat = fragment.segment);
        uint64_t random = ~fragment.molecule;
        if (ms_sim_uniform(&random) >= (inside ? lost_in_repeat : lost_elsewhere))
            add_fragment(sim, region, &fragment, start, end, tallies);
    }
}

int64_t ms_sim_sites(const ms_sim *sim, int64_t start, int64_t end, int counted, ms_sites *sites, float *level) {
    if (sites->count < end - start) return MS_BUFFER_FULL;
    ms_sim_region region;
    tally *tallies = calloc((size_t)(end - start + 1), sizeof *tallies);
    int32_t depth[2][2] = {{0}};
    int64_t reach = counted ? ms_sim_longest_fragment(sim) : 0;
    int status = ms_sim_region_make(sim, ms_sim_max(start - reach, 0), end + reach, &region);
    int64_t count = status || !tallies ? MS_NO_MEMORY : 0;
    if (counted && count == 0) add_unique_fragments(sim, &region, start, end, tallies);
    const ms_sim_segment *segment = ms_sim_segment_at(sim, start);
    int32_t contig = ms_sim_contig_at(sim, start);
    for (int64_t place = start; place < end && count >= 0; place++) {
        int64_t offset = place - region.start;
        const tally *here = &tallies[place - start];
        for (int strand = 0; strand < 2; strand++)
            for (int allele = 0; allele < 2; allele++) depth[strand][allele] += here->depth_step[strand][allele];
        const uint8_t *base = region.reference + offset;
        if (*base != MS_C && *base != MS_G) continue;
        while (sim->contig_starts[contig + 1] <= place) contig++;
        while (segment[1].start <= place) segment++;
        int strand = *base == MS_C ? MS_PLUS : MS_MINUS;
        int64_t position = place - sim->contig_starts[contig];
        int64_t beyond = strand == MS_PLUS ? sim->contig_starts[contig + 1] - 1 - place : position;
        uint8_t context = ms_context_at(base, strand);
        if (beyond < 2) context = ms_context(beyond ? context / MS_BASE_CODES : MS_N, MS_N);
        if (ms_context_class(context) == MS_NO_CLASS) continue;
        sites->contig[count] = contig;
        sites->position[count] = position + 1;
        sites->strand[count] = (uint8_t)strand;
        sites->context[count] = context;
        sites->methylated[count] = here->unconverted[strand];
        sites->total[count] = 0;
        level[count] = 0;
        for (int allele = 0; allele < 2; allele++) {
            /* A mutation to T reads as unmethylated, and one to A or G gives no call. */
            int change = region.sample[allele][offset] ^ *base;
            if (!(change & 1)) sites->total[count] += (uint32_t)depth[strand][allele];
            float share = (float)(1 - ms_sim_unmethylated_share(sim, segment, allele)) / 2;
            if (!change) level[count] += share * ms_sim_level(sim, segment, &region, allele, place);
        }
        count++;
    }
    ms_sim_region_free(&region);
    free(tallies);
    return count;
}
