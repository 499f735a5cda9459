#include "rescue/scan.h"

#include "aligners/adapters.h"
#include "rescue/items.h"
#include "rescue/stretches.h"

static int read_next(const ms_buffer *records, ms_record *record, ms_read_tags *tags) {
    int status = ms_next_record(records, record);
    if (status < 0) return status;
    return ms_record_span(record) < 0 ? MS_BAM_BAD_CIGAR : ms_decode_tags(record, tags);
}

/* FNV-1a. Reads whose names collide are told apart later, and left where they are. */
static uint64_t hash_text(uint64_t hash, const char *text) {
    do hash = (hash ^ (uint8_t)*text) * 0x100000001B3u;
    while (*text++);
    return hash;
}

/* Merged files may use a name once in each read group. */
static uint64_t name_key(const ms_scanner *scanner, const ms_record *record, const ms_read_tags *tags) {
    uint64_t hash = hash_text(0xCBF29CE484222325u, record->name);
    return tags->read_group && !scanner->list_names ? hash_text(hash, tags->read_group) : hash;
}

static int put_record(ms_buffer *out, uint64_t key, uint32_t note, int64_t offset, const uint8_t *record) {
    size_t size = 4 + (size_t)ms_load32(record);
    ms_record_item *item = (ms_record_item *)ms_new_item(out, key, (int64_t)(sizeof *item + size), note);
    if (!item) return MS_BUFFER_FULL;
    item->offset = offset;
    memcpy(item + 1, record, size);
    return MS_OK;
}

/* bwa's -M flags the pieces of a chimeric read as secondary, but only they have SA.
 * XA alone says nothing, since it lists worse places too. */
static int may_be_multiread(const ms_scanner *scanner, const ms_record *record, const ms_read_tags *tags) {
    if (record->flag & (MS_FLAG_UNMAPPED | MS_FLAG_SUPPLEMENTARY)) return 0;
    if (record->flag & MS_FLAG_SECONDARY) return !tags->is_chimeric;
    if (tags->is_rescued) return 0;
    int is_by_bismark = scanner->has_bismark && ms_has_bismark_tags(tags); /* which writes no multiread */
    return (record->mapq < scanner->unique_mapq && !is_by_bismark) || tags->stated_places > 1;
}

/* bwa gives a pair about MAPQ 18 for each base by which it beats the next place, where a single read gets 5. In another
 * accession than the reference, one or two such bases often mislead. A mate in unique sequence gives 40 or more. */
static int is_near_tie(const ms_scanner *scanner, const ms_record *record, const ms_read_tags *tags) {
    enum { CLEAR_MAPQ = 40 };
    int is_listed = tags->other_places && tags->evidence.source == MS_BY_YD && !tags->is_rescued;
    return scanner->checks_near_ties && is_listed && record->mapq < CLEAR_MAPQ && record->flag & MS_FLAG_PROPER_PAIR &&
           ms_is_primary(record);
}

/* The note of its item, if it has one. */
static uint32_t note_of(const ms_scanner *scanner, const ms_record *record, const ms_read_tags *tags) {
    if (may_be_multiread(scanner, record, tags)) return MS_OF_MULTIREAD;
    return is_near_tie(scanner, record, tags) ? MS_OF_NEAR_TIE : MS_POSSIBLE_MATE;
}

enum {
    WHOLE_SAMPLE = 4096, /* the first untagged reads are all looked at, and then one in SAMPLE_STEP */
    SAMPLE_STEP = 32,
    PLAIN_EXCESS = 8 /* bases beyond twice the other's count, which chance seldom gives a read */
};

/* Conversion leaves a top read with few C, and a bottom read with few G. */
typedef struct {
    int64_t c, g, cg;
} composition;

