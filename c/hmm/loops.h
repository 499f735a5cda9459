/* Forward-backward on messages of WIDTH states of type REAL, with unused states at zero. Included once for each shape.
 * Sums are taken in an order that does not depend on VECTOR_BYTES, so every instruction set rounds alike. */

#if VECTOR_BYTES / REAL_BYTES == 2 || WIDTH == 2
#define LANES 2
#define EACH_LANE(f) {f(0), f(1)}
#elif VECTOR_BYTES / REAL_BYTES == 4
#define LANES 4
#define EACH_LANE(f) {f(0), f(1), f(2), f(3)}
#else
#define LANES 8
#define EACH_LANE(f) {f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)}
#endif
#define PARTS (WIDTH / LANES)
#define lanes NAME(lanes)
#define message NAME(message)
#define matrix NAME(matrix)
#define model NAME(model)

typedef REAL lanes __attribute__((vector_size(LANES * sizeof(REAL))));

typedef struct {
    lanes part[PARTS];
} message;

/* Held by crossed diagonals, so that a product needs only swaps: diagonal k has the elements [j ^ k][j]. The later
 * diagonals have their halves swapped, so that they share the swaps of the earlier ones. */
typedef struct {
    message diagonal[WIDTH];
} matrix;

typedef struct {
    message *emission;
    matrix *forward, *backward; /* the transitions, and their transposes */
    int64_t count;
    const uint32_t *row, *entry; /* of each site */
} model;

#define HALF (WIDTH / 2)
#define AT(m, state) (m).part[(state) / LANES][(state) % LANES]
#define PLACE(i, j) ((j) ^ (((i) ^ (j)) & HALF)) /* of the element [i][j] in its diagonal */
#define ELEMENT(m, i, j) AT((m).diagonal[(i) ^ (j)], PLACE(i, j))

INLINE message NAME(times)(message a, message b) {
    UNROLLED for (int p = 0; p < PARTS; p++) a.part[p] *= b.part[p];
    return a;
}

INLINE message NAME(plus)(message a, message b) {
    UNROLLED for (int p = 0; p < PARTS; p++) a.part[p] += b.part[p];
    return a;
}

INLINE message NAME(scaled)(message a, lanes factor) {
    UNROLLED for (int p = 0; p < PARTS; p++) a.part[p] *= factor;
    return a;
}

/* State j takes the value of state j ^ k. */
INLINE message NAME(swapped)(message a, int k) {
    message result;
    UNROLLED for (int p = 0; p < PARTS; p++) {
        lanes v = a.part[p ^ k / LANES];
#define ACROSS(lane) v[(lane ^ bit) % LANES]
        UNROLLED for (int bit = LANES / 2; bit; bit /= 2) {
            if (k & bit) v = (lanes)EACH_LANE(ACROSS);
        }
#undef ACROSS
        result.part[p] = v;
    }
    return result;
}

/* The sum of the states, in every lane. */
INLINE lanes NAME(total)(message a) {
    UNROLLED for (int half = WIDTH / 2; half; half /= 2) a = NAME(plus)(a, NAME(swapped)(a, half));
    return a.part[0];
}

INLINE message NAME(normalised)(message a) { return NAME(scaled)(a, 1 / NAME(total)(a)); }

INLINE message NAME(through)(message a, const matrix *m) {
    message term[WIDTH];
    UNROLLED for (int k = 0; k < WIDTH; k++) term[k] = NAME(times)(NAME(swapped)(a, k % HALF), m->diagonal[k]);
    UNROLLED for (int step = 1; step < HALF; step *= 2) {
        UNROLLED for (int k = 0; k < WIDTH; k += 2 * step) term[k] = NAME(plus)(term[k], term[k + step]);
    }
    return NAME(plus)(term[0], NAME(swapped)(term[HALF], HALF));
}

INLINE message NAME(step_forward)(model m, int64_t site, message alpha) {
    return NAME(times)(NAME(through)(alpha, &m.forward[m.entry[site]]), m.emission[m.row[site]]);
}

