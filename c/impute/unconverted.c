/* An unconverted molecule adds one C to every site along one strand. So it lies in a run of sites that all show a C,
 * whose counts are more even than methylation would make them, and which the sites around it do not share. */
#include "impute/unconverted.h"

#include <math.h>

#include "context.h"
#include "dispatch.h"
#include "logarithms.h"
#include "status.h"

enum {
    FEWEST_CHH = 4,    /* a shorter run is never evidence enough */
    LONGEST_STEP = 50, /* in bases, between the sites of one read */
    FLANK = 60,        /* in bases, on each side */
    MOST_STACKED = 4,  /* molecules that are tested at once */
    MOST_LAYERS = 8    /* of molecules over one site; where there are more, they act as an even rate */
};

/* A stretch's CHH level has a beta prior with these counts, which leans to the low levels that most stretches have. */
#define PRIOR_C 0.3
#define PRIOR_T 3.0
/* The odds that a run has a level of its own, which the other strand shares or does not. */
#define OWN_REGION 3e-3
#define OWN_STRAND 3e-4
/* The odds that the other strand says nothing of this one, as it holds an unconverted molecule too. */
#define ODD_OPPOSITE 3e-2
/* The chance that a molecule ends just where the run does, if other reads go on. */
#define ENDS_HERE 0.2

typedef struct {
    double c, t;
} calls;

typedef struct {
    int64_t first, last; /* rows; those between them may be of the other strand */
    int strand;
    uint32_t molecules; /* each site with reads shows at least this many C */
} run;

/* The CHH calls around a run. */
typedef struct {
    calls opposite;  /* facing it, on the other strand */
    calls flanks[2]; /* on its own strand, and on the other */
} surroundings;

static inline calls sum(calls a, calls b) { return (calls){a.c + b.c, a.t + b.t}; }

static inline int is_chh(const ms_sites *sites, int64_t row) { return ms_context_class(sites->context[row]) == MS_CHH; }

static inline int has_reads_on(const ms_sites *sites, int64_t row, int strand) {
    return (sites->strand[row] == strand) & (sites->total[row] > 0);
}

static inline int is_within(const ms_sites *sites, int64_t row, int64_t other, int64_t bases) {
    if (other < 0 || other >= sites->count || sites->contig[other] != sites->contig[row]) return 0;
    int64_t distance = sites->position[other] - sites->position[row];
    return distance <= bases && -distance <= bases;
}

static inline calls chh_calls(const ms_sites *sites, int64_t row) {
    double counts = is_chh(sites, row), c = sites->methylated[row];
    return (calls){counts * c, counts * (sites->total[row] - c)};
}

/* Stirling's series, less its constant. The library's lgamma writes to a global, so threads cannot share it. */
static inline double log_gamma(double x) {
    double shifted = x + 2;
    return (shifted - 0.5) * ms_log(shifted) - shifted + 1 / (12 * shifted) - ms_log(x * (x + 1));
}

static inline double log_beta(double a, double b) { return log_gamma(a) + log_gamma(b) - log_gamma(a + b); }

enum { POOLS = 8 };

/* For each pool of calls, the log of their chance, in their order, if they share one level. */
static int at_one_level(const calls *restrict pools, double *restrict logs) {
    double prior = log_beta(PRIOR_C, PRIOR_T);
    for (int pool = 0; pool < POOLS; pool++) {
        logs[pool] = log_beta(pools[pool].c + PRIOR_C, pools[pool].t + PRIOR_T) - prior;
    }
    return MS_OK;
}

static int each_at_one_level(const calls *pools, double *logs);
MS_DISPATCHED(int, each_at_one_level, at_one_level, (const calls *pools, double *logs), (pools, logs))

/* The same for a run's calls with those around it, however the levels are shared among them. */
static double as_methylation(calls own, const surroundings *around) {
    calls opposite = around->opposite, flanks = sum(around->flanks[0], around->flanks[1]);
    const calls pools[POOLS] = {
        sum(own, sum(opposite, flanks)),                          /* all alike */
        sum(own, opposite), flanks,                               /* a region of its own */
        own, sum(opposite, flanks),                               /* on its own strand alone */
        sum(own, around->flanks[0]), opposite, around->flanks[1], /* an odd opposite strand */
    };
    double logs[POOLS];
    each_at_one_level(pools, logs);
    double alike = logs[0], region = logs[1] + logs[2], strand = logs[3] + logs[4], odd = logs[5] + logs[6] + logs[7];
    double most = fmax(fmax(alike, region), fmax(strand, odd));
    double unlike = OWN_REGION * exp(region - most) + OWN_STRAND * exp(strand - most) + ODD_OPPOSITE * exp(odd - most);
    return most + log(exp(alike - most) + unlike);
}

