/* The bases that a read shows at the reference's cytosines. */
#include "count/private.h"
#include "runtime/processor.h"

enum { BITS_PER_LOAD = 56 }; /* of the 64 loaded, up to 7 lie before the first one wanted */

#define R MS_SHOWS_RETAINED
#define V MS_SHOWS_CONVERTED
#define X MS_SHOWS_MISMATCH
#define Y MS_SHOWS_OTHER_MISMATCH
#define _ MS_SHOWS_NOTHING
const uint8_t MS_SHOWN_BY_NIBBLE[2][16] = {
    /*            =  A  C     G           T                    N */
    [MS_PLUS] =  {R, X, R, _, Y, _, _, _, V, _, _, _, _, _, _, _},
    [MS_MINUS] = {R, V, X, _, R, _, _, _, Y, _, _, _, _, _, _, _},
};

/* The lowest bits of eight bytes, as one byte. */
static uint8_t lowest_bits(uint64_t bytes) {
    return (uint8_t)((bytes & 0x0101010101010101u) * 0x0102040810204080u >> 56);
}

/* A bit for each of 64 bases that is a C, a G or an N. */
typedef struct {
    uint64_t c, g, n;
} base_flags;

static base_flags flags_at(const uint8_t *bases) {
    _Static_assert(MS_C == 1 && MS_G == 2 && MS_T == 3 && MS_N == 4, "C, G and N are told by their bits");
    uint64_t planes[3] = {0};
    for (int first = 0; first < 64; first += 8) {
        uint64_t codes;
        memcpy(&codes, bases + first, sizeof codes);
        for (int bit = 0; bit < 3; bit++) planes[bit] |= (uint64_t)lowest_bits(codes >> bit) << first;
    }
    return (base_flags){planes[0] & ~planes[1], planes[1] & ~planes[0], planes[2]};
}

/* Whether a base is known and is not `excluded`, as an H is on the strand where that is the G. */
static uint64_t is_h(uint8_t base, uint8_t excluded) { return (base != excluded) & (base != MS_N); }

void ms_count_mark_cytosines(ms_counter *counter) {
    for (int64_t first = 0; first < counter->span; first += 64) {
        const uint8_t *bases = counter->bases + MS_COUNT_FLANK + first;
        base_flags here = flags_at(bases);
        uint64_t plus_h = ~(here.g | here.n), minus_h = ~(here.c | here.n);
        uint64_t next = plus_h >> 1 | is_h(bases[64], MS_G) << 63, after_next = next >> 1 | is_h(bases[65], MS_G) << 63;
        uint64_t last = minus_h << 1 | is_h(bases[-1], MS_C), before_last = last << 1 | is_h(bases[-2], MS_C);
        uint64_t chh = (here.c & next & after_next) | (here.g & last & before_last);
        memcpy(counter->cytosines[MS_PLUS] + first / 8, &here.c, sizeof here.c);
        memcpy(counter->cytosines[MS_MINUS] + first / 8, &here.g, sizeof here.g);
        memcpy(counter->chh + first / 8, &chh, sizeof chh);
    }
}

void ms_count_list_set_bits(ms_counter *counter) {
    for (unsigned byte = 0; byte < 256; byte++)
        for (unsigned bits = byte, found = 0; bits; bits &= bits - 1)
            counter->set_bits[byte] |= (uint64_t)__builtin_ctz(bits) << 8 * found++;
}

