/* Sorted alignments without an aligner. A fragment inside a repeat is compared with every copy of its family.
 * To find all records of one window, the fragments of the other copies are made again there. */
#include <stdlib.h>

#include "io/bam_record.h"
#include "digits.h"
#include "io/bam_bin.h"
#include "simulate/private.h"

enum { UNIQUE_MAPQ = 60, MAPQ_PER_MISMATCH = 20, NEAR_TIE_MAPQ = 3, MISMATCH_COST = 3 };
enum { RECORD_ROOM = 2 * MS_SIM_MAX_READ + (MS_SIM_MAX_COPIES + 2) * MS_SIM_NAME_ROOM };

typedef struct {
    ms_sim_fragment fragment; /* as it lies at this place */
    const ms_sim_reads *reads;
    int mismatches[2], total;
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
    int64_t size, room;
    sort_key *keys;
    int64_t count;
} window;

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

static void compare(const ms_sim *sim, const ms_sim_stretch *stretch, placement *place) {
    place->total = 0;
    for (int mate = 0; mate < sim->mates; mate++) {
        const uint8_t *reference =
            stretch->reference + (ms_sim_mate_start(sim, &place->fragment, mate) - stretch->start);
        place->mismatches[mate] =
            mismatches(place->reads->bases[mate], reference, sim->read_length, place->fragment.bottom);
        place->total += place->mismatches[mate];
    }
}

static int32_t mate_position(const ms_sim *sim, const ms_sim_fragment *fragment, int mate) {
    return (int32_t)(ms_sim_mate_start(sim, fragment, mate) - sim->contig_starts[fragment->contig]);
}

static uint8_t *put(uint8_t *out, const void *bytes, size_t size) { return (uint8_t *)memcpy(out, bytes, size) + size; }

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
    return put(put(put(out, name, 2), "s", 1), &value, sizeof value);
}

/* The other places, in bwa-meth's dialect. */
static uint8_t *put_xa(const ms_sim *sim, const alignment *aligned, int mate, uint8_t *out) {
    out = put(out, "XAZ", 3);
    for (int i = 0; i < aligned->count; i++) {
        const ms_sim_fragment *other = &aligned->places[i].fragment;
        if (i == aligned->primary) continue;
        *out++ = other->bottom ? 'r' : 'f';
        out = put(ms_sim_put_contig(sim, other->contig, out), ms_sim_mate_is_reverse(other, mate) ? ",-" : ",+", 2);
        out = put(ms_put_number(out, (uint64_t)mate_position(sim, other, mate) + 1), ",", 1);
        out = put(ms_put_number(out, (uint64_t)sim->read_length), "M,", 2);
        out = put(ms_put_number(out, (uint64_t)aligned->places[i].mismatches[mate]), ";", 1);
    }
    return put(out, "", 1);
}

static uint8_t *put_tags(const window *job, const alignment *aligned, const placement *place, int mate, uint8_t *out) {
    out = put_number_tag(out, "NM", place->mismatches[mate]);
    out = put_number_tag(out, "AS", job->sim->read_length - MISMATCH_COST * place->mismatches[mate]);
    out = put(out, place->fragment.complementary ^ mate ? "YCZGA" : "YCZCT", 6);
    out = put(out, place->fragment.bottom ? "YDZr" : "YDZf", 5);
    if (job->secondary) return put_number_tag(out, "NH", aligned->count);
    return aligned->count > 1 ? put_xa(job->sim, aligned, mate, out) : out;
}