INLINE message NAME(step_back)(model m, int64_t site, message beta) {
    return NAME(through)(NAME(times)(beta, m.emission[m.row[site]]), &m.backward[m.entry[site]]);
}

INLINE int NAME(is_below)(message a, REAL limit) {
    typedef int32_t mask __attribute__((vector_size(sizeof(lanes))));
    mask is_large = {0};
    UNROLLED for (int p = 0; p < PARTS; p++) is_large |= (mask)(a.part[p] >= limit);
    return all_zero(&is_large, sizeof is_large);
}

/* Messages only shrink. One whose states all sink below 1 is rescaled by a power of two, which is exact.
 * As a rare branch this leaves the test out of the path from one step to the next. */
INLINE message NAME(rescaled)(message a, int64_t *rescalings) {
    while (__builtin_expect(NAME(is_below)(a, 1), 0) && NAME(total)(a)[0] > 0) {
        a = NAME(scaled)(a, (lanes){0} + RESCALE);
        ++*rescalings;
    }
    return a;
}

INLINE message NAME(advance)(model m, int64_t site, message alpha, int64_t *rescalings) {
    return NAME(rescaled)(NAME(step_forward)(m, site, alpha), rescalings);
}

INLINE message NAME(retreat)(model m, int64_t site, message beta) {
    return NAME(rescaled)(NAME(step_back)(m, site, beta), &(int64_t){0});
}

INLINE message NAME(from_doubles)(const double *values, int states, double least) {
    message a = {0};
    for (int i = 0; i < states; i++) AT(a, i) = (REAL)(values[i] > least ? values[i] : least);
    return a;
}

INLINE message NAME(load)(const float *values) {
    message a = {0};
    UNROLLED for (int i = 0; i < WIDTH; i++) AT(a, i) = values[i];
    return a;
}

INLINE void NAME(store)(float *values, message a) {
    UNROLLED for (int i = 0; i < WIDTH; i++) values[i] = (float)AT(a, i);
    UNROLLED for (int i = WIDTH; i < MS_HMM_MAX_STATES; i++) values[i] = 0;
}

#include "hmm/halves.h"

/* The two directions run in one loop and cross in the middle, since each alone would wait on its own last step. */
INLINE void NAME(posterior)(model m, const ms_hmm_job *job, message alpha, message beta) {
    if (REAL_BYTES == 4 && NAME(posterior_in_halves)(m, job, alpha, beta)) return;
    float(*out)[MS_HMM_MAX_STATES] = (float(*)[MS_HMM_MAX_STATES])job->posterior;
    int64_t rescalings = 0, ahead = 0, back = m.count - 1;
    for (; ahead < back; ahead++, back--) {
        alpha = NAME(advance)(m, ahead, alpha, &rescalings);
        NAME(store)(out[ahead], alpha);
        NAME(store)(out[back], beta);
        beta = NAME(retreat)(m, back, beta);
    }
    if (ahead == back) {
        alpha = NAME(advance)(m, ahead, alpha, &rescalings);
        NAME(store)(out[ahead++], NAME(normalised)(NAME(times)(alpha, beta)));
        beta = NAME(retreat)(m, back--, beta);
    }
    for (; back >= 0; ahead++, back--) {
        alpha = NAME(advance)(m, ahead, alpha, &rescalings);
        NAME(store)(out[ahead], NAME(normalised)(NAME(times)(alpha, NAME(load)(out[ahead]))));
        NAME(store)(out[back], NAME(normalised)(NAME(times)(NAME(load)(out[back]), beta)));
        beta = NAME(retreat)(m, back, beta);
    }
    *job->log_likelihood = log_likelihood(job, NAME(total)(alpha)[0], rescalings);
}