/* Add the CHH calls beyond one end of a run. Return the chance that its molecule ends there. */
static double add_flank(const ms_sites *sites, int64_t end, int direction, calls flanks[2]) {
    int goes_on = 0;
    for (int64_t row = end + direction; is_within(sites, end, row, FLANK); row += direction) {
        int is_opposite = sites->strand[row] != sites->strand[end];
        flanks[is_opposite] = sum(flanks[is_opposite], chh_calls(sites, row));
        goes_on |= has_reads_on(sites, row, sites->strand[end]);
    }
    return goes_on ? ENDS_HERE : 1;
}

static int holds_molecules(const ms_sites *sites, run r, double prior) {
    calls own = {0};
    surroundings around = {0};
    double site_count = 0, log_ways = 0, ways = 1; /* to order the calls, with the molecules over without */
    for (int64_t row = r.first; row <= r.last; row++) {
        calls here = chh_calls(sites, row);
        if (sites->strand[row] != r.strand) {
            around.opposite = sum(around.opposite, here);
        } else if (here.c > 0) {
            own = sum(own, here);
            site_count++;
            for (uint32_t taken = 0; taken < r.molecules; taken++) ways *= (here.c - taken) / (here.c + here.t - taken);
            if (ways < 1e-200) log_ways += log(ways), ways = 1;
        }
    }
    double ends = add_flank(sites, r.first, -1, around.flanks) * add_flank(sites, r.last, 1, around.flanks);
    double expected = fmin(prior * (own.c + own.t) / site_count, 1), prior_odds = ends;
    for (uint32_t molecule = 1; molecule <= r.molecules; molecule++) prior_odds *= expected / molecule;
    calls rest = {own.c - site_count * r.molecules, own.t};
    double with = as_methylation(rest, &around) + log_ways + log(ways);
    return log(prior_odds) + with > as_methylation(own, &around);
}

static void search(const ms_sites *sites, run span, double prior, int layer);

static void judge(const ms_sites *sites, run r, int64_t chh_count, double prior, int layer) {
    if (chh_count < FEWEST_CHH) return;
    if (!holds_molecules(sites, r, prior)) {
        /* Where molecules overlap, one less may explain little, and all of them everything. */
        if (r.molecules++ < MOST_STACKED) search(sites, r, prior, layer);
        return;
    }
    for (int64_t row = r.first; row <= r.last; row++) {
        uint32_t taken = has_reads_on(sites, row, r.strand) ? r.molecules : 0;
        sites->methylated[row] -= taken;
        sites->total[row] -= taken;
    }
    r.molecules = 1;
    if (layer + 1 < MOST_LAYERS) search(sites, r, prior, layer + 1);
}

/* Judge each run within a span of one strand. */
static void search(const ms_sites *sites, run span, double prior, int layer) {
    run r = {-1, -1, span.strand, span.molecules};
    int64_t chh_count = 0;
    for (int64_t row = span.first; row <= span.last; row++) {
        if (!has_reads_on(sites, row, span.strand)) continue;
        int is_in_run = sites->methylated[row] >= span.molecules;
        if (r.first >= 0 && (!is_in_run || !is_within(sites, r.last, row, LONGEST_STEP))) {
            judge(sites, r, chh_count, prior, layer);
            r.first = -1;
            chh_count = 0;
        }
        if (!is_in_run) continue;
        if (r.first < 0) r.first = row;
        r.last = row;
        chh_count += is_chh(sites, row);
    }
    judge(sites, r, chh_count, prior, layer);
}

/* Search the sites of one strand that all show a C, back from a row. */
__attribute__((noinline)) static void search_before(const ms_sites *sites, int64_t end, int strand, double prior) {
    int64_t first = end;
    while (first > 0 && !(has_reads_on(sites, first - 1, strand) & !sites->methylated[first - 1])) first--;
    search(sites, (run){first, end - 1, strand, 1}, prior, 0);
}

