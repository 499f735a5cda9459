/* Write the records of a placed fragment, with every field and tag true of the new place. */
#include <math.h>

#include "io/bam_write.h"
#include "rescue/fragment.h"

enum {
    MOST_MAPQ = 40,        /* the model is not to be believed beyond 1 error in 10,000 */
    CIGAR_ENTRY_TEXT = 10, /* nine digits and a letter */
    NEW_TAG_BYTES = 64     /* more than NM, rp, rn, a wider MQ and the padding take */
};

/* One record to write. */
typedef struct {
    const ms_end *end;
    const ms_member *source; /* gives the name, flags and tags */
    const ms_hit *hit;       /* NULL if it is unmapped */
    const ms_hit *mate;      /* NULL if there is none, or it is unmapped */
    int strand, mapq, mate_mapq;
    int is_chosen; /* among its places, so it loses the list of them */
    int is_left;   /* it stays ambiguous */
} draft;

static uint8_t *put_integer_tag(uint8_t *out, const char name[2], int32_t value) {
    int small = value >= 0 && value <= UINT8_MAX;
    return ms_put_tag(out, name, small ? 'C' : 'i', &value, small ? 1 : 4);
}

static uint8_t *put_mate_cigar(uint8_t *out, const ms_hit *mate) {
    out = ms_put_bytes(out, "MCZ", 3);
    for (int i = 0; i < mate->cigar_count; i++) {
        out = ms_put_number(out, mate->cigar[i] >> 4);
        *out++ = (uint8_t)"MIDNSHP=X"[mate->cigar[i] & 15];
    }
    *out = 0;
    return out + 1;
}

static int is_among(const ms_tag *tag, const char *names) {
    for (; *names; names += 2)
        if (ms_tag_is(tag, names)) return 1;
    return 0;
}

static int is_strand_tag(const ms_tag *tag) {
    ms_strand_evidence found = MS_NO_STRAND_EVIDENCE;
    ms_strand_consider(&found, tag, 0);
    int of_bsbolt = ms_tag_is(tag, "YS") && tag->type == 'Z' && tag->size == sizeof "W_C2T" && tag->value[1] == '_';
    return found.strand != MS_NO_STRAND || of_bsbolt || (ms_tag_is(tag, "YD") && tag->type == 'A');
}

static void set_strand(const ms_tag *tag, uint8_t *value, int strand) {
    if (ms_tag_is(tag, "XG")) memcpy(value, strand == MS_PLUS ? "CT" : "GA", 2);
    else if (ms_tag_is(tag, "YD")) *value = (uint8_t)"fr"[strand];
    else if (ms_tag_is(tag, "XB")) *value = (uint8_t)"CG"[strand];
    else if (ms_tag_is(tag, "YS")) *value = (uint8_t)"WC"[strand];
    else if (!ms_tag_is(tag, "CV")) *value = (uint8_t)"+-"[strand];
}

/* Scores, edits and methylation calls, by each aligner's names. XR and YC are the read's own if CT or GA. */
static int describes_alignment(const ms_tag *tag) {
    if (is_among(tag, "XRYC")) return tag->type != 'Z' || tag->size != sizeof "CT";
    return is_among(tag, "NMMDASXSXMXBXCXGXNXOYSZSZCZRYfZfUQBQ") && !is_strand_tag(tag);
}

/* A bit for each tag name. */
typedef struct {
    uint64_t bits[(1 << 16) / 64];
} tag_set;

/* Returns whether the name is new to the set. */
static int add_name(tag_set *set, const uint8_t *name) {
    uint64_t *word = &set->bits[ms_load16(name) / 64], bit = (uint64_t)1 << ms_load16(name) % 64, before = *word;
    *word |= bit;
    return !(before & bit);
}

static void reverse_bytes(uint8_t *bytes, size_t count) {
    for (size_t i = 0; i < count / 2; i++) {
        uint8_t held = bytes[i];
        bytes[i] = bytes[count - 1 - i];
        bytes[count - 1 - i] = held;
    }
}

