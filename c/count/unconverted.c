/* Whether a read escaped conversion: its CHH are retained where those of the other molecules are not.
 * CG and CHG are no evidence, since one allele or cell type can have them methylated alone.
 * See docs/methods/counting.md. */
#include <math.h>

#include "count/private.h"

enum {
    CALLS_PER_ERROR = 10, /* at least, between PCR copies of one molecule */
    MOST_NEIGHBOURS = 64, /* evenly spaced among more, which keeps a deep pile from taking quadratic time */
    MOST_COPIES = 16      /* more reads alike, with the same ends, are an amplicon's molecules */
};

#define DENSE_LEVEL (1.0 / 3) /* from here up, the other molecules agree */
/* How true molecules spread about the level of their place: a beta distribution with at least these weights. */
#define LEAST_WEIGHT 4.0
#define LEAST_METHYLATED_WEIGHT 0.4
/* What an unconverted molecule retains, and the prior odds of one and of an unconverted part at a given place. */
#define ESCAPED_RETENTION 0.97
#define WHOLE_ODDS 3e-3
#define PART_ODDS 1e-4

typedef struct {
    int64_t retained, converted;
} chh_counts;

/* The part of a read in which retained CHH most outnumber converted ones. */
typedef struct {
    const ms_call *first, *last;
    chh_counts counts;
} retained_part;

static int is_chh_call(const ms_counter *counter, ms_call call) {
    return (ms_call_shows(call) <= MS_SHOWS_CONVERTED) & ms_count_is_chh(counter, ms_call_offset(call));
}

static void count_call(chh_counts *counts, ms_call call) {
    counts->retained += ms_call_shows(call) == MS_SHOWS_RETAINED;
    counts->converted += ms_call_shows(call) == MS_SHOWS_CONVERTED;
}

static int64_t surplus(chh_counts counts) { return counts.retained - counts.converted; }

static retained_part find_retained_part(const ms_counter *counter, const ms_held_read *held, chh_counts *whole) {
    retained_part best = {0}, current = {0};
    for (const ms_call *call = held->list.calls; call < held->list.calls + held->list.count; call++) {
        if (!is_chh_call(counter, *call)) continue;
        if (surplus(current.counts) <= 0) current = (retained_part){.first = call};
        current.last = call;
        count_call(&current.counts, *call);
        count_call(whole, *call);
        if (surplus(current.counts) > surplus(best.counts)) best = current;
    }
    return best;
}

/* What the other reads show within the part. A copy has the read's ends and, but for errors, its calls. */
typedef struct {
    chh_counts by_strand[2], of_copies;
    int64_t copies;
} neighbourhood;

static int has_same_ends(const ms_count_read *one, const ms_count_read *other) {
    const ms_record *a = &one->record, *b = &other->record;
    if (one->strand != other->strand) return 0;
    if (ms_has_mapped_mate(a) && a->position == b->mate_position && a->mate_position == b->position) return 1;
    if (one->runs_leftward != other->runs_leftward) return 0;
    return one->runs_leftward ? one->end == other->end : one->start == other->start;
}

static void add_counts(chh_counts *sum, chh_counts more) {
    sum->retained += more.retained;
    sum->converted += more.converted;
}

/* Without a branch, since no call can be predicted. */
static chh_counts count_within(const ms_counter *counter, const ms_call_list *list, retained_part part) {
    int from = (int)ms_call_offset(*part.first), to = (int)ms_call_offset(*part.last), before = 0, through = 0;
    for (int i = 0; i < list->count; i++) {
        before += (int)ms_call_offset(list->calls[i]) < from;
        through += (int)ms_call_offset(list->calls[i]) <= to;
    }
    ms_votes votes = 0;
    for (const ms_call *call = list->calls + before; call < list->calls + through; call++) {
        votes += ms_call_vote(*call) & -(ms_votes)ms_count_is_chh(counter, ms_call_offset(*call));
    }
    int64_t retained = (uint32_t)votes, total = (int64_t)(votes >> 32);
    return (chh_counts){retained, total - retained};
}

