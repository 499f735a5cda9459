#include "rescue/bismark.h"

#include "io/bam_write.h"

enum { NO_BASE = 'X' };

typedef struct {
    const uint8_t *start, *end;
} slice;

static slice string_at(const ms_bismark_strings *strings, int64_t index) {
    return (slice){strings->bytes + strings->starts[index], strings->bytes + strings->starts[index + 1]};
}

/* A read along the reference's forward strand. */
typedef struct {
    slice cigar;
    int length;
    uint8_t bases[MS_BISMARK_MAX_READ], qualities[MS_BISMARK_MAX_READ];
    /* The reference letter under each base, or NO_BASE, between the flanks. Deleted bases are left out. */
    uint8_t aligned[MS_BISMARK_MAX_READ + 2 * MS_BISMARK_FLANK];
    int edits, converted_edits; /* NM as Bismark counts it, and the mismatches that conversion cannot explain */
} oriented_read;

static uint8_t complement(uint8_t letter) {
    return letter == 'A' ? 'T' : letter == 'C' ? 'G' : letter == 'G' ? 'C' : letter == 'T' ? 'A' : letter;
}

static uint8_t nibble(uint8_t letter) {
    return letter == 'A' ? 1 : letter == 'C' ? 2 : letter == 'G' ? 4 : letter == 'T' ? 8 : 15;
}

static int differs_after_conversion(uint8_t read, uint8_t reference, int bottom) {
    int both = nibble(read) | nibble(reference);
    return read != reference && both != 15 && both != (bottom ? 1 | 4 : 2 | 8);
}

/* Write the MD tag, and on the way fill in `aligned` and the edits. Conversions count as mismatches. */
static uint8_t *put_md(oriented_read *read, const uint8_t *reference, int bottom, uint8_t *out) {
    const uint8_t *base = read->bases;
    uint8_t *aligned = ms_put_bytes(read->aligned, reference, MS_BISMARK_FLANK);
    uint64_t matches = 0;
    reference += MS_BISMARK_FLANK;
    read->edits = read->converted_edits = 0;
    out = ms_put_bytes(out, "MDZ", 3);
    for (const uint8_t *entry = read->cigar.start; entry < read->cigar.end; entry += 4) {
        uint32_t operation = ms_load32(entry) & 15, length = ms_load32(entry) >> 4;
        if (ms_cigar_takes_read(operation) && ms_cigar_takes_reference(operation)) {
            for (; length--; base++, reference++) {
                *aligned++ = *reference;
                matches += *base == *reference;
                if (*base == *reference) continue;
                out = ms_put_bytes(ms_put_number(out, matches), reference, 1);
                matches = 0;
                read->edits++;
                read->converted_edits += differs_after_conversion(*base, *reference, bottom);
            }
            continue;
        }
        read->edits += (int)length;
        if (ms_cigar_takes_reference(operation)) {
            out = ms_put_bytes(ms_put_number(out, matches), "^", 1);
            out = ms_put_bytes(out, reference, length);
            matches = 0;
            reference += length;
        } else if (ms_cigar_takes_read(operation)) {
            aligned = (uint8_t *)memset(aligned, NO_BASE, length) + length;
            base += length;
        }
    }
    ms_put_bytes(aligned, reference, MS_BISMARK_FLANK);
    return ms_put_bytes(ms_put_number(out, matches), "", 1);
}

static uint8_t *put_xm(const oriented_read *read, int bottom, uint8_t *out) {
    uint8_t cytosine = bottom ? 'G' : 'C', guanine = complement(cytosine), converted = bottom ? 'A' : 'T';
    int step = bottom ? -1 : 1;
    out = ms_put_bytes(out, "XMZ", 3);
    for (int i = 0; i < read->length; i++) {
        const uint8_t *aligned = read->aligned + MS_BISMARK_FLANK + i;
        const char *calls = "hH";
        for (int distance = 2; distance > 0; distance--) {
            uint8_t next = aligned[distance * step];
            if (next == guanine) calls = distance == 1 ? "zZ" : "xX";
            else if (next == 'N' || next == NO_BASE) calls = "uU";
        }
        int called = *aligned == cytosine && (read->bases[i] == cytosine || read->bases[i] == converted);
        *out++ = called ? (uint8_t)calls[read->bases[i] == cytosine] : '.';
    }
    return ms_put_bytes(out, "", 1);
}