/* Copy what still holds of a member's tags, but for the names already written. */
static uint8_t *copy_tags(uint8_t *out, const draft *new, const ms_member *from, tag_set *written) {
    int moved = new->hit && new->hit->own != from;
    ms_tag tag;
    for (const uint8_t *cursor = from->record.tags; ms_tag_next(&cursor, from->record.end, &tag) > 0;) {
        if (moved && describes_alignment(&tag)) continue;
        if (new->is_chosen && is_among(&tag, "XAHICCCPrprn")) continue;
        if (!add_name(written, tag.start) || (new->is_left && ms_tag_is(&tag, "NH"))) continue;
        if (new->is_chosen && ms_tag_is(&tag, "NH") && ms_tag_width((uint8_t)tag.type)) {
            out = put_integer_tag(out, "NH", 1);
        } else if (new->mate && ms_tag_is(&tag, "MQ") && ms_tag_width((uint8_t)tag.type)) {
            out = put_integer_tag(out, "MQ", new->mate_mapq);
        } else if (new->mate && ms_tag_is(&tag, "MC")) {
            out = put_mate_cigar(out, new->mate);
        } else {
            uint8_t *value = out + 3;
            out = ms_put_bytes(out, tag.start, 3 + tag.size);
            if (new->is_chosen && is_strand_tag(&tag)) set_strand(&tag, value, new->strand);
            /* Bismark's extractor heeds neither MAPQ nor NH, so it must find no call. */
            if (new->is_left && ms_tag_is(&tag, "XM") && tag.type == 'Z') memset(value, '.', tag.size - 1);
            if (moved && ms_tag_is(&tag, "OQ") && tag.type == 'Z' && new->hit->reverse != ms_is_reverse(from))
                reverse_bytes(value, tag.size - 1);
        }
    }
    return out;
}

static uint8_t *put_bases(uint8_t *out, const ms_hit *hit) {
    const ms_record *record = &hit->bases->record;
    size_t size = (size_t)(record->tags - record->sequence);
    if (ms_is_flipped(hit)) ms_reverse_bases(record, out);
    else memcpy(out, record->sequence, size);
    return out + size;
}

static uint16_t with_bit(uint16_t flag, uint16_t bit, int set) { return (uint16_t)(set ? flag | bit : flag & ~bit); }

static uint16_t flag_of(const draft *new) {
    uint16_t flag = with_bit(new->source->record.flag, MS_FLAG_SECONDARY, 0);
    if (new->end->primary) flag |= new->end->primary->record.flag & MS_FLAG_DUPLICATE;
    if (new->hit) flag = with_bit(flag, MS_FLAG_REVERSE, new->hit->reverse);
    if (new->mate) flag = with_bit(with_bit(flag, MS_FLAG_MATE_UNMAPPED, 0), MS_FLAG_MATE_REVERSE, new->mate->reverse);
    return new->hit && new->mate ? flag | MS_FLAG_PROPER_PAIR : flag;
}

static int32_t template_length(const draft *new) {
    const ms_hit *hit = new->hit, *mate = new->mate;
    if (!hit || !mate) return 0;
    if (ms_paired_by_aligner(hit, mate)) return hit->own->record.template_length;
    int leftmost = hit->position != mate->position ? hit->position < mate->position
                   : hit->reverse != mate->reverse ? !hit->reverse
                                                   : !(new->source->record.flag & MS_FLAG_READ2);
    return (int32_t)(leftmost ? ms_pair_length(hit, mate) : -ms_pair_length(hit, mate));
}

/* An unmapped mate lies with the mapped one, as the SAM specification recommends. */
static void finish_record(uint8_t *start, const uint8_t *end, const draft *new) {
    const ms_record *source = &new->source->record;
    const ms_hit *here = new->hit ? new->hit : new->mate, *there = new->mate ? new->mate : new->hit;
    int paired = source->flag & MS_FLAG_PAIRED;
    ms_bam_fields fields = {.contig = here->contig,
                            .position = here->position,
                            .name_length = source->name_length,
                            .mapq = (uint8_t)new->mapq,
                            .cigar_count = new->hit ? (uint16_t)here->cigar_count : source->cigar_count,
                            .flag = flag_of(new),
                            .length = new->hit ? here->bases->record.length : source->length,
                            .mate_contig = paired ? there->contig : -1,
                            .mate_position = paired ? there->position : -1,
                            .template_length = template_length(new)};
    ms_finish_record(start, end, fields, new->hit ? ms_hit_end(here) - here->position : 1);
}

