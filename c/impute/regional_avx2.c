/* The sums on 32-byte vectors. regional.c calls them only where the processor has AVX2. */
#include "dispatch.h"

#ifdef __x86_64__
#define VECTOR_BYTES 32
#include "impute/regional_calls.h"
#include "impute/regional_sums.h"

MS_AVX2 int ms_regional_emissions_avx2(const ms_regional_model *model, const uint64_t *rows, int64_t row_count,
                                       double *emissions) {
    return emit_rows(model, rows, row_count, emissions);
}

MS_AVX2 int ms_regional_count_avx2(const ms_regional_model *model, const uint64_t *rows, int64_t row_count,
                                   ms_regional_sums *sums) {
    return count_rows(model, rows, row_count, sums);
}

MS_AVX2 int ms_regional_calls_avx2(const ms_regional_model *model, const ms_regional_report *report,
                                   const uint64_t *rows, int64_t row_count, const uint32_t *row_of,
                                   const float *posterior, const ms_sites *sites) {
    return call_sites(model, report, rows, row_count, row_of, posterior, sites);
}
#endif