static void gather_block(const ms_counter *counter, const ms_record *record, int strand, int64_t from, int64_t to,
                         int64_t shift, ms_call_list *list) {
    const uint8_t *shown = MS_SHOWN_BY_NIBBLE[strand], *sequence = record->sequence, *qualities = record->quality;
    ms_call *next = list->calls + list->count;
    unsigned no_quality = ms_has_qualities(record) ? 0 : MS_NO_QUALITY;
    unsigned min_quality = (unsigned)counter->rules.min_base_quality, converted = 0;
    for (; from < to; from += BITS_PER_LOAD) {
        uint64_t bits;
        memcpy(&bits, counter->cytosines[strand] + (from >> 3), sizeof bits);
        bits = bits >> (from & 7) & (((uint64_t)1 << ms_min64(to - from, BITS_PER_LOAD)) - 1);
        for (; bits; bits &= bits - 1) {
            uint32_t offset = (uint32_t)from + (uint32_t)__builtin_ctzll(bits), index = offset + (uint32_t)shift;
            unsigned pair = sequence[index >> 1], shows = shown[pair << 4 * (index & 1) >> 4 & 15];
            unsigned quality = qualities[index] | no_quality;
            if (__builtin_expect(quality < min_quality, 0)) {
                list->low_quality++;
                continue;
            }
            if (__builtin_expect(shows <= MS_SHOWS_CONVERTED, 1)) converted += shows;
            else if (shows == MS_SHOWS_NOTHING) continue;
            else list->mismatches++;
            list->retained_chh += shows == MS_SHOWS_RETAINED && ms_count_is_chh(counter, offset);
            *next++ = offset << 10 | quality << 2 | shows;
        }
    }
    list->count = (int)(next - list->calls);
    list->converted += (int)converted;
}

void ms_count_gather(const ms_counter *counter, const ms_count_read *read, int strand, int64_t from, int64_t to,
                     ms_call_list *list) {
    const ms_record *record = &read->record;
    int64_t trim_5prime = counter->rules.trim_5prime[read->is_second];
    int64_t trim_3prime = counter->rules.trim_3prime[read->is_second];
    int64_t first_index = (read->runs_leftward ? trim_3prime : trim_5prime) - read->left_clip;
    int64_t end_index = (int64_t)record->length + read->right_clip - (read->runs_leftward ? trim_5prime : trim_3prime);
    if (read->runs_leftward) first_index = ms_max64(first_index, read->adapter_bases);
    else end_index = ms_min64(end_index, record->length - read->adapter_bases);
    from = ms_max64(from - counter->start, 0);
    to = ms_min64(ms_min64(to, read->end) - counter->start, counter->span);

    ms_block_gatherer *gather = gather_block;
#ifdef __x86_64__
    if (record->length >= MS_VECTOR_BASES && ms_uses_avx2()) gather = ms_gather_block_avx2;
#endif
    list->count = list->converted = list->mismatches = list->low_quality = list->retained_chh = 0;
    ms_aligned_block block = ms_start_blocks(record->cigar, record->cigar_count, read->start - counter->start);
    while (ms_next_block(&block) && block.position < to) {
        int64_t shift = block.index - block.position;
        int64_t block_from = ms_max64(block.index, first_index) - shift;
        int64_t block_to = ms_min64(block.index + block.length, end_index) - shift;
        gather(counter, record, strand, ms_max64(block_from, from), ms_min64(block_to, to), shift, list);
    }
}

void ms_count_add_to_mbias(ms_counter *counter, const ms_count_read *read, const ms_call_list *list) {
    const ms_record *record = &read->record;
    const ms_call *call = list->calls, *end = call + list->count;
    int64_t last_index = (int64_t)read->left_clip + record->length + read->right_clip - 1;
    ms_aligned_block block = ms_start_blocks(record->cigar, record->cigar_count, read->start - counter->start);
    while (ms_next_block(&block)) {
        int64_t shift = read->left_clip + block.index - block.position;
        for (; call < end && ms_call_offset(*call) < block.position + block.length; call++) {
            int context_class = ms_count_class_at(counter, *call, read->strand), shows = ms_call_shows(*call);
            if (context_class == MS_NO_CLASS || shows >= MS_SHOWS_MISMATCH) continue;
            int64_t from_left = ms_call_offset(*call) + shift;
            int64_t position = read->runs_leftward ? last_index - from_left : from_left;
            int is_3prime = 2 * position > last_index;
            int64_t distance = ms_min64(is_3prime ? last_index - position : position, MS_MBIAS_DISTANCES - 1);
            counter->tally->mbias_by_end[read->is_second][is_3prime][context_class][distance][shows]++;
            position = ms_min64(position, MS_MBIAS_POSITIONS - 1);
            counter->tally->mbias[read->is_second][context_class][position][shows]++;
        }
    }
}
