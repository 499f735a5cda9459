#include "context.h"
#include "rescue/stored_read.h"

/* A molecule is taken to have escaped conversion if it keeps 17 in 20 of at least 5 CHH. Real CHH methylation seldom
 * does, and where it does, leaving the molecule out only loses evidence. */
enum { LEAST_CHH = 5, KEPT_PERCENT = 85 };
enum { LEAST_GOOD_CALL = MS_GOOD_QUALITY << 2, MOST_HEAD_BYTES = 32 };

static uint8_t *put_number(uint8_t *at, int64_t number) {
    for (; number > 127; number >>= 7) *at++ = (uint8_t)(number | 128);
    *at++ = (uint8_t)number;
    return at;
}

static int put_read(const ms_stored_read *read, ms_read_cursor *written, ms_buffer *out) {
    if (MOST_HEAD_BYTES + read->difference_count > ms_remaining(out)) return MS_BUFFER_FULL;
    int restarts = !out->used || read->place.contig != written->contig;
    ms_read_cursor last = restarts ? (ms_read_cursor){0} : *written;
    if (read->place.position < last.position || read->place.offset < last.offset) return MS_BAD_ARGUMENT;
    uint8_t *at = ms_cursor(out);
    *at++ = (uint8_t)((read->flags & ~MS_READ_RESTARTS) | (restarts ? MS_READ_RESTARTS : 0));
    if (restarts) at = put_number(at, read->place.contig);
    at = put_number(at, read->place.position - last.position);
    at = put_number(at, read->place.offset - last.offset);
    at = put_number(at, read->length);
    at = put_number(at, read->difference_count);
    memcpy(at, read->differences, (size_t)read->difference_count);
    out->used = at + read->difference_count - out->data;
    *written = read->place;
    return MS_OK;
}

/* The bases from a read's start on; or NULL, with the reference set to what is needed. */
static const uint8_t *bases_at(ms_bases *reference, int64_t contig, int64_t position) {
    if (contig == reference->contig && position >= reference->start && position < reference->end)
        return reference->bases + (position - reference->start);
    *reference = (ms_bases){(int32_t)contig, position, position, NULL};
    return NULL;
}

/* C>T changes less G>A changes. */
static int lead_of_top_strand(const uint8_t *calls, const uint8_t *bases, int64_t length) {
    int lead = 0;
    for (int k = 0; k < length; k++) {
        int base = calls[k] ? calls[k] & 3 : MS_N;
        lead += (bases[k] == MS_C && base == MS_T) - (bases[k] == MS_G && base == MS_A);
    }
    return lead;
}

/* The calls are followed by a vector of zeros. */
static int is_unconverted(const uint8_t *calls, const uint8_t *bases, int64_t length, int strand) {
    int step = strand == MS_PLUS ? 1 : -1, kept = 0, seen = 0;
    uint8_t cytosine = ms_cytosine_of(strand), guanine = ms_cytosine_of(!strand);
    for (int64_t first = 0; first < length; first += MS_VECTOR_BYTES) {
        const uint8_t *at = bases + first;
        ms_bytes call = ms_load_bytes(calls + first);
        ms_bytes is_chh = (ms_bytes)((ms_load_bytes(at) == cytosine) & (ms_load_bytes(at + step) != guanine) &
                                     (ms_load_bytes(at + 2 * step) != guanine));
        ms_bytes counts = is_chh & (ms_bytes)(call >= LEAST_GOOD_CALL);
        seen += ms_count_of(counts);
        kept += ms_count_of(counts & (ms_bytes)((call & 3) == cytosine));
    }
    return seen >= LEAST_CHH && 100 * kept >= KEPT_PERCENT * seen;
}

/* A bit for each of up to 64 calls that is poor, or is not the converted reference. */
static uint64_t differing_calls(const uint8_t *calls, const uint8_t *bases, int64_t count, uint8_t cytosine) {
    uint64_t bits = 0;
    for (int first = 0; first < count; first += MS_VECTOR_BYTES) {
        ms_bytes call = ms_load_bytes(calls + first), base = ms_load_bytes(bases + first);
        ms_bytes converted = base ^ ((ms_bytes)(base == cytosine) & 2);
        bits |= ms_bits_of((ms_bytes)((((call ^ converted) & 3) != 0) | (call < LEAST_GOOD_CALL))) << first;
    }
    return count < 64 ? bits & (((uint64_t)1 << count) - 1) : bits;
}

