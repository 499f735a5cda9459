#include "impute/methimpute.h"

#include "hmm/hmm.h"

static inline int group_at(const ms_sites *sites, int64_t row, const uint8_t *group_of) {
    return sites->context[row] < MS_CONTEXT_CODES ? group_of[sites->context[row]] : MS_METHIMPUTE_MAX_GROUPS;
}

/* The bases between two sites, which is 0 too for bins that share a position. */
static inline uint64_t distance_between(int64_t first, int64_t second) {
    uint64_t gap = (uint64_t)second - (uint64_t)first;
    return gap - (gap > 0);
}

int ms_methimpute_keys(const ms_sites *given, const uint8_t *group_of, int groups, const uint64_t *farthest,
                       const ms_methimpute_neighbour *before, uint64_t *row_keys, uint64_t *entry_keys) {
    const ms_sites sites = *given;
    ms_methimpute_neighbour last = *before;
    if (groups > MS_METHIMPUTE_MAX_GROUPS || last.group < 0 || last.group >= groups) return MS_METHIMPUTE_NO_GROUP;
    for (int64_t row = 0; row < sites.count; row++) {
        int group = group_at(&sites, row, group_of);
        if (group >= groups) return MS_METHIMPUTE_NO_GROUP;
        uint64_t methylated = sites.methylated[row], total = sites.total[row];
        if (methylated > total) return MS_BAD_ARGUMENT;
        if (total > MS_METHIMPUTE_MAX_READS) {
            methylated = (methylated * MS_METHIMPUTE_MAX_READS + total / 2) / total;
            total = MS_METHIMPUTE_MAX_READS;
        }
        int64_t contig = sites.contig[row], position = sites.position[row];
        uint64_t distance = distance_between(last.position, position);
        uint64_t pair = (uint64_t)(groups * last.group + group);
        uint64_t entry = pair << MS_METHIMPUTE_PAIR_SHIFT | (distance < farthest[pair] ? distance : farthest[pair]);
        row_keys[row] = (uint64_t)group << 32 | methylated << 16 | total;
        entry_keys[row] = contig == last.contig ? entry : UINT64_MAX;
        last.contig = contig, last.position = position, last.group = group;
    }
    return MS_OK;
}

int ms_methimpute_correlate(const ms_sites *given, const uint8_t *group_of, int separate, ms_methimpute_neighbour *last,
                            double *sums) {
    const ms_sites sites = *given;
    for (int64_t row = 0; row < sites.count; row++) {
        int group = group_at(&sites, row, group_of);
        if (group >= MS_METHIMPUTE_MAX_GROUPS) return MS_METHIMPUTE_NO_GROUP;
        ms_methimpute_neighbour *neighbour = &last[separate ? group : 0];
        uint64_t distance = distance_between(neighbour->position, sites.position[row]);
        double x = neighbour->level, y = sites.total[row] ? (double)sites.methylated[row] / sites.total[row] : -1;
        if (neighbour->contig == sites.contig[row] && distance < MS_METHIMPUTE_DISTANCES && x >= 0 && y >= 0) {
            int pair = MS_METHIMPUTE_MAX_GROUPS * neighbour->group + group;
            double *sum = sums + 6 * (pair * MS_METHIMPUTE_DISTANCES + (int)distance);
            sum[0] += 1, sum[1] += x, sum[2] += y, sum[3] += x * x, sum[4] += y * y, sum[5] += x * y;
        }
        *neighbour = (ms_methimpute_neighbour){sites.contig[row], sites.position[row], group, y};
    }
    return MS_OK;
}

int ms_methimpute_calls(const float *posterior, const uint32_t *row, const float *rates, int64_t row_count, int states,
                        ms_sites *given) {
    const ms_sites sites = *given;
    if (!sites.level || states < 2 || states > 3) return MS_BAD_ARGUMENT;
    for (int64_t site = 0; site < sites.count; site++, posterior += MS_HMM_MAX_STATES) {
        if (row[site] >= row_count) return MS_BAD_ARGUMENT;
        const float *rate = rates + (int64_t)row[site] * states;
        float low = posterior[0], middle = states == 3 ? posterior[1] : 0, high = posterior[states - 1];
        float level = low * rate[0] + middle * rate[1] + high * rate[states - 1];
        float lower = middle > low ? middle : low;
        sites.posterior_unmeth[site] = low;
        sites.posterior_meth[site] = high;
        sites.posterior_max[site] = high > lower ? high : lower;
        sites.level[site] = level;
        sites.status[site] = (uint8_t)(high > lower ? MS_METHYLATED : middle > low ? MS_INTERMEDIATE : MS_UNMETHYLATED);
    }
    return MS_OK;
}
