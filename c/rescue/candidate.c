/* Lay a fragment along the reference at one of its places. */
#include "context.h"
#include "rescue/fragment.h"

static uint8_t make_call(uint8_t base, int quality) { return base == MS_N ? 0 : (uint8_t)(quality << 2 | base); }

static uint8_t merge_calls(uint8_t old, uint8_t new, ms_candidate *candidate) {
    uint8_t better = old > new ? old : new, worse = old > new ? new : old;
    if (!worse || (old & 3) == (new & 3)) return better;
    candidate->conflicts++;
    int quality = (better >> 2) - (worse >> 2);
    return quality < MS_LEAST_QUALITY ? 0 : make_call(better & 3, quality);
}

static void lay_hit(const ms_hit *hit, uint8_t *calls, ms_candidate *candidate) {
    const ms_record *record = &hit->bases->record;
    int flipped = ms_is_flipped(hit), step = flipped ? -1 : 1;
    for (ms_aligned_block block = ms_start_blocks(hit->cigar, hit->cigar_count, 0); ms_next_block(&block);) {
        int64_t index = flipped ? record->length - 1 - block.index : block.index;
        for (int64_t i = block.position; i < block.position + block.length; i++, index += step) {
            uint8_t base = ms_nibble_base(ms_record_nibble(record, index));
            uint8_t call = make_call(flipped ? ms_complement(base) : base, ms_call_quality(record, index));
            calls[i] = calls[i] ? merge_calls(calls[i], call, candidate) : call;
        }
    }
    for (int i = 0; i < hit->cigar_count; i++) {
        unsigned operation = hit->cigar[i] & 15;
        uint16_t length = (uint16_t)(hit->cigar[i] >> 4);
        if (operation == MS_CIGAR_SOFT_CLIP) candidate->clipped += length;
        if (operation == MS_CIGAR_INSERT) candidate->inserted += length;
        if (operation == MS_CIGAR_DELETE) candidate->deleted += length;
        candidate->indels += operation == MS_CIGAR_INSERT || operation == MS_CIGAR_DELETE;
    }
}

ms_candidate *ms_write_candidate(const ms_placement *place, ms_buffer *out) {
    const ms_hit *left = place->hits[0], *right = place->hits[1];
    if (!left || (right && right->position < left->position)) {
        left = place->hits[1];
        right = place->hits[0];
    }
    int64_t span = right ? ms_pair_length(left, right) : left->span;
    int64_t gap = right ? ms_max64(right->position - ms_hit_end(left), 0) : 0;
    int64_t size = ms_padded((int64_t)sizeof(ms_candidate) + span - gap);
    if (size > ms_remaining(out)) return NULL;
    ms_candidate *candidate = memset(ms_cursor(out), 0, (size_t)size);
    out->used += size;
    candidate->position = left->position;
    candidate->contig = left->contig;
    candidate->size = (uint32_t)size;
    candidate->first_length = (uint16_t)(gap ? left->span : span);
    candidate->gap = (uint16_t)gap;
    candidate->second_length = (uint16_t)(gap ? right->span : 0);
    candidate->strand = (uint8_t)place->strand;
    candidate->paired = right != NULL;
    uint8_t *calls = (uint8_t *)(candidate + 1);
    lay_hit(left, calls, candidate);
    if (right) lay_hit(right, calls + (right->position - left->position - gap), candidate);
    return candidate;
}

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15u;
    return hash ^ hash >> 32;
}

/* PCR copies have the same ends and the same unconverted cytosines. Most of their errors lie at other bases. */
static uint64_t molecule_hash(const ms_candidate *candidate) {
    const uint8_t *calls = (const uint8_t *)(candidate + 1);
    int count = candidate->first_length + candidate->second_length;
    uint8_t cytosine = candidate->strand == MS_PLUS ? MS_C : MS_G;
    uint64_t hash = mix(ms_place(candidate->contig, candidate->position), 1);
    hash = mix(hash, (uint64_t)(count + candidate->gap) << 1 | candidate->strand);
    for (int first = 0; first < count; first += 64) {
        uint64_t bits = 0;
        for (int i = first; i < count && i < first + 64; i++) bits = bits << 1 | ((calls[i] & 3) == cytosine);
        hash = mix(hash, bits);
    }
    return hash;
}

/* Duplicates of a multiread cannot be marked before it is placed, and would vouch for each other at every place. */
static void mark_if_copy(ms_candidate *candidate, uint64_t *recent) {
    if (candidate->duplicate) return;
    uint64_t hash = molecule_hash(candidate);
    candidate->duplicate = recent[hash % MS_RECENT_MOLECULES] == hash;
    recent[hash % MS_RECENT_MOLECULES] = hash;
}

int ms_cut_candidates(ms_buffer *sorted, int64_t reach, uint64_t *recent, int64_t *serials, int64_t capacity,
                      ms_extent *extent) {
    int count = 0;
    for (; ms_remaining(sorted) && count < capacity; count++) {
        ms_candidate *next = (ms_candidate *)ms_cursor(sorted);
        if (!count) *extent = (ms_extent){next->contig, next->position, next->position};
        if (next->contig != extent->contig || next->position - extent->start >= reach) break;
        int64_t end = (int64_t)next->position + next->first_length + next->gap + next->second_length;
        extent->end = ms_max64(extent->end, end);
        mark_if_copy(next, recent);
        serials[count] = next->serial;
        sorted->used += next->size;
    }
    return count;
}