static uint8_t *put_record(const window *job, const alignment *aligned, int index, int mate, uint8_t *start) {
    const ms_sim *sim = job->sim;
    const placement *place = &aligned->places[index];
    const ms_sim_fragment *fragment = &place->fragment;
    int length = sim->read_length, reverse = ms_sim_mate_is_reverse(fragment, mate), paired = sim->mates == 2;
    uint32_t flag = (reverse ? MS_FLAG_REVERSE : 0) | (index == aligned->primary ? 0 : MS_FLAG_SECONDARY);
    if (paired)
        flag |= MS_FLAG_PAIRED | MS_FLAG_PROPER_PAIR | (reverse ? 0 : MS_FLAG_MATE_REVERSE) |
                (mate ? MS_FLAG_READ2 : MS_FLAG_READ1);

    uint8_t *out = put(ms_sim_put_name(sim, aligned->origin, start + MS_BAM_FIXED_BYTES), "", 1);
    uint32_t name_length = (uint32_t)(out - start - MS_BAM_FIXED_BYTES), cigar = (uint32_t)length << 4 | MS_CIGAR_MATCH;
    out = put(out, &cigar, sizeof cigar);
    const uint8_t *bases = place->reads->bases[mate], *quality = place->reads->quality[mate];
    /* The codes 0 to 3 become 1, 2, 4 and 8. A shift would not be vectorised. */
    uint8_t codes[MS_SIM_MAX_READ + 1];
    for (int i = 0; i < length; i++) codes[i] = (uint8_t)(bases[i] + 1 + (bases[i] > 1) + 3 * (bases[i] > 2));
    codes[length] = 0;
    for (int i = 0; i < (length + 1) / 2; i++) *out++ = (uint8_t)(codes[2 * i] << 4 | codes[2 * i + 1]);
    if (reverse) put_reversed(out, quality, length, 0);
    else memcpy(out, quality, (size_t)length);
    out = put_tags(job, aligned, place, mate, out + length);

    int32_t position = mate_position(sim, fragment, mate);
    uint32_t mapq = index == aligned->primary ? (uint32_t)aligned->mapq : 0;
    int32_t fixed[9] = {(int32_t)(out - start - 4),
                        fragment->contig,
                        position,
                        (int32_t)(name_length | mapq << 8 | ms_index_bin(position, (int64_t)position + length) << 16),
                        (int32_t)(1 | flag << 16),
                        length,
                        paired ? fragment->contig : -1,
                        paired ? mate_position(sim, fragment, !mate) : -1,
                        paired * (reverse ? -1 : 1) * fragment->length};
    memcpy(start, fixed, sizeof fixed);
    return out;
}

/* Keep the records of one place that start in the window. */
static int keep(window *job, const alignment *aligned, int index) {
    for (int mate = 0; mate < job->sim->mates; mate++) {
        int64_t place = ms_sim_mate_start(job->sim, &aligned->places[index].fragment, mate);
        if (place < job->start || place >= job->end) continue;
        if (job->room - job->size < RECORD_ROOM) return MS_BUFFER_FULL;
        /* A scrambled order, so that it does not betray where the reads came from. */
        job->keys[job->count++] = (sort_key){place, ms_sim_at(aligned->origin->serial, (uint64_t)mate), job->size};
        job->size = put_record(job, aligned, index, mate, job->records + job->size) - job->records;
    }
    return MS_OK;
}

static int add_unique_fragments(window *job) {
    const ms_sim *sim = job->sim;
    int64_t reach = ms_sim_longest_fragment(sim), start = ms_sim_max(job->start - reach, 0);
    ms_sim_stretch stretch;
    ms_sim_fragment fragment;
    ms_sim_reads reads;
    alignment aligned = {.origin = &fragment, .count = 1, .mapq = UNIQUE_MAPQ};
    int status = ms_sim_stretch_make(sim, start, job->end + reach, &stretch);
    for (ms_sim_walk walk = ms_sim_walk_over(sim, start, job->end);
         !status && ms_sim_walk_next(sim, &walk, &fragment);) {
        if (ms_sim_inside_repeat(&fragment)) continue;
        ms_sim_sequence(sim, &stretch, &fragment, &reads);
        ms_sim_convert(sim, &stretch, &fragment, &reads);
        aligned.places[0] = (placement){.fragment = fragment, .reads = &reads};
        compare(sim, &stretch, aligned.places);
        status = keep(job, &aligned, 0);
    }
    ms_sim_stretch_free(&stretch);
    return status;
}

typedef struct {
    const ms_sim_segment *segment;
    ms_sim_stretch stretch;
    int32_t contig; /* where it starts */
} repeat_copy;

