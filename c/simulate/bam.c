/* Sorted alignments without an aligner. A fragment inside a repeat is compared with every copy of its family,
 * and any other fragment of a polyploid with both subgenomes.
 * To find all records of one window, the fragments of the other copies are made again there. */
#include <stdlib.h>

#include "io/bam_write.h"
#include "simulate/private.h"

/* Like bwa-meth's: 60 at most, and a near tie well under the MAPQ at which a read is counted. */
enum { UNIQUE_MAPQ = 60, MAPQ_PER_MISMATCH = 20, NEAR_TIE_MAPQ = 3, MISMATCH_COST = 3 };
enum { RECORD_BYTES = 2 * MS_SIM_MAX_READ + (MS_SIM_MAX_COPIES + 2) * MS_SIM_NAME_BYTES };

typedef struct {
    ms_sim_fragment fragment; /* as it lies at this place */
    const ms_sim_reads *reads;
    int copy, mismatches[2], total;
} placement;

typedef struct {
    const ms_sim_fragment *origin;
    placement places[MS_SIM_MAX_COPIES];
    int count, primary, mapq;
} alignment;

typedef struct {
    int64_t place;
    uint64_t order; /* among records at one place */
    int64_t offset;
} sort_key;

typedef struct {
    const ms_sim *sim;
    int64_t start, end;
    int secondary, margin;
    uint8_t *records;
    int64_t size, capacity;
    sort_key *keys;
    int64_t count;
} record_batch;

/* In three letters, as an aligner sees them: C and T match on the top strand, and G and A on the bottom. */
static int mismatches(const uint8_t *read, const uint8_t *reference, int length, int bottom) {
    uint16_t count = 0;
    uint8_t flip = (uint8_t)!bottom;
    for (int i = 0; i < length; i++) {
        uint8_t seen = (uint8_t)(((read[i] ^ flip) & 1) * 2 + 1);
        count += ((read[i] ^ reference[i]) & seen) != 0;
    }
    return count;
}

static void compare(const ms_sim *sim, const ms_sim_region *region, placement *place) {
    place->total = 0;
    for (int mate = 0; mate < sim->mates; mate++) {
        const uint8_t *reference =
            region->reference + (ms_sim_mate_start(sim, &place->fragment, mate) - region->start);
        place->mismatches[mate] =
            mismatches(place->reads->bases[mate], reference, sim->read_length, place->fragment.bottom);
        place->total += place->mismatches[mate];
    }
}

/* The bytes back to front, each with the bits of `flip` flipped. */
static void put_reversed(uint8_t *out, const uint8_t *bytes, int length, uint8_t flip) {
    int i = 0;
    for (uint64_t word; i + 8 <= length; i += 8) {
        memcpy(&word, bytes + length - 8 - i, sizeof word);
        ms_put_word(out + i, __builtin_bswap64(word) ^ flip * 0x0101010101010101u, 8);
    }
    for (; i < length; i++) out[i] = bytes[length - 1 - i] ^ flip;
}

static uint8_t *put_number_tag(uint8_t *out, const char *name, int number) {
    int16_t value = (int16_t)number;
    return ms_put_tag(out, name, 's', &value, sizeof value);
}

/* The other places, in bwa-meth's dialect. */
static uint8_t *put_xa(const ms_sim *sim, const alignment *aligned, int mate, uint8_t *out) {
    out = ms_put_bytes(out, "XAZ", 3);
    for (int i = 0; i < aligned->count; i++) {
        const ms_sim_fragment *other = &aligned->places[i].fragment;
        if (i == aligned->primary) continue;
        *out++ = other->bottom ? 'r' : 'f';
        out = ms_sim_put_contig(sim, other->contig, out);
        out = ms_put_bytes(out, ms_sim_mate_is_reverse(other, mate) ? ",-" : ",+", 2);
        out = ms_put_bytes(ms_put_number(out, (uint64_t)ms_sim_mate_position(sim, other, mate) + 1), ",", 1);
        out = ms_put_bytes(ms_put_number(out, (uint64_t)sim->read_length), "M,", 2);
        out = ms_put_bytes(ms_put_number(out, (uint64_t)aligned->places[i].mismatches[mate]), ";", 1);
    }
    return ms_put_bytes(out, "", 1);
}

