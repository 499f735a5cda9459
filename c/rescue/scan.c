#include "rescue/scan.h"

#include "rescue/tags.h"

/* BISCUIT's XB is two counts; other aligners' is something else. */
static int64_t counted_others(const char *text) {
    int64_t on_primary = ms_read_number(&text);
    if (on_primary < 0 || *text++ != ',') return 0;
    int64_t on_alternate = ms_read_number(&text);
    return on_alternate < 0 || *text ? 0 : on_primary + on_alternate;
}

int ms_read_marks(const ms_record *record, ms_marks *marks) {
    *marks = (ms_marks){.strand = MS_NO_STRAND_EVIDENCE};
    const uint8_t *cursor = record->tags;
    ms_tag tag;
    int status;
    while ((status = ms_tag_next(&cursor, record->end, &tag)) > 0) {
        ms_strand_consider(&marks->strand, &tag, record->flag);
        const char *text = (const char *)tag.value;
        if (tag.type == 'Z') {
            if (ms_tag_is(&tag, "XA") && strchr(text, ',')) marks->other_places = text;
            else if (ms_tag_is(&tag, "RG")) marks->read_group = text;
            else if (ms_tag_is(&tag, "SA")) marks->chimeric = 1;
            else if (ms_tag_is(&tag, "YD")) marks->from_bwameth = 1;
            else if (ms_tag_is(&tag, "YT")) marks->from_bowtie = 1;
            else if (ms_tag_is(&tag, "XB")) marks->counted_others = counted_others(text);
            else if (ms_tag_is(&tag, "YS") && tag.size == sizeof "W_C2T" && text[1] == '_') marks->bsbolt_strand = text;
        } else if (ms_tag_is(&tag, "NH")) {
            ms_tag_integer(&tag, &marks->stated_places);
        } else if (ms_tag_is(&tag, "NM")) {
            ms_tag_integer(&tag, &marks->edits);
        } else if (ms_tag_is(&tag, "rp") && tag.type == 'f') {
            marks->rescued = 1;
        }
    }
    return status;
}

static int read_next(const ms_buffer *records, ms_record *record, ms_marks *marks) {
    int status = ms_next_record(records, record);
    if (status < 0) return status;
    return ms_record_span(record) < 0 ? MS_BAM_BAD_CIGAR : ms_read_marks(record, marks);
}

/* FNV-1a. Reads whose names collide are told apart later, and left where they are. */
static uint64_t hash_text(uint64_t hash, const char *text) {
    do hash = (hash ^ (uint8_t)*text) * 0x100000001B3u;
    while (*text++);
    return hash;
}

/* Merged files may use a name once in each read group. */
static uint64_t name_key(const ms_record *record, const char *read_group) {
    uint64_t hash = hash_text(0xCBF29CE484222325u, record->name);
    return read_group ? hash_text(hash, read_group) : hash;
}

static uint64_t stream_key(const ms_scanner *scanner, const ms_record *record, const ms_marks *marks) {
    return name_key(record, scanner->list_names ? NULL : marks->read_group);
}

static int put_record(ms_buffer *out, uint64_t key, uint32_t note, int64_t serial, const ms_record *record) {
    size_t size = (size_t)(record->end - record->start);
    ms_record_item *item = (ms_record_item *)ms_new_item(out, key, (int64_t)(sizeof *item + size), note);
    if (!item) return MS_BUFFER_FULL;
    item->serial = serial;
    memcpy(item + 1, record->start, size);
    return MS_OK;
}

/* bwa's -M flags the pieces of a chimeric read as secondary, but only they have SA. */
static int may_be_multiread(const ms_scanner *scanner, const ms_record *record, const ms_marks *marks) {
    if (record->flag & (MS_FLAG_UNMAPPED | MS_FLAG_SUPPLEMENTARY)) return 0;
    return record->flag & MS_FLAG_SECONDARY ? !marks->chimeric : ms_is_ambiguous(record, marks, scanner->unique_mapq);
}

static void note_unique_read(ms_scanner *scanner, const ms_record *record, const ms_marks *marks) {
    scanner->unique_reads++;
    if (marks->strand.strand != MS_NO_STRAND) {
        scanner->tagged++;
        scanner->tagged_as_flags += marks->strand.strand == ms_strand_by_flags(record->flag);
    }
    int32_t length = record->template_length;
    if (record->flag & MS_FLAG_PROPER_PAIR && length > 0 && length < MS_MAX_CANDIDATE_SPAN)
        scanner->fragment_lengths[length]++;
}

