/* The hottest loop of the count, 32 bases at a time. calls.c uses it only where the processor has AVX2 and BMI2. */
#include "count/private.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx2,bmi2,popcnt")))

TARGET static __m128i load_half(const uint8_t *bytes) { return _mm_loadu_si128((const __m128i *)bytes); }

static uint64_t bits_from(const uint8_t *bitmap, int64_t offset) {
    uint64_t bits;
    memcpy(&bits, bitmap + (offset >> 3), sizeof bits);
    return bits >> (offset & 7);
}

TARGET static uint32_t where_equal(__m256i one, __m256i other) {
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(one, other));
}

/* A byte for each base of SEQ from `index` on. */
TARGET static __m256i load_nibbles(const uint8_t *sequence, int64_t index) {
    __m256i first = _mm256_cvtepu8_epi16(load_half(sequence + (index >> 1)));
    __m256i second = _mm256_cvtepu8_epi16(load_half(sequence + ((index + 1) >> 1)));
    if (index & 1) second = _mm256_slli_epi16(second, 4);
    else first = _mm256_srli_epi16(first, 4), second = _mm256_slli_epi16(second, 8);
    return _mm256_or_si256(_mm256_and_si256(first, _mm256_set1_epi16(0x000F)),
                           _mm256_and_si256(second, _mm256_set1_epi16(0x0F00)));
}

/* The low two bytes of the calls at sixteen bases, whose offsets count from the start of their vector. */
typedef struct {
    __m128i low, high;
} call_bytes;

/* Write the calls at eight places among them. */
TARGET static inline void put_calls(ms_call *out, uint64_t places, __m256i start, call_bytes bytes) {
    __m128i chosen = _mm_cvtsi64_si128((long long)places);
    __m128i calls = _mm_unpacklo_epi8(_mm_shuffle_epi8(bytes.low, chosen), _mm_shuffle_epi8(bytes.high, chosen));
    _mm256_storeu_si256((__m256i *)out, _mm256_add_epi32(_mm256_cvtepu16_epi32(calls), start));
}

/* Append the calls of those among sixteen bases whose bits are set. A list has room for the surplus that is written. */
TARGET static inline ms_call *append(const ms_counter *counter, ms_call *next, uint32_t bits, __m256i start,
                                     call_bytes bytes) {
    uint64_t low = counter->set_bits[bits & 255], high = counter->set_bits[bits >> 8] + 0x0808080808080808u;
    int in_low = __builtin_popcount(bits & 255), count = __builtin_popcount(bits);
    if (__builtin_expect(count < 8, 1)) {
        put_calls(next, low | high << 8 * in_low, start, bytes);
    } else {
        put_calls(next, low, start, bytes);
        put_calls(next + in_low, high, start, bytes);
    }
    return next + count;
}

/* The same for 32 bases, of which the first is at `offset`. */
TARGET static inline ms_call *append_all(const ms_counter *counter, ms_call *next, uint32_t bits, int64_t offset,
                                         __m256i qualities, __m256i shows) {
    typedef uint8_t bytes __attribute__((vector_size(32)));
    const bytes index = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                         16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
    __m256i low = (__m256i)((bytes)qualities << 2 | (bytes)shows), high = (__m256i)(index << 2 | (bytes)qualities >> 6);
    __m256i start = _mm256_set1_epi32((int)((uint32_t)offset << 10));
    call_bytes first = {_mm256_castsi256_si128(low), _mm256_castsi256_si128(high)};
    call_bytes second = {_mm256_extracti128_si256(low, 1), _mm256_extracti128_si256(high, 1)};
    return append(counter, append(counter, next, bits & 0xFFFF, start, first), bits >> 16, start, second);
}

TARGET void ms_gather_block_avx2(const ms_counter *counter, const ms_record *record, int strand, int64_t from,
                                 int64_t to, int64_t shift, ms_call_list *list) {
    const uint8_t *sequence = record->sequence, *quality = record->quality, *cytosines = counter->cytosines[strand];
    const __m256i shown = _mm256_broadcastsi128_si256(load_half(MS_SHOWN_BY_NIBBLE[strand]));
    const __m256i min_quality = _mm256_set1_epi8((char)counter->rules.min_base_quality);
    const __m256i no_quality = _mm256_set1_epi8(ms_has_qualities(record) ? 0 : (char)MS_NO_QUALITY);
    const int64_t last_load = record->length - MS_VECTOR_BASES - shift;
    ms_call *next = list->calls + list->count;
    int converted = 0, retained = 0, retained_chh = 0, low_quality = 0;
    for (; from < to; from += MS_VECTOR_BASES) {
        uint64_t wanted = bits_from(cytosines, from) & (((uint64_t)1 << ms_min64(to - from, MS_VECTOR_BASES)) - 1);
        /* The last load steps back, so as to stay inside the read. */
        int64_t offset = ms_min64(from, last_load);
        uint32_t bits = (uint32_t)(wanted << (from - offset));
        __m256i shows = _mm256_shuffle_epi8(shown, load_nibbles(sequence, offset + shift));
        __m256i qualities = _mm256_loadu_si256((const __m256i *)(quality + (offset + shift)));
        qualities = _mm256_or_si256(qualities, no_quality);
        uint32_t good = where_equal(_mm256_max_epu8(qualities, min_quality), qualities);
        low_quality += __builtin_popcount(bits & ~good);
        bits &= good & ~where_equal(shows, _mm256_set1_epi8(MS_SHOWS_NOTHING));
        converted += __builtin_popcount(bits & where_equal(shows, _mm256_set1_epi8(MS_SHOWS_CONVERTED)));
        uint32_t retained_bits = bits & where_equal(shows, _mm256_set1_epi8(MS_SHOWS_RETAINED));
        retained += __builtin_popcount(retained_bits);
        uint32_t chh = (uint32_t)(bits_from(counter->chh, from) << (from - offset));
        retained_chh += __builtin_popcount(retained_bits & chh);
        next = append_all(counter, next, bits, offset, qualities, shows);
    }
    int added = (int)(next - list->calls) - list->count;
    list->count += added;
    list->converted += converted;
    list->mismatches += added - converted - retained;
    list->low_quality += low_quality;
    list->retained_chh += retained_chh;
}
#endif