INLINE void NAME(messages)(model m, const ms_hmm_job *job, message alpha, message beta) {
    for (int64_t rescalings = 0, ahead = 0, back = m.count - 1; back >= 0; ahead++, back--) {
        alpha = NAME(advance)(m, ahead, alpha, &rescalings);
        NAME(store)(job->forward + ahead * MS_HMM_MAX_STATES, NAME(normalised)(alpha));
        NAME(store)(job->backward + back * MS_HMM_MAX_STATES, NAME(normalised)(beta));
        beta = NAME(retreat)(m, back, beta);
    }
}

/* Count the move into a site, short of its transition probability, which is the same for all of an entry's moves. */
INLINE void NAME(count_moves)(matrix *moves, message source, message destination) {
    UNROLLED for (int k = 0; k < WIDTH; k++) {
        message move = NAME(times)(NAME(swapped)(source, k % HALF), NAME(swapped)(destination, k & HALF));
        moves->diagonal[k] = NAME(plus)(moves->diagonal[k], move);
    }
}

/* The factor that makes the product of two messages sum to 1. */
INLINE lanes NAME(balance)(message alpha, message beta) { return 1 / NAME(total)(NAME(times)(alpha, beta)); }

/* Count a site and the move into it, from balanced messages. Return its forward message. */
INLINE message NAME(count_forward)(model m, int64_t site, message alpha, message beta, message *visits, matrix *moves) {
    uint32_t row = m.row[site], entry = m.entry[site];
    message next = NAME(step_forward)(m, site, alpha), destination = NAME(times)(beta, m.emission[row]);
    visits[row] = NAME(plus)(visits[row], NAME(times)(next, beta));
    NAME(count_moves)(&moves[entry], alpha, destination);
    return next;
}

/* Count the move into a site, and the site before it, from balanced messages. Return that site's backward message. */
INLINE message NAME(count_back)(model m, int64_t site, message alpha, message beta, message *visits, matrix *moves) {
    uint32_t entry = m.entry[site];
    message destination = NAME(times)(beta, m.emission[m.row[site]]);
    message previous = NAME(through)(destination, &m.backward[entry]);
    if (site) visits[m.row[site - 1]] = NAME(plus)(visits[m.row[site - 1]], NAME(times)(alpha, previous));
    NAME(count_moves)(&moves[entry], alpha, destination);
    return previous;
}

static TARGET void NAME(move_sums_out)(model m, const ms_hmm_job *job, message *visits, matrix *moves) {
    int states = job->tables.states;
    double *row_sum = job->row_sums, *entry_sum = job->entry_sums;
    if (states == WIDTH) {
        for (int64_t at = 0; at < job->tables.row_count * WIDTH; at++) row_sum[at] += ((REAL *)visits)[at];
    } else {
        for (int64_t row = 0; row < job->tables.row_count; row++) {
            for (int i = 0; i < states; i++) *row_sum++ += AT(visits[row], i);
        }
    }
    for (int64_t entry = 0; entry < job->tables.entry_count; entry++) {
        for (int i = 0; i < states; i++) {
            for (int j = 0; j < states; j++) {
                *entry_sum++ += ELEMENT(moves[entry], i, j) * ELEMENT(m.forward[entry], i, j);
            }
        }
    }
}

/* The product of a site's two messages has the same sum at every site. So once the moving message is balanced against
 * the stored one, it stays so up to the next site where that was rescaled, or until rounding has had time to tell. */
