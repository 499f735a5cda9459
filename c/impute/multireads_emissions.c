/* The emissions of the chain over windows. */
#include <string.h>

#include "dispatch.h"
#include "impute/multireads_units.h"
#include "logarithms.h"

#define LEAST_LOG_EMISSION -25.0f /* keeps products of messages clear of denormal numbers, which are slow */

enum { OWN_LOGS = 2 * PAIRS, FAMILY_LOGS = FAMILIES * PAIRS, LANES = 24 };

static inline float greatest(const float *logs) {
    float lanes[LANES];
    memcpy(lanes, logs, sizeof lanes);
    for (int first = LANES; first < STATES; first += LANES)
#pragma GCC unroll 1
        for (int i = 0; i < LANES; i++) lanes[i] = most(logs[first + i], lanes[i]);
    for (int i = 0; i < LANES / 3; i++) lanes[i] = most(lanes[i], most(lanes[i + LANES / 3], lanes[i + 2 * LANES / 3]));
    for (int i = 0; i < LANES / 6; i++) lanes[i] = most(lanes[i], lanes[i + LANES / 6]);
    return most(most(lanes[0], lanes[1]), most(lanes[2], lanes[3]));
}

static inline void to_chances(float *logs) {
    float top = greatest(logs);
    for (int state = 0; state < STATES; state++) logs[state] = most(logs[state] - top, LEAST_LOG_EMISSION);
    for (int state = 0; state < STATES; state++) logs[state] = ms_single_exp(logs[state]);
}

static int write_emissions(const ms_family_windows *windows, const ms_family_reading *reading, const float *own,
                           const float *family, float *emissions) {
    if (!are_valid(windows, reading)) return MS_BAD_ARGUMENT;
    const ms_sites sites = *windows->sites;
    for (int64_t w = 0; w < windows->count; w++, emissions += STATES) {
        float of_copy[OWN_LOGS] = {0}, of_family[FAMILY_LOGS] = {0};
        const float *of_size = family + windows->sizes[w] * CONTEXTS * COUNTS * FAMILY_LOGS;
        for (int64_t row = windows->starts[w], end = windows->ends[w]; row < end;) {
            unit u = unit_at(&sites, reading, row, end);
            const float *own_logs = own + (u.context * COUNTS + u.own) * OWN_LOGS;
            const float *family_logs = of_size + (u.context * COUNTS + u.family) * FAMILY_LOGS;
            for (int i = 0; i < OWN_LOGS; i++) of_copy[i] += own_logs[i];
            for (int i = 0; i < FAMILY_LOGS; i++) of_family[i] += family_logs[i];
            row += u.rows;
        }
#pragma GCC unroll 12
        for (int r = 0; r < RELATIONS; r++) {
            const float *own_logs = of_copy + is_high(r) * PAIRS, *family_logs = of_family + family_of(r) * PAIRS;
            for (int pair = 0; pair < PAIRS; pair++) emissions[r * PAIRS + pair] = own_logs[pair] + family_logs[pair];
        }
        to_chances(emissions);
    }
    return MS_OK;
}

MS_DISPATCHED(int, ms_family_emissions, write_emissions,
              (const ms_family_windows *windows, const ms_family_reading *reading, const float *own,
               const float *family, float *emissions),
              (windows, reading, own, family, emissions))
