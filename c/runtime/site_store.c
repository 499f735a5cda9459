/* A block is a header, a bit-packed record for each site, and then the escapes. A record is, from its lowest bit:
 * the site's kind (an index into the header's strands and contexts), the gap from the last position, and both counts.
 * The widths are chosen for each block. A site that does not fit them, or that starts a contig, has a gap of all
 * ones, and takes its contig, position and counts from the next escape. */
#include "runtime/site_store.h"

#include <string.h>

#include "dispatch.h"

enum { KINDS = (MS_NO_STRAND + 1) * MS_CONTEXT_CODES, WIDEST = 16, ESCAPE_BITS = 56, SURVEY_STEP = 7 };
enum { BATCH = 256 }; /* of sites, whose fields are worked out in loops of their own, most of which vectorise */

typedef struct {
    int64_t count;
    uint8_t kind_bits, gap_bits, count_bits, kind_count;
    uint8_t kind[KINDS];
} header;

static int bit_length(uint64_t value) { return value ? 64 - __builtin_clzll(value) : 0; }

static uint64_t ones(int bits) { return ((uint64_t)1 << bits) - 1; }

static int record_bits(const header *h) { return h->kind_bits + h->gap_bits + 2 * h->count_bits; }

/* Records are read and written as 8-byte words, so a word's room follows the last. */
static int64_t escapes_offset(const header *h) { return (int64_t)sizeof *h + h->count * record_bits(h) / 8 + 8; }

/* The width that spends least on fields and escapes together, given how many values need each number of bits. */
static uint8_t cheapest_width(const int64_t needing[65], int fields) {
    int64_t all = 0, best_cost = INT64_MAX;
    for (int bits = 0; bits <= 64; bits++) all += needing[bits];
    uint8_t best = 0;
    int64_t wider = all;
    for (uint8_t bits = 0; bits <= WIDEST; bits++) {
        wider -= needing[bits];
        int64_t cost = all * bits * fields + wider * ESCAPE_BITS;
        if (cost < best_cost) best_cost = cost, best = bits;
    }
    return best;
}

/* Where a site lies. The block's first site follows position 0 of contig 0. */
typedef struct {
    uint32_t contig;
    uint64_t position;
} place;

static place place_of(const ms_sites *sites, int64_t row) {
    return (place){(uint32_t)sites->contig[row], (uint64_t)sites->position[row]};
}

static void choose_widths(const ms_sites *parts, int64_t part_count, header *h) {
    int64_t gaps[65] = {0}, totals[65] = {0}, row = 1;
    uint64_t before_part = 0;
    for (const ms_sites *sites = parts; sites < parts + part_count; row -= sites++->count) {
        for (; row < sites->count; row += SURVEY_STEP) {
            uint64_t before = row ? (uint64_t)sites->position[row - 1] : before_part;
            gaps[bit_length((uint64_t)sites->position[row] - before + 1)]++;
            totals[bit_length(sites->total[row])]++;
        }
        if (sites->count) before_part = (uint64_t)sites->position[sites->count - 1];
    }
    h->gap_bits = cheapest_width(gaps, 1);
    h->count_bits = cheapest_width(totals, 2);
}

static int64_t batch_size(const ms_sites *sites, int64_t first) {
    return sites->count - first < BATCH ? sites->count - first : BATCH;
}

/* Returns whether all their codes are valid. */
static int find_kinds(const ms_sites *sites, int64_t first, int64_t count, uint8_t *restrict kinds) {
    const uint8_t *strand = sites->strand + first, *context = sites->context + first;
    uint8_t is_invalid = 0;
    for (int64_t at = 0; at < count; at++) {
        is_invalid |= (strand[at] > MS_NO_STRAND) | (context[at] >= MS_CONTEXT_CODES);
        kinds[at] = (uint8_t)(strand[at] * MS_CONTEXT_CODES + context[at]);
    }
    return !is_invalid;
}

static int list_kinds(const ms_sites *parts, int64_t part_count, header *h, uint8_t index_of[KINDS]) {
    uint8_t present[KINDS] = {0}, kinds[BATCH];
    for (const ms_sites *sites = parts; sites < parts + part_count; sites++) {
        for (int64_t first = 0; first < sites->count; first += BATCH) {
            int64_t count = batch_size(sites, first);
            if (!find_kinds(sites, first, count, kinds)) return MS_BAD_ARGUMENT;
            for (int64_t at = 0; at < count; at++) present[kinds[at]] = 1;
        }
    }
    for (uint8_t kind = 0; kind < KINDS; kind++) {
        if (present[kind]) h->kind[index_of[kind] = h->kind_count++] = kind;
    }
    h->kind_bits = (uint8_t)bit_length(h->kind_count ? h->kind_count - 1u : 0);
    return MS_OK;
}

