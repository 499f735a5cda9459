#include "impute/gaps.h"

#include "impute/regional.h"
#include "status.h"

enum { LEAP = 32 }; /* in rows */

/* Whether the row belongs to the same run as the one before it. */
static inline int continues(const ms_sites *sites, int64_t row) {
    if (row <= 0 || row >= sites->count) return 0;
    return !sites->total[row] && !sites->total[row - 1] && sites->contig[row] == sites->contig[row - 1];
}

/* Whether the row a leap ahead has reads, and is too near for a long run to lie between. */
static inline int can_leap(const ms_sites *sites, int64_t row, int64_t longest) {
    int64_t ahead = row + LEAP;
    if (ahead >= sites->count || !sites->total[ahead] || sites->contig[ahead] != sites->contig[row]) return 0;
    return sites->position[ahead] - sites->position[row] <= longest;
}

static int64_t span(const ms_sites *sites, int64_t first, int64_t end, int64_t longest_step) {
    int64_t bases = 0;
    for (int64_t row = first + 1; row < end; row++) {
        int64_t step = sites->position[row] - sites->position[row - 1];
        bases += step < longest_step ? step : longest_step;
    }
    return bases;
}

static uint32_t edge_depth(const ms_sites *sites, int64_t edge, int direction) {
    uint32_t depth = 0;
    for (int64_t taken = 0, row = edge; taken < MS_EDGE_ROWS && row >= 0 && row < sites->count; taken++) {
        int64_t distance = sites->position[row] - sites->position[edge];
        int is_near = distance <= MS_EDGE_BASES && -distance <= MS_EDGE_BASES;
        if (is_near && sites->total[row] > depth) depth = sites->total[row];
        row += direction;
    }
    return depth < MS_DEEP_EDGE ? depth : MS_DEEP_EDGE;
}

int ms_edge_depths(const ms_sites *sites, const int64_t *rows, int64_t count, int64_t *depths) {
    for (int64_t at = 0; at < count; at++) {
        if (rows[at] < 0 || rows[at] >= sites->count) return MS_BAD_ARGUMENT;
        depths[at] = edge_depth(sites, rows[at], 1);
    }
    return MS_OK;
}

static int has_edge(const ms_sites *sites, int64_t end, int direction) {
    int64_t edge = end + direction;
    return edge >= 0 && edge < sites->count && sites->contig[edge] == sites->contig[end];
}

/* Even odds where the block or the contig ends with the gap. */
static double odds_beyond(const ms_sites *sites, int64_t end, int direction, const double *abrupt_odds) {
    return has_edge(sites, end, direction) ? abrupt_odds[edge_depth(sites, end + direction, direction)] : 1;
}

int64_t ms_long_gaps(const ms_sites *sites, int64_t longest, int64_t longest_step, const double *abrupt_odds,
                     ms_gap *gaps, int64_t room) {
    if (longest < 0 || longest_step < 1) return MS_BAD_ARGUMENT;
    int64_t count = 0;
    for (int64_t row = 0; row < sites->count; row++) {
        while (can_leap(sites, row, longest)) row += LEAP;
        if (sites->total[row]) continue;
        int64_t first = row;
        while (continues(sites, row + 1)) row++;
        if (span(sites, first, row + 1, longest_step) <= longest) continue;
        if (count == room) return MS_BAD_ARGUMENT;
        double odds = odds_beyond(sites, first, -1, abrupt_odds) * odds_beyond(sites, row, 1, abrupt_odds);
        int is_contig = !has_edge(sites, first, -1) && !has_edge(sites, row, 1);
        gaps[count++] = (ms_gap){first, row + 1, odds < 1 ? odds : 1, is_contig};
    }
    return count;
}

static int lie_within(const ms_gap *gaps, int64_t gap_count, int64_t site_count) {
    for (int64_t at = 0; at < gap_count; at++) {
        if (gaps[at].first < 0 || gaps[at].end > site_count) return 0;
    }
    return 1;
}

int ms_favour_in_gaps(const ms_gap *gaps, int64_t gap_count, float *posterior, int64_t site_count, int type,
                      double chance) {
    if (!lie_within(gaps, gap_count, site_count) || type < 0 || type >= MS_REGIONAL_TYPES) return MS_BAD_ARGUMENT;
    for (int64_t at = 0; at < gap_count; at++) {
        double moved = chance * gaps[at].unseen;
        for (int64_t site = gaps[at].first; site < gaps[at].end; site++) {
            float *chances = posterior + site * MS_REGIONAL_TYPES;
            for (int each = 0; each < MS_REGIONAL_TYPES; each++) chances[each] = (float)(chances[each] * (1 - moved));
            chances[type] = (float)(chances[type] + moved);
        }
    }
    return MS_OK;
}

int ms_doubt_in_gaps(const ms_gap *gaps, int64_t gap_count, const ms_sites *sites, double chance, double either_way) {
    if (!lie_within(gaps, gap_count, sites->count) || !sites->level) return MS_BAD_ARGUMENT;
    for (int64_t at = 0; at < gap_count; at++) {
        double doubt = gaps[at].is_contig ? either_way : chance;
        float surest = (float)(1 - doubt);
        for (int64_t site = gaps[at].first; site < gaps[at].end; site++) {
            float *meth = sites->posterior_meth + site, *unmeth = sites->posterior_unmeth + site;
            if (*meth > surest) {
                *meth = sites->posterior_max[site] = surest;
                *unmeth = (float)doubt;
            } else if (gaps[at].is_contig && *unmeth > surest) {
                *unmeth = sites->posterior_max[site] = surest;
                *meth = (float)doubt;
            }
        }
    }
    return MS_OK;
}