static uint8_t *put_tags(oriented_read *read, const ms_bismark_hit *hit, const uint8_t *reference, uint8_t *out) {
    uint8_t *edits = ms_put_bytes(out, "NMS", 3);
    out = put_xm(read, hit->bottom, put_md(read, reference, hit->bottom, edits + sizeof(uint16_t)));
    ms_put_bytes(edits, &(uint16_t){(uint16_t)read->edits}, sizeof(uint16_t));
    out = ms_put_string_tag(out, "XR", hit->complementary != hit->second ? "GA" : "CT");
    out = ms_put_string_tag(out, "XG", hit->bottom ? "GA" : "CT");
    return hit->places ? ms_put_tag(out, "NH", 'i', &hit->places, sizeof hit->places) : out;
}

/* [complementary][bottom] */
static const char *const STRAND_NAMES[2][2] = {{"OT", "OB"}, {"CTOT", "CTOB"}};

/* On the complementary strands Bismark flags a single read by its converted strand, and swaps read 1 and read 2. */
static uint32_t flag_of(const ms_bismark_hit *hit, const ms_bismark_hit *mate) {
    if (!mate) return hit->contig < 0 ? MS_FLAG_UNMAPPED : hit->bottom ? MS_FLAG_REVERSE : 0;
    if (hit->contig < 0)
        return MS_FLAG_PAIRED | MS_FLAG_UNMAPPED | MS_FLAG_MATE_UNMAPPED |
               (hit->second ? MS_FLAG_READ2 : MS_FLAG_READ1);
    return MS_FLAG_PAIRED | MS_FLAG_PROPER_PAIR | (hit->reverse ? MS_FLAG_REVERSE : MS_FLAG_MATE_REVERSE) |
           (hit->second != hit->complementary ? MS_FLAG_READ2 : MS_FLAG_READ1);
}

static int32_t template_length(const ms_bismark_hit *hit, const ms_bismark_hit *mate) {
    int32_t end = hit->position + hit->span, mate_end = mate->position + mate->span;
    int leftmost = hit->position < mate->position || (hit->position == mate->position && !hit->reverse);
    int32_t last = end > mate_end ? end : mate_end;
    return leftmost ? last - hit->position : mate->position - last;
}

static int orient(const ms_bismark_batch *batch, const ms_bismark_hit *hit, oriented_read *read) {
    int64_t line = MS_BISMARK_LINES * ((int64_t)hit->read * batch->mates + hit->second);
    slice bases = string_at(&batch->reads, line + 1), qualities = string_at(&batch->reads, line + 2);
    if (bases.end - bases.start > MS_BISMARK_MAX_READ || bases.end - bases.start != qualities.end - qualities.start)
        return MS_BAD_ARGUMENT;
    read->length = (int)(bases.end - bases.start);
    for (int i = 0; i < read->length; i++) {
        read->bases[i] = hit->reverse ? complement(bases.end[-1 - i]) : bases.start[i];
        read->qualities[i] = (uint8_t)((hit->reverse ? qualities.end[-1 - i] : qualities.start[i]) - '!');
    }
    read->cigar = string_at(&batch->cigars, hit->cigar);
    int64_t size = read->cigar.end - read->cigar.start;
    ms_record view = {.cigar = read->cigar.start, .cigar_count = (uint16_t)(size / 4), .length = read->length};
    if (size != 4 * view.cigar_count || read->length == 0) return MS_BAD_ARGUMENT;
    return ms_record_span(&view) == hit->span ? MS_OK : MS_BISMARK_BAD_SAM;
}

