/* The sums on 16-byte vectors, which SSE2 and NEON both have. */
#include "dispatch.h"

#define VECTOR_BYTES 16
#include "impute/regional_calls.h"
#include "impute/regional_sums.h"

__typeof__(ms_regional_emissions) ms_regional_emissions_avx2;
__typeof__(ms_regional_count) ms_regional_count_avx2;
__typeof__(ms_regional_calls) ms_regional_calls_avx2;

int ms_regional_emissions(const ms_regional_model *model, const uint64_t *rows, int64_t row_count,
                          double *emissions) {
    return MS_BEST(emit_rows, ms_regional_emissions_avx2)(model, rows, row_count, emissions);
}

int ms_regional_count(const ms_regional_model *model, const uint64_t *rows, int64_t row_count,
                      ms_regional_sums *sums) {
    return MS_BEST(count_rows, ms_regional_count_avx2)(model, rows, row_count, sums);
}

int ms_regional_sum_shallow(const ms_regional_model *model, const ms_regional_report *report) {
    return sum_shallow_cells(model, report);
}

int ms_regional_calls(const ms_regional_model *model, const ms_regional_report *report,
                      const uint64_t *rows, int64_t row_count, const uint32_t *row_of,
                      const float *posterior, const ms_sites *sites) {
    return MS_BEST(call_sites, ms_regional_calls_avx2)(model, report, rows, row_count, row_of, posterior, sites);
}
