/* The reader of reports on 16-byte vectors, which SSE2 and NEON both have. */
#include "dispatch.h"

#define VECTOR_BYTES 16
#define TARGET
#include "tables/report_lines.h"

__typeof__(ms_table_read_report_lines) ms_table_read_report_lines_avx2;

void ms_table_read_report_lines(parser *p, bool has_multireads) {
    MS_BEST(read_report_lines, ms_table_read_report_lines_avx2)(p, has_multireads);
}
