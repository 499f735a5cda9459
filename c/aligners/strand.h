/* Which strand's cytosines a read informs on. Top reads (OT, CTOT) show them at reference C, bottom reads at G. */
#pragma once

#include "aligners/library.h"
#include "io/bam_record.h"

/* The tags that name a strand, the most trusted first. */
enum { MS_BY_XG, MS_BY_YD, MS_BY_ZS, MS_BY_XO, MS_BY_YZ, MS_BY_XB, MS_BY_CV, MS_BY_NO_TAG };

typedef struct {
    int strand; /* MS_PLUS for top, MS_MINUS for bottom, or MS_NO_STRAND */
    int source;
} ms_strand_evidence;

#define MS_NO_STRAND_EVIDENCE ((ms_strand_evidence){MS_NO_STRAND, MS_BY_NO_TAG})

static inline int ms_strand_of_letter(uint8_t letter, char top, char bottom) {
    return letter == top ? MS_PLUS : letter == bottom ? MS_MINUS : MS_NO_STRAND;
}

/* Show it each tag of a record in turn. Aligners give one tag name many meanings, so type and whole value count. */
static inline void ms_strand_consider(ms_strand_evidence *best, const ms_tag *tag, uint16_t flag) {
    ms_strand_evidence found = MS_NO_STRAND_EVIDENCE;
    const uint8_t *value = tag->value;
    size_t letters = tag->type == 'A' ? 1 : tag->type == 'Z' ? tag->size - 1 : 0;
    if (letters == 1) {
        if (ms_tag_is(tag, "YD")) found = (ms_strand_evidence){ms_strand_of_letter(*value, 'f', 'r'), MS_BY_YD};
        else if (tag->type != 'A') return;
        else if (ms_tag_is(tag, "YZ")) found = (ms_strand_evidence){ms_strand_of_letter(*value, '+', '-'), MS_BY_YZ};
        else if (ms_tag_is(tag, "XB")) found = (ms_strand_evidence){ms_strand_of_letter(*value, 'C', 'G'), MS_BY_XB};
        else if (ms_tag_is(tag, "CV")) {
            const char *top_bottom = flag & MS_FLAG_REVERSE ? "AT" : "TA";
            found = (ms_strand_evidence){ms_strand_of_letter(*value, top_bottom[0], top_bottom[1]), MS_BY_CV};
        }
    } else if (letters == 2) {
        if (ms_tag_is(tag, "XG") && (!memcmp(value, "CT", 2) || !memcmp(value, "GA", 2)))
            found = (ms_strand_evidence){ms_strand_of_letter(*value, 'C', 'G'), MS_BY_XG};
        else if (ms_tag_is(tag, "ZS") && (value[1] == '+' || value[1] == '-'))
            found = (ms_strand_evidence){ms_strand_of_letter(*value, '+', '-'), MS_BY_ZS};
    } else if (letters == 3 && ms_tag_is(tag, "XO")) {
        found = (ms_strand_evidence){ms_strand_of_letter(*value, '+', '-'), MS_BY_XO};
    }
    if (found.strand != MS_NO_STRAND && found.source < best->source) *best = found;
}

static inline int ms_is_flagged_second(uint16_t flag) { return flag & MS_FLAG_PAIRED && flag & MS_FLAG_READ2; }

/* In a directional library, single reads and read 1 are top when forward, and read 2 when reverse.
 * In PBAT it is the other way round, and in a non-directional library the flags do not tell. */
static inline int ms_strand_in_library(int library, int is_reverse, int is_second) {
    if (library == MS_LIBRARY_NON_DIRECTIONAL) return MS_NO_STRAND;
    int is_complementary = is_second != (library == MS_LIBRARY_PBAT);
    return is_reverse == is_complementary ? MS_PLUS : MS_MINUS;
}

static inline int ms_strand_by_flags(int library, uint16_t flag) {
    return ms_strand_in_library(library, (flag & MS_FLAG_REVERSE) != 0, ms_is_flagged_second(flag));
}

static inline void ms_compare_with_flags(ms_strand_check *check, int tagged_strand, uint16_t flag) {
    if (tagged_strand == ms_strand_by_flags(MS_LIBRARY_DIRECTIONAL, flag)) check->agreeing++;
    else check->opposing++;
}