static uint8_t *put_tags(const record_batch *batch, const alignment *aligned, const placement *place, int mate,
                         uint8_t *out) {
    out = put_number_tag(out, "NM", place->mismatches[mate]);
    out = put_number_tag(out, "AS", batch->sim->read_length - MISMATCH_COST * place->mismatches[mate]);
    out = ms_put_string_tag(out, "YC", place->fragment.complementary ^ mate ? "GA" : "CT");
    out = ms_put_string_tag(out, "YD", place->fragment.bottom ? "r" : "f");
    if (batch->secondary) return put_number_tag(out, "NH", aligned->count);
    return aligned->count > 1 ? put_xa(batch->sim, aligned, mate, out) : out;
}

static uint8_t *put_record(const record_batch *batch, const alignment *aligned, int index, int mate, uint8_t *start) {
    const ms_sim *sim = batch->sim;
    const placement *place = &aligned->places[index];
    const ms_sim_fragment *fragment = &place->fragment;
    int length = sim->read_length, reverse = ms_sim_mate_is_reverse(fragment, mate), paired = sim->mates == 2;
    uint32_t flag = (reverse ? MS_FLAG_REVERSE : 0) | (index == aligned->primary ? 0 : MS_FLAG_SECONDARY);
    if (paired)
        flag |= MS_FLAG_PAIRED | MS_FLAG_PROPER_PAIR | (reverse ? 0 : MS_FLAG_MATE_REVERSE) |
                (mate ? MS_FLAG_READ2 : MS_FLAG_READ1);

    uint8_t *out = ms_put_bytes(ms_sim_put_name(sim, aligned->origin, start + MS_BAM_FIXED_BYTES), "", 1);
    uint8_t name_length = (uint8_t)(out - start - MS_BAM_FIXED_BYTES);
    uint32_t cigar = (uint32_t)length << 4 | MS_CIGAR_MATCH;
    out = ms_put_bytes(out, &cigar, sizeof cigar);
    const uint8_t *bases = place->reads->bases[mate], *quality = place->reads->quality[mate];
    /* The codes 0 to 3 become 1, 2, 4 and 8. A shift would not be vectorised. */
    uint8_t codes[MS_SIM_MAX_READ + 1];
    for (int i = 0; i < length; i++) codes[i] = (uint8_t)(bases[i] + 1 + (bases[i] > 1) + 3 * (bases[i] > 2));
    codes[length] = 0;
    for (int i = 0; i < (length + 1) / 2; i++) *out++ = (uint8_t)(codes[2 * i] << 4 | codes[2 * i + 1]);
    if (reverse) put_reversed(out, quality, length, 0);
    else memcpy(out, quality, (size_t)length);
    out = put_tags(batch, aligned, place, mate, out + length);

    ms_bam_fields fields = {.contig = fragment->contig,
                            .position = ms_sim_mate_position(sim, fragment, mate),
                            .name_length = name_length,
                            .mapq = index == aligned->primary ? (uint8_t)aligned->mapq : 0,
                            .cigar_count = 1,
                            .flag = (uint16_t)flag,
                            .length = length,
                            .mate_contig = paired ? fragment->contig : -1,
                            .mate_position = paired ? ms_sim_mate_position(sim, fragment, !mate) : -1,
                            .template_length = paired * (reverse ? -1 : 1) * fragment->length};
    ms_finish_record(start, out, fields, length);
    return out;
}

/* Keep the records of one place that start in the window. */
static int keep(record_batch *batch, const alignment *aligned, int index) {
    for (int mate = 0; mate < batch->sim->mates; mate++) {
        int64_t place = ms_sim_mate_start(batch->sim, &aligned->places[index].fragment, mate);
        if (place < batch->start || place >= batch->end) continue;
        if (batch->capacity - batch->size < RECORD_BYTES) return MS_BUFFER_FULL;
        /* A scrambled order, so that it does not betray where the reads came from. */
        uint64_t order = ms_sim_at(aligned->origin->serial, (uint64_t)mate);
        batch->keys[batch->count++] = (sort_key){place, order, batch->size};
        batch->size = put_record(batch, aligned, index, mate, batch->records + batch->size) - batch->records;
    }
    return MS_OK;
}