static int64_t size_of(const ms_member *member) { return member ? member->record.end - member->record.start : 0; }

static int write_record(const draft *new, float posterior, int places, ms_buffer *items) {
    const ms_record *source = &new->source->record;
    const ms_hit *hit = new->hit, *here = hit ? hit : new->mate;
    const ms_member *primary = new->end->primary == new->source ? NULL : new->end->primary;
    int64_t most = (int64_t)sizeof(ms_item) + size_of(new->source) + size_of(primary) + NEW_TAG_BYTES;
    if (hit) most += size_of(hit->bases) + 4 * hit->cigar_count;
    if (new->mate) most += CIGAR_ENTRY_TEXT * new->mate->cigar_count;
    if (most > ms_remaining(items)) return MS_BUFFER_FULL;

    uint8_t *start = ms_cursor(items) + sizeof(ms_item);
    uint8_t *out = ms_put_bytes(start + MS_BAM_FIXED_BYTES, source->name, source->name_length);
    if (hit) out = put_bases(ms_put_bytes(out, hit->cigar, 4u * (size_t)hit->cigar_count), hit);
    else out = ms_put_bytes(out, source->cigar, (size_t)(source->tags - source->cigar));
    if (hit && !hit->own) out = put_integer_tag(out, "NM", hit->edits);
    tag_set written = {{0}};
    out = copy_tags(out, new, new->source, &written);
    if (primary) out = copy_tags(out, new, primary, &written);
    if (new->is_left) out = put_integer_tag(out, "NH", places);
    else if (new->is_chosen) out = put_integer_tag(ms_put_tag(out, "rp", 'f', &posterior, 4), "rn", places);
    finish_record(start, out, new);

    int64_t size = ms_padded(out - ms_cursor(items));
    memset(out, 0, (size_t)(ms_cursor(items) + size - out));
    *(ms_item *)ms_cursor(items) = (ms_item){ms_place(here->contig, here->position), (uint32_t)size, 0};
    items->used += size;
    return MS_OK;
}

int ms_write_placed(const ms_fragment *fragment, const ms_placement *place, double posterior, ms_buffer *out) {
    int mapqs[2], placed_mapq = (int)lround(fmin(-10 * log10(1 - posterior), MOST_MAPQ));
    for (int i = 0; i < 2; i++) {
        const ms_end *end = &fragment->ends[i];
        mapqs[i] = end->ambiguous ? placed_mapq : end->primary ? end->primary->record.mapq : 0;
    }
    for (int i = 0; i < 2; i++) {
        const ms_end *end = &fragment->ends[i];
        const ms_hit *hit = place->hits[i];
        const ms_member *source = hit && hit->own ? hit->own : end->primary;
        draft new = {end, source, hit, place->hits[!i], place->strand, mapqs[i], mapqs[!i], end->ambiguous, 0};
        if (source && write_record(&new, (float)posterior, fragment->place_count, out) < 0) return MS_BUFFER_FULL;
    }
    return MS_OK;
}

int ms_write_doubted(const ms_fragment *fragment, ms_buffer *out) {
    const ms_hit *const *hits = fragment->places->hits;
    for (int i = 0; i < 2; i++) {
        draft new = {&fragment->ends[i], hits[i]->own, hits[i], hits[!i], .mapq = 0, .mate_mapq = 0};
        if (write_record(&new, 0, 0, out) < 0) return MS_BUFFER_FULL;
    }
    return MS_OK;
}

int ms_write_left(const ms_fragment *fragment, const ms_placement *place, int ties, ms_buffer *out) {
    for (int i = 0; i < 2; i++) {
        const ms_hit *hit = place->hits[i];
        if (!hit) continue;
        draft new = {&fragment->ends[i], hit->own, hit, place->hits[!i], place->strand, .is_chosen = 1, .is_left = 1};
        if (write_record(&new, 0, ties, out) < 0) return MS_BUFFER_FULL;
    }
    return MS_OK;
}