static composition composition_of(const ms_record *record) {
    composition found = {0};
    uint8_t last = MS_N;
    for (int64_t i = 0; i < record->length; i++) {
        uint8_t base = ms_nibble_base(ms_record_nibble(record, i));
        found.c += base == MS_C;
        found.g += base == MS_G;
        found.cg += last == MS_C && base == MS_G;
        last = base;
    }
    return found;
}

static int plain_strand(composition bases) {
    if (bases.g >= 2 * bases.c + PLAIN_EXCESS) return MS_PLUS;
    return bases.c >= 2 * bases.g + PLAIN_EXCESS ? MS_MINUS : MS_NO_STRAND;
}

static void sample_bases(ms_scanner *scanner, const ms_record *record) {
    composition bases = composition_of(record);
    scanner->rarer_bases += ms_min64(bases.c, bases.g) - bases.cg;
    scanner->commoner_bases += ms_max64(bases.c, bases.g) - bases.cg;
    if (plain_strand(bases) != MS_NO_STRAND)
        ms_compare_with_flags(&scanner->bases_against_flags, plain_strand(bases), record->flag);
}

static int is_sampled(int64_t number) { return number < WHOLE_SAMPLE || number % SAMPLE_STEP == 0; }

/* Positive for one mate alone. HISAT-3N's TLEN runs only to the start of the right mate, so that one completes it. */
static int64_t fragment_length(const ms_record *record) {
    int64_t stated = record->template_length;
    if (!stated || stated != (int64_t)record->mate_position - record->position) return stated;
    return stated < 0 ? ms_record_span(record) - stated : 0;
}

static void note_unique_read(ms_scanner *scanner, const ms_record *record, const ms_read_tags *tags) {
    scanner->unique_reads++;
    uint32_t start = (uint32_t)record->position;
    ms_add_stretch(scanner->covered, ms_stretch(record->contig, start));
    ms_add_stretch(scanner->covered, ms_stretch(record->contig, start + (uint32_t)record->length));
    int strand = tags->evidence.strand;
    if (strand != MS_NO_STRAND) ms_compare_with_flags(&scanner->tags_against_flags, strand, record->flag);
    else if (!tags->is_undecided && is_sampled(scanner->untagged_reads++))
        sample_bases(scanner, record);
    if (!(record->flag & MS_FLAG_PROPER_PAIR)) return;
    int64_t length = fragment_length(record);
    if (length > 0 && length < MS_MAX_CANDIDATE_SPAN) scanner->fragment_lengths[length]++;
}

static int stop_waiting(ms_scanner *scanner, ms_waiting_mate *mate, ms_buffer *by_name) {
    if (!mate->record) return MS_OK;
    if (put_record(by_name, mate->name_key, MS_POSSIBLE_MATE, mate->offset, mate->record) < 0) return MS_BUFFER_FULL;
    mate->record = NULL;
    scanner->waiting_count--;
    return MS_OK;
}

static int stop_waiting_before(ms_scanner *scanner, int64_t offset, ms_buffer *by_name) {
    ms_waiting_mate *beyond = scanner->waiting + MS_WAITING_MATES;
    for (ms_waiting_mate *mate = scanner->waiting; scanner->waiting_count && mate < beyond; mate++)
        if (mate->offset < offset && stop_waiting(scanner, mate, by_name) < 0) return MS_BUFFER_FULL;
    return MS_OK;
}

/* The name is not enough: in a merged file, another pair may have it too. */
static int is_mate_of(const ms_scanner *scanner, const ms_waiting_mate *mate, uint64_t key, const ms_record *record) {
    if (!mate->record || mate->name_key != key || mate->offset < scanner->offset - MS_WAITING_BYTES) return 0;
    ms_record earlier;
    memcpy(&earlier, mate->record, MS_BAM_FIXED_BYTES);
    return (earlier.flag ^ record->flag) & MS_FLAG_READ2 && earlier.mate_position == record->position &&
           earlier.position == record->mate_position;
}

