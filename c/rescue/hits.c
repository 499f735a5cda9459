/* The alignments of one end of a fragment, from its records and from XA in each aligner's dialect. */
#include "rescue/fragment.h"

/* Two mates must fit in one candidate. */
#define MAX_READ_BASES (MS_MAX_CANDIDATE_SPAN / 2 - 1)

static uint32_t cigar_entry(int64_t length, unsigned operation) { return (uint32_t)length << 4 | operation; }
static int is_clip(uint32_t entry) { return (entry & 15) == MS_CIGAR_SOFT_CLIP || (entry & 15) == MS_CIGAR_HARD_CLIP; }

/* Longer is better, and at equal length the record with QUAL. */
static int64_t fullness(const ms_member *member) {
    const ms_record *record = &member->record;
    return ms_spells_out_bases(record) ? 2 * (int64_t)record->length + ms_has_qualities(record) : 0;
}

/* A CIGAR is read into the pool with two free entries on each side, where its clips are then written anew. */
enum { CLIP_ENTRIES = 2 };

static uint32_t *reserve_cigar(ms_fragment *fragment, size_t entries) {
    if (entries + 2 * CLIP_ENTRIES > (size_t)(MS_MAX_CIGAR_ENTRIES - fragment->cigars_used)) return NULL;
    uint32_t *cigar = fragment->cigars + fragment->cigars_used + CLIP_ENTRIES;
    fragment->cigars_used += (int)entries + 2 * CLIP_ENTRIES;
    return cigar;
}

/* Clip hard what the hit's bases lack, and softly the rest. Returns 0 if the CIGAR is not one of those bases. */
static int fit_cigar(ms_hit *hit, uint32_t *first, uint32_t *end) {
    const ms_record *bases = &hit->bases->record;
    int64_t hard_left = ms_hard_clip(bases, ms_is_flipped(hit)), hard_right = ms_hard_clip(bases, !ms_is_flipped(hit));
    int64_t left = -hard_left, right = -hard_right, aligned = 0, span = 0;
    while (first < end && is_clip(*first)) left += *first++ >> 4;
    while (first < end && is_clip(end[-1])) right += *--end >> 4;
    for (const uint32_t *entry = first; entry < end; entry++) {
        if (is_clip(*entry)) return 0;
        if (ms_cigar_takes_read(*entry & 15)) aligned += *entry >> 4;
        if (ms_cigar_takes_reference(*entry & 15)) span += *entry >> 4;
    }
    if (left < 0 || right < 0 || left + aligned + right != bases->length) return 0;
    if (span == 0 || span > MAX_READ_BASES || end - first > MAX_READ_BASES) return 0;
    if (left) *--first = cigar_entry(left, MS_CIGAR_SOFT_CLIP);
    if (hard_left) *--first = cigar_entry(hard_left, MS_CIGAR_HARD_CLIP);
    if (right) *end++ = cigar_entry(right, MS_CIGAR_SOFT_CLIP);
    if (hard_right) *end++ = cigar_entry(hard_right, MS_CIGAR_HARD_CLIP);
    hit->cigar = first;
    hit->cigar_count = (int32_t)(end - first);
    hit->span = (int32_t)span;
    return 1;
}

static int add_hit(ms_end *end, const ms_placing_rules *rules, ms_hit hit, uint32_t *cigar, int count) {
    if (end->listed == MS_MAX_PLACES) return MS_RESCUE_TOO_MANY_PLACES;
    hit.rank = end->listed++;
    /* A read is C-to-T or G-to-A as sequenced, so turning it round moves it to the other strand. */
    int known = hit.bases->tags.evidence.strand;
    if (hit.strand == MS_NO_STRAND && known != MS_NO_STRAND) hit.strand = (uint8_t)(known ^ ms_is_flipped(&hit));
    int usable = hit.contig >= 0 && hit.contig < rules->contig_count && hit.position >= 0 &&
                 fit_cigar(&hit, cigar, cigar + count) && ms_hit_end(&hit) <= rules->contig_lengths[hit.contig];
    if (usable) end->hits[end->hit_count++] = hit;
    else end->lost++;
    return MS_GO_ON;
}

static int add_record(ms_fragment *fragment, ms_end *end, const ms_placing_rules *rules, const ms_member *member) {
    const ms_record *record = &member->record;
    uint32_t *cigar = reserve_cigar(fragment, record->cigar_count);
    if (!cigar) return MS_LEFT_TOO_LARGE;
    memcpy(cigar, record->cigar, 4u * record->cigar_count);
    ms_hit hit = {.own = member,
                  .bases = member == end->fullest || fullness(member) == fullness(end->fullest) ? member : end->fullest,
                  .contig = record->contig,
                  .position = record->position,
                  .reverse = (uint8_t)ms_is_reverse(member),
                  .strand = (uint8_t)member->tags.evidence.strand};
    return add_hit(end, rules, hit, cigar, record->cigar_count);
}