/* Returns how many cytosines the read keeps. */
static int list_differences(const uint8_t *calls, const uint8_t *bases, int strand, uint8_t *differences,
                            ms_stored_read *read) {
    uint8_t cytosine = ms_cytosine_of(strand), *next = differences;
    int kept = 0;
    for (int64_t first = 0, last = 0; first < read->length; first += 64) {
        uint64_t bits = differing_calls(calls + first, bases + first, ms_min64(read->length - first, 64), cytosine);
        for (; bits; bits &= bits - 1) {
            int64_t k = first + __builtin_ctzll(bits);
            for (; k - last > MS_LONGEST_STEP; last += MS_LONGEST_STEP)
                *next++ = MS_LONGEST_STEP << MS_KIND_BITS | MS_NO_DIFFERENCE;
            int base = calls[k] & 3, is_cytosine = base == cytosine, is_good = calls[k] >= LEAST_GOOD_CALL;
            /* A good call that differs and yet matches the reference is the cytosine. No kind can be predicted. */
            int if_good = bases[k] == base ? MS_KEPT_CYTOSINE : base, if_poor = MS_NO_CALL - is_cytosine;
            *next++ = (uint8_t)((k - last) << MS_KIND_BITS | (if_poor ^ ((if_good ^ if_poor) & -is_good)));
            kept += is_cytosine;
            last = k;
        }
    }
    read->differences = differences;
    read->difference_count = next - differences;
    return kept;
}

/* Lay the calls of its first `length` reference bases, but none of an adapter. */
static void lay_read(const ms_record *record, ms_evidence evidence, int64_t length, uint8_t *calls) {
    int64_t first = evidence.left_adapter, end = record->length - evidence.right_adapter;
    ms_aligned_block block = ms_start_blocks(record->cigar, record->cigar_count, 0);
    while (ms_next_block(&block) && block.position < length) {
        int64_t from = ms_max64(first - block.index, 0);
        int64_t to = ms_min64(ms_min64(block.length, length - block.position), end - block.index);
        if (from < to) ms_lay_calls(record, block.index + from, to - from, calls + block.position + from);
    }
}

/* Mates are one molecule: the leftmost counts as its start, and leaves the bases that they share to the other. */
static int put_record(const ms_record *record, ms_evidence evidence, const uint8_t *bases, int64_t offset,
                      ms_read_cursor *written, ms_buffer *out) {
    int64_t span = ms_record_span(record), position = record->position;
    if (span < 0) return (int)span;
    ms_stored_read read = {.place = {record->contig, position, offset}, .length = ms_min64(span, MS_EVIDENCE_REACH)};
    int mated = (record->flag & MS_FLAG_PROPER_PAIR) && record->mate_contig == record->contig;
    int leftmost = position == record->mate_position ? record->flag & MS_FLAG_READ2 : position < record->mate_position;
    if (mated && leftmost) read.length = ms_min64(read.length, record->mate_position - position);

    uint8_t calls[MS_EVIDENCE_REACH + MS_VECTOR_BYTES], differences[MS_EVIDENCE_REACH];
    memset(calls, 0, (size_t)read.length + MS_VECTOR_BYTES);
    lay_read(record, evidence, read.length, calls);
    int lead = evidence.is_guessed ? lead_of_top_strand(calls, bases, read.length) : 0;
    int strand = !lead ? evidence.strand : lead > 0 ? MS_PLUS : MS_MINUS;

    int kept = list_differences(calls, bases, strand, differences, &read);
    if (kept >= LEAST_CHH && is_unconverted(calls, bases, read.length, strand)) read.flags |= MS_READ_UNCONVERTED;
    if (strand == MS_MINUS) read.flags |= MS_READ_BOTTOM;
    if (!mated || leftmost) read.flags |= MS_READ_STARTS_FRAGMENT;
    if ((uint32_t)(position + (mated ? record->mate_position : 0)) * 0x9E3779B1u >> 31) read.flags |= MS_READ_ODD_HALF;
    return put_read(&read, written, out);
}

