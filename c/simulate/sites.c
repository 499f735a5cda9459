/* True levels, and counts drawn from them without making reads. */
#include <math.h>
#include <stdlib.h>

#include "context.h"
#include "simulate/private.h"

/* The chance that nothing tells a repeat's fragment from another copy. Conversion hides a quarter of the changes. */
static double ambiguity(const ms_sim *sim, const ms_sim_segment *segment) {
    double told_from_all = 1;
    for (int32_t copy = segment->first_copy; copy >= 0; copy = sim->segments[copy].next_copy) {
        double distance = segment->divergence + sim->segments[copy].divergence;
        if (sim->segments + copy != segment) told_from_all *= 1 - exp(-0.75 * distance * sim->read_length * sim->mates);
    }
    return 1 - told_from_all;
}

/* Add to steps[2 * offset + strand] the change in depth at each place. */
static void add_depth_steps(const ms_sim *sim, int64_t start, int64_t end, int32_t *steps) {
    const ms_sim_segment *repeat = NULL;
    double lost = 0;
    ms_sim_fragment fragment;
    ms_sim_walk walk = ms_sim_walk_over(sim, ms_sim_max(start - ms_sim_longest_fragment(sim), 0), end);
    while (ms_sim_walk_next(sim, &walk, &fragment)) {
        if (ms_sim_inside_repeat(&fragment)) {
            if (repeat != fragment.segment) lost = ambiguity(sim, repeat = fragment.segment);
            if (ms_sim_uniform(&fragment.random) < lost) continue;
        }
        int64_t left_end = fragment.start + sim->read_length, right_end = fragment.start + fragment.length;
        int64_t edges[4] = {fragment.start, left_end, ms_sim_max(left_end, right_end - sim->read_length), right_end};
        for (int i = 0; i < 2 * sim->mates; i++)
            steps[2 * (ms_sim_min(ms_sim_max(edges[i], start), end) - start) + fragment.bottom] += i & 1 ? -1 : 1;
    }
}

static uint32_t binomial(uint64_t random, uint32_t trials, double chance) {
    uint32_t successes = 0;
    uint64_t limit = (uint64_t)(chance * 0x1p32);
    while (trials--) successes += ms_sim_next(&random) >> 32 < limit;
    return successes;
}

int64_t ms_sim_sites(const ms_sim *sim, int64_t start, int64_t end, int counted, ms_sites *sites, float *level) {
    if (sites->count < end - start) return MS_BUFFER_FULL;
    ms_sim_region region;
    int32_t *steps = calloc((size_t)(end - start + 1), 2 * sizeof *steps), depth[2] = {0, 0};
    int64_t count = ms_sim_region_make(sim, start, end, &region) || !steps ? MS_NO_MEMORY : 0;
    if (counted && count == 0) add_depth_steps(sim, start, end, steps);
    const ms_sim_segment *segment = ms_sim_segment_at(sim, start);
    int32_t contig = ms_sim_contig_at(sim, start);
    for (int64_t place = start; place < end && count >= 0; place++) {
        int64_t offset = place - start;
        depth[0] += steps[2 * offset], depth[1] += steps[2 * offset + 1];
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
        /* A mutation to T reads as unmethylated, and one to A or G gives no call. */
        int change = region.sample[offset] ^ *base;
        level[count] = change ? 0 : ms_sim_level(sim, segment, &region, place);
        sites->contig[count] = contig;
        sites->position[count] = position + 1;
        sites->strand[count] = (uint8_t)strand;
        sites->context[count] = context;
        sites->total[count] = change & 1 ? 0 : (uint32_t)depth[strand];
        double read_as_c = level[count] * (1 - sim->over_conversion) + (1.0 - level[count]) * sim->non_conversion;
        uint64_t random = ms_sim_bits(sim, MS_SIM_COUNTS, (uint64_t)place);
        sites->methylated[count] = change ? 0 : binomial(random, sites->total[count], read_as_c);
        count++;
    }
    ms_sim_region_free(&region);
    free(steps);
    return count;
}