INLINE int NAME(expect)(model m, const ms_hmm_job *job, message alpha, message beta) {
    int64_t sum_count = job->tables.row_count + WIDTH * job->tables.entry_count, middle = m.count / 2;
    char *block = malloc((size_t)(sum_count + m.count + 2) * sizeof(message) + (size_t)m.count + CACHE_LINE);
    if (!block) return MS_NO_MEMORY;
    message *visits = first_aligned(block);
    matrix *moves = (matrix *)(visits + job->tables.row_count);
    /* alphas[site] comes before a site of the first half; betas[site] belongs to a site of the second. */
    message *alphas = visits + sum_count, *betas = alphas + 1;
    bool *needs_balance = (bool *)(betas + m.count + 1);
    for (int64_t site = 0; site < m.count; site++) needs_balance[site] = false;
    for (int64_t steps = 0; middle + steps < m.count; steps += STEPS_TO_A_BALANCE) {
        needs_balance[middle + steps] = true;
        if (steps < middle) needs_balance[middle - 1 - steps] = true;
    }

    int64_t rescalings = 0;
    alphas[0] = alpha;
    for (int64_t ahead = 0, back = m.count - 1; back >= middle; ahead++, back--) {
        int64_t forward_rescalings = 0, backward_rescalings = 0;
        if (ahead < middle) alphas[ahead + 1] = alpha = NAME(advance)(m, ahead, alpha, &forward_rescalings);
        if (forward_rescalings) needs_balance[ahead] = true, rescalings += forward_rescalings;
        betas[back] = beta;
        beta = NAME(rescaled)(NAME(step_back)(m, back, beta), &backward_rescalings);
        if (backward_rescalings) needs_balance[back] = true;
    }
    double scale = 1; /* of the forward message, besides its rescalings */
    for (int64_t ahead = middle, back = middle - 1; ahead < m.count;) {
        int64_t stop = m.count - ahead > STEPS_TO_A_SUM ? ahead + STEPS_TO_A_SUM : m.count;
        memset(visits, 0, (size_t)sum_count * sizeof(message));
        if (ahead == middle && middle) visits[m.row[back]] = NAME(normalised)(NAME(times)(alpha, beta));
        for (; ahead < stop; ahead++, back--) {
            if (__builtin_expect(needs_balance[ahead], 0)) {
                lanes factor = NAME(balance)(NAME(step_forward)(m, ahead, alpha), betas[ahead]);
                alpha = NAME(scaled)(alpha, factor);
                for (scale *= factor[0]; scale >= RESCALE && isfinite(scale); scale /= RESCALE) rescalings++;
            }
            alpha = NAME(count_forward)(m, ahead, alpha, betas[ahead], visits, moves);
            if (back < 0) continue;
            if (__builtin_expect(needs_balance[back], 0)) {
                beta = NAME(scaled)(beta, NAME(balance)(NAME(step_forward)(m, back, alphas[back]), beta));
            }
            beta = NAME(count_back)(m, back, alphas[back], beta, visits, moves);
        }
        NAME(move_sums_out)(m, job, visits, moves);
    }
    *job->log_likelihood = log_likelihood(job, NAME(total)(alpha)[0] / scale, rescalings);
    free(block);
    return MS_OK;
}

static TARGET int NAME(has_rank_one)(const message *product, int states) {
    message first = NAME(normalised)(product[0]);
    for (int i = 1; i < states; i++) {
        message other = NAME(normalised)(product[i]);
        for (int j = 0; j < states; j++) {
            if (fabs((double)AT(other, j) - AT(first, j)) > FORGOTTEN * AT(first, j)) return 0;
        }
    }
    return 1;
}

/* Send a message from each state alone. Going back, the product is held transposed.
 * It mostly ends within a few sites, so it fills only the emissions that it meets. */
