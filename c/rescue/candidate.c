/* Lay a fragment along the reference at one of its places. */
#include "context.h"
#include "rescue/byte_vectors.h"
#include "rescue/fragment.h"

static uint8_t make_call(uint8_t base, int quality) { return base == MS_N ? 0 : (uint8_t)(quality << 2 | base); }

/* Returns the conflicts. With bytes alone and no branch, this is a loop that compilers turn into vectors. */
static uint16_t merge_calls(const uint8_t *restrict of_mate, uint8_t *restrict calls, int64_t count) {
    uint16_t conflicts = 0;
    for (int64_t i = 0; i < count; i++) {
        uint8_t better = of_mate[i] > calls[i] ? of_mate[i] : calls[i], worse = of_mate[i] ^ calls[i] ^ better;
        uint8_t differ = (worse != 0) & (((better ^ worse) & 3) != 0);
        uint8_t lessened = (uint8_t)(better - (worse & 0xFC & -differ));
        calls[i] = lessened & (uint8_t)-(lessened >= MS_LEAST_QUALITY << 2);
        conflicts += differ;
    }
    return conflicts;
}

/* The calls of 16 bases from an even `index`. BAM's codes for A, C, G and T are 1, 2, 4 and 8. */
static ms_bytes vector_of_calls(const ms_record *record, int64_t index) {
    ms_bytes codes = ms_load_nibbles(record->sequence + index / 2), qualities = ms_load_bytes(record->quality + index);
    ms_bytes is_low = (ms_bytes)(qualities < MS_LEAST_QUALITY), is_high = (ms_bytes)(qualities > MS_MOST_QUALITY);
    qualities = (qualities & ~is_low) | (is_low & MS_LEAST_QUALITY) | is_high;
    ms_bytes is_base = (ms_bytes)(((codes & (codes - 1)) == 0) & (codes != 0));
    return is_base & (qualities << 2 | ((codes >> 1) - (codes >> 3)));
}

static uint8_t call_at(const ms_record *record, int64_t index) {
    return make_call(ms_nibble_base(ms_record_nibble(record, index)), ms_call_quality(record, index));
}

void ms_lay_calls(const ms_record *given, int64_t index, int64_t count, uint8_t *restrict calls) {
    const ms_record record = *given;
    int64_t first = index & 1, last = count - MS_VECTOR_BYTES - ((index + count) & 1); /* where vectors start */
    if (last < first || !ms_has_qualities(&record)) {
        for (int64_t i = 0; i < count; i++) calls[i] = call_at(&record, index + i);
        return;
    }
    calls[0] = call_at(&record, index);
    calls[count - 1] = call_at(&record, index + count - 1);
    for (int64_t i = first; i < last; i += MS_VECTOR_BYTES)
        ms_store_bytes(calls + i, vector_of_calls(&record, index + i));
    ms_store_bytes(calls + last, vector_of_calls(&record, index + last));
}

static void reverse_complement(uint8_t *calls, int64_t count) {
    uint8_t *left = calls, *right = calls + count;
    for (uint64_t words[2]; right - left >= (int64_t)sizeof words; left += 8, right -= 8) {
        memcpy(&words[0], left, 8);
        memcpy(&words[1], right - 8, 8);
        memcpy(left, &(uint64_t){__builtin_bswap64(words[1])}, 8);
        memcpy(right - 8, &(uint64_t){__builtin_bswap64(words[0])}, 8);
    }
    for (; left < --right; left++) {
        uint8_t held = *left;
        *left = *right;
        *right = held;
    }
    for (int64_t i = 0; i < count; i++) calls[i] = calls[i] ? calls[i] ^ 3 : 0;
}