static uint8_t *put_varint(uint8_t *out, uint64_t value) {
    for (; value > 127; value >>= 7) *out++ = (uint8_t)(value | 128);
    *out = (uint8_t)value;
    return out + 1;
}

static const uint8_t *get_varint(const uint8_t *in, const uint8_t *end, uint64_t *value) {
    *value = 0;
    for (int shift = 0; in < end && shift < 64; shift += 7) {
        *value |= (uint64_t)(*in & 127) << shift;
        if (*in++ < 128) return in;
    }
    return NULL;
}

/* Write some sites' records, without their kinds, and mark those that need an escape. Returns whether the counts
 * are valid. */
static int make_records(const header *h, const ms_sites *sites, int64_t first, int64_t count, place before_part,
                        uint64_t *restrict records, uint8_t *restrict is_escaped) {
    const int64_t *position = sites->position + first;
    const int32_t *contig = sites->contig + first;
    const uint32_t *methylated = sites->methylated + first, *total = sites->total + first;
    const uint32_t escaped = (uint32_t)ones(h->gap_bits), most_reads = (uint32_t)ones(h->count_bits);
    uint32_t gaps[BATCH], is_over = 0;
    uint64_t first_gap = (uint64_t)position[0] - before_part.position;
    gaps[0] = (uint32_t)contig[0] == before_part.contig && first_gap < escaped ? (uint32_t)first_gap : escaped;
    for (int64_t at = !first; at < count; at++) {
        uint64_t gap = (uint64_t)position[at] - (uint64_t)position[at - 1];
        gaps[at] = (uint32_t)(gap >> 32) | (uint32_t)(contig[at] ^ contig[at - 1]) ? escaped : (uint32_t)gap;
    }
    const int gap_shift = h->kind_bits, counts_shift = gap_shift + h->gap_bits, count_bits = h->count_bits;
    for (int64_t at = 0; at < count; at++) {
        uint32_t fits = -(uint32_t)((gaps[at] < escaped) & (total[at] <= most_reads));
        uint32_t gap = (gaps[at] & fits) | (escaped & ~fits);
        uint32_t counts = (methylated[at] | total[at] << count_bits) & fits;
        is_over |= methylated[at] > total[at];
        is_escaped[at] = !fits;
        records[at] = gap << gap_shift | (uint64_t)counts << counts_shift;
    }
    return !is_over;
}

static uint8_t *put_escape(uint8_t *out, const ms_sites *sites, int64_t row, place before) {
    place here = place_of(sites, row);
    uint32_t contig_step = here.contig - before.contig;
    out = put_varint(put_varint(out, contig_step), here.position - (contig_step ? 0 : before.position));
    return put_varint(put_varint(out, sites->methylated[row]), sites->total[row]);
}

static int64_t pack(const ms_sites *parts, int64_t part_count, uint8_t *out, int64_t capacity) {
    header h = {0};
    for (int64_t part = 0; part < part_count; part++) {
        if (parts[part].count < 0) return MS_BAD_ARGUMENT;
        h.count += parts[part].count;
    }
    if (capacity < MS_PACKED_HEADER_BYTES + h.count * MS_PACKED_SITE_BYTES) return MS_BUFFER_FULL;
    uint8_t index_of[KINDS];
    if (list_kinds(parts, part_count, &h, index_of)) return MS_BAD_ARGUMENT;
    choose_widths(parts, part_count, &h);
    memcpy(out, &h, sizeof h);

    const uint64_t width = (uint64_t)record_bits(&h);
    uint8_t *next = out + sizeof h, *escapes = out + escapes_offset(&h);
    memset(escapes - 8, 0, 8);
    uint64_t pending = 0, pending_bits = 0;
    place before_part = {0};
    for (int64_t part = 0; part < part_count; part++) {
        const ms_sites sites = parts[part];
        for (int64_t first = 0; first < sites.count; first += BATCH) {
            int64_t count = batch_size(&sites, first);
            uint64_t records[BATCH];
            uint8_t kinds[BATCH], is_escaped[BATCH];
            find_kinds(&sites, first, count, kinds);
            if (!make_records(&h, &sites, first, count, before_part, records, is_escaped)) return MS_BAD_ARGUMENT;
            for (int64_t at = 0; at < count; at++) {
                pending |= (records[at] | index_of[kinds[at]]) << pending_bits;
                memcpy(next, &pending, 8);
                pending_bits += width;
                next += pending_bits >> 3;
                pending >>= pending_bits & 56;
                pending_bits &= 7;
            }
            const uint8_t *end = is_escaped + count;
            for (const uint8_t *mark = is_escaped; (mark = memchr(mark, 1, (size_t)(end - mark))); mark++) {
                int64_t row = first + (mark - is_escaped);
                escapes = put_escape(escapes, &sites, row, row ? place_of(&sites, row - 1) : before_part);
            }
        }
        if (sites.count) before_part = place_of(&sites, sites.count - 1);
    }
    return escapes - out;
}

