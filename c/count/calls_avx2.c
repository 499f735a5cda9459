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

/* Write the calls at eight places among sixteen bases, of which the first is at `offset`. */
TARGET static inline void put_calls(ms_call *out, uint64_t places, __m256i offset, __m128i qualities,
                                    __m128i shows) {
    __m128i chosen = _mm_cvtsi64_si128((long long)places);
    __m256i calls = _mm256_slli_epi32(_mm256_add_epi32(_mm256_cvtepu8_epi32(chosen), offset), 10);
    calls = _mm256_or_si256(calls, _mm256_slli_epi32(_mm256_cvtepu8_epi32(_mm_shuffle_epi8(qualities, chosen)), 2));
    _mm256_storeu_si256((__m256i *)out, _mm256_or_si256(calls, _mm256_cvtepu8_epi32(_mm_shuffle_epi8(shows, chosen))));
}

/* Append the calls of those among sixteen bases whose bits are set. A list has room for the surplus that is written. */
TARGET static inline ms_call *append(const ms_counter *counter, ms_call *next, uint32_t bits, __m256i offset,
                                     __m128i qualities, __m128i shows) {
    uint64_t low = counter->set_bits[bits & 255], high = counter->set_bits[bits >> 8] + 0x0808080808080808u;
    int in_low = __builtin_popcount(bits & 255), count = __builtin_popcount(bits);
    if (__builtin_expect(count < 8, 1)) {
        put_calls(next, low | high << 8 * in_low, offset, qualities, shows);
    } else {
        put_calls(next, low, offset, qualities, shows);
        put_calls(next + in_low, high, offset, qualities, shows);
    }
    return next + count;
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
        __m256i offsets = _mm256_set1_epi32((int)offset);
        next = append(counter, next, bits & 0xFFFF, offsets, _mm256_castsi256_si128(qualities),
                      _mm256_castsi256_si128(shows));
        next = append(counter, next, bits >> 16, _mm256_add_epi32(offsets, _mm256_set1_epi32(16)),
                      _mm256_extracti128_si256(qualities, 1), _mm256_extracti128_si256(shows, 1));
    }
    int added = (int)(next - list->calls) - list->count;
    list->count += added;
    list->converted += converted;
    list->mismatches += added - converted - retained;
    list->low_quality += low_quality;
    list->retained_chh += retained_chh;
}
#endif
