/* The kernel's checks, and its loops on 16-byte vectors, which SSE2 and NEON both have. */
#define VECTOR_BYTES 16
#define TARGET
#include "hmm/shapes.h"
#include "runtime/processor.h"

#ifdef __x86_64__
int ms_hmm_run_avx2(const ms_hmm_job *job);
#endif

int ms_hmm_run(const ms_hmm_job *job) {
    const ms_hmm_tables *tables = &job->tables;
    if (tables->states < 1 || tables->states > MS_HMM_MAX_STATES) return MS_BAD_ARGUMENT;
    if (tables->row_count < 0 || tables->entry_count < 0 || job->count < 0) return MS_BAD_ARGUMENT;
#ifdef __x86_64__
    /* Unlikely states underflow all the time, and x86 is slow on subnormal numbers. */
    unsigned mode = _MM_GET_FLUSH_ZERO_MODE();
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
    int status = ms_uses_avx2() ? ms_hmm_run_avx2(job) : run(job);
    _MM_SET_FLUSH_ZERO_MODE(mode);
    return status;
#else
    return run(job);
#endif
}

enum { SMALL_KEYS = 256 };

/* Small keys need no hashing. Returns how many keys it has numbered, which is all up to the first that is not small. */
static int64_t intern_small(const uint64_t *keys, int64_t count, uint32_t *numbers, uint64_t *distinct,
                            uint32_t *found) {
    uint32_t slots[SMALL_KEYS] = {0}; /* each key's number, raised by one */
    int64_t site = 0;
    for (; site < count && keys[site] < SMALL_KEYS; site++) {
        uint32_t *slot = &slots[keys[site]];
        if (__builtin_expect(!*slot, 0)) {
            distinct[*found] = keys[site];
            *slot = ++*found;
        }
        numbers[site] = *slot - 1;
    }
    return site;
}

/* An open-addressed table of key numbers, each raised by one so that zero is an empty slot. */
static inline uint32_t *slot_of(uint64_t key, uint32_t *slots, int bits, const uint64_t *distinct) {
    uint64_t at = (key ^ key >> 29) * 0x9E3779B97F4A7C15u >> (64 - bits);
    uint64_t last = ((uint64_t)1 << bits) - 1;
    while (__builtin_expect(slots[at] && distinct[slots[at] - 1] != key, 0)) at = (at + 1) & last;
    return &slots[at];
}

int64_t ms_hmm_intern(const uint64_t *keys, int64_t count, uint32_t *numbers, uint64_t *distinct) {
    if (count < 0 || count > INT32_MAX) return MS_BAD_ARGUMENT;
    uint32_t found = 0;
    int64_t site = intern_small(keys, count, numbers, distinct, &found);
    /* The table starts small enough for the cache, and is kept at most a quarter full, so that probes are short. */
    for (int bits = 15; site < count; bits += 2) {
        uint32_t *slots = calloc((size_t)1 << bits, sizeof *slots);
        if (!slots) return MS_NO_MEMORY;
        for (uint32_t known = 0; known < found; known++) *slot_of(distinct[known], slots, bits, distinct) = known + 1;
        for (uint64_t capacity = (uint64_t)1 << (bits - 2); site < count && found < capacity; site++) {
            uint32_t *slot = slot_of(keys[site], slots, bits, distinct);
            if (__builtin_expect(!*slot, 0)) {
                distinct[found] = keys[site];
                *slot = ++found;
            }
            numbers[site] = *slot - 1;
        }
        free(slots);
    }
    return found;
}