/* Returns the record's size. */
static int64_t put_record(const ms_bismark_batch *batch, const ms_bismark_hit *hit, const ms_bismark_hit *mate,
                          int is_secondary, const uint8_t *reference, uint8_t *start, int64_t capacity) {
    oriented_read read;
    int status = orient(batch, hit, &read);
    if (status) return status;
    slice name = string_at(&batch->reads, MS_BISMARK_LINES * (int64_t)hit->read * batch->mates);
    int64_t name_size = name.end - name.start, cigar_count = (read.cigar.end - read.cigar.start) / 4;
    if (name_size > MS_BISMARK_MAX_NAME) return MS_BAD_ARGUMENT;
    /* At most: the fixed fields and short tags; each operation in CIGAR and MD; SEQ, QUAL and XM; each base in MD. */
    int64_t most = 110 + 9 * cigar_count + 3 * read.length + 2 * hit->span;
    if (capacity < most + name_size + batch->last_tags_size) return MS_BUFFER_FULL;

    uint8_t *out = ms_put_bytes(start + MS_BAM_FIXED_BYTES, name.start, (size_t)name_size);
    *out++ = 0;
    out = ms_put_bytes(out, read.cigar.start, 4 * (size_t)cigar_count);
    for (int i = 0; i < read.length; i += 2)
        *out++ = (uint8_t)(nibble(read.bases[i]) << 4 | (i + 1 < read.length ? nibble(read.bases[i + 1]) : 0));
    out = ms_put_bytes(out, read.qualities, (size_t)read.length);
    if (hit->contig >= 0) {
        out = put_tags(&read, hit, reference, out);
        if (read.converted_edits > hit->edits) return MS_BISMARK_OTHER_GENOME;
        if (batch->names_strand) out = ms_put_string_tag(out, "YS", STRAND_NAMES[!!hit->complementary][!!hit->bottom]);
    }
    out = ms_put_bytes(out, batch->last_tags, (size_t)batch->last_tags_size);

    ms_bam_fields fields = {.contig = hit->contig,
                            .position = hit->position,
                            .name_length = (uint8_t)(name_size + 1),
                            .mapq = hit->is_best,
                            .cigar_count = (uint16_t)cigar_count,
                            .flag = (uint16_t)(flag_of(hit, mate) | (is_secondary ? MS_FLAG_SECONDARY : 0)),
                            .length = read.length,
                            .mate_contig = mate ? mate->contig : -1,
                            .mate_position = mate ? mate->position : -1,
                            .template_length = mate ? template_length(hit, mate) : 0};
    ms_finish_record(start, out, fields, hit->span ? hit->span : 1);
    return out - start;
}

int64_t ms_bismark_records(ms_bismark_batch *batch, const ms_bismark_hit *hits, int64_t count, uint8_t *out,
                           int64_t capacity) {
    int64_t written = 0, offset = 0, reads = batch->reads.count / (MS_BISMARK_LINES * batch->mates);
    if (count % batch->mates) return MS_BISMARK_BAD_SAM;
    for (int64_t i = 0; i < count; i++) {
        const ms_bismark_hit *hit = hits + i, *mate = batch->mates == 2 ? hits + (i ^ 1) : NULL;
        batch->failed_hit = i;
        if (hit->read >= reads || hit->second != i % batch->mates ||
            (mate && (mate->read != hit->read || mate->contig != hit->contig)))
            return MS_BISMARK_BAD_SAM;
        int64_t needed = hit->contig < 0 ? 0 : hit->span + 2 * MS_BISMARK_FLANK;
        if (offset + needed > batch->reference_size || hit->cigar >= batch->cigars.count) return MS_BAD_ARGUMENT;
        int is_secondary = i >= batch->mates && hit[-batch->mates].read == hit->read;
        const uint8_t *reference = batch->reference + offset;
        int64_t size = put_record(batch, hit, mate, is_secondary, reference, out + written, capacity - written);
        if (size < 0) return size;
        written += size;
        offset += needed;
    }
    return written;
}