/* What a site does to the open run of each strand, as a bit for each strand in each pair. */
enum { ADDS_CHH = 1, ENDS_RUN = 4, EVENTS = 16 };
enum { BATCH_SITES = 1024 };

static void list_events(const ms_sites *sites, int64_t first, int64_t count, uint8_t *restrict events) {
    for (int64_t at = 0, row = first; at < count; at++, row++) {
        uint8_t shows_c = sites->methylated[row] > 0, only_t = (sites->total[row] > 0) & !shows_c;
        uint8_t adds_chh = shows_c & ms_is_of_class(sites->context[row], MS_CHH);
        uint8_t event = (uint8_t)(ADDS_CHH * adds_chh + ENDS_RUN * only_t);
        uint8_t on_plus = -(sites->strand[row] == MS_PLUS), on_minus = -(sites->strand[row] == MS_MINUS);
        events[at] = (uint8_t)((event & on_plus) | ((event + event) & on_minus));
    }
}

/* Long runs are rare, so this pass only counts, with no branch on a site's reads, and leaves them to `search`. */
static int drop(const ms_sites *chunk, double prior) {
    const ms_sites copy = *chunk, *sites = &copy;
    if (sites->count > UINT32_MAX) return MS_BAD_ARGUMENT;
    /* One word counts the CHH sites in the open runs: the plus strand's in its low half, the other's in its high. */
    const uint64_t one[2] = {1, (uint64_t)1 << 32}, half[2] = {UINT32_MAX, (uint64_t)UINT32_MAX << 32};
    const uint64_t enough = ~((FEWEST_CHH - 1) * (one[MS_PLUS] + one[MS_MINUS]));
    _Static_assert(!(FEWEST_CHH & (FEWEST_CHH - 1)), "a mask finds the counts that reach a power of two");
    uint64_t added[EVENTS] = {0}, ended[EVENTS] = {0}, chh_counts = 0;
    for (int strand = MS_PLUS; strand <= MS_MINUS; strand++) {
        added[ADDS_CHH << strand] = one[strand];
        ended[ENDS_RUN << strand] = half[strand];
    }
    for (int64_t first = 0; first < sites->count; first += BATCH_SITES) {
        int64_t count = sites->count - first < BATCH_SITES ? sites->count - first : BATCH_SITES;
        uint8_t events[BATCH_SITES];
        list_events(sites, first, count, events);
        for (int64_t at = 0; at < count; at++) {
            uint64_t ends = ended[events[at]];
            if (chh_counts & ends & enough) search_before(sites, first + at, sites->strand[first + at], prior);
            chh_counts = (chh_counts + added[events[at]]) & ~ends;
        }
    }
    for (int strand = MS_PLUS; strand <= MS_MINUS; strand++) {
        if (chh_counts & half[strand] & enough) search_before(sites, sites->count, strand, prior);
    }
    return MS_OK;
}

MS_DISPATCHED(int, ms_drop_unconverted, drop, (const ms_sites *sites, double prior), (sites, prior))

static int sum_windows(const ms_sites *whole, const ms_sites *kept, ms_chh_window *windows, int64_t window_count) {
    if (kept->count != whole->count) return MS_BAD_ARGUMENT;
    if (window_count != (whole->count + MS_CHH_WINDOW_ROWS - 1) / MS_CHH_WINDOW_ROWS) return MS_BAD_ARGUMENT;
    for (int64_t window = 0; window < window_count; window++) {
        int64_t first = window * MS_CHH_WINDOW_ROWS;
        int64_t end = window + 1 < window_count ? first + MS_CHH_WINDOW_ROWS : whole->count;
        ms_chh_window sums = {0};
        for (int64_t row = first; row < end; row++) {
            uint32_t counts = -(uint32_t)ms_is_of_class(whole->context[row], MS_CHH);
            sums.sites += counts & 1;
            sums.calls += counts & whole->total[row];
            sums.kept_calls += counts & kept->total[row];
            sums.kept_methylated += counts & kept->methylated[row];
        }
        windows[window] = sums;
    }
    return MS_OK;
}

MS_DISPATCHED(int, ms_sum_chh_windows, sum_windows,
              (const ms_sites *whole, const ms_sites *kept, ms_chh_window *windows, int64_t window_count),
              (whole, kept, windows, window_count))
