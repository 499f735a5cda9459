/* One vote for each fragment and position.
 *
 * Every read votes at once. The earlier mate leaves its calls here, and the later one takes back the votes that are
 * too many. So nothing is lost when a mate never comes. A read that is carried over leaves a part in each window.
 */
#include <stdlib.h>

#include "count/private.h"

enum {
    FEWEST_QUEUES = 256,  /* so that ordinary depths seldom rehash */
    MOST_NAMES_TRIED = 32 /* keeps a deep pile of pairs at the same places from taking quadratic time */
};

struct ms_waiting_mate {
    ms_waiting_mate *next;
    uint64_t key;
    int64_t window_start; /* what the offsets of its calls count from */
    uint32_t name;
    uint32_t count : 31, has_later_part : 1;
    ms_call calls[];
};

typedef struct {
    uint64_t own, mate;
    uint32_t name;
} pair_keys;

/* The two halves of a full product, folded together. */
static uint64_t mix(uint64_t hash, uint64_t word) {
    __uint128_t product = (__uint128_t)(hash ^ word ^ 0xD6E8FEB86659FD93u) * 0x9E3779B97F4A7C15u;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static uint64_t hash_text(const char *text, size_t length) {
    uint64_t hash = mix(0, length), word = 0;
    if (length < sizeof word) {
        memcpy(&word, text, length);
        return mix(hash, word);
    }
    for (size_t done = 0; done < length; done += sizeof word) {
        memcpy(&word, text + ms_min64((int64_t)done, (int64_t)(length - sizeof word)), sizeof word);
        hash = mix(hash, word);
    }
    return hash;
}

static int has_mate_number(const char *name, size_t length) {
    if (length < 3 || (name[length - 1] != '1' && name[length - 1] != '2')) return 0;
    return name[length - 2] == '/' || name[length - 2] == '.' || name[length - 2] == '#';
}

/* Mates share a name, or all of it but a mate number. BS-Seeker2 and abismal keep any two names, so theirs are known by
 * their two places. Among pairs at the same places the name decides, or else the order, which sorting keeps. */
static pair_keys keys_of(const ms_count_read *read, int strand) {
    const ms_record *record = &read->record;
    size_t length = record->name_length - 1u;
    int is_numbered = has_mate_number(record->name, length);
    int names_may_differ = read->tags.evidence.source == MS_BY_XO || read->tags.evidence.source == MS_BY_CV;
    uint64_t name = hash_text(record->name, is_numbered ? length - 2 : length);
    uint64_t key = names_may_differ && !is_numbered ? 0 : name;
    if (is_numbered || names_may_differ) {
        key = mix(key, (uint64_t)ms_min64(record->position, record->mate_position));
        key = mix(key, (uint64_t)ms_max64(record->position, record->mate_position));
    }
    unsigned kind = record->flag & (MS_FLAG_SECONDARY | MS_FLAG_SUPPLEMENTARY);
    key = mix(key, kind | (unsigned)read->strand << 1 | (unsigned)strand) ^ (uint64_t)read->is_second;
    return (pair_keys){key, key ^ 1, (uint32_t)name};
}

int ms_match_mates(const ms_count_read *one, const ms_count_read *other) {
    if (one->is_second == other->is_second || one->record.position != other->record.mate_position) return MS_NOT_MATES;
    pair_keys keys = keys_of(one, one->strand), other_keys = keys_of(other, other->strand);
    if (keys.name == other_keys.name) return MS_MATES_BY_NAME;
    return keys.mate == other_keys.own ? MS_MATES_BY_PLACES : MS_NOT_MATES;
}

static int is_passed(const ms_waiting_mate *mate, int64_t place) {
    return mate->window_start + ms_call_offset(mate->calls[mate->count - 1]) < place;
}

static ms_mate_queue *queue_of(const ms_mate_table *table, uint64_t key) {
    return &table->queues[key & (table->queue_count - 1)];
}

static void enqueue(ms_mate_table *table, ms_waiting_mate *mate) {
    ms_mate_queue *queue = queue_of(table, mate->key);
    mate->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = mate;
    queue->last = mate;
    table->mates++;
}

static ms_waiting_mate *dequeue(ms_mate_table *table, ms_mate_queue *queue, ms_waiting_mate *previous) {
    ms_waiting_mate **link = previous ? &previous->next : &queue->first, *mate = *link;
    *link = mate->next;
    if (queue->last == mate) queue->last = previous;
    table->mates--;
    return mate;
}

/* Let go of the mates that the stream has passed, and give the rest twice as many queues as they are. */
static int rehash(ms_mate_table *table, int64_t place) {
    size_t live = 0, queue_count = FEWEST_QUEUES;
    for (size_t i = 0; i < table->queue_count; i++)
        for (ms_waiting_mate *mate = table->queues[i].first; mate; mate = mate->next) live += !is_passed(mate, place);
    while (queue_count < 2 * live) queue_count *= 2;
    ms_mate_table fresh = {calloc(queue_count, sizeof(ms_mate_queue)), queue_count, 0};
    if (!fresh.queues) return MS_NO_MEMORY;
    for (size_t i = 0; i < table->queue_count; i++)
        while (table->queues[i].first) {
            ms_waiting_mate *mate = dequeue(table, &table->queues[i], NULL);
            if (is_passed(mate, place)) free(mate);
            else enqueue(&fresh, mate);
        }
    free(table->queues);
    *table = fresh;
    return MS_OK;
}

void ms_count_free_mates(ms_mate_table *table) {
    for (size_t i = 0; i < table->queue_count; i++)
        while (table->queues[i].first) free(dequeue(table, &table->queues[i], NULL));
    free(table->queues);
}

static int wait_for_mate(ms_counter *counter, const ms_count_read *read, pair_keys keys, const ms_call_list *list) {
    ms_mate_table *table = &counter->waiting;
    if (table->mates >= table->queue_count && rehash(table, counter->voting_place) < 0) return MS_NO_MEMORY;
    size_t call_bytes = (size_t)list->count * sizeof(ms_call);
    ms_waiting_mate *mate = malloc(sizeof *mate + call_bytes);
    if (!mate) return MS_NO_MEMORY;
    mate->key = keys.own;
    mate->name = keys.name;
    mate->window_start = counter->start;
    mate->count = (uint32_t)list->count;
    mate->has_later_part = read->end > counter->start + counter->span;
    memcpy(mate->calls, list->calls, call_bytes);
    enqueue(table, mate);
    return MS_OK;
}

/* Take out the earliest with the same key and name, or failing that with the same key. */
static ms_waiting_mate *claim_mate(ms_mate_table *table, pair_keys keys, int64_t place) {
    if (!table->mates) return NULL;
    ms_mate_queue *queue = queue_of(table, keys.mate);
    ms_waiting_mate *previous = NULL, *before_earliest = NULL, *mate;
    int tried = 0;
    while (tried < MOST_NAMES_TRIED && (mate = previous ? previous->next : queue->first)) {
        if (mate->key == keys.mate) {
            if (is_passed(mate, place)) {
                free(dequeue(table, queue, previous));
                continue;
            }
            if (mate->name == keys.name) return dequeue(table, queue, previous);
            if (!tried++) before_earliest = previous;
        }
        previous = mate;
    }
    return tried ? dequeue(table, queue, before_earliest) : NULL;
}

static void take_back_votes(ms_counter *counter, const ms_waiting_mate *mate, const ms_call_list *list, int is_own) {
    ms_votes *votes = is_own ? counter->votes : counter->opposite_votes;
    int64_t shift = counter->start - mate->window_start, shared = 0, disputed = 0;
    const ms_call *earlier = mate->calls, *earlier_end = earlier + mate->count;
    const ms_call *later = list->calls, *later_end = later + list->count;
    /* Counting the calls before the overlap needs no branch, where stepping over them would. */
    int before = 0, first_offset = (int)(ms_call_offset(*later) + shift);
    for (uint32_t i = 0; i < mate->count; i++) before += (int)ms_call_offset(earlier[i]) < first_offset;
    earlier += before;
    /* Mates mostly show the same at the same cytosines. */
    const ms_call site_and_base = ~((ms_call)255 << 2), moved = (ms_call)shift << 10;
    int64_t most = ms_min64(earlier_end - earlier, later_end - later);
    for (; shared < most && !(((*earlier - moved) ^ *later) & site_and_base); shared++, earlier++, later++)
        votes[ms_call_offset(*later)] -= ms_call_vote(*later);
    while (earlier < earlier_end && later < later_end) {
        int64_t offset = ms_call_offset(*later), lead = ms_call_offset(*earlier) - shift - offset;
        if (lead < 0) {
            earlier++;
        } else if (lead > 0) {
            later++;
        } else {
            if (ms_call_shows(*earlier) == ms_call_shows(*later)) {
                votes[offset] -= ms_call_vote(*later);
            } else {
                if (ms_call_quality(*earlier) <= ms_call_quality(*later)) votes[offset] -= ms_call_vote(*earlier);
                if (ms_call_quality(*later) <= ms_call_quality(*earlier)) votes[offset] -= ms_call_vote(*later);
                disputed++;
            }
            shared++, earlier++, later++;
        }
    }
    if (!is_own) return;
    counter->tally->overlap_bases += shared;
    counter->tally->disputed_bases += disputed;
}

int ms_resolve_mate_overlap(ms_counter *counter, const ms_count_read *read, int strand, const ms_call_list *list) {
    const ms_record *record = &read->record;
    if (!ms_has_mapped_mate(record) || !list->count) return MS_OK;
    int may_follow = 1, may_precede = 1;
    if (record->mate_contig >= 0 && record->mate_position >= 0) {
        int64_t distance = (int64_t)record->mate_position - record->position;
        if (record->mate_contig != record->contig || distance >= read->end - read->start) return MS_OK;
        may_follow = distance >= 0;
        may_precede = distance <= 0;
    }
    pair_keys keys = keys_of(read, strand);
    int has_met = 0;
    for (ms_waiting_mate *mate; may_precede && !has_met; free(mate)) {
        if (!(mate = claim_mate(&counter->waiting, keys, counter->voting_place))) break;
        take_back_votes(counter, mate, list, strand == read->strand);
        has_met = !mate->has_later_part;
    }
    int is_carried = read->start < counter->start;
    return may_follow && (!has_met || is_carried) ? wait_for_mate(counter, read, keys, list) : MS_OK;
}