/* The first `shared` calls have been laid by the mate. */
static void lay_hit(const ms_hit *hit, uint8_t *calls, int64_t shared, ms_candidate *candidate) {
    const ms_record *record = &hit->bases->record;
    uint8_t of_mate[MS_MAX_CANDIDATE_SPAN / 2];
    shared = ms_min64(shared, hit->span);
    memcpy(of_mate, calls, (size_t)shared);
    for (ms_aligned_block block = ms_start_blocks(hit->cigar, hit->cigar_count, 0); ms_next_block(&block);) {
        int64_t index = ms_is_flipped(hit) ? record->length - block.index - block.length : block.index;
        ms_lay_calls(record, index, block.length, calls + block.position);
        if (ms_is_flipped(hit)) reverse_complement(calls + block.position, block.length);
        int64_t overlap = ms_min64(block.length, shared - block.position);
        candidate->conflicts += merge_calls(of_mate + block.position, calls + block.position, overlap);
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

typedef struct {
    const ms_hit *left, *right; /* the second may be NULL */
    int64_t span, gap;
} layout;

static layout layout_of(const ms_placement *place) {
    const ms_hit *left = place->hits[ms_leftmost_end(place)], *right = place->hits[!ms_leftmost_end(place)];
    if (!right) return (layout){left, NULL, left->span, 0};
    return (layout){left, right, ms_pair_length(left, right), ms_max64(right->position - ms_hit_end(left), 0)};
}

int64_t ms_candidate_bytes(const ms_placement *place) {
    layout laid = layout_of(place);
    return ms_candidate_size(laid.span - laid.gap, 0);
}

static ms_candidate head_of(const ms_placement *place, layout laid) {
    return (ms_candidate){.position = laid.left->position,
                          .contig = laid.left->contig,
                          .size = sizeof(ms_candidate),
                          .strand = (uint8_t)place->strand,
                          .paired = laid.right != NULL};
}

/* The calls are followed by a vector of zeros. Returns how many they are. */
static int64_t lay_place(layout laid, uint8_t *calls, ms_candidate *candidate) {
    memset(calls, 0, (size_t)(laid.span - laid.gap) + MS_VECTOR_BYTES);
    lay_hit(laid.left, calls, 0, candidate);
    if (laid.right) {
        int64_t start = laid.right->position - laid.left->position - laid.gap;
        lay_hit(laid.right, calls + start, laid.left->span - start, candidate);
    }
    return laid.span - laid.gap;
}

ms_candidate *ms_write_candidate(const ms_placement *place, int is_binned, ms_buffer *out) {
    layout laid = layout_of(place);
    int64_t size = ms_candidate_size(laid.span - laid.gap, is_binned);
    if (size > ms_remaining(out)) return NULL;
    ms_candidate *candidate = (ms_candidate *)ms_cursor(out);
    out->used += size;
    *candidate = head_of(place, laid);
    candidate->size = (uint32_t)size;
    candidate->binned = (uint8_t)is_binned;
    candidate->first_length = (uint16_t)(laid.gap ? laid.left->span : laid.span);
    candidate->gap = (uint16_t)laid.gap;
    candidate->second_length = (uint16_t)(laid.gap ? laid.right->span : 0);
    uint8_t calls[MS_MAX_CANDIDATE_SPAN + MS_VECTOR_BYTES];
    int64_t count = lay_place(laid, calls, candidate);
    if (is_binned) ms_bin_calls(calls, count, (uint8_t *)(candidate + 1));
    else memcpy(candidate + 1, calls, (size_t)size - sizeof *candidate);
    return candidate;
}

/* Set a bit for each call that is the strand's cytosine, a vector to a word. A vector of zeros must follow them. */
static int find_kept(const uint8_t *calls, int64_t count, int strand, uint16_t *kept) {
    uint8_t cytosine = strand == MS_PLUS ? MS_C : MS_G;
    int words = 0;
    for (int64_t first = 0; first < count; first += MS_VECTOR_BYTES)
        kept[words++] = (uint16_t)ms_bits_of((ms_bytes)((ms_load_bytes(calls + first) & 3) == cytosine));
    return words;
}

/* PCR copies have the same ends and the same unconverted cytosines. Most of their errors lie at other bases. */
static uint64_t molecule_hash(const ms_candidate *candidate, const uint16_t *kept, int words) {
    uint64_t hash = ms_mix(ms_place(candidate->contig, candidate->position), 1);
    hash = ms_mix(hash, (uint64_t)ms_candidate_span(candidate) << 1 | candidate->strand);
    for (int i = 0; i < words; i++) hash = ms_mix(hash, kept[i]);
    return hash;
}

static int align_alike(const ms_hit *a, const ms_hit *b) {
    if (!a || !b) return a == b;
    if (a->bases != b->bases || a->reverse != b->reverse || a->cigar_count != b->cigar_count) return 0;
    for (int i = 0; i < a->cigar_count; i++)
        if (a->cigar[i] != b->cigar[i]) return 0;
    return 1;
}

static int have_same_calls(const ms_placement *a, const ms_placement *b) {
    if (!align_alike(a->hits[0], b->hits[0]) || !align_alike(a->hits[1], b->hits[1])) return 0;
    if (!a->hits[0] || !a->hits[1]) return 1;
    return a->hits[1]->position - a->hits[0]->position == b->hits[1]->position - b->hits[0]->position;
}

ms_candidate *ms_write_unscored(ms_fragment *fragment, const ms_placement *place, ms_buffer *out) {
    layout laid = layout_of(place);
    if (ms_remaining(out) < (int64_t)sizeof(ms_candidate)) return NULL;
    ms_candidate *candidate = (ms_candidate *)ms_cursor(out);
    out->used += (int64_t)sizeof *candidate;
    *candidate = head_of(place, laid);
    ms_molecule *molecule = &fragment->molecules[place->strand];
    if (!have_same_calls(&molecule->place, place)) {
        uint8_t calls[MS_MAX_CANDIDATE_SPAN + MS_VECTOR_BYTES];
        int64_t count = lay_place(laid, calls, &(ms_candidate){0});
        molecule->words = find_kept(calls, count, place->strand, molecule->kept);
        molecule->place = *place;
    }
    candidate->gap = (uint16_t)laid.span;
    candidate->serial = (int64_t)molecule_hash(candidate, molecule->kept, molecule->words);
    return candidate;
}

/* Duplicates of a multiread cannot be marked before it is placed, and would vouch for each other at every place. */
static void mark_if_copy(ms_candidate *candidate, uint64_t *recent) {
    if (candidate->duplicate) return;
    uint64_t hash = (uint64_t)candidate->serial;
    if (!ms_is_unscored(candidate)) {
        uint8_t calls[MS_MAX_CANDIDATE_SPAN + MS_VECTOR_BYTES];
        uint16_t kept[MS_MAX_CANDIDATE_SPAN / MS_VECTOR_BYTES];
        int64_t count = candidate->first_length + candidate->second_length;
        ms_load_calls(candidate, calls);
        memset(calls + count, 0, MS_VECTOR_BYTES);
        hash = molecule_hash(candidate, kept, find_kept(calls, count, candidate->strand, kept));
    }
    candidate->duplicate = (uint8_t)ms_is_recent(recent, hash);
}

int ms_cut_candidates(ms_buffer *sorted, int64_t tile_bases, uint64_t *recent, int64_t *serials, int64_t capacity,
                      ms_extent *extent) {
    if (tile_bases < 1) return MS_BAD_ARGUMENT;
    int count = 0;
    int64_t tile_end = 0, last_position = -1;
    for (; ms_remaining(sorted) && count < capacity; count++) {
        ms_candidate *next = ms_next_candidate(sorted);
        if (!next) return MS_BAD_ARGUMENT;
        if (!count) {
            *extent = (ms_extent){next->contig, next->position, next->position};
            tile_end = (next->position / tile_bases + 1) * tile_bases;
        }
        if (next->contig != extent->contig || next->position >= tile_end) break;
        extent->end = ms_max64(extent->end, next->position + ms_candidate_span(next));
        sorted->used += next->size;
        /* Most candidates are alone at their position, and need no hash. */
        const ms_candidate *after = ms_next_candidate(sorted);
        if (!count || !after || next->position == last_position || next->position == after->position)
            mark_if_copy(next, recent);
        last_position = next->position;
        serials[count] = ms_is_unscored(next) ? -1 : next->serial;
    }
    return count;
}