static int add_unique_fragments(record_batch *batch) {
    const ms_sim *sim = batch->sim;
    int64_t reach = ms_sim_longest_fragment(sim), start = ms_sim_max(batch->start - reach, 0);
    ms_sim_region region;
    ms_sim_fragment fragment;
    ms_sim_reads reads;
    alignment aligned = {.origin = &fragment, .count = 1, .mapq = UNIQUE_MAPQ};
    int status = ms_sim_region_make(sim, start, batch->end + reach, &region);
    for (ms_sim_walk walk = ms_sim_walk_over(sim, start, batch->end);
         !status && ms_sim_walk_next(sim, &walk, &fragment);) {
        if (ms_sim_inside_repeat(&fragment)) continue;
        ms_sim_sequence(sim, &region, &fragment, &reads);
        ms_sim_convert(sim, &region, &fragment, &reads);
        aligned.places[0] = (placement){.fragment = fragment, .reads = &reads};
        compare(sim, &region, aligned.places);
        status = keep(batch, &aligned, 0);
    }
    ms_sim_region_free(&region);
    return status;
}

/* One of several stretches that descend from the same sequence: a repeat copy or a subgenome. */
typedef struct {
    int64_t start, end;
    int64_t limit; /* where its fragments must end; in a tandem array they run on into the next units */
    int reverse;
    int64_t last_start;   /* the fragments that matter to the window start before this, */
    ms_sim_region region; /* and lie in this */
} homologue;

typedef struct {
    homologue copies[MS_SIM_MAX_COPIES];
    int count, target; /* the target is the copy whose records are wanted */
    int is_repeat;
} family;

/* The same fragment in another copy. Returns 0 if the reference does not have all of it there, in one contig. */
static int move_to_copy(const ms_sim *sim, const homologue *home, const homologue *copy, ms_sim_fragment *fragment) {
    int flipped = home->reverse != copy->reverse;
    fragment->start =
        copy->start + (flipped ? home->end - fragment->start - fragment->length : fragment->start - home->start);
    fragment->bottom ^= flipped;
    fragment->contig = ms_sim_contig_at(sim, fragment->start);
    int64_t limit = ms_sim_min(copy->region.end, sim->contig_starts[fragment->contig + 1]);
    return !ms_sim_is_absent(sim, copy->start) && fragment->start + fragment->length <= limit;
}

static void flip_reads(const ms_sim *sim, const ms_sim_reads *reads, ms_sim_reads *flipped) {
    int length = sim->read_length;
    for (int mate = 0; mate < sim->mates; mate++) {
        put_reversed(flipped->bases[mate], reads->bases[mate], length, MS_T);
        flipped->quality[mate] = reads->quality[mate];
    }
}

/* Drop the places beyond the margin, and pick the primary at random among the best. */
static void choose_primary(alignment *aligned, int margin, uint64_t random) {
    int best = INT32_MAX, second = INT32_MAX, tied = 0, kept = 0;
    for (int i = 0; i < aligned->count; i++) {
        int total = aligned->places[i].total;
        second = (int)ms_sim_min(second, ms_sim_max(best, total));
        best = (int)ms_sim_min(best, total);
    }
    for (int i = 0; i < aligned->count; i++) {
        if (aligned->places[i].total - best > margin) continue;
        if (aligned->places[i].total == best && ms_sim_uniform(&random) * ++tied < 1) aligned->primary = kept;
        aligned->places[kept++] = aligned->places[i];
    }
    aligned->count = kept;
    if (kept > 1) aligned->mapq = tied > 1 ? 0 : NEAR_TIE_MAPQ;
    else aligned->mapq = (int)ms_sim_min(UNIQUE_MAPQ, (int64_t)MAPQ_PER_MISMATCH * (second - best));
}

/* Keep the records that the fragments of one copy leave in the target. */
static int add_fragments_of_copy(record_batch *batch, const family *kin, const homologue *home) {
    const ms_sim *sim = batch->sim;
    ms_sim_fragment fragment;
    ms_sim_reads reads[2];
    alignment aligned = {.origin = &fragment};
    int status = MS_OK;
    for (ms_sim_walk walk = ms_sim_walk_over(sim, home->region.start, home->last_start);
         !status && ms_sim_walk_next(sim, &walk, &fragment);) {
        if (fragment.start + fragment.length > home->region.end) continue;
        if (ms_sim_inside_repeat(&fragment) != kin->is_repeat) continue;
        ms_sim_sequence(sim, &home->region, &fragment, &reads[0]);
        flip_reads(sim, &reads[0], &reads[1]);
        aligned.count = 0;
        for (int i = 0; i < kin->count; i++) {
            placement *place = &aligned.places[aligned.count];
            place->fragment = fragment;
            place->copy = i;
            if (!move_to_copy(sim, home, &kin->copies[i], &place->fragment)) continue;
            place->reads = &reads[place->fragment.bottom != fragment.bottom];
            compare(sim, &kin->copies[i].region, place);
            aligned.count++;
        }
        choose_primary(&aligned, batch->margin, ms_sim_sample_bits(sim, MS_SIM_PRIMARIES, fragment.serial));
        for (int i = 0; i < aligned.count; i++) {
            if (aligned.places[i].copy != kin->target || (!batch->secondary && i != aligned.primary)) continue;
            ms_sim_convert(sim, &home->region, &fragment, &reads[0]);
            flip_reads(sim, &reads[0], &reads[1]);
            status = keep(batch, &aligned, i);
        }
    }
    return status;
}