/* The same fragment in another copy. Returns 0 if a contig ends inside it there. */
static int move_to_copy(const ms_sim *sim, const repeat_copy *copy, ms_sim_fragment *fragment) {
    const ms_sim_segment *home = fragment->segment;
    int flipped = home->reverse != copy->segment->reverse;
    fragment->start = copy->segment->start +
                      (flipped ? home[1].start - fragment->start - fragment->length : fragment->start - home->start);
    fragment->bottom ^= flipped;
    fragment->segment = copy->segment;
    for (fragment->contig = copy->contig; sim->contig_starts[fragment->contig + 1] <= fragment->start;)
        fragment->contig++;
    return fragment->start + fragment->length <= sim->contig_starts[fragment->contig + 1];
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

/* Keep the records that the fragments of copy `source` leave in the segment `target`. */
static int add_fragments_of_copy(window *job, const repeat_copy *copies, int count, int source,
                                 const ms_sim_segment *target) {
    const ms_sim *sim = job->sim;
    const ms_sim_stretch *home = &copies[source].stretch;
    ms_sim_fragment fragment;
    ms_sim_reads reads[2];
    alignment aligned = {.origin = &fragment};
    int status = MS_OK;
    for (ms_sim_walk walk = ms_sim_walk_over(sim, home->start, home->end);
         !status && ms_sim_walk_next(sim, &walk, &fragment);) {
        if (fragment.start + fragment.length > home->end) continue;
        ms_sim_sequence(sim, home, &fragment, &reads[0]);
        flip_reads(sim, &reads[0], &reads[1]);
        aligned.count = 0;
        for (int i = 0; i < count; i++) {
            placement *place = &aligned.places[aligned.count];
            place->fragment = fragment;
            if (!move_to_copy(sim, &copies[i], &place->fragment)) continue;
            place->reads = &reads[place->fragment.bottom != fragment.bottom];
            compare(sim, &copies[i].stretch, place);
            aligned.count++;
        }
        choose_primary(&aligned, job->margin, ms_sim_bits(sim, MS_SIM_PRIMARIES, fragment.serial));
        for (int i = 0; i < aligned.count; i++) {
            if (aligned.places[i].fragment.segment != target || (!job->secondary && i != aligned.primary)) continue;
            ms_sim_convert(sim, home, &fragment, &reads[0]);
            flip_reads(sim, &reads[0], &reads[1]);
            status = keep(job, &aligned, i);
        }
    }
    return status;
}

static int add_repeat(window *job, const ms_sim_segment *target) {
    const ms_sim *sim = job->sim;
    repeat_copy copies[MS_SIM_MAX_COPIES];
    int count = 0, status = MS_OK;
    /* Of each copy, only the part that matches the window's share of the target. */
    int64_t reach = ms_sim_longest_fragment(sim), cuts[2] = {ms_sim_max(job->start - reach - target->start, 0),
                                                             ms_sim_max(target[1].start - job->end - reach, 0)};
    for (int32_t index = target->first_copy; index >= 0 && count < MS_SIM_MAX_COPIES && !status; count++) {
        const ms_sim_segment *segment = copies[count].segment = sim->segments + index;
        copies[count].contig = ms_sim_contig_at(sim, segment->start);
        int flipped = segment->reverse != target->reverse;
        status = ms_sim_stretch_make(sim, segment->start + cuts[flipped], segment[1].start - cuts[!flipped],
                                     &copies[count].stretch);
        index = segment->next_copy;
    }
    for (int source = 0; source < count && !status; source++)
        status = add_fragments_of_copy(job, copies, count, source, target);
    while (count--) ms_sim_stretch_free(&copies[count].stretch);
    return status;
}

static int compare_keys(const void *left, const void *right) {
    const sort_key *a = left, *b = right;
    return a->place != b->place ? (a->place > b->place) - (a->place < b->place)
                                : (a->order > b->order) - (a->order < b->order);
}

int64_t ms_sim_bam(const ms_sim *sim, int64_t start, int64_t end, int secondary, int margin, uint8_t *out,
                   int64_t room) {
    size_t most_records = (size_t)(room / (MS_BAM_FIXED_BYTES + sim->read_length) + 1);
    window job = {
        sim, start, end, secondary, margin, malloc((size_t)room), 0, room, malloc(most_records * sizeof(sort_key)), 0};
    int status = job.records && job.keys ? add_unique_fragments(&job) : MS_NO_MEMORY;
    for (const ms_sim_segment *segment = ms_sim_segment_at(sim, start); !status && segment->start < end; segment++)
        if (segment->kind >= MS_SIM_SILENT_REPEAT) status = add_repeat(&job, segment);
    if (!status) {
        qsort(job.keys, (size_t)job.count, sizeof(sort_key), compare_keys);
        for (int64_t i = 0; i < job.count; i++) {
            const uint8_t *record = job.records + job.keys[i].offset;
            out = put(out, record, 4 + (size_t)ms_load32(record));
        }
    }
    free(job.records);
    free(job.keys);
    return status ? status : job.size;
}
