/* Calls at four bits each: the base, and above it a bin of quality. */
#include "rescue/byte_vectors.h"
#include "rescue/items.h"

/* The bins start at the least quality, at MS_GOOD_QUALITY and here. They stand for 8, 20 and 32. */
enum { HIGH_QUALITY = 25, FIRST_BIN_QUALITY = 8, BIN_STEP = 12 };

void ms_bin_calls(const uint8_t *calls, int64_t count, uint8_t *binned) {
    for (int64_t first = 0; first < count; first += MS_VECTOR_BYTES) {
        ms_bytes call = ms_load_bytes(calls + first);
        ms_bytes bin = (ms_bytes)-((call != 0) + (call >= MS_GOOD_QUALITY << 2) + (call >= HIGH_QUALITY << 2));
        ms_byte_pairs pairs = (ms_byte_pairs)(bin << 2 | (call & 3));
        ms_half_vector packed = __builtin_convertvector(pairs << 4 | pairs >> 8, ms_half_vector);
        memcpy(binned + first / 2, &packed, sizeof packed);
    }
}

void ms_load_calls(const ms_candidate *candidate, uint8_t *calls) {
    const uint8_t *stored = (const uint8_t *)(candidate + 1);
    int64_t count = candidate->first_length + candidate->second_length;
    if (!candidate->binned) memcpy(calls, stored, (size_t)count);
    for (int64_t first = 0; candidate->binned && first < count; first += MS_VECTOR_BYTES) {
        ms_bytes code = ms_load_nibbles(stored + first / 2), bin_times_4 = code & 12;
        ms_bytes quality_times_4 = bin_times_4 * BIN_STEP - 4 * (BIN_STEP - FIRST_BIN_QUALITY);
        ms_store_bytes(calls + first, (ms_bytes)(bin_times_4 != 0) & (quality_times_4 | (code & 3)));
    }
}
