/* Find the repeats of a block from where its multireads lie. */
#include "impute/multireads_repeats.h"

#include <math.h>
#include <stdbool.h>

#include "impute/multireads_arrays.h"

#define LONGEST_BREAK 3 /* windows in a row whose sites have no multireads; after more, a new repeat starts */
#define REACH 100       /* bases, about a read: a unique read may lie that far inside a repeat */

typedef struct {
    ms_sites sites;
    int64_t bin_size;
    double longest_gap;
} block;

static inline uint64_t place_of(const block *b, int64_t row) {
    return (uint64_t)b->sites.position[row] * (uint64_t)b->bin_size / MS_WINDOW_BASES;
}

static inline bool share_window(const block *b, int64_t row, int64_t other) {
    return place_of(b, row) == place_of(b, other) && b->sites.contig[row] == b->sites.contig[other];
}

/* The number of rows if there is none. */
static int64_t next_with_multireads(const ms_sites *sites, int64_t row) {
    const uint32_t *total = sites->multi_total;
    while (row + 4 <= sites->count && !(total[row] | total[row + 1] | total[row + 2] | total[row + 3])) row += 4;
    while (row < sites->count && !total[row]) row++;
    return row;
}

/* The window that holds a row, without any break. It starts no earlier than `least`. */
static ms_repeat_window window_at(const block *b, int64_t row, int64_t least) {
    const ms_sites *sites = &b->sites;
    int64_t start = row, end;
    while (start > least && share_window(b, start - 1, row)) start--;
    uint64_t multi = 0, unique = 0;
    double from_here = 0;
    for (end = start; end < sites->count && share_window(b, end, row); end++) {
        multi += sites->multi_total[end];
        unique += sites->total[end];
        from_here += (double)sites->multi_total[end] * sites->multi_chance[end];
    }
    return (ms_repeat_window){start, end, INFINITY, INFINITY, (double)multi, (double)unique, from_here};
}

static double step_between(const block *b, const ms_repeat_window *before, const ms_repeat_window *window) {
    if (b->sites.contig[before->start] != b->sites.contig[window->start]) return INFINITY;
    double step = (double)(place_of(b, window->start) - place_of(b, before->start));
    bool may_be_chance = step * MS_WINDOW_BASES <= b->longest_gap;
    int64_t passed = 0;
    for (int64_t row = before->end; row < window->start; row++) {
        passed += !share_window(b, row - 1, row);
        may_be_chance &= !b->sites.total[row];
        if (passed > LONGEST_BREAK && !may_be_chance) return INFINITY;
    }
    return step;
}

static void set_steps(const block *b, ms_repeat_window *windows, int64_t count) {
    for (int64_t w = 0; w < count; w++) windows[w].step = w ? step_between(b, &windows[w - 1], &windows[w]) : INFINITY;
}

static inline bool ends_repeat(const ms_repeat_window *windows, int64_t w, int64_t count) {
    return w + 1 == count || isinf(windows[w + 1].step);
}

/* The unique reads of a repeat's outer bins are mostly its flanks'. Returns how many windows are left. */
static int64_t drop_outer_bins(ms_repeat_window *windows, int64_t count) {
    int64_t kept = 0;
    for (int64_t w = 0; w < count; w++) {
        bool is_outer = isinf(windows[w].step) || ends_repeat(windows, w, count);
        if (!is_outer || !windows[w].unique) windows[kept++] = windows[w];
    }
    return kept;
}

/* In bases. A row beyond the block or the contig is as far as can be. */
static inline uint64_t distance(const ms_sites *sites, int64_t from, int64_t row) {
    if (row < 0 || row >= sites->count || sites->contig[row] != sites->contig[from]) return UINT64_MAX;
    uint64_t ahead = (uint64_t)sites->position[row] - (uint64_t)sites->position[from];
    return row > from ? ahead : -ahead;
}

/* The outer row of a repeat, moved out by REACH but less than halfway to the next read. */
static int64_t widened(const ms_sites *sites, int64_t outer, int direction) {
    uint64_t reach = REACH, gap;
    for (int64_t row = outer + direction; (gap = distance(sites, outer, row)) <= 2 * REACH; row += direction)
        if (sites->total[row] || sites->multi_total[row]) {
            reach = gap ? (gap - 1) / 2 : 0;
            break;
        }
    int64_t row = outer;
    while (distance(sites, outer, row + direction) <= reach) row += direction;
    return row;
}

/* Make the windows of one repeat meet, and set its two ends. */
static void close_up(const block *b, ms_repeat_window *windows, int64_t count) {
    int64_t first = next_with_multireads(&b->sites, windows[0].start), last = windows[count - 1].end - 1;
    while (!b->sites.multi_total[last]) last--;
    for (int64_t w = 1; w < count; w++) windows[w - 1].end = windows[w].start;
    windows[0].start = b->bin_size > 1 ? first : widened(&b->sites, first, -1);
    windows[count - 1].end = (b->bin_size > 1 ? last : widened(&b->sites, last, 1)) + 1;
}

int64_t ms_find_repeats(const ms_sites *sites, int64_t bin_size, double longest_gap, ms_repeat_window *windows,
                        int64_t capacity) {
    if (!sites->multi_total || bin_size < 1) return MS_BAD_ARGUMENT;
    const block b = {*sites, bin_size, longest_gap};
    int64_t count = 0;
    for (int64_t end = 0, row; (row = next_with_multireads(sites, end)) < sites->count; end = windows[count++].end) {
        if (count >= capacity) return MS_BAD_ARGUMENT;
        windows[count] = window_at(&b, row, end);
    }
    set_steps(&b, windows, count);
    if (bin_size > 1) {
        count = drop_outer_bins(windows, count);
        set_steps(&b, windows, count);
    }
    for (int64_t first = 0, w = 0; w < count; w++) {
        if (!ends_repeat(windows, w, count)) continue;
        close_up(&b, windows + first, w + 1 - first);
        /* Bins all look alike. */
        int status = bin_size > 1 ? MS_OK : ms_find_units(sites, windows + first, w + 1 - first);
        if (status < 0) return status;
        first = w + 1;
    }
    return count;
}