int ms_find_differences(const ms_scanner *scanner, int64_t *offset, ms_read_cursor *written, ms_bases *reference,
                        ms_buffer *records, ms_buffer *out) {
    while (ms_remaining(records)) {
        ms_record record;
        ms_evidence evidence;
        int status = ms_next_record(records, &record);
        if (status == MS_OK) status = ms_judge_evidence(scanner, &record, &evidence);
        if (status < 0) return status;
        if (evidence.strand != MS_NO_STRAND) {
            const uint8_t *bases = bases_at(reference, record.contig, record.position);
            if (!bases) break;
            if ((status = put_record(&record, evidence, bases, *offset, written, out)) < 0) return status;
        }
        *offset += record.end - record.start;
        records->used = record.end - records->data;
    }
    return MS_OK;
}

static int put_candidate(const ms_stored_read *read, const uint8_t *bases, ms_buffer *out) {
    int64_t size = ms_candidate_size(read->length, 0);
    if (size > ms_remaining(out)) return MS_BUFFER_FULL;
    int strand = read->flags & MS_READ_BOTTOM;
    ms_candidate *candidate = memset(ms_cursor(out), 0, (size_t)size);
    *candidate = (ms_candidate){.position = (int32_t)read->place.position,
                                .contig = (int32_t)read->place.contig,
                                .size = (uint32_t)size,
                                .first_length = (uint16_t)read->length,
                                .places = 1,
                                .strand = (uint8_t)strand};
    uint8_t *calls = (uint8_t *)(candidate + 1);
    for (int k = 0; k < read->length; k++) calls[k] = MS_USUAL_QUALITY << 2 | ms_converted_base(bases[k], strand);
    for (int64_t i = 0, k = 0; i < read->difference_count; i++) {
        int kind = read->differences[i] & MS_KIND_MASK;
        if ((k += read->differences[i] >> MS_KIND_BITS) >= read->length) return MS_BAD_ARGUMENT;
        if (kind == MS_POOR_CYTOSINE || kind == MS_NO_CALL) calls[k] = 0;
        else if (kind != MS_NO_DIFFERENCE)
            calls[k] = (uint8_t)(MS_USUAL_QUALITY << 2 | (kind == MS_KEPT_CYTOSINE ? ms_cytosine_of(strand) : kind));
    }
    out->used += size;
    return MS_OK;
}

int ms_restore_calls(ms_read_cursor *cursor, ms_bases *reference, ms_buffer *reads, ms_buffer *out) {
    for (ms_stored_read read; ms_remaining(reads); ms_pass_read(cursor, reads, &read)) {
        if (ms_peek_read(cursor, reads, &read) < 0) return MS_BAD_ARGUMENT;
        if (read.flags & MS_READ_LEFT_OUT) continue;
        const uint8_t *bases = bases_at(reference, read.place.contig, read.place.position);
        if (!bases) break;
        int status = put_candidate(&read, bases, out);
        if (status < 0) return status;
    }
    return MS_OK;
}

int ms_leave_out_reads(ms_read_cursor *cursor, ms_buffer *reads, ms_buffer *extents) {
    for (ms_stored_read read; ms_remaining(reads); ms_pass_read(cursor, reads, &read)) {
        if (ms_peek_read(cursor, reads, &read) < 0) return MS_BAD_ARGUMENT;
        int64_t wanted = ms_next_wanted(extents, read.place.offset);
        if (wanted < 0) break;
        if (wanted == read.place.offset) *ms_cursor(reads) |= MS_READ_LEFT_OUT;
    }
    return MS_OK;
}

int ms_sample_reads(ms_read_sampler *sampler, ms_buffer *reads, ms_buffer *even, ms_buffer *odd) {
    if (sampler->period < 1) return MS_BAD_ARGUMENT;
    for (ms_stored_read read; ms_remaining(reads); ms_pass_read(&sampler->cursor, reads, &read)) {
        if (ms_peek_read(&sampler->cursor, reads, &read) < 0) return MS_BAD_ARGUMENT;
        if (read.flags & MS_READ_LEFT_OUT) continue;
        int is_odd = !!(read.flags & MS_READ_ODD_HALF);
        int status = sampler->seen < sampler->run ? put_read(&read, &sampler->written[is_odd], is_odd ? odd : even) : 0;
        if (status < 0) return status;
        if (++sampler->seen == sampler->period) sampler->seen = 0;
    }
    return MS_OK;
}