/* Take a primary record that is no multiread. After MS_BUFFER_FULL it can be taken again. */
static int take_other_read(ms_scanner *scanner, const ms_record *record, const ms_read_tags *tags, ms_buffer *by_name) {
    int has_mate = ms_has_mapped_mate(record);
    /* Secondary records that can be placed without a primary must learn that a read has their name. */
    int lists_name = scanner->list_names || ms_lacks_primary(tags);
    uint32_t name_note = ms_is_flagged_second(record->flag) ? MS_NAME_OF_SECOND : MS_NAME_OF_FIRST;
    uint64_t key = has_mate || lists_name ? name_key(scanner, record, tags) : 0;
    ms_waiting_mate *slot = &scanner->waiting[(key ^ key >> 32) % MS_WAITING_MATES];
    int meets_mate = has_mate && is_mate_of(scanner, slot, key, record);
    if (has_mate && !meets_mate && stop_waiting(scanner, slot, by_name) < 0) return MS_BUFFER_FULL;
    if (lists_name && !ms_new_item(by_name, key, sizeof(ms_item), name_note)) return MS_BUFFER_FULL;
    if (has_mate) {
        *slot = (ms_waiting_mate){key, scanner->offset, meets_mate ? NULL : record->start};
        scanner->waiting_count += meets_mate ? -1 : 1;
    }
    if (record->flag & MS_FLAG_UNMAPPED) scanner->unaligned_reads++;
    else note_unique_read(scanner, record, tags);
    return MS_OK;
}

int ms_scan_records(ms_scanner *scanner, ms_buffer *records, ms_buffer *by_name) {
    while (ms_remaining(records)) {
        ms_record record;
        ms_read_tags tags;
        int status = read_next(records, &record, &tags);
        if (status < 0) return status;
        if (scanner->has_bismark && ms_is_raw_bowtie2(&tags)) return MS_RESCUE_CONVERTED_READS;
        uint32_t note = note_of(scanner, &record, &tags);
        if (note != MS_POSSIBLE_MATE) {
            status = put_record(by_name, name_key(scanner, &record, &tags), note, scanner->offset, record.start);
            if (status == MS_OK && note == MS_OF_NEAR_TIE) note_unique_read(scanner, &record, &tags);
        } else if (ms_is_primary(&record)) {
            status = take_other_read(scanner, &record, &tags, by_name);
        }
        if (status < 0) return status;
        if (record.contig >= 0 && record.contig < scanner->contig_count) scanner->has_records[record.contig] = 1;
        scanner->reads += ms_is_primary(&record);
        scanner->offset += record.end - record.start;
        records->used = record.end - records->data;
    }
    return stop_waiting_before(scanner, scanner->offset - MS_WAITING_BYTES, by_name);
}

int ms_scan_finish(ms_scanner *scanner, ms_buffer *by_name) { return stop_waiting_before(scanner, INT64_MAX, by_name); }

static int put_all(const ms_scanner *scanner, ms_buffer *records, int is_realigned, ms_buffer *by_name) {
    while (ms_remaining(records)) {
        ms_record record;
        ms_read_tags tags;
        int status = read_next(records, &record, &tags);
        if (status < 0) return status;
        uint32_t note = is_realigned ? MS_REALIGNED : note_of(scanner, &record, &tags);
        if (put_record(by_name, name_key(scanner, &record, &tags), note, -1, record.start) < 0) return MS_BUFFER_FULL;
        records->used = record.end - records->data;
    }
    return MS_OK;
}

int ms_scan_realigned(const ms_scanner *scanner, ms_buffer *records, ms_buffer *by_name) {
    return put_all(scanner, records, 1, by_name);
}

int ms_scan_picked(const ms_scanner *scanner, ms_buffer *records, ms_buffer *by_name) {
    return put_all(scanner, records, 0, by_name);
}

