/* The chance that an ambiguous read is from where the aligner left it, and what its mate adds to that. */
#include <math.h>
#include <stdlib.h>

#include "count/private.h"

#define UNLISTED_CHANCE 0.05 /* aligners leave out the list when it is long */
/* Such a read may have a record at each of its places, and nothing says how many there are. */
#define UNCOUNTED_RECORD_CHANCE 0.01
#define BEST_LISTED_CHANCE 0.8 /* one difference decides, and it may be an error or a variant */
#define ANCHORED_CHANCE 0.9 /* the unique mate may itself be misplaced */

enum { NO_MAPQ = 255 };

typedef struct {
    int64_t all, nearby;
} tied_places;

/* The entries of XA with no more edits than the read has here. Each is contig,<sign>position,CIGAR,edits. */
static tied_places count_ties(const ms_count_read *read) {
    tied_places ties = {0};
    for (const char *text = read->tags.other_places; (text = strchr(text, ','));) {
        text += strspn(text, ",+-CG"); /* gemBS puts the strand after the sign */
        int64_t position = ms_read_number(&text);
        if (*text != ',' || !(text = strchr(text + 1, ','))) break;
        text++;
        int is_tied = ms_read_number(&text) <= read->tags.edits;
        ties.all += is_tied;
        ties.nearby += is_tied && llabs(position - 1 - read->record.position) <= MS_COUNT_NEARBY;
        text += strcspn(text, ";");
    }
    return ties;
}

static uint32_t in_parts(double chance) { return (uint32_t)lround(chance * MS_CHANCE_PARTS); }

void ms_weigh_multiread(ms_count_read *read) {
    const ms_read_tags *tags = &read->tags;
    int mapq = read->record.mapq;
    double by_mapq = mapq == NO_MAPQ ? 0 : 1 - pow(10, -mapq / 10.0), chance, anchored = 0.5;
    if (tags->stated_places > 1) {
        chance = 1 / (double)tags->stated_places;
    } else if (read->record.flag & MS_FLAG_SECONDARY) {
        chance = anchored = UNCOUNTED_RECORD_CHANCE;
    } else if (tags->other_places) {
        tied_places ties = count_ties(read);
        chance = ties.all ? 1 / (double)(1 + ties.all) : fmax(by_mapq, BEST_LISTED_CHANCE);
        anchored = ANCHORED_CHANCE / (double)(1 + ties.nearby);
    } else {
        chance = fmax(by_mapq, tags->counted_others ? 1 / (double)(1 + tags->counted_others) : UNLISTED_CHANCE);
    }
    read->chance = in_parts(chance);
    read->chance_if_anchored = in_parts(fmax(chance, anchored));
}

static void remove_shared_calls(ms_call_list *list, const ms_call_list *mate) {
    int kept = 0, at_mate = 0;
    for (int i = 0; i < list->count; i++) {
        int64_t offset = ms_call_offset(list->calls[i]);
        while (at_mate < mate->count && ms_call_offset(mate->calls[at_mate]) < offset) at_mate++;
        int is_shared = at_mate < mate->count && ms_call_offset(mate->calls[at_mate]) == offset;
        if (!is_shared) list->calls[kept++] = list->calls[i];
    }
    list->count = kept;
}

void ms_join_multiread_mates(const ms_counter *counter, ms_held_read *held) {
    ms_count_read *read = &held->read;
    ms_held_read *mate = ms_find_held_mate(&counter->held, read);
    if (mate) {
        /* A pair fits no more places than the mate with the fewer. */
        read->chance = mate->read.chance = (uint32_t)ms_max64(read->chance, mate->read.chance);
    } else if ((mate = ms_find_held_mate(&counter->unique->held, read))) {
        if (read->record.flag & MS_FLAG_PROPER_PAIR) read->chance = read->chance_if_anchored;
        remove_shared_calls(&held->list, &mate->list);
    }
}
