/* The reader of reports on 32-byte vectors. parse_report.c calls it only where the processor has AVX2. */
#include "dispatch.h"

#ifdef __x86_64__
#include <immintrin.h>

#define VECTOR_BYTES 32
#define TARGET MS_AVX2
#include "tables/report_lines.h"

TARGET void ms_table_read_report_lines_avx2(parser *p, bool has_multireads) { read_report_lines(p, has_multireads); }
#endif
