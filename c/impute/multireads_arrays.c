/* Find tandem arrays in a table: their cytosines come again in the same pattern, one unit further on. */
#include "impute/multireads_arrays.h"

#include <stdlib.h>

#define PATTERN_SITES 8 /* about 26 bits, so a pattern seldom comes twice in a repeat by chance */
#define SCRAMBLE 0x9E3779B97F4A7C15u
#define KEPT_BELOW (UINT64_MAX / 3) /* the same third of the patterns in every unit is enough */
#define SHORTEST_UNIT 64            /* bases; nearer matches are runs of a few bases inside a copy */

/* A row whose pattern is kept. Both count from the start of the repeat. */
typedef struct {
    uint32_t row, window;
} mark;

/* A hash of the strands and spacing from each of `count` rows on. It uses PATTERN_SITES - 1 more of `patterns`. */
static void hash_patterns(const int64_t *position, const uint8_t *strand, int64_t count, uint64_t *patterns) {
    count += PATTERN_SITES - 1;
    for (int64_t row = 0; row < count; row++)
        patterns[row] = (2 * ((uint64_t)position[row + 1] - (uint64_t)position[row]) + strand[row]) * SCRAMBLE;
    for (int width = 1; width < PATTERN_SITES; width *= 2) {
        count -= width;
        for (int64_t row = 0; row < count; row++)
            patterns[row] = (patterns[row] ^ patterns[row] >> 29) * SCRAMBLE + patterns[row + width];
    }
}

static inline void lower_unit(ms_repeat_window *window, double length) {
    window->unit_length = length < window->unit_length ? length : window->unit_length;
}

/* Match each mark with the last before it that has the same pattern. */
static int match_marks(const mark *marks, uint32_t count, const uint64_t *patterns, const int64_t *position,
                       ms_repeat_window *windows) {
    size_t size = 4;
    while (size < 8 * (size_t)count) size *= 2;
    uint32_t *slots = calloc(size, sizeof *slots); /* open-addressed: the number of a mark, raised by one */
    if (!slots) return MS_NO_MEMORY;
    for (uint32_t number = 0; number < count; number++) {
        mark here = marks[number];
        size_t at = patterns[here.row] >> 29 & (size - 1);
        while (slots[at] && patterns[marks[slots[at] - 1].row] != patterns[here.row]) at = (at + 1) & (size - 1);
        if (slots[at]) {
            mark before = marks[slots[at] - 1];
            double length = (double)((uint64_t)position[here.row] - (uint64_t)position[before.row]);
            if (length >= SHORTEST_UNIT) {
                lower_unit(&windows[before.window], length);
                lower_unit(&windows[here.window], length);
            }
        }
        slots[at] = number + 1;
    }
    free(slots);
    return MS_OK;
}

int ms_find_units(const ms_sites *sites, ms_repeat_window *windows, int64_t count) {
    int64_t start = windows[0].start, end = windows[count - 1].end;
    if (end > sites->count - PATTERN_SITES) end = sites->count - PATTERN_SITES;
    if (end <= start) return MS_OK;
    if (end - start > INT32_MAX) return MS_BAD_ARGUMENT;
    uint64_t *patterns = malloc((size_t)(end - start + PATTERN_SITES) * sizeof *patterns);
    mark *marks = malloc((size_t)(end - start) * sizeof *marks);
    int status = MS_NO_MEMORY;
    if (patterns && marks) {
        hash_patterns(sites->position + start, sites->strand + start, end - start, patterns);
        uint32_t marked = 0, window = 0;
        for (uint32_t row = 0; row < end - start; row++) {
            window += start + row == windows[window].end;
            marks[marked] = (mark){row, window};
            marked += patterns[row] < KEPT_BELOW;
        }
        status = match_marks(marks, marked, patterns, sites->position + start, windows);
    }
    free(patterns);
    free(marks);
    return status;
}
