/* The rows of a cytosine report, with or without the multiread columns, a batch at a time from ready words. */
#include <stdbool.h>

#include "dispatch.h"
#include "tables/write_batch.h"

/* The text of each row's fields, the first letter in the lowest byte. */
typedef struct {
    uint32_t last_digits[BATCH_ROWS], strand[BATCH_ROWS];
    uint32_t counts[2][BATCH_ROWS], multi_counts[2][BATCH_ROWS], chance[BATCH_ROWS];
} batch;

/* Returns whether every count is under SMALL_COUNTS, and so was spelled. */
INLINE bool spell_counts(const uint32_t *methylated, const uint32_t *total, int64_t count,
                         uint32_t (*restrict text)[BATCH_ROWS]) {
    uint32_t deepest = 0;
    for (int64_t at = 0; at < count; at++) {
        uint32_t unmethylated = total[at] - methylated[at];
        text[0][at] = spell_count(methylated[at]);
        text[1][at] = spell_count(unmethylated);
        deepest = larger(deepest, larger(methylated[at], unmethylated));
    }
    return deepest < SMALL_COUNTS;
}

INLINE uint8_t *put_counts(uint8_t *out, const writer *w, uint32_t methylated, uint32_t total) {
    return put_count(put_count(out, w, methylated), w, total - methylated);
}

INLINE void spell_chances(const float *chances, int64_t count, uint32_t *restrict text) {
    for (int64_t at = 0; at < count; at++) {
        uint32_t units = (uint32_t)(int32_t)((double)chances[at] * 100 + 0.5);
        uint32_t tenths = ms_tens(units), whole = units >= 100;
        text[at] = 0x30302E30u + whole + ((tenths - 10 * whole) << 16) + ((units - 10 * tenths) << 24); /* "0.00" */
    }
}

INLINE uint8_t *put_rows(uint8_t *restrict out, const writer *restrict w, const batch *restrict b,
                         const row_prefix *restrict prefix, int64_t first, int64_t count, bool has_multireads,
                         bool is_shallow) {
    const ms_sites sites = w->sites;
    for (int64_t at = 0, row = first; at < count; at++, row++) {
        const ms_table_word *context = &w->class_and_bases[sites.context[row]];
        size_t context_length = context->length;
        out = put_four(put_prefix(out, prefix), ms_four_digits(b->last_digits[at]) | 0x30303030u);
        out = put_four(out, b->strand[at]) - 1;
        if (is_shallow) out = put_spelled(put_spelled(out, b->counts[0][at]), b->counts[1][at]);
        else out = put_counts(out, w, sites.methylated[row], sites.total[row]);
        memcpy(out, context->text, 8);
        out += context_length;
        if (has_multireads) {
            if (is_shallow) out = put_spelled(put_spelled(out, b->multi_counts[0][at]), b->multi_counts[1][at]);
            else out = put_counts(out, w, sites.multi_methylated[row], sites.multi_total[row]);
            out = put_four(out, b->chance[at]) + 1;
        }
        out[-1] = '\n';
    }
    return out;
}

static uint8_t *put_batch(uint8_t *restrict out, const writer *restrict w, int64_t first, int64_t count,
                          bool has_multireads) {
    const ms_sites sites = w->sites;
    row_prefix prefix;
    batch b;
    if (!start_batch(w, first, count, &prefix, b.last_digits)) return NULL;
    if (has_multireads && !are_probabilities(sites.multi_chance + first, count)) return NULL;

    const uint8_t *letters = (const uint8_t *)w->format.strands;
    uint8_t plus = letters[0], minus = letters[1], none = letters[2];
    for (int64_t at = 0; at < count; at++) {
        uint8_t strand = sites.strand[first + at];
        b.strand[at] = 0x090009u | (uint32_t)(strand == MS_PLUS ? plus : strand == MS_MINUS ? minus : none) << 8;
    }
    bool is_shallow = spell_counts(sites.methylated + first, sites.total + first, count, b.counts);
    if (has_multireads) {
        is_shallow &= spell_counts(sites.multi_methylated + first, sites.multi_total + first, count, b.multi_counts);
        spell_chances(sites.multi_chance + first, count, b.chance);
    }
    /* Each form has a loop of its own. */
    if (has_multireads && is_shallow) return put_rows(out, w, &b, &prefix, first, count, true, true);
    if (has_multireads) return put_rows(out, w, &b, &prefix, first, count, true, false);
    if (is_shallow) return put_rows(out, w, &b, &prefix, first, count, false, true);
    return put_rows(out, w, &b, &prefix, first, count, false, false);
}

MS_DISPATCHED(uint8_t *, ms_put_report_batch, put_batch,
              (uint8_t *out, const writer *w, int64_t first, int64_t count, bool has_multireads),
              (out, w, first, count, has_multireads))