static int add_family(record_batch *batch, family *kin) {
    const homologue *target = &kin->copies[kin->target];
    int made = 0, status = MS_OK;
    /* Of each copy, only the part that matches the window's share of the target. */
    int64_t reach = ms_sim_longest_fragment(batch->sim);
    int64_t cuts[2] = {ms_sim_max(batch->start - reach - target->start, 0),
                       ms_sim_max(target->end - batch->end - reach, 0)};
    if (target->start + cuts[0] >= target->end - cuts[1]) return MS_OK;
    for (; made < kin->count && !status; made++) {
        homologue *copy = &kin->copies[made];
        int flipped = copy->reverse != target->reverse;
        copy->last_start = copy->end - cuts[!flipped];
        int64_t end = cuts[!flipped] ? copy->last_start : ms_sim_min(copy->limit, copy->end + reach);
        status = ms_sim_region_make(batch->sim, copy->start + cuts[flipped], end, &copy->region);
    }
    for (int i = 0; i < kin->count && !status; i++) status = add_fragments_of_copy(batch, kin, &kin->copies[i]);
    while (made--) ms_sim_region_free(&kin->copies[made].region);
    return status;
}

static int add_repeat(record_batch *batch, const ms_sim_segment *target) {
    family kin = {.is_repeat = 1};
    for (int32_t index = target->first_copy; index >= 0 && kin.count < MS_SIM_MAX_COPIES; kin.count++) {
        const ms_sim_segment *copy = batch->sim->segments + index;
        if (copy == target) kin.target = kin.count;
        kin.copies[kin.count] =
            (homologue){copy->start, copy[1].start, ms_sim_repeat_end(copy), .reverse = copy->reverse};
        index = copy->next_copy;
    }
    return add_family(batch, &kin);
}

static int add_subgenomes(record_batch *batch) {
    int64_t size = batch->sim->subgenome_bases;
    family kin = {.copies = {{0, size, .limit = size}, {size, 2 * size, .limit = 2 * size}}, .count = 2};
    int status = MS_OK;
    for (; kin.target < kin.count && !status; kin.target++) status = add_family(batch, &kin);
    return status;
}

static int compare_keys(const void *left, const void *right) {
    const sort_key *a = left, *b = right;
    if (a->place != b->place) return a->place > b->place ? 1 : -1;
    return (a->order > b->order) - (a->order < b->order);
}

int64_t ms_sim_bam(const ms_sim *sim, int64_t start, int64_t end, int secondary, int margin, uint8_t *out,
                   int64_t capacity) {
    size_t most_records = (size_t)(capacity / (MS_BAM_FIXED_BYTES + sim->read_length) + 1);
    record_batch batch = {sim, start, end, secondary, margin, .capacity = capacity};
    batch.records = malloc((size_t)capacity);
    batch.keys = malloc(most_records * sizeof(sort_key));
    int status = batch.records && batch.keys ? MS_OK : MS_NO_MEMORY;
    if (!status) status = sim->subgenome_bases ? add_subgenomes(&batch) : add_unique_fragments(&batch);
    /* A fragment that starts in an earlier unit of a tandem array can have a mate here. */
    const ms_sim_segment *segment = ms_sim_segment_at(sim, ms_sim_max(start - ms_sim_longest_fragment(sim), 0));
    for (; !status && segment->start < end; segment++)
        if (segment->kind >= MS_SIM_SILENT_REPEAT) status = add_repeat(&batch, segment);
    if (!status) {
        qsort(batch.keys, (size_t)batch.count, sizeof(sort_key), compare_keys);
        for (int64_t i = 0; i < batch.count; i++) {
            const uint8_t *record = batch.records + batch.keys[i].offset;
            out = ms_put_bytes(out, record, 4 + (size_t)ms_load32(record));
        }
    }
    free(batch.records);
    free(batch.keys);
    return status ? status : batch.size;
}