int ms_judge_evidence(const ms_scanner *scanner, const ms_record *record, ms_evidence *evidence) {
    *evidence = (ms_evidence){.strand = MS_NO_STRAND};
    if (ms_barring_flags(record->flag) || !record->cigar_count) return MS_OK;
    ms_read_tags tags;
    int status = ms_decode_tags(record, &tags);
    if (status < 0 || tags.is_rescued || note_of(scanner, record, &tags) != MS_POSSIBLE_MATE) return status;
    /* Only the reference could say what the bases of these are. */
    if (!ms_spells_out_bases(record) || ms_may_be_unreversed(record, &tags)) return MS_OK;
    int runs_leftward = ms_runs_leftward(record, &tags);
    int32_t adapter = (int32_t)ms_adapter_bases(record, &tags, runs_leftward);
    *(runs_leftward ? &evidence->left_adapter : &evidence->right_adapter) = adapter;
    evidence->strand = tags.evidence.strand;
    if (evidence->strand == MS_NO_STRAND) evidence->strand = ms_strand_by_flags(scanner->library, record->flag);
    if (evidence->strand != MS_NO_STRAND) return MS_OK;
    /* To keep only the plain reads would leave out the methylated ones. */
    composition bases = composition_of(record);
    evidence->is_guessed = plain_strand(bases) == MS_NO_STRAND;
    if (!evidence->is_guessed || !tags.is_undecided) evidence->strand = bases.g >= bases.c ? MS_PLUS : MS_MINUS;
    return MS_OK;
}

static int put_evidence(const ms_scanner *scanner, const ms_record *record, ms_buffer *out) {
    ms_evidence evidence;
    int status = ms_judge_evidence(scanner, record, &evidence);
    if (status < 0 || evidence.strand == MS_NO_STRAND || evidence.is_guessed) return status;
    uint8_t *start = ms_cursor(out);
    if (ms_append(out, record->start, record->tags) < 0) return MS_BUFFER_FULL;
    ms_record copy = *record;
    copy.block_size = (uint32_t)(record->tags - record->start) - 4;
    copy.flag = (uint16_t)((copy.flag & ~MS_FLAG_REVERSE) | (evidence.strand == MS_MINUS ? MS_FLAG_REVERSE : 0));
    memcpy(start, &copy, MS_BAM_FIXED_BYTES);
    return MS_OK;
}

int ms_scan_unique(const ms_scanner *scanner, int64_t *offset, ms_buffer *records, ms_buffer *left_out,
                   ms_buffer *out) {
    while (ms_remaining(records) && ms_remaining(left_out)) {
        ms_record record;
        int status = ms_next_record(records, &record);
        if (status < 0) return status;
        if (ms_next_item(left_out)->key == (uint64_t)*offset) left_out->used += ms_next_item(left_out)->size;
        else if ((status = put_evidence(scanner, &record, out)) < 0) return status;
        *offset += record.end - record.start;
        records->used = record.end - records->data;
    }
    return MS_OK;
}

int64_t ms_next_wanted(ms_buffer *extents, int64_t offset) {
    for (; ms_remaining(extents); extents->used += ms_next_item(extents)->size) {
        const ms_item *extent = ms_next_item(extents);
        if (extent->key == UINT64_MAX) return INT64_MAX;
        if ((int64_t)extent->key + extent->note > offset) return (int64_t)extent->key;
    }
    return -1;
}

int ms_pick_bytes(int64_t *offset, ms_buffer *bytes, ms_buffer *extents, ms_buffer *out) {
    for (int64_t start; ms_remaining(bytes) && (start = ms_next_wanted(extents, *offset)) >= 0;) {
        int is_wanted = start <= *offset;
        int64_t end = is_wanted ? start + ms_next_item(extents)->note : start;
        int64_t size = ms_min64(end - *offset, ms_remaining(bytes));
        if (is_wanted && ms_append(out, ms_cursor(bytes), ms_cursor(bytes) + size) < 0) return MS_BUFFER_FULL;
        *offset += size;
        bytes->used += size;
    }
    return MS_OK;
}