static int32_t find_contig(const ms_placing_rules *rules, const char *name, size_t length) {
    int32_t low = 0, high = rules->contig_count;
    while (low < high) {
        int32_t middle = low + (high - low) / 2;
        const char *other = (const char *)rules->names + rules->name_starts[middle];
        int order = strncmp(other, name, length);
        if (order == 0 && !other[length]) return rules->name_contigs[middle];
        if (order < 0) low = middle + 1;
        else high = middle;
    }
    return -1;
}

/* Returns the number of entries, or -1. The text ends at a comma, and each entry takes two characters or more. */
static int read_cigar(const char **text, uint32_t *cigar) {
    static const char letters[] = "MIDNSHP=X";
    int count = 0;
    while (**text != ',') {
        int64_t length = ms_read_number(text);
        const char *letter = memchr(letters, **text, sizeof letters - 1);
        if (length < 0 || length >> 28 || !letter) return -1;
        cigar[count++] = cigar_entry(length, (unsigned)(letter - letters));
        ++*text;
    }
    return count;
}

/* An entry is contig,<sign>position,CIGAR,edits. bwa-meth puts f or r before the contig, and gemBS puts C or G after
 * the sign, for the strand. Some versions add fields, and BISCUIT leaves out the last semicolon. */
static int add_entry(ms_fragment *fragment, ms_end *end, const ms_placing_rules *rules, const char **cursor) {
    const char *text = *cursor;
    ms_hit hit = {.bases = end->fullest, .strand = MS_NO_STRAND};
    if (end->primary->tags.has_prefixed_contigs) {
        hit.strand = (uint8_t)ms_strand_of_letter((uint8_t)*text++, 'f', 'r');
        if (hit.strand == MS_NO_STRAND) return MS_RESCUE_BAD_LIST;
    }
    const char *comma = strchr(text, ',');
    if (!comma || (comma[1] != '+' && comma[1] != '-')) return MS_RESCUE_BAD_LIST;
    hit.contig = find_contig(rules, text, (size_t)(comma - text));
    hit.reverse = comma[1] == '-';
    text = comma + 2;
    end->from_gem = *text == 'C' || *text == 'G';
    if (end->from_gem) hit.strand = (uint8_t)ms_strand_of_letter((uint8_t)*text++, 'C', 'G');
    hit.position = (int32_t)ms_read_number(&text) - 1;
    if (hit.position < 0 || *text++ != ',' || !(comma = strchr(text, ','))) return MS_RESCUE_BAD_LIST;
    uint32_t *cigar = reserve_cigar(fragment, (size_t)(comma - text) / 2);
    if (!cigar) return MS_LEFT_TOO_LARGE;
    int count = read_cigar(&text, cigar);
    if (count <= 0) return MS_RESCUE_BAD_LIST;
    text++;
    hit.edits = (int32_t)ms_read_number(&text);
    if (hit.edits < 0) return MS_RESCUE_BAD_LIST;
    end->extra_edits = hit.edits - end->primary->tags.edits;
    while (*text && *text++ != ';') continue;
    *cursor = text;
    return add_hit(end, rules, hit, cigar, count);
}

int ms_find_hits(ms_fragment *fragment, ms_end *end, const ms_placing_rules *rules) {
    end->fullest = ms_lead_member(end);
    int64_t most = fullness(end->fullest);
    for (const ms_member *member = end->members; member < end->members + end->member_count; member++) {
        if (2 * (int64_t)member->record.length < most || fullness(member) <= most) continue;
        end->fullest = member;
        most = fullness(member);
    }
    if (!most) return MS_LEFT_NO_BASES;
    if (end->fullest->record.length > MAX_READ_BASES) return MS_LEFT_TOO_LARGE;
    int status = end->primary ? add_record(fragment, end, rules, end->primary) : MS_GO_ON;
    if (!end->ambiguous) return status;
    for (int i = 0; i < end->member_count && status == MS_GO_ON; i++)
        if (&end->members[i] != end->primary) status = add_record(fragment, end, rules, &end->members[i]);
    const char *text = end->primary ? end->primary->tags.other_places : NULL;
    while (text && *text && status == MS_GO_ON) status = add_entry(fragment, end, rules, &text);
    if (status < 0) fragment->faulty_record = ms_lead_member(end)->record.start;
    return status;
}
