/* Sites as lines of text. One writer serves every format; methstream/tables/formats.py describes them. */
#pragma once

#include "sites.h"
#include "status.h"
#include "tables/columns.h"

/* Writing a field touches no more than this and the length of the contig's name. */
#define MS_TABLE_FIELD_BYTES 32

typedef struct {
    char text[15]; /* with the tab that follows it */
    uint8_t length;
} ms_table_word;

typedef struct {
    uint8_t fields[MS_TABLE_MAX_COLUMNS];
    uint8_t columns, zero_based, keeps_uncovered, is_track;
    char strands[3];
    ms_table_word constants[MS_TABLE_MAX_COLUMNS]; /* by column, for MS_FIELD_SKIP */
} ms_table_output;

/* Write a line for each site that the format keeps, and return the bytes written. `names` holds the name of each run
 * of one contig in turn, and name_ends[run] where it stops. `ends` holds the last base of each row. */
int64_t ms_format_rows(const ms_sites *sites, const int64_t *ends, const ms_table_output *format, const uint8_t *names,
                       const int64_t *name_ends, int64_t runs, uint8_t *out, int64_t capacity);