/* The CHH within the part that both reads show, and show differently. */
static int64_t count_differences(const ms_counter *counter, const ms_call_list *list, retained_part part) {
    int64_t differences = 0;
    const ms_call *own = part.first;
    for (const ms_call *call = list->calls; call < list->calls + list->count; call++) {
        int64_t offset = ms_call_offset(*call);
        if (offset > ms_call_offset(*part.last)) break;
        if (!is_chh_call(counter, *call)) continue;
        while (ms_call_offset(*own) < offset) own++;
        differences += ms_call_offset(*own) == offset && ms_call_shows(*own) != ms_call_shows(*call);
    }
    return differences;
}

static void add_neighbour(const ms_counter *counter, const ms_count_read *read, retained_part part,
                          const ms_held_read *other, int64_t stands_for, neighbourhood *seen) {
    chh_counts counts = count_within(counter, &other->list, part);
    int64_t calls = counts.retained + counts.converted;
    int is_copy =
        has_same_ends(read, &other->read) && count_differences(counter, &other->list, part) * CALLS_PER_ERROR <= calls;
    add_counts(is_copy ? &seen->of_copies : &seen->by_strand[other->read.strand], counts);
    if (is_copy && calls) seen->copies += stands_for;
}

static void add_neighbours(const ms_counter *counter, const ms_count_read *read, retained_part part,
                           const ms_held_reads *held, neighbourhood *seen) {
    int64_t from = counter->start + ms_call_offset(*part.first), to = counter->start + ms_call_offset(*part.last);
    int64_t first = ms_max64(ms_first_held_over(held, from), ms_first_held_from(held, read->start - MS_COUNT_NEARBY));
    int64_t end = ms_first_held_from(held, ms_min64(to, read->start + MS_COUNT_NEARBY) + 1);
    int64_t step = (end - first + MOST_NEIGHBOURS - 1) / MOST_NEIGHBOURS;
    for (int64_t i = first; i < end; i += step) {
        const ms_held_read *other = ms_held_at(held, i);
        if (&other->read != read && ms_match_mates(read, &other->read) != MS_MATES_BY_NAME)
            add_neighbour(counter, read, part, other, step, seen);
    }
}

static double level_of(chh_counts counts, double retained_beforehand) {
    return ((double)counts.retained + retained_beforehand) / (double)(counts.retained + counts.converted + 2);
}

/* The level on both strands, or on the read's own if that is higher: CHH methylation need not be symmetric. */
static double level_of_others(const ms_counter *counter, const ms_count_read *read, retained_part part) {
    neighbourhood seen = {0};
    add_neighbours(counter, read, part, &counter->held, &seen);
    if (counter->unique) add_neighbours(counter, read, part, &counter->unique->held, &seen);
    chh_counts own = seen.by_strand[read->strand], both = seen.by_strand[!read->strand];
    int has_others = own.retained + own.converted + both.retained + both.converted > 0;
    if (seen.copies > MOST_COPIES || !has_others) add_counts(&own, seen.of_copies);
    add_counts(&both, own);
    return fmax(level_of(both, 0.5), level_of(own, 0));
}

/* The log of the chance of a read's calls, if its own level is drawn from a beta distribution. */
static double log_chance(chh_counts counts, double alpha, double beta) {
    double sum = 0, weight = alpha + beta;
    for (int64_t i = 0; i < counts.retained; i++) sum += log(alpha++ / weight++);
    for (int64_t i = 0; i < counts.converted; i++) sum += log(beta++ / weight++);
    return sum;
}

int ms_escaped_conversion(const ms_counter *counter, const ms_held_read *held) {
    chh_counts whole = {0};
    retained_part part = find_retained_part(counter, held, &whole);
    if (surplus(part.counts) < MS_FEWEST_RETAINED_CHH) return 0;
    double level = level_of_others(counter, &held->read, part);
    if (level >= DENSE_LEVEL) return 0;
    double weight = fmax(LEAST_WEIGHT, LEAST_METHYLATED_WEIGHT / level), alpha = level * weight, beta = weight - alpha;
    double if_whole = (double)whole.retained * log(ESCAPED_RETENTION);
    if_whole += (double)whole.converted * log(1 - ESCAPED_RETENTION);
    return log(WHOLE_ODDS) + if_whole > log_chance(whole, alpha, beta) ||
           log(PART_ODDS) + log_chance(part.counts, 2, 1) > log_chance(part.counts, alpha, beta);
}