int ms_scan_records(ms_scanner *scanner, ms_buffer *records, ms_buffer *by_name, ms_buffer *mate_places) {
    while (ms_room(records)) {
        ms_record record;
        ms_marks marks;
        int status = read_next(records, &record, &marks);
        if (status < 0) return status;
        if (scanner->may_be_ambig_bam && marks.from_bowtie && marks.strand.strand == MS_NO_STRAND)
            return MS_RESCUE_CONVERTED_READS;
        int primary = ms_is_primary(&record);
        if (may_be_multiread(scanner, &record, &marks)) {
            if (ms_room(mate_places) < (int64_t)sizeof(ms_item)) return MS_BUFFER_FULL;
            uint64_t key = stream_key(scanner, &record, &marks);
            status = put_record(by_name, key, MS_FROM_STREAM, scanner->records, &record);
            if (status < 0) return status;
            if (record.flag & MS_FLAG_PAIRED && (primary || ms_lacks_primary(&marks)))
                ms_new_item(mate_places, ms_place(record.mate_contig, record.mate_position), sizeof(ms_item), 0);
        } else if (primary) {
            if (scanner->list_names && !ms_new_item(by_name, name_key(&record, NULL), sizeof(ms_item), MS_NAME_ONLY))
                return MS_BUFFER_FULL;
            if (!(record.flag & MS_FLAG_UNMAPPED)) note_unique_read(scanner, &record, &marks);
        }
        scanner->reads += primary;
        scanner->records++;
        records->used = record.end - records->data;
    }
    return MS_OK;
}

int ms_scan_outside(ms_buffer *records, ms_buffer *by_name) {
    while (ms_room(records)) {
        ms_record record;
        ms_marks marks;
        int status = read_next(records, &record, &marks);
        if (status == MS_OK) status = put_record(by_name, name_key(&record, NULL), MS_FROM_OUTSIDE, -1, &record);
        if (status < 0) return status;
        records->used = record.end - records->data;
    }
    return MS_OK;
}

static const ms_item *next_item(const ms_buffer *items) { return (const ms_item *)ms_cursor(items); }

/* Other reads that start at a mate's place come along too. They form no multiread, so nothing is done with them. */
int ms_scan_mates(const ms_scanner *scanner, int64_t *serial, ms_buffer *records, ms_buffer *mate_places,
                  ms_buffer *by_name) {
    while (ms_room(records) && ms_room(mate_places)) {
        ms_record record;
        int status = ms_next_record(records, &record);
        if (status < 0) return status;
        uint64_t place = ms_place(record.contig, record.position), wanted = next_item(mate_places)->key;
        if (wanted < place) {
            mate_places->used += next_item(mate_places)->size;
            continue;
        }
        int has_mapped_mate = (record.flag & (MS_FLAG_PAIRED | MS_FLAG_MATE_UNMAPPED)) == MS_FLAG_PAIRED;
        if (wanted == place && has_mapped_mate && ms_is_primary(&record)) {
            ms_marks marks;
            status = ms_read_marks(&record, &marks);
            if (status == MS_OK && !may_be_multiread(scanner, &record, &marks))
                status = put_record(by_name, stream_key(scanner, &record, &marks), MS_FROM_STREAM, *serial, &record);
            if (status < 0) return status;
        }
        ++*serial;
        records->used = record.end - records->data;
    }
    return MS_OK;
}

static int is_counted(const ms_record *record) {
    if (!ms_is_primary(record) || record->flag & (MS_FLAG_UNMAPPED | MS_FLAG_QC_FAIL | MS_FLAG_DUPLICATE)) return 0;
    if ((record->flag & (MS_FLAG_PAIRED | MS_FLAG_PROPER_PAIR)) == MS_FLAG_PAIRED) return 0;
    return record->length && record->cigar_count;
}

int ms_scan_unique(const ms_scanner *scanner, ms_buffer *records, ms_buffer *out) {
    while (ms_room(records)) {
        ms_record record;
        int status = ms_next_record(records, &record);
        if (status == MS_OK && is_counted(&record)) {
            ms_marks marks;
            status = ms_read_marks(&record, &marks);
            if (status == MS_OK && !marks.rescued && !ms_is_ambiguous(&record, &marks, scanner->unique_mapq))
                status = ms_append(out, record.start, record.end);
        }
        if (status < 0) return status;
        records->used = record.end - records->data;
    }
    return MS_OK;
}

int ms_splice_records(int64_t *serial, ms_buffer *records, ms_buffer *dropped, ms_buffer *added, ms_buffer *out) {
    while (ms_room(added) && (!records || (ms_room(records) && ms_room(dropped)))) {
        ms_record record;
        int status = records ? ms_next_record(records, &record) : MS_OK;
        if (status < 0) return status;
        if (next_item(added)->key < (records ? ms_place(record.contig, record.position) : UINT64_MAX)) {
            const uint8_t *start = (const uint8_t *)(next_item(added) + 1);
            if (ms_append(out, start, start + 4 + ms_load32(start)) < 0) return MS_BUFFER_FULL;
            added->used += next_item(added)->size;
            continue;
        }
        if (!records) break;
        if (next_item(dropped)->key == (uint64_t)*serial) dropped->used += next_item(dropped)->size;
        else if (ms_append(out, record.start, record.end) < 0) return MS_BUFFER_FULL;
        ++*serial;
        records->used = record.end - records->data;
    }
    return MS_OK;
}