INLINE int NAME(span)(model m, const ms_hmm_job *job) {
    int states = job->tables.states, back = job->task == MS_HMM_TAIL, forgets = 0;
    message product[WIDTH];
    memset(product, 0, sizeof product);
    for (int i = 0; i < states; i++) AT(product[i], i) = 1;
    for (int64_t taken = 0; taken < m.count && !forgets; taken++) {
        int64_t site = back ? m.count - 1 - taken : taken;
        if (m.row[site] >= job->tables.row_count || m.entry[site] >= job->tables.entry_count) return MS_BAD_ARGUMENT;
        const double *emission = job->tables.emission + (int64_t)m.row[site] * states;
        m.emission[m.row[site]] = NAME(from_doubles)(emission, states, LEAST_EMISSION);
        for (int i = 0; i < states; i++) {
            product[i] = back ? NAME(step_back)(m, site, product[i]) : NAME(step_forward)(m, site, product[i]);
        }
        if (taken % STEPS_TO_A_CHECK < STEPS_TO_A_CHECK - 1) continue;
        lanes scale = 1 / NAME(total)(product[0]);
        for (int i = 0; i < states; i++) product[i] = NAME(scaled)(product[i], scale);
        forgets = NAME(has_rank_one)(product, states);
    }
    for (int i = 0; i < states; i++) {
        for (int j = 0; j < states; j++) job->product[back ? j * states + i : i * states + j] = AT(product[i], j);
    }
    return forgets;
}

INLINE void NAME(fill_emissions)(model m, ms_hmm_tables tables) {
    int states = tables.states;
    REAL *emission = (REAL *)m.emission;
    if (states == WIDTH) { /* with no unused states, one flat loop does, which is vectorised */
        for (int64_t at = 0; at < tables.row_count * WIDTH; at++) {
            emission[at] = (REAL)tables.emission[at];
            emission[at] = emission[at] > (REAL)LEAST_EMISSION ? emission[at] : (REAL)LEAST_EMISSION;
        }
    } else {
        for (int64_t row = 0; row < tables.row_count; row++) {
            m.emission[row] = NAME(from_doubles)(tables.emission + row * states, states, LEAST_EMISSION);
        }
    }
}

INLINE void NAME(fill_transitions)(model m, ms_hmm_tables tables) {
    int states = tables.states;
    for (int64_t entry = 0; entry < tables.entry_count; entry++) {
        REAL forward[WIDTH][WIDTH] = {{0}}, backward[WIDTH][WIDTH] = {{0}};
        const double *given = tables.transition + entry * states * states;
        for (int i = 0; i < states; i++) {
            for (int j = 0; j < states; j++, given++) {
                REAL chance = (REAL)(*given > LEAST_TRANSITION ? *given : LEAST_TRANSITION);
                forward[i ^ j][PLACE(i, j)] = backward[i ^ j][PLACE(j, i)] = chance;
            }
        }
        memcpy(&m.forward[entry], forward, sizeof forward);
        memcpy(&m.backward[entry], backward, sizeof backward);
    }
}

static TARGET int NAME(run)(const ms_hmm_job *job) {
    int64_t table_count = job->tables.row_count + 2 * WIDTH * job->tables.entry_count;
    char *block = malloc((size_t)table_count * sizeof(message) + CACHE_LINE);
    if (!block) return MS_NO_MEMORY;
    message *tables = first_aligned(block);
    matrix *forward = (matrix *)(tables + job->tables.row_count);
    model m = {tables, forward, forward + job->tables.entry_count, job->count, job->row, job->entry};
    NAME(fill_transitions)(m, job->tables);
    if (!is_span(job)) NAME(fill_emissions)(m, job->tables);
    message before = NAME(normalised)(NAME(from_doubles)(job->before, job->tables.states, LEAST_EMISSION));
    message after = NAME(normalised)(NAME(from_doubles)(job->after, job->tables.states, LEAST_EMISSION));
    int status = MS_OK;
    if (job->task == MS_HMM_POSTERIOR || job->task == MS_HMM_QUICK_POSTERIOR) NAME(posterior)(m, job, before, after);
    else if (job->task == MS_HMM_MESSAGES) NAME(messages)(m, job, before, after);
    else if (job->task == MS_HMM_EXPECT) status = NAME(expect)(m, job, before, after);
    else status = NAME(span)(m, job);
    free(block);
    return status;
}

#undef ELEMENT
#undef PLACE
#undef AT
#undef HALF
#undef model
#undef matrix
#undef message
#undef lanes
#undef PARTS
#undef EACH_LANE
#undef LANES
#undef NAME
#undef WIDTH