MS_DISPATCHED(int64_t, ms_sites_pack, pack, (const ms_sites *parts, int64_t part_count, uint8_t *out, int64_t capacity),
              (parts, part_count, out, capacity))

/* The fields of some records, but for the counts. */
typedef struct {
    uint32_t kind[BATCH], gap[BATCH];
} batch;

static void split_records(const header *h, const uint8_t *records, int64_t first, int64_t count, batch *restrict out,
                          uint32_t *restrict methylated, uint32_t *restrict total) {
    const int gap_shift = h->kind_bits, counts_shift = gap_shift + h->gap_bits, count_bits = h->count_bits;
    const uint32_t kind_mask = (uint32_t)ones(h->kind_bits), gap_mask = (uint32_t)ones(h->gap_bits);
    const uint32_t count_mask = (uint32_t)ones(count_bits);
    uint64_t words[BATCH], width = (uint64_t)record_bits(h), bit = (uint64_t)first * width;
    for (int64_t at = 0; at < count; at++, bit += width) {
        uint64_t word;
        memcpy(&word, records + (bit >> 3), sizeof word);
        words[at] = word >> (bit & 7);
    }
    for (int64_t at = 0; at < count; at++) {
        uint32_t start = (uint32_t)words[at], counts = (uint32_t)(words[at] >> counts_shift);
        out->kind[at] = start & kind_mask;
        out->gap[at] = start >> gap_shift & gap_mask;
        methylated[at] = counts & count_mask;
        total[at] = counts >> count_bits & count_mask;
    }
}

static void fill_contig(int32_t *column, int64_t count, uint32_t contig) {
    for (int64_t at = 0; at < count; at++) column[at] = (int32_t)contig;
}

static int unpack(const uint8_t *block, int64_t size, ms_sites *given) {
    const ms_sites sites = *given;
    header h;
    if (size < (int64_t)sizeof h) return MS_BAD_ARGUMENT;
    memcpy(&h, block, sizeof h);
    if (h.kind_bits > 7 || h.gap_bits > WIDEST || h.count_bits > WIDEST) return MS_BAD_ARGUMENT;
    if (h.count < sites.count || h.count < 0 || h.count > INT32_MAX) return MS_BAD_ARGUMENT;
    if (escapes_offset(&h) > size) return MS_BAD_ARGUMENT;
    uint16_t codes_of[128] = {0}; /* the strand, and above it the context */
    for (int index = 0; index < KINDS; index++) {
        codes_of[index] = (uint16_t)(h.kind[index] / MS_CONTEXT_CODES | h.kind[index] % MS_CONTEXT_CODES << 8);
    }

    const uint64_t escaped = ones(h.gap_bits);
    const uint8_t *escapes = block + escapes_offset(&h);
    uint64_t position = 0;
    uint32_t contig = 0;
    for (int64_t first = 0; first < sites.count; first += BATCH) {
        int64_t count = batch_size(&sites, first);
        batch fields;
        uint16_t codes[BATCH];
        split_records(&h, block + sizeof h, first, count, &fields, sites.methylated + first, sites.total + first);
        fill_contig(sites.contig + first, count, contig);
        for (int64_t at = 0, row = first; at < count; at++, row++) {
            uint64_t gap = fields.gap[at];
            if (__builtin_expect(gap == escaped, 0)) {
                uint64_t field[4];
                for (int taken = 0; taken < 4; taken++) {
                    if (!(escapes = get_varint(escapes, block + size, &field[taken]))) return MS_BAD_ARGUMENT;
                }
                if (field[0]) position = 0, fill_contig(sites.contig + row, count - at, contig += (uint32_t)field[0]);
                gap = field[1], sites.methylated[row] = (uint32_t)field[2], sites.total[row] = (uint32_t)field[3];
            }
            sites.position[row] = (int64_t)(position += gap);
            codes[at] = codes_of[fields.kind[at]];
        }
        for (int64_t at = 0; at < count; at++) sites.strand[first + at] = (uint8_t)codes[at];
        for (int64_t at = 0; at < count; at++) sites.context[first + at] = (uint8_t)(codes[at] >> 8);
    }
    return MS_OK;
}

MS_DISPATCHED(int, ms_sites_unpack, unpack, (const uint8_t *block, int64_t size, ms_sites *sites), (block, size, sites))
